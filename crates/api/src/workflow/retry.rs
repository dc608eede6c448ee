//! When and how a failed step is tried again.

use crate::k8s::IntOrString;
use crate::wire::{choice, record};

record! {
    pub struct RetryStrategy {
        /// Retries after the first attempt. Unset means no limit.
        limit: Option<IntOrString>,
        retry_policy: Option<RetryPolicy>,
        backoff: Option<Backoff>,
        affinity: Option<RetryAffinity>,
        /// Must also hold for a retry to happen.
        expression: String,
    }

    pub struct Backoff {
        duration: String,
        factor: Option<IntOrString>,
        /// Bounds all attempts together.
        max_duration: String,
        /// Bounds one wait.
        cap: String,
    }

    pub struct RetryAffinity {
        node_anti_affinity: Option<RetryNodeAntiAffinity>,
    }

    /// Keeps a retry off the hosts of earlier attempts.
    pub struct RetryNodeAntiAffinity {}
}

choice! {
    pub enum RetryPolicy { OnFailure, OnError, OnTransientError, Always }
}

impl RetryStrategy {
    /// The policy in force. An expression with no policy judges every bad outcome.
    pub fn policy(&self) -> RetryPolicy {
        self.retry_policy.unwrap_or(if self.expression.is_empty() {
            RetryPolicy::OnFailure
        } else {
            RetryPolicy::Always
        })
    }
}
