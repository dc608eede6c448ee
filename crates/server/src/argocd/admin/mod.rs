//! The services for what apps need around them: projects, repositories, clusters, certificates and settings.

mod absent;
mod certificate;
mod cluster;
mod project;
mod repository;
mod settings;

use serde_json::{Value, json};
use tiphys_operations::registry::Existing;

use super::wire::{Call, Reply, Service};
use crate::Failure;

pub(super) fn services() -> Vec<Service> {
    vec![
        project::service(),
        absent::with_write_repositories(repository::service()),
        absent::with_write_credentials(repository::credentials_service()),
        cluster::service(),
        certificate::service(),
        settings::service(),
        settings::version_service(),
        absent::gpg_keys(),
        absent::notifications(),
    ]
}

fn list(items: impl IntoIterator<Item = Value>) -> Reply {
    Ok(json!({"metadata": {}, "items": Value::from_iter(items)}))
}

fn nothing<T>(_: T) -> Value {
    json!({})
}

fn existing(call: &Call) -> Existing {
    if call.flag("upsert") { Existing::Replace } else { Existing::Refuse }
}

/// An object that the request must have.
fn payload<'a>(call: &'a Call, field: &str) -> Result<&'a Value, Failure> {
    Some(call.at(field))
        .filter(|it| it.is_object())
        .ok_or_else(|| Failure::invalid(format!("the request has no {field}")))
}
