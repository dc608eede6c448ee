//! One thing that stands in an app's way.

use std::fmt;

use serde_json::{Value, json};
use tiphys_api::cd::names::annotation::SKIP_RECONCILE;
use tiphys_api::cd::{HealthStatusCode, SyncStatusCode};

use super::{FieldChange, Trouble};
use crate::automation::Hold;
use crate::resource::ResourceKey;
use crate::sync::Wait;

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    /// The app asks controllers to leave it alone.
    Paused,
    NeverCompared,
    /// All is well, but the stored status says this.
    StatusLags {
        sync: SyncStatusCode,
        health: HealthStatusCode,
    },
    Deleting {
        finalizers: Vec<String>,
        unconfirmed: Vec<ResourceKey>,
    },
    Condition {
        kind: String,
        message: String,
    },
    OperationNotStarted,
    OperationWaits {
        wait: Wait,
        message: String,
        troubles: Vec<Trouble>,
    },
    OperationFailed {
        message: String,
        troubles: Vec<Trouble>,
    },
    /// It is in git, and not in the cluster.
    Missing {
        key: ResourceKey,
    },
    /// `fields` is empty if only the stored status says so.
    Modified {
        key: ResourceKey,
        fields: Vec<FieldChange>,
    },
    /// It is in the cluster, and has left git.
    Extraneous {
        key: ResourceKey,
    },
    /// It is in git, and the app's project does not allow it.
    NotPermitted {
        key: ResourceKey,
    },
    /// Why no sync starts by itself.
    Held {
        hold: Hold,
        needs_prune: bool,
    },
    /// An automated sync starts once the controller has seen what the caller has.
    SyncDue,
    Unhealthy {
        key: ResourceKey,
        health: HealthStatusCode,
        message: String,
        cause: Option<Trouble>,
    },
    /// The stored status is bad, and does not say why.
    Unexplained,
}

impl Reason {
    /// A stable word for programs.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Paused => "Paused",
            Self::NeverCompared => "NeverCompared",
            Self::StatusLags { .. } => "StatusLags",
            Self::Deleting { .. } => "Deleting",
            Self::Condition { .. } => "Condition",
            Self::OperationNotStarted => "OperationNotStarted",
            Self::OperationWaits { .. } => "OperationWaits",
            Self::OperationFailed { .. } => "OperationFailed",
            Self::Missing { .. } => "Missing",
            Self::Modified { .. } => "Modified",
            Self::Extraneous { .. } => "Extraneous",
            Self::NotPermitted { .. } => "NotPermitted",
            Self::Held { hold: Hold::NotAutomated, .. } => "NotAutomated",
            Self::Held { hold: Hold::Window { .. } | Hold::BadWindows(_), .. } => "SyncWindow",
            Self::Held { hold: Hold::Dependency { .. } | Hold::Cycle(_) | Hold::BadDependencies(_), .. } => {
                "Dependency"
            }
            Self::Held { .. } => "AutomationHeld",
            Self::SyncDue => "SyncDue",
            Self::Unhealthy { .. } => "Unhealthy",
            Self::Unexplained => "Unexplained",
        }
    }

    pub fn object(&self) -> Option<&ResourceKey> {
        match self {
            Self::Missing { key }
            | Self::Modified { key, .. }
            | Self::Extraneous { key }
            | Self::NotPermitted { key }
            | Self::Unhealthy { key, .. } => Some(key),
            _ => None,
        }
    }

    /// The objects that explain it.
    pub fn troubles(&self) -> &[Trouble] {
        match self {
            Self::OperationWaits { troubles, .. } | Self::OperationFailed { troubles, .. } => troubles,
            Self::Unhealthy { cause, .. } => cause.as_slice(),
            _ => &[],
        }
    }

    /// Lines that go below the reason's own.
    pub fn details(&self) -> Vec<String> {
        match self {
            Self::Modified { fields, .. } => fields.iter().map(ToString::to_string).collect(),
            Self::Deleting { unconfirmed: keys, .. } | Self::OperationWaits { wait: Wait::Confirmation(keys), .. } => {
                keys.iter().map(|key| format!("{} needs confirmation", Named(key))).collect()
            }
            _ => {
                self.troubles().iter().map(|trouble| format!("{}: {}", Named(&trouble.key), trouble.message)).collect()
            }
        }
    }

    pub fn to_json(&self) -> Value {
        let object = |key: &ResourceKey| json!({"group": key.group, "kind": key.kind, "namespace": key.namespace, "name": key.name});
        let mut json = json!({"reason": self.name(), "message": self.to_string(), "next": self.next_move().advice});
        if let Some(key) = self.object() {
            json["object"] = object(key);
        }
        if let Self::Modified { fields, .. } = self {
            json["fields"] = fields.iter().map(FieldChange::to_json).collect();
        }
        if !self.troubles().is_empty() {
            json["causes"] =
                self.troubles().iter().map(|it| json!({"object": object(&it.key), "message": it.message})).collect();
        }
        json
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Paused => write!(f, "The annotation {SKIP_RECONCILE} keeps controllers from the app"),
            Self::NeverCompared => f.write_str("No controller has compared the app yet"),
            Self::StatusLags { sync, health } => write!(f, "Its stored status still says {sync} and {health}"),
            Self::Deleting { finalizers, .. } => {
                write!(f, "The app is being deleted, and is held by {}", finalizers.join(", "))
            }
            Self::Condition { kind, message } => write!(f, "{kind}: {message}"),
            Self::OperationNotStarted => f.write_str("A sync has been asked for, and no controller has taken it up"),
            Self::OperationWaits { wait, message, .. } if message.is_empty() => write!(f, "A sync is running: {wait}"),
            Self::OperationWaits { message, .. } => write!(f, "A sync is running: {message}"),
            Self::OperationFailed { message, .. } => write!(f, "The last sync failed: {message}"),
            Self::Missing { key } => write!(f, "{} is in git, and not in the cluster", Named(key)),
            Self::Modified { key, .. } => write!(f, "{} differs from git", Named(key)),
            Self::Extraneous { key } => write!(f, "{} has left git, and is still in the cluster", Named(key)),
            Self::NotPermitted { key } => {
                write!(f, "{} is in git, and the app's project does not permit it", Named(key))
            }
            Self::Held { hold, .. } => match hold {
                Hold::Window { cause, until: Some(time) } => write!(f, "No sync starts before {time:.0}: {cause}"),
                Hold::NotAutomated => f.write_str("The app is synced only on request"),
                Hold::Failed { again_at: None, .. } => {
                    f.write_str("Automated sync does not try a revision again that has failed")
                }
                Hold::Failed { again_at: Some(time), .. } => write!(f, "Automated sync tries again at {time:.0}"),
                Hold::WouldPruneAll { .. } => {
                    f.write_str("Automated sync holds back, since it would prune every object")
                }
                hold => write!(f, "No sync starts: {hold}"),
            },
            Self::SyncDue => f.write_str("An automated sync is due, and starts when the controller next looks"),
            Self::Unhealthy { key, health, message, .. } if message.is_empty() => {
                write!(f, "{} is {health}", Named(key))
            }
            Self::Unhealthy { key, health, message, .. } => write!(f, "{} is {health}: {message}", Named(key)),
            Self::Unexplained => f.write_str("Its stored status does not say why"),
        }
    }
}

/// `Deployment shop/web`.
struct Named<'a>(&'a ResourceKey);

impl fmt::Display for Named<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ResourceKey { kind, namespace, name, .. } = self.0;
        write!(f, "{kind} {namespace}{}{name}", if namespace.is_empty() { "" } else { "/" })
    }
}
