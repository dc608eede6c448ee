//! Which set an app belongs to.

use serde_json::{Value, json};
use tiphys_api::cd::{Application, ApplicationSet};
use tiphys_api::k8s::OwnerReference;
use tiphys_api::names::API_VERSION;

use super::Write;

/// The one proof that lets a set delete an app. A copy of its labels, or a set of the same name, proves nothing.
pub fn is_owned_by(app: &Application, set: &ApplicationSet) -> bool {
    owner_uid(app).is_some_and(|uid| set.metadata.uid.as_deref() == Some(uid))
}

pub fn owner_uid(app: &Application) -> Option<&str> {
    controller(app).map(|owner| owner.uid.as_str())
}

fn controller(app: &Application) -> Option<&OwnerReference> {
    owners(app).find(|owner| owner.controller == Some(true))
}

fn owners(app: &Application) -> impl Iterator<Item = &OwnerReference> {
    app.metadata.owner_references.iter().flatten()
}

pub(super) fn reference(set: &ApplicationSet) -> OwnerReference {
    OwnerReference {
        api_version: API_VERSION.to_owned(),
        kind: ApplicationSet::KIND.to_owned(),
        name: set.name().to_owned(),
        uid: set.metadata.uid.clone().unwrap_or_default(),
        controller: Some(true),
        block_owner_deletion: Some(true),
    }
}

/// The app's owners with the set among them. As in Argo CD, an app with no controller is adopted, but only if it is
/// in `project` already: the set's writer was checked against that one, and could otherwise rewrite or delete any app.
pub(super) fn claim(app: &Application, set: &ApplicationSet, project: &str) -> Result<Value, String> {
    let is_namesake = |owner: &OwnerReference| owner.kind == ApplicationSet::KIND && owner.name == set.name();
    match controller(app) {
        _ if is_owned_by(app, set) => Ok(json!(app.metadata.owner_references)),
        Some(other) if !is_namesake(other) => {
            Err(format!("it is already owned by another {} controller {}", other.kind, other.name))
        }
        _ if app.spec.project_name() != project => {
            Err(format!("it exists in another project; move it to {project} for the set to adopt it"))
        }
        _ => {
            let others = owners(app).filter(|owner| !is_namesake(owner)).cloned();
            Ok(json!(others.chain([reference(set)]).collect::<Vec<_>>()))
        }
    }
}

pub(super) fn release(app: &Application, set: &ApplicationSet) -> Write {
    let others: Vec<_> = owners(app).filter(|owner| Some(&owner.uid) != set.metadata.uid.as_ref()).collect();
    let [from, to] = [json!(app.metadata.owner_references), json!(others)];
    Write::Update {
        from: json!({"metadata": {"ownerReferences": from}}),
        to: json!({"metadata": {"ownerReferences": to}}),
    }
}
