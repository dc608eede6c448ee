//! Proof that the types cover Argo's schemas: a value with every field survives decoding and encoding.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use tiphys_api::cd::{AppProject, Application, ApplicationSet};
use tiphys_api::json::{FieldProblemKind, Json};
use tiphys_api::workflow::*;
use tiphys_api::{FieldPath, Segment, names};

use crate::corpus;

const PREFIX: &str = "io.argoproj.workflow.v1alpha1.";

/// Builds values in which every property of a schema is set to something other than its zero value.
struct Filler<'a> {
    definitions: &'a Value,
    open: Vec<&'a str>,
    visited: BTreeSet<&'a str>,
}

impl<'a> Filler<'a> {
    fn new(definitions: &'a Value) -> Self {
        Self { definitions, open: Vec::new(), visited: BTreeSet::new() }
    }

    fn definition(&mut self, name: &'a str, field: &str) -> Value {
        if self.open.contains(&name) {
            return json!({"name": "a template inside itself"});
        }
        self.visited.insert(name);
        self.open.push(name);
        let value = match name.rsplit('.').next() {
            Some("Quantity") => json!("250m"),
            _ => self.fill(&self.definitions[name], field),
        };
        self.open.pop();
        value
    }

    fn fill(&mut self, schema: &'a Value, field: &str) -> Value {
        if let Some(reference) = schema["$ref"].as_str() {
            return self.definition(reference.trim_start_matches("#/definitions/"), field);
        }
        if let Some(choices) = schema["enum"].as_array() {
            return choices.last().unwrap().clone();
        }
        match (schema["type"].as_str(), schema["format"].as_str()) {
            _ if schema["x-kubernetes-int-or-string"] == true => json!("7"),
            (Some("string"), Some("date-time")) => json!("2024-02-29T12:00:00Z"),
            (Some("string"), Some("byte")) => json!("Ynl0ZXM="),
            (Some("string"), _) if field == "progress" => json!("1/2"),
            (Some("string"), _) => json!(format!("some {field}")),
            (Some("boolean"), _) => json!(true),
            (Some("integer" | "number"), _) => json!(7),
            (Some("array"), _) => json!([self.fill(&schema["items"], field)]),
            _ if schema["additionalProperties"].is_object() => {
                json!({"key": self.fill(&schema["additionalProperties"], "entry")})
            }
            // WorkflowTaskSet's CRD shows a group of steps as Go's wrapper struct, which Argo neither reads nor writes.
            (Some("object"), _) if field == "steps" => self.fill(&schema["properties"]["steps"], field),
            // The CRDs leave these three without a schema.
            _ if field == "plugin" && schema["properties"].is_null() => json!({"hello": {"any": [1]}}),
            (None, _) if field == "withItems" => json!([{"any": 1}]),
            _ if field == "storedTemplates" && schema["additionalProperties"].is_null() => {
                json!({"key": {"name": "a"}})
            }
            _ => {
                let properties = schema["properties"].as_object().into_iter().flatten();
                let mut object: Map<_, _> = properties.map(|(key, of)| (key.clone(), self.fill(of, key))).collect();
                if field == "volumeClaimTemplates" && !object.is_empty() {
                    object
                        .extend([("apiVersion".into(), "v1".into()), ("kind".into(), "PersistentVolumeClaim".into())]);
                }
                object.into()
            }
        }
    }
}

fn at<'a>(value: &'a mut Value, path: &FieldPath) -> &'a mut Value {
    path.segments().iter().fold(value, |value, segment| match segment {
        Segment::Key(key) => &mut value[key],
        Segment::Index(index) => &mut value[index],
    })
}

fn differences(path: &FieldPath, given: &Value, written: &Value) -> Vec<String> {
    match given {
        _ if given == written => Vec::new(),
        Value::Object(fields) if written.is_object() => {
            fields.iter().flat_map(|(key, value)| differences(&path.key(key), value, &written[key])).collect()
        }
        Value::Array(items) if written.is_array() => differences(&path.index(0), &items[0], &written[0]),
        _ => vec![format!("{path}: {given} became {written}")],
    }
}

fn assert_survives<T: Json>(mut value: Value) {
    // The schemas call most closed sets plain strings.
    for problem in T::from_json_with_problems(value.clone()).1 {
        if let FieldProblemKind::UnknownChoice { allowed, found, .. } = problem.kind
            && found.starts_with("some ")
        {
            *at(&mut value, &problem.path) = (*allowed.last().unwrap()).into();
        }
    }
    let (decoded, problems) = T::from_json_with_problems(value.clone());
    assert_eq!(problems.iter().map(ToString::to_string).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(differences(&FieldPath::root(), &value, &decoded.to_json()), [""; 0]);
}

fn assert_resource_survives(kind: &str, mut value: Value) {
    value["apiVersion"] = names::API_VERSION.into();
    value["kind"] = kind.into();
    match kind {
        Workflow::KIND => assert_survives::<Workflow>(value),
        WorkflowTemplate::KIND => assert_survives::<WorkflowTemplate>(value),
        ClusterWorkflowTemplate::KIND => assert_survives::<ClusterWorkflowTemplate>(value),
        CronWorkflow::KIND => assert_survives::<CronWorkflow>(value),
        WorkflowEventBinding::KIND => assert_survives::<WorkflowEventBinding>(value),
        WorkflowTaskResult::KIND => assert_survives::<WorkflowTaskResult>(value),
        WorkflowTaskSet::KIND => assert_survives::<WorkflowTaskSet>(value),
        WorkflowArtifactGcTask::KIND => assert_survives::<WorkflowArtifactGcTask>(value),
        Application::KIND => assert_survives::<Application>(value),
        ApplicationSet::KIND => assert_survives::<ApplicationSet>(value),
        AppProject::KIND => assert_survives::<AppProject>(value),
        _ => panic!("{kind} has no type"),
    }
}

/// The definitions that belong to the server's REST API, and are part of no resource.
fn is_rest_message(name: &str) -> bool {
    ["Request", "Response", "List", "WatchEvent"].iter().any(|suffix| name.ends_with(suffix))
        || ["Column", "LabelKeys", "LabelValues", "Link", "LogEntry", "SubmitOpts", "Version"].contains(&name)
}

#[test]
fn every_field_of_the_json_schema_survives() {
    let Some(path) = corpus::find("schema.json") else { return };
    let schema: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let definitions = schema["definitions"].as_object().unwrap();
    let mut filler = Filler::new(&schema["definitions"]);
    for resource in schema["oneOf"].as_array().unwrap() {
        let kind = resource["$ref"].as_str().unwrap().rsplit('.').next().unwrap();
        assert_resource_survives(kind, filler.fill(resource, ""));
    }

    let unvisited = definitions.keys().filter(|name| !filler.visited.contains(name.as_str()));
    let missed: Vec<_> =
        unvisited.filter_map(|name| name.strip_prefix(PREFIX)).filter(|name| !is_rest_message(name)).collect();
    assert_eq!(missed, [""; 0]);
}

#[test]
fn every_field_of_the_crds_survives() {
    let Some(folder) = corpus::find("crds-full") else { return };
    let crds = corpus::documents(&folder);
    assert_eq!(crds.len(), 8);
    for (_, crd) in crds {
        let spec = &crd.to_value()["spec"];
        let value = Filler::new(&Value::Null).fill(&spec["versions"][0]["schema"]["openAPIV3Schema"], "");
        assert_resource_survives(spec["names"]["kind"].as_str().unwrap(), value);
    }
}

#[test]
fn every_field_of_argo_cds_crds_survives() {
    for crd in corpus::argo_cd_crds() {
        let value = Filler::new(&Value::Null).fill(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], "");
        assert_resource_survives(crd["spec"]["names"]["kind"].as_str().unwrap(), value);
    }
}

/// Every object and list of a schema, and in them only the fields that have no zero value for us to write.
fn hollow(schema: &Value, field: &str) -> Option<Value> {
    match schema["type"].as_str() {
        Some("array") => Some(hollow(&schema["items"], "").into_iter().collect()),
        Some("object") => {
            let properties = schema["properties"].as_object().into_iter().flatten();
            let mut object: Map<_, _> =
                properties.filter_map(|(key, of)| Some((key.clone(), hollow(of, key)?))).collect();
            if field == "sync" && schema["properties"]["status"].is_object() {
                object.insert("status".into(), "Unknown".into());
            }
            Some(object.into())
        }
        _ => (schema["format"] == "date-time").then(|| json!("2024-02-29T12:00:00Z")),
    }
}

fn missing_fields(path: &FieldPath, schema: &Value, value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| missing_fields(path, &schema["items"], item)).collect(),
        Value::Object(fields) => {
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let missing = required.filter(|key| value[key].is_null()).map(|key| path.key(key).to_string());
            let below = |(key, value): (&String, _)| missing_fields(&path.key(key), &schema["properties"][key], value);
            missing.chain(fields.iter().flat_map(below)).collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn what_argo_cds_crds_require_is_written_even_when_empty() {
    for crd in corpus::argo_cd_crds() {
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let given = hollow(schema, "").unwrap();
        let written = match crd["spec"]["names"]["kind"].as_str().unwrap() {
            Application::KIND => Application::from_json(given).unwrap().to_json(),
            ApplicationSet::KIND => ApplicationSet::from_json(given).unwrap().to_json(),
            _ => AppProject::from_json(given).unwrap().to_json(),
        };
        assert_eq!(missing_fields(&FieldPath::root(), schema, &written), [""; 0]);
    }
}
