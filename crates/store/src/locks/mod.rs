//! Locks that several controllers share, in the tables that Argo keeps them in.

mod exchange;

use tokio_postgres::Transaction;

pub use self::exchange::{Exchange, Outcome, Row, RowState};
use crate::postgres::{Error, Postgres, Session};

/// Any number will do, so long as all who create the tables take the same.
const CREATION_LOCK: i64 = 0x7469_7068_7973;

/// A name that is safe to put into a statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableName(String);

impl std::str::FromStr for TableName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_word = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let is_name = text.splitn(2, '.').all(is_word);
        is_name.then(|| Self(text.to_owned())).ok_or_else(|| format!("{text:?} is not a table's name"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub limits: TableName,
    /// Holders and waiters.
    pub state: TableName,
    pub heartbeats: TableName,
    /// Where Argo's controllers mark a lock that they are about to take.
    pub latches: TableName,
    pub may_create: bool,
}

impl Default for Layout {
    fn default() -> Self {
        let [limits, state, heartbeats, latches] =
            ["sync_limit", "sync_state", "sync_controller", "sync_lock"].map(|name| TableName(name.to_owned()));
        Self { limits, state, heartbeats, latches, may_create: true }
    }
}

#[derive(Clone)]
pub struct LockTables {
    pub postgres: Postgres,
    pub layout: Layout,
}

/// A semaphore's limit goes by `namespace/key`. The writes return whether they found the row as they need it.
impl LockTables {
    pub async fn limit(&self, name: &str) -> Result<Option<i32>, Error> {
        self.on_limit("select sizelimit from {} where name = $1", name, None).await
    }

    pub async fn create_limit(&self, name: &str, limit: i32) -> Result<bool, Error> {
        let insert = "insert into {} (name, sizelimit) values ($1, $2) on conflict do nothing returning sizelimit";
        Ok(self.on_limit(insert, name, Some(limit)).await?.is_some())
    }

    pub async fn update_limit(&self, name: &str, limit: i32) -> Result<bool, Error> {
        let update = "update {} set sizelimit = $2 where name = $1 returning sizelimit";
        Ok(self.on_limit(update, name, Some(limit)).await?.is_some())
    }

    pub async fn delete_limit(&self, name: &str) -> Result<bool, Error> {
        Ok(self.on_limit("delete from {} where name = $1 returning sizelimit", name, None).await?.is_some())
    }

    async fn on_limit(&self, statement: &str, name: &str, limit: Option<i32>) -> Result<Option<i32>, Error> {
        let statement = statement.replace("{}", &self.layout.limits.0);
        let work = |mut db: Session| async move {
            let transaction = db.transaction().await?;
            self.layout.create(&transaction).await?;
            let row = match limit {
                Some(limit) => transaction.query_opt(&statement, &[&name, &limit]).await?,
                None => transaction.query_opt(&statement, &[&name]).await?,
            };
            transaction.commit().await?;
            Ok(row.map(|row| row.try_get::<_, Option<i32>>(0)).transpose()?.map(Option::unwrap_or_default))
        };
        self.postgres.run(work).await
    }
}

impl Layout {
    /// It adds no index and leaves Argo's history of migrations alone, so Argo can still migrate these tables.
    async fn create(&self, transaction: &Transaction<'_>) -> Result<(), Error> {
        let [limits, state, heartbeats, latches] = self.names();
        // To create a table that exists takes a right that the login may lack.
        let missing = "select from unnest($1::text[]) as name where to_regclass(name) is null";
        if !self.may_create || transaction.query(missing, &[&self.names().as_slice()]).await?.is_empty() {
            return Ok(());
        }
        let statements = format!(
            "select pg_advisory_xact_lock({CREATION_LOCK});
             create table if not exists {limits} (name varchar(256) primary key, sizelimit int);
             create table if not exists {heartbeats} (controller varchar(64) primary key, time timestamp);
             create table if not exists {latches}
                 (name varchar(256) primary key, controller varchar(64) not null, time timestamp);
             create table if not exists {state} (name varchar(256), workflowkey varchar(256), controller varchar(64),
                 held boolean, priority int, time timestamp, primary key (name, workflowkey, controller))"
        );
        Ok(transaction.batch_execute(&statements).await?)
    }

    fn names(&self) -> [&str; 4] {
        [&self.limits.0, &self.state.0, &self.heartbeats.0, &self.latches.0]
    }
}
