//! The HTTP server and its routes.

mod config;
mod listener;
mod tls;
mod webhook;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use tiphys_operations::ControlPlane;
use tokio::net::TcpListener;

use self::config::LiveConfig;
pub use self::listener::Transport;
use self::webhook::Webhooks;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] tiphys_operations::Error),
    #[error("{place} is invalid: {problem}")]
    Invalid { place: String, problem: String },
}

pub struct Server {
    plane: ControlPlane,
    config: Arc<LiveConfig>,
}

impl Server {
    /// Fails if the config cannot be read, since there is no earlier one to keep.
    pub async fn prepare(plane: ControlPlane, transport: Transport) -> Result<Self, Error> {
        Ok(Self { config: Arc::new(LiveConfig::load(plane.clone(), transport).await?), plane })
    }

    /// After `shutdown` it takes no new connection, and finishes the requests that it has.
    pub async fn serve(self, listener: TcpListener, shutdown: impl Future<Output = ()>) {
        let (queue, refreshing) = webhook::refresher(self.plane);
        let webhooks = Webhooks { config: Arc::clone(&self.config), queue };
        let routes = Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/api/webhook", post(webhook::receive).with_state(webhooks));
        tokio::join!(listener::serve(listener, routes, self.config, shutdown), refreshing);
    }
}
