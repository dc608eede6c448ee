//! Registering and removing a cluster, with the service account that the controller has there.

use tiphys_gitops::destination::Cluster;

use super::clusters::{differences, draft};
use super::manager::{self, Login, TokenSecret};
use super::rights::object;
use super::{Check, ConnectionState, Endpoint, Error, Existing, Registry, contexts};
use crate::cluster::Connection;
use crate::install::Progress;
use crate::remote::unsupported;

/// A cluster to be registered.
pub struct Enrolment {
    /// How the caller reaches it.
    pub connection: Connection,
    pub endpoint: Endpoint,
    pub login: Login,
    /// Its server and the rest of its config come from the above. An empty name is the context's.
    pub cluster: Cluster,
}

/// What the removal of a cluster left behind.
#[derive(Debug, Default)]
pub struct Leftovers {
    /// A Secret that no command made, which has lost its label.
    pub secret: Option<String>,
    /// Why the manager's service account is still in the cluster.
    pub manager: Option<String>,
}

impl Registry {
    /// Returns the server. `report` hears of the objects that are made in the cluster.
    pub async fn add_cluster(
        &self,
        enrolment: Enrolment,
        existing: Existing,
        check: Check,
        report: &mut dyn FnMut(Progress),
    ) -> Result<String, crate::Error> {
        let Enrolment { connection, endpoint, login, cluster: given } = enrolment;
        let target = connection.clone().open().await?;
        let context = contexts(&connection)?.into_iter().find(|it| Some(&it.name) == connection.context.as_ref());
        let context = context.ok_or_else(|| Error::Unfit("a context of the kubeconfig must be named".to_owned()))?;
        let (server, mut config) = context.endpoint(endpoint, &target).await?;
        config.disable_compression |= given.config.disable_compression;
        if !given.config.proxy_url.is_empty() {
            config.proxy_url.clone_from(&given.config.proxy_url);
        }
        match &login {
            Login::Aws(aws) => config.aws_auth_config = Some(aws.clone()),
            Login::Program(program) => config.exec_provider_config = Some(program.clone()),
            Login::Manager { .. } | Login::Account { .. } => {}
        }
        let name = if given.name.is_empty() { context.name } else { given.name };
        let mut cluster = Cluster { server, name, config, ..given };

        // Everything that can be refused is, before the cluster is given an account with every right.
        if check == Check::Connect && !cluster.config.proxy_url.is_empty() {
            let fault =
                "reaching a cluster through a proxy is not built yet; --skip-check stores the entry for Argo CD";
            return Err(Error::Unfit(fault.to_owned()).into());
        }
        let known = match self.plane.server() {
            Some(_) if check == Check::Skip => return Err(unsupported("--skip-check")),
            Some(server) => server
                .require_right("clusters", "create", &object(&cluster.project, &cluster.server))
                .await
                .map(|()| None)?,
            None => Some(self.known_clusters().await?),
        };
        known.iter().try_for_each(|known| known.check(&cluster))?;
        let stored = known.as_ref().and_then(|known| known.secret_for(&cluster.server));
        // A token that is yet to be issued is taken to be the stored one, if that is of the same account.
        let forget_token = |old: &mut Cluster| {
            if TokenSecret::of_token(&old.config.bearer_token).is_some_and(|token| token.serves(&login)) {
                old.config.bearer_token.clear();
            }
        };
        existing
            .permit("cluster", stored.map(|stored| differences(&cluster, stored, forget_token)).unwrap_or_default())?;

        let token_secret = match &login {
            Login::Manager { namespace } => {
                Some(manager::install(target.client(), namespace, &cluster.namespaces, report).await?)
            }
            Login::Account { namespace, name } => Some(TokenSecret::of_account(namespace, name)),
            Login::Aws(_) | Login::Program(_) => None,
        };
        if let Some(secret) = token_secret {
            cluster.config.bearer_token = secret.issue(target.client()).await?;
        }
        if let Some(remote) = self.remote() {
            return remote.register_cluster(&cluster, existing).await.map(|()| cluster.server);
        }
        self.require_reachable(&cluster, check).await?;
        self.store(&draft(&cluster), stored).await.map(|()| cluster.server)
    }

    /// Also removes the manager's account, if the kubeconfig has a context with the cluster's name and server.
    pub async fn remove_cluster(
        &self,
        key: &str,
        connection: &Connection,
        report: &mut dyn FnMut(Progress),
    ) -> Result<Leftovers, crate::Error> {
        if self.remote().is_some() {
            let cause = "a server does not say which account it is; delete it there if `cluster add` made it";
            return Ok(Leftovers { secret: self.unregister_cluster(key).await?, manager: Some(cause.to_owned()) });
        }
        let known = self.known_clusters().await?;
        let mut leftovers = Leftovers { secret: self.unregister_cluster(key).await?, manager: None };
        if let Ok(cluster) = known.find(key)
            && let Some(token) = TokenSecret::of_token(&cluster.config.bearer_token).filter(TokenSecret::is_managers)
        {
            let removed = remove_manager(cluster, &token, connection, report).await;
            leftovers.manager = removed.err().map(|error| error.to_string());
        }
        Ok(leftovers)
    }

    /// The old token is revoked only once the new one works and is stored.
    pub async fn rotate_token(&self, key: &str) -> Result<(), crate::Error> {
        if let Some(remote) = self.remote() {
            return remote.rotate_token(key).await;
        }
        let known = self.known_clusters().await?;
        let mut cluster = Cluster::clone(self.cluster_for("update", key, &known)?);
        let has_issuer = cluster.config.exec_provider_config.is_some() || cluster.config.aws_auth_config.is_some();
        let old = TokenSecret::of_token(&cluster.config.bearer_token).filter(|_| !has_issuer);
        let old =
            old.ok_or_else(|| Error::Unfit(format!("{key} does not log in with a service account's lasting token")))?;
        let connect = async |cluster: &Cluster| self.client_of(cluster).await.map_err(Error::Unfit);

        cluster.config.bearer_token = old.successor().issue(&connect(&cluster).await?).await?;
        if let (ConnectionState::Failed(cause), _) = self.try_cluster(&cluster, Check::Connect).await {
            return Err(Error::Unfit(format!("the new token does not work, so the old one stays: {cause}")).into());
        }
        self.store(&draft(&cluster), known.secret_named(&cluster.secret_name)).await?;
        old.revoke(&connect(&cluster).await?).await
    }
}

async fn remove_manager(
    cluster: &Cluster,
    token: &TokenSecret,
    connection: &Connection,
    report: &mut dyn FnMut(Progress),
) -> Result<(), crate::Error> {
    if !contexts(connection)?.iter().any(|context| context.name == cluster.name && context.server == cluster.server) {
        return Err(
            Error::Unfit(format!("the kubeconfig has no context {} for {}", cluster.name, cluster.server)).into()
        );
    }
    let target = Connection { context: Some(cluster.name.clone()), ..connection.clone() }.open().await?;
    manager::uninstall(target.client(), &token.namespace, &cluster.namespaces, report).await
}
