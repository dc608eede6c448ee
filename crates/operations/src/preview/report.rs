//! What a preview finds.

use serde_json::{Value, json};
use tiphys_gitops::resource::ResourceKey;

use super::{Id, Kind};

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The commit that the working tree is compared with.
    pub base: String,
    /// Sets, then apps, by name.
    pub entries: Vec<Entry>,
    pub unchanged_apps: usize,
    /// Those that the change brings come first.
    pub gaps: Vec<Gap>,
    pub warnings: Vec<String>,
}

/// An app or a set to which something happens.
#[derive(Clone, Debug)]
pub struct Entry {
    pub id: Id,
    pub action: Action,
    pub parent: Option<Id>,
    /// The cluster and the namespace of an app that could be rendered.
    pub destination: Option<(String, String)>,
    /// `None` if it happens with nobody's help.
    pub waits_for: Option<String>,
    pub notes: Vec<String>,
    /// Its own manifest. Null where it does not exist, and on both sides if it is the same.
    pub before: Value,
    pub after: Value,
    pub objects: Vec<ObjectChange>,
}

#[derive(Clone, Debug)]
pub struct ObjectChange {
    pub key: ResourceKey,
    pub action: Action,
    pub waits_for: Option<String>,
    pub note: Option<String>,
    /// It is an app or a set, whose own entry shows the difference.
    pub is_followed: bool,
    /// Null where it does not exist, and on both sides for what is kept or runs unchanged.
    pub before: Value,
    pub after: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Create,
    Change,
    /// The object comes from another app.
    Move,
    Prune,
    /// An app or a set goes, or an object goes with its app.
    Delete,
    /// It has left git, and stays in the cluster.
    Keep,
    /// A hook.
    Run,
}

/// Something that could not be evaluated.
#[derive(Clone, Debug)]
pub struct Gap {
    pub subject: String,
    pub when: When,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum When {
    WorkingTree,
    Both,
    Base,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Change => "change",
            Self::Move => "move",
            Self::Prune => "prune",
            Self::Delete => "delete",
            Self::Keep => "keep",
            Self::Run => "run",
        }
    }
}

impl Report {
    /// What the change breaks counts too.
    pub fn has_differences(&self) -> bool {
        !self.entries.is_empty() || self.gaps.iter().any(|gap| gap.when == When::WorkingTree)
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.id.kind == kind)
    }

    pub fn to_json(&self) -> Value {
        let gap = |Gap { subject, when, cause }: &Gap| {
            let at = match when {
                When::WorkingTree => "workingTree",
                When::Both => "both",
                When::Base => "base",
            };
            json!({"subject": subject, "at": at, "cause": cause})
        };
        json!({
            "base": self.base,
            "sets": Vec::from_iter(self.of_kind(Kind::Set).map(Entry::to_json)),
            "apps": Vec::from_iter(self.of_kind(Kind::App).map(Entry::to_json)),
            "unchangedApps": self.unchanged_apps,
            "notEvaluated": Vec::from_iter(self.gaps.iter().map(gap)),
            "warnings": self.warnings,
        })
    }
}

impl Entry {
    fn to_json(&self) -> Value {
        json!({
            "name": self.id.qualified_name(),
            "action": self.action.as_str(),
            "parent": self.parent.as_ref().map(|id| json!({"kind": id.kind.as_str(), "name": id.qualified_name()})),
            "destination": self.destination.as_ref().map(|it| json!({"cluster": it.0, "namespace": it.1})),
            "waitsFor": self.waits_for,
            "notes": self.notes,
            "before": self.before,
            "after": self.after,
            "objects": Vec::from_iter(self.objects.iter().map(ObjectChange::to_json)),
        })
    }
}

impl ObjectChange {
    fn to_json(&self) -> Value {
        let ResourceKey { group, kind, namespace, name } = &self.key;
        json!({
            "group": group, "kind": kind, "namespace": namespace, "name": name,
            "action": self.action.as_str(), "waitsFor": self.waits_for, "note": self.note,
            "before": self.before, "after": self.after,
        })
    }
}
