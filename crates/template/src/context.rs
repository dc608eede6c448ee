//! What an evaluation may draw on besides its variables: a budget, the time, random numbers and compiled patterns.

use std::sync::Arc;

use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};

use crate::Value;
use crate::cache::Cache;
use crate::error::Result;
use crate::go::regexp::{self, Pattern};
use crate::limits::{BYTES_PER_STEP, STEPS, VALUE_BYTES, VALUE_DEPTH};

/// Which ambient inputs were read. A result that used one cannot be computed again from the workflow alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AmbientUse {
    pub clock: bool,
    pub random: bool,
}

const CACHED_PATTERNS: usize = 16;
/// Compiling a pattern takes about as long as this many steps.
const STEPS_PER_PATTERN: usize = 1_000;
const STATE_VISITS_PER_STEP: usize = 16;

pub(crate) struct Context {
    now: Timestamp,
    random: fastrand::Rng,
    used: AmbientUse,
    patterns: Cache<Pattern>,
    steps: usize,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            now: Timestamp::UNIX_EPOCH,
            random: fastrand::Rng::with_seed(0),
            used: AmbientUse::default(),
            patterns: Cache::new(CACHED_PATTERNS),
            steps: 0,
        }
    }
}

impl Context {
    pub(crate) fn set_ambient(&mut self, now: Timestamp, seed: u64) {
        self.now = now;
        self.random.seed(seed);
    }

    pub(crate) fn take_ambient_use(&mut self) -> AmbientUse {
        std::mem::take(&mut self.used)
    }

    /// Local time is UTC, as in Argo's controller image, so that no result depends on the host.
    pub(crate) fn now(&mut self) -> Zoned {
        self.used.clock = true;
        self.now.to_zoned(TimeZone::UTC)
    }

    pub(crate) fn random(&mut self) -> &mut fastrand::Rng {
        self.used.random = true;
        &mut self.random
    }

    /// Compiles `pattern`, and pays for searching `text` with it.
    pub(crate) fn regex(&mut self, pattern: &str, text: &str) -> Result<Arc<Pattern>> {
        let steps = &mut self.steps;
        let compiled = self.patterns.get_or_compile(pattern, |pattern| {
            *steps += STEPS_PER_PATTERN + pattern.len();
            STEPS.check(*steps)?;
            regexp::compile(pattern)
        })?;
        self.spend(compiled.states.saturating_mul(text.len()) / STATE_VISITS_PER_STEP)?;
        Ok(compiled)
    }

    pub(crate) fn renew_budget(&mut self) {
        self.steps = 0;
    }

    pub(crate) fn spent(&self) -> usize {
        self.steps
    }

    pub(crate) fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps = self.steps.saturating_add(steps);
        STEPS.check(self.steps)
    }

    /// Pays for reading all of `value`.
    pub(crate) fn spend_on(&mut self, value: &Value) -> Result<()> {
        self.spend(value.bytes() / BYTES_PER_STEP)
    }

    /// Pays for a newly made value, and refuses one that is too large or deep to walk.
    pub(crate) fn admit(&mut self, value: Value) -> Result<Value> {
        VALUE_BYTES.check(value.bytes())?;
        VALUE_DEPTH.check(value.depth())?;
        self.spend_on(&value)?;
        Ok(value)
    }
}
