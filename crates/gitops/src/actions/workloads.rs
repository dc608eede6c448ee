//! The actions of Kubernetes' own workloads.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::built_in::{BuiltIn, Deed, Offer, offspring, set, time};
use crate::health::Field;

pub(super) const DAEMON_SET: &[BuiltIn] = &[RESTART];
pub(super) const STATEFUL_SET: &[BuiltIn] = &[RESTART, SCALE];
pub(super) const DEPLOYMENT: &[BuiltIn] = &[
    RESTART,
    SCALE,
    BuiltIn::new("pause", "pause-circle", Deed::Set(|_, _| vec![("spec.paused", true.into())]))
        .offered(|it| Offer::enabled_if(!it.is_true("spec.paused"))),
    BuiltIn::new("resume", "play-circle", Deed::Set(|_, _| vec![("spec.paused", Value::Null)]))
        .offered(|it| Offer::enabled_if(it.is_true("spec.paused"))),
];
pub(super) const CRON_JOB: &[BuiltIn] =
    &[BuiltIn::new("create-job", "plus", Deed::Create(job_of)).titled("Create Job"), SUSPEND, RESUME];
pub(super) const JOB: &[BuiltIn] = &[
    SUSPEND.offered(|job| Offer::shown_if(!has_ended(job) && !is_suspended(job))),
    RESUME.offered(|job| Offer::shown_if(!has_ended(job) && is_suspended(job))),
    BuiltIn::new("terminate", "stop", Deed::Set(terminate))
        .offered(|job| Offer::shown_if(!has_ended(job) && job.has("status"))),
];

const SCALE: BuiltIn = BuiltIn::new("scale", "plus-circle", Deed::Scale);
/// As `kubectl rollout restart` does it.
const RESTART: BuiltIn = BuiltIn::new(
    "restart",
    "redo",
    Deed::Set(|_, now| {
        vec![("spec.template.metadata.annotations", json!({"kubectl.kubernetes.io/restartedAt": time(now)}))]
    }),
);
pub(super) const SUSPEND: BuiltIn =
    BuiltIn::new("suspend", "pause", Deed::Set(|_, _| vec![("spec.suspend", true.into())]))
        .offered(|it| Offer::shown_if(!is_suspended(it)));
pub(super) const RESUME: BuiltIn = BuiltIn::new(
    "resume",
    "play",
    Deed::Set(|it, _| Vec::from_iter(is_suspended(it).then(|| ("spec.suspend", false.into())))),
)
.offered(|it| Offer::shown_if(is_suspended(it)));

pub(super) fn is_suspended(object: Field) -> bool {
    object.is_true("spec.suspend")
}

/// As `kubectl create job --from` makes it. A CronJob's name leaves room for just this suffix.
fn job_of(cron: Field, now: Timestamp) -> Value {
    let mut job = offspring(cron, "Job", now.strftime("%y%m%d%H%M"), cron.at("spec.jobTemplate.metadata"));
    set(&mut job, "metadata.annotations", json!({"cronjob.kubernetes.io/instantiate": "manual"}));
    for role in ["controller", "blockOwnerDeletion"] {
        job["metadata"]["ownerReferences"][0][role] = true.into();
    }
    job["spec"] = cron.at("spec.jobTemplate.spec").0.clone();
    job
}

fn has_ended(job: Field) -> bool {
    let ends = |kind| matches!(kind, "Complete" | "Failed" | "FailureTarget" | "SuccessCriteriaMet");
    job.items("status.conditions").any(|it| ends(it.text("type")) && it.text("status") == "True")
}

/// The Job's controller stops the pods of a Job that has this condition.
fn terminate(job: Field, now: Timestamp) -> Vec<(&'static str, Value)> {
    let verdict = json!({
        "type": "FailureTarget", "status": "True", "reason": "ManuallyTerminated", "lastTransitionTime": time(now),
        "message": "The Job was ended by the action terminate",
    });
    let conditions = job.items("status.conditions").map(|it| it.0.clone()).chain([verdict]);
    Vec::from_iter((!has_ended(job)).then(|| ("status.conditions", conditions.collect())))
}
