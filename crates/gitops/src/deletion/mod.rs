//! Deleting an app: its PreDelete hooks, its objects, its PostDelete hooks, and then what the hooks leave.
//!
//! The durable form is the app's finalizers, as in Argo CD. Each stands for a step, and is removed when that is done.

mod hooks;
mod sweep;

use jiff::{SignedDuration, Timestamp};
use tiphys_api::cd::names::annotation::DELETION_APPROVED;
use tiphys_api::cd::names::finalizer::{
    POST_DELETE, POST_DELETE_CLEANUP, PRE_DELETE, PRE_DELETE_CLEANUP, RESOURCES, RESOURCES_BACKGROUND,
    RESOURCES_FOREGROUND,
};
use tiphys_api::cd::{Application, HookType};

use self::hooks::Hooks;
use self::sweep::Sweep;
use crate::compare::Comparison;
use crate::effect::{Answer, Decision, EffectId, Facts, Link, Pass, after, doubled};
use crate::marks;
use crate::resource::Resource;
use crate::sync::Wait;

const FIRST_PAUSE: SignedDuration = SignedDuration::from_secs(5);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Hooks(HookType),
    Cascade,
    CleanUp(HookType),
}

/// In order, each with its finalizers.
const STEPS: [(Step, &[&str]); 5] = [
    (Step::Hooks(HookType::PreDelete), &[PRE_DELETE]),
    (Step::Cascade, &[RESOURCES, RESOURCES_FOREGROUND, RESOURCES_BACKGROUND]),
    (Step::Hooks(HookType::PostDelete), &[POST_DELETE]),
    (Step::CleanUp(HookType::PreDelete), &[PRE_DELETE_CLEANUP]),
    (Step::CleanUp(HookType::PostDelete), &[POST_DELETE_CLEANUP]),
];

/// Why a step is not done.
enum Delay {
    Wait(Wait),
    /// It is tried again after a pause.
    Problem(String),
}

impl From<Wait> for Delay {
    fn from(wait: Wait) -> Self {
        Self::Wait(wait)
    }
}

#[derive(Default)]
pub struct Deletion {
    link: Link,
    hooks: Hooks,
    sweep: Sweep,
    done: Vec<Step>,
    wait: Option<Wait>,
    problem: Option<String>,
    failures: u32,
    paused_until: Option<Timestamp>,
}

impl Deletion {
    /// `claimed` is every live object that carries the app's marks, copies included. `latest` gives the hooks.
    pub fn decide(
        &mut self,
        facts: &Facts,
        claimed: &[Resource],
        latest: Option<&Comparison>,
        now: Timestamp,
    ) -> Decision {
        self.wait = None;
        let step = steps(facts.context.app).next().filter(|step| !self.done.contains(step));
        if let Some(step) = step {
            self.advance(step, facts, claimed, latest, now);
        }
        Decision { store: step.is_some_and(|step| self.done.contains(&step)), ..self.link.take_decision() }
    }

    fn advance(
        &mut self,
        step: Step,
        facts: &Facts,
        claimed: &[Resource],
        latest: Option<&Comparison>,
        now: Timestamp,
    ) {
        if let Some(until) = self.paused_until {
            if until > now {
                self.wait = Some(Wait::Retry { at: until });
                return self.link.wake_at(until);
            }
            self.paused_until = None;
            self.link.forget();
            self.hooks.start_over();
            self.sweep = Sweep::default();
        }
        let mut pass = Pass { facts: *facts, link: &mut self.link, now };
        // The cache may not show yet what has only just been created.
        let objects = Vec::from_iter(claimed.iter().chain(self.hooks.created()).cloned());
        let progress = match step {
            Step::Hooks(hook_type) => self.hooks.run(hook_type, latest, &mut pass),
            Step::Cascade => self.sweep.cascade(&objects, &mut pass),
            Step::CleanUp(hook_type) => self.sweep.clean_up(hook_type, &objects, &mut pass),
        };
        match progress {
            Ok(()) => {
                self.done.push(step);
                self.link.drop_outcomes();
                (self.problem, self.failures) = (None, 0);
            }
            Err(Delay::Wait(wait)) => self.wait = Some(wait),
            Err(Delay::Problem(problem)) => {
                let until = after(now, doubled(FIRST_PAUSE, self.failures, LONGEST_PAUSE));
                self.failures = self.failures.saturating_add(1);
                (self.problem, self.paused_until, self.wait) =
                    (Some(problem), Some(until), Some(Wait::Retry { at: until }));
                self.link.wake_at(until);
            }
        }
    }

    pub fn answered(&mut self, id: EffectId, answer: Answer, now: Timestamp) {
        self.link.answered(id, answer, now);
    }

    /// The finalizers to store, if a step is done. The next one waits for that.
    pub fn finalizers(&self, app: &Application) -> Option<Vec<String>> {
        steps(app).any(|step| self.done.contains(&step)).then(|| without(app, |step| self.done.contains(&step)))
    }

    /// The message of the app's `DeletionError` condition.
    pub fn problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }

    pub fn waiting(&self) -> Option<&Wait> {
        self.wait.as_ref()
    }
}

/// Whether the app is being deleted and waits for a [`Deletion`].
pub fn is_pending(app: &Application) -> bool {
    app.is_being_deleted() && steps(app).next().is_some()
}

/// Whether its deletion cannot finish without a render.
pub fn needs_hooks(app: &Application) -> bool {
    steps(app).any(|step| matches!(step, Step::Hooks(_)))
}

/// For an app whose cluster is no longer registered, so that nothing can be done there.
pub fn without_our_finalizers(app: &Application) -> Vec<String> {
    without(app, |_| true)
}

/// The finalizers that a living app should have for the hooks in git, if it has others.
pub fn hook_finalizers(app: &Application, comparison: &Comparison) -> Option<Vec<String>> {
    if app.is_being_deleted() || comparison.error().is_some() {
        return None;
    }
    let is_wanted = |step| match step {
        Step::Hooks(hook_type) | Step::CleanUp(hook_type) => {
            Some(comparison.hooks.iter().any(|hook| marks::hook_types(hook).contains(&hook_type)))
        }
        Step::Cascade => None,
    };
    let mut finalizers = without(app, |step| is_wanted(step) == Some(false));
    let wanted = STEPS.iter().filter(|(step, _)| is_wanted(*step) == Some(true)).flat_map(|(_, names)| *names);
    finalizers.extend(wanted.filter(|name| !app.has_finalizer(name)).map(|name| (*name).to_owned()));
    (finalizers != app.metadata.finalizers.as_deref().unwrap_or_default()).then_some(finalizers)
}

/// Whether a user has confirmed the prunes and deletions that were asked for at `since`.
pub(crate) fn is_confirmed(app: &Application, since: Timestamp) -> bool {
    app.annotation(DELETION_APPROVED).and_then(|time| time.parse::<Timestamp>().ok()).is_some_and(|time| time >= since)
}

fn asked_at(app: &Application) -> Timestamp {
    app.metadata.deletion_timestamp.as_ref().map_or(Timestamp::MAX, |time| time.0)
}

fn steps(app: &Application) -> impl Iterator<Item = Step> {
    STEPS.iter().filter(|(_, names)| names.iter().any(|name| app.has_finalizer(name))).map(|(step, _)| *step)
}

fn without(app: &Application, is_dropped: impl Fn(Step) -> bool) -> Vec<String> {
    let is_dropped = |name: &str| STEPS.iter().any(|(step, names)| names.contains(&name) && is_dropped(*step));
    app.metadata.finalizers.iter().flatten().filter(|name| !is_dropped(name)).cloned().collect()
}
