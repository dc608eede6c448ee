//! The patch that a client-side apply sends: all that the manifest says, and the removal of what it no longer says.

use serde_json::{Map, Value, json};

use super::discovery::{items, text};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Records the manifest in its own annotation, as kubectl does, so that either can apply after the other.
pub(super) fn stamp(object: &mut Value) {
    let mut annotations = object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.remove(LAST_APPLIED);
    object["metadata"]["annotations"] = annotations.clone().into();
    annotations.insert(LAST_APPLIED.into(), format!("{object}\n").into());
    object["metadata"]["annotations"] = annotations.into();
}

pub(super) fn last_applied(live: &Value) -> Value {
    serde_json::from_str(text(&live["metadata"]["annotations"][LAST_APPLIED])).unwrap_or_default()
}

/// Whether `live` has all that `wanted` says, so that applying it needs no write, nor the right to one.
pub(super) fn is_within(wanted: &Value, live: &Value) -> bool {
    match (wanted, live) {
        (Value::Object(fields), _) => fields.iter().all(|(field, value)| is_within(value, &live[field])),
        (Value::Array(wanted), Value::Array(live)) => {
            wanted.len() == live.len() && wanted.iter().zip(live).all(|(wanted, live)| is_within(wanted, live))
        }
        _ => wanted == live,
    }
}

/// The patch for a custom resource, whose lists are replaced whole.
pub(super) fn merge_patch(before: &Value, after: &Value) -> Value {
    Differ { strategic_for: None }.patch(before, after)
}

/// The patch for a built-in kind, some of whose lists merge item by item.
pub(super) fn strategic_patch(before: &Value, after: &Value) -> Value {
    let mut patch = Differ { strategic_for: Some(text(&after["kind"])) }.patch(before, after);
    // The server's default `rollingUpdate` is in no manifest, and is not allowed beside another type.
    if after["kind"] == "Deployment"
        && let Some(Value::Object(strategy)) = patch.pointer_mut("/spec/strategy")
        && strategy.get("type").is_some_and(|kind| kind == "Recreate")
    {
        strategy.entry("rollingUpdate").or_insert(Value::Null);
    }
    patch
}

struct Differ<'a> {
    /// The object's kind, if the patch is strategic.
    strategic_for: Option<&'a str>,
}

impl Differ<'_> {
    fn patch(&self, before: &Value, after: &Value) -> Value {
        let (Value::Object(before), Value::Object(after)) = (before, after) else { return after.clone() };
        let mut patch = Map::new();
        for (field, old) in before.iter().filter(|(field, _)| !after.contains_key(*field)) {
            // Others write labels and annotations too, and theirs stay.
            let is_shared = matches!(field.as_str(), "labels" | "annotations") && old.is_object();
            patch.insert(field.clone(), if is_shared { self.patch(old, &json!({})) } else { Value::Null });
        }
        for (field, new) in after {
            let old = before.get(field).unwrap_or(&Value::Null);
            if field == "finalizers" && self.strategic_for.is_some() {
                let gone = Vec::from_iter(items(old).filter(|item| !items(new).any(|kept| kept == *item)).cloned());
                patch.extend((!gone.is_empty()).then(|| ("$deleteFromPrimitiveList/finalizers".into(), gone.into())));
            }
            let value = match self.merge_key(field, old) {
                Some(key) if new.is_array() => self.list_patch(key, old, new),
                _ => self.patch(old, new),
            };
            patch.insert(field.clone(), value);
        }
        patch.into()
    }

    fn list_patch(&self, key: &str, before: &Value, after: &Value) -> Value {
        let twin = |list, item: &Value| items(list).find(|other| other[key] == item[key]);
        let kept = items(after).map(|new| self.patch(twin(before, new).unwrap_or(&Value::Null), new));
        let gone = items(before).filter(|old| twin(after, old).is_none());
        kept.chain(gone.map(|old| json!({"$patch": "delete", key: old[key]}))).collect()
    }

    /// The field by which Kubernetes matches the items of a list, for the lists that manifests set.
    fn merge_key(&self, field: &str, list: &Value) -> Option<&'static str> {
        let key = match (field, self.strategic_for?) {
            ("ports", "Service") => "port",
            ("ports", _) => "containerPort",
            ("containers" | "initContainers" | "env" | "volumes" | "resourceClaims" | "schedulingGates", _)
            | ("webhooks" | "matchConditions", _)
            | ("secrets", "ServiceAccount") => "name",
            ("imagePullSecrets", kind) if kind != "ServiceAccount" => "name",
            ("volumeMounts", _) => "mountPath",
            ("volumeDevices", _) => "devicePath",
            ("hostAliases", _) => "ip",
            ("topologySpreadConstraints", _) => "topologyKey",
            ("ownerReferences", _) => "uid",
            _ => return None,
        };
        items(list).all(|item| !item[key].is_null()).then_some(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_manifest_no_longer_says_is_removed() {
        let before =
            json!({"labels": {"a": "1"}, "old": 1, "env": [{"name": "x", "value": "1"}, {"name": "y"}], "args": [1]});
        let after = json!({"env": [{"name": "x"}], "args": [2]});
        let mut expected = json!({"labels": {"a": null}, "old": null, "env": [{"name": "x"}], "args": [2]});
        assert_eq!(merge_patch(&before, &after), expected);
        expected["env"] = json!([{"name": "x", "value": null}, {"name": "y", "$patch": "delete"}]);
        assert_eq!(strategic_patch(&before, &after), expected);
    }

    #[test]
    fn a_stamp_does_not_hold_an_earlier_one() {
        let mut object = json!({"metadata": {"annotations": {LAST_APPLIED: "earlier", "a": "1"}}});
        stamp(&mut object);
        assert_eq!(last_applied(&object), json!({"metadata": {"annotations": {"a": "1"}}}));
    }
}
