//! Why no automated sync starts.

use std::fmt;

use jiff::Timestamp;
use tiphys_api::cd::names::annotation::DEPENDS_ON;

use super::Unready;

pub(crate) const WIPE_OUT: &str = "auto-sync will wipe out all resources";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hold {
    NotAutomated,
    InProgress,
    Deleting,
    Synced,
    Unknown,
    OnlyPrunesLeft,
    WouldPruneAll {
        revisions: Vec<String>,
    },
    /// A sync to these revisions has failed, with all its retries.
    Failed {
        revisions: Vec<String>,
        message: String,
        again_at: Option<Timestamp>,
    },
    NoSelfHeal,
    /// All that differs has left git, and the last sync has spared it or it is slow to go.
    Unpruned {
        until: Timestamp,
    },
    SelfHealPause {
        until: Timestamp,
    },
    Window {
        cause: String,
        until: Option<Timestamp>,
    },
    BadWindows(String),
    /// The first app that is not ready, by its qualified name.
    Dependency {
        app: String,
        why: Unready,
    },
    /// From the app back to it, by qualified names.
    Cycle(Vec<String>),
    BadDependencies(String),
}

impl Hold {
    /// The message of the app's `SyncError` condition. A hold that is part of normal work has none.
    pub fn condition(&self) -> Option<String> {
        let is_error = matches!(
            self,
            Self::WouldPruneAll { .. }
                | Self::Failed { .. }
                | Self::BadWindows(_)
                | Self::Cycle(_)
                | Self::BadDependencies(_)
        );
        is_error.then(|| self.to_string())
    }

    /// When it may end with nothing else changing.
    pub fn wake_at(&self) -> Option<Timestamp> {
        match self {
            Self::SelfHealPause { until } | Self::Unpruned { until } => Some(*until),
            Self::Window { until, .. } | Self::Failed { again_at: until, .. } => *until,
            _ => None,
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAutomated => f.write_str("automated sync is off"),
            Self::InProgress => f.write_str("an operation is in progress"),
            Self::Deleting => f.write_str("the app is being deleted"),
            Self::Synced => f.write_str("the app is Synced"),
            Self::Unknown => f.write_str("the app's sync status is Unknown"),
            Self::OnlyPrunesLeft => f.write_str("only objects to prune are left, and automated prune is off"),
            Self::WouldPruneAll { revisions } => {
                write!(f, "Skipping sync attempt to [{}]: {WIPE_OUT}", revisions.join(" "))
            }
            Self::Failed { revisions, message, .. } => {
                write!(f, "Failed last sync attempt to [{}]: {message}", revisions.join(" "))
            }
            Self::NoSelfHeal => f.write_str("this revision has been synced once, and self-heal is off"),
            Self::Unpruned { .. } => f.write_str("what is left to prune is protected, or is already being deleted"),
            Self::SelfHealPause { until } => {
                write!(f, "self-heal pauses until {until:.0}, since the last one did not hold")
            }
            Self::Window { cause, until: Some(until) } => write!(f, "{cause}, until {until:.0}"),
            Self::Window { cause, until: None } | Self::BadWindows(cause) | Self::BadDependencies(cause) => {
                f.write_str(cause)
            }
            Self::Dependency { app, why } => write!(f, "it depends on {app}, which {why}"),
            Self::Cycle(apps) => write!(f, "{DEPENDS_ON} has a cycle: {}", apps.join(" -> ")),
        }
    }
}
