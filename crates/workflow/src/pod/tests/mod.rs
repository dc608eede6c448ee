mod assess;
mod build;
mod launcher;
mod patch;

use std::fmt::Debug;

use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::k8s::{ObjectMeta, Volume};
use tiphys_api::manifest::parse_value;
use tiphys_api::workflow::{Template, WorkflowSpec};
use tiphys_template::{Evaluator, Strictness, Variables};

use super::{PodConfig, PodRequest};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn yaml(text: &str) -> Value {
    parse_value(text).unwrap()
}

fn typed<T: Json + Debug>(text: &str) -> T {
    let (value, unknown) = T::from_json_with_unknown(yaml(text)).unwrap();
    assert_eq!(unknown, []);
    value
}

#[derive(Default)]
struct Case {
    spec: WorkflowSpec,
    template: Template,
    boundary: Option<Template>,
    claims: Vec<Volume>,
    config: PodConfig,
    deadline: Option<Timestamp>,
    on_exit: bool,
}

/// A built pod as JSON.
#[derive(Debug)]
struct Outcome {
    pod: Value,
    warnings: Vec<String>,
    substitutions: usize,
}

impl Case {
    fn new(spec: &str, template: &str) -> Self {
        Self { spec: typed(spec), template: typed(template), ..Self::default() }
    }

    /// `{{workflow.parameters.p}}` is `64`.
    fn build(&self) -> Result<Outcome, String> {
        let workflow: ObjectMeta = typed("{name: wf, namespace: ns, uid: u-1}");
        let request = PodRequest {
            workflow: &workflow,
            spec: &self.spec,
            template: &self.template,
            boundary: self.boundary.as_ref(),
            node_id: "wf-1",
            node_name: "wf.step",
            pod_name: "wf-t-1",
            deadline: self.deadline,
            now: NOW,
            on_exit: self.on_exit,
            capture_result: true,
            claims: &self.claims,
            config: &self.config,
        };
        let mut scope = Variables::new();
        for (name, value) in [("workflow.name", "wf"), ("pod.name", "wf-t-1"), ("workflow.parameters.p", "64")] {
            scope.set(name, value);
        }
        let mut substitutions = 0;
        let built = super::build(&request, &mut |value| {
            substitutions += 1;
            let strictness = Strictness::Require(&["inputs", "workflow"]);
            Evaluator::new().substitute_json(value, &scope, strictness).map_err(|error| error.to_string())
        });
        let built = built.map_err(|error| error.to_string())?;
        Ok(Outcome { pod: built.pod.to_json(), warnings: built.warnings, substitutions })
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Outcome {
    /// The names in a list of the pod's spec.
    fn names(&self, list: &str) -> Vec<&str> {
        items(&self.pod["spec"][list]).map(|item| item["name"].as_str().unwrap()).collect()
    }

    /// A container or volume.
    fn named(&self, name: &str) -> &Value {
        let mut all =
            ["initContainers", "containers", "volumes"].into_iter().flat_map(|list| items(&self.pod["spec"][list]));
        all.find(|item| item["name"] == name).unwrap()
    }

    fn env(&self, container: &str, name: &str) -> Option<&str> {
        items(&self.named(container)["env"]).find(|variable| variable["name"] == name)?["value"].as_str()
    }

    fn mounts(&self, container: &str) -> Vec<&str> {
        items(&self.named(container)["volumeMounts"]).map(|mount| mount["mountPath"].as_str().unwrap()).collect()
    }

    /// The template as the executor gets it.
    fn task(&self) -> Value {
        serde_json::from_str(self.env("init", "ARGO_TEMPLATE").unwrap()).unwrap()
    }
}
