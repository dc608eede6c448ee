//! The render cache.

use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tiphys_gitops::render::{Digest, Manifests};
use tokio::sync::Semaphore;

use super::Site;
use super::helm::Mentions;
use super::jsonnet::Imports;
use super::plugin::Plugins;
use crate::Options;
use crate::cache::Cache;
use crate::error::Result;
use crate::sources::Services;

/// Everything that one render depends on. [`Job::run`] sees neither the app nor the rest of the tree, so whatever is
/// missing from the key is missing from the render too, and cannot make a cached one wrong.
pub(super) trait Job: Hash + Sync {
    fn run(&self, services: &Services) -> impl Future<Output = Result<Manifests>> + Send;

    /// How long its output holds, if it reads something that the key cannot name.
    fn lifetime(&self) -> Option<Duration> {
        None
    }

    fn calls_programs(&self) -> bool {
        true
    }
}

pub(super) struct Output {
    pub manifests: Arc<Manifests>,
    pub expires_in: Option<Duration>,
}

pub(crate) struct Renderer {
    renders: Cache<Digest, Manifests>,
    /// Plain manifests have slots of their own, so that they never wait for a slow Helm.
    pub(super) program_slots: Semaphore,
    parsing_slots: Semaphore,
    started_at: Instant,
    pub(super) imports: Imports,
    pub(super) mentions: Mentions,
    pub(super) plugins: Plugins,
}

impl Renderer {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            renders: Cache::new(options.cache_memory),
            program_slots: Semaphore::new(options.parallelism),
            parsing_slots: Semaphore::new(options.parallelism),
            started_at: Instant::now(),
            imports: Imports::default(),
            mentions: Mentions::default(),
            plugins: Plugins::default(),
        }
    }

    /// A job with a lifetime gets a new key in each period of that length. Returns the time left of this one too.
    fn key<J: Job>(&self, job: &J) -> (Digest, Option<Duration>) {
        let key = Digest::of(&(std::any::type_name::<J>(), job));
        let Some(lifetime) = job.lifetime() else { return (key, None) };
        // Periods begin at different times for different jobs, so that they do not all run again together.
        let now = self.started_at.elapsed() + lifetime / 512 * u32::from(key.as_bytes()[0]);
        let (now, length) = (now.as_millis(), lifetime.as_millis().max(1));
        let left = Duration::from_millis((length - now % length).try_into().unwrap_or(u64::MAX));
        (Digest::of(&(key, now / length)), Some(left))
    }
}

impl Site<'_> {
    /// The output of an equal job that has run before.
    pub(super) fn cached(&self, job: &impl Job) -> Option<Output> {
        self.lookup(self.app.services.renderer.key(job))
    }

    /// A failure is never kept.
    pub(super) async fn run(&self, job: &impl Job) -> Result<Output> {
        let services = self.app.services;
        let (key, expires_in) = services.renderer.key(job);
        if let Some(output) = self.lookup((key, expires_in)) {
            return Ok(output);
        }
        let slots =
            if job.calls_programs() { &services.renderer.program_slots } else { &services.renderer.parsing_slots };
        let _slot = slots.acquire().await;
        // Another app may have run the same job meanwhile.
        if let Some(output) = self.lookup((key, expires_in)) {
            return Ok(output);
        }
        services.machine.counters.renders.add_one();
        let manifests = Arc::new(Box::pin(job.run(services)).await?);
        tracing::debug!(app = self.app.request.app_name, revision = self.revision, "rendered");
        services.renderer.renders.insert(key, Arc::clone(&manifests), manifests.size_in_bytes() as u64);
        Ok(Output { manifests, expires_in })
    }

    fn lookup(&self, (key, expires_in): (Digest, Option<Duration>)) -> Option<Output> {
        let manifests = self.app.services.renderer.renders.get(&key).filter(|_| !self.app.request.hard_refresh)?;
        self.app.services.machine.counters.cache_hits.add_one();
        Some(Output { manifests, expires_in })
    }
}
