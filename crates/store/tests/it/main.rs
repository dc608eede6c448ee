//! The store on real files.

mod archive;
mod format;
mod postgres;
mod server;
mod writing;

use std::collections::BTreeMap;

use tiphys_api::k8s::ObjectMeta;
use tiphys_api::workflow::{NodePhase, NodeStatus, Template, Workflow, WorkflowPhase};

fn workflow(name: &str) -> Workflow {
    let metadata = ObjectMeta {
        name: Some(name.into()),
        namespace: Some("default".into()),
        uid: Some(format!("uid-of-{name}")),
        ..ObjectMeta::default()
    };
    let mut workflow = Workflow { metadata, ..Workflow::default() };
    workflow.spec.entrypoint = "main".into();
    workflow.spec.templates = vec![Template { name: "main".into(), ..Template::default() }];
    workflow.status.phase = WorkflowPhase::Running;
    workflow
}

fn node(id: &str, phase: NodePhase) -> NodeStatus {
    NodeStatus { id: id.into(), name: id.into(), phase, ..NodeStatus::default() }
}

fn by_id(nodes: impl IntoIterator<Item = NodeStatus>) -> BTreeMap<String, NodeStatus> {
    nodes.into_iter().map(|node| (node.id.clone(), node)).collect()
}
