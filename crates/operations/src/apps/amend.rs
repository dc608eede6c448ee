//! Patches of an Application, which may change only what its owner writes.

use json_patch::{Patch, PatchOperation};
use serde_json::Value;
use tiphys_api::cd::Application;
use tiphys_api::json::Json;

use super::{Error, PatchKind};

const MAX_OPERATIONS: usize = 200;
const MAX_DEPTH: usize = 100;
/// More than the API server would store. Each `copy` can double a document.
const MAX_COPIED_BYTES: usize = 3 << 20;

/// Takes the spec, labels, annotations and finalizers of `from`, and nothing else.
pub(super) fn adopt(app: &mut Application, from: &Application) {
    let (own, given) = (&mut app.metadata, from.metadata.clone());
    (own.labels, own.annotations, own.finalizers) = (given.labels, given.annotations, given.finalizers);
    app.spec.clone_from(&from.spec);
}

pub(super) fn patch(app: &mut Application, kind: PatchKind, patch: &Value) -> Result<(), Error> {
    let mut document = app.to_json();
    match kind {
        PatchKind::Merge => json_patch::merge(&mut document, patch),
        PatchKind::Json => apply_operations(&mut document, patch)?,
        PatchKind::Strategic => return Err(invalid("an Application takes only the types json and merge")),
    }
    let (patched, unknown) = Application::from_json_with_unknown(document).map_err(invalid)?;
    if let Some(path) = unknown.first() {
        return Err(invalid(format_args!("{path} is not a field of an Application")));
    }
    adopt(app, &patched);
    let rest = "it may change only the spec, labels, annotations and finalizers; a sync has a method of its own";
    if *app == patched { Ok(()) } else { Err(invalid(rest)) }
}

fn apply_operations(document: &mut Value, patch: &Value) -> Result<(), Error> {
    let Patch(operations) = serde_json::from_value(patch.clone()).map_err(invalid)?;
    if operations.len() > MAX_OPERATIONS {
        return Err(invalid(format_args!("it has more than the limit of {MAX_OPERATIONS} operations")));
    }
    let mut copied = 0;
    for operation in operations {
        let from = match &operation {
            PatchOperation::Copy(copy) => document.pointer(copy.from.as_str()),
            _ => None,
        };
        copied += from.map_or(0, |value| value.to_string().len());
        if copied > MAX_COPIED_BYTES {
            return Err(invalid(format_args!("it copies more than the limit of {MAX_COPIED_BYTES} bytes")));
        }
        json_patch::patch(document, &[operation]).map_err(invalid)?;
        // Each operation can add as many levels as the patch itself has.
        if is_deeper(document, MAX_DEPTH) {
            return Err(invalid(format_args!("it nests deeper than the limit of {MAX_DEPTH} levels")));
        }
    }
    Ok(())
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    let is_too_deep = |inner| levels == 0 || is_deeper(inner, levels - 1);
    match value {
        Value::Array(items) => items.iter().any(is_too_deep),
        Value::Object(fields) => fields.values().any(is_too_deep),
        _ => false,
    }
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the patch cannot be applied: {cause}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn patched(kind: PatchKind, change: &Value) -> Result<Value, String> {
        let mut app =
            Application::from_json(json!({"spec": {"source": {"helm": {"valuesObject": {"a": [1]}}}}})).unwrap();
        patch(&mut app, kind, change).map(|()| app.to_json()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_patch_changes_the_spec_and_nothing_that_is_not_the_owners() {
        let path = json!([{"op": "add", "path": "/spec/source/path", "value": "web"}]);
        assert_eq!(patched(PatchKind::Json, &path).unwrap()["spec"]["source"]["path"], "web");
        for other in [json!({"operation": {"sync": {}}}), json!({"status": {"sync": {"status": "Synced"}}})] {
            assert!(patched(PatchKind::Merge, &other).unwrap_err().contains("may change only the spec"));
        }
        assert!(patched(PatchKind::Merge, &json!({"spec": {"projet": "a"}})).unwrap_err().contains("spec.projet"));
    }

    #[test]
    fn a_patch_cannot_grow_without_bound() {
        let list = "/spec/source/helm/valuesObject/a";
        let doubling = vec![json!({"op": "copy", "from": list, "path": format!("{list}/-")}); 60];
        assert!(patched(PatchKind::Json, &doubling.into()).unwrap_err().contains("copies more than the limit"));
        let add = |depth| json!({"op": "add", "path": format!("{list}{}", "/0".repeat(depth)), "value": []});
        assert!(patched(PatchKind::Json, &(0..200).map(add).collect()).unwrap_err().contains("nests deeper"));
    }
}
