//! An app or a set as a list holds it: the few facts that choose and sum it up, and its text.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::cd::{
    Application, ApplicationDestination, ApplicationSet, ApplicationSpec, HealthStatusCode, OperationPhase,
    SyncStatusCode,
};
use tiphys_api::json::Json;
use tiphys_api::k8s::ObjectMeta;

use crate::apps::Stored;
use crate::plane::understood;
use crate::roll::Item;
use crate::sets::StoredSet;

/// A set has the project, sources and destination of its template.
#[derive(Clone, Debug, Default)]
pub struct Brief {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub version: u64,
    pub labels: BTreeMap<String, String>,
    /// The set that made it.
    pub owner: Option<String>,
    pub is_being_deleted: bool,
    pub project: String,
    pub sources: Vec<BriefSource>,
    pub destination: ApplicationDestination,
    pub is_automated: bool,
    pub is_refreshing: bool,
    pub sync: SyncStatusCode,
    pub health: HealthStatusCode,
    /// Of the last operation.
    pub phase: Option<OperationPhase>,
    /// What the first source was last compared at.
    pub revision: String,
    pub synced_at: Option<Timestamp>,
    /// How many of its conditions are errors.
    pub errors: usize,
}

#[derive(Clone, Debug)]
pub struct BriefSource {
    pub repo_url: String,
    pub path: String,
    pub chart: String,
    pub target_revision: String,
}

impl Brief {
    pub fn of_app(app: &Application) -> Self {
        let (status, last) = (&app.status, app.status.operation_state.as_ref());
        Self {
            is_refreshing: app.requested_refresh().is_some(),
            sync: status.sync.status.unwrap_or_default(),
            health: status.health.status.unwrap_or_default(),
            phase: last.map(|last| last.phase),
            revision: status.sync.revisions.first().unwrap_or(&status.sync.revision).clone(),
            synced_at: last.and_then(|last| last.finished_at.as_ref()).map(|time| time.0),
            errors: status.conditions.iter().filter(|condition| condition.is_error()).count(),
            ..Self::new(&app.metadata, &app.spec)
        }
    }

    pub fn of_set(set: &ApplicationSet) -> Self {
        Self::new(&set.metadata, &set.spec.template.spec)
    }

    fn new(metadata: &ObjectMeta, spec: &ApplicationSpec) -> Self {
        let owner = metadata.owner_references.iter().flatten().find(|owner| owner.kind == ApplicationSet::KIND);
        let sources = spec.all_sources().iter().map(|source| BriefSource {
            repo_url: source.repo_url.clone(),
            path: source.path.clone(),
            chart: source.chart.clone(),
            target_revision: source.target_revision.clone(),
        });
        Self {
            name: metadata.name.clone().unwrap_or_default(),
            namespace: metadata.namespace.clone().unwrap_or_default(),
            uid: metadata.uid.clone().unwrap_or_default(),
            version: metadata.resource_version.as_ref().and_then(|text| text.parse().ok()).unwrap_or_default(),
            labels: metadata.labels.clone().unwrap_or_default(),
            owner: owner.map(|owner| owner.name.clone()),
            is_being_deleted: metadata.deletion_timestamp.is_some(),
            project: spec.project_name().to_owned(),
            sources: sources.collect(),
            destination: spec.destination.clone(),
            is_automated: spec.automated().is_some(),
            ..Self::default()
        }
    }
}

#[derive(Debug)]
pub struct Listed {
    pub brief: Brief,
    /// JSON, which takes a tenth of the memory of its tree.
    text: Box<str>,
}

impl Listed {
    pub(super) fn of_app(document: Value) -> Self {
        let Stored { app, document } = Stored::new(document).concealed();
        Self { brief: Brief::of_app(&app), text: document.to_string().into() }
    }

    pub(super) fn of_set(document: Value) -> Self {
        let StoredSet { set, document } = StoredSet::new(document);
        Self { brief: Brief::of_set(&set), text: document.to_string().into() }
    }

    pub fn json(&self) -> &str {
        &self.text
    }

    pub fn document(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    pub fn read<T: Json>(&self) -> T {
        understood(self.document())
    }
}

impl Item for Listed {
    /// The name, then the namespace.
    type Rank = (String, String);

    fn uid(&self) -> &str {
        &self.brief.uid
    }

    fn namespace(&self) -> &str {
        &self.brief.namespace
    }

    fn rank(&self) -> Self::Rank {
        (self.brief.name.clone(), self.brief.namespace.clone())
    }

    fn version(&self) -> u64 {
        self.brief.version
    }

    fn weight(&self) -> usize {
        self.text.len()
    }
}
