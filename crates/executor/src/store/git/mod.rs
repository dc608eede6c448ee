//! git artifacts, cloned by the `git` program.

pub(super) mod fuzz;
mod program;
mod remote;

use std::io;
use std::path::{self, Path};

use tiphys_api::workflow::GitArtifact;

use self::program::{Git, MAX_DURATION};
use self::remote::Remote;
use super::{Access, FieldError, StoreError};
use crate::files;
use crate::http::with_retries;

/// Why a repository could not be cloned. No text holds a credential.
#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("the program `{0}` is needed, and is not on the PATH")]
    NoProgram(&'static str),
    #[error("git {verb} failed: {reason}")]
    Failed { verb: &'static str, reason: String },
    #[error("git {0} took longer than the limit of {limit} minutes", limit = MAX_DURATION.as_secs() / 60)]
    TimedOut(&'static str),
    #[error("revision {0:?} is not in the repository; a ref that is no branch or tag needs `fetch`")]
    NoRevision(String),
    #[error(transparent)]
    Field(#[from] FieldError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl GitError {
    /// git has one exit code for every failure, so its words are all there is to go by.
    fn is_transient(&self) -> bool {
        const SIGNS: [&str; 9] = [
            "returned error: 5",
            "returned error: 429",
            "Could not resolve",
            "Failed to connect",
            "Connection refused",
            "Connection reset",
            "timed out",
            "early EOF",
            "RPC failed",
        ];
        matches!(self, Self::Failed { reason, .. } if SIGNS.iter().any(|sign| reason.contains(sign)))
    }
}

/// Clones into the new folder `to`. `private` is an empty folder for credentials, which no step can see.
pub(super) async fn clone(
    artifact: &GitArtifact,
    access: &Access,
    private: &Path,
    to: &Path,
) -> Result<(), StoreError> {
    let remote = Remote::parse(&artifact.repo)?;
    let cloned = async {
        check(artifact)?;
        let git = Git::prepare(artifact, &remote, access, &path::absolute(private)?).await?;
        let checkout = Checkout { git, artifact, url: &remote.url, folder: &path::absolute(to)? };
        with_retries(GitError::is_transient, || checkout.make()).await
    };
    cloned.await.map_err(|source| StoreError::Git { repo: remote.url.clone(), source })
}

/// Each of these also follows `--` or `=` where it is used.
fn check(artifact: &GitArtifact) -> Result<(), FieldError> {
    if artifact.single_branch && artifact.branch.is_empty() {
        return Err(FieldError::new("singleBranch", "single branch mode without a branch specified"));
    }
    let refspecs = artifact.fetch.iter().map(|refspec| ("fetch", refspec));
    for (field, text) in [("revision", &artifact.revision), ("branch", &artifact.branch)].into_iter().chain(refspecs) {
        if text.starts_with('-') || text.contains(char::is_control) {
            return Err(FieldError::new(field, format!("{text:?} is not the name of a ref")));
        }
    }
    Ok(())
}

struct Checkout<'a> {
    git: Git,
    artifact: &'a GitArtifact,
    url: &'a str,
    folder: &'a Path,
}

impl Checkout<'_> {
    async fn make(&self) -> Result<(), GitError> {
        let artifact = self.artifact;
        match tokio::fs::remove_dir_all(self.folder).await {
            Err(error) if !files::is_absence(&error) => return Err(error.into()),
            _ => tokio::fs::create_dir(self.folder).await?,
        }
        let branch = format!("--branch={}", artifact.branch);
        let mut options = vec!["--quiet", "--template="];
        // As in Argo, `branch` counts only with `singleBranch`, and a shallow clone has every branch.
        options.extend(if artifact.single_branch {
            vec!["--single-branch", &branch]
        } else {
            vec!["--no-single-branch"]
        });
        options.extend((!artifact.revision.is_empty()).then_some("--no-checkout"));
        self.transfer("clone", &options, &[self.url, "."]).await?;
        if self.run("for-each-ref", &["--count=1"]).await?.is_empty() {
            return Ok(());
        }
        if !artifact.fetch.is_empty() {
            self.fetch(artifact.fetch.iter().map(String::as_str).collect()).await?;
        }
        if !artifact.revision.is_empty() {
            self.run("checkout", &["--quiet", "--force", "--detach", &self.resolve().await?, "--"]).await?;
        }
        if !artifact.disable_submodules && tokio::fs::try_exists(self.folder.join(".gitmodules")).await? {
            // `git submodule` is a script around this, and the image has no shell.
            self.run("submodule--helper", &["update", "--quiet", "--init", "--recursive", "--checkout"]).await?;
        }
        Ok(())
    }

    /// The commit that `revision` names.
    async fn resolve(&self) -> Result<String, GitError> {
        let GitArtifact { revision, branch, single_branch, .. } = self.artifact;
        // As in Argo, each branch gets a local name, which the revision and the step may use.
        let branches = if *single_branch { branch } else { "*" };
        self.fetch(vec![&format!("+refs/heads/{branches}:refs/heads/{branches}")]).await?;
        if let Some(commit) = self.commit(revision).await? {
            return Ok(commit);
        }
        // A server gives a commit that a shallow or single-branch clone lacks, if asked by its whole hash.
        if matches!(revision.len(), 40 | 64) && revision.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            self.fetch(vec![revision]).await?;
        }
        self.commit(revision).await?.ok_or_else(|| GitError::NoRevision(revision.clone()))
    }

    async fn commit(&self, revision: &str) -> Result<Option<String>, GitError> {
        match self.run("rev-parse", &["--verify", "--end-of-options", &format!("{revision}^{{commit}}")]).await {
            Ok(commit) => Ok(Some(commit)),
            Err(GitError::Failed { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn fetch(&self, mut operands: Vec<&str>) -> Result<(), GitError> {
        operands.insert(0, "origin");
        self.transfer("fetch", &["--quiet", "--update-head-ok", "--no-recurse-submodules"], &operands).await
    }

    async fn transfer(&self, verb: &'static str, options: &[&str], operands: &[&str]) -> Result<(), GitError> {
        let depth = self.artifact.depth.filter(|depth| *depth > 0).map(|depth| format!("--depth={depth}"));
        self.run(verb, &[options, depth.as_deref().as_slice(), &["--"], operands].concat()).await.map(drop)
    }

    async fn run(&self, verb: &'static str, arguments: &[&str]) -> Result<String, GitError> {
        self.git.run(self.folder, verb, arguments).await
    }
}
