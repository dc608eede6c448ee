//! The run's folder, and work on trees of files.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::error::Doing;

/// The file that holds a container's output. A container that wrote nothing has none.
pub fn log_path(run_dir: &Path, pod: &str, container: &str) -> PathBuf {
    run_dir.join("logs").join(pod).join(format!("{container}.log"))
}

/// The run's artifact repository.
pub fn artifact_dir(run_dir: &Path) -> PathBuf {
    run_dir.join("artifacts")
}

/// The folder of one run, by its real path.
#[derive(Clone, Debug)]
pub(crate) struct RunDir(PathBuf);

impl RunDir {
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path)?;
        Ok(Self(path.canonicalize()?))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn claim(&self, name: &str) -> io::Result<PathBuf> {
        Ok(self.0.join("claims").join(plain_name(name)?))
    }

    /// Scratch space that does not outlive the machine. Names that begin with a dot are the runtime's own.
    pub(crate) fn pods(&self) -> PathBuf {
        self.0.join("pods")
    }

    /// Starts with empty scratch space, so that no pod takes what its killed predecessor wrote for its own.
    pub(crate) fn renew_scratch(&self) -> io::Result<()> {
        let is_clear = remove_tree(&self.pods()).is_ok();
        // What a container wrote as another user can only be moved, until there is a runtime to reclaim it.
        let aside = self.0.join(format!("pods-{}", jiff::Timestamp::now().as_nanosecond()));
        if !is_clear {
            fs::rename(self.pods(), &aside)?;
        }
        // Volumes are open to every user, as a container may run as any. Their parents keep the host's others out.
        for folder in [self.pods(), self.0.join("claims")] {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        if is_clear { Ok(()) } else { fs::rename(aside, self.pods().join(".stale")) }
    }
}

/// Lets through a name from a manifest that can be used as one file name.
pub(crate) fn plain_name(name: &str) -> io::Result<&str> {
    if name.is_empty() || name.starts_with('.') || name.contains(['/', '\0']) {
        return Err(io::Error::new(ErrorKind::InvalidInput, format!("{name:?} is not a valid name")));
    }
    Ok(name)
}

/// Whether anything has this name, even a link that leads nowhere.
pub(crate) fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

pub(crate) fn create_dir(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path).doing_to("create", path)
}

pub(crate) fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), create_dir)
}

/// Makes a folder that any user of a container can write to, unless something is already there.
pub(crate) fn create_open_dir(path: &Path) -> io::Result<()> {
    if is_present(path) {
        return Ok(());
    }
    create_dir(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o777)).doing_to("open up", path)
}

pub(crate) fn write_file(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    create_parent(path)?;
    fs::write(path, content)
        .and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode)))
        .doing_to("write", path)
}

/// Removes whatever is at `path`, folders that a step made read-only included. Links are not followed.
pub(crate) fn remove_tree(path: &Path) -> io::Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            unlock_folders(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(error) => Err(error),
    };
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.doing_to("remove", path),
    }
}

/// Gives the owner every right to each folder. What fails here fails again, with its reason, in the removal.
fn unlock_folders(top: &Path) {
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        pending.extend(entries.filter(|e| e.file_type().is_ok_and(|kind| kind.is_dir())).map(|e| e.path()));
    }
}

/// Copies the files, folders and links under `from` that `admit` accepts. Links stay links.
pub(crate) fn copy_tree(
    from: &Path,
    to: &Path,
    mut admit: impl FnMut(&fs::Metadata) -> io::Result<bool>,
) -> io::Result<()> {
    let mut pending = vec![(from.to_owned(), to.to_owned())];
    while let Some((from, to)) = pending.pop() {
        let found = from.symlink_metadata().doing_to("read", &from)?;
        if !admit(&found)? || (!found.is_dir() && is_present(&to)) {
            continue;
        }
        if found.is_dir() {
            create_dir(&to)?;
            for entry in fs::read_dir(&from).doing_to("list", &from)? {
                let entry = entry?;
                pending.push((entry.path(), to.join(entry.file_name())));
            }
        } else if found.is_symlink() {
            symlink(fs::read_link(&from)?, &to).doing_to("copy", &from)?;
        } else if found.is_file() {
            fs::copy(&from, &to).doing_to("copy", &from)?;
        }
    }
    Ok(())
}

/// Runs work on files without holding up other pods.
pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
