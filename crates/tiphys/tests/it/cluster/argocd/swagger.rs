//! Holds replies to Argo CD's swagger file.

use std::fs;
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::repository;

/// The file describes their protobuf form, which Argo CD's own JSON does not have either.
const FREE_FORM: [&str; 4] = ["intstrIntOrString", "runtimeRawExtension", "v1JSON", "v1MicroTime"];

pub(super) static SWAGGER: LazyLock<Option<Value>> = LazyLock::new(|| {
    let Ok(text) = fs::read_to_string(repository().join("../shared/corpus/argocd/swagger.json")) else {
        eprintln!("skipped: the comparison with Argo CD's swagger file, which is not in ../shared");
        return None;
    };
    Some(serde_json::from_str(&text).expect("it is JSON"))
});

/// Each line of `text` must have the types of the route's schema, and no field that it lacks.
#[track_caller]
pub(super) fn check(method: &str, url: &str, status: u16, text: &str) {
    let Some(swagger) = &*SWAGGER else { return };
    let (method, segments) = (method.to_lowercase(), Vec::from_iter(url.split('?').next().unwrap_or(url).split('/')));
    let is_meant = |(path, methods): &(&String, &Value)| {
        let fits = |(pattern, segment): (&str, &&str)| pattern.starts_with('{') || pattern == *segment;
        methods[&method].is_object()
            && path.split('/').count() == segments.len()
            && path.split('/').zip(&segments).all(fits)
    };
    let routes = swagger["paths"].as_object().into_iter().flatten().filter(is_meant);
    let (_, methods) = routes.min_by_key(|(path, _)| path.matches('{').count()).expect("the file has the route");
    let schema = &methods[&method]["responses"][if status == 200 { "200" } else { "default" }]["schema"];
    let mut faults = Vec::new();
    for line in text.lines() {
        compare(&swagger["definitions"], schema, &serde_json::from_str(line).expect("JSON"), "", &mut faults);
    }
    assert!(faults.is_empty(), "{method} {url}: {faults:#?}");
}

fn field<'a>(definitions: &'a Value, schema: &'a Value, name: &str) -> Option<&'a Value> {
    let own = [&schema["properties"][name], &schema["additionalProperties"]].into_iter().find(|it| it.is_object());
    let mut inherited = schema["allOf"].as_array().into_iter().flatten().filter_map(referred);
    own.or_else(|| inherited.find_map(|parent| field(definitions, &definitions[parent], name)))
}

fn referred(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

fn compare(definitions: &Value, schema: &Value, value: &Value, path: &str, faults: &mut Vec<String>) {
    if let Some(name) = referred(schema) {
        if !FREE_FORM.contains(&name) {
            compare(definitions, &definitions[name], value, path, faults);
        }
        return;
    }
    match (schema["type"].as_str().unwrap_or("object"), value) {
        ("object", Value::Object(fields)) => {
            for (name, value) in fields {
                let path = format!("{path}.{name}");
                match field(definitions, schema, name) {
                    Some(schema) => compare(definitions, schema, value, &path, faults),
                    // The schema of a resource leaves these two out.
                    None if name == "apiVersion" || name == "kind" => {}
                    None => faults.push(format!("{path} is not declared")),
                }
            }
        }
        ("array", Value::Array(items)) => {
            items.iter().for_each(|item| compare(definitions, &schema["items"], item, &format!("{path}[]"), faults));
        }
        ("string", Value::String(_)) | ("boolean", Value::Bool(_)) | ("integer" | "number", Value::Number(_)) => {}
        (expected, _) => faults.push(format!("{path} is {value}, not of type {expected}")),
    }
}
