//! Argo's own kinds, apart from Rollout.

use tiphys_api::cd::HealthStatusCode::{Degraded, Healthy, Progressing, Unknown};

use super::{Field, Health, by_signs, unreported};

pub(super) fn workflow(object: Field) -> Health {
    let status = match object.text("status.phase") {
        "" | "Pending" | "Running" => Progressing,
        "Succeeded" => Healthy,
        "Failed" | "Error" => Degraded,
        _ => Unknown,
    };
    Health::new(status, object.text("status.message"))
}

/// Its conditions are only ever complaints, so one without a status is healthy.
pub(super) fn cron_workflow(object: Field) -> Health {
    let faults = [("SpecError", "True", Degraded), ("SubmissionError", "True", Degraded)];
    object.conditions().judge(&faults).unwrap_or_else(|| Healthy.into())
}

pub(super) fn analysis_run(object: Field) -> Health {
    let (status, outcome) = match object.text("status.phase") {
        "Pending" | "Running" => (Progressing, "is running"),
        "Successful" => (Healthy, "completed successfully"),
        "Failed" => (Degraded, "failed"),
        "Error" => (Degraded, "had an error"),
        "Inconclusive" => (Unknown, "was inconclusive"),
        _ => return unreported(object),
    };
    match object.text("status.message") {
        "" => Health::new(status, format!("Analysis run {outcome}")),
        message => Health::new(status, message),
    }
}

pub(super) fn application_set(object: Field) -> Health {
    let signs = [
        ("ErrorOccurred", "True", Degraded),
        ("ResourcesUpToDate", "False", Degraded),
        ("RolloutProgressing", "True", Progressing),
        ("ResourcesUpToDate", "True", Healthy),
    ];
    by_signs(object, &signs)
}
