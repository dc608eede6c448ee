//! The verbs on live objects as the command line has them: by a kind and part of a name, with the caller's own rights.

use serde_json::Value;
use tiphys_gitops::resource::ResourceKey;
use tiphys_gitops::tree::Tree;

use super::{AppName, Apps, Depth, Error, Lines, LogQuery, ObjectRef, PatchKind, Removal, Subject, Version};

/// How many objects an error names.
const NAMED: usize = 5;

/// What is not given matches all.
#[derive(Clone, Debug, Default)]
pub struct Pick {
    pub group: Option<String>,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// Whether several may match.
    pub all: bool,
}

#[derive(Clone, Debug)]
pub enum ObjectVerb {
    Get,
    Patch(PatchKind, Value),
    Delete(Removal),
}

impl Pick {
    pub fn among<'a>(&self, app: &str, keys: impl Iterator<Item = &'a ResourceKey>) -> Result<Vec<ResourceKey>, Error> {
        let fits = |wanted: &Option<String>, found: &str| wanted.as_ref().is_none_or(|wanted| wanted == found);
        let is_meant = |key: &&ResourceKey| {
            (self.kind.is_empty() || key.kind.eq_ignore_ascii_case(&self.kind))
                && fits(&self.group, &key.group)
                && fits(&self.namespace, &key.namespace)
                && fits(&self.name, &key.name)
        };
        let found: Vec<_> = keys.filter(is_meant).cloned().collect();
        match found.len() {
            0 => Err(Error::Invalid(format!(
                "{app} has no such live {}; `tiphys app resources {app}` lists its objects",
                if self.kind.is_empty() { "object" } else { &self.kind }
            ))),
            count if count > 1 && !self.all => {
                let some = Vec::from_iter(found.iter().take(NAMED).map(ResourceKey::to_string)).join(", ");
                Err(Error::Invalid(format!("{count} objects match, such as {some}; give --resource-name or --all")))
            }
            _ => Ok(found),
        }
    }
}

impl Apps {
    /// `report` is given each object when the verb is done with it, with the values of a Secret masked.
    pub async fn on_objects(
        &self,
        name: &AppName,
        pick: &Pick,
        verb: &ObjectVerb,
        mut report: impl FnMut(&ResourceKey, Value),
    ) -> Result<(), crate::Error> {
        if let Some(remote) = self.remote(name) {
            let nodes = remote.outline(&self.get(name).await?.app).await?.tree.nodes;
            let live = || nodes.iter().filter(|node| node.summary.is_some());
            let keys = pick.among(&name.to_string(), live().map(|node| &node.key))?;
            for node in live().filter(|node| keys.contains(&node.key)) {
                report(&node.key, remote.on_object(node, verb).await?);
            }
            return Ok(());
        }
        let (subject, tree) = self.tree_of(name).await?;
        let live = tree.nodes.iter().filter(|node| node.summary.is_some()).map(|node| &node.key);
        for key in pick.among(&name.to_string(), live)? {
            let wanted = ObjectRef { key, version: String::new() };
            let member = subject.member(&tree, &wanted).await?.ok_or_else(|| subject.not_a_member(&wanted.key))?;
            let object = match verb {
                ObjectVerb::Get => member.shown(),
                ObjectVerb::Patch(kind, patch) => member.patch(*kind, patch).await?,
                ObjectVerb::Delete(removal) => member.delete(*removal).await.map(|()| member.shown())?,
            };
            report(&wanted.key, object);
        }
        Ok(())
    }

    pub async fn logs(&self, name: &AppName, query: LogQuery) -> Result<Lines, crate::Error> {
        if let Some(remote) = self.remote(name) {
            return remote.logs(query).await;
        }
        let (subject, tree) = self.tree_of(name).await?;
        subject.logs(&tree, query).await
    }

    async fn tree_of(&self, name: &AppName) -> Result<(Subject, Tree), crate::Error> {
        let subject = self.subject(self.get(name).await?.app).await?;
        let tree = self.inspect(&subject, &Version::compared(&subject.app), Depth::Tree).await?.tree;
        Ok((subject, tree))
    }
}
