//! Where our status of an app differs from the one that Argo CD recorded.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use tiphys_api::cd::{ApplicationStatus, ResourceStatus};

use super::Subject;

/// Each with the field of the status that it concerns.
pub(super) fn differences(theirs: &ApplicationStatus, ours: &ApplicationStatus) -> Vec<(&'static str, String)> {
    let mut found = Vec::new();
    found
        .extend(contrast(theirs.sync.status, ours.sync.status).map(|it| ("status.sync.status", format!("it is {it}"))));
    found.extend(
        contrast(theirs.health.status, ours.health.status).map(|it| ("status.health.status", format!("it is {it}"))),
    );
    let (theirs, ours) = (managed(theirs), managed(ours));
    for object in theirs.keys().chain(ours.keys()).collect::<BTreeSet<_>>() {
        let (theirs, ours) = (theirs.get(object), ours.get(object));
        let is_pruned = |listed: Option<&&ResourceStatus>| listed.is_some_and(|it| it.requires_pruning);
        let message = match (theirs, ours) {
            _ if is_pruned(ours) && !is_pruned(theirs) => {
                Some(format!("Tiphys would prune {object}, and Argo CD would not"))
            }
            _ if is_pruned(theirs) && !is_pruned(ours) => {
                Some(format!("Argo CD would prune {object}, and Tiphys would not"))
            }
            (Some(theirs), Some(ours)) => {
                // Argo CD keeps an object's health in Redis, unless it is told otherwise.
                let healths = theirs.health.as_ref().zip(ours.health.as_ref());
                let of_health = || healths.and_then(|(theirs, ours)| contrast(Some(theirs.status), Some(ours.status)));
                contrast(theirs.status, ours.status).or_else(of_health).map(|it| format!("{object} is {it}"))
            }
            (Some(_), None) => Some(format!("Argo CD manages {object}, and Tiphys would not")),
            (None, _) => Some(format!("Tiphys would manage {object}, and Argo CD does not")),
        };
        found.extend(message.map(|message| ("status.resources", message)));
    }
    found
}

fn contrast<T: PartialEq + Display>(theirs: Option<T>, ours: Option<T>) -> Option<String> {
    let (theirs, ours) = theirs.zip(ours).filter(|(theirs, ours)| theirs != ours)?;
    Some(format!("{theirs} for Argo CD, and {ours} for Tiphys"))
}

/// Without hooks, which Argo CD marks for pruning and yet never prunes, and without copies.
fn managed(status: &ApplicationStatus) -> BTreeMap<Subject, &ResourceStatus> {
    let subject = |it: &ResourceStatus| {
        let kind = if it.group.is_empty() { it.kind.clone() } else { format!("{}.{}", it.kind, it.group) };
        Subject::new(&kind, &it.namespace, &it.name)
    };
    status.resources.iter().filter(|it| !it.hook && it.status.is_some()).map(|it| (subject(it), it)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tiphys_api::json::Json;

    use super::*;

    fn status(sync: &str, resources: &Value) -> ApplicationStatus {
        ApplicationStatus::from_json(json!({"sync": {"status": sync}, "resources": resources})).unwrap()
    }

    #[test]
    fn hooks_and_health_that_only_one_side_has_are_no_difference() {
        let hook = json!({"kind": "Job", "name": "h", "hook": true, "requiresPruning": true});
        let theirs = status("Synced", &json!([hook, {"kind": "Pod", "name": "p", "status": "Synced"}]));
        let ours = status(
            "Synced",
            &json!([{"kind": "Pod", "name": "p", "status": "Synced", "health": {"status": "Healthy"}}]),
        );
        assert_eq!(differences(&theirs, &ours), []);
    }

    #[test]
    fn each_object_is_named_with_the_side_that_would_prune_it() {
        let pod =
            |name, status, prunes| json!({"kind": "Pod", "name": name, "status": status, "requiresPruning": prunes});
        let theirs = status(
            "Synced",
            &json!([pod("a", "OutOfSync", true), pod("b", "Synced", false), pod("c", "Synced", false)]),
        );
        let ours = status(
            "OutOfSync",
            &json!([pod("b", "OutOfSync", true), pod("c", "OutOfSync", false), pod("d", "Synced", false)]),
        );
        let messages: Vec<_> = differences(&theirs, &ours).into_iter().map(|(_, message)| message).collect();
        let expected = [
            "it is Synced for Argo CD, and OutOfSync for Tiphys",
            "Argo CD would prune Pod a, and Tiphys would not",
            "Tiphys would prune Pod b, and Argo CD would not",
            "Pod c is Synced for Argo CD, and OutOfSync for Tiphys",
            "Tiphys would manage Pod d, and Argo CD does not",
        ];
        assert_eq!(messages, expected);
    }
}
