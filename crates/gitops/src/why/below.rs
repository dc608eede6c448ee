//! Finds, below an object that is not well, the one that says why.

use serde_json::Value;
use tiphys_api::cd::{HealthStatus, HealthStatusCode};

use super::Fresh;
use crate::resource::ResourceKey;
use crate::tree::{Node, Role};
use crate::value::{items, text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    pub key: ResourceKey,
    pub message: String,
    /// Of a pod: the container that has exited with an error, whose log may say why.
    pub crashed: Option<String>,
}

/// The sickest of the object and all that it owns; of those the deepest, since a pod knows more than its owners.
pub(super) fn trouble(fresh: Fresh<'_>, key: &ResourceKey) -> Option<Trouble> {
    let mut nodes = fresh.tree.iter().skip_while(|node| node.key != *key);
    let top = nodes.next()?;
    let mut copy_depth = None;
    let owned = nodes.take_while(|node| node.depth > top.depth).filter(|node| {
        copy_depth = copy_depth.filter(|depth| node.depth > *depth).or((node.role == Role::Copy).then_some(node.depth));
        copy_depth.is_none()
    });
    let troubled = [top].into_iter().chain(owned).filter_map(|node| Some((node, complaint(fresh, node)?)));
    let created_at = |node: &Node| node.summary.as_ref()?.created_at;
    let is_degraded = |node: &Node| health_of(node).is_some_and(|health| health.status == HealthStatusCode::Degraded);
    troubled.max_by_key(|(node, _)| (node.depth, is_degraded(node), created_at(node))).map(|(_, trouble)| trouble)
}

fn health_of(node: &Node) -> Option<&HealthStatus> {
    node.summary.as_ref()?.health.as_ref()
}

fn complaint(fresh: Fresh<'_>, node: &Node) -> Option<Trouble> {
    let health = health_of(node).filter(|health| health.status != HealthStatusCode::Healthy)?;
    let status = fresh.pods.iter().find(|pod| *pod.key() == node.key).map(|pod| pod.to_json()["status"].take());
    let status = status.unwrap_or_default();
    let message = of_pod(&status).or_else(|| Some(health.message.clone()).filter(|message| !message.is_empty()))?;
    let crashed = containers(&status).find(|container| last_exit(container).is_some());
    Some(Trouble { key: node.key.clone(), message, crashed: crashed.map(|container| text(&container["name"]).into()) })
}

fn containers(status: &Value) -> impl Iterator<Item = &Value> {
    items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]))
}

fn of_pod(status: &Value) -> Option<String> {
    let is_unscheduled = |condition: &&Value| condition["type"] == "PodScheduled" && condition["status"] == "False";
    if let Some(condition) = items(&status["conditions"]).iter().find(is_unscheduled) {
        return Some(format!("it cannot be scheduled: {}", text(&condition["message"])));
    }
    let unready = containers(status).find(|it| it["ready"] == false && it["state"]["running"].is_object());
    let unready = unready.map(|container| format!("container {} runs, and is not ready", text(&container["name"])));
    let unstarted = (status["phase"] == "Pending").then(|| "its containers have not started".to_owned());
    containers(status).find_map(of_container).or(unready).or(unstarted)
}

/// How a container failed, unless it has recovered since.
fn last_exit(container: &Value) -> Option<String> {
    let earlier = (container["ready"] != true).then(|| &container["lastState"]["terminated"]);
    [&container["state"]["terminated"]].into_iter().chain(earlier).find_map(|ended| {
        let code = ended["exitCode"].as_i64().filter(|code| *code != 0)?;
        Some(format!("exited with status {code} ({})", text(&ended["reason"])))
    })
}

fn of_container(container: &Value) -> Option<String> {
    let (name, state) = (text(&container["name"]), &container["state"]);
    match (text(&state["waiting"]["reason"]), last_exit(container)) {
        ("CrashLoopBackOff", Some(exit)) => Some(format!("container {name} is in CrashLoopBackOff: it {exit}")),
        ("" | "PodInitializing" | "ContainerCreating", exit) => Some(format!("container {name} {}", exit?)),
        (reason, _) => Some(format!("container {name} is in {reason}: {}", text(&state["waiting"]["message"]))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn said(container: Value) -> Option<String> {
        let done = json!({"name": "init", "ready": true, "state": {"terminated": {"exitCode": 0}}});
        of_pod(&json!({"initContainerStatuses": [done], "containerStatuses": [container]}))
    }

    #[test]
    fn a_pod_says_what_its_container_does() {
        let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
        for (state, last_state, expected) in [
            (
                json!({"waiting": {"reason": "CrashLoopBackOff"}}),
                &killed,
                "is in CrashLoopBackOff: it exited with status 137 (OOMKilled)",
            ),
            (
                json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}}),
                &json!({}),
                "is in ErrImagePull: not found",
            ),
            (killed.clone(), &json!({}), "exited with status 137 (OOMKilled)"),
            (json!({"running": {}}), &json!({}), "runs, and is not ready"),
        ] {
            let container = json!({"name": "web", "ready": false, "state": state, "lastState": last_state});
            assert_eq!(said(container), Some(format!("container web {expected}")));
        }
        assert_eq!(said(json!({"name": "web", "ready": true, "state": {"running": {}}, "lastState": killed})), None);
    }
}
