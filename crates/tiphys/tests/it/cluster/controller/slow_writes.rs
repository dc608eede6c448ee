//! A way to the API server on which writes to Workflows can be held up.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex};

use super::super::harness::Namespace;
use super::proxy::{Fate, Proxy};

#[derive(Default)]
struct Valve {
    is_shut: Mutex<bool>,
    changed: Condvar,
}

pub(super) struct SlowWrites {
    valve: Arc<Valve>,
    pub(super) kubeconfig: PathBuf,
    _proxy: Proxy,
}

impl SlowWrites {
    pub(super) fn start(ns: &Namespace) -> io::Result<Self> {
        let valve = Arc::<Valve>::default();
        let shared = Arc::clone(&valve);
        let proxy = Proxy::start(ns, &ns.controller_kubeconfig(), move |request| {
            if request.starts_with(b"PATCH /apis/argoproj.io/") {
                drop(shared.changed.wait_while(shared.is_shut.lock().expect("no holder panics"), |is_shut| *is_shut));
            }
            Fate::Passed
        })?;
        Ok(Self { valve, kubeconfig: proxy.kubeconfig.clone(), _proxy: proxy })
    }

    /// Writes that were held up go on when this is turned off, whether or not their sender is still alive.
    pub(super) fn hold(&self, is_shut: bool) {
        *self.valve.is_shut.lock().expect("no holder panics") = is_shut;
        self.valve.changed.notify_all();
    }
}
