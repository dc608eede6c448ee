//! The flags that change an Application's spec, as those of `argocd` do.

mod helm;
mod kustomize;
mod policy;
mod source;
mod unset;

use clap::Args;
use tiphys_api::cd::{Application, ApplicationSourceType};
use tiphys_operations::apps::{Error, SourceChoice};

pub(super) use self::policy::Backoff;
use self::policy::PolicyFlags;
use self::source::SourceFlags;
pub(super) use self::unset::UnsetFlags;
use crate::commands::unbuilt::{Flags, Unbuilt};

#[derive(Debug, Args)]
pub(super) struct SpecFlags {
    /// The project [default: default]
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// How many syncs the history keeps [default: 10]
    #[arg(long, value_name = "N")]
    revision_history_limit: Option<u32>,
    /// The cluster's address; https://kubernetes.default.svc is the controller's own
    #[arg(long, value_name = "URL", help_heading = "Destination")]
    dest_server: Option<String>,
    /// The cluster's name, in place of its address
    #[arg(long, value_name = "NAME", help_heading = "Destination")]
    dest_name: Option<String>,
    /// The namespace of the objects that name none
    #[arg(long, value_name = "NAME", help_heading = "Destination")]
    dest_namespace: Option<String>,
    #[command(flatten)]
    policy: PolicyFlags,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    _unbuilt: Unbuilt<Self>,
}

impl Flags for SpecFlags {
    const REFUSED: &[(&str, &str)] = &[
        (
            "dry-source-path dry-source-repo dry-source-revision hydrate-to-branch sync-source-branch sync-source-path",
            "the source hydrator is not built",
        ),
        ("env", "it has no effect in Argo CD either"),
    ];
}

impl SpecFlags {
    pub(super) fn is_empty(&self) -> bool {
        let texts = [&self.project, &self.dest_server, &self.dest_name, &self.dest_namespace];
        texts.iter().all(|text| text.is_none())
            && self.revision_history_limit.is_none()
            && self.policy == PolicyFlags::default()
            && self.source == SourceFlags::default()
    }

    pub(super) fn warning(&self, edited: &Application) -> Option<&'static str> {
        self.policy.warning(&edited.spec)
    }

    pub(super) fn apply(&self, app: &mut Application, choice: &SourceChoice) -> Result<(), Error> {
        let spec = &mut app.spec;
        set(&mut spec.project, &self.project);
        set(&mut spec.destination.server, &self.dest_server);
        set(&mut spec.destination.name, &self.dest_name);
        set(&mut spec.destination.namespace, &self.dest_namespace);
        spec.revision_history_limit = self.revision_history_limit.map(i64::from).or(spec.revision_history_limit);
        self.policy.apply(spec);
        if self.source == SourceFlags::default() {
            return Ok(());
        }
        let (at, source) = choice.of_mut(spec)?;
        let detected = app.status.source_types.get(at).copied().unwrap_or(app.status.source_type);
        let tool = source.explicit_type().ok().flatten().unwrap_or(detected);
        if self.source.has_parameters() && !matches!(tool, ApplicationSourceType::Helm | ApplicationSourceType::None) {
            return Err(Error::Invalid(format!("-p sets a Helm parameter, but the source's type is {tool}")));
        }
        self.source.apply(source);
        Ok(())
    }
}

/// Which of several sources a verb means.
#[derive(Debug, Args)]
pub(super) struct WhichSource {
    /// Of several sources, the one at this position, counted from 1
    #[arg(long, value_name = "N", conflicts_with = "source_name")]
    source_position: Option<usize>,
    /// Of several sources, the one with this name
    #[arg(long, value_name = "NAME")]
    source_name: Option<String>,
}

impl WhichSource {
    pub(super) fn choice(&self) -> SourceChoice {
        let named = self.source_name.clone().map(SourceChoice::Named);
        named.or(self.source_position.map(SourceChoice::Position)).unwrap_or(SourceChoice::Only)
    }
}

fn set<T: Clone>(field: &mut T, flag: &Option<T>) {
    if let Some(value) = flag {
        field.clone_from(value);
    }
}

/// A flag that is repeated replaces the whole list or map.
fn set_all<T: Clone, C: FromIterator<T>>(field: &mut C, flags: &[T]) {
    if !flags.is_empty() {
        *field = flags.iter().cloned().collect();
    }
}

/// Puts `item` in place of the first that it supersedes, or else at the end.
fn put<T>(list: &mut Vec<T>, item: T, supersedes: impl Fn(&T, &T) -> bool) {
    match list.iter().position(|old| supersedes(&item, old)) {
        Some(at) => list[at] = item,
        None => list.push(item),
    }
}

#[cfg(test)]
mod tests;
