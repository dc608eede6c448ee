//! What the controllers do about that which has changed in git or left it, and when.

use std::collections::BTreeSet;

use tiphys_api::cd::names::annotation::HELM_RESOURCE_POLICY;
use tiphys_api::cd::names::finalizer;
use tiphys_api::cd::{Application, ApplicationSet, Removal};
use tiphys_gitops::marks;
use tiphys_gitops::resource::Resource;
use tiphys_gitops::sets::plan::is_mass_deletion;

use super::node::{Declared, Deployed, Id, Node, Output, Standing};
use super::world::World;

#[derive(Clone, Copy)]
pub(super) struct Change<'a> {
    pub(super) base: &'a World,
    pub(super) head: &'a World,
}

pub(super) enum Fate {
    /// At once, or after `wait`.
    Goes {
        wait: Option<String>,
    },
    Stays(String),
    /// What would remove it could not be evaluated.
    Unknown,
}

impl Change<'_> {
    /// What the app's next sync waits for. `None` if it starts by itself.
    pub(super) fn sync_wait(self, node: &Node) -> Option<String> {
        let (id, deployed) = (&node.declared.id, node.deployed());
        let own = deployed.and_then(|deployed| {
            let automated = deployed.app.spec.automated();
            let is_emptied = deployed.objects.is_empty() && self.base.app(id).is_some_and(|it| !it.objects.is_empty());
            match automated {
                _ if deployed.refusal.is_some() => {
                    deployed.refusal.as_ref().map(|refusal| format!("the project of {id} to allow it: {refusal}"))
                }
                None if !node.declared.is_rolled_out => Some(format!("a manual sync of {id}")),
                Some(policy) if is_emptied && policy.prunes() && !policy.allows_empty() => {
                    Some(format!("a manual sync of {id}, as an automated one needs allowEmpty to prune everything"))
                }
                _ => None,
            }
        });
        node.declared.wait().or(own)
    }

    /// Notes what keeps a child's manifest from taking effect at once.
    pub(super) fn hold_back(self, child: &mut Declared, parent: &Node) {
        let before = self.base.nodes.get(&child.id).map(|node| &node.declared);
        if before.is_some_and(|before| before.manifest == child.manifest) {
            return;
        }
        if let (Ok(Output::Set(set, _)), Some(before)) = (&parent.output, before)
            && !self.head.rules.settings.sets.policy_of(set).allows_update()
        {
            child.manifest.clone_from(&before.manifest);
            child.standing = Standing::Frozen(format!("the policy of {} does not update apps", parent.declared.id));
        } else if let Some(wait) = self.sync_wait(parent) {
            child.standing = Standing::Waiting(wait);
        }
    }

    /// Of an app or a set of the base that nothing declares any more.
    pub(super) fn fate_of_node(self, declared: &Declared) -> Fate {
        match (&declared.parent, &declared.object) {
            (None, _) if self.head.has_unreadable_files => Fate::Unknown,
            (None, _) => Fate::Goes { wait: None },
            (Some(app), Some(object)) => self.fate_of(app, object),
            (Some(set), None) => self.fate_of_generated(set, &declared.id),
        }
    }

    fn fate_of_generated(self, set_id: &Id, id: &Id) -> Fate {
        let settings = &self.head.rules.settings.sets;
        let forbids = |set: &ApplicationSet| !settings.policy_of(set).allows_delete();
        let kept = || Fate::Stays(format!("the policy of {set_id} does not delete apps"));
        let Some(Ok(Output::Set(old_set, before))) = self.base.nodes.get(set_id).map(|node| &node.output) else {
            return Fate::Unknown;
        };
        if let Some(wait) = self.head.gone.get(set_id) {
            // Without the finalizer, the garbage collector takes the apps whatever the policy.
            let has_finalizer = old_set.metadata.finalizers.iter().flatten().any(|it| it == finalizer::RESOURCES);
            return if has_finalizer && forbids(old_set) { kept() } else { Fate::Goes { wait: wait.clone() } };
        }
        let Some(Node { declared, output: Ok(Output::Set(set, after)) }) = self.head.nodes.get(set_id) else {
            return Fate::Unknown;
        };
        let wanted = BTreeSet::from_iter(after.apps.iter().map(Application::name));
        let (all, doomed) = (before.apps.len(), before.apps.iter().filter(|app| !wanted.contains(app.name())).count());
        if wanted.contains(id.name.as_str()) {
            Fate::Unknown
        } else if forbids(set) {
            kept()
        } else if settings.guards_deletion && is_mass_deletion(doomed, all) {
            let wait =
                format!("approval, as the deletion guard holds {set_id} from deleting {doomed} of its {all} apps");
            Fate::Goes { wait: Some(wait) }
        } else {
            Fate::Goes { wait: declared.wait() }
        }
    }

    /// Of an object that the app had in the base, and has no more.
    pub(super) fn fate_of(self, id: &Id, object: &Resource) -> Fate {
        let Some(before) = self.base.app(id) else { return Fate::Unknown };
        let fate = match (self.head.gone.get(id), self.head.nodes.get(id)) {
            (Some(wait), _) => deleted_with(id, &before.app, object, wait.clone()),
            (None, Some(node)) => {
                node.deployed().map_or(Fate::Unknown, |after| self.pruned(node, [before, after], object))
            }
            (None, None) => Fate::Unknown,
        };
        match fate {
            Fate::Goes { .. } if object.key().is_definition() => Fate::Stays("a CRD is never removed".to_owned()),
            fate => fate,
        }
    }

    fn pruned(self, node: &Node, [before, after]: [&Deployed; 2], object: &Resource) -> Fate {
        let (id, spec) = (&node.declared.id, &after.app.spec);
        let prunes = spec.automated().map_or(!node.declared.is_rolled_out, |policy| policy.prunes());
        match marks::sync_options(object).prune.or(spec.sync_options().prune).unwrap_or_default() {
            _ if before.cluster.server != after.cluster.server => {
                Fate::Stays(format!("{id} leaves the cluster {} without pruning it", before.cluster.name))
            }
            Removal::Keep => Fate::Stays("Prune=false".to_owned()),
            _ if !prunes => Fate::Stays(format!("the automated sync of {id} does not prune")),
            Removal::Confirm => Fate::Goes { wait: Some(format!("confirmation on {id} (Prune=confirm)")) },
            Removal::Allow => Fate::Goes { wait: self.sync_wait(node) },
        }
    }
}

fn deleted_with(id: &Id, app: &Application, object: &Resource, wait: Option<String>) -> Fate {
    match marks::sync_options(object).delete.or(app.spec.sync_options().delete).unwrap_or_default() {
        _ if app.cascade().is_none() => Fate::Stays(format!("{id} has no resources finalizer")),
        _ if marks::listed(object, HELM_RESOURCE_POLICY).any(|policy| policy == "keep") => {
            Fate::Stays(format!("{HELM_RESOURCE_POLICY}: keep"))
        }
        Removal::Keep => Fate::Stays("Delete=false".to_owned()),
        Removal::Confirm => {
            Fate::Goes { wait: wait.or_else(|| Some(format!("confirmation on {id} (Delete=confirm)"))) }
        }
        Removal::Allow => Fate::Goes { wait },
    }
}
