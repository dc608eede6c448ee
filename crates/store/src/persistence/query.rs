//! Searching the archive. No search reads a workflow's templates or nodes.

use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::k8s::Time;
use tiphys_api::workflow::Workflow;

use super::Persistence;
use super::sql::{Row, Statement, sql};
use crate::DatabaseError as Error;

/// Conditions that must all hold, and a page of what meets them. The default is everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    pub namespace: Option<String>,
    pub not_namespace: Option<String>,
    pub uid: Option<String>,
    pub names: Vec<NameTest>,
    pub labels: Vec<LabelTest>,
    /// Any phase, if empty.
    pub phases: Vec<String>,
    /// These four include the time itself.
    pub started_after: Option<Timestamp>,
    pub started_before: Option<Timestamp>,
    pub created_after: Option<Timestamp>,
    pub finished_before: Option<Timestamp>,
    pub offset: u64,
    pub limit: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NameTest {
    Exact(String),
    Prefix(String),
    Contains(String),
    Not(String),
}

/// One term of a Kubernetes selector.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelTest {
    pub key: String,
    /// `None` asks only that the key is there.
    pub one_of: Option<Vec<String>>,
    pub negated: bool,
}

impl Query {
    /// The conditions, for a workflow that is not in a database.
    pub fn admits(&self, workflow: &Workflow) -> bool {
        let (metadata, status) = (&workflow.metadata, &workflow.status);
        let is_between = |time: &Option<Time>, from: Option<Timestamp>, to: Option<Timestamp>| {
            let time = time.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0);
            (from.unwrap_or(Timestamp::MIN)..=to.unwrap_or(Timestamp::MAX)).contains(&time)
        };
        let label = |key: &str| metadata.labels.as_ref()?.get(key).map(String::as_str);
        self.namespace.as_ref().is_none_or(|namespace| namespace == workflow.namespace())
            && self.not_namespace.as_deref() != Some(workflow.namespace())
            && (self.uid.is_none() || self.uid == metadata.uid)
            && self.names.iter().all(|test| test.admits(workflow.name()))
            && self.labels.iter().all(|test| test.admits(label(&test.key)))
            && (self.phases.is_empty() || self.phases.iter().any(|phase| phase == status.phase.as_str()))
            && is_between(&status.started_at, self.started_after, self.started_before)
            && is_between(&metadata.creation_timestamp, self.created_after, None)
            && is_between(&status.finished_at, None, self.finished_before)
    }
}

impl LabelTest {
    /// `value` is that of the label, if there is one.
    pub fn admits(&self, value: Option<&str>) -> bool {
        let allowed = |value| self.one_of.as_ref().is_none_or(|values| values.iter().any(|one| one == value));
        value.is_some_and(allowed) != self.negated
    }

    fn condition(&self) -> Statement {
        let values = self.one_of.as_ref().map(|values| sql!(" AND label.value "[one_of(values)])).unwrap_or_default();
        let start = if self.negated { sql!("NOT EXISTS") } else { sql!("EXISTS") };
        sql!(
            "" [start] " (SELECT 1 FROM tiphys_archive_labels label
                          WHERE label.run = id AND label.name = " [&self.key] "" [values] ")"
        )
    }
}

impl NameTest {
    pub fn admits(&self, name: &str) -> bool {
        match self {
            Self::Exact(wanted) => name == wanted,
            Self::Not(unwanted) => name != unwanted,
            Self::Prefix(start) => name.starts_with(start),
            Self::Contains(part) => name.contains(part),
        }
    }

    /// None uses `LIKE`, in which the user's `%` and `_` would mean something.
    fn condition(&self) -> Statement {
        match self {
            Self::Exact(name) => sql!("name = "[name]),
            Self::Not(name) => sql!("name <> "[name]),
            Self::Prefix(start) => sql!("name >= " [start] " AND name < " [&format!("{start}{}", char::MAX)]),
            Self::Contains(part) if part.is_empty() => sql!("TRUE"),
            Self::Contains(part) => sql!("replace(name, " [part] ", '') <> name"),
        }
    }
}

pub(super) fn one_of(values: &[String]) -> Statement {
    if values.is_empty() { sql!("IS NULL") } else { sql!("IN (" [Statement::joined(values, ", ")] ")") }
}

impl Persistence {
    /// The latest to start come first. Each has its metadata, its arguments and its outcome.
    pub async fn list(&self, query: &Query) -> Result<Vec<Value>, Error> {
        let [limit, offset] = [query.limit.unwrap_or(u64::MAX), query.offset].map(|it| it.min(1 << 60) as i64);
        let select = sql!(
            "SELECT uid, summary FROM tiphys_archive WHERE " [self.meeting(query)]
            " ORDER BY started_at DESC, id DESC LIMIT " [limit] " OFFSET " [offset]
        );
        let read = |row: &Row| {
            let damaged = |why| Error::Damaged(format!("the archived workflow {} cannot be read: {why}", row.text(0)));
            serde_json::from_str(row.text(1)).map_err(damaged)
        };
        self.sql.query(select).await?.iter().map(read).collect()
    }

    /// Whatever the query's offset and limit.
    pub async fn count(&self, query: &Query) -> Result<u64, Error> {
        let rows = self.sql.query(sql!("SELECT count(*) FROM tiphys_archive WHERE "[self.meeting(query)])).await?;
        Ok(rows.first().map_or(0, |row| row.number(0).unsigned_abs()))
    }

    /// Leaps through the index from each key to the next, where `DISTINCT` would read every label of every workflow.
    pub async fn label_keys(&self, namespace: Option<&str>) -> Result<Vec<String>, Error> {
        let select = sql!(
            "WITH RECURSIVE found (item) AS (
                 SELECT min(name) FROM tiphys_archive_labels UNION ALL
                 SELECT (SELECT min(name) FROM tiphys_archive_labels WHERE name > item) FROM found WHERE item IS NOT NULL)
             SELECT item FROM found WHERE (
                 SELECT 1 FROM tiphys_archive_labels label, tiphys_archive
                 WHERE label.name = item AND id = run AND " [self.within(namespace)] " LIMIT 1) IS NOT NULL
             ORDER BY item"
        );
        self.texts(select).await
    }

    pub async fn label_values(&self, namespace: Option<&str>, key: &str) -> Result<Vec<String>, Error> {
        let select = sql!(
            "SELECT DISTINCT value FROM tiphys_archive_labels label, tiphys_archive
             WHERE label.name = " [key] " AND id = run AND " [self.within(namespace)] " ORDER BY value"
        );
        self.texts(select).await
    }

    /// The first column of each row.
    pub(super) async fn texts(&self, select: Statement) -> Result<Vec<String>, Error> {
        Ok(self.sql.query(select).await?.iter().map(|row| row.text(0).to_owned()).collect())
    }

    fn meeting(&self, query: &Query) -> Statement {
        let mut all = vec![self.within(query.namespace.as_deref())];
        all.extend(query.not_namespace.iter().map(|namespace| sql!("namespace <> "[namespace])));
        all.extend(query.uid.iter().map(|uid| sql!("uid = "[uid])));
        all.extend(query.names.iter().map(NameTest::condition));
        all.extend(query.labels.iter().map(LabelTest::condition));
        all.extend((!query.phases.is_empty()).then(|| sql!("phase "[one_of(&query.phases)])));
        all.extend(query.started_after.map(|time| sql!("started_at >= "[time.as_second()])));
        all.extend(query.started_before.map(|time| sql!("started_at <= "[time.as_second()])));
        all.extend(query.created_after.map(|time| sql!("created_at >= "[time.as_second()])));
        all.extend(query.finished_before.map(|time| sql!("finished_at <= "[time.as_second()])));
        Statement::joined(all, " AND ")
    }
}
