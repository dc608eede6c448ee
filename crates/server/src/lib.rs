//! The HTTP server and its routes.

mod argocd;
mod audit;
mod body;
mod config;
mod cookies;
mod failure;
mod fields;
mod front;
mod gate;
mod listener;
mod login;
mod origin;
mod results;
mod routes;
mod state;
mod stream;
mod tls;
mod webhook;
mod workflows;

use tiphys_gitops::health::ScriptFolder;
use tiphys_operations::ControlPlane;
use tiphys_operations::access::Site;
pub use tiphys_operations::access::sso::PublicProvider as PublicOidc;
use tiphys_operations::cluster::{Cluster, Doorway};
use tokio::net::TcpListener;

pub use self::body::{BODY_LIMIT, Capped, JsonBody, read_body};
pub use self::cookies::Cookies;
pub use self::failure::Failure;
pub use self::front::ClientAddress;
use self::front::Front;
pub use self::gate::Who;
pub use self::listener::Transport;
pub use self::login::{Credentials, Logins, PublicSettings};
pub use self::routes::{Gate, Route, Routes};
pub use self::state::{Shared, WorkflowsHalf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] tiphys_operations::Error),
    #[error("{place} is invalid: {problem}")]
    Invalid { place: String, problem: String },
}

pub struct Options {
    /// The Argo CD half.
    pub plane: Option<ControlPlane>,
    /// The controller's, so that a tree shows the health that it finds.
    pub health_scripts: ScriptFolder,
    pub workflows: Option<WorkflowsHalf>,
    pub authentication: Authentication,
    pub transport: Transport,
    /// Empty, or a path with a slash at its start and none at its end.
    pub prefix: String,
    /// Whether a namespace's own service accounts may stand for users in that namespace.
    pub delegates_to_namespaces: bool,
}

impl Options {
    fn site(&self) -> Site {
        let workflows = match &self.workflows {
            Some(WorkflowsHalf::Cluster { cluster, namespace, config_map, .. }) => {
                Some((ControlPlane::new(cluster.clone(), namespace), config_map.clone()))
            }
            _ => None,
        };
        Site { plane: self.plane.clone(), workflows, delegates_to_namespaces: self.delegates_to_namespaces }
    }
}

pub enum Authentication {
    /// Whoever connects acts with this client.
    None(Option<Cluster>),
    /// The one token of the one user.
    Token(String),
    /// Kubernetes tokens, accounts and single sign-on.
    Cluster(Doorway),
}

pub struct Server {
    front: Front,
}

impl Server {
    /// Fails if the config cannot be read, since there is no earlier one to keep.
    pub async fn prepare(options: Options, routes: Routes) -> Result<Self, Error> {
        let shared = Shared::start(options).await?;
        Ok(Self { front: Front { router: routes.into_router(shared.clone()), shared, observer: None } })
    }

    /// `observe` is told the service, the method and gRPC's name for the outcome of each call of the Argo CD API.
    pub fn observe_rpcs(&mut self, observe: impl Fn(&str, &str, &str) + Send + Sync + 'static) {
        self.front.observer = Some(std::sync::Arc::new(observe));
    }

    pub fn shared(&self) -> &Shared {
        &self.front.shared
    }

    /// After `shutdown` it takes no new connection, ends its streams, and finishes the other requests that it has.
    pub async fn serve(&self, listener: TcpListener, shutdown: impl Future<Output = ()>) {
        listener::serve(listener, &self.front, shutdown).await;
    }
}

/// The targets of `crates/fuzz` whose parsers are private to this crate.
pub mod fuzz {
    pub use crate::argocd::wire::fuzz::{api_message, api_query};
    pub use crate::webhook::fuzz::webhook;
}
