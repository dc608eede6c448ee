//! Each verb's flags, and how its result is shown.

mod artifacts;
pub(crate) mod control;
pub(crate) mod delete;
mod flags;
pub(crate) mod get;
pub(crate) mod install;
pub(crate) mod list;
pub(crate) mod logs;
pub(crate) mod run;
mod watch;

use tiphys_operations::local::RunKey;

use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Tone};

/// Does `action` to each run and says so, as in `workflow NAME stopped`. One refusal does not keep it from the rest.
fn act_on_each(
    runs: Vec<Result<RunKey, tiphys_operations::Error>>,
    done: impl Fn(&RunKey) -> String,
    action: impl Fn(&RunKey) -> Result<(), tiphys_operations::Error>,
) -> Result<Verdict, Failure> {
    let mut stdout = Stream::stdout();
    let mut verdict = Verdict::Success;
    for run in runs {
        match run.and_then(|run| action(&run).map(|()| run)) {
            Ok(run) => stdout.line(&Line::of(Tone::Plain, done(&run))),
            Err(error) => verdict = verdict.max(Failure::from(error).report()),
        }
        stdout.flush();
    }
    stdout.finish().map(|()| verdict)
}
