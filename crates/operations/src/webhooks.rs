//! Refreshing what a forge's announcement concerns.

use futures_util::{StreamExt, stream};
use serde_json::json;
use tiphys_api::cd::names::annotation::{APPLICATION_SET_REFRESH, REFRESH};
use tiphys_api::cd::names::config_map;
use tiphys_api::cd::{ApplicationSet, RefreshType};
use tiphys_api::k8s::ConfigMap;
use tiphys_gitops::announcement::Announcement;
use tiphys_gitops::settings::{NamespacePatterns, SET_NAMESPACES};

use crate::apps::{Apps, Query};
use crate::cluster::{self, Kind};
use crate::{ControlPlane, Error};

const PATCHES_AT_ONCE: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Refreshed {
    pub apps: usize,
    pub sets: usize,
}

struct Request {
    kind: Kind,
    namespace: String,
    name: String,
    annotation: (&'static str, &'static str),
}

impl ControlPlane {
    /// Lists once for all the announcements, and counts for each. A failed patch stops none of the others.
    pub async fn refresh_concerned(&self, announcements: &[&Announcement]) -> Result<Vec<Refreshed>, Error> {
        let mut counts = vec![Refreshed::default(); announcements.len()];
        let mut requests = Vec::new();
        for set in self.served_sets().await? {
            let concerned = announcements.iter().zip(&mut counts).filter(|(it, _)| it.concerns_set(&set));
            if concerned.map(|(_, count)| count.sets += 1).count() > 0 {
                let (namespace, name) = (set.namespace().to_owned(), set.name().to_owned());
                let annotation = (APPLICATION_SET_REFRESH, "true");
                requests.push(Request { kind: Kind::ApplicationSet, namespace, name, annotation });
            }
        }
        for app in Apps::new(self.clone(), |_| {}).list(&Query::default()).await?.into_iter().map(|it| it.app) {
            let concerned = announcements.iter().zip(&mut counts).filter(|(it, _)| it.concerns_app(&app));
            // After a request that is already there the controller resolves again, and a hard one must stay hard.
            if concerned.map(|(_, count)| count.apps += 1).count() > 0 && app.requested_refresh().is_none() {
                let (namespace, name) = (app.namespace().to_owned(), app.name().to_owned());
                let annotation = (REFRESH, RefreshType::Normal.as_str());
                requests.push(Request { kind: Kind::Application, namespace, name, annotation });
            }
        }
        let patches = stream::iter(requests).map(|request| self.annotate(request)).buffer_unordered(PATCHES_AT_ONCE);
        patches.collect::<Vec<_>>().await.into_iter().collect::<Result<(), _>>()?;
        Ok(counts)
    }

    async fn served_sets(&self) -> Result<Vec<ApplicationSet>, Error> {
        let parameters = self.object::<ConfigMap>(Kind::ConfigMap, config_map::PARAMETERS).await?;
        let patterns = parameters.and_then(|parameters| parameters.data?.remove(SET_NAMESPACES));
        let others = NamespacePatterns::parse(&patterns.unwrap_or_default());
        let collection =
            self.cluster().collection(Kind::ApplicationSet, others.is_empty().then(|| self.namespace()))?;
        let mut sets = match collection.all::<ApplicationSet>("").await {
            Err(cluster::Error::NoDefinition { .. }) => Vec::new(),
            listed => listed?,
        };
        sets.retain(|set| set.namespace() == self.namespace() || others.matches(set.namespace()));
        Ok(sets)
    }

    async fn annotate(&self, request: Request) -> Result<(), cluster::Error> {
        let Request { kind, namespace, name, annotation: (key, value) } = request;
        let patch = json!({"metadata": {"annotations": {key: value}}});
        match self.cluster().collection(kind, Some(&namespace))?.merge(&name, &patch).await {
            Ok(_) | Err(cluster::Error::Missing(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
