//! Finds, below an object that is not well, the one that says why.

use serde_json::Value;
use tiphys_api::cd::HealthStatusCode;

use super::Fresh;
use crate::resource::ResourceKey;
use crate::tree::{Node, Role};
use crate::value::{items, text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    pub key: ResourceKey,
    pub message: String,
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
    let (node, (_, message)) =
        troubled.max_by_key(|(node, (is_degraded, _))| (node.depth, *is_degraded, created_at(node)))?;
    Some(Trouble { key: node.key.clone(), message })
}

/// Whether it is Degraded, and what it says.
fn complaint(fresh: Fresh<'_>, node: &Node) -> Option<(bool, String)> {
    let health = node.summary.as_ref()?.health.as_ref().filter(|health| health.status != HealthStatusCode::Healthy)?;
    let pod = fresh.pods.iter().find(|pod| *pod.key() == node.key);
    let message = pod.and_then(|pod| of_pod(&pod.to_json()["status"])).unwrap_or_else(|| health.message.clone());
    (!message.is_empty()).then_some((health.status == HealthStatusCode::Degraded, message))
}

fn of_pod(status: &Value) -> Option<String> {
    let mut containers = items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]));
    let unscheduled =
        items(&status["conditions"]).iter().find(|it| it["type"] == "PodScheduled" && it["status"] == "False");
    let unscheduled = unscheduled.map(|condition| format!("it cannot be scheduled: {}", text(&condition["message"])));
    let unready =
        containers.clone().find(|container| container["ready"] == false && container["state"]["running"].is_object());
    let unready = unready.map(|container| format!("container {} runs, and is not ready", text(&container["name"])));
    unscheduled.or_else(|| containers.find_map(of_container)).or(unready)
}

fn of_container(container: &Value) -> Option<String> {
    let (name, state) = (text(&container["name"]), &container["state"]);
    let exit = |ended: &Value| {
        let code = ended["exitCode"].as_i64().filter(|code| *code != 0)?;
        Some(format!("exited with status {code} ({})", text(&ended["reason"])))
    };
    let last_exit = exit(&container["lastState"]["terminated"]).filter(|_| container["ready"] != true);
    match (text(&state["waiting"]["reason"]), exit(&state["terminated"]).or(last_exit)) {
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
