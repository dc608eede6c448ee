//! What a scene measures with. It shares the cores with what it measures, so it does as little as it can.

pub(super) mod api;
pub(super) mod http;
pub(super) mod processes;
pub(super) mod products;
pub(super) mod watch;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::Result;

/// Of the user, of the simulated node and of the floor, each.
pub(super) const CONNECTIONS: usize = 16;

/// Does the job for each number below `count`, several at once.
pub(super) fn in_parallel(count: usize, job: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    let next = AtomicUsize::new(0);
    let work = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        numbers.take_while(|number| *number < count).try_for_each(&job)
    };
    thread::scope(|scope| {
        let others: Vec<_> = (1..count.min(CONNECTIONS)).map(|_| scope.spawn(work)).collect();
        work()?;
        others.into_iter().try_for_each(|other| other.join().expect("a job does not panic"))
    })
}
