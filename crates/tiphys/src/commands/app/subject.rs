//! The flags that say which app a verb renders, and at which revision.

use std::path::PathBuf;

use clap::Args;
use tiphys_operations::apps::{Examined, Files, Local, SourceChoice, Subject, Version};

use super::Session;
use crate::diagnostics;
use crate::exit::Failure;

#[derive(Debug, Args)]
#[command(next_help_heading = "An app that is not stored")]
pub(super) struct FileFlags {
    /// Take the app from this file; the cluster needs nothing installed. - reads standard input
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// A file or folder with its AppProject, argocd-cm, or the Secrets of repositories and clusters
    #[arg(long, value_name = "PATH", requires = "file")]
    with: Vec<PathBuf>,
}

impl FileFlags {
    pub(super) fn is_given(&self) -> bool {
        self.file.is_some()
    }

    pub(super) fn path(&self) -> Option<&str> {
        self.file.as_ref()?.to_str()
    }

    /// The apps of the file, or those of them that have these names.
    pub(super) async fn read(&self, session: &Session, names: &[String]) -> Result<Option<Vec<Subject>>, Failure> {
        let Some(path) = &self.file else { return Ok(None) };
        let mut files = Files::read(path, &self.with)?;
        diagnostics::report(&files.warnings);
        if let Some(name) = names.iter().find(|name| files.apps.iter().all(|app| app.name() != *name)) {
            return Err(Failure::Invalid(format!("{} holds no app named {name}", path.display())));
        }
        files.apps.retain(|app| names.is_empty() || names.iter().any(|name| name == app.name()));
        for app in &mut files.apps {
            app.metadata.namespace = session.app_namespace.clone().or(app.metadata.namespace.take());
        }
        Ok(Some(session.apps.subjects_of(files).await?))
    }
}

/// A stored app, or those of a file.
#[derive(Debug, Args)]
pub(super) struct Subjects {
    #[arg(required_unless_present = "file", help_heading = "Arguments")]
    app: Option<String>,
    #[command(flatten)]
    pub(super) files: FileFlags,
}

impl Subjects {
    pub(super) fn name(&self) -> &str {
        self.app.as_deref().unwrap_or_default()
    }

    pub(super) async fn of_file(&self, session: &Session) -> Result<Option<Vec<Subject>>, Failure> {
        self.files.read(session, self.app.as_slice()).await
    }

    pub(super) async fn load(&self, session: &Session) -> Result<Vec<Examined>, Failure> {
        if let Some(subjects) = self.of_file(session).await? {
            return Ok(subjects.into_iter().map(|subject| session.apps.examine_here(subject)).collect());
        }
        let stored = session.apps.get(&session.name(self.name())).await?;
        Ok(vec![session.apps.examine(stored.app).await?])
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "What to render")]
pub(super) struct VersionFlags {
    /// This branch, tag, commit or chart version, in place of the app's
    #[arg(long, conflicts_with_all = ["revisions", "local"])]
    revision: Option<String>,
    /// The same for one of several sources; each goes with a position or a name
    #[arg(long, value_name = "REVISION", conflicts_with = "local")]
    revisions: Vec<String>,
    /// The sources that --revisions are for, counted from 1
    #[arg(long, value_name = "N", value_delimiter = ',', conflicts_with = "source_names")]
    source_positions: Vec<usize>,
    /// The same by name
    #[arg(long, value_name = "NAME")]
    source_names: Vec<String>,
    /// This folder, in place of the app's path in git
    #[arg(long, value_name = "FOLDER")]
    local: Option<PathBuf>,
    /// The folder that stands for the repository [default: the git checkout that holds --local]
    #[arg(long, value_name = "FOLDER", requires = "local")]
    local_repo_root: Option<PathBuf>,
}

impl VersionFlags {
    pub(super) fn version(&self) -> Result<Version, Failure> {
        if self.revisions.len() != self.source_positions.len() + self.source_names.len() {
            return Err(Failure::Usage("give one of --source-positions or --source-names for each of --revisions"));
        }
        let positions = self.source_positions.iter().copied().map(SourceChoice::Position);
        let chosen = positions.chain(self.source_names.iter().cloned().map(SourceChoice::Named));
        let only = self.revision.clone().map(|revision| (SourceChoice::Only, revision));
        Ok(Version {
            revisions: chosen.zip(self.revisions.iter().cloned()).chain(only).collect(),
            local: self.local.clone().map(|folder| Local { folder, root: self.local_repo_root.clone() }),
            ..Version::default()
        })
    }
}
