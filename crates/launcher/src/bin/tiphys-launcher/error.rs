use std::io;

/// Why the launcher could not do its part. The text becomes the container's termination message.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Usage(String),
    #[error("the container has no command, and its image has no entrypoint")]
    NoCommand,
    #[error("failed to find name in PATH: exec: {0:?}: executable file not found in $PATH")]
    NotInPath(String),
    #[error("failed to start command: {program}: {source}")]
    Start { program: String, source: io::Error },
    #[error("dependency {name:?} exited with non-zero code: {code}")]
    Dependency { name: String, code: u8 },
    #[error("failed to keep the command's output: {0}")]
    Keep(#[source] io::Error),
    #[error("no command is running in this container")]
    NotRunning,
    #[error("the launcher failed: {0}")]
    Io(#[from] io::Error),
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Io(errno.into())
    }
}
