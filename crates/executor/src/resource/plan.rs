//! What a template's manifest and flags ask to act on. Nothing here asks the cluster.

use serde_json::{Value, json};
use tiphys_api::k8s::OwnerReference;
use tiphys_api::manifest;

use super::ResourceError;
use super::discovery::text;
use super::flags::{Action, Options};
use crate::cluster::media;

#[derive(Debug, PartialEq)]
pub(super) enum Subject {
    /// An object of the manifest, which for `patch` is its own patch.
    Object(Value),
    /// An object that the flags name, and the patch for it, if that is the action.
    Named { kind: String, name: String, patch: Value },
    /// All of a kind that match the flags' selectors.
    Selected { kind: String },
}

pub(super) fn subjects(
    options: &Options,
    manifest: &str,
    owner: Option<&OwnerReference>,
) -> Result<Vec<Subject>, ResourceError> {
    let has_manifest = !manifest.trim().is_empty();
    let refuse = |why| Err(ResourceError::Target(why));
    match (options.action, has_manifest, options.words.is_empty()) {
        (_, false, true) => Err(ResourceError::NothingToActOn),
        (Action::Create | Action::Apply | Action::Replace, _, false) => {
            refuse("create, apply and replace take their objects from the manifest, so flags cannot name any")
        }
        (Action::Patch, false, _) => refuse("patch takes its patch from the manifest, which is empty"),
        (Action::Patch, true, true) if options.patch_type == media::JSON_PATCH => {
            refuse("a JSON patch names no object, so the flags must: TYPE NAME")
        }
        (Action::Patch, true, false) => {
            let mut patch = manifest::parse_value(manifest)?;
            add_owner(&mut patch, owner);
            named(options, &patch)
        }
        (Action::Get | Action::Delete, false, false) => named(options, &Value::Null),
        (_, true, true) if !options.has_selector() => objects(manifest, owner),
        (_, true, _) => refuse("objects are named by the manifest or chosen by the flags, and cannot be both"),
    }
}

fn objects(manifest: &str, owner: Option<&OwnerReference>) -> Result<Vec<Subject>, ResourceError> {
    let documents = manifest::parse(manifest).into_result()?;
    if documents.is_empty() {
        return Err(ResourceError::NothingToActOn);
    }
    let subject = |mut object: Value| {
        if let Some(missing) = ["apiVersion", "kind"].into_iter().find(|field| text(&object[field]).is_empty()) {
            return Err(ResourceError::Incomplete(missing));
        }
        if !object["metadata"].is_object() {
            return Err(ResourceError::Incomplete("metadata"));
        }
        add_owner(&mut object, owner);
        Ok(Subject::Object(object))
    };
    documents.iter().map(|document| subject(document.to_value())).collect()
}

fn add_owner(object: &mut Value, owner: Option<&OwnerReference>) {
    let Some((owner, object)) = owner.zip(object.as_object_mut()) else { return };
    let Some(metadata) = object.entry("metadata").or_insert(json!({})).as_object_mut() else { return };
    let reference = json!({
        "apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid,
        "controller": true, "blockOwnerDeletion": true,
    });
    match metadata.entry("ownerReferences").or_insert(Value::Null) {
        Value::Array(owners) => owners.push(reference),
        none => *none = json!([reference]),
    }
}

fn named(options: &Options, patch: &Value) -> Result<Vec<Subject>, ResourceError> {
    let one = |kind: &str, name: &str| Subject::Named { kind: kind.into(), name: name.into(), patch: patch.clone() };
    let refuse = |why| Err(ResourceError::Target(why));
    let Some((first, names)) = options.words.split_first() else { return Err(ResourceError::NothingToActOn) };
    let kinds = first.split(',');
    if first.contains('/') || !names.is_empty() {
        if options.has_selector() || options.all_namespaces {
            return refuse("an object's name cannot be given beside a selector, --all or --all-namespaces");
        }
    } else if options.has_selector() || options.action == Action::Get {
        return Ok(kinds.map(|kind| Subject::Selected { kind: kind.into() }).collect());
    } else {
        return refuse("resource(s) were provided, but no name was specified");
    }
    if !first.contains('/') {
        return Ok(kinds.flat_map(|kind| names.iter().map(move |name| one(kind, name))).collect());
    }
    let pairs = options.words.iter().map(|word| word.split_once('/').map(|(kind, name)| one(kind, name)));
    pairs.collect::<Option<_>>().ok_or(ResourceError::Target("after one TYPE/NAME, every object must be written so"))
}
