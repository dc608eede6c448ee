//! Where two values differ.

use serde_json::Value;
use tiphys_api::FieldPath;

/// The innermost fields that differ. A list whose length differs is one field.
pub(super) fn between(before: &Value, after: &Value) -> Vec<FieldPath> {
    let mut paths = Vec::new();
    collect(before, after, &FieldPath::root(), &mut paths);
    paths
}

fn collect(before: &Value, after: &Value, path: &FieldPath, paths: &mut Vec<FieldPath>) {
    match (before, after) {
        _ if before == after => {}
        (Value::Object(old), Value::Object(new)) => {
            for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))) {
                collect(&before[name], &after[name], &path.key(name), paths);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                collect(old, new, &path.index(index), paths);
            }
        }
        _ => paths.push(path.clone()),
    }
}
