//! A run's nodes as people think of them.

mod cause;
mod fields;
mod order;
mod tree;

use tiphys_api::k8s::ObjectMeta;
use tiphys_api::workflow::{NodeStatus, NodeType};

pub use self::cause::first_cause;
pub use self::fields::{field, is_field, selector};
pub(crate) use self::order::in_order;
pub use self::tree::{Entry, Place, Tree};

/// The name of the template that a node runs, wherever that is defined.
pub fn template_name(node: &NodeStatus) -> &str {
    node.template_ref.as_ref().map_or(&node.template_name, |reference| &reference.template)
}

/// The pod that runs a node, if it is of the kind that has one.
pub fn pod_name(workflow: &ObjectMeta, node: &NodeStatus) -> Option<String> {
    (node.type_ == NodeType::Pod).then(|| tiphys_workflow::run::pod_name(workflow, node))
}

/// A copy of the fields that say what a node is and how it is doing. The others can be very large.
pub fn brief(node: &NodeStatus) -> NodeStatus {
    NodeStatus {
        id: node.id.clone(),
        name: node.name.clone(),
        display_name: node.display_name.clone(),
        type_: node.type_,
        template_name: node.template_name.clone(),
        template_ref: node.template_ref.clone(),
        phase: node.phase,
        message: node.message.clone(),
        started_at: node.started_at.clone(),
        finished_at: node.finished_at.clone(),
        progress: node.progress,
        daemoned: node.daemoned,
        node_flag: node.node_flag,
        memoization_status: node.memoization_status.clone(),
        ..NodeStatus::default()
    }
}
