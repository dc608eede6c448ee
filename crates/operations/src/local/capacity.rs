//! How many pods this machine runs at once.

use std::num::NonZeroUsize;

use rustix::process::{Resource, getrlimit};

/// Steps often sleep or wait for each other, so this is far above the number of cores; yet any laptop can hold so
/// many processes.
const DEFAULT_JOBS: usize = 128;

/// The pipes, logs and process handles of a pod with a sidecar or two.
const FILES_PER_POD: u64 = 16;
/// The store, the runtime and the standard streams.
const FILES_RESERVED: u64 = 64;

/// As many as asked, or as the limit on open files has room for.
pub(super) fn pods_at_once(asked: Option<NonZeroUsize>) -> usize {
    let open_files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let room = open_files.saturating_sub(FILES_RESERVED) / FILES_PER_POD;
    usize::try_from(room).unwrap_or(usize::MAX).clamp(1, asked.map_or(DEFAULT_JOBS, usize::from))
}
