//! Sync windows: the times at which a project lets an app be synced.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use tiphys_api::cd::{AppProject, Application, SyncWindow};
use tiphys_api::cron::{self, CronError, Schedule};
use tiphys_api::duration::{self, DurationError};

use crate::glob;

/// How many openings and closings are looked through for a change. Windows that overlap forever have none.
const MAX_EDGES: usize = 256;
const MINUTE: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    Manual,
    Automated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowKind {
    Allow,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WindowError {
    #[error("kind '{0}' mismatch: can only be allow or deny")]
    Kind(String),
    #[error("cannot parse schedule '{0}': {1}")]
    Schedule(String, CronError),
    #[error("cannot parse duration '{0}': {1}")]
    Duration(String, DurationError),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Blocked {
    #[error("the deny window '{schedule}' ({duration}) is active")]
    Denied { schedule: String, duration: String },
    #[error("no allow window is active")]
    NotAllowed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub spec: SyncWindow,
    pub kind: WindowKind,
    schedule: Schedule,
    duration: SignedDuration,
    zone: TimeZone,
}

impl Window {
    /// An unknown time zone is UTC, as in Argo CD.
    pub fn new(spec: &SyncWindow) -> Result<Self, WindowError> {
        Ok(Self {
            schedule: Schedule::parse(&spec.schedule)
                .map_err(|why| WindowError::Schedule(spec.schedule.clone(), why))?,
            duration: duration::parse_go(&spec.duration)
                .map_err(|why| WindowError::Duration(spec.duration.clone(), why))?,
            kind: match spec.kind.as_str() {
                "allow" => WindowKind::Allow,
                "deny" => WindowKind::Deny,
                other => return Err(WindowError::Kind(other.to_owned())),
            },
            zone: cron::time_zone(&spec.time_zone).unwrap_or(TimeZone::UTC),
            spec: spec.clone(),
        })
    }

    pub fn is_active(&self, now: Timestamp) -> bool {
        self.first_start_covering(now).is_some()
    }

    fn start_after(&self, time: Timestamp) -> Option<Timestamp> {
        self.schedule.next_after(time, &self.zone)
    }

    fn first_start_covering(&self, now: Timestamp) -> Option<Timestamp> {
        self.start_after(now.checked_sub(self.duration).ok()?).filter(|start| *start <= now)
    }

    /// The next opening, or the end of the latest one, which a later opening may yet extend.
    fn next_edge(&self, now: Timestamp) -> Option<Timestamp> {
        let Some(mut latest) = self.first_start_covering(now) else { return self.start_after(now) };
        // Bisects, since a long window may open every minute. No start lies after `bound`, up to `now`.
        let mut bound = now;
        while bound.duration_since(latest) >= MINUTE {
            let middle = latest + bound.duration_since(latest) / 2;
            match self.start_after(middle).filter(|start| *start <= now) {
                Some(start) => latest = start,
                None => bound = middle,
            }
        }
        latest.checked_add(self.duration).ok()
    }
}

/// The windows that concern one app.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Windows(Vec<Window>);

/// When the answer of [`Windows::check`] changes.
enum Change {
    At(Timestamp),
    NotBefore(Timestamp),
    Never,
}

impl Windows {
    /// A window that cannot be read might be a denial, so it is an error. Like Argo CD, this passes over one whose
    /// only fault is its kind.
    pub fn of(project: &AppProject, app: &Application) -> Result<Self, WindowError> {
        let windows = project.spec.sync_windows.iter().filter(|window| concerns(window, app)).map(Window::new);
        windows.filter(|window| !matches!(window, Err(WindowError::Kind(_)))).collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Window> {
        self.0.iter()
    }

    /// Whether a sync may start, or one that began at `started_at` may go on.
    pub fn check(&self, trigger: Trigger, started_at: Option<Timestamp>, now: Timestamp) -> Result<(), Blocked> {
        let obstacles = self.obstacles(now);
        let all_permit = |permits: fn(&SyncWindow) -> bool| obstacles.iter().all(|window| permits(&window.spec));
        let began_in_time = || started_at.is_some_and(|start| self.check(trigger, None, start).is_ok());
        match obstacles.first() {
            None => Ok(()),
            Some(_) if trigger == Trigger::Manual && all_permit(|window| window.manual_sync) => Ok(()),
            Some(_) if all_permit(|window| window.sync_overrun) && began_in_time() => Ok(()),
            Some(Window { kind: WindowKind::Allow, .. }) => Err(Blocked::NotAllowed),
            Some(Window { kind: WindowKind::Deny, spec, .. }) => {
                Err(Blocked::Denied { schedule: spec.schedule.clone(), duration: spec.duration.clone() })
            }
        }
    }

    /// When to ask again: whether a sync may start stays the same until then.
    pub fn next_change(&self, trigger: Trigger, now: Timestamp) -> Option<Timestamp> {
        match self.change(trigger, now) {
            Change::At(time) | Change::NotBefore(time) => Some(time),
            Change::Never => None,
        }
    }

    /// When a sync that is blocked now may start, if that is in sight.
    pub fn opens_at(&self, trigger: Trigger, now: Timestamp) -> Option<Timestamp> {
        match self.change(trigger, now) {
            Change::At(time) if self.check(trigger, None, time).is_ok() => Some(time),
            _ => None,
        }
    }

    /// The active denials or else, if none of them is active, the allowances.
    fn obstacles(&self, now: Timestamp) -> Vec<&Window> {
        let of_kind = |kind| self.iter().filter(move |window| window.kind == kind);
        let denials: Vec<_> = of_kind(WindowKind::Deny).filter(|window| window.is_active(now)).collect();
        if !denials.is_empty() || of_kind(WindowKind::Allow).any(|window| window.is_active(now)) {
            return denials;
        }
        of_kind(WindowKind::Allow).collect()
    }

    fn change(&self, trigger: Trigger, now: Timestamp) -> Change {
        let permits = |time| self.check(trigger, None, time).is_ok();
        let (permits_now, mut time) = (permits(now), now);
        for _ in 0..MAX_EDGES {
            let Some(edge) = self.iter().filter_map(|window| window.next_edge(time)).min() else {
                return Change::Never;
            };
            if permits(edge) != permits_now {
                return Change::At(edge);
            }
            time = edge;
        }
        Change::NotBefore(time)
    }
}

/// A cluster is matched as the app spells it, by its address or by its name.
fn concerns(window: &SyncWindow, app: &Application) -> bool {
    let destination = &app.spec.destination;
    let cluster = if destination.server.is_empty() { &destination.name } else { &destination.server };
    let lists = [
        (&window.applications, app.name()),
        (&window.clusters, cluster.as_str()),
        (&window.namespaces, destination.namespace.as_str()),
    ];
    let given = lists.into_iter().filter(|(patterns, _)| !patterns.is_empty());
    let answers = given.map(|(patterns, text)| patterns.iter().any(|pattern| glob::matches(pattern, text)));
    let combined = if window.use_and_operator { answers.min() } else { answers.max() };
    combined == Some(true)
}
