//! The branches, tags and other refs of a repository, and what a target revision means among them.

use std::collections::BTreeMap;

use tiphys_template::Constraint;

use crate::tree::Id;

/// By full name. An annotated tag gives the commit that it tags.
pub(super) struct Refs(BTreeMap<Box<str>, Id>);

impl Refs {
    /// Reads what `git ls-remote` prints.
    pub(super) fn parse(listing: &str) -> Self {
        let mut refs = BTreeMap::new();
        for (id, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
            // The line for what a tag points to comes after the tag's own.
            refs.extend(Id::from_hex(id).map(|id| (name.trim_end_matches("^{}").into(), id)));
        }
        Self(refs)
    }

    pub(super) fn tags_of(&self, commit: Id) -> Vec<String> {
        let names = self.0.iter().filter(|(_, id)| **id == commit).map(|(name, _)| name);
        names.filter_map(|name| name.strip_prefix("refs/tags/")).map(str::to_owned).collect()
    }

    pub(super) fn under(&self, prefix: &str) -> Vec<String> {
        self.0.keys().filter_map(|name| name.strip_prefix(prefix)).map(str::to_owned).collect()
    }

    /// As in Argo CD, a range that some tag satisfies wins over a branch of that name, and a branch over a tag.
    pub(super) fn find(&self, revision: &str, tag_prefix: &str) -> Option<Id> {
        let name = match Constraint::parse_range(revision) {
            Some(range) => {
                let prefix = format!("refs/tags/{tag_prefix}");
                let highest = range.highest(self.0.keys().filter_map(|name| name.strip_prefix(&prefix)));
                highest.map_or_else(|| revision.to_owned(), |version| prefix.clone() + version)
            }
            None if Constraint::parse(revision).is_some() => format!("{tag_prefix}{revision}"),
            None if revision.is_empty() => "HEAD".to_owned(),
            None => revision.to_owned(),
        };
        let prefixes = ["", "refs/heads/", "refs/tags/", "refs/", "refs/remotes/"];
        prefixes.iter().find_map(|prefix| self.0.get(format!("{prefix}{name}").as_str()).copied())
    }
}
