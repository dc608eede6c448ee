//! Running PreDelete or PostDelete hooks, wave by wave.

use std::task::{Poll, ready};

use jiff::Timestamp;
use tiphys_api::cd::{HookType, OperationPhase, PropagationPolicy};

use super::{Delay, asked_at};
use crate::apply::{Mode, Options};
use crate::compare::{Comparison, Context};
use crate::effect::{Address, Manner, Pass, Refusal};
use crate::resource::{Resource, ResourceKey};
use crate::sync::{Wait, kind_rank};
use crate::{hook, marks, project};

/// A deletion stores no results, so a hook itself says which deletion it is part of. One without this is a leftover.
const PART_OF: &str = "tiphys.dev/deletion";

#[derive(Default)]
pub(super) struct Hooks {
    /// In order.
    tasks: Option<(HookType, Vec<Task>)>,
    created: Vec<Resource>,
}

struct Task {
    target: Resource,
    starts_afresh: bool,
    step: Step,
}

enum Step {
    Locating,
    Inspecting(Address),
    Clearing(Address),
    Writing(Address),
    Watching(Address),
    /// So that nothing is left with the finalizer if the user now gives up on the hook.
    Releasing(Address, String),
    Succeeded,
    Failed(String),
}

impl Hooks {
    pub(super) fn created(&self) -> &[Resource] {
        &self.created
    }

    /// The next run takes the hooks from git again, where a failed one may have been repaired.
    pub(super) fn start_over(&mut self) {
        self.tasks = None;
    }

    pub(super) fn run(
        &mut self,
        hook_type: HookType,
        latest: Option<&Comparison>,
        pass: &mut Pass,
    ) -> Result<(), Delay> {
        self.tasks.take_if(|(planned, _)| *planned != hook_type);
        let (_, tasks) = match &mut self.tasks {
            Some(planned) => planned,
            unplanned => {
                let tasks = plan(hook_type, latest.ok_or(Wait::Comparison)?, pass.facts.context);
                let tasks = tasks.map_err(|cause| Delay::Problem(format!("cannot run {hook_type} hooks: {cause}")))?;
                unplanned.insert((hook_type, tasks))
            }
        };
        for wave in tasks.chunk_by_mut(|a, b| marks::wave(&a.target) == marks::wave(&b.target)) {
            for kind in wave.chunk_by_mut(|a, b| kind_rank(a.target.kind()) == kind_rank(b.target.kind())) {
                kind.iter_mut().for_each(|task| task.advance(pass, &mut self.created));
                hold_for(kind, |step| matches!(step, Step::Clearing(_)), Wait::HookDeletion)?;
                hold_for(
                    kind,
                    |step| matches!(step, Step::Locating | Step::Inspecting(_) | Step::Writing(_)),
                    |_| Wait::Writes,
                )?;
            }
            let failures = Vec::from_iter(wave.iter().filter_map(Task::failure));
            if !failures.is_empty() {
                return Err(Delay::Problem(format!("{hook_type} hook(s) failed: {}", failures.join(", "))));
            }
            hold_for(wave, |step| matches!(step, Step::Watching(_) | Step::Releasing(..)), Wait::Hooks)?;
        }
        Ok(())
    }
}

fn hold_for(tasks: &[Task], holds: fn(&Step) -> bool, wait: fn(Vec<ResourceKey>) -> Wait) -> Result<(), Wait> {
    Wait::for_any(tasks.iter().filter(|task| holds(&task.step)).map(|task| task.target.key()), wait)
}

fn plan(hook_type: HookType, comparison: &Comparison, context: &Context) -> Result<Vec<Task>, String> {
    let app = context.app;
    comparison.error().map_or(Ok(()), Err)?;
    project::check_security(context.project, context.settings, app.spec.all_sources())
        .map_err(|error| error.to_string())?;
    let suffix = format!("{hook_type}-{}", asked_at(app).as_second());
    let mut tasks = Vec::new();
    for template in comparison.hooks.iter().filter(|hook| marks::hook_types(hook).contains(&hook_type)) {
        let mut json = template.to_json();
        json["metadata"]["annotations"][PART_OF] =
            format!("{}/{hook_type}", app.metadata.uid.as_deref().unwrap_or_default()).into();
        let target = hook::instance(context, json, &suffix)?;
        tasks.push(Task { target, starts_afresh: hook::starts_afresh(template), step: Step::Locating });
    }
    tasks.sort_by_key(|task| (marks::wave(&task.target), kind_rank(task.target.kind())));
    Ok(tasks)
}

impl Task {
    fn failure(&self) -> Option<String> {
        let Step::Failed(cause) = &self.step else { return None };
        Some(format!("{}/{} ({cause})", self.target.namespace(), self.target.name()))
    }

    fn advance(&mut self, pass: &mut Pass, created: &mut Vec<Resource>) {
        while let Poll::Ready(next) = self.next_step(pass, created) {
            self.step = next.unwrap_or_else(|refusal| Step::Failed(refusal.message));
        }
    }

    fn next_step(&self, pass: &mut Pass, created: &mut Vec<Resource>) -> Poll<Result<Step, Refusal>> {
        Poll::Ready(Ok(match &self.step {
            Step::Locating => {
                let address = ready!(pass.locate(self.target.api_version(), self.target.key(), Timestamp::MIN))?;
                pass.doubt(&address);
                Step::Inspecting(address)
            }
            Step::Inspecting(address) => {
                let has_failed = |live: &Resource, pass: &Pass| {
                    hook::progress(pass.facts.health, live, pass.now).0 == OperationPhase::Failed
                };
                let is_own = |live: &Resource| live.annotation(PART_OF) == self.target.annotation(PART_OF);
                let next = match ready!(pass.look(address))? {
                    Some(live) if has_failed(&live, pass) => Step::Clearing,
                    Some(live) if is_own(&live) => Step::Watching,
                    Some(live) if self.starts_afresh || live.is_being_deleted() => Step::Clearing,
                    _ => Step::Writing,
                };
                next(address.clone())
            }
            Step::Clearing(address) => {
                ready!(pass.clear(address, PropagationPolicy::Foreground))?;
                Step::Writing(address.clone())
            }
            Step::Writing(address) => {
                let options = Options { mode: Mode::ClientSide, respect_ignored: false, migrate_from: None };
                ready!(pass.write(
                    address,
                    &self.target,
                    Manner { options, strict: false, only_creates: false, rehearsal: None }
                ))?;
                Step::Watching(address.clone())
            }
            Step::Watching(address) => {
                let live = ready!(pass.watch(address))?.ok_or_else(|| Refusal::own("it has been deleted"))?;
                match hook::progress(pass.facts.health, &live, pass.now) {
                    (OperationPhase::Succeeded, _) => {
                        created.push(live);
                        Step::Succeeded
                    }
                    (OperationPhase::Running, _) => {
                        pass.await_change(address);
                        return Poll::Pending;
                    }
                    (_, message) => Step::Releasing(address.clone(), message),
                }
            }
            Step::Releasing(address, message) => {
                ready!(pass.release(address))?;
                Step::Failed(message.clone())
            }
            Step::Succeeded | Step::Failed(_) => return Poll::Pending,
        }))
    }
}
