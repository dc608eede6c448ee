//! What ends an operation before its time.

use jiff::{SignedDuration, Timestamp};
use tiphys_api::cd::names::annotation::SYNC_TIMEOUT;
use tiphys_api::cd::{Application, OperationPhase, OperationState};
use tiphys_api::duration;

use super::{Outcome, state};
use crate::effect::{Pass, after};

const TERMINATING: &str = "operation is terminating";
pub(crate) const TERMINATED: &str = "Operation terminated";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Asked,
    Timeout,
    AppDeleted,
    TooLarge,
    Replaced { by: Vec<String> },
}

impl Stop {
    /// Otherwise asks to be woken at the timeout.
    pub(super) fn due(own: &OperationState, pass: &mut Pass) -> Option<Self> {
        let context = pass.facts.context;
        let default = context.settings.sync_timeout.and_then(|timeout| timeout.try_into().ok());
        let timeout = timeout_of(context.app).ok().flatten().or(default).filter(|timeout| timeout.is_positive());
        let started_at = own.started_at.as_ref().map_or(Timestamp::MAX, |time| time.0);
        if let Some(deadline) = timeout.map(|timeout| after(started_at, timeout)) {
            if deadline <= pass.now {
                return Some(Self::Timeout);
            }
            pass.link.wake_at(deadline);
        }
        if context.app.is_being_deleted() {
            return Some(Self::AppDeleted);
        }
        // Removing `operation` is how users without Argo CD's API call a sync off.
        let is_called_off =
            |stored: &OperationState| stored.phase == OperationPhase::Terminating || context.app.operation.is_none();
        state::stored(context.app, own).is_some_and(is_called_off).then_some(Self::Asked)
    }

    pub(super) fn message(&self) -> String {
        if *self == Self::Timeout { format!("{TERMINATING} due to timeout") } else { TERMINATING.to_owned() }
    }

    pub(super) fn outcome(&self, has_errors: bool) -> Outcome {
        let cause = match self {
            Self::Asked => String::new(),
            Self::Timeout => ", triggered by sync timeout".to_owned(),
            Self::AppDeleted => ", triggered by deletion of the application".to_owned(),
            Self::TooLarge => ", since its state exceeds the Kubernetes resource size limit".to_owned(),
            Self::Replaced { by } => format!(", triggered by new revision {}", by.join(", ")),
        };
        if has_errors {
            Outcome::error(format!("Operation termination had errors{cause}"))
        } else {
            Outcome::failed(format!("{TERMINATED}{cause}"))
        }
    }
}

/// The app's own timeout. Zero means none, whatever the controller's default.
pub(crate) fn timeout_of(app: &Application) -> Result<Option<SignedDuration>, String> {
    let Some(text) = app.annotation(SYNC_TIMEOUT) else { return Ok(None) };
    let timeout = duration::parse(text.trim()).ok().filter(|timeout| !timeout.is_negative());
    timeout.map(Some).ok_or_else(|| format!("{SYNC_TIMEOUT} takes a duration such as 10m, not {text:?}"))
}
