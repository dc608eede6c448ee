//! What an examination has found, in the form of Argo CD's status.

use jiff::Timestamp;
use tiphys_api::cd::names::condition;
use tiphys_api::cd::{
    Application, ApplicationCondition, ApplicationSourceType, ApplicationStatus, ApplicationSummary, ComparedTo,
    HealthStatusCode, ResourceHealthLocation, ResourceStatus, SyncStatus, SyncStatusCode,
};
use tiphys_api::k8s::Time;
use tiphys_gitops::compare::{Comparison, Context};
use tiphys_gitops::health;
use tiphys_gitops::render::Rendered;
use tiphys_gitops::tree::Tree;

use super::cache::Gathered;

/// The conditions that each assessment decides anew.
const ASSESSED: [&str; 8] = [
    condition::COMPARISON_ERROR,
    condition::EXCLUDED_RESOURCE_WARNING,
    condition::INVALID_SPEC_ERROR,
    condition::ORPHANED_RESOURCE_WARNING,
    condition::REPEATED_RESOURCE_WARNING,
    condition::SHARED_RESOURCE_WARNING,
    condition::SPEC_WARNING,
    condition::UNKNOWN_ERROR,
];
/// A tool's output can be long, and an Application cannot.
const MAX_MESSAGE_BYTES: usize = 8192;
const MAX_CONDITIONS: usize = 100;

pub(super) struct Assessment {
    pub(super) conditions: Vec<ApplicationCondition>,
    /// `None` if the live objects could not be looked at.
    findings: Option<Findings>,
}

struct Findings {
    sync: SyncStatus,
    health: HealthStatusCode,
    resources: Vec<ResourceStatus>,
    summary: ApplicationSummary,
    source_types: Vec<ApplicationSourceType>,
}

impl Assessment {
    pub(super) fn impossible(conditions: Vec<ApplicationCondition>) -> Self {
        Self { conditions, findings: None }
    }

    /// `revisions` are as far resolved as they could be.
    pub(super) fn of(
        context: &Context<'_>,
        comparison: &Comparison,
        live: &Gathered,
        tree: &Tree,
        revisions: Vec<String>,
        rendered: Option<&Rendered>,
    ) -> Self {
        let findings = comparison.findings.iter().cloned().chain(tree.orphan_warning(context));
        let mut conditions: Vec<_> = findings.map(|finding| finding.condition()).collect();

        let (resources, health) = health::of_comparison(context.app, comparison, |compared| {
            let judged = live.objects.get(&compared.key)?.health.clone().unwrap_or_else(|error| {
                let message = format!("error setting app health: {error}");
                conditions.push(ApplicationCondition::new(condition::COMPARISON_ERROR, message));
                Some(error.health())
            });
            judged.as_ref().map(Into::into)
        });
        let findings = Findings {
            sync: sync_status(context.app, comparison.status, revisions),
            health,
            resources,
            summary: tree.summary(),
            source_types: rendered.iter().flat_map(|it| &it.sources).map(|source| source.source_type).collect(),
        };
        Self { conditions, findings: Some(findings) }
    }

    pub(super) fn lay_over(&self, app: &mut Application, now: Timestamp) {
        let status = &mut app.status;
        let was = status.health.status;
        set_conditions(status, &ASSESSED, &self.conditions, now);
        if let Some(findings) = &self.findings {
            status.sync.clone_from(&findings.sync);
            status.resources.clone_from(&findings.resources);
            status.summary.clone_from(&findings.summary);
            (status.source_type, status.source_types) = match &findings.source_types[..] {
                types if app.spec.has_multiple_sources() => (ApplicationSourceType::None, types.to_vec()),
                types => (types.first().copied().unwrap_or_default(), Vec::new()),
            };
            status.resource_health_source = ResourceHealthLocation::Inline;
        } else {
            status.sync.status = Some(SyncStatusCode::Unknown);
            for resource in &mut status.resources {
                (resource.status, resource.health) = (resource.status.map(|_| SyncStatusCode::Unknown), None);
            }
        }
        status.health.status = Some(self.findings.as_ref().map_or(HealthStatusCode::Unknown, |it| it.health));
        if status.health.status != was {
            status.health.last_transition_time = Some(time(now));
        }
    }
}

fn sync_status(app: &Application, code: SyncStatusCode, mut revisions: Vec<String>) -> SyncStatus {
    let spec = &app.spec;
    let mut compared_to = ComparedTo {
        destination: spec.destination.clone(),
        ignore_differences: spec.ignore_differences.clone(),
        sources: spec.sources.clone(),
        ..ComparedTo::default()
    };
    let mut revision = String::new();
    if !spec.has_multiple_sources() {
        (compared_to.source, revision) = (spec.source.clone().unwrap_or_default(), revisions.pop().unwrap_or_default());
    }
    SyncStatus { status: Some(code), compared_to, revision, revisions }
}

/// Replaces the conditions of these types. One that is there already keeps its time.
pub(super) fn set_conditions(
    status: &mut ApplicationStatus,
    types: &[&str],
    new: &[ApplicationCondition],
    now: Timestamp,
) {
    let old: Vec<_> = status.conditions.extract_if(.., |it| types.contains(&it.type_.as_str())).collect();
    let (errors, warnings): (Vec<_>, Vec<_>) = new.iter().partition(|it| it.is_error());
    for condition in errors.into_iter().chain(warnings).take(MAX_CONDITIONS) {
        let message = &condition.message[..condition.message.floor_char_boundary(MAX_MESSAGE_BYTES)];
        let known = old.iter().find(|it| it.type_ == condition.type_ && it.message == message);
        let fresh = || ApplicationCondition {
            last_transition_time: Some(time(now)),
            ..ApplicationCondition::new(&condition.type_, message)
        };
        status.conditions.push(known.cloned().unwrap_or_else(fresh));
    }
    status.conditions.sort_by(|a, b| (&a.type_, &a.message).cmp(&(&b.type_, &b.message)));
    status.conditions.dedup();
}

/// Sets or clears the one condition of a type.
pub(super) fn set_condition(status: &mut ApplicationStatus, type_: &str, message: Option<&str>, now: Timestamp) {
    set_conditions(status, &[type_], message.map(|it| ApplicationCondition::new(type_, it)).as_slice(), now);
}

/// In whole seconds, as it is stored.
pub(super) fn time(now: Timestamp) -> Time {
    Time(Timestamp::from_second(now.as_second()).unwrap_or(now))
}
