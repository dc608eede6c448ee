//! Bringing tables to their current format.

use tokio_postgres::types::Type;
use tokio_postgres::{Client, Transaction};

use super::{Error, Postgres, locked};

/// "Tiph". Whoever migrates holds this advisory lock, so that replicas that start together take turns.
const TURN: i64 = 0x5469_7068;

/// A group of tables with a format of its own.
#[derive(Clone, Copy, Debug)]
pub struct Schema {
    pub name: &'static str,
    /// Entry `n` turns format `n` into format `n + 1`. A released entry never changes.
    pub migrations: &'static [&'static str],
}

impl Postgres {
    /// Migrates the tables, wholly or not at all. It costs nothing once they are known to be current.
    pub async fn prepare(&self, schema: &Schema) -> Result<(), Error> {
        if locked(&self.0.prepared).contains(schema.name) {
            return Ok(());
        }
        let may_migrate = !self.0.server.skips_migration;
        self.run(|mut session| async move { schema.reach(&mut session, may_migrate).await }).await?;
        locked(&self.0.prepared).insert(schema.name);
        Ok(())
    }
}

impl Schema {
    async fn reach(&self, client: &mut Client, may_migrate: bool) -> Result<(), Error> {
        let transaction = client.transaction().await?;
        transaction.batch_execute(&format!("SELECT pg_advisory_xact_lock({TURN})")).await?;
        let (name, found, current) = (self.name, self.format(&transaction).await?, self.migrations.len());
        let refusal = |advice| {
            Error::Refused(format!(
                "the database's {name} tables have format {found}, and this version of Tiphys uses format {current}: \
                 {advice}"
            ))
        };
        match self.migrations.get(found..) {
            Some([]) => return Ok(()),
            None => return Err(refusal("upgrade Tiphys")),
            Some(_) if !may_migrate => return Err(refusal("turn skipMigration off")),
            Some(migrations) => transaction.batch_execute(&migrations.join(";\n")).await?,
        }
        let create = "CREATE TABLE IF NOT EXISTS tiphys_formats (name TEXT PRIMARY KEY, format BIGINT NOT NULL)";
        transaction.batch_execute(create).await?;
        let note = "INSERT INTO tiphys_formats VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET format = $2";
        transaction.query_typed(note, &[(&name, Type::TEXT), (&(current as i64), Type::INT8)]).await?;
        Ok(transaction.commit().await?)
    }

    async fn format(&self, transaction: &Transaction<'_>) -> Result<usize, Error> {
        // Unlike `to_regclass`, a query sees a table that was made while we waited for our turn.
        let table = "SELECT FROM pg_tables WHERE tablename = 'tiphys_formats' AND schemaname = current_schema()";
        if transaction.query_typed(table, &[]).await?.is_empty() {
            return Ok(0);
        }
        let select = "SELECT format FROM tiphys_formats WHERE name = $1";
        let rows = transaction.query_typed(select, &[(&self.name, Type::TEXT)]).await?;
        let format = rows.first().map_or(Ok(0), |row| row.try_get::<_, i64>(0))?;
        Ok(usize::try_from(format).unwrap_or(usize::MAX))
    }
}
