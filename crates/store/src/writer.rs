//! Keeping the stored form of a live run up to date, at a cost in proportion to what changes.

use std::collections::{BTreeSet, HashMap};

use rusqlite::{Connection, params};
use tiphys_api::json::Json;
use tiphys_api::workflow::{NodeStatus, Workflow};

use crate::error::Fault;
use crate::parts::StoredHead;
use crate::store::{insert_run, write_setup};
use crate::{Error, Lease, Request, RunKey, Setup, Store, read};

/// How much of what has changed a save covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// What a crash must not lose: that a node exists, whose child it is, and how it ended. The progress of a loop
    /// changes with each of its items and its row may be large, so such changes wait for `Everything`.
    Outcomes,
    Everything,
}

/// Writes one run, for the holder of its lease. After an error, what is stored is whole but the writer is spent.
#[derive(Debug)]
pub struct Writer<'a> {
    store: &'a Store,
    run: RunKey,
    head: StoredHead,
    head_is_behind: bool,
    nodes: NodeRows,
    last_request: i64,
}

impl<'a> Writer<'a> {
    /// Stores a new run.
    pub fn create(store: &'a Store, _: &'a Lease, workflow: &Workflow, setup: &Setup) -> Result<Self, Error> {
        store.write(|db| Self::write_whole(store, db, insert_run(db, workflow)?, workflow, setup))
    }

    /// Stores a run anew, and drops what was asked of its last process.
    pub fn replace(
        store: &'a Store,
        _: &'a Lease,
        run: RunKey,
        workflow: &Workflow,
        setup: &Setup,
    ) -> Result<Self, Error> {
        store.write(|db| {
            db.execute("DELETE FROM nodes WHERE run = ?", [run.id])?;
            db.execute("DELETE FROM children WHERE run = ?", [run.id])?;
            db.execute("DELETE FROM requests WHERE run = ?", [run.id])?;
            Self::write_whole(store, db, run, workflow, setup)
        })
    }

    fn write_whole(
        store: &'a Store,
        db: &Connection,
        run: RunKey,
        workflow: &Workflow,
        setup: &Setup,
    ) -> Result<Self, Fault> {
        write_setup(db, &run, setup)?;
        let head = StoredHead::write(db, &run, workflow)?;
        let mut nodes = NodeRows::default();
        for node in workflow.status.nodes.values() {
            nodes.write(db, &run, node, Extent::Everything)?;
        }
        Ok(Self { store, run, head, head_is_behind: false, nodes, last_request: 0 })
    }

    pub fn key(&self) -> &RunKey {
        &self.run
    }

    /// Notes that something besides the nodes has changed.
    pub fn head_changed(&mut self) {
        self.head_is_behind = true;
    }

    /// Notes that a node has appeared or changed. Its `children` may only have grown.
    pub fn node_changed(&mut self, node: &NodeStatus) {
        self.nodes.note(node);
    }

    /// Stores the noted changes, in one transaction. `head` is the Workflow, whose own nodes are not read.
    pub fn save<'n>(
        &mut self,
        extent: Extent,
        head: &Workflow,
        node: impl Fn(&str) -> Option<&'n NodeStatus>,
    ) -> Result<(), Error> {
        let ids = self.nodes.take_due(extent);
        if ids.is_empty() && !(extent == Extent::Everything && self.head_is_behind) {
            return Ok(());
        }
        self.store.write(|db| {
            // The head holds the global outputs, which must be stored together with the step that gave them.
            if std::mem::take(&mut self.head_is_behind) {
                self.head.update(db, &self.run, head)?;
            }
            ids.iter().filter_map(|id| node(id)).try_for_each(|node| self.nodes.write(db, &self.run, node, extent))
        })
    }

    /// The requests that have come since the last call, oldest first.
    pub fn take_requests(&mut self) -> Result<Vec<Request>, Error> {
        self.store.read(|db| {
            let mut select = db.prepare_cached("SELECT id, json FROM requests WHERE id > ? AND run = ? ORDER BY id")?;
            let mut rows = select.query([self.last_request, self.run.id])?;
            let mut requests = Vec::new();
            while let Some(row) = rows.next()? {
                self.last_request = row.get(0)?;
                let json: String = row.get(1)?;
                requests.push(serde_json::from_str(&json).map_err(read::unreadable(&self.run, "requests"))?);
            }
            Ok(requests)
        })
    }
}

#[derive(Debug, Default)]
struct NodeRows {
    stored: HashMap<String, StoredNode>,
    /// The ids of the nodes with a change that is an outcome, and of those with any other.
    urgent: BTreeSet<String>,
    behind: BTreeSet<String>,
}

#[derive(Debug)]
struct StoredNode {
    row: i64,
    children: usize,
    fulfilled: bool,
}

impl StoredNode {
    fn has_outcome(&self, now: &NodeStatus) -> bool {
        self.fulfilled || now.is_fulfilled() || now.phase.is_fulfilled()
    }
}

impl NodeRows {
    fn note(&mut self, node: &NodeStatus) {
        let stored = self.stored.get(&node.id);
        if stored.is_none_or(|stored| stored.has_outcome(node) || stored.children != node.children.len()) {
            self.urgent.insert(node.id.clone());
        } else {
            self.behind.insert(node.id.clone());
        }
    }

    fn take_due(&mut self, extent: Extent) -> BTreeSet<String> {
        let mut due = std::mem::take(&mut self.urgent);
        if extent == Extent::Everything {
            due.append(&mut self.behind);
        }
        due
    }

    fn write(&mut self, db: &Connection, run: &RunKey, node: &NodeStatus, extent: Extent) -> Result<(), Fault> {
        let json = || NodeStatus { children: Vec::new(), ..node.clone() }.to_json_string();
        let (row, stored_children) = match self.stored.get(&node.id) {
            None => {
                let mut insert = db.prepare_cached("INSERT INTO nodes (run, json) VALUES (?, ?)")?;
                (insert.insert(params![run.id, json()])?, 0)
            }
            Some(stored) if extent == Extent::Everything || stored.has_outcome(node) => {
                db.prepare_cached("UPDATE nodes SET json = ? WHERE id = ?")?.execute(params![json(), stored.row])?;
                self.behind.remove(&node.id);
                (stored.row, stored.children)
            }
            Some(stored) => {
                self.behind.insert(node.id.clone());
                (stored.row, stored.children)
            }
        };
        for child in node.children.iter().skip(stored_children) {
            let mut insert = db.prepare_cached("INSERT INTO children (run, parent, child) VALUES (?, ?, ?)")?;
            insert.execute(params![run.id, node.id, child])?;
        }
        let stored = StoredNode { row, children: node.children.len(), fulfilled: node.is_fulfilled() };
        self.stored.insert(node.id.clone(), stored);
        Ok(())
    }
}
