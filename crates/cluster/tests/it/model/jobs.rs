//! Jobs in the model. Apps deploy to the one API server; any other cluster never answers.

use std::collections::BTreeSet;

use tiphys_cluster::seam::{Job, Kind, Report};
use tiphys_gitops::effect::Effect;
use tiphys_store::DatabaseError;

use super::database::Database;
use super::destination::discovery;
use super::{Repository, Server};

#[derive(Default)]
pub(crate) struct Jobs {
    pub(crate) repository: Repository,
    pub(crate) database: Database,
    /// Every effect that was sent, reads included.
    pub(crate) effects: Vec<Effect>,
    /// Kinds that may not be listed, and kinds whose watches stand still for now.
    pub(crate) forbidden: BTreeSet<Kind>,
    pub(crate) stalled: BTreeSet<Kind>,
}

impl Jobs {
    pub(super) fn carry_out(&mut self, job: Job, server: &mut Server) -> Report {
        match job {
            Job::Discover(_) => Report::Discovered(Ok(discovery())),
            Job::Perform(_, effect) => Report::Performed(server.perform(effect)),
            Job::Resolve(query, _) => Report::Resolved(self.repository.resolve(&query.target_revision)),
            Job::Render(request) => Report::Rendered(self.repository.render(&request)),
            Job::Fetch(query, ..) => Report::Fetched(self.repository.answer(&query)),
            Job::Persist(depot, task) => Report::Persisted(self.database.perform(&depot, *task)),
            Job::Exchange(..) => Report::Exchanged(Err(DatabaseError::Unavailable("no database".to_owned()))),
            Job::Survey(..) => unreachable!("a survey has no single report"),
        }
    }
}
