//! The resources that a manifest names.

use serde_json::Value;
use tiphys_workflow::Reach;

use super::resource::Kind;

/// Adds the kind and name of each template, ConfigMap and Secret that `value` refers to. A name may hold tags.
pub(crate) fn collect(value: &Value, found: &mut Vec<(Kind, String)>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, found)),
        Value::Object(fields) => {
            for (field, inner) in fields {
                let name = inner.get("name").or(inner.get("secretName")).and_then(Value::as_str);
                found.extend(name.and_then(|name| Some((kind_named_by(field, inner)?, name.to_owned()))));
                collect(inner, found);
            }
        }
        _ => {}
    }
}

/// Kubernetes and Argo name such fields alike: `configMapKeyRef`, `secretRef`, `accessKeySecret` and so on.
fn kind_named_by(field: &str, reference: &Value) -> Option<Kind> {
    if matches!(field, "templateRef" | "workflowTemplateRef") {
        Some(Kind::Template(Reach::of(reference["clusterScope"] == true)))
    } else if field.starts_with("configMap") || field.ends_with("ConfigMap") {
        Some(Kind::ConfigMap)
    } else {
        (field.starts_with("secret") || field.ends_with("Secret")).then_some(Kind::Secret)
    }
}
