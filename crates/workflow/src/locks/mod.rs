//! Mutexes, semaphores and `parallelism` across workflows: what they are called, and who gets them.

mod deadlock;
mod status;
mod table;

use std::collections::BTreeSet;
use std::fmt;

use tiphys_api::workflow::{SemaphoreRef, Synchronization};

pub use self::status::{Holdings, holdings, to_status, waits};
pub use self::table::{Claim, Holder, Outsiders, Place, Table};
use crate::names::is_object_name;

/// The width of the columns of Argo's tables, less the prefix that a name has there.
const MAX_DATABASE_NAME_BYTES: usize = 252;

/// How a run says that it waits for a place under the controller's or its namespace's `parallelism`.
pub const POSTPONED: &str = "Workflow processing has been postponed because too many workflows are already running";
/// How a node says that its pod waits for `resourceRateLimit`.
pub const RATE_LIMITED: &str = "resource creation rate-limit reached";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockKind {
    ConfigMap,
    DatabaseSemaphore,
    DatabaseMutex,
    Mutex,
    /// The limit on the running workflows of a namespace or, with none, of the controller.
    Parallelism,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lock {
    pub kind: LockKind,
    pub namespace: String,
    /// For a ConfigMap's semaphore, the ConfigMap's name, a slash and the key.
    pub name: String,
}

/// What a waiter is told of a lock.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Occupancy {
    pub limit: usize,
    /// The first few.
    pub holders: Vec<String>,
    pub is_full: bool,
    /// Why the limit may be out of date, or is not known.
    pub fault: Option<String>,
}

impl Lock {
    /// In order and without repeats, however they were listed.
    pub fn all(wanted: &Synchronization, own_namespace: &str) -> Result<Vec<Self>, String> {
        let mutexes = wanted.all_mutexes().map(|mutex| {
            let kind = if mutex.database { LockKind::DatabaseMutex } else { LockKind::Mutex };
            Ok((kind, &mutex.namespace, mutex.name.clone()))
        });
        let locks = wanted.all_semaphores().map(describe).chain(mutexes).map(|described| {
            let (kind, namespace, name) = described?;
            let namespace = if namespace.is_empty() { own_namespace } else { namespace };
            Self { kind, namespace: namespace.to_owned(), name }.checked()
        });
        Ok(locks.collect::<Result<BTreeSet<_>, String>>()?.into_iter().collect())
    }

    /// The places that a running workflow takes up.
    pub fn parallelism(namespace: &str) -> Vec<Self> {
        let of = |namespace: &str| Self { kind: LockKind::Parallelism, namespace: namespace.into(), name: "".into() };
        vec![of(""), of(namespace)]
    }

    /// From its name in a status. That does not tell a database's mutexes from its semaphores.
    pub fn parse(text: &str, is_mutex: bool) -> Option<Self> {
        let (namespace, rest) = text.split_once('/')?;
        let (kind, name) = match rest.split_once('/')? {
            ("ConfigMap", name) => (LockKind::ConfigMap, name),
            ("Database", name) if is_mutex => (LockKind::DatabaseMutex, name),
            ("Database", name) => (LockKind::DatabaseSemaphore, name),
            ("Mutex", name) => (LockKind::Mutex, name),
            _ => return None,
        };
        Self { kind, namespace: namespace.to_owned(), name: name.to_owned() }.checked().ok()
    }

    pub fn is_mutex(&self) -> bool {
        matches!(self.kind, LockKind::Mutex | LockKind::DatabaseMutex)
    }

    pub fn is_in_database(&self) -> bool {
        matches!(self.kind, LockKind::DatabaseSemaphore | LockKind::DatabaseMutex)
    }

    pub fn is_parallelism(&self) -> bool {
        self.kind == LockKind::Parallelism
    }

    /// The ConfigMap and the key that hold its limit.
    pub fn config_map_key(&self) -> Option<(&str, &str)> {
        self.name.split_once('/').filter(|_| self.kind == LockKind::ConfigMap)
    }

    /// Reads the limit of a ConfigMap's semaphore. `found` is `None` if there is no such ConfigMap.
    pub fn read_limit(&self, found: Option<Option<&str>>) -> Result<usize, String> {
        let (name, key) = self.config_map_key().unwrap_or_default();
        let config_map = format!("ConfigMap '{name}' in namespace {}", self.namespace);
        let value = found.ok_or_else(|| format!("semaphore key '{key}': {config_map} does not exist"))?;
        let value = value.ok_or_else(|| format!("semaphore: {config_map} does not have the key '{key}'"))?;
        // The value is not shown: a workflow may name any ConfigMap, also one that its owner may not read.
        value.trim().parse().map_err(|_| format!("semaphore: key '{key}' of {config_map} must be a whole number"))
    }

    /// The names come from tags, and go into URLs, a database and names that must be read back.
    pub fn checked(self) -> Result<Self, String> {
        let is_bad_config_map = |(name, key): (&str, &str)| {
            !is_object_name(&self.namespace) || !is_object_name(name) || key.is_empty() || key.contains('/')
        };
        let problem = if self.name.is_empty() {
            "it has no name"
        } else if self.namespace.is_empty() || self.namespace.contains('/') {
            "its namespace is empty or has a slash"
        } else if self.config_map_key().is_some_and(is_bad_config_map) {
            "no ConfigMap can have that namespace, name and key"
        } else if self.is_in_database() && self.namespace.len() + self.name.len() >= MAX_DATABASE_NAME_BYTES {
            "its name is too long for the database"
        } else if self.namespace.chars().chain(self.name.chars()).any(char::is_control) {
            "its name has a control character"
        } else {
            return Ok(self);
        };
        Err(format!("invalid lock {:?}: {problem}", self.to_string()))
    }
}

fn describe(semaphore: &SemaphoreRef) -> Result<(LockKind, &String, String), String> {
    match (&semaphore.config_map_key_ref, &semaphore.database) {
        (Some(from), None) => Ok((LockKind::ConfigMap, &semaphore.namespace, format!("{}/{}", from.name, from.key))),
        (None, Some(from)) => Ok((LockKind::DatabaseSemaphore, &semaphore.namespace, from.key.clone())),
        _ => Err("a semaphore needs either configMapKeyRef or database".to_owned()),
    }
}

/// As Argo writes it, such as `namespace/Mutex/name` or `namespace/ConfigMap/name/key`.
impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            LockKind::ConfigMap => "ConfigMap",
            LockKind::DatabaseSemaphore | LockKind::DatabaseMutex => "Database",
            LockKind::Mutex => "Mutex",
            LockKind::Parallelism if self.namespace.is_empty() => return f.write_str("the controller's parallelism"),
            LockKind::Parallelism => return write!(f, "the parallelism of namespace {}", self.namespace),
        };
        write!(f, "{}/{kind}/{}", self.namespace, self.name)
    }
}

impl Occupancy {
    /// The message of what waits. It begins as Argo's does, and counts the places that the waiter could take.
    pub fn message(&self, lock: &Lock) -> String {
        match &self.fault {
            _ if lock.is_parallelism() => format!("{POSTPONED}: {lock} is {}", self.limit),
            Some(fault) => format!("Waiting for {lock} lock. Lock status: 0/{} ({fault})", self.limit),
            None => format!("Waiting for {lock} lock. Lock status: 0/{}", self.limit),
        }
    }

    /// The limit and the fault in such a message.
    pub fn read_message(message: &str) -> Option<(usize, Option<&str>)> {
        let (_, status) = message.split_once(". Lock status: ")?;
        let (count, fault) = status.split_once(" (").map_or((status, None), |(it, rest)| (it, rest.strip_suffix(')')));
        Some((count.split_once('/')?.1.parse().ok()?, fault))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tiphys_api::json::Json;

    use super::*;

    fn all(wanted: Value) -> Result<Vec<Lock>, String> {
        Lock::all(&Synchronization::from_json(wanted).unwrap(), "own")
    }

    #[test]
    fn names_are_argos_and_are_read_back() {
        let locks = all(json!({
            "mutexes": [{"name": "a/b"}, {"name": "d", "database": true, "namespace": "all"}, {"name": "a/b"}],
            "semaphores": [{"database": {"key": "d"}}, {"configMapKeyRef": {"name": "c", "key": "k"}}],
        }))
        .unwrap();
        let names: Vec<_> = locks.iter().map(Lock::to_string).collect();
        assert_eq!(names, ["own/ConfigMap/c/k", "own/Database/d", "all/Database/d", "own/Mutex/a/b"]);
        assert!(locks.iter().all(|lock| Lock::parse(&lock.to_string(), lock.is_mutex()).as_ref() == Some(lock)));
    }

    #[test]
    fn a_name_that_could_not_be_used_is_refused() {
        let from = |name: &str, key: &str| json!({"semaphores": [{"configMapKeyRef": {"name": name, "key": key}}]});
        let cases = [
            json!({"mutexes": [{}]}),
            json!({"mutexes": [{"name": "m", "namespace": "a/Mutex"}]}),
            json!({"mutexes": [{"name": "m".repeat(300), "database": true}]}),
            json!({"mutexes": [{"name": "a\0", "database": true}]}),
            from("c?watch=1", "k"),
            from("../secrets/s", "k"),
            from("c", ""),
        ];
        for wanted in cases {
            assert!(all(wanted.clone()).unwrap_err().starts_with("invalid lock"), "{wanted}");
        }
    }
}
