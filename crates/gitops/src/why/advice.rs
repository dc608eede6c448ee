//! What to do about a reason.

use tiphys_api::cd::HealthStatusCode;
use tiphys_api::cd::names::condition;

use super::{Reason, Trouble};
use crate::automation::Hold;
use crate::resource::ResourceKey;
use crate::sync::Wait;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub advice: &'static str,
    pub command: Option<Command>,
}

/// For the caller to spell, since it knows how its user reaches the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// A verb of `tiphys app`, for this app.
    App {
        verb: &'static str,
        flags: &'static str,
    },
    /// `why` for another app.
    WhyOf(String),
    /// A look at an object of the destination.
    Describe(ResourceKey),
    Logs {
        pod: ResourceKey,
        container: String,
    },
}

impl Move {
    fn only(advice: &'static str) -> Self {
        Self { advice, command: None }
    }

    fn verb(advice: &'static str, verb: &'static str, flags: &'static str) -> Self {
        Self { advice, command: Some(Command::App { verb, flags }) }
    }

    fn describe(advice: &'static str, key: &ResourceKey) -> Self {
        Self { advice, command: Some(Command::Describe(key.clone())) }
    }

    fn look_into(trouble: &Trouble) -> Self {
        let Some(container) = trouble.crashed.clone() else {
            return Self::describe("look at its events", &trouble.key);
        };
        Self { advice: "read its log", command: Some(Command::Logs { pod: trouble.key.clone(), container }) }
    }
}

impl Reason {
    pub fn next_move(&self) -> Move {
        let cause = self.troubles().last();
        match self {
            Self::Paused => Move::only("remove the annotation"),
            Self::NeverCompared | Self::OperationNotStarted => {
                Move::only("check that `tiphys controller` runs, and watches the app's namespace")
            }
            Self::StatusLags { .. } | Self::SyncDue | Self::Unexplained => {
                Move::verb("have the controller look now", "get", "--refresh")
            }
            Self::Deleting { unconfirmed, .. } if !unconfirmed.is_empty() => {
                Move::verb("let them go", "confirm-deletion", "")
            }
            Self::Deleting { .. } => Move::verb(
                "see which objects are left; a finalizer may hold one",
                "resources",
                "--output tree=detailed",
            ),
            Self::Condition { kind, message } => for_condition(kind, message),
            Self::OperationWaits { wait, .. } => for_wait(wait, cause),
            Self::OperationFailed { message, .. } if lacks_namespace(message) => {
                Move::verb("make the namespace, or have each sync make it", "set", "--sync-option CreateNamespace=true")
            }
            Self::OperationFailed { message, .. } if message.contains("field is immutable") => Move::only(
                "undo that change, or give the object the sync options Force=true,Replace=true to make it anew",
            ),
            Self::OperationFailed { .. } => match cause.filter(|cause| cause.key.is("", "Pod")) {
                Some(pod) => Move::look_into(pod),
                None => Move::only("put the cause right, in git or in the cluster"),
            },
            Self::Missing { .. } | Self::Modified { .. } | Self::Extraneous { .. } => {
                Move::verb("see what a sync would change", "diff", "")
            }
            Self::NotPermitted { .. } => {
                Move::only("take it out of git, or allow its kind and namespace with `tiphys proj`")
            }
            Self::Held { hold, needs_prune } => for_hold(hold, if *needs_prune { "--prune" } else { "" }),
            Self::Unhealthy { key, .. } if key.is("argoproj.io", "Application") => Move {
                advice: "ask the same of that app",
                command: Some(Command::WhyOf(format!("{}/{}", key.namespace, key.name))),
            },
            Self::Unhealthy { key, health: HealthStatusCode::Suspended, .. } => {
                Move::describe("resume it, if it should run", key)
            }
            Self::Unhealthy { cause: Some(cause), .. } => Move::look_into(cause),
            Self::Unhealthy { key, .. } => Move::describe("look at its events", key),
        }
    }
}

fn lacks_namespace(message: &str) -> bool {
    message
        .split("namespaces \"")
        .skip(1)
        .any(|rest| rest.split_once('"').is_some_and(|it| it.1.starts_with(" not found")))
}

fn for_condition(kind: &str, message: &str) -> Move {
    match kind {
        condition::INVALID_SPEC_ERROR if message.starts_with("Namespace for ") => {
            Move::verb("give the app a namespace for the objects that name none", "set", "--dest-namespace NAME")
        }
        condition::COMPARISON_ERROR => {
            Move::verb("put that right; the controller then recovers by itself, or at once with", "get", "--refresh")
        }
        condition::INVALID_SPEC_ERROR => {
            Move::only("correct the app with `tiphys app set`, or its project with `tiphys proj`")
        }
        condition::SHARED_RESOURCE_WARNING => {
            Move::only("take the object out of one of the two apps, which undo each other's syncs")
        }
        condition::SYNC_ERROR => Move::verb("put that right, then sync", "sync", ""),
        _ => Move::only("put that right; the controller keeps trying"),
    }
}

fn for_wait(wait: &Wait, cause: Option<&Trouble>) -> Move {
    match (wait, cause) {
        (Wait::Confirmation(_), _) => Move::verb("let it prune them", "confirm-deletion", ""),
        (Wait::Window, _) => {
            Move::verb("wait for the project's sync window to open, or end the sync", "terminate-op", "")
        }
        (Wait::Retry { .. }, _) => {
            Move::verb("put the cause right before the next attempt, or end the sync", "terminate-op", "")
        }
        (Wait::Deletion(keys) | Wait::HookDeletion(keys), _) if !keys.is_empty() => {
            Move::describe("see which finalizer holds it", &keys[0])
        }
        (_, Some(cause)) => Move::look_into(cause),
        (_, None) => Move::verb("wait for it; `tiphys app terminate-op` ends it", "wait", "--operation"),
    }
}

fn for_hold(hold: &Hold, prune: &'static str) -> Move {
    match hold {
        Hold::OnlyPrunesLeft => Move::verb("prune them now, or set --auto-prune", "sync", prune),
        Hold::WouldPruneAll { .. } => {
            Move::verb("check the app's path and revision; if it is meant to be empty", "set", "--allow-empty")
        }
        Hold::Failed { .. } => Move::verb("commit a fix, or try again", "sync", prune),
        Hold::NoSelfHeal => Move::verb("sync it now, or set --self-heal", "sync", prune),
        Hold::Unpruned { .. } => Move::verb("see what the last sync said of each object", "get", ""),
        Hold::SelfHealPause { .. } => {
            Move::only("find what keeps changing those fields, and stop it or add them to ignoreDifferences")
        }
        Hold::Window { .. } => Move::only("wait, or change the project's sync windows"),
        Hold::BadWindows(_) => Move::only("correct the project's sync windows"),
        Hold::Dependency { app, .. } => {
            Move { advice: "ask the same of that app", command: Some(Command::WhyOf(app.clone())) }
        }
        Hold::Cycle(_) | Hold::BadDependencies(_) => Move::only("correct the annotation tiphys.dev/depends-on"),
        Hold::NotAutomated | Hold::InProgress | Hold::Deleting | Hold::Synced | Hold::Unknown => {
            Move::verb("sync it", "sync", prune)
        }
    }
}
