//! The Application service.

mod objects;
mod revisions;
mod stored;
mod syncing;
mod trees;

use tiphys_operations::apps::{AppName, Target};

pub(super) use self::stored::{changes, listing, paging, query};
use super::wire::{Call, Service};

pub(super) fn service() -> Service {
    let service = Service::new("application.ApplicationService", include_str!("messages.wire"));
    [stored::declare, syncing::declare, revisions::declare, trees::declare, objects::declare]
        .into_iter()
        .fold(service, |service, declare| declare(service))
}

/// The app that most requests name.
fn target(call: &Call) -> Target {
    target_at(call, "name", "appNamespace")
}

fn target_at(call: &Call, name: &str, namespace: &str) -> Target {
    let name = AppName { namespace: call.given(namespace).map(str::to_owned), name: call.text(name).to_owned() };
    Target { name, project: call.given("project").map(str::to_owned) }
}
