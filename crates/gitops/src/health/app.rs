//! An app is as healthy as the worst of its resources.

use tiphys_api::cd::HealthStatusCode::{self, Healthy, Missing, Unknown};
use tiphys_api::cd::names::annotation;
use tiphys_api::cd::{Application, HealthStatus, ResourceStatus};

use crate::compare::{Compared, Comparison};
use crate::resource::Resource;

/// A resource of an app: not a hook, and not the Application itself.
#[derive(Clone, Copy, Debug)]
pub enum Member<'a> {
    Absent,
    Live { object: &'a Resource, status: Option<HealthStatusCode> },
}

/// `status.resources`, and the app's health. `judge` is asked about each live object that counts.
pub fn of_comparison(
    app: &Application,
    comparison: &Comparison,
    mut judge: impl FnMut(&Compared) -> Option<HealthStatus>,
) -> (Vec<ResourceStatus>, HealthStatusCode) {
    let (mut resources, mut members) = (Vec::new(), Vec::new());
    for compared in &comparison.resources {
        let mut listed = compared.to_status(app);
        match &compared.live {
            _ if !compared.counts_for_health() => {}
            None => {
                listed.health = Some(HealthStatus::new(Missing, ""));
                members.push(Member::Absent);
            }
            Some(object) => {
                listed.health = if is_ignored(object) { None } else { judge(compared) };
                members.push(Member::Live { object, status: listed.health.as_ref().map(|health| health.status) });
            }
        }
        resources.push(listed);
    }
    (resources, of_app(members))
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
