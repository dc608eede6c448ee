//! Finding, reading, adding and removing runs.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, Row, Transaction, TransactionBehavior, params};
use tiphys_api::workflow::Workflow;

use crate::error::Fault;
use crate::parts::Part;
use crate::{Error, Lease, Request, Setup, files, read, schema};

const DATABASE_FILE: &str = "runs.db";
const RUNS_FOLDER: &str = "runs";

/// Names a stored run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunKey {
    pub(crate) id: i64,
    pub uid: String,
    pub namespace: String,
    pub name: String,
}

/// One connection to a store.
#[derive(Debug)]
pub struct Store {
    folder: PathBuf,
    connection: Connection,
}

impl Store {
    /// Opens the store in `folder`, which it creates if need be. A file that it cannot read is left as it is.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        files::create_private_folder(folder)?;
        let path = folder.join(DATABASE_FILE);
        let connection = schema::open(folder, &path, &schema::RUNS).map_err(|fault| fault.in_database(&path))?;
        Ok(Self { folder: folder.to_owned(), connection })
    }

    /// The runs, newest first, of one namespace and with one name if these are given.
    pub fn runs(&self, namespace: Option<&str>, name: Option<&str>) -> Result<Vec<RunKey>, Error> {
        let query = "SELECT id, uid, namespace, name FROM runs
                     WHERE (?1 IS NULL OR namespace = ?1) AND (?2 IS NULL OR name = ?2) ORDER BY id DESC";
        let key =
            |row: &Row<'_>| Ok(RunKey { id: row.get(0)?, uid: row.get(1)?, namespace: row.get(2)?, name: row.get(3)? });
        self.read(|db| Ok(db.prepare_cached(query)?.query_map([namespace, name], key)?.collect::<Result<_, _>>()?))
    }

    /// The Workflow without its templates and nodes, which is cheap to read however large the run.
    pub fn outline(&self, run: &RunKey) -> Result<Workflow, Error> {
        self.read(|db| read::outline(db, run))
    }

    pub fn workflow(&self, run: &RunKey) -> Result<Workflow, Error> {
        self.read(|db| read::workflow(db, run))
    }

    pub fn setup(&self, run: &RunKey) -> Result<Setup, Error> {
        self.read(|db| read::setup(db, run))
    }

    /// Where the run with this uid keeps its logs, artifacts and volumes.
    pub fn run_folder(&self, uid: &str) -> PathBuf {
        self.folder.join(RUNS_FOLDER).join(uid)
    }

    /// Whether a process holds the run's lease.
    pub fn is_alive(&self, run: &RunKey) -> Result<bool, Error> {
        Lease::is_held(&self.run_folder(&run.uid))
    }

    /// Takes the lease of a run, stored or about to be. `None` if the run is alive.
    pub fn lease(&self, uid: &str) -> Result<Option<Lease>, Error> {
        Lease::take(self.run_folder(uid))
    }

    /// Leaves a request for the process that runs the workflow.
    pub fn ask(&self, run: &RunKey, request: &Request) -> Result<(), Error> {
        let json = serde_json::to_string(request).expect("a request is made of strings");
        self.write(|db| {
            let insert = "INSERT INTO requests (run, json) SELECT id, ? FROM runs WHERE id = ?";
            match db.execute(insert, params![json, run.id])? {
                0 => Err(Error::Deleted(run.name.clone()).into()),
                _ => Ok(()),
            }
        })
    }

    /// Removes a run with its logs, artifacts and volumes.
    pub fn delete(&self, run: &RunKey, lease: Lease) -> Result<(), Error> {
        self.write(|db| Ok(db.execute("DELETE FROM runs WHERE id = ?", [run.id])?))?;
        lease.remove_folder()
    }

    /// Runs `query` on one snapshot.
    pub(crate) fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T, Error> {
        self.transaction(TransactionBehavior::Deferred, query)
    }

    /// Makes all of `change` or none of it.
    pub(crate) fn write<T>(&self, change: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T, Error> {
        self.transaction(TransactionBehavior::Immediate, change)
    }

    fn transaction<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        let attempt = || {
            let transaction = Transaction::new_unchecked(&self.connection, behavior)?;
            let outcome = work(&transaction)?;
            transaction.commit()?;
            Ok(outcome)
        };
        attempt().map_err(|fault: Fault| fault.in_database(&self.folder.join(DATABASE_FILE)))
    }
}

pub(crate) fn insert_run(db: &Connection, workflow: &Workflow) -> Result<RunKey, Fault> {
    let uid = workflow.metadata.uid.clone().unwrap_or_default();
    let (namespace, name) = (workflow.namespace().to_owned(), workflow.name().to_owned());
    let insert = "INSERT INTO runs (uid, namespace, name) VALUES (?, ?, ?)
                  ON CONFLICT (name, namespace) DO NOTHING RETURNING id";
    match db.query_row(insert, [&uid, &namespace, &name], |row| row.get(0)).optional()? {
        Some(id) => Ok(RunKey { id, uid, namespace, name }),
        None => Err(Error::NameTaken(name).into()),
    }
}

pub(crate) fn write_setup(db: &Connection, run: &RunKey, setup: &Setup) -> Result<(), Fault> {
    let json = serde_json::to_string(setup).map_err(|cause| Error::Unstorable(cause.to_string()))?;
    Ok(Part::Setup.write(db, run, &json)?)
}
