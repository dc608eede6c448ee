//! The kinds of Kubernetes that run no pods.

use serde_json::Value;
use tiphys_api::cd::HealthStatusCode::{Degraded, Healthy, Progressing, Unknown};

use super::{Field, Health, unreported};
use crate::health::field::Condition;

/// Where `autoscaling/v1`, which has no field for them, shows the conditions.
const AUTOSCALER_CONDITIONS: &str = "autoscaling.alpha.kubernetes.io/conditions";

pub(super) fn claim(object: Field) -> Health {
    Health::from(match object.text("status.phase") {
        "Bound" => Healthy,
        "Pending" => Progressing,
        "Lost" => Degraded,
        _ => Unknown,
    })
}

pub(super) fn service(object: Field) -> Health {
    if object.text("spec.type") == "LoadBalancer" { load_balanced(object) } else { Healthy.into() }
}

pub(super) fn load_balanced(object: Field) -> Health {
    Health::from(if object.has_items("status.loadBalancer.ingress") { Healthy } else { Progressing })
}

pub(super) fn api_service(object: Field) -> Health {
    let Some(available) = object.conditions().of_type("Available") else {
        return Health::new(Progressing, "Waiting to be processed");
    };
    let status = if available.is_true() { Healthy } else { Progressing };
    Health::new(status, format!("{}: {}", available.reason, available.message))
}

pub(super) fn autoscaler(object: Field) -> Health {
    let annotated = object.annotation(AUTOSCALER_CONDITIONS).and_then(|text| serde_json::from_str::<Value>(text).ok());
    let annotated = annotated.map(|conditions| serde_json::json!({"status": {"conditions": conditions}}));
    let conditions = annotated.as_ref().map_or(object, Field).conditions();
    let is_fault = |condition: &Condition| match (condition.kind, condition.reason) {
        ("AbleToScale", reason) => matches!(reason, "FailedGetScale" | "FailedUpdateScale"),
        ("ScalingActive", "FailedComputeMetricsReplicas" | "InvalidSelector") => true,
        ("ScalingActive", reason) => reason.starts_with("FailedGet") && reason.ends_with("Metric"),
        _ => false,
    };
    let fault = conditions.iter().find(is_fault).map(|fault| fault.means(Degraded));
    fault
        .or_else(|| conditions.judge(&[("AbleToScale", "True", Healthy), ("ScalingLimited", "True", Healthy)]))
        .unwrap_or_else(|| Health::new(Progressing, "Waiting to Autoscale"))
}

pub(super) fn definition(object: Field) -> Health {
    let conditions = object.conditions();
    if object.has("metadata.deletionTimestamp") || conditions.find("Terminating", "True").is_some() {
        return Health::new(Progressing, "CRD is terminating");
    }
    let faults = [("NamesAccepted", "False", Degraded), ("NonStructuralSchema", "True", Degraded)];
    conditions.judge(&faults).unwrap_or_else(|| match conditions.of_type("Established") {
        Some(established) if established.is_true() => Health::new(Healthy, "CRD is healthy"),
        Some(established) if established.reason != "Installing" => Health::new(Degraded, "CRD is not established"),
        _ => Health::new(Progressing, "CRD is being installed"),
    })
}

/// A budget that allows no disruption just now is doing its job. Only one that cannot count its pods is at fault.
pub(super) fn disruption_budget(object: Field) -> Health {
    let is_fault = |condition: &Condition| condition.status == "False" && condition.reason != "InsufficientPods";
    let conditions = object.conditions();
    match conditions.iter().find(is_fault).or_else(|| conditions.of_type("DisruptionAllowed")) {
        Some(condition) => {
            let status = if is_fault(&condition) { Degraded } else { Healthy };
            Health::new(status, format!("PodDisruptionBudget has {}", condition.reason))
        }
        None => unreported(object),
    }
}
