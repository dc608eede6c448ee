//! Whether the machine has kept its speed. A shared one may not, and then a ratio says more of it than of the contenders.

use std::hint::black_box;
use std::time::Instant;

use serde_json::{Value, json};

/// Of the slowest probe to the fastest.
const MOST_DRIFT: f64 = 1.3;

/// The seconds that each probe took.
#[derive(Default)]
pub(super) struct Drift(Vec<f64>);

impl Drift {
    /// Times a fixed job that is like an API server's. Nothing else may be running.
    pub(super) fn probe(&mut self) {
        let text = Value::from_iter((0..50_000).map(|at| json!({"name": at.to_string(), "list": [at]}))).to_string();
        let once = |_| {
            let began = Instant::now();
            drop(black_box(serde_json::from_str::<Value>(&text)));
            began.elapsed().as_secs_f64()
        };
        self.0.extend((0..5).map(once).reduce(f64::min));
    }

    /// The ratio of the slowest probe to the fastest, if that is too much.
    pub(super) fn excess(&self) -> Option<f64> {
        let [slowest, fastest] = [f64::max, f64::min].map(|pick| self.0.iter().copied().reduce(pick));
        Some(slowest? / fastest?).filter(|&ratio| ratio > MOST_DRIFT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_change_of_speed_is_reported() {
        assert_eq!(Drift(vec![1.0, 1.2, 1.1]).excess(), None);
        assert_eq!(Drift(vec![1.5, 1.0, 2.0]).excess(), Some(2.0));
    }
}
