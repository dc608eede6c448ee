//! What a controller sends out, and what comes back.

use std::fmt;

use jiff::Timestamp;
use tiphys_cluster::seam::{
    Address, ApiError, Change, Controller, Job, JobId, Kind, Reply, Report, Request, RequestId,
};
use tiphys_gitops::effect::{Effect, Refusal};
use tiphys_store::DatabaseError;
use tiphys_store::persistence::Task;

use super::Outside;
use super::destination::address_of;

pub(crate) enum Errand {
    Request(RequestId, Request),
    Job(JobId, Box<Job>),
}

pub(crate) enum News {
    Changed(usize, Box<Change>),
    Answered(RequestId, Box<Reply>),
    Reported(JobId, Box<Report>),
}

impl Errand {
    pub(crate) fn all(requests: Vec<(RequestId, Request)>, jobs: Vec<(JobId, Job)>) -> impl Iterator<Item = Self> {
        let requests = requests.into_iter().map(|(id, request)| Self::Request(id, request));
        requests.chain(jobs.into_iter().map(|(id, job)| Self::Job(id, job.into())))
    }

    pub(crate) fn is_event(&self) -> bool {
        matches!(self, Self::Request(_, Request::Create(address, _)) if address.kind == Kind::EVENT)
    }

    /// An event does not count.
    pub(crate) fn is_write(&self) -> bool {
        match self {
            Self::Request(_, Request::Get(_) | Request::List(_) | Request::Glance(_) | Request::InspectImage(_)) => {
                false
            }
            Self::Request(..) => !self.is_event(),
            Self::Job(_, job) => match &**job {
                Job::Perform(_, effect) => {
                    matches!(effect, Effect::Write { dry_run: false, .. } | Effect::Delete { .. })
                }
                Job::Persist(_, task) => matches!(**task, Task::Archive(_) | Task::WriteNodes(_)),
                _ => false,
            },
        }
    }

    /// The object that it changes.
    pub(super) fn target(&self) -> Option<Address> {
        match self {
            Self::Request(
                _,
                Request::Patch(address, _) | Request::PatchStatus(address, _) | Request::Delete { address, .. },
            ) => Some(address.clone()),
            Self::Request(..) => None,
            Self::Job(_, job) => match &**job {
                Job::Perform(_, Effect::Write { address, .. } | Effect::Delete { address, .. }) => {
                    Some(address_of(address))
                }
                _ => None,
            },
        }
    }

    /// Whether it goes to the API server or the database, so that the weather bears on it.
    pub(super) fn is_exposed(&self) -> bool {
        match self {
            Self::Request(..) => true,
            Self::Job(_, job) => matches!(**job, Job::Perform(..) | Job::Persist(..)),
        }
    }

    /// What the controller hears if it is not served. The code is zero if nothing answers.
    pub(super) fn failure(&self, code: u16, message: &str) -> News {
        match self {
            Self::Request(id, _) => News::Answered(*id, Err(ApiError::of_status(code, "", message)).into()),
            Self::Job(id, job) if matches!(**job, Job::Persist(..)) => {
                News::Reported(*id, Report::Persisted(Err(DatabaseError::Unavailable(message.to_owned()))).into())
            }
            Self::Job(id, _) => {
                let refusal = Refusal { code, reason: String::new(), message: message.to_owned() };
                News::Reported(*id, Report::Performed(Err(refusal)).into())
            }
        }
    }

    pub(super) fn carry_out(self, outside: &mut Outside<'_>) -> News {
        match self {
            Self::Request(id, request) => News::Answered(id, outside.server.serve(request).into()),
            Self::Job(id, job) => News::Reported(id, outside.jobs.carry_out(*job, outside.server).into()),
        }
    }
}

/// A write reads as its verb, its kind and its object.
impl fmt::Display for Errand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request(_, Request::Exec { pod, container, .. }) => write!(f, "signal {pod}, container {container}"),
            Self::Request(_, request) => write!(f, "{request}"),
            Self::Job(_, job) => match &**job {
                Job::Perform(_, effect) => write!(f, "{effect}"),
                _ => f.write_str("run a job"),
            },
        }
    }
}

impl News {
    pub(crate) fn tell(self, controller: &mut dyn Controller, now: Timestamp) {
        match self {
            Self::Changed(watch, change) => controller.changed(watch, *change, now),
            Self::Answered(id, reply) => controller.answered(id, *reply, now),
            Self::Reported(id, report) => controller.reported(id, *report, now),
        }
    }

    /// Why the API server has refused.
    pub(super) fn refusal(&self) -> Option<ApiError> {
        match self {
            Self::Changed(..) => None,
            Self::Answered(_, reply) => (**reply).as_ref().err().cloned(),
            Self::Reported(_, report) => match &**report {
                Report::Performed(Err(refusal)) => Some(refusal.clone().into()),
                _ => None,
            },
        }
    }
}
