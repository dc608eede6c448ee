//! Reading Argo's own tables, always in a transaction that cannot write.

use std::collections::HashSet;

use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use super::query::one_of;
use super::sql::{Sql, sql};
use super::{Entry, Persistence};
use crate::DatabaseError as Error;
use crate::postgres::Postgres;

/// What Argo puts for `\u0000`, which `jsonb` cannot hold.
const NUL_STAND_IN: &str = "ARGO_POSTGRES_NULL_REPLACEMENT";
/// So many are read and written together. Each can be tens of megabytes.
const BATCH: usize = 20;
const UIDS_A_PAGE: usize = 500;

/// How far an import has come.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Imported {
    pub added: usize,
    /// Those that were in the archive already.
    pub present: usize,
    /// Each one's uid, and what is wrong with it.
    pub unreadable: Vec<(String, String)>,
}

impl Persistence {
    pub(super) async fn offloaded_by_argo(&self, uid: &str, version: &str) -> Result<Option<String>, Error> {
        let Sql::Postgres(pool) = &self.sql else { return Ok(None) };
        // Argo does not quote the name, so PostgreSQL has folded its case.
        let table = format!("\"{}\"", self.scope.argo_table.to_lowercase().replace('"', "\"\""));
        if !has_table(pool, &table).await? {
            return Ok(None);
        }
        let select = format!("SELECT nodes::text FROM {table} WHERE clustername = $1 AND uid = $2 AND version = $3");
        let rows = read(pool, &select, &[text(&self.scope.cluster.as_str()), text(&uid), text(&version)]).await?;
        Ok(rows.first().map(|row| row.try_get(0)).transpose()?)
    }

    /// Copies what Argo has archived under a `clusterName`, and is not here yet. So it goes on where it was cut off.
    ///
    /// With no `source`, Argo's tables are looked for beside ours.
    pub async fn import(
        &self,
        source: Option<&Postgres>,
        cluster: Option<&str>,
        mut progress: impl FnMut(&Imported),
    ) -> Result<Imported, Error> {
        let source = match (source, &self.sql) {
            (Some(pool), _) | (None, Sql::Postgres(pool)) => pool,
            (None, Sql::Sqlite(_)) => return Err(Error::Refused("name the database that Argo's archive is in".into())),
        };
        let cluster = cluster.unwrap_or(&self.scope.cluster);
        check_source(source, cluster).await?;
        let (mut imported, mut after) = (Imported::default(), String::new());
        let page = format!(
            "SELECT uid FROM argo_archived_workflows WHERE clustername = $1 AND uid > $2 ORDER BY uid LIMIT {UIDS_A_PAGE}"
        );
        loop {
            let mut uids = first_column(&read(source, &page, &[text(&cluster), text(&after.as_str())]).await?)?;
            let Some(last) = uids.last() else { return Ok(imported) };
            after.clone_from(last);
            let known = sql!("SELECT uid FROM tiphys_archive WHERE cluster = " [&self.scope.cluster] " AND uid " [one_of(&uids)]);
            let known = HashSet::<String>::from_iter(self.texts(known).await?);
            uids.retain(|uid| !known.contains(uid));
            imported.present += known.len();
            for batch in uids.chunks(BATCH) {
                self.copy(source, cluster, batch, &mut imported).await?;
            }
            progress(&imported);
        }
    }

    async fn copy(&self, source: &Postgres, cluster: &str, uids: &[String], tally: &mut Imported) -> Result<(), Error> {
        let select = "SELECT uid, instanceid, workflow::text FROM argo_archived_workflows
                      WHERE clustername = $1 AND uid = ANY($2)";
        let mut entries = Vec::new();
        for row in read(source, select, &[text(&cluster), (&uids, Type::TEXT_ARRAY)]).await? {
            let workflow = serde_json::from_str(&row.try_get::<_, &str>(2)?.replace(NUL_STAND_IN, "\\u0000"));
            match workflow.map_err(|error| Error::Damaged(error.to_string())).and_then(Entry::new) {
                Ok(entry) => entries.push((row.try_get(1)?, entry)),
                Err(error) => tally.unreadable.push((row.try_get(0)?, error.to_string())),
            }
        }
        self.keep(&entries).await?;
        tally.added += entries.len();
        Ok(())
    }
}

/// An import that finds nothing has most likely been given the wrong database or cluster.
async fn check_source(source: &Postgres, cluster: &str) -> Result<(), Error> {
    if !has_table(source, "argo_archived_workflows").await? {
        return Err(Error::Refused("the database has no table argo_archived_workflows to import".to_owned()));
    }
    let clusters = "SELECT DISTINCT clustername FROM argo_archived_workflows ORDER BY 1";
    let clusters = first_column(&read(source, clusters, &[]).await?)?;
    if clusters.is_empty() || clusters.iter().any(|name| name == cluster) {
        return Ok(());
    }
    let others = clusters.join(", ");
    Err(Error::Refused(format!("Argo has archived nothing under the clusterName {cluster:?}, only under: {others}")))
}

async fn has_table(pool: &Postgres, name: &str) -> Result<bool, Error> {
    Ok(!read(pool, "SELECT 1 WHERE to_regclass($1) IS NOT NULL", &[text(&name)]).await?.is_empty())
}

async fn read(pool: &Postgres, query: &str, parameters: &[(&(dyn ToSql + Sync), Type)]) -> Result<Vec<Row>, Error> {
    pool.run(|mut session| async move {
        let transaction = session.build_transaction().read_only(true).start().await?;
        Ok(transaction.query_typed(query, parameters).await?)
    })
    .await
}

fn text<'a>(value: &'a &str) -> (&'a (dyn ToSql + Sync), Type) {
    (value, Type::TEXT)
}

fn first_column(rows: &[Row]) -> Result<Vec<String>, Error> {
    Ok(rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
}
