//! Carries out jobs, each on a task of its own.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::render::{SourceError, SourceErrorKind};
use tiphys_gitops::sets::generation::{Answer, Query};
use tiphys_source::{Fetching, GitObserver, Options, Sources};
use tiphys_store::persistence::Persistence;
use tiphys_store::postgres::Postgres;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use super::{Api, Destination, connect_postgres, open_depot};
use crate::seam::{Database, Depot, Job, JobId, Report};
use crate::telemetry::catalog;

/// A survey waits when so many reports have not been taken in, so a long list is never all in memory.
const MAX_WAITING_REPORTS: usize = 256;
/// Enough for `persistence` and `synchronization`. An older pool is closed once its jobs have ended.
const MAX_POOLS: usize = 2;

/// Dropping it ends the jobs.
pub(super) struct Workers {
    home: Api,
    /// Each lasts as long as the controller holds that version of the cluster's Secret.
    destinations: Vec<(Weak<Cluster>, Destination)>,
    sources: Option<Sources>,
    /// The one that was used last comes last.
    pools: Vec<(Database, Postgres)>,
    depot: Option<(Depot, Persistence)>,
    running: HashMap<JobId, AbortHandle>,
    sender: mpsc::Sender<(JobId, Report)>,
    reports: mpsc::Receiver<(JobId, Report)>,
}

pub(super) struct Reporter(JobId, mpsc::Sender<(JobId, Report)>);

impl Reporter {
    pub(super) async fn send(&self, report: Report) {
        // With nobody to listen, this task is about to be aborted.
        _ = self.1.send((self.0, report)).await;
    }
}

impl Workers {
    pub(super) fn new(home: Api) -> Self {
        let (sender, reports) = mpsc::channel(MAX_WAITING_REPORTS);
        let (destinations, pools) = (Vec::new(), Vec::new());
        Self { home, destinations, sources: None, pools, depot: None, running: HashMap::new(), sender, reports }
    }

    pub(super) fn start(&mut self, id: JobId, job: Job) {
        match job {
            Job::Discover(cluster) => {
                let destination = self.destination(&cluster);
                self.spawn_here(id, async move { Report::Discovered(destination.discover().await) });
            }
            Job::Survey(cluster, survey) => {
                let (destination, reporter) = (self.destination(&cluster), Reporter(id, self.sender.clone()));
                self.spawn_here(id, async move { match destination.survey(&survey, &reporter).await {} });
            }
            Job::Perform(cluster, effect) => {
                let destination = self.destination(&cluster);
                self.spawn_here(id, async move { Report::Performed(destination.perform(&effect).await) });
            }
            Job::Resolve(query, repositories) => {
                let sources = self.sources();
                let resolve = async move { sources?.resolve(&query, &repositories, Duration::ZERO).await };
                self.spawn(id, async { Report::Resolved(contained(resolve).await) });
            }
            Job::Render(request) => {
                let sources = self.sources();
                let render = async move { sources?.render(&request).await };
                self.spawn(id, async { Report::Rendered(contained(render).await) });
            }
            Job::Fetch(Query::Objects(query), ..) => {
                let api = self.home.for_background();
                self.spawn(id, async move { Report::Fetched(api.list_for(&query).await.map(Answer::Objects)) });
            }
            Job::Fetch(Query::Remote(query), repositories, max_age) => {
                let sources = self.sources();
                let fetch = async move {
                    sources?.answer(&query, Fetching { repositories: &repositories, max_age, working_tree: None }).await
                };
                self.spawn(id, async { Report::Fetched(contained(fetch).await) });
            }
            Job::Exchange(namespace, errand) => {
                let (postgres, exchange) = (self.postgres(&namespace, &errand.0), errand.1);
                self.spawn(id, async move { Report::Exchanged(exchange.make(&postgres).await) });
            }
            Job::Persist(depot, task) => {
                let persistence = self.persistence(depot);
                self.spawn(id, async move { Report::Persisted(persistence.perform(*task).await) });
            }
        }
    }

    pub(super) fn cancel(&mut self, id: JobId) {
        self.running.remove(&id).iter().for_each(AbortHandle::abort);
    }

    pub(super) async fn next(&mut self) -> Option<(JobId, Report)> {
        let (id, report) = self.reports.recv().await?;
        if !matches!(report, Report::Sighted(_)) {
            self.running.remove(&id);
        }
        Some((id, report))
    }

    fn spawn(&mut self, id: JobId, work: impl Future<Output = Report> + Send + 'static) {
        self.spawn_on(&self.home.background().clone(), id, work);
    }

    /// For a job that only talks with a cluster, and so is cheaper than waking another thread.
    fn spawn_here(&mut self, id: JobId, work: impl Future<Output = Report> + Send + 'static) {
        self.spawn_on(&Handle::current(), id, work);
    }

    fn spawn_on(&mut self, runtime: &Handle, id: JobId, work: impl Future<Output = Report> + Send + 'static) {
        let reporter = Reporter(id, self.sender.clone());
        self.running.insert(id, runtime.spawn(async move { reporter.send(work.await).await }).abort_handle());
    }

    fn destination(&mut self, cluster: &Arc<Cluster>) -> Destination {
        if let Some((_, known)) = self.destinations.iter().find(|(it, _)| it.as_ptr() == Arc::as_ptr(cluster)) {
            return known.clone();
        }
        self.destinations.retain(|(cluster, _)| cluster.strong_count() > 0);
        let destination = Destination::connect(cluster, &self.home.client);
        self.destinations.push((Arc::downgrade(cluster), destination.clone()));
        destination
    }

    /// `namespace` is that of its Secrets, which is the same for all.
    fn postgres(&mut self, namespace: &str, database: &Database) -> Postgres {
        let known = self.pools.extract_if(.., |(it, _)| it == database).next().map(|(_, pool)| pool);
        let pool = known.unwrap_or_else(|| connect_postgres(self.home.for_background().client, namespace, database));
        self.pools.push((database.clone(), pool.clone()));
        self.pools.drain(..self.pools.len().saturating_sub(MAX_POOLS));
        pool
    }

    fn persistence(&mut self, depot: Depot) -> Persistence {
        let known = self.depot.take().filter(|(it, _)| *it == depot).map(|(_, persistence)| persistence);
        let persistence = known.unwrap_or_else(|| open_depot(&depot, |it| self.postgres(&depot.namespace, it)));
        self.depot.insert((depot, persistence)).1.clone()
    }

    /// Made on first use, so that a controller with no app needs no folder to write in.
    fn sources(&mut self) -> Result<Sources, SourceError> {
        let options = || Options { git_observer: Some(git_observer(&self.home)), ..Options::from_environment() };
        let sources = self.sources.take().map_or_else(|| Sources::new(options()), Ok)?;
        Ok(self.sources.insert(sources).clone())
    }
}

fn git_observer(api: &Api) -> GitObserver {
    let telemetry = api.telemetry.clone();
    Arc::new(move |repo, verb, took| {
        let labels = [("repo", repo), ("request_type", verb)];
        telemetry
            .take_request(catalog::GIT_REQUESTS.one(&labels), catalog::GIT_TIME.sample(took.as_secs_f64(), &labels));
    })
}

/// A repository's files are anybody's to write. If they find a bug, their app is told so and does not wait for ever.
async fn contained<T>(work: impl Future<Output = Result<T, SourceError>>) -> Result<T, SourceError> {
    let bug = |_| Err(SourceError::new(SourceErrorKind::Internal, "the controller has hit a bug; its log says where"));
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(bug)
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.running.values().for_each(AbortHandle::abort);
    }
}
