//! The things that can be waited for, and the words for each.

use std::fmt;

use serde::Serialize;

/// A sentence names so many, and counts the rest.
const MAX_NAMED: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all_fields = "camelCase")]
pub enum Reason {
    /// No controller has looked at the workflow.
    Controller,
    Suspended,
    /// `on` has the first of `count`.
    Dependencies {
        on: Vec<String>,
        count: usize,
    },
    Lock {
        lock: String,
        limit: Option<usize>,
        /// `namespace/workflow`, or `namespace/workflow/node-id`.
        holders: Vec<String>,
        /// The workflows that go before this one.
        ahead: Vec<String>,
        /// What is wrong with the lock's ConfigMap or database.
        fault: Option<String>,
    },
    Parallelism {
        scope: Scope,
        limit: Option<u64>,
        running: Vec<String>,
    },
    RateLimit,
    Backoff {
        attempt: usize,
        until: Option<String>,
        last_failure: String,
    },
    /// With the outputs that it asks for.
    Approval {
        asks: Vec<String>,
    },
    Pause {
        until: Option<String>,
    },
    /// `said` is by the scheduler, the kubelet or the API server. `event` is the pod's last warning.
    Pod {
        pod: String,
        said: String,
        event: Option<String>,
    },
    Stopping {
        pod: String,
    },
    /// Nothing in the status holds it back.
    Turn,
}

/// What a limit on parallelism is set on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Scope {
    Controller,
    Namespace,
    Workflow,
    Template,
    /// `--jobs`, of a run on this machine.
    Machine,
}

/// What follows the name of the step, such as `waits for build`.
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let until = |time: &Option<String>| time.as_ref().map(|time| format!(" until {time}")).unwrap_or_default();
        match self {
            Self::Controller => f.write_str("waits for a controller: none has looked at it yet"),
            Self::Suspended => f.write_str("waits for `resume`: the workflow is suspended"),
            Self::Dependencies { on, count } => write!(f, "waits for {}", some_of(on, *count)),
            Self::Lock { lock, limit, holders, ahead, fault } => {
                write!(f, "waits for the lock {lock}")?;
                limit.iter().try_for_each(|limit| write!(f, " (limit {limit})"))?;
                write!(f, "{}{}", listed(", held by ", holders), listed("; ahead in the queue: ", ahead))?;
                fault.iter().try_for_each(|fault| write!(f, "; {fault}"))
            }
            Self::Parallelism { scope, limit, running } => {
                let limit = limit.map(|limit| format!(" of {limit}")).unwrap_or_default();
                let what = match scope {
                    Scope::Controller => "the controller's parallelism",
                    Scope::Namespace => "the namespace's parallelism",
                    Scope::Workflow => "the workflow's parallelism",
                    Scope::Template => "the template's parallelism",
                    Scope::Machine => "the run's --jobs",
                };
                write!(f, "waits for room under {what}{limit}{}", listed(", taken up by ", running))
            }
            Self::RateLimit => f.write_str("waits for the controller's resourceRateLimit to allow its pod"),
            Self::Backoff { attempt, until: time, last_failure } => {
                write!(f, "backs off{} before attempt {attempt}; the last failed with: {last_failure}", until(time))
            }
            Self::Approval { asks } => write!(f, "waits for approval{}", listed(", and asks for ", asks)),
            Self::Pause { until: time } => write!(f, "pauses{}", until(time)),
            Self::Pod { pod, said, event } => {
                write!(f, "waits for its pod {pod} to start")?;
                Some(said).filter(|said| !said.is_empty()).iter().try_for_each(|said| write!(f, ": {said}"))?;
                event.iter().try_for_each(|event| write!(f, " ({event})"))
            }
            Self::Stopping { pod } => write!(f, "waits for its pod {pod} to stop"),
            Self::Turn => f.write_str("is about to start"),
        }
    }
}

fn listed(opening: &str, names: &[String]) -> String {
    if names.is_empty() { String::new() } else { format!("{opening}{}", some_of(names, names.len())) }
}

/// The first few names of `count`, as in `a, b, c, d, e and 2 more`.
pub fn some_of(names: &[impl AsRef<str>], count: usize) -> String {
    let named: Vec<_> = names.iter().take(MAX_NAMED).map(AsRef::as_ref).collect();
    match count.saturating_sub(named.len()) {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
