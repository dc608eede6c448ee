//! Storing an app, and changing its spec.

use tiphys_api::cd::{Application, ApplicationSource};
use tiphys_api::json::Json;
use tiphys_api::k8s::ObjectMeta;
use tiphys_gitops::project::{check_spec, spec_warnings};

use super::{AppName, Apps, Error, Stored, Version};
use crate::cluster::{self, Kind};
use crate::names;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checking {
    /// It is well formed, and its project permits it.
    Spec,
    /// Its destination answers too, and its sources render.
    SpecAndSource,
}

/// What becomes of a different app of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    Keep,
    Update,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Created {
    New,
    Updated,
    Unchanged,
}

impl Apps {
    /// Takes the app's spec, labels, annotations and finalizers. An operation or a status in it is never stored.
    pub async fn create(
        &self,
        app: &Application,
        existing: Existing,
        checking: Checking,
    ) -> Result<Created, crate::Error> {
        if !names::is_object_name(app.name()) {
            return Err(cluster::Error::BadName { what: "the name of an app", name: app.name().to_owned() }.into());
        }
        let mut wanted = Application { spec: app.spec.clone(), ..Application::default() };
        merge_metadata(&mut wanted.metadata, &app.metadata);
        wanted.metadata.name = Some(app.name().to_owned());
        wanted.metadata.namespace =
            Some(app.metadata.namespace.as_deref().unwrap_or(self.plane.namespace()).to_owned());
        normalize(&mut wanted);
        self.permit("create", &wanted)?;
        let name = AppName::of(&wanted);
        if let Some(remote) = self.remote(&name) {
            return remote.create(&wanted, self.find(&name).await?, existing, checking).await;
        }
        self.check(&wanted, checking).await?;

        let collection = self.beside(&name)?;
        match collection.create(&wanted.to_json(), false).await {
            Err(cluster::Error::Exists(_)) => {}
            Err(cluster::Error::Missing(_)) => return Err(Error::NoNamespace(wanted.namespace().to_owned()).into()),
            created => return Ok(created.map(|_| Created::New)?),
        }
        let edited = collection.edit(&name.name, async |stored: &mut Application| {
            if stored.is_being_deleted() {
                return Err(Error::Deleting(self.handle(stored)).into());
            }
            let before = stored.clone();
            stored.spec = wanted.spec.clone();
            merge_metadata(&mut stored.metadata, &wanted.metadata);
            match existing {
                _ if *stored == before => Ok(()),
                Existing::Keep => Err(Error::Differs(self.handle(stored)).into()),
                Existing::Update => self.permit_change(&before, stored),
            }
        });
        Ok(if edited.await?.is_changed { Created::Updated } else { Created::Unchanged })
    }

    /// `None` if `change` left it as it was.
    pub async fn change_spec(
        &self,
        name: &AppName,
        checking: Checking,
        change: impl Fn(&mut Application) -> Result<(), Error>,
    ) -> Result<Option<Stored>, crate::Error> {
        if let Some(remote) = self.remote(name) {
            let before = self.get(name).await?;
            let mut app = before.app.clone();
            change(&mut app)?;
            normalize(&mut app);
            return if app == before.app { Ok(None) } else { remote.update(&before, &app, checking).await.map(Some) };
        }
        // A busy controller writes the status often, and a render is too slow to repeat at each conflict.
        let checked = std::sync::Mutex::new(None);
        let collection = self.beside(name)?;
        let edited = collection.edit(&name.name, async |app: &mut Application| {
            let before = app.clone();
            change(app)?;
            normalize(app);
            self.permit_change(&before, app)?;
            let last = checked.lock().ok().and_then(|mut last| last.replace(app.spec.clone()));
            if app.spec != before.spec && last.as_ref() != Some(&app.spec) {
                self.check(app, checking).await?;
            }
            Ok(())
        });
        let edited = edited.await?;
        Ok(edited.is_changed.then(|| Stored::new(edited.object)))
    }

    async fn check(&self, app: &Application, checking: Checking) -> Result<(), crate::Error> {
        let name = app.name().to_owned();
        let problems: Vec<_> = check_spec(&app.spec).iter().map(|(_, problem)| problem.to_string()).collect();
        if !problems.is_empty() {
            return Err(Error::Spec { name, problems }.into());
        }
        spec_warnings(app).iter().for_each(|(_, warning)| (self.warn)(warning));
        let rules = self.rules_for(app).await?;
        // Without the Secrets, a private repository or another cluster would be refused wrongly.
        if let Some(caveat) = rules.caveat().filter(|_| rules.hides(Kind::Secret)) {
            (self.warn)(&format!("{caveat}; the controller will check the app"));
            return Ok(());
        }
        let subject = match self.admit(app.clone(), rules) {
            Err(Error::ForeignLogin(_)) => return Ok(()),
            subject => subject?,
        };
        // A plugin runs only beside the controller.
        if checking == Checking::Spec || app.spec.all_sources().iter().any(|source| source.plugin.is_some()) {
            return Ok(());
        }
        match self.manifests(&subject, &Version::default()).await {
            Ok(_) => {}
            // It may be put right in git, or by another app, before the first sync.
            Err(crate::Error::App(Error::Comparison { cause, .. })) => {
                (self.warn)(&format!("it cannot be synced yet: {cause}"))
            }
            Err(cause) => return Err(Error::Unrenderable { name, cause: cause.to_string() }.into()),
        }
        Ok(())
    }
}

/// What others have put there stays: a finalizer that went unasked would leave the app's objects behind.
pub(crate) fn merge_metadata(own: &mut ObjectMeta, from: &ObjectMeta) {
    let given = from.clone();
    for (map, entries) in [(&mut own.labels, given.labels), (&mut own.annotations, given.annotations)] {
        entries.into_iter().flatten().for_each(|(key, value)| drop(map.get_or_insert_default().insert(key, value)));
    }
    for finalizer in given.finalizers.into_iter().flatten() {
        if !own.finalizers.iter().flatten().any(|own| *own == finalizer) {
            own.finalizers.get_or_insert_default().push(finalizer);
        }
    }
}

/// The form in which Argo CD stores a spec.
fn normalize(app: &mut Application) {
    app.spec.project = app.spec.project_name().to_owned();
    app.spec.sync_policy.take_if(|policy| *policy == Default::default());
    app.spec.source = app.spec.source.take().map(ApplicationSource::normalized);
}
