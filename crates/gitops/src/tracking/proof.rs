//! Proof of ownership, without which nothing is deleted.

use serde_json::Value;
use tiphys_api::cd::TrackingMethod;
use tiphys_api::cd::names::annotation::{INSTALLATION_ID, LAST_APPLIED, TRACKING_ID};

use super::Tracking;
use super::id::TrackingId;
use crate::compare::Context;
use crate::managers::{self, Entry};
use crate::resource::{Resource, ResourceKey};
use crate::{marks, project};

/// The right to delete one object, as it was when it was looked at. Only [`Context::prove`] makes one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof(Resource);

impl Proof {
    pub fn key(&self) -> &ResourceKey {
        self.0.key()
    }

    /// The precondition of the delete, so that it cannot hit a later object of the same name.
    pub fn uid(&self) -> &str {
        self.0.uid()
    }

    pub fn resource_version(&self) -> &str {
        self.0.resource_version()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The object goes for good: it is pruned, is a finished hook, or goes with its app. Its marks must be its own.
    Remove,
    /// Git names the object, and it is made again at once. An apply would adopt it, so it need only be nobody else's.
    Recreate,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unproven {
    #[error("it does not carry the app's tracking marks")]
    Untracked,
    /// The key is as the marks spell it: a cluster-scoped original may have a namespace.
    #[error("its tracking marks were copied from {} {}", .0.kind, .0.name)]
    Copy(Box<ResourceKey>),
    #[error("it carries the app's label, but something else applied it")]
    OnlyLabelled,
    #[error("it is part of application {}", .0.replace('_', "/"))]
    OtherApp(String),
    #[error("it is managed by another installation")]
    OtherInstallation,
    #[error("it is owned by another object")]
    HasOwner,
    #[error("deleting a CustomResourceDefinition would delete every object of its kind")]
    Definition,
    #[error("{0}")]
    NotPermitted(String),
}

impl Context<'_> {
    /// The one test that every delete must pass.
    pub fn prove(&self, live: &Resource, purpose: Purpose) -> Result<Proof, Unproven> {
        project::check_resource(self.project, self.cluster, live.key())
            .map_err(|refusal| Unproven::NotPermitted(refusal.to_string()))?;
        match (self.settings.tracking.owner(live), purpose) {
            (Ok(app), _) if app != self.instance_name() => Err(Unproven::OtherApp(app)),
            (Err(Unproven::OtherInstallation), _) => Err(Unproven::OtherInstallation),
            (_, Purpose::Recreate) => Ok(Proof(live.clone())),
            (Err(unproven), Purpose::Remove) => Err(unproven),
            (Ok(_), Purpose::Remove) if !live.owners().is_empty() => Err(Unproven::HasOwner),
            (Ok(_), Purpose::Remove) if live.key().is_definition() => Err(Unproven::Definition),
            (Ok(_), Purpose::Remove) => Ok(Proof(live.clone())),
        }
    }
}

impl Tracking {
    /// The app that put its marks on this very object.
    fn owner(&self, live: &Resource) -> Result<String, Unproven> {
        let id = live.annotation(TRACKING_ID).and_then(TrackingId::parse);
        if self.method == TrackingMethod::Label {
            let app = self.marked_app(live).ok_or(Unproven::Untracked)?;
            return self.check_label(live, id.filter(|id| id.app == app)).map(|()| app);
        }
        let id = id.ok_or(Unproven::Untracked)?;
        if !id.names(live.key()) && !is_generated_hook(&id, live) {
            Err(Unproven::Copy(id.key.into()))
        } else if live.annotation(INSTALLATION_ID).unwrap_or_default() != self.installation_id {
            Err(Unproven::OtherInstallation)
        } else {
            Ok(id.app)
        }
    }

    /// A label names no object, so it proves something only with a record of who put it there.
    fn check_label(&self, live: &Resource, id: Option<TrackingId>) -> Result<(), Unproven> {
        let json = live.to_json();
        let last_applied = managers::last_applied(&json);
        let applied_key = last_applied.is_object().then(|| ResourceKey::of(&last_applied));
        let is_applied_here = applied_key.as_ref().is_some_and(|key| names(key, live.key()));
        let was_applied_with_label = is_applied_here && !last_applied["metadata"]["labels"][&self.label_key].is_null();
        // `kubectl apply` of an edited copy writes a record that names the copy.
        let is_kubectls =
            |entry: Entry| entry.manager().starts_with("kubectl") && entry.holds("annotations", LAST_APPLIED);

        let is_labelled_by_us =
            Entry::all_of(&json).any(|entry| entry.is_ours() && entry.holds("labels", &self.label_key));
        let is_own_id = id.as_ref().is_some_and(|id| id.names(live.key()));
        if is_labelled_by_us || is_own_id || (was_applied_with_label && !Entry::all_of(&json).any(is_kubectls)) {
            return Ok(());
        }
        let original = id.map(|id| id.key).or(applied_key.filter(|_| !is_applied_here));
        Err(original.map_or(Unproven::OnlyLabelled, |key| Unproven::Copy(key.into())))
    }
}

/// A manifest is read as an id is: its kind may have moved since, and its namespace may be stray.
fn names(applied: &ResourceKey, live: &ResourceKey) -> bool {
    TrackingId { app: String::new(), key: applied.clone() }.names(live)
}

/// Argo CD stamps a hook before it generates its name, so the id has none.
fn is_generated_hook(id: &TrackingId, live: &Resource) -> bool {
    let is_stamped_by_us =
        |json: Value| Entry::all_of(&json).any(|entry| entry.is_ours() && entry.holds("annotations", TRACKING_ID));
    id.key.name.is_empty() && id.is_beside(live.key()) && marks::is_hook(live) && is_stamped_by_us(live.to_json())
}
