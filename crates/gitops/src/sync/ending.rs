//! The end of an attempt: hooks that still run are stopped, and delete policies are carried out.
//!
//! It works from the results alone, so an operation can be terminated when its manifests cannot be rendered.

use std::collections::BTreeSet;
use std::task::{Poll, ready};

use jiff::Timestamp;
use tiphys_api::cd::{HookDeletePolicy, OperationPhase, PropagationPolicy, ResourceResult};

use super::Outcome;
use super::results::{self, api_version_of, key_of};
use crate::effect::{Address, Pass, Refusal, Removed};
use crate::hook;
use crate::tracking::Purpose;

const TERMINATED: &str = "Terminated";

pub(super) struct Ending {
    outcome: Outcome,
    /// `None` until the writes that were under way have been answered.
    hooks: Option<Vec<Leftover>>,
    has_errors: bool,
}

struct Leftover {
    /// Among the results.
    position: usize,
    step: Step,
}

enum Step {
    Locating,
    Inspecting(Address),
    Releasing(Address),
    Deleting(Address, PropagationPolicy),
}

impl Ending {
    pub(super) fn new(outcome: Outcome) -> Self {
        Self { outcome, hooks: None, has_errors: false }
    }

    pub(super) fn is_success(&self) -> bool {
        self.outcome.phase == OperationPhase::Succeeded
    }

    /// Returns the outcome, and whether a hook could not be dealt with.
    pub(super) fn advance(
        &mut self,
        pass: &mut Pass,
        results: &mut [ResourceResult],
        is_dry_run: bool,
    ) -> Poll<(Outcome, bool)> {
        if self.hooks.is_none() {
            if pass.link.is_changing() {
                return Poll::Pending;
            }
            pass.link.drop_outcomes();
        }
        let hooks = self.hooks.get_or_insert_with(|| if is_dry_run { Vec::new() } else { leftovers(results) });
        let policy = match self.outcome.phase {
            OperationPhase::Succeeded => HookDeletePolicy::HookSucceeded,
            _ => HookDeletePolicy::HookFailed,
        };
        hooks.retain_mut(|hook| {
            let result = &mut results[hook.position];
            let Poll::Ready(tidied) = hook.advance(pass, result, policy) else { return true };
            if let Err(refusal) = tidied {
                results::set(result, OperationPhase::Error, format!("failed to delete resource: {refusal}"));
                self.has_errors = true;
            }
            false
        });
        if !hooks.is_empty() {
            return Poll::Pending;
        }
        for result in results.iter_mut().filter(|result| result.status.is_none() && is_running(result)) {
            results::set(result, OperationPhase::Failed, TERMINATED.to_owned());
        }
        Poll::Ready((self.outcome.clone(), self.has_errors))
    }
}

/// A hook that ran in several phases is one object, and its last result is the one that counts.
fn leftovers(results: &[ResourceResult]) -> Vec<Leftover> {
    let mut seen = BTreeSet::new();
    let hooks = results.iter().enumerate().rev().filter(|(_, result)| result.hook_type.is_some());
    let last = hooks.filter(|(_, result)| seen.insert(key_of(result)));
    last.map(|(position, _)| Leftover { position, step: Step::Locating }).collect()
}

fn is_running(result: &ResourceResult) -> bool {
    result.hook_phase == Some(OperationPhase::Running)
}

impl Leftover {
    fn advance(
        &mut self,
        pass: &mut Pass,
        result: &mut ResourceResult,
        policy: HookDeletePolicy,
    ) -> Poll<Result<(), Refusal>> {
        loop {
            self.step = match &self.step {
                Step::Locating => {
                    let located = ready!(pass.locate(&api_version_of(result), &key_of(result), Timestamp::MIN));
                    // What has no address, or is forbidden, was never created.
                    let Some(address) =
                        located.ok().filter(|address| is_running(result) || pass.permit(address).is_ok())
                    else {
                        return Poll::Ready(Ok(()));
                    };
                    if is_running(result) || !pass.has_heard_of(&address) {
                        pass.doubt(&address);
                    }
                    Step::Inspecting(address)
                }
                Step::Inspecting(address) => {
                    let live = ready!(pass.look(address))?;
                    let progress = live.as_ref().filter(|_| is_running(result));
                    let progress = progress.map(|live| hook::progress(pass.facts.health, live, pass.now));
                    let is_stopped =
                        is_running(result) && progress.as_ref().is_none_or(|(phase, _)| !phase.is_completed());
                    match progress {
                        _ if is_stopped => results::set(result, OperationPhase::Failed, TERMINATED.to_owned()),
                        Some((phase, message)) => results::set(result, phase, message),
                        None => {}
                    }
                    match live {
                        None => return Poll::Ready(Ok(())),
                        // In the foreground, so that the next sync's hook does not start while this one's pods still run.
                        Some(_) if is_stopped => Step::Deleting(address.clone(), PropagationPolicy::Foreground),
                        Some(live) if hook::has_policy(&live, policy) => {
                            Step::Deleting(address.clone(), PropagationPolicy::Background)
                        }
                        Some(_) => Step::Releasing(address.clone()),
                    }
                }
                Step::Deleting(address, propagation) => {
                    match ready!(pass.remove(address, Purpose::Remove, *propagation))? {
                        Removed::Yes => return Poll::Ready(Ok(())),
                        Removed::Spared(unproven) => {
                            result.message = format!("{}; not deleted: {unproven}", result.message);
                            Step::Releasing(address.clone())
                        }
                    }
                }
                Step::Releasing(address) => return pass.release(address),
            };
        }
    }
}
