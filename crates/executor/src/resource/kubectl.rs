//! Runs `kubectl`, always with the context and never through a shell.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Stdio;

use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use super::ResourceError;

/// The most that is read from each of its two outputs.
pub(super) const MAX_OUTPUT_BYTES: u64 = 16 << 20;

pub(super) struct Kubectl<'a> {
    pub program: &'a Path,
    pub context: &'a str,
}

/// An object on the cluster.
pub(super) struct Object {
    /// Such as `Job.v1.batch/pi`: a kind alone can be ambiguous.
    reference: String,
    namespace: Option<String>,
}

impl Object {
    /// The object that an action printed.
    pub(super) fn of(printed: &str) -> Result<Self, ResourceError> {
        let json: Value = serde_json::from_str(printed).map_err(|_| ResourceError::NotOneObject)?;
        let field = |pointer| json.pointer(pointer).and_then(Value::as_str).filter(|text| !text.is_empty());
        let (kind, name) = field("/kind").zip(field("/metadata/name")).ok_or(ResourceError::NotOneObject)?;
        let reference = match field("/apiVersion").and_then(|api| api.split_once('/')) {
            Some((group, version)) => format!("{kind}.{version}.{group}/{name}"),
            None => format!("{kind}/{name}"),
        };
        Ok(Self { reference, namespace: field("/metadata/namespace").map(str::to_owned) })
    }
}

impl Kubectl<'_> {
    /// What it printed, if it succeeded.
    pub(super) async fn run(&self, arguments: &[impl AsRef<OsStr>]) -> Result<String, ResourceError> {
        let mut child = Command::new(self.program)
            .arg(format!("--context={}", self.context))
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(ResourceError::Start)?;
        let (printed, complaint) = tokio::try_join!(read(child.stdout.take()), read(child.stderr.take()))?;
        match (child.wait().await.map_err(ResourceError::Start)?, complaint.trim()) {
            (status, _) if status.success() => Ok(printed),
            (status, "") => Err(ResourceError::Kubectl(status.to_string())),
            (_, complaint) => Err(ResourceError::Kubectl(complaint.to_owned())),
        }
    }

    pub(super) async fn get(&self, object: &Object, format: &str) -> Result<String, ResourceError> {
        let mut arguments = vec![OsString::from("get"), format!("--output={format}").into()];
        arguments.extend(object.namespace.iter().map(|namespace| format!("--namespace={namespace}").into()));
        arguments.extend(["--".into(), (&object.reference).into()]);
        match self.run(&arguments).await {
            Err(ResourceError::Kubectl(why)) if why.contains("(NotFound)") => Err(ResourceError::Deleted(why)),
            outcome => outcome,
        }
    }

    pub(super) async fn get_json(&self, object: &Object) -> Result<Value, ResourceError> {
        let printed = self.get(object, "json").await?;
        serde_json::from_str(&printed).map_err(|error| ResourceError::Kubectl(format!("invalid JSON: {error}")))
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Result<String, ResourceError> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut bytes).await.map_err(ResourceError::Start)?;
    }
    if bytes.len() as u64 > MAX_OUTPUT_BYTES {
        return Err(ResourceError::OutputTooLarge);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
