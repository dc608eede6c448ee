//! Putting a stored run together again.

use std::collections::BTreeMap;
use std::fmt::Display;

use rusqlite::Connection;
use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::workflow::{NodeStatus, Workflow};

use crate::error::Fault;
use crate::parts::Part;
use crate::{Error, RunKey, Setup};

pub(crate) fn outline(connection: &Connection, run: &RunKey) -> Result<Workflow, Fault> {
    decode(run, outline_json(connection, run)?)
}

pub(crate) fn workflow(connection: &Connection, run: &RunKey) -> Result<Workflow, Fault> {
    let mut json = outline_json(connection, run)?;
    for (holder, field, from) in [
        ("spec", "templates", Part::Templates),
        ("status", "storedTemplates", Part::StoredTemplates),
        ("status", "storedWorkflowTemplateSpec", Part::StoredSpec),
    ] {
        if let Value::Object(fields) = &mut json[holder] {
            fields.insert(field.to_owned(), part(connection, run, from)?);
        }
    }
    let mut workflow = decode(run, json)?;
    workflow.status.nodes = nodes(connection, run)?;
    Ok(workflow)
}

pub(crate) fn setup(connection: &Connection, run: &RunKey) -> Result<Setup, Fault> {
    serde_json::from_value(part(connection, run, Part::Setup)?).map_err(unreadable(run, Part::Setup.name()))
}

fn outline_json(connection: &Connection, run: &RunKey) -> Result<Value, Fault> {
    let mut json = json!({});
    for from in [Part::Metadata, Part::Spec, Part::Status] {
        json[from.name()] = part(connection, run, from)?;
    }
    Ok(json)
}

fn decode(run: &RunKey, json: Value) -> Result<Workflow, Fault> {
    Workflow::from_json(json).map_err(unreadable(run, "workflow"))
}

fn part(connection: &Connection, run: &RunKey, part: Part) -> Result<Value, Fault> {
    // Parts come and go in one transaction with their run.
    let text = part.read(connection, run)?.ok_or_else(|| Error::Deleted(run.name.clone()))?;
    serde_json::from_str(&text).map_err(unreadable(run, part.name()))
}

fn nodes(connection: &Connection, run: &RunKey) -> Result<BTreeMap<String, NodeStatus>, Fault> {
    let mut nodes = BTreeMap::new();
    let mut select = connection.prepare_cached("SELECT json FROM nodes WHERE run = ?")?;
    for text in select.query_map([run.id], |row| row.get::<_, String>(0))? {
        let node = NodeStatus::from_json_str(&text?).map_err(unreadable(run, "status.nodes"))?;
        nodes.insert(node.id.clone(), node);
    }
    let mut select = connection.prepare_cached("SELECT parent, child FROM children WHERE run = ? ORDER BY id")?;
    for edge in select.query_map([run.id], |row| Ok((row.get::<_, String>(0)?, row.get(1)?)))? {
        let (parent, child) = edge?;
        let parent = nodes.get_mut(&parent).ok_or("a node with children is missing");
        parent.map_err(unreadable(run, "status.nodes"))?.children.push(child);
    }
    Ok(nodes)
}

pub(crate) fn unreadable<E: Display>(run: &RunKey, part: &'static str) -> impl FnOnce(E) -> Fault {
    move |cause| Error::Unreadable { name: run.name.clone(), part, cause: cause.to_string() }.into()
}
