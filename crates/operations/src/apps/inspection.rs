//! One app's manifests compared with its live objects, now.

use std::collections::BTreeMap;

use serde_json::Value;
use tiphys_api::cd::{ApplicationCondition, ApplicationStatus, SyncStatusCode};
use tiphys_gitops::compare::{Compared, Comparison, Context, Finding, Targets, compare};
use tiphys_gitops::diff::Diff;
use tiphys_gitops::discovery::Discovery;
use tiphys_gitops::health;
use tiphys_gitops::render::Rendered;
use tiphys_gitops::resource::ResourceKey;
use tiphys_gitops::tree::{self, Tree};

use super::live::Live;
use super::{Apps, Error, Query, Stored, Subject, SyncRequest, Version};

/// How many kinds a warning names.
const NAMED_KINDS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// The app's own objects.
    Objects,
    /// What they own too, and the orphans beside them.
    Tree,
}

pub struct Inspection<'a> {
    pub comparison: Comparison,
    pub tree: Tree,
    pub(super) subject: &'a Subject,
    pub(super) discovery: Discovery,
    /// `None` if the render failed. The comparison then has the error.
    pub(super) rendered: Option<Rendered>,
    pub(super) live: Live,
}

impl Apps {
    pub async fn inspect<'a>(
        &self,
        subject: &'a Subject,
        version: &Version,
        depth: Depth,
    ) -> Result<Inspection<'a>, crate::Error> {
        let mut discovery = subject.discover().await?;
        let rendered = match self.render(subject, version, &discovery).await {
            Err(crate::Error::App(Error::Source(error))) => Err(error),
            rendered => Ok(rendered?),
        };
        let targets = match &rendered {
            Ok(rendered) => Targets::new(&subject.context(&discovery), rendered.objects()),
            Err(error) => Targets::failed(format!("Failed to load target state: {error}")),
        };
        subject.learn_definitions(&mut discovery, targets.resources()).await;
        let live = subject.observe(&discovery, targets.resources(), depth).await?;
        let context = subject.context(&discovery);
        let comparison = compare(&context, &targets, &live.objects, None);
        let has_orphans = depth == Depth::Tree && subject.project.spec.orphaned_resources.is_some();
        let others = if has_orphans { self.list(&Query::default()).await.ok() } else { None };
        let is_named = |other: &Stored, name: &str| other.app.instance_name(context.control_namespace) == name;
        let exists = |name: &str| others.as_ref().is_none_or(|others| others.iter().any(|it| is_named(it, name)));
        let tree = tree::build(&context, &comparison, &live.inventory, &exists);
        Ok(Inspection { comparison, tree, subject, discovery, rendered: rendered.ok(), live })
    }
}

impl Inspection<'_> {
    pub(super) fn context(&self) -> Context<'_> {
        self.subject.context(&self.discovery)
    }

    /// One for each source.
    pub fn revisions(&self) -> Vec<String> {
        self.rendered.as_ref().map(Rendered::revisions).unwrap_or_default()
    }

    pub(super) fn require_comparison(&self) -> Result<(), Error> {
        self.comparison.error().map_or(Ok(()), |cause| Err(self.subject.incomparable(cause)))
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let findings = self.conditions().filter(|condition| !condition.is_error()).map(|condition| condition.message);
        findings.chain(self.blind_spot())
    }

    pub(super) fn blind_spot(&self) -> Option<String> {
        let unlisted = &self.live.unlisted;
        let others = unlisted.len().saturating_sub(NAMED_KINDS);
        let named = unlisted[..unlisted.len() - others].join(", ");
        let others = if others > 0 { format!(" and {others} more kinds") } else { String::new() };
        let blind_spot = format!("cannot list {named}{others}, so any of those that have left git are not seen");
        (!unlisted.is_empty()).then_some(blind_spot)
    }

    fn conditions(&self) -> impl Iterator<Item = ApplicationCondition> {
        self.comparison.findings.iter().map(Finding::condition)
    }

    /// Of each object that is out of sync, with the values of Secrets masked.
    pub fn differences(&self) -> Result<BTreeMap<ResourceKey, Diff>, crate::Error> {
        self.require_comparison()?;
        let drifted = self.comparison.resources.iter().filter(|it| it.sync_status() == Some(SyncStatusCode::OutOfSync));
        let diff = |compared: &Compared| match self.context().diff(compared) {
            Ok(diff) => Ok((compared.key.clone(), diff)),
            Err(error) => Err(self.subject.incomparable(&format!("{}: {error}", compared.key)).into()),
        };
        drifted.map(diff).collect()
    }

    /// Those that the sync would act on.
    pub fn differences_within(&self, request: &SyncRequest) -> Result<BTreeMap<ResourceKey, Diff>, crate::Error> {
        let mut differences = self.differences()?;
        let selected = request.select_in(&self.comparison)?;
        differences.retain(|key, _| selected.is_empty() || selected.contains(key));
        Ok(differences)
    }

    /// Those that the app manages, with the values of Secrets masked.
    pub fn live_objects(&self) -> Vec<Value> {
        let managed = self.comparison.resources.iter().filter(|compared| compared.sync_status().is_some());
        managed.filter_map(|compared| Some(self.context().masked(compared.live.as_ref()?))).collect()
    }

    /// The app's status, with what a controller would write for this comparison.
    pub(super) fn status(&self) -> ApplicationStatus {
        let app = &self.subject.app;
        let mut status = ApplicationStatus { conditions: self.conditions().collect(), ..app.status.clone() };
        status.sync.status = Some(self.comparison.status);
        if app.spec.has_multiple_sources() {
            status.sync.revisions = self.revisions();
        } else {
            status.sync.revision = self.revisions().pop().unwrap_or_default();
        }
        let judge = |compared: &Compared| self.live.inventory.get(&compared.key)?.health.clone();
        let (resources, health) = health::of_comparison(app, &self.comparison, judge);
        (status.resources, status.health.status) = (resources, Some(health));
        status
    }
}
