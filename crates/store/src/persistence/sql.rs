//! One way to run SQL that PostgreSQL and SQLite both understand.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rusqlite::types::{Value as Cell, ValueRef};
use rusqlite::{Connection, TransactionBehavior, params_from_iter};
use tokio_postgres::types::{ToSql, Type};

use crate::error::Fault;
use crate::postgres::{Postgres, Schema, locked};
use crate::schema::{self, Layout};
use crate::{DatabaseError as Error, files};

const POSTGRES: Schema = Schema { name: "archive", migrations: &[include_str!("migrations/postgres-1.sql")] };
/// Its application id is "TipA".
const SQLITE: Layout = Layout {
    application_id: 0x5469_7041,
    migrations: &[include_str!("migrations/sqlite-1.sql")],
    content: "an archive",
};

/// SQL with its parameters. The text is always ours: whatever comes from outside is a parameter.
#[derive(Debug, Default)]
pub(super) struct Statement {
    text: String,
    parameters: Vec<Cell>,
}

/// Alternates text with parameters: `sql!("SELECT a FROM t WHERE b = " [b] " LIMIT " [most])`.
macro_rules! sql {
    ($($text:literal $([$parameter:expr])?)*) => {{
        let mut statement = $crate::persistence::sql::Statement::default();
        $(statement.push($text); $(statement.bind($parameter);)?)*
        statement
    }};
}
pub(super) use sql;

pub(super) trait Parameter {
    fn cell(self) -> Cell;
}

impl Parameter for i64 {
    fn cell(self) -> Cell {
        Cell::Integer(self)
    }
}

impl<T: AsRef<str> + ?Sized> Parameter for &T {
    fn cell(self) -> Cell {
        Cell::Text(self.as_ref().to_owned())
    }
}

impl Parameter for Vec<u8> {
    fn cell(self) -> Cell {
        Cell::Blob(self)
    }
}

/// Another statement can stand where a parameter does.
pub(super) trait Part {
    fn add_to(self, statement: &mut Statement);
}

impl<P: Parameter> Part for P {
    fn add_to(self, statement: &mut Statement) {
        statement.text.push('?');
        statement.parameters.push(self.cell());
    }
}

impl Part for Statement {
    fn add_to(self, statement: &mut Statement) {
        statement.text.push_str(&self.text);
        statement.parameters.extend(self.parameters);
    }
}

impl Statement {
    pub(super) fn push(&mut self, text: &'static str) {
        self.text.push_str(text);
    }

    pub(super) fn bind(&mut self, part: impl Part) {
        part.add_to(self);
    }

    pub(super) fn joined(parts: impl IntoIterator<Item = impl Part>, separator: &'static str) -> Self {
        let mut all = Self::default();
        for (at, part) in parts.into_iter().enumerate() {
            all.push(if at == 0 { "" } else { separator });
            all.bind(part);
        }
        all
    }

    async fn on_postgres(&self, client: &impl tokio_postgres::GenericClient) -> Result<Vec<Row>, Error> {
        let pieces = self.text.split('?').enumerate();
        let text: String = pieces.map(|(at, it)| if at == 0 { it.to_owned() } else { format!("${at}{it}") }).collect();
        let parameters: Vec<_> = self.parameters.iter().map(typed).collect();
        client.query_typed(&text, &parameters).await?.iter().map(Row::of_postgres).collect()
    }

    fn on_sqlite(&self, connection: &Connection) -> rusqlite::Result<Vec<Row>> {
        let mut prepared = connection.prepare_cached(&self.text)?;
        let width = prepared.column_count();
        let read = |row: &rusqlite::Row<'_>| (0..width).map(|at| row.get(at)).collect::<Result<_, _>>().map(Row);
        prepared.query_map(params_from_iter(&self.parameters), read)?.collect()
    }
}

fn typed(cell: &Cell) -> (&(dyn ToSql + Sync), Type) {
    match cell {
        Cell::Integer(number) => (number, Type::INT8),
        Cell::Text(text) => (text, Type::TEXT),
        Cell::Blob(bytes) => (bytes, Type::BYTEA),
        Cell::Null | Cell::Real(_) => (&None::<&str>, Type::TEXT),
    }
}

/// A column of another type than is asked for reads as empty.
#[derive(Debug)]
pub(super) struct Row(Vec<Cell>);

impl Row {
    fn of_postgres(row: &tokio_postgres::Row) -> Result<Self, Error> {
        let read = |(at, column): (usize, &tokio_postgres::Column)| match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<i64>>(at).map(Cell::from),
            Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(at).map(Cell::from),
            _ => row.try_get::<_, Option<String>>(at).map(Cell::from),
        };
        Ok(Self(row.columns().iter().enumerate().map(read).collect::<Result<_, _>>()?))
    }

    pub(super) fn number(&self, at: usize) -> i64 {
        ValueRef::from(&self.0[at]).as_i64().unwrap_or_default()
    }

    pub(super) fn text(&self, at: usize) -> &str {
        ValueRef::from(&self.0[at]).as_str().unwrap_or_default()
    }

    pub(super) fn bytes(&self, at: usize) -> &[u8] {
        ValueRef::from(&self.0[at]).as_blob().unwrap_or_default()
    }
}

#[derive(Clone)]
pub(super) enum Sql {
    Postgres(Postgres),
    Sqlite(Arc<Sqlite>),
}

/// It is opened when it is first used.
pub(super) struct Sqlite {
    path: PathBuf,
    connection: Mutex<Option<Connection>>,
}

impl Sql {
    pub(super) fn sqlite(path: &Path) -> Self {
        Self::Sqlite(Arc::new(Sqlite { path: path.to_owned(), connection: Mutex::default() }))
    }

    /// One statement that only reads.
    pub(super) async fn query(&self, statement: Statement) -> Result<Vec<Row>, Error> {
        Box::pin(self.run(vec![statement], TransactionBehavior::Deferred)).await
    }

    /// Runs all of the statements or none. Returns the rows of the last.
    pub(super) async fn write(&self, statements: impl Into<Vec<Statement>>) -> Result<Vec<Row>, Error> {
        Box::pin(self.run(statements.into(), TransactionBehavior::Immediate)).await
    }

    /// Its future is large and deep, so callers box it.
    async fn run(&self, statements: Vec<Statement>, behavior: TransactionBehavior) -> Result<Vec<Row>, Error> {
        let pool = match self {
            Self::Postgres(pool) => pool,
            Self::Sqlite(file) => {
                let file = Arc::clone(file);
                let work = move || file.run(&statements, behavior).map_err(|fault| file.explain(fault));
                let Ok(runtime) = tokio::runtime::Handle::try_current() else { return work() };
                return runtime.spawn_blocking(work).await.map_err(|error| Error::Unavailable(error.to_string()))?;
            }
        };
        pool.prepare(&POSTGRES).await?;
        pool.run(|mut session| async move {
            if let [statement] = &statements[..] {
                return statement.on_postgres(&*session).await;
            }
            let (transaction, mut rows) = (session.transaction().await?, Vec::new());
            for statement in &statements {
                rows = statement.on_postgres(&transaction).await?;
            }
            transaction.commit().await?;
            Ok(rows)
        })
        .await
    }
}

impl Sqlite {
    fn run(&self, statements: &[Statement], behavior: TransactionBehavior) -> Result<Vec<Row>, Fault> {
        let mut slot = locked(&self.connection);
        let connection = slot.take().map_or_else(|| self.open(), Ok)?;
        let transaction = slot.insert(connection).transaction_with_behavior(behavior)?;
        let rows = statements.iter().try_fold(Vec::new(), |_, statement| statement.on_sqlite(&transaction))?;
        transaction.commit()?;
        Ok(rows)
    }

    fn open(&self) -> Result<Connection, Fault> {
        let folder = self.path.parent().unwrap_or(Path::new("/"));
        files::create_private_folder(folder)?;
        schema::open(folder, &self.path, &SQLITE)
    }

    fn explain(&self, fault: Fault) -> Error {
        Error::Unavailable(fault.in_database(&self.path).to_string())
    }
}
