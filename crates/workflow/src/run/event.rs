//! What goes into a run, and what comes out.

use jiff::Timestamp;
use tiphys_api::k8s::{PersistentVolumeClaim, Pod};
use tiphys_api::workflow::{Http, NodePhase, NodeResult, ShutdownStrategy, Template, WorkflowTaskResult};

use super::commons::{Answer, Ask};
use super::metrics::Measure;

/// A fact from outside. Repeating one changes nothing.
#[derive(Clone, Debug)]
pub enum Event {
    /// A pod of this run appeared or changed. Of its spec, only the node's and the containers' names are read.
    PodChanged(Box<Pod>),
    /// The pod could not be created for now, and the driver will try again.
    PodDelayed {
        node_id: String,
        message: String,
    },
    /// The pod can never be created.
    PodRefused {
        node_id: String,
        message: String,
    },
    /// The pod is gone, or was stopped before it could be created.
    PodDeleted {
        node_id: String,
    },
    /// The executor reported progress or outputs.
    ResultReported(Box<WorkflowTaskResult>),
    HttpAnswered {
        node_id: String,
        result: Box<NodeResult>,
    },
    /// The user set `spec.shutdown`.
    ShutdownAsked(ShutdownStrategy),
    /// The user set or cleared `spec.suspend`.
    SuspendAsked(bool),
    /// The user let a suspend node go on, with values for the outputs that it asks for.
    Resumed {
        node_id: String,
        outputs: Vec<(String, String)>,
    },
    Answered(Answer),
    /// The user changed a suspend node with `node set`, or rejected it.
    NodeSet {
        node_id: String,
        setting: NodeSetting,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeSetting {
    /// `None` leaves it waiting.
    pub phase: Option<NodePhase>,
    /// Empty leaves it as it is.
    pub message: String,
    pub outputs: std::collections::BTreeMap<String, String>,
}

/// Work for the driver, in order. Each is safe to repeat.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Store the status before carrying out any later effect: it holds a choice that could not be made again.
    StoreStatus,
    CreatePod {
        node_id: String,
        pod: Box<Pod>,
    },
    /// End the pod's containers: SIGTERM, then SIGKILL after its grace period.
    StopPod {
        name: String,
    },
    SendHttp {
        node_id: String,
        request: Box<Http>,
    },
    /// Its answer comes as [`Event::HttpAnswered`].
    CallPlugin {
        node_id: String,
        template: Box<Template>,
    },
    CreateClaim(Box<PersistentVolumeClaim>),
    DeleteClaim {
        name: String,
    },
    /// Something that the user should hear once, such as input that has no effect.
    Warn {
        node_id: Option<String>,
        message: String,
    },
}

/// The outcome of one call to `Run::decide`.
#[derive(Debug, Default)]
pub struct Decision {
    pub effects: Vec<Effect>,
    /// Only from a run that is [among others](super::Run::among_others). They do not wait for the status to be stored.
    pub asks: Vec<Ask>,
    /// Custom metrics, of a run that is among others. They count once this decision is stored, since a run that is
    /// rebuilt from an earlier status gives them again.
    pub measures: Vec<Measure>,
    /// The ids of the nodes that appeared or changed, so that drivers store and draw only those.
    pub changed_nodes: Vec<String>,
    /// Whether anything of the Workflow besides its nodes changed.
    pub head_changed: bool,
    /// When to decide again if no event comes first.
    pub wake_at: Option<Timestamp>,
}
