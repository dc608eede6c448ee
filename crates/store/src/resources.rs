//! The templates and CronWorkflows that a local server keeps, and how it learns what has become of runs.

use rusqlite::{OptionalExtension, Row, params};
use serde_json::Value;

use crate::error::Fault;
use crate::parts::Part;
use crate::{Error, RunKey, Store};

/// Names a stored resource. One of no namespace has an empty one.
#[derive(Clone, Copy, Debug)]
pub struct ResourceKey<'a> {
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
}

/// A resource is returned with its `metadata.resourceVersion`, which counts its writes.
impl Store {
    /// By namespace and name, of one namespace and with one name if these are given.
    pub fn resources(&self, kind: &str, namespace: Option<&str>, name: Option<&str>) -> Result<Vec<Value>, Error> {
        let query = "SELECT name, version, json FROM resources
                     WHERE kind = ?1 AND (?2 IS NULL OR namespace = ?2) AND (?3 IS NULL OR name = ?3)
                     ORDER BY namespace, name";
        self.read(|db| db.prepare_cached(query)?.query_and_then(params![kind, namespace, name], resource)?.collect())
    }

    /// `None` if the name is taken.
    pub fn add_resource(&self, key: ResourceKey<'_>, object: &Value) -> Result<Option<Value>, Error> {
        let insert = "INSERT INTO resources (kind, namespace, name, json, version) VALUES (?1, ?2, ?3, ?4, ?5)
                      ON CONFLICT DO NOTHING RETURNING name, version, json";
        self.write_resource(insert, key, object, 1)
    }

    /// `None` unless the stored one has the `resourceVersion` of `object`.
    pub fn replace_resource(&self, key: ResourceKey<'_>, object: &Value) -> Result<Option<Value>, Error> {
        let update = "UPDATE resources SET json = ?4, version = version + 1
                      WHERE kind = ?1 AND namespace = ?2 AND name = ?3 AND version = ?5 RETURNING name, version, json";
        let version = object["metadata"]["resourceVersion"].as_str().and_then(|version| version.parse().ok());
        self.write_resource(update, key, object, version.unwrap_or(0))
    }

    pub fn delete_resource(&self, ResourceKey { kind, namespace, name }: ResourceKey<'_>) -> Result<(), Error> {
        let delete = "DELETE FROM resources WHERE kind = ? AND namespace = ? AND name = ?";
        self.write(|db| Ok(db.execute(delete, [kind, namespace, name]).map(drop)?))
    }

    /// Differs from the last answer if another connection has written since.
    pub fn revision(&self) -> Result<i64, Error> {
        self.read(|db| Ok(db.query_row("PRAGMA data_version", [], |row| row.get(0))?))
    }

    /// Each run with the text of its status, less the nodes. That of a finished run changes only if it is retried.
    pub fn statuses(&self) -> Result<Vec<(RunKey, String)>, Error> {
        let query = "SELECT id, uid, namespace, runs.name, json FROM runs JOIN parts ON run = id AND parts.name = ?
                     ORDER BY id";
        let read = |row: &Row<'_>| {
            let key = RunKey { id: row.get(0)?, uid: row.get(1)?, namespace: row.get(2)?, name: row.get(3)? };
            Ok((key, row.get(4)?))
        };
        self.read(|db| {
            Ok(db.prepare_cached(query)?.query_map([Part::Status.name()], read)?.collect::<Result<_, _>>()?)
        })
    }

    fn write_resource(
        &self,
        statement: &str,
        ResourceKey { kind, namespace, name }: ResourceKey<'_>,
        object: &Value,
        version: i64,
    ) -> Result<Option<Value>, Error> {
        let values = params![kind, namespace, name, object.to_string(), version];
        self.write(|db| db.query_row(statement, values, |row| Ok(resource(row))).optional()?.transpose())
    }
}

fn resource(row: &Row<'_>) -> Result<Value, Fault> {
    let (name, version, json): (String, i64, String) = (row.get(0)?, row.get(1)?, row.get(2)?);
    let unreadable = |cause: String| Error::Unreadable { name, part: "resource", cause };
    match serde_json::from_str::<Value>(&json) {
        Ok(mut object) if object["metadata"].is_object() => {
            object["metadata"]["resourceVersion"] = version.to_string().into();
            Ok(object)
        }
        Ok(_) => Err(unreadable("it has no metadata".to_owned()).into()),
        Err(error) => Err(unreadable(error.to_string()).into()),
    }
}
