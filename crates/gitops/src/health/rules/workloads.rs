//! The kinds that run pods. The messages are Argo CD's.

use tiphys_api::cd::HealthStatusCode::{Degraded, Healthy, Progressing, Suspended};

use super::{Field, Health};

fn rolling_out(detail: &str) -> Health {
    Health::new(Progressing, format!("Waiting for rollout to finish: {detail}"))
}

fn unobserved(what: &str) -> Health {
    rolling_out(&format!("observed {what} generation less than desired generation"))
}

pub(super) fn deployment(object: Field) -> Health {
    let [wanted, total, updated, available] =
        ["spec.replicas", "status.replicas", "status.updatedReplicas", "status.availableReplicas"]
            .map(|path| object.count(path));
    if object.is_true("spec.paused") {
        Health::new(Suspended, "Deployment is paused")
    } else if object.is_unobserved() {
        unobserved("deployment")
    } else if object.conditions().of_type("Progressing").is_some_and(|it| it.reason == "ProgressDeadlineExceeded") {
        Health::new(Degraded, format!("Deployment {:?} exceeded its progress deadline", object.name()))
    } else if updated < wanted {
        rolling_out(&format!("{updated} out of {wanted} new replicas have been updated..."))
    } else if updated < total {
        rolling_out(&format!("{} old replicas are pending termination...", total.abs_diff(updated)))
    } else if available < updated {
        rolling_out(&format!("{available} of {updated} updated replicas are available..."))
    } else {
        Healthy.into()
    }
}

pub(super) fn replica_set(object: Field) -> Health {
    let (wanted, available) = (object.count("spec.replicas"), object.count("status.availableReplicas"));
    if object.is_unobserved() {
        unobserved("replica set")
    } else if let Some(failure) = object.conditions().find("ReplicaFailure", "True") {
        failure.means(Degraded)
    } else if available < wanted {
        rolling_out(&format!("{available} out of {wanted} new replicas are available..."))
    } else {
        Healthy.into()
    }
}

pub(super) fn daemon_set(object: Field) -> Health {
    let [wanted, updated, available] = ["desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable"]
        .map(|key| object.at("status").count(key));
    let waiting = |detail: String| {
        Health::new(Progressing, format!("Waiting for daemon set {:?} rollout to finish: {detail}...", object.name()))
    };
    let progress = format!("{updated} out of {wanted} new pods have been updated");
    if object.is_unobserved() {
        unobserved("daemon set")
    } else if object.text("spec.updateStrategy.type") == "OnDelete" {
        Health::new(Healthy, format!("daemon set {progress}"))
    } else if updated < wanted {
        waiting(progress)
    } else if available < wanted {
        waiting(format!("{available} of {wanted} updated pods are available"))
    } else {
        Healthy.into()
    }
}

pub(super) fn stateful_set(object: Field) -> Health {
    let (status, strategy) = (object.at("status"), object.at("spec.updateStrategy"));
    let (wanted, ready, updated) =
        (object.count("spec.replicas"), status.count("readyReplicas"), status.count("updatedReplicas"));
    let (current, next) = (status.text("currentRevision"), status.text("updateRevision"));
    let due = strategy.number("rollingUpdate.partition").map_or(0, |held_back| wanted.saturating_sub(held_back));
    let (verdict, message) = if object.is_unobserved() || status.count("observedGeneration") == 0 {
        (Progressing, "Waiting for statefulset spec update to be observed...".to_owned())
    } else if ready < wanted {
        (Progressing, format!("Waiting for {} pods to be ready...", wanted.abs_diff(ready)))
    } else if strategy.text("type") == "OnDelete" {
        (Healthy, format!("statefulset has {ready} ready pods"))
    } else if updated < due {
        let progress = format!("{updated} out of {due} new pods have been updated...");
        (Progressing, format!("Waiting for partitioned roll out to finish: {progress}"))
    } else if strategy.has("rollingUpdate") {
        (Healthy, format!("partitioned roll out complete: {updated} new pods have been updated..."))
    } else if current != next {
        (
            Progressing,
            format!("waiting for statefulset rolling update to complete {updated} pods at revision {next}..."),
        )
    } else {
        let pods = status.count("currentReplicas");
        (Healthy, format!("statefulset rolling update complete {pods} pods at revision {current}..."))
    };
    Health::new(verdict, message)
}

pub(super) fn job(object: Field) -> Health {
    let signs = [("Failed", "True", Degraded), ("Complete", "True", Healthy), ("Suspended", "True", Suspended)];
    object.conditions().judge(&signs).unwrap_or_else(|| Progressing.into())
}

/// Never Progressing or Suspended: a schedule has no end that a sync could wait for.
pub(super) fn cron_job(object: Field) -> Health {
    // Both are in UTC and to the second, so they sort as text.
    let (scheduled, succeeded) = (object.text("status.lastScheduleTime"), object.text("status.lastSuccessfulTime"));
    if object.is_true("spec.suspend") {
        Health::new(Healthy, "CronJob is Suspended")
    } else if scheduled.is_empty() {
        Health::new(Healthy, "CronJob has not been scheduled yet")
    } else if object.has_items("status.active") {
        Health::new(Healthy, "CronJob is running")
    } else if succeeded.is_empty() {
        Health::new(Healthy, "CronJob has not completed successfully yet")
    } else if succeeded < scheduled {
        Health::new(Degraded, "CronJob has not completed its last execution successfully")
    } else {
        Health::new(Healthy, "CronJob has completed its last execution successfully")
    }
}
