//! Turns a request to sync into an operation.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::try_join_all;
use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::cd::{
    Application, Info, Operation, OperationInitiator, RetryStrategy, SyncOperation, SyncOperationResource,
    SyncStrategy, SyncStrategyApply, SyncStrategyHook,
};
use tiphys_gitops::compare::Comparison;
use tiphys_gitops::project::{Trigger, Windows};
use tiphys_gitops::render::{RevisionQuery, SourceErrorKind};
use tiphys_gitops::resource::{Resource, ResourceKey};

use super::objects::key_of;
use super::{AppName, Apps, Depth, Error, ObjectFilter, Stored, Version};
use crate::Code;
use crate::rules::Rules;

/// A repository that is slower than this from here is left to the controller, which may be nearer to it.
const RESOLVE_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Default)]
pub struct SyncRequest {
    pub version: Version,
    /// What `version` has been resolved to, one for each source, if the caller has seen that and means no other.
    pub pinned: Vec<String>,
    /// In place of what the sources render.
    pub manifests: Vec<Value>,
    pub objects: ObjectFilter,
    /// If there are any, only the objects that have one of them in git.
    pub labels: Vec<(String, String)>,
    pub prune: bool,
    pub dry_run: bool,
    pub force: bool,
    pub skip_hooks: bool,
    /// Each overrides the app's option of the same name.
    pub options: Vec<String>,
    /// Whether the app's other options go too.
    pub drops_own_options: bool,
    /// In place of the app's.
    pub retry: Option<RetryStrategy>,
    pub info: Vec<Info>,
}

/// What of a request has to be looked up.
#[derive(Default)]
pub(super) struct Resolved {
    pub(super) revisions: Vec<String>,
    pub(super) objects: Vec<ResourceKey>,
    pub(super) manifests: Vec<String>,
    pub(super) initiated_by: OperationInitiator,
}

impl Apps {
    /// Asks the controller to sync, and returns at once.
    pub async fn sync(&self, name: &AppName, request: &SyncRequest) -> Result<Stored, crate::Error> {
        let app = self.get(name).await?.app;
        self.require_idle(&app)?;
        self.require_no_contest(&app, request)?;
        if let Some(remote) = self.remote(name) {
            let listed: Vec<_> = app.status.resources.iter().map(key_of).collect();
            let resolved = Resolved { objects: request.select(&listed, |_| true)?, ..Resolved::default() };
            return remote.sync(&app, request, request.to_operation(&app, &resolved)).await;
        }
        let rules = self.rules_for(&app).await?;
        require_open_window(rules.windows(&app).as_ref())?;
        self.permit_manner(&app, request, &rules).await?;
        let (resolved, initiated_by) = tokio::join!(self.resolve(&app, request, &rules), self.initiator());
        let resolved = Resolved { initiated_by, ..resolved? };
        self.start(name, |now| {
            if (now.spec.all_sources(), &now.spec.project) != (app.spec.all_sources(), &app.spec.project) {
                return Err(Error::Invalid("the app's source or project was changed just now; sync again".to_owned()));
            }
            Ok(request.to_operation(now, &resolved))
        })
        .await
    }

    fn require_no_contest(&self, app: &Application, request: &SyncRequest) -> Result<(), Error> {
        match request.departure(app)? {
            Some(action) if app.spec.automated().is_some() && !request.dry_run => {
                Err(Error::Automated { name: self.handle(app), action })
            }
            _ => Ok(()),
        }
    }

    /// What a caller of the server needs beyond the right to sync.
    async fn permit_manner(&self, app: &Application, request: &SyncRequest, rules: &Rules) -> Result<(), crate::Error> {
        let (settings, pinned) = (&rules.settings.api, &request.pinned);
        if self.caller.is_none() {
            return Ok(());
        }
        let is_stale = async || {
            Ok::<_, Error>(
                !pinned.is_empty() && *pinned != self.resolve_revisions(app, &Version::default(), rules).await?,
            )
        };
        if !request.manifests.is_empty()
            || (settings.revision_needs_override && (request.departure(app)?.is_some() || is_stale().await?))
        {
            self.permit("override", app)?;
        }
        let sync = request.to_operation(app, &Resolved::default()).sync.unwrap_or_default();
        if !settings.allows_replace && sync.sync_options.iter().any(|option| option == "Replace=true") {
            return Err(Code::FailedPrecondition.error("server.sync.replace.allowed forbids a sync with Replace=true"));
        }
        Ok(())
    }

    async fn resolve(&self, app: &Application, request: &SyncRequest, rules: &Rules) -> Result<Resolved, crate::Error> {
        let is_local = request.version.local.is_some();
        let listed: Vec<_> = app.status.resources.iter().map(key_of).collect();
        if !request.manifests.is_empty() {
            let placed = |manifest| match ResourceKey::of(manifest) {
                key if key.namespace.is_empty() => {
                    ResourceKey { namespace: app.spec.destination.namespace.clone(), ..key }
                }
                key => key,
            };
            let new = request.manifests.iter().map(placed).filter(|key| !listed.contains(key));
            let objects = request.select(&Vec::from_iter(listed.iter().cloned().chain(new)), |_| true)?;
            return Ok(Resolved { objects, manifests: as_stored(&request.manifests)?, ..Resolved::default() });
        }
        let names_only_listed =
            request.objects.is_empty() || (!listed.is_empty() && request.objects.unmatched(&listed).is_none());
        if !is_local && request.labels.is_empty() && names_only_listed {
            let revisions = match &request.pinned[..] {
                [] => self.resolve_revisions(app, &request.version, rules).await?,
                pinned => pinned.to_vec(),
            };
            return Ok(Resolved { revisions, objects: request.select(&listed, |_| true)?, ..Resolved::default() });
        }
        let subject = self.subject(app.clone()).await?;
        let inspection = self.inspect(&subject, &request.version_to_render(), Depth::Objects).await?;
        inspection.require_comparison()?;
        let objects = request.select_in(&inspection.comparison)?;
        let Some(rendered) = inspection.rendered.as_ref().filter(|_| is_local) else {
            return Ok(Resolved { revisions: inspection.revisions(), objects, ..Resolved::default() });
        };
        Ok(Resolved { objects, manifests: as_stored(&Vec::from_iter(rendered.objects()))?, ..Resolved::default() })
    }

    /// Commits and chart versions where the repositories can be asked from here, and otherwise what was requested.
    async fn resolve_revisions(
        &self,
        app: &Application,
        version: &Version,
        rules: &Rules,
    ) -> Result<Vec<String>, Error> {
        let resolve = async |(source, asked): (_, String)| {
            let mut query = RevisionQuery::new(source, app.spec.project_name());
            if !asked.is_empty() {
                query.target_revision.clone_from(&asked);
            }
            let answer = self.sources()?.resolve(&query, &rules.repositories, Duration::ZERO);
            match tokio::time::timeout(RESOLVE_PATIENCE, answer).await {
                Ok(Ok(revision)) => Ok(revision),
                Ok(Err(error)) if error.kind == SourceErrorKind::UnknownRevision => Err(error.into()),
                Ok(Err(_)) | Err(_) => Ok(asked),
            }
        };
        try_join_all(app.spec.all_sources().iter().zip(version.revisions_of(&app.spec)?).map(resolve)).await
    }
}

/// Manifests as an operation holds them.
fn as_stored(manifests: &[Value]) -> Result<Vec<String>, Error> {
    if let Some(ResourceKey { name, .. }) = manifests.iter().map(ResourceKey::of).find(ResourceKey::is_secret) {
        let cause =
            format!("--local would put the values of Secret {name} in the app's status, for all its readers to see");
        return Err(Error::Invalid(format!(
            "{cause}\n`tiphys app sync -f FILE --local FOLDER` applies them directly."
        )));
    }
    // An operation with no manifests means the app's sources.
    if manifests.is_empty() {
        return Err(Error::Invalid("the folder of --local has no manifests".to_owned()));
    }
    Ok(manifests.iter().map(Value::to_string).collect())
}

pub(super) fn require_open_window(windows: Option<&Windows>) -> Result<(), Error> {
    let verdict = windows.map_or(Ok(()), |windows| windows.check(Trigger::Manual, None, Timestamp::now()));
    verdict.map_err(|blocked| Error::Window(blocked.to_string()))
}

impl SyncRequest {
    pub(super) fn version_to_render(&self) -> Version {
        if self.pinned.is_empty() || self.version.local.is_some() {
            return self.version.clone();
        }
        Version::pinned(self.pinned.clone())
    }

    /// In words, how it departs from what the app follows, if it does.
    fn departure(&self, app: &Application) -> Result<Option<String>, Error> {
        if self.version.local.is_some() || !self.manifests.is_empty() {
            return Ok(Some("sync a local folder".to_owned()));
        }
        let revisions = self.version.revisions_of(&app.spec)?;
        let sources = app.spec.all_sources().iter();
        let followed = sources.map(|it| if it.target_revision.is_empty() { "HEAD" } else { &it.target_revision });
        let other = revisions.iter().zip(followed).find(|(asked, followed)| !asked.is_empty() && asked != followed);
        Ok(other.map(|(revision, _)| format!("sync to {revision}")))
    }

    /// The objects that a selective sync is of. None means all.
    pub(super) fn select_in(&self, comparison: &Comparison) -> Result<Vec<ResourceKey>, Error> {
        let managed = comparison.resources.iter().filter(|compared| compared.sync_status().is_some());
        let has_label = |target: &Resource| self.labels.iter().any(|(key, value)| target.label(key) == Some(value));
        let labelled: BTreeSet<_> =
            managed.clone().filter(|it| it.target.as_ref().is_some_and(has_label)).map(|it| &it.key).collect();
        let keys: Vec<_> = managed.map(|compared| compared.key.clone()).collect();
        self.select(&keys, |key| self.labels.is_empty() || labelled.contains(key))
    }

    fn select(
        &self,
        keys: &[ResourceKey],
        has_label: impl Fn(&ResourceKey) -> bool,
    ) -> Result<Vec<ResourceKey>, Error> {
        if self.objects.is_empty() && self.labels.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(pattern) = self.objects.unmatched(keys) {
            return Err(Error::Invalid(format!(
                "no object of the app matches --resource {pattern}; the form is GROUP:KIND:NAME"
            )));
        }
        let selected: Vec<_> = keys.iter().filter(|key| self.objects.passes(key) && has_label(key)).cloned().collect();
        if selected.is_empty() {
            return Err(Error::Invalid("--resource and --label leave no object of the app to sync".to_owned()));
        }
        Ok(selected)
    }

    pub(super) fn to_operation(&self, app: &Application, resolved: &Resolved) -> Operation {
        let policy = app.spec.sync_policy.clone().unwrap_or_default();
        let mut sync_options = if self.drops_own_options { Vec::new() } else { policy.sync_options };
        sync_options.retain(|own| self.options.iter().all(|given| given.split('=').next() != own.split('=').next()));
        sync_options.extend(self.options.iter().cloned());
        let strategy = SyncStrategy {
            apply: self.skip_hooks.then_some(SyncStrategyApply { force: self.force }),
            hook: (!self.skip_hooks).then_some(SyncStrategyHook { force: self.force }),
        };
        let resources = resolved.objects.iter().cloned();
        let mut sync = SyncOperation {
            prune: self.prune,
            dry_run: self.dry_run,
            sync_strategy: Some(strategy),
            resources: resources
                .map(|ResourceKey { group, kind, namespace, name }| SyncOperationResource {
                    group,
                    kind,
                    name,
                    namespace,
                })
                .collect(),
            manifests: resolved.manifests.clone(),
            sync_options,
            ..SyncOperation::default()
        };
        if app.spec.has_multiple_sources() {
            (sync.sources, sync.revisions) = (app.spec.sources.clone(), resolved.revisions.clone());
        } else {
            (sync.source, sync.revision) =
                (app.spec.source.clone(), resolved.revisions.first().cloned().unwrap_or_default());
        }
        Operation {
            sync: Some(sync),
            initiated_by: resolved.initiated_by.clone(),
            info: self.info.clone(),
            retry: self.retry.clone().or(policy.retry).unwrap_or_default(),
        }
    }
}
