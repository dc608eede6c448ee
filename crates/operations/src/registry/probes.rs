//! Trying connections, and remembering how that went.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use tiphys_gitops::render::Digest;
use tiphys_source::{Options, Sources};

use super::{Check, ConnectionState, Error};

const TIMEOUT: Duration = Duration::from_secs(20);
/// How old an answer may be for [`Check::Recent`].
const MAX_AGE: Duration = Duration::from_secs(60);

/// With what was learnt by the way, such as a cluster's version.
type Finding = (ConnectionState, String);

#[derive(Default)]
pub(super) struct Probes {
    sources: OnceLock<Sources>,
    recent: Mutex<HashMap<Digest, (Instant, Finding)>>,
}

impl Probes {
    pub(super) fn sources(&self) -> Result<&Sources, Error> {
        if let Some(sources) = self.sources.get() {
            return Ok(sources);
        }
        let sources = Sources::new(Options::from_environment())?;
        Ok(self.sources.get_or_init(|| sources))
    }

    /// `entry` is all that the outcome depends on.
    pub(super) async fn try_once(
        &self,
        entry: impl Hash,
        check: Check,
        attempt: impl Future<Output = Result<String, String>>,
    ) -> Finding {
        let key = Digest::of(&entry);
        let recent = || {
            let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
            recent.retain(|_, (at, _)| at.elapsed() < MAX_AGE);
            recent
        };
        let known = recent().get(&key).map(|(_, finding)| finding.clone());
        match (check, known) {
            (Check::Skip, _) => return (ConnectionState::Unknown(String::new()), String::new()),
            (Check::Recent, Some(finding)) => return finding,
            _ => {}
        }
        let finding = match tokio::time::timeout(TIMEOUT, attempt).await {
            Ok(Ok(learnt)) => (ConnectionState::Successful, learnt),
            Ok(Err(cause)) => (ConnectionState::Failed(cause), String::new()),
            Err(_) => (ConnectionState::Failed(format!("no answer within {TIMEOUT:?}")), String::new()),
        };
        recent().insert(key, (Instant::now(), finding.clone()));
        finding
    }
}
