//! Where a workflow's nodes are kept: plain in its status, compressed there, or in the database.

mod options;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Map, Value, json};
use tiphys_api::json::Json;
use tiphys_api::workflow::{NodeStatus, WorkflowStatus};
use tiphys_store::nodes::Nodes;
use tiphys_store::persistence::{Layer, Offloaded, Run};

pub use self::options::Stowing;
pub(super) use self::options::variable;
use super::config::{Config, Settings};
use super::context::Key;
use crate::seam::{ApiError, Backoff, Failure, merge_diff};

/// A reader reads every layer, so all the nodes are written afresh when there are so many layers, or when they have
/// grown to so many times the size of the nodes. Either way a change costs a constant multiple of its own size.
const MAX_LAYERS: usize = 1000;
const MAX_GROWTH: usize = 4;

/// From the one that costs readers least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    #[default]
    Plain,
    Packed,
    Offloaded,
}

/// How one version of a Workflow holds its nodes.
#[derive(Clone, Debug, Default)]
pub(super) struct Holding {
    form: Form,
    /// Of the nodes as plain JSON.
    bytes: usize,
    /// The offloaded version, if a layer can be laid on it.
    stack: Option<Stack>,
}

#[derive(Clone, Debug)]
struct Stack {
    version: String,
    layers: usize,
    bytes: usize,
}

/// What is allowed to one write.
pub(super) struct Terms {
    pub(super) stowing: Stowing,
    pub(super) has_database: bool,
    pub(super) may_offload: bool,
    pub(super) run: Run,
    pub(super) now: Timestamp,
}

impl Terms {
    pub(super) fn new(
        Key { uid, namespace, name }: &Key,
        settings: &Settings,
        config: &Config,
        now: Timestamp,
    ) -> Self {
        let persistence = config.persistence.as_ref();
        Self {
            stowing: settings.stowing,
            has_database: persistence.is_some(),
            may_offload: persistence.is_some_and(|it| it.offloads),
            run: Run { namespace: namespace.to_string(), name: name.to_string(), uid: uid.to_string() },
            now,
        }
    }
}

/// How to store some changed nodes.
pub(super) struct Stowed {
    /// For the patch of `status`.
    pub(super) fields: Map<String, Value>,
    /// To be written before the patch, and not before this time.
    pub(super) layer: Option<(Layer, Timestamp)>,
    pub(super) holding: Holding,
}

/// A workflow's stored nodes.
#[derive(Default)]
pub(super) struct Hold {
    pub(super) nodes: BTreeMap<String, NodeStatus>,
    pub(super) holding: Holding,
    /// Any form before this has proved too large.
    least: Form,
    /// Once the database has failed, nodes that fit in the Workflow are kept there, so that the run goes on.
    shuns_database: bool,
    backoff: Backoff,
    retry_at: Option<Timestamp>,
}

impl Hold {
    /// Takes the nodes out of `status`. If they cannot be read, it has none, and leaves them as they are.
    pub(super) fn open(
        status: &mut WorkflowStatus,
        offloaded: Option<Result<Offloaded, String>>,
    ) -> (Self, Result<(), String>) {
        let packed = std::mem::take(&mut status.compressed_nodes);
        let version = std::mem::take(&mut status.offload_node_status_version);
        let (plain, mut stack) = (std::mem::take(&mut status.nodes), None);
        let (form, nodes) = match offloaded {
            Some(found) => {
                let nodes = found.and_then(|Offloaded { nodes, layers, bytes }| {
                    stack = (layers > 0).then_some(Stack { version, layers, bytes });
                    nodes.into_typed()
                });
                (Form::Offloaded, nodes.map_err(|why| format!("status.offloadNodeStatusVersion: {why}")))
            }
            None if packed.is_empty() => (Form::Plain, Ok(plain)),
            None => {
                let nodes = Nodes::unpack(&packed).and_then(Nodes::into_typed);
                (Form::Packed, nodes.map_err(|why| format!("status.compressedNodes: {why}")))
            }
        };
        let (nodes, outcome) = nodes.map_or_else(|why| (BTreeMap::new(), Err(why)), |nodes| (nodes, Ok(())));
        let holding = Holding { form, bytes: nodes.values().map(size).sum(), stack };
        (Self { nodes, holding, ..Self::default() }, outcome)
    }

    /// After the API server has refused a write as too large. Returns whether a smaller form is left to try.
    pub(super) fn shrink(&mut self, refused: &Holding, may_offload: bool) -> bool {
        let next = if refused.form == Form::Plain || !may_offload { Form::Packed } else { Form::Offloaded };
        std::mem::replace(&mut self.least, next) < next && refused.form < next
    }

    pub(super) fn layer_failed(&mut self, error: &ApiError, now: Timestamp) {
        if error.failure == Failure::NotFound {
            // The database has lost what is below, as after a restore. We still have it all.
            self.holding.stack = None;
        } else {
            (self.shuns_database, self.retry_at) = (true, Some(now + self.backoff.next_pause()));
        }
    }

    pub(super) fn accept(&mut self, holding: Holding) {
        if holding.form == Form::Offloaded {
            self.backoff = Backoff::default();
        }
        self.holding = holding;
    }

    pub(super) fn stow(&mut self, changed: &[NodeStatus], terms: Terms) -> Result<Stowed, String> {
        let changed: Vec<_> = changed.iter().filter(|node| self.nodes.get(&node.id) != Some(node)).collect();
        let Holding { form, bytes, .. } = self.holding;
        if changed.is_empty() {
            return Ok(Stowed { fields: Map::new(), layer: None, holding: self.holding.clone() });
        }
        let replaced: usize = changed.iter().filter_map(|node| self.nodes.get(&node.id)).map(size).sum();
        let bytes = bytes + changed.iter().copied().map(size).sum::<usize>() - replaced;
        let may_offload = terms.may_offload || (terms.has_database && form == Form::Offloaded);
        let prefers_database = !self.shuns_database && (terms.stowing.always_offloads || form == Form::Offloaded);
        if may_offload && (prefers_database || self.least == Form::Offloaded) {
            return Ok(self.offload(&changed, bytes, terms));
        }
        match self.keep_in_status(&changed, bytes, terms.stowing) {
            Err(_) if may_offload => {
                self.least = Form::Offloaded;
                Ok(self.offload(&changed, bytes, terms))
            }
            outcome => outcome.map_err(|why| too_large(&why)),
        }
    }

    fn keep_in_status(&self, changed: &[&NodeStatus], bytes: usize, stowing: Stowing) -> Result<Stowed, String> {
        let was = self.holding.form;
        let (form, content) = if was == Form::Packed || self.least > Form::Plain || bytes > stowing.max_bytes {
            let (all, most) = (self.all_with(changed), stowing.max_bytes);
            let packed = all.pack(stowing.compression)?;
            if packed.len() > most {
                return Err(format!("its {} nodes take over {most} bytes compressed", all.count()));
            }
            (Form::Packed, packed.into())
        } else if was == Form::Plain {
            let difference = |node: &&NodeStatus| {
                let old = self.nodes.get(&node.id).map(Json::to_json).unwrap_or_default();
                Some((node.id.clone(), merge_diff(&old, node.to_json())?))
            };
            (Form::Plain, changed.iter().filter_map(difference).collect())
        } else {
            (Form::Plain, self.all_with(changed).into_json()?)
        };
        Ok(Stowed { fields: self.fields(form, content), layer: None, holding: Holding { form, bytes, stack: None } })
    }

    fn offload(&self, changed: &[&NodeStatus], bytes: usize, Terms { run, now, .. }: Terms) -> Stowed {
        let below = self.holding.stack.as_ref().filter(|it| it.layers < MAX_LAYERS && it.bytes < MAX_GROWTH * bytes);
        let nodes = if below.is_some() { Nodes::of(changed.iter().copied()) } else { self.all_with(changed) };
        let layer = Layer::new(run, below.map(|it| it.version.as_str()), &nodes, now);
        let (layers, stacked) = below.map_or((0, 0), |it| (it.layers, it.bytes));
        let stack = Stack { version: layer.version().to_owned(), layers: layers + 1, bytes: stacked + layer.bytes() };
        Stowed {
            fields: self.fields(Form::Offloaded, json!(stack.version)),
            layer: Some((layer, self.retry_at.unwrap_or(now))),
            holding: Holding { form: Form::Offloaded, bytes, stack: Some(stack) },
        }
    }

    fn all_with(&self, changed: &[&NodeStatus]) -> Nodes {
        Nodes::of(self.nodes.values().chain(changed.iter().copied()))
    }

    /// Sets the field of one form, and clears the others unless both it and the last are plain.
    fn fields(&self, form: Form, content: Value) -> Map<String, Value> {
        let names = ["nodes", "compressedNodes", "offloadNodeStatusVersion"];
        let cleared =
            names.iter().filter(|_| form.max(self.holding.form) > Form::Plain).map(|name| (name, Value::Null));
        cleared.chain([(&names[form as usize], content)]).map(|(name, value)| ((*name).to_owned(), value)).collect()
    }
}

fn size(node: &NodeStatus) -> usize {
    node.to_json_string().len()
}

pub(super) fn too_large(detail: &str) -> String {
    format!(
        "workflow is longer than maximum allowed size: {detail}. To keep the nodes of large workflows in a database, \
         set persistence.nodeStatusOffLoad: true and persistence.postgresql in the controller's ConfigMap"
    )
}

#[cfg(test)]
mod tests {
    use tiphys_api::workflow::NodePhase;

    use super::*;

    fn node(id: &str, phase: NodePhase, message: &str) -> NodeStatus {
        NodeStatus { id: id.into(), phase, message: message.into(), ..NodeStatus::default() }
    }

    fn fields_for(stored: &[NodeStatus], changed: &NodeStatus) -> Value {
        let nodes = stored.iter().map(|node| (node.id.clone(), node.clone())).collect();
        let (mut hold, _) = Hold::open(&mut WorkflowStatus { nodes, ..WorkflowStatus::default() }, None);
        let run = Run { namespace: String::new(), name: String::new(), uid: String::new() };
        let (stowing, now) = (Stowing::default(), Timestamp::UNIX_EPOCH);
        let terms = Terms { stowing, has_database: false, may_offload: false, run, now };
        hold.stow(std::slice::from_ref(changed), terms).unwrap().fields.into()
    }

    #[test]
    fn a_patch_has_only_the_fields_that_changed() {
        let stored = [node("a", NodePhase::Pending, "wait"), node("b", NodePhase::Pending, "")];
        let fields = fields_for(&stored, &node("a", NodePhase::Running, ""));
        assert_eq!(fields, json!({"nodes": {"a": {"phase": "Running", "message": null}}}));
    }

    #[test]
    fn nodes_past_the_limit_are_packed_and_read_back() {
        let (small, large) = (node("a", NodePhase::Failed, ""), node("b", NodePhase::Failed, &"x".repeat(2 << 20)));
        let fields = fields_for(std::slice::from_ref(&small), &large);
        assert_eq!(fields.get("nodes"), Some(&Value::Null));
        let (hold, _) = Hold::open(&mut WorkflowStatus::from_json(fields).unwrap(), None);
        assert!(hold.nodes.into_values().eq([small, large]));
    }
}
