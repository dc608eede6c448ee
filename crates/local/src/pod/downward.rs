//! The downward API: what a pod may ask about itself.

use std::collections::BTreeMap;
use std::net::IpAddr;

use tiphys_api::k8s::{Container, ObjectMeta, PodSpec, ResourceFieldSelector};
use tiphys_api::quantity;

use super::error::SetupError;

pub(super) const POD_IP_FIELDS: [&str; 2] = ["status.podIP", "status.podIPs"];

#[derive(Clone, Copy)]
pub(super) struct Downward<'a> {
    pub(super) metadata: &'a ObjectMeta,
    pub(super) spec: &'a PodSpec,
    pub(super) ip: Option<IpAddr>,
}

impl Downward<'_> {
    pub(super) fn field(&self, path: &str) -> Result<String, SetupError> {
        let Self { metadata, spec, ip } = self;
        let (map_path, key) = match path.strip_suffix("']").and_then(|path| path.split_once("['")) {
            Some((map_path, key)) => (map_path, Some(key)),
            None => (path, None),
        };
        let value = match (map_path, key) {
            ("metadata.labels", _) => entry_or_all(metadata.labels.as_ref(), key),
            ("metadata.annotations", _) => entry_or_all(metadata.annotations.as_ref(), key),
            ("metadata.name", None) => metadata.name.clone(),
            ("metadata.namespace", None) => metadata.namespace.clone().or_else(|| Some("default".into())),
            ("metadata.uid", None) => metadata.uid.clone(),
            ("spec.nodeName", None) => Some(rustix::system::uname().nodename().to_string_lossy().into_owned()),
            ("spec.serviceAccountName", None) => spec.service_account_name.clone().or_else(|| Some("default".into())),
            ("status.hostIP" | "status.hostIPs", None) => Some("127.0.0.1".into()),
            (_, None) if POD_IP_FIELDS.contains(&path) => ip.map(|ip| ip.to_string()),
            _ => return Err(SetupError::Unsupported(format!("fieldRef {path}"))),
        };
        Ok(value.unwrap_or_default())
    }

    /// `asking` is the container meant where the selector names none.
    pub(super) fn resource(&self, selector: &ResourceFieldSelector, asking: &str) -> Result<String, SetupError> {
        let name = selector.container_name.as_deref().filter(|name| !name.is_empty()).unwrap_or(asking);
        let mut containers = self.spec.containers.iter().chain(self.spec.init_containers.iter().flatten());
        let container = containers.find(|container| container.name == name);
        let container = container.ok_or_else(|| SetupError::Unknown { kind: "container", name: name.into() })?;

        let unsupported = || SetupError::Unsupported(format!("resourceFieldRef {}", selector.resource));
        let (bound, resource) = selector.resource.split_once('.').ok_or_else(unsupported)?;
        let scaled = |amount: quantity::Quantity| if resource == "cpu" { amount.millis() } else { amount.units() };
        let limit = limit(container, resource)?;
        let amount = match bound {
            "limits" => limit.map(scaled).or_else(|| capacity(resource)).ok_or_else(unsupported)?,
            // The API server makes a limit the request where there is none.
            "requests" => request(container, resource)?.or(limit).map_or(0, scaled),
            _ => return Err(unsupported()),
        };
        let divisor = selector.divisor.as_ref().map(|divisor| quantity::parse(&divisor.0)).transpose()?;
        let divisor = divisor.map(scaled).filter(|divisor| *divisor > 0).unwrap_or(scaled(quantity::parse("1")?));
        Ok(amount.unsigned_abs().div_ceil(divisor.unsigned_abs()).to_string())
    }
}

fn entry_or_all(map: Option<&BTreeMap<String, String>>, key: Option<&str>) -> Option<String> {
    match key {
        Some(key) => map?.get(key).cloned(),
        None => {
            let lines = map?.iter().map(|(key, value)| format!("{key}={}", serde_json::Value::from(value.as_str())));
            Some(lines.collect::<Vec<_>>().join("\n"))
        }
    }
}

pub(super) fn limit(container: &Container, resource: &str) -> Result<Option<quantity::Quantity>, SetupError> {
    let limit = container.resources.as_ref().and_then(|resources| resources.limits.as_ref()?.get(resource));
    Ok(limit.map(|limit| quantity::parse(&limit.0)).transpose()?)
}

fn request(container: &Container, resource: &str) -> Result<Option<quantity::Quantity>, SetupError> {
    let request = container.resources.as_ref().and_then(|resources| resources.requests.as_ref()?.get(resource));
    Ok(request.map(|request| quantity::parse(&request.0)).transpose()?)
}

/// What this machine has, in millicores or bytes. It stands for a limit that is not set.
fn capacity(resource: &str) -> Option<i64> {
    match resource {
        "cpu" => i64::try_from(std::thread::available_parallelism().ok()?.get() * 1000).ok(),
        "memory" => {
            let summary = std::fs::read_to_string("/proc/meminfo").ok()?;
            let kibibytes: i64 = summary.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse().ok()?;
            kibibytes.checked_mul(1024)
        }
        "ephemeral-storage" => {
            let disk = rustix::fs::statvfs("/").ok()?;
            i64::try_from(disk.f_blocks.checked_mul(disk.f_frsize)?).ok()
        }
        _ => None,
    }
}
