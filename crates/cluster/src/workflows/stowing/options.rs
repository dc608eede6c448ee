//! The variables that say how nodes are stored.

use std::time::Duration;

use tiphys_api::duration;
use tiphys_store::nodes::Compression;

/// What Argo's controller takes from its environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stowing {
    /// Past this, nodes are compressed, and past it again they are offloaded. The default leaves room under etcd's
    /// 1.5 MiB for the spec and for other writers.
    pub max_bytes: usize,
    pub compression: Compression,
    pub always_offloads: bool,
    /// How long a version of offloaded nodes outlives its use.
    pub offload_ttl: Duration,
    /// How often the database is tidied.
    pub sweep_period: Duration,
}

impl Default for Stowing {
    fn default() -> Self {
        Self {
            max_bytes: 1 << 20,
            compression: Compression::default(),
            always_offloads: false,
            offload_ttl: Duration::from_secs(300),
            sweep_period: Duration::from_secs(60),
        }
    }
}

impl Stowing {
    pub fn from_environment() -> Result<Self, String> {
        let span = |text: &str| duration::parse_go(text).ok().filter(|it| it.is_positive())?.try_into().ok();
        let size = |text: &str| text.parse().ok().filter(|&bytes| bytes > 0);
        let usual = Self::default();
        Ok(Self {
            max_bytes: variable("MAX_WORKFLOW_SIZE", "a number of bytes", size)?.unwrap_or(usual.max_bytes),
            compression: Compression::from_environment()?,
            always_offloads: variable("ALWAYS_OFFLOAD_NODE_STATUS", "true or false", |it| it.parse().ok())?
                == Some(true),
            offload_ttl: variable("OFFLOAD_NODE_STATUS_TTL", "a duration", span)?.unwrap_or(usual.offload_ttl),
            sweep_period: variable("ARCHIVED_WORKFLOW_GC_PERIOD", "a duration", span)?.unwrap_or(usual.sweep_period),
        })
    }
}

pub(in crate::workflows) fn variable<T>(
    name: &str,
    what: &str,
    read: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, String> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty());
    text.map(|text| read(&text).ok_or_else(|| format!("{name}: {text:?} is not {what}"))).transpose()
}
