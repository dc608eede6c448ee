//! What a sync or a deletion asks of the destination cluster, and what it is told in return.

mod address;
mod kinds;
mod link;
mod pass;
mod slot;

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tiphys_api::cd::PropagationPolicy;

pub use self::address::Address;
pub(crate) use self::link::Link;
pub(crate) use self::pass::{Manner, Pass, Rehearsal, Removed, Written};
pub use crate::apply::Verb;
use crate::compare::Context;
use crate::health::Checks;
use crate::resource::{Resource, ResourceKey};
use crate::tracking::Proof;

/// Unique within one sync or deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EffectId(u64);

/// One HTTP call. A driver sends it once and answers it once; trying again is not its business.
#[derive(Clone)]
pub enum Effect {
    /// Of the latest state, never of a cache.
    Get(Address),
    Write {
        address: Address,
        verb: Verb,
        body: Value,
        dry_run: bool,
        /// Whether the server refuses fields that it does not know, or drops them.
        strict: bool,
    },
    /// See [`delete_options`].
    Delete { address: Address, proof: Proof, version: Option<String>, propagation: PropagationPolicy },
    /// The answer is an `APIResourceList`.
    Discover { api_version: String },
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Get(address) => write!(f, "read {address}"),
            Self::Write { address, verb, dry_run, .. } => {
                let verb = match verb {
                    Verb::Create => "create",
                    Verb::Replace => "replace",
                    Verb::MergePatch | Verb::StrategicPatch => "patch",
                    Verb::Apply => "apply",
                };
                write!(f, "{verb} {address}{}", if *dry_run { " (dry run)" } else { "" })
            }
            Self::Delete { address, .. } => write!(f, "delete {address}"),
            Self::Discover { api_version } => write!(f, "discover {api_version}"),
        }
    }
}

/// Without the body, which may be a Secret.
impl fmt::Debug for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The body of an [`Effect::Delete`].
pub fn delete_options(proof: &Proof, version: Option<&str>, propagation: PropagationPolicy) -> Value {
    let mut preconditions = json!({"uid": proof.uid()});
    if let Some(version) = version {
        preconditions["resourceVersion"] = version.into();
    }
    let policy = match propagation {
        PropagationPolicy::Foreground => "Foreground",
        PropagationPolicy::Background => "Background",
        PropagationPolicy::Orphan => "Orphan",
    };
    json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": preconditions, "propagationPolicy": policy})
}

/// The whole body of the server's reply.
pub type Answer = Result<Value, Refusal>;

/// The `Status` of a call that failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// Zero if no server answered.
    pub code: u16,
    pub reason: String,
    pub message: String,
}

impl Refusal {
    /// A call that Tiphys itself will not make.
    pub(crate) fn own(cause: impl fmt::Display) -> Self {
        Self { code: 403, reason: "Forbidden".to_owned(), message: cause.to_string() }
    }

    /// It may pass, and a write may have taken effect all the same.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self.code, 0 | 401 | 408 | 429 | 500..)
    }

    pub(crate) fn is_invalid(&self) -> bool {
        matches!(self.code, 400 | 422)
    }
}

/// What a watch of the destination has seen. It may lag.
pub trait Cache {
    fn find(&self, key: &ResourceKey) -> Cached;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cached {
    Present(Resource),
    Absent,
    /// It is not watched, or not kept whole, so it will be read and polled.
    Unknown,
}

/// For a driver that watches nothing.
pub struct NoCache;

impl Cache for NoCache {
    fn find(&self, _: &ResourceKey) -> Cached {
        Cached::Unknown
    }
}

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    /// Its app must be as last stored, since some effects wait until it shows what they depend on.
    pub context: &'a Context<'a>,
    pub health: &'a Checks,
    pub cache: &'a dyn Cache,
}

#[derive(Debug, Default)]
pub struct Decision {
    pub effects: Vec<(EffectId, Effect)>,
    pub wake_at: Option<Timestamp>,
    /// Something waits for the state to be stored, so that should not be put off.
    pub store: bool,
}

/// `first`, doubled `times` times, but at most `cap`.
pub(crate) fn doubled(first: SignedDuration, times: u32, cap: SignedDuration) -> SignedDuration {
    first.saturating_mul(2_i32.saturating_pow(times)).min(cap)
}

/// Times in a status are anybody's to write, so the sum may be past the last time there is.
pub(crate) fn after(time: Timestamp, pause: SignedDuration) -> Timestamp {
    time.checked_add(pause).unwrap_or(Timestamp::MAX)
}
