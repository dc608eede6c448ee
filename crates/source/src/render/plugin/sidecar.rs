//! The protocol of `argocd-cmp-server`. Field numbers are those of its `plugin.proto`.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};

use super::grpc;
use super::protobuf::{Message, Writer};
use crate::error::{Result, fault};
use crate::machine::{Machine, blocking};
use crate::render::variables::Variables;
use crate::tree::{Checkout, Tree, TreePath};

const SERVICE: &str = "plugin.ConfigManagementPluginService";
const CHUNK_BYTES: usize = 64 << 10;

#[derive(Clone, Hash)]
pub(super) struct Sidecar {
    pub name: String,
    socket: PathBuf,
    /// A sidecar reads its configuration and makes its socket when it starts, so this stands for its version.
    started_at: Option<SystemTime>,
    timeout: Duration,
}

#[derive(Clone, Copy)]
pub(super) struct Configuration {
    pub has_discovery: bool,
    pub wants_git_credentials: bool,
}

/// A whole repository, as a sidecar takes it.
pub(super) struct Tarball {
    pub bytes: Vec<u8>,
    checksum: String,
}

impl Tarball {
    pub(super) async fn of(tree: &Tree, machine: &Machine) -> Result<Self> {
        let home = machine.folder()?;
        Checkout::Whole(tree.clone()).write_to(home.path()).await?;
        blocking(move || {
            let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
            tar.follow_symlinks(false);
            tar.sparse(false);
            tar.append_dir_all("", home.path())?;
            let bytes = tar.into_inner()?.finish()?;
            Ok(Self { checksum: format!("{:x}", Sha256::digest(&bytes)), bytes })
        })
        .await
    }
}

impl Sidecar {
    pub(super) fn at(socket: &Path, timeout: Duration) -> Option<Self> {
        use std::os::unix::fs::FileTypeExt;
        let file = socket.metadata().ok().filter(|file| file.file_type().is_socket())?;
        let name = socket.file_name()?.to_string_lossy().trim_end_matches(".sock").to_owned();
        Some(Self { name, socket: socket.to_owned(), started_at: file.modified().ok(), timeout })
    }

    pub(super) async fn configuration(&self) -> Result<Configuration> {
        let answer = self.call("CheckPluginConfiguration", [Writer::default()].into_iter()).await?;
        Ok(Configuration { has_discovery: answer.flag(1), wants_git_credentials: answer.flag(2) })
    }

    pub(super) async fn matches(&self, tarball: &Tarball, folder: &TreePath, variables: &Variables) -> Result<bool> {
        Ok(self.upload("MatchRepository", tarball, folder, variables).await?.flag(1))
    }

    pub(super) async fn generate(
        &self,
        tarball: &Tarball,
        folder: &TreePath,
        variables: &Variables,
    ) -> Result<Vec<Vec<u8>>> {
        Ok(self.upload("GenerateManifest", tarball, folder, variables).await?.into_strings(1))
    }

    /// The first request describes the app, and the others carry the tarball.
    async fn upload(
        &self,
        method: &str,
        tarball: &Tarball,
        folder: &TreePath,
        variables: &Variables,
    ) -> Result<Message> {
        let mut description =
            Writer::default().bytes(1, folder.names().last().unwrap_or(".")).bytes(2, folder.to_string());
        description = description.bytes(3, &tarball.checksum).number(4, tarball.bytes.len() as u64);
        for (name, value) in &variables.0 {
            description = description.bytes(5, Writer::default().bytes(1, name).bytes(2, value).0);
        }
        let chunks = tarball.bytes.chunks(CHUNK_BYTES).map(file_chunk);
        let requests: Box<dyn Iterator<Item = Writer> + Send> =
            Box::new([Writer::default().bytes(1, description.0)].into_iter().chain(chunks));
        self.call(method, requests).await
    }

    async fn call(&self, method: &str, requests: impl Iterator<Item = Writer>) -> Result<Message> {
        let method = format!("{SERVICE}/{method}");
        let answer = tokio::time::timeout(self.timeout, grpc::call(&self.socket, &method, requests)).await;
        let answer =
            answer.unwrap_or_else(|_| Err(fault!(Limit, "it did not finish within the limit of {:?}", self.timeout)));
        answer.map_err(|error| error.within(format_args!("plugin {}", self.name)))
    }
}

fn file_chunk(chunk: &[u8]) -> Writer {
    Writer::default().bytes(2, Writer::default().bytes(1, chunk).0)
}
