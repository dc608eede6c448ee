//! A git repository that a test fills.

use std::fmt::Display;
use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::Outcome;

/// On the branch `main`.
pub(crate) struct Repo(TempDir);

impl Repo {
    pub(crate) fn new() -> Self {
        let repo = Self(tempfile::tempdir().expect("a temporary folder"));
        repo.git("init --initial-branch main");
        repo
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn url(&self) -> String {
        format!("file://{}", self.path().display())
    }

    pub(crate) fn write(&self, relative: &str, contents: impl Display) -> &Self {
        let path = self.path().join(relative);
        fs::create_dir_all(path.parent().expect("it is in the repository")).expect("the folder is writable");
        fs::write(path, contents.to_string()).expect("the folder is writable");
        self
    }

    #[track_caller]
    pub(crate) fn remove(&self, relative: &str) -> &Self {
        fs::remove_file(self.path().join(relative)).expect("the file exists");
        self
    }

    /// Copies what a folder holds into `relative`.
    #[track_caller]
    pub(crate) fn copy(&self, folder: impl AsRef<Path>, relative: &str) -> &Self {
        let mut copy = Command::new("cp");
        copy.arg("-R").arg(folder.as_ref().join(".")).arg(self.path().join(relative));
        Outcome::from(copy.output().expect("cp starts")).exits(0);
        self
    }

    /// Commits everything, and gives the commit's id.
    #[track_caller]
    pub(crate) fn commit(&self) -> String {
        self.git("add --all");
        self.git("commit --allow-empty --message change");
        self.git("rev-parse HEAD")
    }

    /// What git prints, trimmed. It reads none of the user's own settings.
    #[track_caller]
    pub(crate) fn git(&self, words: &str) -> String {
        let mut git = Command::new("git");
        git.current_dir(self.path()).env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(words.split_whitespace());
        Outcome::from(git.output().expect("git starts")).exits(0).stdout.trim().to_owned()
    }
}
