//! The archive and offloaded nodes, in PostgreSQL or SQLite.

mod archive;
mod argo;
mod offload;
mod query;
mod sql;
mod task;

use std::path::Path;

use self::archive::Entry;
pub use self::archive::{ARCHIVING_LABEL, PERSISTED};
pub use self::argo::Imported;
pub use self::offload::{Layer, Offloaded, Run};
pub use self::query::{LabelTest, NameTest, Query};
use self::sql::{Sql, Statement, sql};
pub use self::task::{Outcome, Task};
use crate::postgres::Postgres;

/// Whose rows are meant. Several controllers can share a database.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    pub cluster: String,
    /// Empty for the controller with no instance id.
    pub instance: String,
    /// Where Argo has offloaded nodes.
    pub argo_table: String,
}

impl Default for Scope {
    fn default() -> Self {
        Self { cluster: "default".to_owned(), instance: String::new(), argo_table: "argo_workflows".to_owned() }
    }
}

/// It connects, and migrates the tables, when it is first used.
#[derive(Clone)]
pub struct Persistence {
    sql: Sql,
    scope: Scope,
}

impl Persistence {
    pub fn in_postgres(pool: Postgres, scope: Scope) -> Self {
        Self { sql: Sql::Postgres(pool), scope }
    }

    pub fn in_sqlite(path: &Path, scope: Scope) -> Self {
        Self { sql: Sql::sqlite(path), scope }
    }

    /// The condition that a row is ours, and in this namespace if one is given.
    fn within(&self, namespace: Option<&str>) -> Statement {
        let namespace = namespace.map(|namespace| sql!(" AND namespace = "[namespace])).unwrap_or_default();
        sql!("cluster = " [&self.scope.cluster] " AND instance = " [&self.scope.instance] "" [namespace])
    }

    fn of_run(&self, uid: &str) -> Statement {
        sql!("cluster = " [&self.scope.cluster] " AND uid = " [uid])
    }
}
