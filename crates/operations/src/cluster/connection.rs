//! Finds the cluster as kubectl does.

use std::env;
use std::path::PathBuf;

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

use super::{Cluster, Doorway, Error};
use crate::archive::Database;
use crate::names;

#[derive(Clone, Debug, Default)]
pub struct Connection {
    /// In place of `$KUBECONFIG` and `~/.kube/config`.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub instance_id: Option<String>,
}

impl Connection {
    /// Sends no request. Must be called within a runtime.
    pub async fn open(self) -> Result<Cluster, Error> {
        let config = self.config().await?;
        self.connect(config)
    }

    /// For a server, whose callers bring credentials of their own.
    pub async fn open_with_doorway(self) -> Result<(Cluster, Doorway), Error> {
        let config = self.config().await?;
        let cluster = self.connect(config.clone())?;
        Doorway::new(&cluster, config).map(|doorway| (cluster, doorway))
    }

    fn connect(self, config: Config) -> Result<Cluster, Error> {
        let address = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let namespace = self.namespace.unwrap_or_else(|| config.default_namespace.clone());
        let client = Client::try_from(config).map_err(|error| Error::Credentials(error.to_string()))?;
        let database = Database::near(client.clone(), &namespace, self.instance_id.clone());
        Ok(Cluster { client, address, namespace, instance_id: self.instance_id, server: None, database })
    }

    /// `None` if there is no file.
    pub(crate) fn read_kubeconfig(&self) -> Result<Option<Kubeconfig>, Error> {
        let files = self.kubeconfig.clone().map_or_else(usual_files, |file| vec![file]);
        let merge = |merged: Kubeconfig, file| merged.merge(Kubeconfig::read_from(file)?);
        let kubeconfig = files.iter().try_fold(Kubeconfig::default(), merge).map_err(Error::kubeconfig)?;
        Ok((!files.is_empty()).then_some(kubeconfig))
    }

    async fn config(&self) -> Result<Config, Error> {
        if let Some(id) = self.instance_id.as_ref().filter(|id| !names::is_label_value(id)) {
            return Err(Error::BadName { what: "an instance ID", name: id.clone() });
        }
        let Some(kubeconfig) = self.read_kubeconfig()? else {
            return Config::incluster().ok().filter(|_| self.context.is_none()).ok_or(Error::NoKubeconfig);
        };
        let known: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.clone()).collect();
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| match error {
            KubeconfigError::CurrentContextNotSet | KubeconfigError::LoadContext(_) if known.is_empty() => {
                Error::NoKubeconfig
            }
            KubeconfigError::CurrentContextNotSet => Error::NoContext { wanted: None, known },
            KubeconfigError::LoadContext(name) => Error::NoContext { wanted: Some(name), known },
            other => Error::kubeconfig(other),
        })
    }
}

/// Those that exist of the files in `$KUBECONFIG` or, without it, of `~/.kube/config`.
fn usual_files() -> Vec<PathBuf> {
    let mut files: Vec<_> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config"))),
    };
    files.retain(|file| file.exists());
    files
}
