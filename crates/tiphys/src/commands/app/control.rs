//! `tiphys app rollback`, `terminate-op` and `confirm-deletion`.

use clap::Args;
use tiphys_operations::apps;

use super::outcome::{require_success, see_through};
use super::show::Output;
use super::wait::Timeout;
use super::{Session, announce};
use crate::exit::{Failure, Verdict};

#[derive(Debug, Args)]
pub(super) struct Rollback {
    app: String,
    /// An ID from `tiphys app history` [default: the one before the last]
    id: Option<i64>,
    /// Delete what that revision does not have
    #[arg(long)]
    prune: bool,
    /// Print the whole Application, or its objects as a table or a tree
    #[arg(short, long, value_name = "FORMAT", default_value = "wide")]
    output: Output,
    #[command(flatten)]
    timeout: Timeout,
}

impl Rollback {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        let rollback = apps::Rollback { id: self.id, prune: self.prune, dry_run: false };
        let started = session.apps.rollback(&session.name(&self.app), rollback).await?;
        see_through(session, started, self.timeout, self.output, require_success).await
    }
}

#[derive(Debug, Args)]
pub(super) struct Named {
    app: String,
}

impl Named {
    pub(super) async fn terminate(self, session: &Session) -> Result<Verdict, Failure> {
        let app = session.apps.terminate(&session.name(&self.app)).await?.app;
        let fate = if app.operation.is_some() { "terminating" } else { "withdrawn before it began" };
        announce(format!("Application '{}' operation {fate}", app.name()))
    }

    pub(super) async fn confirm_deletion(self, session: &Session) -> Result<Verdict, Failure> {
        let app = session.apps.confirm_deletion(&session.name(&self.app)).await?.app;
        announce(format!("Application '{}' updated successfully", app.name()))
    }
}
