//! `workflow-controller-configmap`, as a snapshot that is parsed and validated whole.

mod clean_up;
mod commons;
mod database;
mod metrics;
mod persistence;
mod policy;
mod territory;

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use tiphys_api::json::Json;
use tiphys_api::k8s::Container;
use tiphys_api::names::label;
use tiphys_api::workflow::{ArtifactLocation, ArtifactRepository, Workflow};
use tiphys_api::{manifest, quantity};
use tiphys_workflow::pod::PodConfig;
use tiphys_workflow::policy::Referencing;

use self::commons::CommonLimits;
pub use self::persistence::Persistence;
pub use self::territory::Territory;
use super::commons::CacheSweep;
use super::stowing::Stowing;
use super::unbuilt;
use crate::seam::{Address, Depot, Object};
use crate::telemetry::MetricsConfig;

/// The key that holds all the others as one document.
const WHOLE: &str = "config";
const PULL_POLICIES: [&str; 3] = ["Always", "IfNotPresent", "Never"];
const EXECUTOR_FIELDS: [&str; 7] = ["name", "image", "imagePullPolicy", "resources", "env", "args", "securityContext"];

/// What is fixed for the life of the process. It wins over the config.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Its namespace is also that of the Lease and of shared artifact repositories.
    pub config_map: Address,
    /// `None` for all.
    pub managed_namespace: Option<String>,
    pub instance_id: Option<String>,
    pub executor_image: Option<String>,
    pub executor_image_pull_policy: Option<String>,
    pub stowing: Stowing,
    pub cache_sweep: Option<CacheSweep>,
    pub switches: super::Switches,
}

impl Settings {
    /// Takes from the config what the command line left open.
    #[must_use]
    pub fn or_from(self, config: &Config) -> Self {
        Self {
            managed_namespace: self.managed_namespace.or_else(|| config.namespace.clone()),
            instance_id: self.instance_id.or_else(|| config.instance_id.clone()),
            ..self
        }
    }

    /// Argo's, so that the two never run the same workflows at once.
    pub fn lease_name(&self) -> String {
        self.instance_id.iter().fold("workflow-controller".to_owned(), |name, id| format!("{name}-{id}"))
    }

    /// The selector of what belongs to this instance.
    pub(super) fn instance_term(&self) -> String {
        let key = label::CONTROLLER_INSTANCE_ID;
        self.instance_id.as_ref().map_or_else(|| format!("!{key}"), |id| format!("{key}={id}"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {problem}")]
pub struct ConfigError {
    path: String,
    problem: String,
}

fn invalid(path: &str, problem: impl ToString) -> ConfigError {
    ConfigError { path: path.to_owned(), problem: problem.to_string() }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct ImageCommand {
    pub(super) entrypoint: Vec<String>,
    pub(super) cmd: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum NodeEvents {
    Off,
    #[default]
    OnWorkflow,
    OnPod,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    executor: Container,
    main_container: Option<Container>,
    pub artifact_repository: ArtifactRepository,
    /// `links`, `columns` and `navColor`, which only the server uses.
    pub pages: Map<String, Value>,
    pub metrics: MetricsConfig,
    pub(super) images: BTreeMap<String, ImageCommand>,
    pub(super) instance_id: Option<String>,
    pub(super) namespace: Option<String>,
    pub(super) node_events: NodeEvents,
    pub(super) mutes_workflow_events: bool,
    pub(super) persistence: Option<Persistence>,
    pub(super) commons: CommonLimits,
    pub(super) defaults: Option<Box<Workflow>>,
    pub(super) referencing: Option<Referencing>,
    max_restarts: i32,
    pub(super) clean_up: clean_up::CleanUp,
    /// What has no effect.
    pub warnings: Vec<String>,
}

impl Config {
    pub fn parse(config_map: &Object) -> Result<Self, ConfigError> {
        let mut config = Self::default();
        let mut unbuilt = Vec::new();
        for (key, value) in settings(config_map)?.into_iter().filter(|(_, value)| !value.is_null()) {
            if unbuilt::CONFIG_KEYS.contains(&key.as_str()) {
                unbuilt.push(key);
            } else {
                config.set(&key, value)?;
            }
        }
        config.warnings.extend(unbuilt::warning(&unbuilt));
        Ok(config)
    }

    pub(super) fn for_pods(&self, settings: &Settings, artifact_repository: ArtifactLocation) -> PodConfig {
        let mut executor = self.executor.clone();
        executor.image = settings.executor_image.clone().or(executor.image).or(PodConfig::default().executor.image);
        executor.image_pull_policy = settings.executor_image_pull_policy.clone().or(executor.image_pull_policy);
        let (main_container, instance_id) = (self.main_container.clone(), settings.instance_id.clone());
        PodConfig {
            executor,
            main_container,
            artifact_repository,
            instance_id,
            launcher: true,
            max_restarts: self.max_restarts,
        }
    }

    pub(super) fn depot(&self, settings: &Settings) -> Option<Depot> {
        Some(self.persistence.as_ref()?.depot(&settings.config_map.namespace, settings.instance_id.as_deref()))
    }

    fn set(&mut self, key: &str, value: Value) -> Result<(), ConfigError> {
        match key {
            "links" | "columns" | "navColor" => drop(self.pages.insert(key.to_owned(), value)),
            "executor" => {
                self.executor = self.container(key, value)?;
                let given = object(key, self.executor.to_json())?;
                let unused = given.keys().filter(|field| !EXECUTOR_FIELDS.contains(&field.as_str()));
                self.warnings.extend(unused.map(|field| format!("executor.{field} has no effect")));
            }
            "mainContainer" => self.main_container = Some(self.container(key, value)?),
            "artifactRepository" => self.set_repository(key, value)?,
            // The server reads it, and says what is wrong with it.
            "sso" => {}
            "podGCDeleteDelayDuration" => self.set_pod_delay(key, &value)?,
            "podGCGracePeriodSeconds" => self.check_pod_grace(key, &value)?,
            "retentionPolicy" => self.set_retention(key, value)?,
            "instanceID" => self.instance_id = text(key, value)?,
            "namespace" => self.namespace = text(key, value)?,
            "persistence" => self.persistence = self.persistence(value)?,
            "metricsConfig" => self.set_metrics(key, value)?,
            "telemetryConfig" => self.warnings.push(format!("{key} has no effect: see metricsConfig")),
            "workflowDefaults" => self.set_defaults(key, value)?,
            "workflowRestrictions" => self.set_restrictions(key, value)?,
            "failedPodRestart" => self.set_restarts(key, value)?,
            "images" => {
                for (image, value) in object(key, value)? {
                    let path = format!("images[{image:?}]");
                    let [entrypoint, cmd] = self.fields(&path, value, ["entrypoint", "cmd"])?;
                    let command = ImageCommand { entrypoint: words(&path, entrypoint)?, cmd: words(&path, cmd)? };
                    self.images.insert(image, command);
                }
            }
            "nodeEvents" => {
                let [enabled, as_pod] = self.fields(key, value, ["enabled", "sendAsPod"])?;
                self.node_events = match (flag(key, &enabled)?, flag(key, &as_pod)?) {
                    (Some(false), _) => NodeEvents::Off,
                    (_, Some(true)) => NodeEvents::OnPod,
                    _ => NodeEvents::OnWorkflow,
                };
            }
            "workflowEvents" => {
                let [enabled] = self.fields(key, value, ["enabled"])?;
                self.mutes_workflow_events = flag(key, &enabled)? == Some(false);
            }
            _ if commons::KEYS.contains(&key) => self.set_common(key, value)?,
            _ => self.warnings.push(format!("unknown key {key}")),
        }
        Ok(())
    }

    fn set_repository(&mut self, path: &str, value: Value) -> Result<(), ConfigError> {
        self.artifact_repository = self.typed(path, value)?;
        let ArtifactRepository { hdfs, oss, plugin, .. } = &self.artifact_repository;
        let stores = [("hdfs", hdfs.is_some()), ("oss", oss.is_some()), ("plugin", plugin.is_some())];
        for (store, _) in stores.into_iter().filter(|(_, is_given)| *is_given) {
            self.warnings.push(format!("{path}.{store} is not built yet, so a step that uses it fails"));
        }
        Ok(())
    }

    /// The values of these fields of an object. Any other is warned about.
    fn fields<const N: usize>(&mut self, path: &str, value: Value, of: [&str; N]) -> Result<[Value; N], ConfigError> {
        let mut given = object(path, value)?;
        let known = of.map(|name| {
            let spelling = given.keys().find(|key| key.eq_ignore_ascii_case(name)).cloned();
            spelling.and_then(|key| given.remove(&key)).unwrap_or_default()
        });
        self.warnings.extend(given.keys().map(|key| format!("unknown key {path}.{key}")));
        Ok(known)
    }

    fn typed<T: Json>(&mut self, path: &str, value: Value) -> Result<T, ConfigError> {
        let (read, unknown) = T::from_json_with_unknown(value).map_err(|error| invalid(path, error))?;
        self.warnings.extend(unknown.iter().map(|inner| format!("unknown key {path}.{inner}")));
        Ok(read)
    }

    /// Refuses what would make the API server refuse every pod.
    fn container(&mut self, path: &str, value: Value) -> Result<Container, ConfigError> {
        let container: Container = self.typed(path, value)?;
        let policy = container.image_pull_policy.as_deref().filter(|it| !it.is_empty() && !it.contains("{{"));
        if let Some(policy) = policy.filter(|policy| !PULL_POLICIES.contains(policy)) {
            let problem = format!("{policy:?} is not one of {}", PULL_POLICIES.join(", "));
            return Err(invalid(&format!("{path}.imagePullPolicy"), problem));
        }
        let resources = container.resources.clone().unwrap_or_default();
        let amounts = |side: &str, given: Option<BTreeMap<String, tiphys_api::k8s::Quantity>>| {
            let parsed = given.into_iter().flatten().map(|(resource, amount)| {
                let path = format!("{path}.resources.{side}.{resource}");
                match quantity::parse(&amount.0).map_err(|error| invalid(&path, error))? {
                    amount if amount.millis() < 0 => Err(invalid(&path, format!("{amount} is negative"))),
                    amount => Ok((resource, amount)),
                }
            });
            parsed.collect::<Result<BTreeMap<_, _>, _>>()
        };
        let limits = amounts("limits", resources.limits)?;
        for (resource, request) in amounts("requests", resources.requests)? {
            if let Some(limit) = limits.get(&resource).filter(|&&limit| request > limit) {
                let path = format!("{path}.resources.requests.{resource}");
                return Err(invalid(&path, format!("{request} is over the limit of {limit}")));
            }
        }
        Ok(container)
    }
}

fn settings(config_map: &Object) -> Result<Map<String, Value>, ConfigError> {
    let data = object("data", config_map.field("data").map_err(|why| invalid("data", why))?)?;
    let yaml = |key: &str, text: &Value| {
        manifest::parse_value(text.as_str().unwrap_or_default()).map_err(|error| invalid(key, error))
    };
    match data.get(WHOLE) {
        Some(_) if data.len() > 1 => Err(invalid(WHOLE, "a ConfigMap with this key can have no other")),
        Some(whole) => object(WHOLE, yaml(WHOLE, whole)?),
        None => data.iter().map(|(key, text)| Ok((key.clone(), yaml(key, text)?))).collect(),
    }
}

fn object(path: &str, value: Value) -> Result<Map<String, Value>, ConfigError> {
    match value {
        Value::Object(fields) => Ok(fields),
        Value::Null => Ok(Map::new()),
        other => Err(invalid(path, format!("expected an object, found {other}"))),
    }
}

fn text(path: &str, value: Value) -> Result<Option<String>, ConfigError> {
    match value {
        Value::String(text) => Ok(Some(text).filter(|text| !text.is_empty())),
        Value::Number(_) | Value::Bool(_) => Ok(Some(value.to_string())),
        other => Err(invalid(path, format!("expected text, found {other}"))),
    }
}

fn flag(path: &str, value: &Value) -> Result<Option<bool>, ConfigError> {
    match value {
        Value::Null | Value::Bool(_) => Ok(value.as_bool()),
        other => Err(invalid(path, format!("expected true or false, found {other}"))),
    }
}

fn words(path: &str, value: Value) -> Result<Vec<String>, ConfigError> {
    match value {
        Value::Array(words) => words.into_iter().map(|word| Ok(text(path, word)?.unwrap_or_default())).collect(),
        Value::Null => Ok(Vec::new()),
        other => Err(invalid(path, format!("expected a list, found {other}"))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(data: &Value) -> Result<Config, String> {
        Config::parse(&Object::parse(&json!({"data": data}).to_string()).unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn one_key_and_separate_keys_mean_the_same() {
        let whole =
            parse(&json!({"config": "instanceID: a\nexecutor:\n  image: e\nimages: {i: {cmd: [sh]}}"})).unwrap();
        let apart = parse(&json!({"instanceID": "a", "executor": "image: e\n", "images": "i: {cmd: [sh]}"})).unwrap();
        assert_eq!(whole, apart);
        assert_eq!((whole.executor.image.as_deref(), &whole.images["i"].cmd[..]), (Some("e"), &["sh".to_owned()][..]));
        assert_eq!(parse(&json!({"config": ""})), parse(&Value::Null));
    }

    #[test]
    fn what_would_break_every_pod_is_refused_by_its_path() {
        let cases = [
            (
                json!({"executor": "resources: {requests: {memory: 512Mi}, limits: {memory: 128Mi}}"}),
                "executor.resources.requests.memory: 512Mi is over the limit of 128Mi",
            ),
            (json!({"mainContainer": "resources: {limits: {cpu: lots}}"}), "mainContainer"),
            (json!({"mainContainer": "imagePullPolicy: Sometimes"}), "mainContainer.imagePullPolicy: \"Sometimes\""),
            (json!({"executor": "a: [b"}), "executor: "),
            (json!({"nodeEvents": "enabled: 3"}), "nodeEvents: expected true or false"),
            (json!({"config": "", "executor": ""}), "config: a ConfigMap with this key can have no other"),
        ];
        for (data, start) in cases {
            let error = parse(&data).unwrap_err();
            assert!(error.starts_with(start), "{error}");
        }
    }

    #[test]
    fn what_has_no_effect_is_named() {
        let data =
            json!({"exeutor": "{}", "executor": "{resorces: {}, workingDir: /}", "kubeConfig": "{}", "links": "[]"});
        let expected = [
            "unknown key executor.resorces",
            "executor.workingDir has no effect",
            "unknown key exeutor",
            "not built yet, so without effect: kubeConfig",
        ];
        assert_eq!(parse(&data).unwrap().warnings, expected);
    }

    #[test]
    fn a_restriction_that_is_not_understood_is_an_error() {
        for text in ["templateReferencing: strict", "templateReferences: Strict"] {
            assert!(parse(&json!({"workflowRestrictions": text})).unwrap_err().starts_with("workflowRestrictions."));
        }
        assert_eq!(parse(&json!({"workflowRestrictions": "templateReferencing: ''"})).unwrap().referencing, None);
    }
}
