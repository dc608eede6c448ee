//! The kinds of widely used operators, each by what its conditions and phases mean.

use tiphys_api::cd::HealthStatusCode::{Degraded, Healthy, Progressing, Suspended};

use super::{Field, Health, by_signs, ready, unreported};

pub(super) fn sealed_secret(object: Field) -> Health {
    by_signs(object, &[("Synced", "False", Degraded), ("Synced", "True", Healthy)])
}

/// A certificate is not Ready while it is first issued, and that is no fault.
pub(super) fn certificate(object: Field) -> Health {
    object.conditions().judge(&[("Issuing", "True", Progressing)]).unwrap_or_else(|| ready(object))
}

/// Older versions of the operator append to the conditions and never withdraw one, so the last is the present state.
pub(super) fn cluster_external_secret(object: Field) -> Health {
    match object.conditions().iter().next_back() {
        Some(last) => last.means(if last.kind == "Ready" && last.is_true() { Healthy } else { Degraded }),
        None => unreported(object),
    }
}

pub(super) fn strimzi(object: Field) -> Health {
    match object.conditions().find("NotReady", "True") {
        Some(not_ready) => not_ready.means(if not_ready.reason == "Creating" { Progressing } else { Degraded }),
        None => by_signs(object, &[("ReconciliationPaused", "True", Suspended), ("Ready", "True", Healthy)]),
    }
}

pub(super) fn keda(object: Field) -> Health {
    // With only some of its triggers broken, Ready is Unknown.
    if let Some(partial) = object.conditions().of_type("Ready").filter(|it| it.reason == "PartialTriggerError") {
        return partial.means(Degraded);
    }
    let signs = [
        ("Ready", "False", Degraded),
        ("Fallback", "True", Degraded),
        ("Paused", "True", Suspended),
        ("Ready", "True", Healthy),
    ];
    by_signs(object, &signs)
}

/// Available has a third status, Degraded, for when only some of the pods are ready.
pub(super) fn prometheus(object: Field) -> Health {
    let signs =
        [("Available", "True", Healthy), ("Available", "Degraded", Progressing), ("Available", "False", Degraded)];
    by_signs(object, &signs)
}

/// CloudNativePG's phases are sentences.
pub(super) fn postgres_cluster(object: Field) -> Health {
    const TROUBLE: [&str; 6] = ["Failing over", "Switchover", "Unable to", "cannot", "invalid", "unrecoverable"];
    if object.annotation("cnpg.io/reconciliationLoop") == Some("disabled") {
        return Health::new(Suspended, "Cluster reconciliation is suspended");
    }
    let hibernation = [("cnpg.io/hibernation", "True", Suspended), ("cnpg.io/hibernation", "False", Progressing)];
    if let Some(health) = object.conditions().judge(&hibernation) {
        return health;
    }
    let phase = object.text("status.phase");
    let status = match phase {
        "" => return unreported(object),
        "Cluster in healthy state" => return Healthy.into(),
        "Waiting for user action" | "Cluster upgrade delayed" => Suspended,
        _ if TROUBLE.iter().any(|words| phase.contains(words)) => Degraded,
        _ => Progressing,
    };
    Health::new(status, Some(object.text("status.phaseReason")).filter(|it| !it.is_empty()).unwrap_or(phase))
}

pub(super) fn crossplane_package(object: Field) -> Health {
    let conditions = object.conditions();
    let (Some(installed), Some(healthy)) = (conditions.of_type("Installed"), conditions.of_type("Healthy")) else {
        return unreported(object);
    };
    let status = match (installed.status, healthy.status) {
        ("True", "True") => Healthy,
        ("False", _) | (_, "False") => Degraded,
        _ => Progressing,
    };
    Health::new(status, format!("{} {}", installed.reason, healthy.reason))
}

/// Any other kind of Crossplane or of its providers.
pub(super) fn crossplane(object: Field) -> Health {
    const UP: [&str; 6] = ["Ready", "Healthy", "RevisionHealthy", "Established", "Offered", "ValidPipeline"];
    let conditions = object.conditions();
    if let Some(paused) = conditions.of_type("Synced").filter(|synced| synced.reason == "ReconcilePaused") {
        return paused.means(Suspended);
    }
    // Ready is False for as long as the resource is being made, so a fault shows only in these.
    if let Some(fault) = conditions.judge(&[("Synced", "False", Degraded), ("LastAsyncOperation", "False", Degraded)]) {
        return fault;
    }
    let awaited = || conditions.iter().filter(|condition| UP.contains(&condition.kind));
    // Nothing reconciles the kinds that only hold configuration.
    let kind = object.text("kind");
    let is_passive = kind.starts_with("Composition") || kind.ends_with("Config") || kind.ends_with("ConfigUsage");
    match awaited().find(|condition| !condition.is_true()) {
        Some(pending) => pending.means(Progressing),
        None if awaited().next().is_some() || (is_passive && !object.has("spec.forProvider")) => {
            Health::new(Healthy, "Resource is up-to-date.")
        }
        None => unreported(object),
    }
}
