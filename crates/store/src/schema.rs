//! Opening the database and bringing it to the current format.

use std::fs::{File, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use crate::error::Fault;
use crate::{Error, files};

const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];

/// Its application id is "Tiph".
pub(crate) const RUNS: Layout =
    Layout { application_id: 0x5469_7068, migrations: MIGRATIONS, content: "a store of runs" };

/// One kind of database file.
pub(crate) struct Layout {
    /// Tells such a file from all others.
    pub(crate) application_id: u32,
    /// Entry `n` turns format `n` into format `n + 1`. A released entry never changes.
    pub(crate) migrations: &'static [&'static str],
    pub(crate) content: &'static str,
}

impl Layout {
    fn format(&self) -> u32 {
        self.migrations.len() as u32
    }
}

/// How long a write waits for those of other processes.
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) fn open(folder: &Path, path: &Path, layout: &Layout) -> Result<Connection, Fault> {
    // SQLite does not wait its turn to switch a new file to WAL, so processes open the store one at a time.
    let turn = File::open(folder).map_err(Error::file(folder))?;
    turn.lock().map_err(Error::file(folder))?;
    create_private(path)?;

    let mut connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // A checkpoint would write to a file that may turn out not to be ours to write.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let format = readable_format(&connection, path, layout)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;

    // With these, a commit survives the death of its process and does not wait for the disk. A power cut can lose
    // the last commits, but not the file.
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;")?;
    if format < layout.format() {
        migrate(&mut connection, format, layout)?;
    }
    Ok(connection)
}

/// SQLite gives the files that it puts beside the database the same mode.
fn create_private(path: &Path) -> Result<(), Error> {
    match OpenOptions::new().write(true).create_new(true).mode(files::PRIVATE_FILE).open(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(Error::file(path)(error)),
        _ => Ok(()),
    }
}

fn readable_format(connection: &Connection, path: &Path, layout: &Layout) -> Result<u32, Fault> {
    let number = |query| connection.query_row(query, [], |row| row.get::<_, i64>(0));
    let is_new = number("SELECT count(*) FROM sqlite_schema")? == 0;
    let is_ours = number("PRAGMA application_id")? == i64::from(layout.application_id);
    let (path, supported) = (path.to_owned(), layout.format());
    match u32::try_from(number("PRAGMA user_version")?) {
        Ok(0) if is_new => Ok(0),
        Ok(found) if (1..=supported).contains(&found) && is_ours => Ok(found),
        Ok(found) if found > supported && is_ours => Err(Error::NewerFormat { path, found, supported }.into()),
        _ => Err(Error::Corrupt { path, cause: format!("it is not {}", layout.content) }.into()),
    }
}

fn migrate(connection: &mut Connection, from: u32, layout: &Layout) -> rusqlite::Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for migration in &layout.migrations[from as usize..] {
        transaction.execute_batch(migration)?;
    }
    transaction.pragma_update(None, "application_id", layout.application_id)?;
    transaction.pragma_update(None, "user_version", layout.format())?;
    transaction.commit()
}
