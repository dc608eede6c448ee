//! PostgreSQL for a controller that runs beside the tests.

#[path = "../../../../store/tests/it/server.rs"]
mod server;

use serde_json::{Value, json};

pub(crate) use self::server::PostgresServer;
use super::harness::Namespace;

/// A `postgresql` block for the namespace's config. The Secret that it names is created.
pub(crate) fn config_for(namespace: &Namespace, database: &PostgresServer) -> Value {
    namespace.apply(json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "argo-postgres-config"},
        "stringData": {"username": server::USER, "password": server::PASSWORD},
    }));
    json!({
        "host": server::HOST, "port": database.port, "database": server::DATABASE, "tableName": "argo_workflows",
        "userNameSecret": {"name": "argo-postgres-config", "key": "username"},
        "passwordSecret": {"name": "argo-postgres-config", "key": "password"},
    })
}
