//! A workflow as a backend gives it.

use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::workflow::Workflow;

use crate::Error;

/// Names one workflow. A later one of the same name has another `uid`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl Key {
    pub fn of(workflow: &Workflow) -> Self {
        let uid = workflow.metadata.uid.clone().unwrap_or_default();
        Self { namespace: workflow.namespace().to_owned(), name: workflow.name().to_owned(), uid }
    }
}

#[derive(Clone, Debug)]
pub struct Record {
    pub workflow: Workflow,
    pub liveness: Liveness,
    /// Why a part of the workflow is missing, if one is.
    pub fault: Option<String>,
    /// As a cluster holds it, with the fields that `workflow` has no place for.
    pub(crate) document: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    /// It has not ended, whether or not it has begun.
    Running,
    Finished,
    /// Its process ended before it did. The workflow and its unfinished nodes show as `Error`.
    Killed,
}

impl Record {
    pub(crate) fn new(workflow: Workflow, liveness: Liveness) -> Self {
        Self { workflow, liveness, fault: None, document: None }
    }

    pub fn into_json(self) -> Value {
        self.document.unwrap_or_else(|| self.workflow.to_json())
    }
}

/// How much of a Workflow to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Templates and nodes may be left out.
    Outline,
    Whole,
}

#[derive(Debug, Default)]
pub struct Listing {
    /// Newest first.
    pub records: Vec<Record>,
    /// One damaged run does not hide the others.
    pub unreadable: Vec<Error>,
}
