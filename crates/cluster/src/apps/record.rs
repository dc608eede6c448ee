//! The Application as the API server has it, and our writes to it.
//!
//! Each write is a merge patch of what changed, on the version that it was worked out from. None is repeated: after a
//! conflict or a timeout the next is worked out anew.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tiphys_api::cd::names::condition;
use tiphys_api::cd::{Application, ApplicationCondition, OperationPhase};
use tiphys_api::json::{FieldProblem, FieldProblemKind, Json};
use tiphys_gitops::{automation, sync};

use super::assessment::time;
use super::desk::{AppId, Desk, Letter};
use crate::events::Notice;
use crate::seam::{Address, Backoff, Failure, Kind, Object, Reply, Request, Tempo, merge_diff};

/// After a conflict the watch brings the newer version. This is in case it does not.
const AFTER_CONFLICT: SignedDuration = SignedDuration::from_secs(5);
const OPERATION_COMPLETED: &str = "OperationCompleted";
pub(super) const TOO_LARGE: &str = "Application status exceeds the Kubernetes resource size limit, so its resources are \
                                    not listed, and its history may be cut short. Lower spec.revisionHistoryLimit, or \
                                    split the Application.";

pub(super) struct Record {
    pub(super) app: Application,
    /// What is wrong with the parts of it that we do not write.
    pub(super) flaws: Vec<ApplicationCondition>,
    pub(super) fit: Fit,
    pub(super) version: u64,
    pub(super) tempo: Tempo,
    writing: Writing,
    backoff: Backoff,
}

/// How much of the status the API server takes. Each refusal for size goes one step down.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    Whole,
    /// Without its lists of resources, and with at most this many entries of history.
    Abridged {
        history: usize,
    },
    /// Not even the results that an operation cannot do without.
    Nothing,
}

impl Fit {
    fn after_refusal_of(self, draft: &Application) -> Self {
        match (self, draft.status.history.len()) {
            (Self::Whole, _) => Self::Abridged { history: usize::MAX },
            (Self::Abridged { .. }, entries @ 2..) => Self::Abridged { history: entries - 1 },
            _ => Self::Nothing,
        }
    }
}

enum Writing {
    Ready,
    InFlight(Box<Write>),
    /// A newer version ends the pause early.
    Paused(Timestamp),
}

struct Write {
    draft: Application,
    on_version: u64,
    notices: Vec<Notice>,
}

impl Record {
    pub(super) fn new(object: &Object) -> Self {
        let (app, flaws) = read(object);
        let (writing, backoff) = (Writing::Ready, Backoff::default());
        Self { app, flaws, fit: Fit::Whole, version: object.version(), tempo: Tempo::default(), writing, backoff }
    }

    pub(super) fn address(&self) -> Address {
        Kind::APPLICATION.at(self.app.namespace(), self.app.name())
    }

    pub(super) fn uid(&self) -> &str {
        self.app.metadata.uid.as_deref().unwrap_or_default()
    }

    /// Returns the version that it had, if this one is newer.
    pub(super) fn update(&mut self, object: &Object) -> Option<Application> {
        if object.version() <= self.version {
            return None;
        }
        if matches!(self.writing, Writing::Paused(_)) {
            self.writing = Writing::Ready;
        }
        let app;
        ((app, self.flaws), self.version) = (read(object), object.version());
        Some(std::mem::replace(&mut self.app, app))
    }

    pub(super) fn can_write(&mut self, now: Timestamp) -> bool {
        if self.paused_until().is_some_and(|time| time <= now) {
            self.writing = Writing::Ready;
        }
        self.is_at_rest()
    }

    /// Whether the last write, if any, has succeeded.
    pub(super) fn is_at_rest(&self) -> bool {
        matches!(self.writing, Writing::Ready)
    }

    pub(super) fn is_in_flight(&self) -> bool {
        matches!(self.writing, Writing::InFlight(_))
    }

    /// What is being written, if that ends an operation.
    pub(super) fn ending(&self) -> Option<&Application> {
        let Writing::InFlight(write) = &self.writing else { return None };
        write.notices.iter().any(|notice| notice.reason == OPERATION_COMPLETED).then_some(&write.draft)
    }

    pub(super) fn paused_until(&self) -> Option<Timestamp> {
        if let Writing::Paused(time) = self.writing { Some(time) } else { None }
    }

    /// Writes whatever differs.
    pub(super) fn store(&mut self, id: AppId, mut draft: Application, dating: Dating, desk: &mut Desk) {
        if dating == Dating::Always {
            draft.status.reconciled_at = Some(time(desk.now));
        }
        if draft == self.app {
            return;
        }
        let Some(mut patch) = merge_diff(&self.app.to_json(), draft.to_json()) else { return self.app = draft };
        let is_news = ["sync", "health", "resources"].iter().any(|field| patch["status"].get(field).is_some());
        if dating == Dating::IfChanged && is_news {
            patch["status"]["reconciledAt"] = json!(draft.status.reconciled_at.insert(time(desk.now)));
        }
        patch["metadata"]["resourceVersion"] = json!(self.app.metadata.resource_version);
        desk.send(Letter::Store(id), Request::Patch(self.address(), patch));
        self.tempo.began(desk.now);
        let notices = notices(&self.app, &draft);
        self.writing = Writing::InFlight(Box::new(Write { draft, on_version: self.version, notices }));
    }

    pub(super) fn answered(&mut self, reply: Reply, desk: &mut Desk) {
        let Writing::InFlight(write) = std::mem::replace(&mut self.writing, Writing::Ready) else { return };
        self.tempo.ended(desk.now);
        let error = match reply {
            Ok(stored) => {
                write.notices.into_iter().for_each(|notice| desk.announce(notice, &self.address(), self.uid()));
                // The draft, not the echo: a field that an older CRD prunes would otherwise be written for ever.
                if stored.version() >= self.version {
                    (self.version, self.app) = (stored.version(), write.draft);
                    self.app.metadata.resource_version = stored.metadata.resource_version;
                }
                return self.backoff = Backoff::default();
            }
            Err(error) => error,
        };
        let pause = match error.failure {
            Failure::Conflict if self.version > write.on_version => return,
            Failure::TooLarge if self.fit != Fit::Nothing => return self.fit = self.fit.after_refusal_of(&write.draft),
            Failure::Conflict | Failure::NotFound => AFTER_CONFLICT,
            _ => {
                if self.backoff.failures() == 0 {
                    let application = self.app.qualified_name();
                    tracing::warn!(application, %error, "cannot write the status of {}; trying again", self.address());
                }
                self.backoff.next_pause()
            }
        };
        self.writing = Writing::Paused(desk.now + pause);
    }
}

/// When a write moves `reconciledAt`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dating {
    Never,
    IfChanged,
    Always,
}

fn read(object: &Object) -> (Application, Vec<ApplicationCondition>) {
    let invalid = |message| ApplicationCondition::new(condition::INVALID_SPEC_ERROR, message);
    let (app, problems) = match object.to_json() {
        Ok(json) => Application::from_json_with_problems(json),
        Err(error) => return (object.salvage(), vec![invalid(format!("the Application cannot be read: {error}"))]),
    };
    let flaw = |problem: FieldProblem| {
        let message = problem.to_string();
        match problem.kind {
            _ if message.starts_with("status") || problem.kind.is_warning() => None,
            FieldProblemKind::UnknownField { .. } => Some(ApplicationCondition::new(condition::SPEC_WARNING, message)),
            _ => Some(invalid(message)),
        }
    };
    (app, problems.into_iter().filter_map(flaw).collect())
}

/// Argo CD's events.
fn notices(old: &Application, new: &Application) -> Vec<Notice> {
    fn updated<T: PartialEq + ToString>(what: &str, old: Option<T>, new: Option<T>) -> Option<Notice> {
        let word = |code: &Option<T>| code.as_ref().map(T::to_string).unwrap_or_default();
        let message = || format!("Updated {what} status: {} -> {}", word(&old), word(&new));
        (old != new).then(|| Notice::normal("ResourceUpdated", message()))
    }
    let started = new.operation.as_ref().filter(|_| old.operation.is_none());
    let ended = new.status.operation_state.as_ref().filter(|state| state.phase.is_completed());
    let ended = ended.filter(|&state| Some(state) != old.status.operation_state.as_ref()).map(|state| {
        let notice = if state.phase == OperationPhase::Succeeded { Notice::normal } else { Notice::warning };
        notice(OPERATION_COMPLETED, sync::completion_event(state))
    });
    let notices = [
        ended,
        updated("sync", old.status.sync.status, new.status.sync.status),
        updated("health", old.status.health.status, new.status.health.status),
        started.map(|operation| Notice::normal("OperationStarted", automation::start_event(operation))),
    ];
    let destination = &new.spec.destination;
    let annotations = [("dest-server", destination.server.clone()), ("dest-namespace", destination.namespace.clone())];
    notices.into_iter().flatten().map(|notice| Notice { annotations: annotations.clone().into(), ..notice }).collect()
}
