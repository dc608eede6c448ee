//! Sees an operation through, and says how it ended.

use tiphys_api::cd::{Application, OperationPhase, OperationState, ResultCode, SyncStatusCode};
use tiphys_gitops::why::{Explanation, Reason};
use tiphys_operations::apps::{AppName, Ending, Goal, Stored};

use super::Session;
use super::show::reasons::{Advisor, details};
use super::show::{Output, Page};
use super::wait::{Timeout, require_reached};
use crate::exit::{Failure, Verdict};
use crate::print::Stream;

/// Follows an operation to its end, and prints the app. `judge` gets the app with that operation's state.
pub(super) async fn see_through(
    session: &Session,
    started: Stored,
    timeout: Timeout,
    output: Output,
    judge: fn(&Application) -> Result<(), Failure>,
) -> Result<Verdict, Failure> {
    let waited = timeout.follow(session, started, &Goal::end_of_operation()).await?;
    let mut app = waited.last.app.clone();
    if waited.ending != Ending::Deleted {
        Page { output, with_operation: true, extra: Vec::new() }.print_stored(session, waited.last.clone()).await?;
    }
    if waited.operation.is_none() {
        require_reached(&waited)?;
    }
    app.status.operation_state = waited.operation;
    let Err(failure) = judge(&app) else { return Ok(Verdict::Success) };
    let verdict = failure.report();
    let has_failed = app.status.operation_state.as_ref().is_some_and(|state| state.phase == OperationPhase::Failed);
    if has_failed && waited.ending == Ending::Reached {
        let reason = session.apps.why(&AppName::of(&app)).await.ok().and_then(Explanation::into_failure);
        advise(&Advisor { hints: &session.hints, name: &session.apps.handle(&app), file: None }, reason.as_ref());
    }
    Ok(verdict)
}

/// Adds to the error of a failed sync the objects that it failed on, and the next move.
pub(super) fn advise(advisor: &Advisor<'_>, failure: Option<&Reason>) {
    if let Some(reason) = failure.filter(|reason| !reason.troubles().is_empty()) {
        Stream::stderr().lines(details(reason).into_iter().chain(advisor.next_move(reason)));
    }
}

pub(super) fn require_success(app: &Application) -> Result<(), Failure> {
    Err(Failure::Unsuccessful(match &app.status.operation_state {
        Some(OperationState { phase: OperationPhase::Succeeded, .. }) => return Ok(()),
        Some(OperationState { phase, message, .. }) => {
            format!("Operation has completed with phase: {phase}\n{message}")
        }
        None => "the operation was withdrawn before it began".to_owned(),
    }))
}

/// As for `argocd`, a full sync that had to leave something behind has failed.
pub(super) fn require_complete(app: &Application) -> Result<(), Failure> {
    require_success(app)?;
    let Some(state) = &app.status.operation_state else { return Ok(()) };
    let Some(sync) = state.operation.sync.as_ref().filter(|sync| !sync.dry_run && sync.resources.is_empty()) else {
        return Ok(());
    };
    let results = state.sync_result.iter().flat_map(|result| &result.resources);
    let left = results.filter(|result| result.status == Some(ResultCode::PruneSkipped)).count();
    if left == 0 || app.status.sync.status == Some(SyncStatusCode::Synced) {
        return Ok(());
    }
    let advice = if sync.prune { "They are marked Prune=false." } else { "--prune deletes what has left git." };
    Err(Failure::Unsuccessful(format!("{left} resources require pruning\n{advice}")))
}
