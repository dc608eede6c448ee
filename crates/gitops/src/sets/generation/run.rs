//! One attempt at generation, and what all generators have in common.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use tiphys_api::FieldPath;
use tiphys_api::cd::{ApplicationSet, ApplicationSetGenerator};
use tiphys_template::{Value, go};

use super::engine::Engine;
use super::error::{Halt, Result, fail};
use super::kind::Kind;
use super::row::{self, Parameters, Row};
use super::{Answer, Answers, Inputs, Query};
use crate::selector;

const MAX_ROWS: usize = 100_000;
const MAX_QUERIES: usize = 50_000;

pub(super) struct Run<'a> {
    pub(super) set: &'a ApplicationSet,
    pub(super) inputs: Inputs<'a>,
    pub(super) engine: Engine,
    pub(super) needs: BTreeSet<Query>,
    pub(super) warnings: BTreeSet<String>,
    answers: &'a Answers,
}

impl<'a> Run<'a> {
    pub(super) fn new(set: &'a ApplicationSet, inputs: Inputs<'a>, answers: &'a Answers) -> Self {
        let engine = Engine::new(&set.spec, inputs);
        Self { set, inputs, engine, needs: BTreeSet::new(), warnings: BTreeSet::new(), answers }
    }

    pub(super) fn namespace(&self) -> &'a str {
        Some(self.set.namespace()).filter(|name| !name.is_empty()).unwrap_or(self.inputs.control_namespace)
    }

    pub(super) fn ask(&mut self, query: impl Into<Query>) -> Result<&'a Answer> {
        let query = query.into();
        if let Some(answer) = self.answers.get(&query) {
            return answer.as_ref().map_err(Halt::from);
        } else if self.answers.queries().len() + self.needs.len() >= MAX_QUERIES {
            return Err(fail(format_args!("the set makes more queries than the limit of {MAX_QUERIES}")));
        }
        self.needs.insert(query);
        Err(Halt::Waiting)
    }

    /// The rows of one generator that pass the selector beside it. `path` leads to `entry`.
    pub(super) fn rows(
        &mut self,
        entry: &ApplicationSetGenerator,
        kind: Kind<'_>,
        path: &FieldPath,
    ) -> Result<Vec<Row>> {
        let path = path.key(kind.field());
        let here = |halt: Halt| halt.within(&path);
        let mut rows = match kind {
            Kind::Matrix(matrix) => self.matrix(matrix, &path),
            Kind::Merge(merge) => self.merge(merge, &path),
            Kind::List(list) => self.list(list).map_err(here),
            Kind::Clusters(clusters) => self.clusters(clusters).map_err(here),
            Kind::Git(git) => self.git(git).map_err(here),
            Kind::ScmProvider(provider) => self.repositories(provider).map_err(here),
            Kind::Decisions(decisions) => self.decisions(decisions).map_err(here),
            Kind::PullRequest(pulls) => self.pull_requests(pulls).map_err(here),
            Kind::Plugin(plugin) => self.plugin(plugin).map_err(here),
        }?;
        check_count(rows.len()).map_err(here)?;
        if let Some(wanted) = &entry.selector {
            selector::check(wanted)
                .map_err(|cause| here(fail(format_args!("error parsing label selector: {cause}"))))?;
            self.engine.spend(rows.iter().map(|row| row::flat_bytes(&row.parameters)).sum()).map_err(here)?;
            rows.retain(|row| selector::matches(wanted, &row::flatten(&row.parameters)));
        }
        Ok(rows)
    }

    /// A row of nested values, in the form that the set's engine reads.
    pub(super) fn row(&mut self, origin: String, nested: Parameters) -> Result<Row> {
        self.engine.spend(row::flat_bytes(&nested))?;
        Ok(if self.engine.is_go { Row::new(origin, nested) } else { Row::new(origin, row::flatten(&nested)) })
    }

    /// Adds a generator's `values`, each filled in from the row, and none from another.
    pub(super) fn with_values(&mut self, row: Row, values: &BTreeMap<String, String>) -> Result<Row> {
        if values.is_empty() {
            return Ok(row);
        }
        let (data, mut filled) = (Value::from(row.parameters.clone()), BTreeMap::new());
        for (key, source) in values {
            let place = |halt: Halt| halt.within(format_args!("{}: values.{key}", row.origin));
            filled.insert(key.clone(), self.engine.text(source, &data).map_err(place)?);
        }
        Ok(self.with_literal_values(row, filled))
    }

    pub(super) fn with_literal_values(&self, mut row: Row, values: BTreeMap<String, String>) -> Row {
        if !self.engine.is_go {
            values.into_iter().for_each(|(key, value)| row.set(format!("values.{key}"), value));
        } else if !values.is_empty() {
            row.set("values", Value::string_map(values));
        }
        row
    }
}

pub(super) fn check_count(rows: usize) -> Result<()> {
    if rows > MAX_ROWS {
        Err(fail(format_args!("there are more results than the limit of {MAX_ROWS}")))
    } else {
        Ok(())
    }
}

/// The fields of an object, read as Go reads them. Null has none.
pub(super) fn parameters(object: &Json) -> Result<Parameters> {
    match object {
        Json::Object(fields) => Ok(fields.iter().map(|(key, value)| (key.clone(), go::decoded(value))).collect()),
        Json::Null => Ok(Parameters::new()),
        other => Err(fail(format_args!("expected an object, found {}", go::decoded(other).type_name()))),
    }
}

pub(super) fn mismatch() -> Halt {
    fail("a query got the answer of another kind of query")
}
