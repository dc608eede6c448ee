//! Drives an Application through the Kubernetes API, as Argo CD's server does.

use serde_json::{Value, json};
use tiphys_api::cd::names::{annotation, finalizer};

use crate::cluster::harness::Namespace;

pub(crate) struct App<'a> {
    pub(crate) name: String,
    pub(super) control: &'a Namespace,
}

impl App<'_> {
    fn object(&self) -> String {
        format!("application {}", self.name)
    }

    #[track_caller]
    pub(crate) fn get(&self) -> Value {
        self.control.get(&self.object())
    }

    /// A merge patch of the whole Application.
    #[track_caller]
    pub(crate) fn patch(&self, patch: Value) {
        self.control.patch(&self.object(), patch);
    }

    /// The first state, from the present one on, in which `condition` holds.
    #[track_caller]
    pub(crate) fn wait(&self, condition: impl FnMut(&Value) -> bool) -> Value {
        self.control.wait_for("application", &self.name, condition)
    }

    #[track_caller]
    pub(crate) fn wait_until(&self, sync: &str, health: &str) -> Value {
        self.wait(|app| app["status"]["sync"]["status"] == sync && app["status"]["health"]["status"] == health)
    }

    /// The app, once the controller has compared it with the repository's latest commit.
    #[track_caller]
    pub(crate) fn refresh(&self) -> Value {
        self.request_refresh("normal")
    }

    #[track_caller]
    pub(crate) fn hard_refresh(&self) -> Value {
        self.request_refresh("hard")
    }

    #[track_caller]
    fn request_refresh(&self, kind: &str) -> Value {
        self.patch(json!({"metadata": {"annotations": {annotation::REFRESH: kind}}}));
        self.wait(|app| app["metadata"]["annotations"][annotation::REFRESH].is_null())
    }

    /// `sync` is the operation's field of that name.
    #[track_caller]
    pub(crate) fn start_sync(&self, sync: Value) {
        self.start_operation(json!({"sync": sync}));
    }

    /// The app's own sync options hold unless the operation has some.
    #[track_caller]
    pub(crate) fn start_operation(&self, mut operation: Value) {
        let app = self.get();
        assert!(app["operation"].is_null(), "another operation is in progress: {:#}", app["operation"]);
        if operation["sync"]["syncOptions"].is_null() {
            operation["sync"]["syncOptions"] = app["spec"]["syncPolicy"]["syncOptions"].clone();
        }
        if operation["initiatedBy"].is_null() {
            operation["initiatedBy"] = json!({"username": "admin"});
        }
        self.patch(json!({"operation": operation, "status": {"operationState": null}}));
    }

    /// The app, once its operation has ended in any phase.
    #[track_caller]
    pub(crate) fn finished(&self) -> Value {
        self.wait(|app| app["operation"].is_null() && matches!(phase(app), "Succeeded" | "Failed" | "Error"))
    }

    #[track_caller]
    pub(crate) fn sync(&self, sync: Value) -> Value {
        self.start_sync(sync);
        self.finished()
    }

    /// The app, refreshed after a sync that must succeed.
    #[track_caller]
    pub(crate) fn synced(&self, sync: Value) -> Value {
        let app = self.sync(sync);
        assert_eq!(phase(&app), "Succeeded", "{:#}", app["status"]);
        self.refresh()
    }

    #[track_caller]
    pub(crate) fn delete_with_cascade(&self) {
        let mut finalizers = self.get()["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
        finalizers.push(finalizer::RESOURCES.into());
        self.patch(json!({"metadata": {"finalizers": finalizers}}));
        self.control.kubectl(&format!("delete {} --wait=false", self.object())).exits(0);
        self.control.wait_until_gone(&self.object());
    }
}

fn phase(app: &Value) -> &str {
    app["status"]["operationState"]["phase"].as_str().unwrap_or_default()
}

/// The message of the app's first condition of this type.
pub(crate) fn condition<'a>(app: &'a Value, kind: &str) -> Option<&'a str> {
    app["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == kind)?["message"].as_str()
}

/// An entry of the app's `status.resources`, or null.
pub(crate) fn resource<'a>(app: &'a Value, kind: &str, name: &str) -> &'a Value {
    let mut entries = app["status"]["resources"].as_array().into_iter().flatten();
    entries.find(|entry| entry["kind"] == kind && entry["name"] == name).unwrap_or(&Value::Null)
}
