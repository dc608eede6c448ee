//! What a project lets its apps do.
//!
//! The checks take the project as [`Catalog::effective`] gives it, with all that it inherits.

mod catalog;
mod refusal;
mod rules;
mod security;
mod spec;
mod validate;
mod windows;

use tiphys_api::cd::names::DEFAULT_PROJECT;
use tiphys_api::cd::{AppProject, AppProjectSpec, ApplicationDestination, ClusterResourceRestrictionItem};
use tiphys_api::k8s::ObjectMeta;

pub use self::catalog::{Admitted, Catalog, global_projects};
pub use self::refusal::Refusal;
pub use self::rules::{
    check_destination, check_resource, check_source, permits_kind, reports_orphan, takes_apps_of, warns_of_orphans,
};
pub use self::security::check_security;
pub(crate) use self::security::field_requiring_signatures;
pub use self::spec::{SpecError, check_spec, spec_warnings};
pub use self::validate::{Flaw, Gravity, validate};
pub use self::windows::{Blocked, Trigger, Window, WindowError, WindowKind, Windows};

/// The project that exists from the start, and permits everything.
pub fn default_project(namespace: &str) -> AppProject {
    let any = || "*".to_owned();
    AppProject {
        metadata: ObjectMeta {
            name: Some(DEFAULT_PROJECT.to_owned()),
            namespace: Some(namespace.to_owned()),
            ..ObjectMeta::default()
        },
        spec: AppProjectSpec {
            source_repos: vec![any()],
            destinations: vec![ApplicationDestination { server: any(), namespace: any(), name: String::new() }],
            cluster_resource_whitelist: vec![ClusterResourceRestrictionItem {
                group: any(),
                kind: any(),
                name: String::new(),
            }],
            ..AppProjectSpec::default()
        },
        ..AppProject::default()
    }
}
