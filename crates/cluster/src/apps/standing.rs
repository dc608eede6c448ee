//! What the settings and its project let an app do.

use std::sync::Arc;

use tiphys_api::cd::names::{annotation, condition};
use tiphys_api::cd::{AppProject, Application, ApplicationCondition};
use tiphys_gitops::compare::Context;
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::discovery::Discovery;
use tiphys_gitops::project::{self, Admitted, Catalog, Refusal};

use super::cache::ClusterId;
use super::record::Record;
use crate::plane::Plane;

#[derive(Default)]
pub(super) struct Standing {
    /// An app that is refused may still have one, for its deletion.
    pub(super) placement: Option<Placement>,
    /// Errors keep it from being compared and synced.
    pub(super) conditions: Vec<ApplicationCondition>,
    /// No Secret speaks of its cluster.
    pub(super) is_homeless: bool,
    /// It or its cluster has `skip-reconcile`.
    pub(super) is_skipped: bool,
}

/// The default one permits nothing.
#[derive(Clone, Default)]
pub(super) struct Placement {
    /// With all that it inherits.
    pub(super) project: Arc<AppProject>,
    pub(super) cluster: Arc<Cluster>,
}

impl Standing {
    pub(super) fn of(record: &Record, plane: &Plane) -> Self {
        let app = &record.app;
        let is_skipped = app.annotation(annotation::SKIP_RECONCILE).is_some_and(is_true);
        if let Some(message) = &plane.unusable {
            let conditions = vec![ApplicationCondition::new(condition::UNKNOWN_ERROR, message)];
            return Self { conditions, is_skipped, ..Self::default() };
        }
        let catalog = Catalog {
            control_namespace: &plane.namespace,
            projects: &|name| plane.projects.get(name),
            settings: &plane.rules.settings,
            repositories: &plane.repositories,
            clusters: &plane.clusters,
        };
        let cluster = plane.clusters.resolve(&app.spec.destination);
        let (project, refusals) = match catalog.admit(app) {
            Ok(Admitted { project, .. }) => (Some(project), Vec::new()),
            Err(refusals) if matches!(refusals[..], [Refusal::AppNamespace { .. }]) => (None, refusals),
            Err(refusals) => (catalog.effective(app.spec.project_name()).ok(), refusals),
        };
        let warnings = project::spec_warnings(app).into_iter();
        let warnings =
            warnings.map(|(path, why)| ApplicationCondition::new(condition::SPEC_WARNING, format!("{path}: {why}")));
        let placement = project.zip(cluster.as_ref().ok());
        Self {
            placement: placement
                .map(|(project, cluster)| Placement { project: project.into(), cluster: Arc::clone(cluster) }),
            conditions: record
                .flaws
                .iter()
                .cloned()
                .chain(refusals.iter().map(Refusal::condition))
                .chain(warnings)
                .collect(),
            is_homeless: cluster.as_ref().is_err_and(|error| error.is_unregistered()),
            is_skipped: is_skipped || cluster.is_ok_and(|cluster| cluster.is_paused()),
        }
    }

    pub(super) fn refusal(&self) -> Option<&ApplicationCondition> {
        self.conditions.iter().find(|condition| condition.is_error())
    }

    pub(super) fn admitted(&self) -> Option<&Placement> {
        self.placement.as_ref().filter(|_| self.refusal().is_none())
    }
}

impl Placement {
    pub(super) fn cluster_id(&self) -> ClusterId {
        ClusterId::of(&self.cluster)
    }

    pub(super) fn context<'a>(
        &'a self,
        app: &'a Application,
        plane: &'a Plane,
        discovery: &'a Discovery,
    ) -> Context<'a> {
        Context {
            app,
            control_namespace: &plane.namespace,
            settings: &plane.rules.settings,
            project: &self.project,
            cluster: &self.cluster,
            discovery,
        }
    }
}

/// As Go reads a boolean.
fn is_true(text: &str) -> bool {
    matches!(text, "1" | "t" | "T" | "true" | "TRUE" | "True")
}
