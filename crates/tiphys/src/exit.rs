//! How a verb ends.

use std::io;
use std::process::ExitCode;

use tiphys_operations::{Error, apps};

use crate::diagnostics;
use crate::print::{Line, Stream, Tone};

/// The exit status. Of several, the last in this order counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Success,
    /// A workflow or a sync did not succeed, what it made could not be had, or a difference was found.
    Failed,
    /// The status that the user chose for that.
    Chosen(u8),
    /// The input or the usage was bad, so nothing was done.
    Refused,
}

impl From<Verdict> for ExitCode {
    fn from(verdict: Verdict) -> Self {
        Self::from(match verdict {
            Verdict::Success => 0,
            Verdict::Failed => 1,
            Verdict::Chosen(status) => status,
            Verdict::Refused => 2,
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{0}")]
    Usage(&'static str),
    #[error("{0}")]
    Invalid(String),
    /// A sync, or a wait, did not end well.
    #[error("{0}")]
    Unsuccessful(String),
    #[error("cannot {action}: {source}")]
    System { action: String, source: io::Error },
    #[error("cannot write the result: {0}")]
    Output(io::Error),
    #[error(transparent)]
    Operation(#[from] Error),
}

impl Failure {
    pub(crate) fn trying_to(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::System { action: action.into(), source }
    }

    /// Tells the user, on standard error.
    pub(crate) fn report(&self) -> Verdict {
        if let Self::Operation(Error::Refused(refused)) = self {
            diagnostics::report(&refused.diagnostics);
            return Verdict::Refused;
        }
        let message = self.to_string();
        let mut lines = message.lines();
        let mut stderr = Stream::stderr();
        stderr.line(&Line::of(Tone::Bad, "error: ").plain(lines.next().unwrap_or_default()));
        lines.for_each(|line| stderr.line(&Line::of(Tone::Plain, line)));
        match self {
            Self::Output(_)
            | Self::Unsuccessful(_)
            | Self::Operation(Error::App(apps::Error::Interrupted(_)))
            | Self::Operation(Error::Abandoned { .. } | Error::Deleted(_) | Error::LogsIncomplete(_)) => {
                Verdict::Failed
            }
            Self::Usage(_) | Self::Invalid(_) | Self::System { .. } | Self::Operation(_) => Verdict::Refused,
        }
    }
}
