//! Tells on standard error what changes in an app, and why nothing does.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::Zoned;
use tiphys_api::cd::{Application, HealthStatus, HealthStatusCode, OperationPhase, ResourceResult, ResultCode};
use tiphys_gitops::resource::ResourceKey;
use tiphys_gitops::sync::Wait;
use tiphys_operations::apps::{ObjectState, Pending, Progress, object_states};

use super::plain;
use crate::commands::app::Session;
use crate::commands::{note, warn};
use crate::display::Hints;
use crate::print::{Line, Stream, Tone};

/// The silence after which a wait explains itself, and after which it does so again.
const FIRST_SILENCE: Duration = Duration::from_secs(3);
const LATER_SILENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Stored,
    /// Only delays are told of.
    Quiet,
    /// There is no app in the cluster for other commands to act on.
    Unstored,
}

pub(crate) struct Reporter {
    style: Style,
    name: String,
    hints: Hints,
    results: HashMap<(ResourceKey, Option<&'static str>), ResourceResult>,
    healths: HashMap<ResourceKey, HealthStatus>,
    operation_message: String,
    explained: Option<Pending>,
    /// The last that was given.
    advice: String,
    last_line_at: Instant,
}

impl Reporter {
    /// What `app` says already is no news.
    pub(in crate::commands::app) fn new(session: &Session, app: &Application) -> Self {
        let mut reporter = Self {
            style: Style::Stored,
            name: session.apps.handle(app),
            hints: session.hints.clone(),
            results: HashMap::new(),
            healths: HashMap::new(),
            operation_message: String::new(),
            explained: None,
            advice: String::new(),
            last_line_at: Instant::now(),
        };
        reporter.changes(app);
        reporter.explained = None;
        reporter
    }

    pub(crate) fn quiet(self) -> Self {
        Self { style: Style::Quiet, ..self }
    }

    pub(crate) fn unstored(self) -> Self {
        Self { style: Style::Unstored, ..self }
    }

    pub(crate) fn take_in(&mut self, progress: Progress<'_>) {
        let (app, pending) = match progress {
            Progress::Waiting { app, pending } => (app, pending),
            Progress::Interrupted(notice) => return warn(notice),
        };
        self.tell_changes(app);
        let (is_news, silence) = (self.explained.as_ref() != Some(pending), self.last_line_at.elapsed());
        if silence >= if is_news { FIRST_SILENCE } else { LATER_SILENCE } {
            self.tell(Line::of(Tone::Warning, format!("Waiting for {}: ", self.name)).plain(pending.to_string()));
            self.explained = Some(pending.clone());
        }
        if let Some(advice) = self.advice(app, pending).filter(|it| silence >= FIRST_SILENCE && *it != self.advice) {
            note(&advice);
            self.advice = advice;
        }
    }

    pub(crate) fn tell_changes(&mut self, app: &Application) {
        if self.style != Style::Quiet {
            self.changes(app).into_iter().for_each(|line| self.tell(line));
        }
    }

    fn tell(&mut self, line: Line) {
        Stream::stderr().line(&Line::of(Tone::Faint, Zoned::now().strftime("%H:%M:%S ").to_string()).then(line));
        self.last_line_at = Instant::now();
    }

    fn advice(&self, app: &Application, pending: &Pending) -> Option<String> {
        let command = |verb| self.hints.command(verb, &self.name);
        match pending {
            _ if self.style == Style::Unstored => None,
            Pending::Start => Some(format!(
                "is `tiphys controller` running? The request stays until one takes it up, or `{}` withdraws it. \
                 `tiphys app sync -f FILE` needs no controller.",
                command("app terminate-op")
            )),
            Pending::Comparison => Some("is `tiphys controller` running, and can it reach the repository?".to_owned()),
            Pending::Operation(_) if matches!(Wait::of_stored(app), Some(Wait::Confirmation(_))) => {
                Some(format!("`{}` lets it go on", command("app confirm-deletion")))
            }
            Pending::Operation(_) | Pending::State(_) | Pending::Deletion(_) => {
                Some(format!("`{}` says more", command("app why")))
            }
            Pending::Paused | Pending::Render => None,
        }
    }

    fn changes(&mut self, app: &Application) -> Vec<Line> {
        let mut lines = Vec::new();
        // A new operation, or a retry, begins with no results.
        if app.status.operation_state.iter().flat_map(|state| &state.sync_result).all(|it| it.resources.is_empty()) {
            self.results.clear();
        }
        for object in object_states(app) {
            lines.extend(self.new_result(&object));
            lines.extend(self.new_health(&object));
        }
        let running = app.status.operation_state.as_ref().filter(|state| !state.phase.is_completed());
        let message = running.map_or("", |state| &state.message);
        if message != self.operation_message {
            message.clone_into(&mut self.operation_message);
            // The lines of the objects say better what is being written.
            if !message.is_empty() && message != Wait::Writes.to_string() {
                lines.push(Line::of(Tone::Faint, message));
                self.explained = Some(Pending::Operation(message.to_owned()));
            }
        }
        lines
    }

    fn new_result(&mut self, object: &ObjectState<'_>) -> Option<Line> {
        // A hook is announced, with no message, just before it is made.
        let result = object.result.filter(|result| result.status.is_some() || !result.message.is_empty())?;
        let place = (object.key.clone(), result.sync_phase.map(|phase| phase.as_str()));
        let earlier = self.results.insert(place, result.clone());
        let gist =
            |result: &ResourceResult| (result.status, result.hook_type.and(result.hook_phase), has_failed(result));
        if earlier.is_some_and(|earlier| gist(&earlier) == gist(result)) {
            return None;
        }
        let title = title(&object.key);
        let outcome = match (result.hook_type, result.status) {
            (Some(hook), _) => plain(format!("{hook} hook ")).then(super::phase(result.hook_phase)),
            _ if has_failed(result) => Line::of(Tone::Bad, "Failed"),
            (None, Some(ResultCode::PruneSkipped)) => Line::of(Tone::Warning, "not pruned"),
            (None, code) => Line::of(Tone::Good, code?.as_str()),
        };
        Some(title.then(outcome).then(aside(&result.message)))
    }

    /// An object's first health is news only if it is bad.
    fn new_health(&mut self, object: &ObjectState<'_>) -> Option<Line> {
        let health = object.health().filter(|_| object.hook().is_none())?;
        let earlier = self.healths.insert(object.key.clone(), health.clone());
        let is_news = match earlier.filter(|earlier| earlier.status != HealthStatusCode::Missing) {
            Some(earlier) => (earlier.status, &earlier.message) != (health.status, &health.message),
            None => !matches!(health.status, HealthStatusCode::Healthy | HealthStatusCode::Missing),
        };
        is_news.then(|| title(&object.key).then(super::health(Some(health.status))).then(aside(&health.message)))
    }
}

fn has_failed(result: &ResourceResult) -> bool {
    result.status == Some(ResultCode::SyncFailed)
        || matches!(result.hook_phase, Some(OperationPhase::Failed | OperationPhase::Error))
}

fn title(key: &ResourceKey) -> Line {
    plain(format!("{}/{}: ", key.kind, key.name))
}

fn aside(message: &str) -> Line {
    if message.is_empty() { Line::default() } else { Line::of(Tone::Faint, format!(" ({message})")) }
}
