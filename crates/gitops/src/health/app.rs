//! An app is as healthy as the worst of its resources.

use tiphys_api::cd::HealthStatusCode::{self, Healthy, Missing, Unknown};
use tiphys_api::cd::names::annotation;

use crate::resource::Resource;

/// A resource of an app: not a hook, and not the Application itself.
#[derive(Clone, Copy, Debug)]
pub enum Member<'a> {
    Absent,
    Live { object: &'a Resource, status: Option<HealthStatusCode> },
}

/// What is absent already makes the app OutOfSync, so it makes it Missing only if nothing is live.
pub fn of_app<'a>(members: impl IntoIterator<Item = Member<'a>>) -> HealthStatusCode {
    let verdicts = members.into_iter().map(|member| match member {
        Member::Absent => None,
        Member::Live { object, status } => Some(status.filter(|&status| counts(object, status)).unwrap_or(Healthy)),
    });
    let worst_live = verdicts.reduce(|one, other| one.into_iter().chain(other).min());
    worst_live.map_or(Healthy, |worst| worst.unwrap_or(Missing))
}

fn counts(object: &Resource, status: HealthStatusCode) -> bool {
    // A child app that is not synced or not compared yet is no fault of its parent's.
    let is_child_app = object.key().is("argoproj.io", "Application");
    !(is_ignored(object) || (is_child_app && matches!(status, Missing | Unknown)))
}

/// Whether the object asks to be left out of its app's health.
pub fn is_ignored(object: &Resource) -> bool {
    object.annotation(annotation::IGNORE_HEALTH_CHECK) == Some("true")
}
