//! The actions of the kinds of Argo Workflows, Argo Rollouts and Argo CD.

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_api::names::{annotation, label};

use super::built_in::{BuiltIn, Deed, Offer, offspring, set, time};
use super::workloads::{RESUME, SUSPEND, is_suspended};
use crate::health::Field;

type Fields = Vec<(&'static str, Value)>;

const WORKFLOW_SUFFIX: &str = "%Y%m%d%H%M";

pub(super) const WORKFLOW_TEMPLATE: &[BuiltIn] = &[create_workflow(from_template)];
pub(super) const CRON_WORKFLOW: &[BuiltIn] = &[create_workflow(from_schedule), SUSPEND, RESUME];
pub(super) const WORKFLOW: &[BuiltIn] = &[
    SUSPEND.offered(|it| Offer::shown_if(is_running(it) && !is_suspended(it))),
    RESUME.offered(|it| Offer::shown_if(is_running(it) && is_suspended(it))),
    // A stop must not bring back the exit handlers that a termination has cancelled.
    BuiltIn::new(
        "stop",
        "stop-circle",
        Deed::Set(|it, _| Vec::from_iter((!it.has("spec.shutdown")).then(|| ("spec.shutdown", "Stop".into())))),
    )
    .offered(|it| Offer::shown_if(is_running(it))),
    BuiltIn::new("terminate", "stop", Deed::Set(|_, _| vec![("spec.shutdown", "Terminate".into())]))
        .offered(|it| Offer::shown_if(is_running(it))),
];

pub(super) const ROLLOUT: &[BuiltIn] = &[
    BuiltIn::new("restart", "", Deed::Set(|_, now| vec![("spec.restartAt", time(now))])).titled("Restart Pods"),
    BuiltIn::new("pause", "", Deed::Set(|_, _| vec![("spec.paused", true.into())]))
        .offered(|it| Offer::enabled_if(is_advancing(it) && !it.is_true("spec.paused"))),
    BuiltIn::new("resume", "", Deed::Set(|it, _| unpause(it))).offered(|it| Offer::enabled_if(is_paused(it))),
    BuiltIn::new("promote", "", Deed::Set(|it, _| if is_paused(it) { unpause(it) } else { skip_step(it) }))
        .offered(|it| Offer::enabled_if(is_advancing(it) && (is_paused(it) || has_step_left(it)))),
    BuiltIn::new("promote-full", "", Deed::Set(|_, _| vec![("status.promoteFull", true.into())]))
        .offered(|it| Offer::enabled_if(!is_stable(it))),
    BuiltIn::new("skip-current-step", "", Deed::Set(|it, _| skip_step(it)))
        .offered(|it| Offer::enabled_if(has_step_left(it))),
    BuiltIn::new("abort", "", Deed::Set(|_, _| vec![("status.abort", true.into())]))
        .offered(|it| Offer::enabled_if(is_advancing(it))),
    BuiltIn::new("retry", "", Deed::Set(|_, _| vec![("status.abort", Value::Null)]))
        .offered(|it| Offer::enabled_if(!is_stable(it) && it.is_true("status.abort"))),
];
pub(super) const ANALYSIS_RUN: &[BuiltIn] =
    &[BuiltIn::new("terminate", "", Deed::Set(|_, _| vec![("spec.terminate", true.into())]))
        .offered(|it| Offer::enabled_if(is_running(it) && !it.is_true("spec.terminate")))];

pub(super) const APPLICATION: &[BuiltIn] = &[
    TOGGLE_AUTO_SYNC.titled("Disable Auto-Sync").offered(|app| Offer::shown_if(is_automated(app))),
    TOGGLE_AUTO_SYNC.titled("Enable Auto-Sync").offered(|app| Offer::shown_if(!is_automated(app))),
];
const TOGGLE_AUTO_SYNC: BuiltIn = BuiltIn::new(
    "toggle-auto-sync",
    "",
    Deed::Set(|app, _| vec![("spec.syncPolicy.automated.enabled", (!is_automated(app)).into())]),
);

const fn create_workflow(make: fn(Field, Timestamp) -> Value) -> BuiltIn {
    BuiltIn::new("create-workflow", "plus", Deed::Create(make)).titled("Create Workflow")
}

fn from_template(template: Field, now: Timestamp) -> Value {
    let mut workflow = workflow_of(template, label::WORKFLOW_TEMPLATE, Field(&Value::Null), now);
    workflow["spec"] = json!({"workflowTemplateRef": {"name": template.name()}});
    workflow
}

fn from_schedule(cron: Field, now: Timestamp) -> Value {
    let mut workflow = workflow_of(cron, label::CRON_WORKFLOW, cron.at("spec.workflowMetadata"), now);
    set(&mut workflow, "metadata.annotations", json!({annotation::SCHEDULED_TIME: time(now)}));
    workflow["spec"] = cron.at("spec.workflowSpec").0.clone();
    workflow
}

/// It goes to the controller that its origin belongs to.
fn workflow_of(origin: Field, origin_label: &str, metadata: Field, now: Timestamp) -> Value {
    let mut workflow = offspring(origin, "Workflow", now.strftime(WORKFLOW_SUFFIX), metadata);
    set(&mut workflow, "metadata.labels", json!({origin_label: origin.name()}));
    if let Some(instance) = origin.at("metadata.labels").0.get(label::CONTROLLER_INSTANCE_ID) {
        set(&mut workflow, "metadata.labels", json!({label::CONTROLLER_INSTANCE_ID: instance}));
    }
    workflow
}

fn is_running(run: Field) -> bool {
    matches!(run.text("status.phase"), "" | "Pending" | "Running")
}

fn is_automated(app: Field) -> bool {
    app.has("spec.syncPolicy.automated") && app.at("spec.syncPolicy.automated.enabled").0 != false
}

fn is_stable(rollout: Field) -> bool {
    rollout.text("status.currentPodHash") == rollout.text("status.stableRS")
}

fn is_advancing(rollout: Field) -> bool {
    !is_stable(rollout) && !rollout.is_true("status.abort")
}

fn is_paused(rollout: Field) -> bool {
    rollout.has_items("status.pauseConditions") || rollout.is_true("spec.paused")
}

fn has_step_left(rollout: Field) -> bool {
    let step = usize::try_from(rollout.count("status.currentStepIndex"));
    step.is_ok_and(|step| step < rollout.items("spec.strategy.canary.steps").count())
}

fn unpause(rollout: Field) -> Fields {
    let by_hand = rollout.is_true("spec.paused").then(|| ("spec.paused", false.into()));
    by_hand.into_iter().chain([("status.pauseConditions", Value::Null)]).collect()
}

fn skip_step(rollout: Field) -> Fields {
    if !has_step_left(rollout) {
        return Vec::new();
    }
    let next = rollout.count("status.currentStepIndex") + 1;
    vec![("status.pauseConditions", Value::Null), ("status.currentStepIndex", next.into())]
}
