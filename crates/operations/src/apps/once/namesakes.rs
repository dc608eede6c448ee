//! Objects are marked with their app's name alone, and nothing makes the name in a file unique.

use std::collections::BTreeSet;

use tiphys_api::cd::{Application, ApplicationSource};
use tiphys_gitops::compare::{Comparison, State};
use tiphys_gitops::resource::ResourceKey;

use crate::apps::{AppName, Apps, Error, SyncRequest};

impl Apps {
    pub(super) async fn beware_of_namesake(
        &self,
        app: &Application,
        request: &SyncRequest,
    ) -> Result<(), crate::Error> {
        let Some(stored) = self.find(&AppName::of(app)).await? else { return Ok(()) };
        let place = |source: &ApplicationSource| [&source.repo_url, &source.path, &source.chart].map(String::clone);
        let identity = |app: &Application| {
            (app.spec.all_sources().iter().map(place).collect::<Vec<_>>(), app.spec.destination.namespace.clone())
        };
        let name = app.qualified_name();
        if request.prune && !request.dry_run && identity(app) != identity(&stored.app) {
            let cause = format!("the cluster holds another app named {name}, whose objects --prune would delete");
            return Err(
                Error::Invalid(format!("{cause}\nGive this one another name, or delete that one first.")).into()
            );
        }
        (self.warn)(&format!("the cluster holds an app named {name} too, whose controller may undo this sync"));
        Ok(())
    }
}

/// Two files may give one name to the staging and the production copy of an app.
pub(super) fn beware_of_twin(comparison: &Comparison) -> Result<(), Error> {
    let targets = comparison.resources.iter().filter(|compared| compared.target.is_some()).map(|it| &it.key);
    let namespaces: BTreeSet<_> = targets.clone().map(|key| &key.namespace).collect();
    let names: BTreeSet<_> = targets.map(|key| (&key.group, &key.kind, &key.name)).collect();
    let mut extraneous = comparison.resources.iter().filter(|it| it.state == State::Extraneous).map(|it| &it.key);
    match extraneous
        .find(|key| !namespaces.contains(&key.namespace) && names.contains(&(&key.group, &key.kind, &key.name)))
    {
        None => Ok(()),
        Some(ResourceKey { kind, namespace, name, .. }) => Err(Error::Invalid(format!(
            "an app of this name is deployed in namespace {namespace} too, and --prune would delete its {kind} {name}\n\
             Give this one another name or, if it has moved from there, add --assumeYes."
        ))),
    }
}
