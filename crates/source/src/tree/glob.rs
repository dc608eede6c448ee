//! Finds files by a pattern.

use tiphys_gitops::glob;

use super::{EntryBudget, Kind, Tree, TreePath};
use crate::error::Result;

pub(crate) fn is_pattern(path: &str) -> bool {
    path.contains(['*', '?', '['])
}

impl Tree {
    /// By name, with the files of a folder before those of its subfolders. `**` stands for any number of folders.
    pub(crate) async fn glob(&self, pattern: &TreePath) -> Result<Vec<TreePath>> {
        let names: Vec<_> = pattern.names().collect();
        let (mut found, mut budget) = (Vec::new(), EntryBudget::default());
        // Each is a place, and how many names of the pattern lead there.
        let mut pending = vec![(TreePath::root(), 0)];
        while let Some((path, matched)) = pending.pop() {
            let Some(node) = self.resolve(&path).await?.node else { continue };
            let Some(&name) = names.get(matched) else {
                found.extend(node.is_file().then_some(path));
                continue;
            };
            if !is_pattern(name) && !name.contains('{') {
                pending.push((path.child(name), matched + 1));
                continue;
            }
            let children = node.children().await?;
            budget.spend(children.len() + 1)?;
            let children = children.iter().rev();
            if name == "**" {
                let is_last = matched + 1 == names.len();
                let (folders, others): (Vec<_>, Vec<_>) = children.partition(|(_, child)| child.is_folder());
                pending.extend(folders.iter().map(|(folder, _)| (path.child(folder), matched)));
                if is_last {
                    pending.extend(others.iter().map(|(file, _)| (path.child(file), matched + 1)));
                } else {
                    pending.push((path, matched + 1));
                }
            } else {
                let leads_on = |kind| matched + 1 == names.len() || !matches!(kind, Kind::File | Kind::Executable);
                let name = name.replace("[^", "[!");
                let matching = children.filter(|(child, node)| leads_on(node.kind) && glob::matches(&name, child));
                pending.extend(matching.map(|(child, _)| (path.child(child), matched + 1)));
            }
        }
        Ok(found)
    }
}
