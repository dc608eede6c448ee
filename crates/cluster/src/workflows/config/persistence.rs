//! The key `persistence`: the archive, and offloading.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;
use tiphys_store::persistence::{LabelTest, Scope};

use super::database::{optional, required, span};
use super::{Config, ConfigError, flag, invalid, object, settings, words};
use crate::seam::{Backing, Database, Depot, Object};

const KEY: &str = "persistence";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Persistence {
    backing: Backing,
    cluster_name: Option<String>,
    pub(in crate::workflows) offloads: bool,
    pub(in crate::workflows) archives: bool,
    selector: Vec<LabelTest>,
    pub(in crate::workflows) archive_ttl: Option<Duration>,
}

impl Persistence {
    /// Only this key of the ConfigMap, so that a fault in another does not hide the archive.
    pub fn read(config_map: &Object) -> Result<Option<Self>, ConfigError> {
        Config::default().persistence(settings(config_map)?.remove(KEY).unwrap_or_default())
    }

    pub(super) fn database(&self) -> Option<&Database> {
        match &self.backing {
            Backing::Postgres(database) => Some(database),
            Backing::Sqlite(_) => None,
        }
    }

    /// For the controller in this namespace.
    pub fn depot(&self, namespace: &str, instance_id: Option<&str>) -> Depot {
        let usual = Scope::default();
        let argo_table = self.database().and_then(|database| database.argo_table.clone());
        let scope = Scope {
            cluster: self.cluster_name.clone().unwrap_or(usual.cluster),
            instance: instance_id.unwrap_or_default().to_owned(),
            argo_table: argo_table.unwrap_or(usual.argo_table),
        };
        Depot { backing: self.backing.clone(), namespace: namespace.to_owned(), scope }
    }

    /// Whether a finished workflow with these labels goes into the archive.
    pub(in crate::workflows) fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        self.archives && self.selector.iter().all(|test| test.admits(labels.get(&test.key).map(String::as_str)))
    }
}

impl Config {
    pub(super) fn persistence(&mut self, mut value: Value) -> Result<Option<Persistence>, ConfigError> {
        let at = |key: &str| format!("{KEY}.{key}");
        let postgres = self.database(KEY, &mut value)?;
        let keys = ["sqlite", "clusterName", "nodeStatusOffLoad", "archive", "archiveLabelSelector", "archiveTTL"];
        let [sqlite, cluster_name, offloads, archives, selector, ttl] = self.fields(KEY, value, keys)?;
        let offloads = flag(&at("nodeStatusOffLoad"), &offloads)? == Some(true);
        let archives = flag(&at("archive"), &archives)? == Some(true);
        let backing = match (postgres, sqlite) {
            (Some(database), Value::Null) => Backing::Postgres(Box::new(database)),
            (None, Value::Null) if !offloads && !archives => return Ok(None),
            (None, Value::Null) => return Err(invalid(KEY, "it names no database: set postgresql or sqlite")),
            (None, sqlite) => Backing::Sqlite(self.sqlite(&at("sqlite"), sqlite)?),
            (Some(_), _) => return Err(invalid(KEY, "it names two databases: set postgresql or sqlite, not both")),
        };
        Ok(Some(Persistence {
            backing,
            cluster_name: optional(&at("clusterName"), cluster_name)?,
            offloads,
            archives,
            selector: self.label_selector(&at("archiveLabelSelector"), selector)?,
            archive_ttl: span(&at("archiveTTL"), ttl)?,
        }))
    }

    fn sqlite(&mut self, path: &str, value: Value) -> Result<PathBuf, ConfigError> {
        let ([file], path) = (self.fields(path, value, ["path"])?, format!("{path}.path"));
        let file = PathBuf::from(required(&path, file)?);
        if file.is_absolute() { Ok(file) } else { Err(invalid(&path, "it must be absolute")) }
    }

    fn label_selector(&mut self, path: &str, value: Value) -> Result<Vec<LabelTest>, ConfigError> {
        let [labels, expressions] = self.fields(path, value, ["matchLabels", "matchExpressions"])?;
        let mut tests = Vec::new();
        for (key, value) in object(&format!("{path}.matchLabels"), labels)? {
            let value = optional(&format!("{path}.matchLabels.{key}"), value)?.unwrap_or_default();
            tests.push(LabelTest { key, one_of: Some(vec![value]), negated: false });
        }
        let path = format!("{path}.matchExpressions");
        let expressions: Option<Vec<_>> = serde_json::from_value(expressions).map_err(|error| invalid(&path, error))?;
        for expression in expressions.into_iter().flatten() {
            let [key, operator, values] = self.fields(&path, expression, ["key", "operator", "values"])?;
            let one_of = Some(words(&path, values)?).filter(|values| !values.is_empty());
            let negated = match (operator.as_str(), &one_of) {
                (Some("In"), Some(_)) | (Some("Exists"), None) => false,
                (Some("NotIn"), Some(_)) | (Some("DoesNotExist"), None) => true,
                _ => {
                    let forms = "In or NotIn with values, or Exists or DoesNotExist without";
                    return Err(invalid(&path, format!("the operator is {operator}, and must be {forms}")));
                }
            };
            tests.push(LabelTest { key: required(&format!("{path}.key"), key)?, one_of, negated });
        }
        Ok(tests)
    }
}

#[cfg(test)]
mod tests {
    use tiphys_api::manifest;
    use tiphys_store::postgres::SslMode;

    use super::*;

    const LOGIN: &str = "userNameSecret: {name: s, key: u}, passwordSecret: {name: s, key: p}";

    fn parse(yaml: &str) -> Result<(Option<Persistence>, Vec<String>), String> {
        let (mut config, value) = (Config::default(), manifest::parse_value(&yaml.replace("LOGIN", LOGIN)).unwrap());
        config.persistence(value).map(|it| (it, config.warnings)).map_err(|error| error.to_string())
    }

    #[test]
    fn the_keys_of_argo_are_read() {
        let yaml =
            "{connectionPool: {maxIdleConns: 100, maxOpenConns: 0, connMaxLifetime: 0s}, nodeStatusOffload: true,
            archive: true, archiveTTL: 7d, clusterName: east, archiveLabelSelector: {matchLabels: {keep: 'true'},
            matchExpressions: [{key: env, operator: NotIn, values: [dev]}]},
            postgresql: {host: 'db:6432', database: argo, tableName: big, ssl: true, sslMode: require, LOGIN}}";
        let (Some(persistence), warnings) = parse(yaml).unwrap() else { panic!("a database is named") };
        assert_eq!((persistence.offloads, warnings), (true, Vec::new()));
        assert_eq!(persistence.archive_ttl, Some(Duration::from_secs(7 * 86400)));
        let Depot { backing: Backing::Postgres(database), scope, .. } = persistence.depot("argo", None) else {
            panic!("it is PostgreSQL")
        };
        assert_eq!((&*scope.cluster, &*scope.argo_table), ("east", "big"));
        let server = database.server;
        assert_eq!((&*server.host, server.port, server.ssl_mode, server.max_idle), ("db", 6432, SslMode::Require, 100));
        let selects = |env: &str| {
            persistence.selects(&[("keep", "true"), ("env", env)].map(|(k, v)| (k.into(), v.into())).into())
        };
        assert!(selects("prod") && !selects("dev") && !persistence.selects(&BTreeMap::new()));
    }

    #[test]
    fn what_cannot_work_is_refused_by_its_path() {
        for (yaml, start) in [
            ("mysql: {host: db}", "persistence.mysql: Tiphys does not support MySQL"),
            ("archive: true", "persistence: it names no database"),
            ("postgresql: {host: db}", "persistence.postgresql.userNameSecret.name: it must be set"),
            ("postgresql: {host: db, port: 70000, LOGIN}", "persistence.postgresql.port: 70000"),
            ("postgresql: {host: db, sslMode: on-demand, LOGIN}", "persistence.postgresql.sslMode: \"on-demand\""),
            ("postgresql: {host: db, awsRDSToken: {enabled: true}}", "persistence.postgresql.awsRDSToken: "),
            ("{sqlite: {path: /a.db}, archiveTTL: 2w}", "persistence.archiveTTL: \"2w\""),
            ("sqlite: {path: a.db}", "persistence.sqlite.path: it must be absolute"),
        ] {
            let error = parse(yaml).unwrap_err();
            assert!(error.starts_with(start), "{error}");
        }
        let (_, warnings) = parse("postgresql: {host: db, sslMode: verify-full, LOGIN}").unwrap();
        assert!(warnings[0].contains("has no effect without ssl: true"), "{warnings:?}");
    }
}
