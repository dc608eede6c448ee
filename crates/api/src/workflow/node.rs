//! The record of one step, task or group in a run.

use std::collections::BTreeMap;

use super::{Inputs, NodeSynchronizationStatus, Outputs, Progress, TemplateRef};
use crate::k8s::Time;
use crate::wire::{choice, record};

record! {
    /// A run may hold 100,000 of these, so what is large or seldom set is boxed.
    pub struct NodeStatus {
        id: String = always,
        name: String = always,
        display_name: String,
        type_: NodeType,
        template_name: String,
        template_ref: Option<Box<TemplateRef>>,
        template_scope: String,
        phase: NodePhase,
        /// The steps or DAG node that this one belongs to.
        boundary_id as "boundaryID": String,
        message: String,
        started_at: Option<Time>,
        finished_at: Option<Time>,
        /// In seconds.
        estimated_duration: i64,
        progress: Option<Progress>,
        resources_duration: BTreeMap<String, i64>,
        pod_ip as "podIP": String,
        daemoned: Option<bool>,
        node_flag: Option<NodeFlag>,
        inputs: Option<Box<Inputs>>,
        outputs: Option<Box<Outputs>>,
        children: Vec<String>,
        /// The last nodes inside this one, which become the parents of whatever follows it.
        outbound_nodes: Vec<String>,
        host_node_name: String,
        memoization_status: Option<Box<MemoizationStatus>>,
        synchronization_status: Option<Box<NodeSynchronizationStatus>>,
        /// False while the pod's outputs have yet to arrive.
        task_result_synced: Option<bool>,
        failed_pod_restarts: i32,
        restarting_pod_uid as "restartingPodUID": String,
    }

    #[derive(Copy, Eq)]
    pub struct NodeFlag {
        /// The node is a hook or an exit handler.
        hooked: bool,
        /// The node is an attempt under a retry node.
        retried: bool,
    }

    pub struct MemoizationStatus {
        hit: bool = always,
        key: String = always,
        cache_name: String = always,
    }
}

choice! {
    pub enum NodePhase {
        Pending,
        Running,
        Succeeded,
        /// Its `when` was false.
        Skipped,
        Failed,
        /// It could not be run, or its outcome could not be learnt.
        Error,
        /// Its `depends` was false.
        Omitted,
    }

    pub enum NodeType {
        Pod, Container, Steps, StepGroup, Dag as "DAG", TaskGroup, Retry, Skipped, Suspend, Http as "HTTP", Plugin,
    }
}

impl NodePhase {
    /// Whether the node ran to an end.
    pub fn is_completed(self) -> bool {
        self == Self::Succeeded || self.failed_or_error()
    }

    /// Whether the node ran to an end, or never will run.
    pub fn is_fulfilled(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }

    pub fn failed_or_error(self) -> bool {
        matches!(self, Self::Failed | Self::Error)
    }
}

impl NodeStatus {
    pub fn is_daemoned(&self) -> bool {
        self.daemoned == Some(true)
    }

    pub fn is_hook(&self) -> bool {
        self.node_flag.is_some_and(|flag| flag.hooked)
    }

    pub fn is_attempt(&self) -> bool {
        self.node_flag.is_some_and(|flag| flag.retried)
    }

    /// Whether what depends on this node may go on: it is over and its outputs are in, or it is a daemon that is up.
    pub fn is_fulfilled(&self) -> bool {
        (self.phase.is_fulfilled() && self.task_result_synced != Some(false))
            || (self.is_daemoned() && self.phase != NodePhase::Pending)
    }
}
