//! The databases that a controller's config can name.

use std::path::PathBuf;

use tiphys_store::DatabaseError;
use tiphys_store::persistence::{Outcome, Scope};
use tiphys_store::postgres::Server;

use super::{ApiError, Failure, Object, Reply};

/// A PostgreSQL server, and where its login is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Database {
    pub server: Server,
    pub user: SecretKey,
    pub password: SecretKey,
    /// Where Argo has offloaded nodes.
    pub argo_table: Option<String>,
}

/// In the controller's namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretKey {
    pub name: String,
    pub key: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backing {
    Postgres(Box<Database>),
    Sqlite(PathBuf),
}

/// Where one controller keeps its archive and offloaded nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Depot {
    pub backing: Backing,
    /// The controller's.
    pub namespace: String,
    pub scope: Scope,
}

/// As the API server would have put it: a workflow, or why there is none.
pub(crate) fn reply_of(outcome: Result<Outcome, DatabaseError>) -> Reply {
    match outcome {
        Ok(Outcome::Found(Some(workflow))) => {
            Object::parse(&workflow.to_string()).map_err(|error| ApiError::new(Failure::Invalid, error.to_string()))
        }
        Ok(_) => Err(ApiError::new(Failure::NotFound, "it is not in the database")),
        Err(DatabaseError::Damaged(why)) => Err(ApiError::new(Failure::Invalid, why)),
        Err(error) => Err(ApiError::new(Failure::Unavailable, error.to_string())),
    }
}
