//! Nodes that are too many for their Workflow.
//!
//! A version is a stack of layers, each with the nodes that changed since the one below. A layer is written before the
//! Workflow names it, and never changes. So a writer that dies, or loses a conflict, leaves only a layer that nothing
//! names, and a reader sees exactly the nodes that belong to the status that it has read.

use std::collections::HashMap;

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::Persistence;
use super::sql::{Statement, sql};
use crate::DatabaseError as Error;
use crate::nodes::{Budget, Compression, Nodes};

/// Any other version is Argo's.
const VERSION_PREFIX: &str = "tiphys:";
const VERSION_DIGITS: usize = 24;
const RUNS_A_PAGE: i64 = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Debug)]
pub struct Layer {
    run: Run,
    parent: String,
    version: String,
    json: Vec<u8>,
    written_at: Timestamp,
}

impl Layer {
    /// `nodes` are changes to the version `parent`. With no parent, they are all the nodes.
    pub fn new(run: Run, parent: Option<&str>, nodes: &Nodes, written_at: Timestamp) -> Self {
        let (json, parent) = (nodes.to_text(), parent.unwrap_or_default().to_owned());
        // Named by its content, so that a write that is repeated makes no second layer.
        let digest = format!("{:x}", Sha256::new().chain_update(&parent).chain_update(&json).finalize());
        Self { run, parent, version: format!("{VERSION_PREFIX}{}", &digest[..VERSION_DIGITS]), json, written_at }
    }

    /// For `status.offloadNodeStatusVersion`, once the layer is written.
    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn bytes(&self) -> usize {
        self.json.len()
    }
}

/// One version, and what it takes to read it.
#[derive(Clone, Debug, Default)]
pub struct Offloaded {
    pub nodes: Nodes,
    /// None if Argo wrote it, and then no layer can be laid on it.
    pub layers: usize,
    /// Of the layers' JSON.
    pub bytes: usize,
}

impl Persistence {
    /// Returns false, and writes nothing, if the layer's parent is not there.
    pub async fn write_nodes(&self, layer: Layer) -> Result<bool, Error> {
        let Layer { run, parent, version, json, written_at } = layer;
        Budget::STORED.check(&json).map_err(Error::Damaged)?;
        let names = [&self.scope.cluster, &run.uid, &version, &parent, &self.scope.instance, &run.namespace, &run.name];
        let insert = sql!(
            "INSERT INTO tiphys_node_layers
                 (cluster, uid, version, parent, instance, namespace, name, written_at, nodes)
             SELECT " [Statement::joined(names, ", ")] ", " [written_at.as_second()] ", "
             [Compression::STORED.apply(&json)]
            " WHERE " [&parent] " = '' OR EXISTS
                 (SELECT 1 FROM tiphys_node_layers WHERE " [self.of_run(&run.uid)] " AND version = " [&parent] ")
             ON CONFLICT (cluster, uid, version) DO UPDATE SET written_at = excluded.written_at RETURNING version"
        );
        Ok(!self.sql.write([insert]).await?.is_empty())
    }

    pub async fn read_nodes(&self, uid: &str, version: &str) -> Result<Offloaded, Error> {
        let damaged = |why: &str| Error::Damaged(format!("version {version} of the offloaded nodes {why}"));
        let missing = || damaged(&format!("is not in the database under the clusterName {:?}", self.scope.cluster));
        let unreadable = |why: String| damaged(&format!("cannot be read: {why}"));
        if !version.starts_with(VERSION_PREFIX) {
            let text = self.offloaded_by_argo(uid, version).await?.ok_or_else(missing)?;
            let nodes = Nodes::parse(text.as_bytes()).map_err(unreadable)?;
            return Ok(Offloaded { nodes, layers: 0, bytes: text.len() });
        }
        let select = sql!(
            "" [self.needed_by(uid, sql!("version = " [version]))]
            " SELECT version, parent, nodes FROM tiphys_node_layers
              WHERE " [self.of_run(uid)] " AND version IN (SELECT version FROM needed)"
        );
        let rows = self.sql.query(select).await?;
        let mut layers: HashMap<_, _> = rows.iter().map(|row| (row.text(0), row)).collect();
        let (mut found, mut next) = (Offloaded::default(), version);
        while !next.is_empty() {
            let row = layers.remove(next).ok_or_else(missing)?;
            let text = Budget::STORED.decompress(row.bytes(2)).map_err(unreadable)?;
            for (id, node) in Nodes::parse(&text).map_err(unreadable)?.0 {
                found.nodes.0.entry(id).or_insert(node);
            }
            (found.layers, found.bytes, next) = (found.layers + 1, found.bytes + text.len(), row.text(1));
        }
        found.nodes.0.retain(|_, node| node.get() != "null");
        Ok(found)
    }

    pub(super) async fn offloaded_runs(
        &self,
        namespace: Option<&str>,
        before: Timestamp,
        after: &str,
    ) -> Result<Vec<Run>, Error> {
        let select = sql!(
            "SELECT uid, min(namespace), min(name) FROM tiphys_node_layers WHERE " [self.within(namespace)]
            " AND written_at < " [before.as_second()] " AND uid > " [after]
            " GROUP BY uid ORDER BY uid LIMIT " [RUNS_A_PAGE]
        );
        let rows = self.sql.query(select).await?;
        let runs = rows.iter().map(|row| [0, 1, 2].map(|at| row.text(at).to_owned()));
        Ok(runs.map(|[uid, namespace, name]| Run { namespace, name, uid }).collect())
    }

    /// A recent layer may be about to become current. If there is one, a reader may also still want the last before it.
    pub(super) async fn prune(&self, uid: &str, current: &str, before: Timestamp) -> Result<(), Error> {
        let (layers, before) = (|| sql!("tiphys_node_layers WHERE "[self.of_run(uid)]), before.as_second());
        let wanted = sql!(
            "(version = " [current] " OR written_at >= " [before]
            " OR written_at = (SELECT max(written_at) FROM " [layers()] " AND written_at < " [before] ")
              AND EXISTS (SELECT 1 FROM " [layers()] " AND written_at >= " [before] "))"
        );
        let delete = sql!(
            "" [self.needed_by(uid, wanted)] " DELETE FROM " [layers()]
            " AND written_at < " [before] " AND version NOT IN (SELECT version FROM needed)"
        );
        self.sql.write([delete]).await.map(drop)
    }

    /// Defines `needed`: the layers that meet `condition`, and all below them.
    fn needed_by(&self, uid: &str, condition: Statement) -> Statement {
        sql!(
            "WITH RECURSIVE needed (version, parent) AS (
                 SELECT version, parent FROM tiphys_node_layers WHERE " [self.of_run(uid)] " AND " [condition]
            "    UNION SELECT below.version, below.parent FROM needed, tiphys_node_layers below
                 WHERE " [self.of_run(uid)] " AND below.version = needed.parent)"
        )
    }
}
