//! What a wait is for, and what still stands in its way.

use std::fmt;

use tiphys_api::cd::names::annotation;
use tiphys_api::cd::{Application, HealthStatusCode, SyncStatusCode};
use tiphys_gitops::why::is_status_current;

use super::{ObjectFilter, ObjectState, object_states};

/// How many objects a reason names.
const NAMED: usize = 3;

/// The default asks only that a refresh, if one has been requested, is done.
#[derive(Clone, Debug, Default)]
pub struct Goal {
    pub synced: bool,
    /// Any of these.
    pub health: Vec<HealthStatusCode>,
    pub no_operation: bool,
    /// The rest is then of no account.
    pub deleted: bool,
    /// If there are any, sync status and health are asked of these objects, and not of the app.
    pub objects: ObjectFilter,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pending {
    /// An operation has been asked for, and has not begun.
    Start,
    /// With its message.
    Operation(String),
    /// The status is of an earlier spec, or from before a sync or a request to refresh.
    Comparison,
    /// An app that is not stored is being rendered and compared.
    Render,
    /// The app asks controllers to leave it alone.
    Paused,
    /// With what is not yet as it should be.
    State(String),
    /// With what holds it.
    Deletion(String),
}

impl Pending {
    /// Whether a controller that runs would have moved on by itself.
    pub fn is_up_to_controller(&self) -> bool {
        matches!(self, Self::Start | Self::Comparison)
    }
}

impl fmt::Display for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start => f.write_str("no controller has taken up the operation"),
            Self::Operation(message) if message.is_empty() => f.write_str("the operation is running"),
            Self::Operation(message) => write!(f, "the operation is running: {message}"),
            Self::Comparison => f.write_str("no controller has compared the app as it is now"),
            Self::Render => f.write_str("its manifests and live objects are being read"),
            Self::Paused => write!(f, "the annotation {} keeps controllers from the app", annotation::SKIP_RECONCILE),
            Self::State(detail) | Self::Deletion(detail) => f.write_str(detail),
        }
    }
}

impl Goal {
    pub fn end_of_operation() -> Self {
        Self { no_operation: true, ..Self::default() }
    }

    /// `None` once the goal is reached.
    pub(super) fn pending(&self, app: &Application) -> Option<Pending> {
        let pending = self.obstacle(app)?;
        let is_paused = app.annotation(annotation::SKIP_RECONCILE) == Some("true");
        Some(if is_paused && pending.is_up_to_controller() { Pending::Paused } else { pending })
    }

    fn obstacle(&self, app: &Application) -> Option<Pending> {
        if self.deleted {
            return Some(Pending::Deletion(deletion(app)));
        }
        let running = app.status.operation_state.as_ref().filter(|state| !state.phase.is_completed());
        let operation = running.map(|state| Pending::Operation(state.message.clone()));
        let operation = operation.or(app.operation.as_ref().map(|_| Pending::Start));
        if self.no_operation && operation.is_some() {
            return operation;
        }
        let is_about_status = self.synced || !self.health.is_empty();
        if app.requested_refresh().is_some() {
            return operation.or(Some(Pending::Comparison));
        }
        // A spec that cannot be compared leaves the status behind for good, and its error is the better reason.
        let error = app.status.conditions.iter().find(|condition| condition.is_error());
        let error = error.map(|error| format!("{}: {}", error.type_, error.message));
        if is_about_status && !is_status_current(app) {
            return Some(error.map_or(Pending::Comparison, Pending::State));
        }
        let shortfall = self.shortfall(app)?;
        Some(operation.unwrap_or(Pending::State(error.unwrap_or(shortfall))))
    }

    fn shortfall(&self, app: &Application) -> Option<String> {
        let mut objects = object_states(app);
        objects.retain(|object| object.sync().is_some() && self.objects.passes(&object.key));
        let lacks: Vec<_> = objects.iter().filter_map(|object| self.lack_of(object)).collect();
        let more = lacks.len().saturating_sub(NAMED);
        let named = lacks[..lacks.len() - more].join("; ")
            + &(if more > 0 { format!("; and {more} more") } else { String::new() });
        if !self.objects.is_empty() {
            let absence = objects.is_empty().then(|| "no object of the app matches --resource".to_owned());
            return absence.or(Some(named).filter(|_| !lacks.is_empty()));
        }
        let lack = self.lack(app.status.sync.status, app.status.health.status.unwrap_or_default())?;
        let is_manual = app.spec.automated().is_none() && self.synced && lack == SyncStatusCode::OutOfSync.as_str();
        let remark = if is_manual { ", and is synced only on request" } else { "" };
        Some(format!("the app is {lack}{remark}{}{named}", if lacks.is_empty() { "" } else { ": " }))
    }

    fn lack_of(&self, object: &ObjectState<'_>) -> Option<String> {
        // A kind that has no health would otherwise be waited for for ever.
        let health = object.health().map_or(HealthStatusCode::Healthy, |health| health.status);
        let lack = self.lack(object.sync(), health)?;
        let message = object.health().filter(|it| it.status.as_str() == lack && !it.message.is_empty());
        let message = message.map(|health| format!(" ({})", health.message)).unwrap_or_default();
        Some(format!("{}/{} is {lack}{message}", object.key.kind, object.key.name))
    }

    fn lack(&self, sync: Option<SyncStatusCode>, health: HealthStatusCode) -> Option<&'static str> {
        if self.synced && sync != Some(SyncStatusCode::Synced) {
            return Some(sync.unwrap_or_default().as_str());
        }
        (!self.health.is_empty() && !self.health.contains(&health)).then_some(health.as_str())
    }

    /// What has turned Degraded, if that makes the goal hopeless. What was Degraded all along may be on the mend.
    pub(super) fn newly_degraded(&self, earlier: &Application, app: &Application) -> Option<String> {
        use HealthStatusCode::{Degraded, Healthy, Unknown};
        if !self.health.contains(&Healthy) || self.health.contains(&Degraded) {
            return None;
        }
        let was_better = |health: Option<HealthStatusCode>| health.is_some_and(|it| !matches!(it, Degraded | Unknown));
        let mut degraded = object_states(app);
        degraded
            .retain(|it| self.objects.passes(&it.key) && it.health().is_some_and(|health| health.status == Degraded));
        let before = object_states(earlier);
        let health_before =
            |object: &ObjectState<'_>| Some(before.iter().find(|it| it.key == object.key)?.health()?.status);
        if let Some(object) = degraded.iter().find(|object| was_better(health_before(object))) {
            return Self { synced: false, ..self.clone() }.lack_of(object);
        }
        let has_turned = was_better(earlier.status.health.status) && app.status.health.status == Some(Degraded);
        (has_turned && self.objects.is_empty()).then(|| "the app is Degraded".to_owned())
    }
}

fn deletion(app: &Application) -> String {
    if !app.is_being_deleted() {
        return "nobody has deleted the app yet".to_owned();
    }
    if let Some(error) =
        app.status.conditions.iter().find(|it| it.type_ == tiphys_api::cd::names::condition::DELETION_ERROR)
    {
        return format!("{}: {}", error.type_, error.message);
    }
    let finalizers = app.metadata.finalizers.clone().unwrap_or_default().join(", ");
    let unconfirmed = app.status.resources.iter().any(|object| object.requires_deletion_confirmation);
    let remark = if unconfirmed { "; some of its objects need `tiphys app confirm-deletion`" } else { "" };
    format!("a controller has yet to remove {finalizers}{remark}")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tiphys_api::json::Json;

    use super::*;

    fn app(web_health: &str, changes: &[(&str, Value)]) -> Application {
        let source = json!({"repoURL": "r", "path": "a"});
        let mut app = json!({"metadata": {"annotations": {}}, "operation": null, "spec": {"source": source}, "status": {
            "sync": {"status": "Synced", "comparedTo": {"source": source}},
            "health": {"status": web_health},
            "resources": [
                {"kind": "ConfigMap", "name": "c", "status": "Synced"},
                {"group": "apps", "kind": "Deployment", "name": "web", "status": "Synced", "health": {"status": web_health, "message": "m"}},
            ],
        }});
        for (pointer, value) in changes {
            *app.pointer_mut(pointer).unwrap() = value.clone();
        }
        Application::from_json(app).unwrap()
    }

    fn goal(objects: &[&str]) -> Goal {
        let objects = ObjectFilter(objects.iter().map(|pattern| pattern.parse().unwrap()).collect());
        Goal { synced: true, health: vec![HealthStatusCode::Healthy], no_operation: true, deleted: false, objects }
    }

    #[test]
    fn a_good_status_does_not_count_for_another_spec_or_before_a_refresh() {
        assert_eq!(goal(&[]).pending(&app("Healthy", &[])), None);
        for change in
            [("/spec/source/path", json!("b")), ("/metadata/annotations", json!({annotation::REFRESH: "normal"}))]
        {
            assert_eq!(goal(&[]).pending(&app("Healthy", &[change])), Some(Pending::Comparison));
        }
        assert_eq!(goal(&[]).pending(&app("Healthy", &[("/operation", json!({"sync": {}}))])), Some(Pending::Start));
    }

    #[test]
    fn the_reason_names_the_object_that_is_not_ready() {
        let pending = goal(&[]).pending(&app("Progressing", &[])).unwrap();
        assert_eq!(pending.to_string(), "the app is Progressing: Deployment/web is Progressing (m)");
    }

    #[test]
    fn an_object_with_no_health_is_ready_and_a_pattern_with_no_object_is_not() {
        assert_eq!(goal(&[":ConfigMap:c"]).pending(&app("Progressing", &[])), None);
        assert!(goal(&[":ConfigMap:typo"]).pending(&app("Healthy", &[])).unwrap().to_string().contains("no object"));
    }

    #[test]
    fn only_a_turn_to_degraded_ends_a_wait_for_health() {
        let (progressing, degraded) = (app("Progressing", &[]), app("Degraded", &[]));
        assert_eq!(goal(&[]).newly_degraded(&progressing, &degraded).unwrap(), "Deployment/web is Degraded (m)");
        assert_eq!(goal(&[]).newly_degraded(&degraded, &degraded), None);
        assert_eq!(goal(&[":ConfigMap:c"]).newly_degraded(&progressing, &degraded), None);
    }
}
