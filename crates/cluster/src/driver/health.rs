//! The probes `/healthz` and `/readyz`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::net::TcpListener;

use super::listener;

/// A leader whose loop has not turned for so long is stuck, and had better be restarted.
const STUCK_AFTER: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug)]
enum State {
    Starting,
    /// Ready too, or a rolling update would wait for ever on the old leader.
    StandingBy,
    Working(Instant),
}

/// The process is ready once one of its controllers is, since another may be waiting for CRDs that never come.
#[derive(Clone, Debug, Default)]
pub struct Health(Arc<Mutex<Vec<State>>>);

/// One controller's part in it.
#[derive(Debug)]
pub struct Pulse(Health, usize);

impl Pulse {
    /// It has stopped working, and is neither ready nor stuck.
    pub fn held_back(&self) {
        self.0.states()[self.1] = State::Starting;
    }

    pub(super) fn standing_by(&self) {
        self.0.states()[self.1] = State::StandingBy;
    }

    pub(super) fn beat(&self) {
        self.0.states()[self.1] = State::Working(Instant::now());
    }
}

impl Health {
    pub async fn serve(self, listener: TcpListener) {
        listener::serve(listener, move |visit| std::future::ready((self.status(&visit.path), String::new()))).await;
    }

    pub fn add_pulse(&self) -> Pulse {
        let mut states = self.states();
        states.push(State::Starting);
        Pulse(self.clone(), states.len() - 1)
    }

    fn states(&self) -> MutexGuard<'_, Vec<State>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn status(&self, path: &str) -> &'static str {
        let states = self.states();
        let is_stuck = states.iter().any(|state| matches!(state, State::Working(beat) if beat.elapsed() > STUCK_AFTER));
        match path {
            "/healthz" | "/readyz" if is_stuck => "503 Stuck",
            "/readyz" if states.iter().all(|state| matches!(state, State::Starting)) => "503 Starting",
            "/healthz" | "/readyz" => "200 OK",
            _ => "404 Not Found",
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use super::*;

    #[tokio::test]
    async fn a_controller_is_alive_from_its_start_and_ready_once_it_stands_by() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, health) = (listener.local_addr().unwrap(), Health::default());
        tokio::spawn(health.clone().serve(listener));
        let probe = async |path: &str| {
            let mut stream = TcpStream::connect(address).await.unwrap();
            stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: h\r\n\r\n").as_bytes()).await.unwrap();
            let mut reply = String::new();
            stream.read_to_string(&mut reply).await.unwrap();
            reply[9..12].to_owned()
        };
        assert_eq!([probe("/healthz").await, probe("/readyz").await, probe("/").await], ["200", "503", "404"]);
        let [_, second] = [health.add_pulse(), health.add_pulse()];
        second.standing_by();
        assert_eq!(probe("/readyz").await, "200");
    }
}
