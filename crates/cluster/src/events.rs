//! Kubernetes events.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;

use crate::seam::{Address, Kind, Request};

const MAX_MESSAGE_BYTES: usize = 4096;
/// What a name of 253 characters leaves beside the suffix.
const MAX_PREFIX_BYTES: usize = 200;

#[derive(Clone, Debug)]
pub(crate) struct Notice {
    pub(crate) is_warning: bool,
    pub(crate) reason: String,
    pub(crate) message: String,
    pub(crate) annotations: BTreeMap<&'static str, String>,
}

impl Notice {
    pub(crate) fn normal(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { is_warning: false, reason: reason.into(), message: message.into(), annotations: BTreeMap::new() }
    }

    pub(crate) fn warning(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { is_warning: true, ..Self::normal(reason, message) }
    }

    /// With the subject in a field that is named for its kind.
    pub(crate) fn log(&self, subject: &Address) {
        let named = |kind| (subject.kind == kind).then(|| format!("{}/{}", subject.namespace, subject.name));
        let [workflow, cron, application, applicationset] =
            [Kind::WORKFLOW, Kind::CRON, Kind::APPLICATION, Kind::SET].map(named);
        let (reason, message) = (&self.reason, &self.message);
        if self.is_warning {
            tracing::warn!(workflow, cron, application, applicationset, reason, "{subject}: {message}");
        } else {
            tracing::info!(workflow, cron, application, applicationset, reason, "{subject}: {message}");
        }
    }

    /// `serial` tells apart the events of one instant.
    pub(crate) fn about(self, subject: &Address, uid: &str, component: &str, now: Timestamp, serial: u64) -> Request {
        let prefix = subject.name[..subject.name.floor_char_boundary(MAX_PREFIX_BYTES)].trim_end_matches(['.', '-']);
        let name = format!("{prefix}.{:x}{serial:08x}", now.as_microsecond());
        let time = format!("{now:.0}");
        let event = json!({
            "metadata": {"name": name, "annotations": self.annotations},
            "involvedObject": {
                "apiVersion": subject.kind.api_version,
                "kind": subject.kind.name,
                "namespace": subject.namespace,
                "name": subject.name,
                "uid": uid,
            },
            "type": if self.is_warning { "Warning" } else { "Normal" },
            "reason": self.reason,
            "message": self.message[..self.message.floor_char_boundary(MAX_MESSAGE_BYTES)],
            "source": {"component": component},
            "reportingComponent": component,
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        });
        Request::Create(Kind::EVENT.at(&subject.namespace, &name), event)
    }
}
