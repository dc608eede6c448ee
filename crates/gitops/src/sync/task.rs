//! One object in one phase: what is to be done to it, and how far that has got.

use jiff::Timestamp;
use tiphys_api::cd::{HookType, OperationPhase, Removal, ResourceResult, ResultCode, SyncOptions, SyncPhase};

use super::order::Stage;
use super::plan::Terms;
use super::results;
use crate::apply::{Mode, Options};
use crate::effect::{Address, Manner, Rehearsal};
use crate::marks;
use crate::resource::Resource;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Resource,
    Hook {
        starts_afresh: bool,
    },
    Prune,
    /// The destination's, for `CreateNamespace`.
    Namespace {
        is_managed: bool,
    },
}

/// A task passes through those that it needs, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step {
    Pending,
    /// Finding out what has its name.
    Inspecting,
    /// Having the new object checked before the old one is deleted for it.
    Rehearsing,
    Clearing,
    /// Its result is stored before it is written. Whatever has its name from then on is this attempt's own, so a
    /// restart neither deletes it nor makes a second.
    Announced,
    Writing,
    /// Waiting for a hook to end, a resource to be healthy, or a pruned object to go.
    Watching,
    /// A hook has ended, and keeps its finalizer until that is stored.
    Releasing,
    Done,
}

pub(super) struct Task {
    pub(super) role: Role,
    /// What git says, or the live object to prune.
    pub(super) object: Resource,
    pub(super) options: SyncOptions,
    pub(super) stage: Stage,
    /// The tasks of one turn are written together, and after those of the stage's earlier turns.
    pub(super) turn: (i64, usize),
    pub(super) is_in_sync: bool,
    /// The same sync holds the CRD of its kind.
    pub(super) is_of_defined_kind: bool,
    /// It is a Namespace that git has dropped while keeping objects in it.
    pub(super) is_inhabited: bool,
    pub(super) step: Step,
    /// Its position among the results.
    pub(super) result: Option<usize>,
    pub(super) address: Option<Address>,
    /// When its kind was first looked for.
    pub(super) sought_since: Option<Timestamp>,
    /// Its result was found stored, so it may have got further than that says.
    pub(super) is_resumed: bool,
    /// Force has deleted the object that could not be changed.
    pub(super) is_recreated: bool,
    /// As it was before the write.
    pub(super) before: Option<Resource>,
    pub(super) written_at: Option<Timestamp>,
    /// The version of the live object that was last found wanting.
    pub(super) judged: String,
}

impl Task {
    pub(super) fn new(role: Role, phase: SyncPhase, object: Resource, live: Option<&Resource>) -> Self {
        let mut options = marks::sync_options(&object);
        // Annotating a live object is a way to have it replaced once.
        if let Some(lives) = live.map(marks::sync_options) {
            options.replace = options.replace.max(lives.replace);
            options.force = options.force.max(lives.force);
        }
        Self {
            role,
            stage: (phase, marks::wave(&object)),
            object,
            options,
            turn: (0, 0),
            is_in_sync: false,
            is_of_defined_kind: false,
            is_inhabited: false,
            step: Step::Pending,
            result: None,
            address: None,
            sought_since: None,
            is_resumed: false,
            is_recreated: false,
            before: None,
            written_at: None,
            judged: String::new(),
        }
    }

    pub(super) fn resume(&mut self, position: usize, result: &ResourceResult) {
        (self.result, self.is_resumed) = (Some(position), true);
        self.step = match (result.status, result.hook_phase) {
            (None, Some(OperationPhase::Running)) => Step::Announced,
            (Some(ResultCode::Pruned), _) | (_, Some(OperationPhase::Running)) => Step::Watching,
            _ if self.is_hook() => Step::Releasing,
            _ => Step::Done,
        };
    }

    pub(super) fn is_hook(&self) -> bool {
        matches!(self.role, Role::Hook { .. })
    }

    pub(super) fn record(
        &mut self,
        results: &mut Vec<ResourceResult>,
        status: Option<ResultCode>,
        phase: OperationPhase,
        message: String,
    ) {
        let position = self.result.unwrap_or_else(|| {
            let hook_type = HookType::parse(self.stage.0.as_str()).filter(|_| self.is_hook());
            results.push(ResourceResult { hook_type, ..results::blank(&self.object, self.stage.0) });
            results.len() - 1
        });
        self.result = Some(position);
        results[position].status = status;
        results::set(&mut results[position], phase, message);
    }

    pub(super) fn removal(&self, terms: &Terms) -> Removal {
        self.options.prune.or(terms.options.prune).unwrap_or_default()
    }

    /// Deleting a CRD or a namespace would take all that is in it.
    pub(super) fn may_be_forced(&self, terms: &Terms) -> bool {
        let key = self.object.key();
        (terms.is_forced || self.options.force == Some(true)) && !key.is_definition() && !key.is("", "Namespace")
    }

    /// Whether every sync deletes the object and creates it anew.
    pub(super) fn starts_afresh(&self, terms: &Terms) -> bool {
        self.role == Role::Hook { starts_afresh: true }
            || (self.mode(terms) == Mode::Replace && self.may_be_forced(terms))
    }

    pub(super) fn mode(&self, terms: &Terms) -> Mode {
        let is_server_side = self.options.server_side_apply.or(terms.options.server_side_apply) == Some(true);
        match self.role {
            // Other people's labels on a namespace must survive, whatever the app's options.
            Role::Namespace { is_managed: true } => Mode::ServerSide,
            _ if self.options.replace.max(terms.options.replace) == Some(true) => Mode::Replace,
            _ if is_server_side => Mode::ServerSide,
            _ => Mode::ClientSide,
        }
    }

    pub(super) fn manner(&self, terms: &Terms, rehearsal: Option<Rehearsal>) -> Manner {
        let options = Options {
            mode: self.mode(terms),
            respect_ignored: terms.options.respect_ignore_differences == Some(true),
            migrate_from: terms.migrates_from.clone(),
        };
        let strict = ![self.options.validate, terms.options.validate].contains(&Some(false));
        Manner { options, strict, only_creates: self.starts_afresh(terms), rehearsal }
    }

    /// In kubectl's words, as in `deployment.apps/web configured`.
    pub(super) fn describe(&self, what: &str) -> String {
        let key = self.object.key();
        let dot = if key.group.is_empty() { "" } else { "." };
        format!("{}{dot}{}/{} {what}", key.kind.to_lowercase(), key.group, key.name)
    }
}
