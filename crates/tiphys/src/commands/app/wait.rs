//! `tiphys app wait`, and the waiting that other verbs do.

use std::time::Duration;

use clap::Args;
use tiphys_api::cd::HealthStatusCode;
use tiphys_operations::apps::{AppName, Ending, Goal, ObjectFilter, ObjectPattern, Query, Stored, Waited};
use tiphys_operations::{Error, Selector};

use super::show::progress::Reporter;
use super::show::{Output, Page};
use super::{Session, announce, for_each};
use crate::exit::{Failure, Verdict};

#[derive(Debug, Args)]
#[command(after_help = "With no condition, it waits for --sync, --health and --operation.")]
pub(super) struct Wait {
    #[arg(value_name = "APP", required_unless_present = "selector")]
    apps: Vec<String>,
    /// Also the apps with these labels, as in team=data,env!=test
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// Until it is Synced
    #[arg(long)]
    sync: bool,
    /// Until it is Healthy; it fails if an object turns Degraded
    #[arg(long)]
    health: bool,
    /// Until it is Suspended, or Healthy if --health is given too
    #[arg(long)]
    suspended: bool,
    /// Until it is Degraded, likewise
    #[arg(long)]
    degraded: bool,
    /// Until it has no operation
    #[arg(long)]
    operation: bool,
    /// Until it has gone
    #[arg(long, conflicts_with_all = ["sync", "health", "suspended", "degraded", "operation", "resource"])]
    delete: bool,
    /// Look only at these objects; * is any, and ! leaves out
    #[arg(long, value_name = "GROUP:KIND:NAME")]
    resource: Vec<ObjectPattern>,
    /// Print the whole Application, or its objects as a table or a tree
    #[arg(short, long, value_name = "FORMAT", default_value = "wide")]
    output: Output,
    #[command(flatten)]
    timeout: Timeout,
}

impl Wait {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        let goal = self.goal();
        for_each(choose(session, &self.apps, self.selector.as_ref(), &[]).await?, async |name| {
            let stored = match session.apps.get(&name).await {
                Err(Error::NotFound { .. }) if self.delete => return announce(format!("Application '{name}' deleted")),
                stored => stored?,
            };
            let waited = self.timeout.follow(session, stored, &goal).await?;
            let outcome = require_reached(&waited);
            if self.delete {
                return outcome
                    .and_then(|()| announce(format!("Application '{}' deleted", waited.last.app.qualified_name())));
            }
            if waited.ending != Ending::Deleted {
                let page = Page { output: self.output, with_operation: goal.no_operation, extra: Vec::new() };
                page.print_stored(session, waited.last).await?;
            }
            outcome.map(|()| Verdict::Success)
        })
        .await
    }

    fn goal(&self) -> Goal {
        let is_usual = ![self.sync, self.health, self.suspended, self.degraded, self.operation].contains(&true);
        let health = [
            (self.health || is_usual, HealthStatusCode::Healthy),
            (self.suspended, HealthStatusCode::Suspended),
            (self.degraded, HealthStatusCode::Degraded),
        ];
        Goal {
            synced: self.sync || is_usual,
            health: health.into_iter().filter_map(|(is_wanted, health)| is_wanted.then_some(health)).collect(),
            no_operation: self.operation || is_usual,
            deleted: self.delete,
            objects: ObjectFilter(self.resource.clone()),
        }
    }
}

#[derive(Clone, Copy, Debug, Args)]
pub(super) struct Timeout {
    /// Give up after this many seconds; 0 never does
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    timeout: u32,
}

impl Timeout {
    pub(super) fn limit(self) -> Option<Duration> {
        (self.timeout > 0).then(|| Duration::from_secs(self.timeout.into()))
    }

    /// Waits, and tells of each change on standard error.
    pub(super) async fn follow(self, session: &Session, from: Stored, goal: &Goal) -> Result<Waited, Error> {
        self.follow_with(Reporter::new(session, &from.app), session, from, goal).await
    }

    /// Tells only why it takes long.
    pub(super) async fn follow_quietly(self, session: &Session, from: Stored, goal: &Goal) -> Result<Waited, Error> {
        self.follow_with(Reporter::new(session, &from.app).quiet(), session, from, goal).await
    }

    async fn follow_with(
        self,
        mut reporter: Reporter,
        session: &Session,
        from: Stored,
        goal: &Goal,
    ) -> Result<Waited, Error> {
        let waited = session.apps.wait(from, goal, self.limit(), &mut |progress| reporter.take_in(progress)).await?;
        reporter.tell_changes(&waited.last.app);
        Ok(waited)
    }
}

pub(super) fn require_reached(waited: &Waited) -> Result<(), Failure> {
    let name = waited.last.app.qualified_name();
    Err(Failure::Unsuccessful(match &waited.ending {
        Ending::Reached => return Ok(()),
        Ending::Degraded(what) => format!("{name} has turned Degraded: {what}"),
        Ending::Deleted => format!("{name} has been deleted"),
        Ending::TimedOut(pending) => format!("timed out waiting for {name}: {pending}"),
    }))
}

/// The named apps, and those that the selector and the projects choose if either is given.
pub(super) async fn choose(
    session: &Session,
    names: &[String],
    selector: Option<&Selector>,
    projects: &[String],
) -> Result<Vec<AppName>, Failure> {
    let mut chosen: Vec<_> = names.iter().map(|name| session.name(name)).collect();
    if selector.is_none() && projects.is_empty() {
        return Ok(chosen);
    }
    // A variable that a script has left unset must not choose every app.
    if selector.is_some_and(Selector::is_empty) {
        return Err(Failure::Usage("the selector is empty"));
    }
    let (namespace, labels) = (session.app_namespace.clone(), selector.cloned().unwrap_or_default());
    let found =
        session.apps.list(&Query { namespace, labels, projects: projects.to_vec(), ..Query::default() }).await?;
    if found.is_empty() {
        return Err(Failure::Usage("no app matches the selector or project"));
    }
    chosen.extend(found.iter().map(|stored| AppName::of(&stored.app)));
    Ok(chosen)
}
