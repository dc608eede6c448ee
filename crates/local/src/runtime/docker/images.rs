//! Has the engine pull images, each at most once in a run.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use bollard::query_parameters::CreateImageOptions;
use futures_util::TryStreamExt;
use tokio::sync::OnceCell;

use super::credentials;
use super::engine::{self, describe};
use crate::error::Doing;
use crate::lock;
use crate::report::Reporter;
use crate::runtime::{Image, Pull};

/// What matters here of an image that the engine has.
#[derive(Debug)]
pub(super) struct Present {
    pub(super) id: String,
    pub(super) working_dir: Option<String>,
    pub(super) user: Option<String>,
}

type Obtained = Arc<OnceCell<Arc<Present>>>;

pub(super) struct Images {
    api: bollard::Docker,
    reporter: Reporter,
    known: Mutex<HashMap<(String, Pull), Obtained>>,
}

impl Images {
    pub(super) fn new(api: bollard::Docker, reporter: Reporter) -> Self {
        Self { api, reporter, known: Mutex::default() }
    }

    /// Pods that ask at the same time share one pull. A failure is not remembered, so a retry tries again.
    pub(super) async fn ensure(&self, image: &Image) -> io::Result<Arc<Present>> {
        let cell = Arc::clone(lock(&self.known).entry((image.name.clone(), image.pull)).or_default());
        cell.get_or_try_init(|| async { self.obtain(image).await.map(Arc::new) }).await.cloned()
    }

    pub(super) fn used(&self) -> Vec<Arc<Present>> {
        lock(&self.known).values().filter_map(|cell| cell.get().cloned()).collect()
    }

    async fn obtain(&self, Image { name, pull }: &Image) -> io::Result<Present> {
        if !is_reference(name) {
            return Err(io::Error::other(format!("\"{name}\" is not the name of an image")));
        }
        match (self.inspect(name).await?, pull) {
            (Some(present), Pull::Never | Pull::IfNotPresent) => return Ok(present),
            (None, Pull::Never) => {
                return Err(io::Error::other(format!("image \"{name}\" is not present, and its pull policy is Never")));
            }
            (Some(present), Pull::Preferably) => {
                if let Err(error) = self.pull(name).await {
                    self.reporter.notice(format!("{error}; the copy on this machine is used"));
                    return Ok(present);
                }
            }
            (None, _) | (_, Pull::Always) => self.pull(name).await?,
        }
        self.inspect(name).await?.ok_or_else(|| io::Error::other(format!("image \"{name}\" is absent after its pull")))
    }

    async fn inspect(&self, name: &str) -> io::Result<Option<Present>> {
        match self.api.inspect_image(name).await.map_err(describe) {
            Ok(found) => {
                let config = found.config.unwrap_or_default();
                Ok(Some(Present {
                    id: found.id.unwrap_or_else(|| name.to_owned()),
                    working_dir: config.working_dir.filter(|folder| !folder.is_empty()),
                    user: config.user.filter(|user| !user.is_empty()),
                }))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).doing(&format!("look up image \"{name}\"")),
        }
    }

    async fn pull(&self, name: &str) -> io::Result<()> {
        self.reporter.notice(format!("pulling image {name}"));
        // Asked for a bare name, Docker pulls every tag.
        let has_version = name.rsplit('/').next().is_some_and(|last| last.contains(':'));
        let options = CreateImageOptions {
            from_image: Some(name.to_owned()),
            tag: (!has_version).then(|| "latest".to_owned()),
            ..Default::default()
        };
        let login = credentials::for_image(&engine::user_config(), name).await;
        let progress = self.api.create_image(Some(options), None, login);
        progress.try_for_each(async |_| Ok(())).await.map_err(describe).doing(&format!("pull image \"{name}\""))
    }
}

/// The name becomes part of a URL's path, where it must not be able to name another request.
fn is_reference(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-' | ':' | '@');
    name.split('/').all(|part| part.starts_with(|c: char| c.is_ascii_alphanumeric()) && part.chars().all(is_allowed))
}
