//! The user's own git, on the user's checkout. All that it writes goes to a scratch repository.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::Error;

pub(super) struct Git {
    pub(super) root: PathBuf,
    /// A bare repository that borrows the checkout's objects.
    scratch: TempDir,
}

/// A regular file of a commit.
pub(super) struct Blob {
    pub(super) path: PathBuf,
    pub(super) size: usize,
    id: String,
}

impl Git {
    pub(super) fn open() -> Result<Self, Error> {
        let root = match text(Command::new("git"), &["rev-parse", "--show-toplevel"]) {
            Err(Error::Git { message, .. }) => return Err(Error::NoCheckout(message)),
            root => fs::canonicalize(root?)?,
        };
        let git = Self { root, scratch: tempfile::Builder::new().prefix("tiphys-preview-").tempdir()? };
        let scratch = git.scratch.path();
        fs::create_dir_all(scratch.join("objects/info"))?;
        fs::create_dir(scratch.join("refs"))?;
        fs::write(scratch.join("HEAD"), "ref: refs/heads/none\n")?;
        fs::write(scratch.join("config"), "[core]\nbare = true\n[uploadpack]\nallowAnySHA1InWant = true\n")?;
        fs::write(scratch.join("objects/info/alternates"), git.own_file("objects")?.as_os_str().as_encoded_bytes())?;
        git.borrow("shallow")?;
        git.borrow("index")?;
        Ok(git)
    }

    /// Where every commit of the checkout can be fetched, and the snapshot too.
    pub(super) fn url(&self) -> String {
        format!("file://{}", self.scratch.path().display())
    }

    /// What git prints, or `None` if it fails or prints nothing.
    pub(super) fn ask(&self, arguments: &[&str]) -> Option<String> {
        text(self.command(), arguments).ok().filter(|answer| !answer.is_empty())
    }

    pub(super) fn commit(&self, revision: &str) -> Option<String> {
        self.ask(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")])
    }

    /// The commit that `git add --all` would lead to: `HEAD` itself if nothing has changed.
    pub(super) fn snapshot(&self) -> Result<String, Error> {
        text(self.in_scratch(), &["add", "--all"])?;
        let tree = text(self.in_scratch(), &["write-tree"])?;
        let is_clean = self.ask(&["rev-parse", "HEAD^{tree}"]).as_ref() == Some(&tree);
        if let Some(head) = self.commit("HEAD").filter(|_| is_clean) {
            return Ok(head);
        }
        let mut command = self.in_scratch();
        for role in ["AUTHOR", "COMMITTER"] {
            let identity = [("NAME", "Tiphys"), ("EMAIL", "tiphys@localhost"), ("DATE", "2000-01-01T00:00:00Z")];
            command.envs(identity.map(|(part, value)| (format!("GIT_{role}_{part}"), value)));
        }
        text(command, &["commit-tree", "--no-gpg-sign", "-m", "Working tree", &tree])
    }

    pub(super) fn files(&self, commit: &str) -> Result<Vec<Blob>, Error> {
        let listing = text(self.in_scratch(), &["ls-tree", "-r", "-l", "-z", commit])?;
        let blob = |entry: &str| {
            let (facts, path) = entry.split_once('\t')?;
            let [mode, _, id, size] = facts.split_whitespace().collect::<Vec<_>>()[..] else { return None };
            let blob = Blob { path: path.into(), size: size.parse().ok()?, id: id.to_owned() };
            mode.starts_with("100").then_some(blob)
        };
        Ok(listing.split('\0').filter_map(blob).collect())
    }

    pub(super) fn read(&self, blobs: &[&Blob]) -> Result<Vec<Vec<u8>>, Error> {
        let list = self.scratch.path().join("wanted");
        fs::write(&list, blobs.iter().flat_map(|blob| [&blob.id, "\n"]).collect::<String>())?;
        let mut command = self.in_scratch();
        command.stdin(File::open(list)?);
        let output = run(command, &["cat-file", "--batch=", "--buffer"])?;
        // Each content is between an empty header line and a newline.
        let mut rest = &output[..];
        let next = |blob: &&Blob| {
            let (record, after) = rest.split_at_checked(blob.size + 2)?;
            rest = after;
            Some(record[1..=blob.size].to_vec())
        };
        let missing = || Error::Git { verb: "cat-file".to_owned(), message: "an object is missing".to_owned() };
        blobs.iter().map(next).collect::<Option<_>>().ok_or_else(missing)
    }

    fn own_file(&self, name: &str) -> Result<PathBuf, Error> {
        Ok(self.root.join(text(self.command(), &["rev-parse", "--git-path", name])?))
    }

    fn borrow(&self, name: &str) -> Result<(), Error> {
        let (original, copy) = (self.own_file(name)?, self.scratch.path().join(name));
        if let Ok(metadata) = original.metadata() {
            fs::copy(original, &copy)?;
            // Git rereads the files that are as new as the index, since their times prove nothing.
            File::open(copy)?.set_modified(metadata.modified()?)?;
        }
        Ok(())
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        command.current_dir(&self.root).stdin(Stdio::null()).env("GIT_OPTIONAL_LOCKS", "0");
        command
    }

    fn in_scratch(&self) -> Command {
        let (mut command, scratch): (_, &Path) = (self.command(), self.scratch.path());
        command.env("GIT_INDEX_FILE", scratch.join("index")).env("GIT_OBJECT_DIRECTORY", scratch.join("objects"));
        command.args(["-c", "core.splitIndex=false", "-c", "core.hooksPath=/dev/null"]);
        command
    }
}

fn run(mut command: Command, arguments: &[&str]) -> Result<Vec<u8>, Error> {
    let output = command.args(arguments).output().map_err(Error::NoGit)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let message = String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("fatal: ").to_owned();
    Err(Error::Git { verb: arguments[0].to_owned(), message })
}

fn text(command: Command, arguments: &[&str]) -> Result<String, Error> {
    Ok(String::from_utf8_lossy(&run(command, arguments)?).trim_end_matches('\n').to_owned())
}
