//! The keys that say how to reach a database, which `persistence` and `synchronization` share.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;
use tiphys_api::duration;
use tiphys_store::postgres::{Server, SslMode};

use super::{Config, ConfigError, Persistence, flag, invalid, text};
use crate::seam::{Database, SecretKey};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

impl Config {
    /// The names of the Secrets with which the controller logs in to its databases.
    pub fn database_secrets(&self) -> BTreeSet<&str> {
        let of_archive = self.persistence.as_ref().and_then(Persistence::database);
        let of_locks = self.commons.database.as_ref().map(|shared| &shared.database);
        of_archive.into_iter().chain(of_locks).flat_map(|it| [&*it.user.name, &*it.password.name]).collect()
    }

    /// Takes those keys out of `fields`.
    pub(in crate::workflows) fn database(
        &mut self,
        path: &str,
        fields: &mut Value,
    ) -> Result<Option<Database>, ConfigError> {
        let at = |key: &str| format!("{path}.{key}");
        let keys = [
            "postgresql",
            "mysql",
            "connectionPool",
            "reconnectionConfig",
            "connectionTimeoutSeconds",
            "skipMigration",
        ];
        let [postgresql, mysql, pool, reconnection, timeout, skips_migration] = keys.map(|key| take(fields, key));
        if !mysql.is_null() {
            return Err(invalid(&at("mysql"), "Tiphys does not support MySQL: use postgresql"));
        }
        if !reconnection.is_null() {
            self.warnings.push(format!("{} has no effect: the controller never gives up", at("reconnectionConfig")));
        }
        if postgresql.is_null() {
            return Ok(None);
        }
        let mut database = self.postgresql(&at("postgresql"), postgresql)?;
        let (server, pool_path) = (&mut database.server, at("connectionPool"));
        let [idle, open, lifetime] =
            self.fields(&pool_path, pool, ["maxIdleConns", "maxOpenConns", "connMaxLifetime"])?;
        server.max_idle = positive(&format!("{pool_path}.maxIdleConns"), &idle)?.unwrap_or(server.max_idle);
        server.max_open = positive(&format!("{pool_path}.maxOpenConns"), &open)?.unwrap_or(server.max_open);
        server.max_lifetime = span(&format!("{pool_path}.connMaxLifetime"), lifetime)?;
        let seconds = positive::<u16>(&at("connectionTimeoutSeconds"), &timeout)?;
        server.connect_timeout = seconds.map_or(server.connect_timeout, |it| Duration::from_secs(it.into()));
        server.skips_migration = flag(&at("skipMigration"), &skips_migration)? == Some(true);
        Ok(Some(database))
    }

    fn postgresql(&mut self, path: &str, mut value: Value) -> Result<Database, ConfigError> {
        let at = |key: &str| format!("{path}.{key}");
        for key in ["azureToken", "awsRDSToken"] {
            if take(&mut take(&mut value, key), "enabled") == true {
                return Err(invalid(&at(key), "logging in with a cloud's token is not built yet: use passwordSecret"));
            }
        }
        let keys = ["host", "port", "database", "tableName", "userNameSecret", "passwordSecret", "ssl", "sslMode"];
        let [host, port, name, table, user, password, ssl, mode] = self.fields(path, value, keys)?;
        let host = required(&at("host"), host)?;
        // Argo passes the host on as it is, so it may bring its own port.
        let with_port = host.split_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (host, usual_port) = with_port.unwrap_or((&host, Server::DEFAULT_PORT));
        let port = positive(&at("port"), &port)?.unwrap_or(usual_port);
        let mut server = Server::at(host, port, &optional(&at("database"), name)?.unwrap_or_default());
        let mode = optional(&at("sslMode"), mode)?.map(|mode| mode.parse()).transpose();
        let mode = mode.map_err(|why: String| invalid(&at("sslMode"), why))?;
        if flag(&at("ssl"), &ssl)? == Some(true) {
            server.ssl_mode = mode.unwrap_or(SslMode::Prefer);
        } else if mode.is_some_and(|mode| mode != SslMode::Disable) {
            self.warnings.push(format!("{} has no effect without ssl: true, so nothing is encrypted", at("sslMode")));
        }
        let (user, password) =
            (self.secret(&at("userNameSecret"), user)?, self.secret(&at("passwordSecret"), password)?);
        Ok(Database { server, user, password, argo_table: optional(&at("tableName"), table)? })
    }

    fn secret(&mut self, path: &str, value: Value) -> Result<SecretKey, ConfigError> {
        let [name, key, _] = self.fields(path, value, ["name", "key", "optional"])?;
        Ok(SecretKey { name: required(&format!("{path}.name"), name)?, key: required(&format!("{path}.key"), key)? })
    }
}

/// In any case of letters, as Argo reads it.
fn take(fields: &mut Value, key: &str) -> Value {
    let Some(fields) = fields.as_object_mut() else { return Value::Null };
    let spelling = fields.keys().find(|given| given.eq_ignore_ascii_case(key)).cloned();
    spelling.and_then(|key| fields.remove(&key)).unwrap_or_default()
}

pub(super) fn optional(path: &str, value: Value) -> Result<Option<String>, ConfigError> {
    if value.is_null() { Ok(None) } else { text(path, value) }
}

pub(super) fn required(path: &str, value: Value) -> Result<String, ConfigError> {
    optional(path, value)?.ok_or_else(|| invalid(path, "it must be set"))
}

/// Zero asks for the default.
pub(super) fn positive<T: TryFrom<u64>>(path: &str, value: &Value) -> Result<Option<T>, ConfigError> {
    if value.is_null() || *value == 0 {
        return Ok(None);
    }
    let number = value.as_u64().and_then(|number| number.try_into().ok());
    number.map(Some).ok_or_else(|| invalid(path, format!("{value} is not a whole number in range")))
}

/// A Go duration, or days such as `30d`. Zero is no limit.
pub(super) fn span(path: &str, value: Value) -> Result<Option<Duration>, ConfigError> {
    let Some(text) = optional(path, value)? else { return Ok(None) };
    let span = match text.strip_suffix('d') {
        Some(days) => days.parse().ok().map(|days: u16| DAY * days.into()),
        None => duration::parse_go(&text).ok().and_then(|span| span.try_into().ok()),
    };
    let span = span.ok_or_else(|| invalid(path, format!("{text:?} is not a length of time such as 90m or 30d")))?;
    Ok(Some(span).filter(|span| !span.is_zero()))
}
