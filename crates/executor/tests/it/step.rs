//! A run with an artifact folder, and steps whose root is a folder.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use serde_json::{Value, json};
use tempfile::TempDir;
use tiphys_api::json::Json;
use tiphys_api::workflow::Template;
use tiphys_executor::{Collected, Executor, Secrets, StepFiles, Task};

/// The Secret `echo`, each of whose keys has itself as its value.
struct Echo;

impl Secrets for Echo {
    fn secret(&self, name: &str, key: &str) -> Result<Vec<u8>, String> {
        if name == "echo" { Ok(key.into()) } else { Err(format!("secret {name:?} not found")) }
    }
}

pub(crate) fn secret(value: &str) -> Value {
    json!({"name": "echo", "key": value})
}

/// The fields of both objects.
pub(crate) fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

pub(crate) fn task(mut template: Value) -> Task {
    let fields = template.as_object_mut().unwrap();
    fields.entry("archiveLocation").or_insert(json!({"plugin": {"key": "wf/pod"}}));
    Task { template: Template::from_json(template).unwrap(), capture_result: false }
}

pub(crate) struct Run {
    pub executor: Executor,
    /// Holds `artifacts/`.
    pub home: Step,
}

impl Run {
    pub(crate) fn new() -> Self {
        Self::with_environment(&[])
    }

    /// Whatever a test leaves unset leads to a closed port of this machine, never to a cloud or its metadata service.
    pub(crate) fn with_environment(variables: &[(&str, &str)]) -> Self {
        let closed = "http://127.0.0.1:1";
        let path = std::env::var("PATH").unwrap();
        let sealed = [
            ("AWS_EC2_METADATA_SERVICE_ENDPOINT", closed),
            ("AWS_ENDPOINT_URL_STS", closed),
            ("AZURE_AUTHORITY_HOST", closed),
            ("IDENTITY_ENDPOINT", closed),
            ("GCE_METADATA_HOST", "127.0.0.1:1"),
            ("STORAGE_EMULATOR_HOST", closed),
            ("PATH", &path),
        ];
        let variables = sealed.iter().chain(variables).map(|(name, value)| (name.to_string(), value.to_string()));
        let home = Step::new();
        Self { executor: Executor::new(home.path("artifacts"), Arc::new(Echo)).with_environment(variables), home }
    }

    pub(crate) fn in_pod(self) -> Self {
        Self { executor: self.executor.in_pod(), ..self }
    }

    pub(crate) async fn collect(&self, step: &Step, template: Value) -> Collected {
        self.executor.collect_outputs(&task(template), step, None).await
    }

    /// The artifact as the status records it.
    pub(crate) async fn save(&self, step: &Step, artifact: Value) -> Result<Value, String> {
        let collected = self.collect(step, json!({"outputs": {"artifacts": [artifact]}})).await;
        collected.error.map_or_else(|| Ok(collected.outputs.artifacts[0].to_json()), |error| Err(error.to_string()))
    }

    /// A new step that has the artifact at `/in`.
    pub(crate) async fn load(&self, artifact: Value) -> Result<Step, String> {
        let step = Step::new();
        self.load_into(&step, artifact).await.map(|()| step)
    }

    /// What a data template with no transformation makes of the location.
    pub(crate) async fn list(&self, location: Value) -> Result<Value, String> {
        let task = task(json!({"data": {"source": {"artifactPaths": location}}}));
        let outputs = self.executor.evaluate_data(&task).await.map_err(|error| error.to_string())?;
        Ok(serde_json::from_str(&outputs.result.unwrap()).unwrap())
    }

    pub(crate) async fn load_into(&self, step: &Step, mut artifact: Value) -> Result<(), String> {
        artifact["name"] = "input".into();
        artifact["path"] = "/in".into();
        let task = task(json!({"inputs": {"artifacts": [artifact]}}));
        self.executor.stage_inputs(&task, step).await.map_err(|error| error.to_string())
    }
}

#[derive(Debug)]
pub(crate) struct Step(TempDir);

impl Step {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn with(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
        self
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path.trim_start_matches('/'))
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub(crate) fn mode(&self, path: &str) -> u32 {
        fs::metadata(self.path(path)).unwrap().permissions().mode() & 0o7777
    }

    pub(crate) fn list(&self, path: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(path)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

impl StepFiles for Step {
    fn resolve(&self, container_path: &str) -> io::Result<PathBuf> {
        Ok(self.path(container_path))
    }

    fn log(&self, container: &str) -> Option<PathBuf> {
        Some(self.path(&format!("logs/{container}")))
    }
}
