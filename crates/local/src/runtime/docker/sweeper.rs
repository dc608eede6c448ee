//! Removes containers by their labels, and does so from a helper if Tiphys is killed.

use std::io::{self, PipeWriter, Read, Write};

use bollard::query_parameters::{KillContainerOptions, RemoveContainerOptions};
use futures_util::future::join_all;
use tokio::process::Child;

use super::engine::{self, describe};
use super::inspect;
use crate::error::Doing;
use crate::helper;

pub(crate) const NAME: &str = "tiphys-sweeper";

/// A helper that waits for the end of its input, and then removes what has its label, unless it was dismissed.
pub(super) struct Sweeper {
    input: PipeWriter,
    child: Child,
}

impl Sweeper {
    pub(super) fn start(host: &str, label: &str) -> io::Result<Self> {
        let (reader, input) = io::pipe()?;
        Ok(Self { input, child: helper::command(NAME)?.args([host, label]).stdin(reader).spawn()? })
    }

    pub(super) async fn dismiss(mut self) -> io::Result<()> {
        self.input.write_all(b"\n")?;
        self.child.wait().await.map(drop)
    }
}

pub(crate) fn main() -> io::Result<()> {
    let [_, host, label] = <[String; 3]>::try_from(std::env::args().collect::<Vec<_>>())
        .map_err(|_| io::Error::other("it takes an engine's address and a label"))?;
    let is_dismissed = io::stdin().read(&mut [0])? > 0;
    if is_dismissed {
        return Ok(());
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let api = engine::client(&host)?.negotiate_version().await.map_err(describe)?;
        remove_labelled(&api, label).await
    })
}

/// Removes the containers that have `label`, given as `name=value`.
pub(super) async fn remove_labelled(api: &bollard::Docker, label: String) -> io::Result<()> {
    let listed = inspect::labelled(api, label).await?;

    // Podman keeps a container for as long as another uses its network.
    let (holders, others): (Vec<_>, Vec<_>) =
        listed.iter().partition(|found| found.labels.iter().any(|labels| labels.contains_key(super::HOLDER_LABEL)));
    let mut outcomes = Vec::new();
    for batch in [others, holders] {
        outcomes.extend(join_all(batch.iter().filter_map(|found| Some(remove(api, found.id.as_deref()?)))).await);
    }
    outcomes.into_iter().collect()
}

pub(super) async fn remove(api: &bollard::Docker, container: &str) -> io::Result<()> {
    // Podman's forced removal would first wait ten seconds. Killing fails if the container has already stopped.
    let _ = api.kill_container(container, Some(KillContainerOptions { signal: "SIGKILL".into() })).await;
    let options = RemoveContainerOptions { v: true, force: true, link: false };
    match api.remove_container(container, Some(options)).await.map_err(describe) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other.doing(&format!("remove container {container}")),
    }
}
