//! Connects to the databases that a config names, with the logins in its Secrets.

use tiphys_api::k8s::Secret;
use tiphys_store::persistence::Persistence;
use tiphys_store::postgres::{Login, Postgres};

use super::api::translate;
use crate::seam::{Backing, Database, Depot, SecretKey};

/// Sends no request. The Secrets are read whenever the pool needs a new connection.
pub fn connect_postgres(client: kube::Client, namespace: &str, database: &Database) -> Postgres {
    let (secrets, keys) = (kube::Api::namespaced(client, namespace), [&database.user, &database.password]);
    let keys = keys.map(SecretKey::clone);
    Postgres::new(database.server.clone(), move || {
        let (secrets, [user, password]) = (secrets.clone(), keys.clone());
        Box::pin(
            async move { Ok(Login { user: read(&secrets, user).await?, password: read(&secrets, password).await? }) },
        )
    })
}

/// `pool` gives the connections, if the depot is in PostgreSQL.
pub fn open_depot(depot: &Depot, pool: impl FnOnce(&Database) -> Postgres) -> Persistence {
    match &depot.backing {
        Backing::Postgres(database) => Persistence::in_postgres(pool(database), depot.scope.clone()),
        Backing::Sqlite(path) => Persistence::in_sqlite(path, depot.scope.clone()),
    }
}

async fn read(secrets: &kube::Api<Secret>, SecretKey { name, key }: SecretKey) -> Result<String, String> {
    let secret = secrets.get(&name).await;
    let secret = secret.map_err(|error| format!("cannot read the Secret {name}: {}", translate(&error)))?;
    let value = secret.data.and_then(|mut data| data.remove(&key));
    let value = value.ok_or_else(|| format!("the Secret {name} has no key {key}"))?;
    String::from_utf8(value.0).map_err(|_| format!("the key {key} of the Secret {name} is not UTF-8"))
}
