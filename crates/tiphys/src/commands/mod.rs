//! Each verb's flags, and how its result is shown.

pub(crate) mod account;
mod adjustments;
pub(crate) mod app;
pub(crate) mod archive;
mod artifacts;
pub(crate) mod completion;
pub(crate) mod control;
pub(crate) mod cron;
pub(crate) mod delete;
mod dialog;
pub(crate) mod doctor;
mod entrance;
pub(crate) mod executor_plugin;
mod filters;
pub(crate) mod flags;
mod foreground;
pub(crate) mod get;
pub(crate) mod install;
pub(crate) mod list;
pub(crate) mod logs;
mod plane;
pub(crate) mod proj;
pub(crate) mod registry;
pub(crate) mod rerun;
pub(crate) mod run;
mod staying;
pub(crate) mod submit;
pub(crate) mod sync;
mod target;
pub(crate) mod template;
mod unbuilt;
pub(crate) mod watch;
pub(crate) mod why;

use futures_util::{StreamExt, stream};
use tiphys_operations::workflows::{Detail, Key, Record, Workflows};
use tiphys_operations::{Error, Filter};

use self::target::REQUESTS_AT_ONCE;
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Tone};

/// Runs a verb that mostly waits, on this thread alone.
pub(crate) fn block_on(verb: impl Future<Output = Result<Verdict, Failure>>) -> Result<Verdict, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(Failure::trying_to("start"))?.block_on(Box::pin(verb))
}

/// The workflows with these names or, with no names, those that `filter` leaves.
async fn choose(workflows: &Workflows, names: &[String], filter: &Filter) -> Result<Vec<Result<Key, Error>>, Error> {
    if !names.is_empty() {
        return target::find_all(workflows, names).await;
    }
    let listing = workflows.list(filter, Detail::Outline).await?;
    let readable = listing.records.iter().map(|record| Ok(Key::of(&record.workflow)));
    let chosen: Vec<_> = readable.chain(listing.unreadable.into_iter().map(Err)).collect();
    if chosen.is_empty() {
        Stream::stderr().line(&Line::of(Tone::Plain, "No workflows found"));
    }
    Ok(chosen)
}

/// Does `action` to each and prints what it says, as in `workflow NAME stopped`. One refusal does not keep it from
/// the rest.
async fn act_on_each<T>(
    subjects: Vec<Result<T, Error>>,
    action: impl AsyncFn(T) -> Result<String, Error>,
) -> Result<Verdict, Failure> {
    let mut outcomes =
        stream::iter(subjects).map(|subject| async { action(subject?).await }).buffered(REQUESTS_AT_ONCE);
    let mut stdout = Stream::stdout();
    let mut verdict = Verdict::Success;
    while let Some(outcome) = outcomes.next().await {
        match outcome {
            Ok(done) => stdout.line(&Line::of(Tone::Plain, done)),
            Err(error) if error.stops_everything() => return Err(error.into()),
            Err(error) => verdict = verdict.max(Failure::from(error).report()),
        }
        stdout.flush();
    }
    stdout.finish().map(|()| verdict)
}

fn warn(message: impl AsRef<str>) {
    Stream::stderr().line(&Line::of(Tone::Warning, "warning: ").plain(message));
}

fn warn_of_fault(record: &Record) {
    record.fault.iter().for_each(|fault| warn(format!("{} is shown in part: {fault}", record.workflow.name())));
}

fn note(message: &str) {
    Stream::stderr().line(&crate::display::notice(message));
}
