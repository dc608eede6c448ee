//! Where a PostgreSQL server is, and how it is to be used.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::config::{self, Host};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    pub host: String,
    pub port: u16,
    /// Empty for the one that is named after the user.
    pub database: String,
    pub ssl_mode: SslMode,
    pub connect_timeout: Duration,
    pub max_open: usize,
    pub max_idle: usize,
    pub max_lifetime: Option<Duration>,
    /// Tables that are out of date are then an error.
    pub skips_migration: bool,
}

#[derive(Clone, Default)]
pub struct Login {
    pub user: String,
    pub password: String,
}

/// As libpq's `sslmode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Server {
    pub const DEFAULT_PORT: u16 = 5432;

    pub fn at(host: &str, port: u16, database: &str) -> Self {
        Self {
            host: host.to_owned(),
            port,
            database: database.to_owned(),
            ssl_mode: SslMode::Disable,
            connect_timeout: Duration::from_secs(5),
            max_open: 8,
            max_idle: 4,
            max_lifetime: None,
            skips_migration: false,
        }
    }

    /// Reads `postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE`. An error does not repeat the password.
    pub fn from_url(url: &str) -> Result<(Self, Login), String> {
        const FORM: &str = "expected postgres://USER[:PASSWORD]@HOST[:PORT]/DATABASE[?sslmode=MODE]";
        let (address, options) = url.split_once('?').unwrap_or((url, ""));
        let config = config::Config::from_str(address).ok().filter(|_| address.starts_with("postgres")).ok_or(FORM)?;
        let ([Host::Tcp(host)], Some(user)) = (config.get_hosts(), config.get_user()) else { return Err(FORM.into()) };
        let port = config.get_ports().first().copied().unwrap_or(Self::DEFAULT_PORT);
        let mut server = Self { ssl_mode: SslMode::Prefer, ..Self::at(host, port, config.get_dbname().unwrap_or("")) };
        for option in options.split('&').filter(|option| !option.is_empty()) {
            let mode = option.strip_prefix("sslmode=").ok_or("the only option that the URL may have is sslmode")?;
            server.ssl_mode = percent_decode_str(mode).decode_utf8_lossy().parse()?;
        }
        let password = String::from_utf8_lossy(config.get_password().unwrap_or_default()).into_owned();
        Ok((server, Login { user: user.to_owned(), password }))
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgreSQL at {}:{}", self.host, self.port)
    }
}

impl SslMode {
    pub(super) fn negotiation(self) -> config::SslMode {
        match self {
            Self::Disable => config::SslMode::Disable,
            Self::Prefer => config::SslMode::Prefer,
            Self::Require | Self::VerifyCa | Self::VerifyFull => config::SslMode::Require,
        }
    }
}

impl FromStr for SslMode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "disable" => Ok(Self::Disable),
            "allow" | "prefer" => Ok(Self::Prefer),
            "require" => Ok(Self::Require),
            "verify-ca" => Ok(Self::VerifyCa),
            "verify-full" => Ok(Self::VerifyFull),
            _ => Err(format!("{text:?} is not one of disable, allow, prefer, require, verify-ca, verify-full")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_the_server_and_the_login() {
        let (server, login) = Server::from_url("postgresql://me:p%40ss@db.test:6432/argo?sslmode=verify-ca").unwrap();
        assert_eq!(server, Server { ssl_mode: SslMode::VerifyCa, ..Server::at("db.test", 6432, "argo") });
        assert_eq!((&*login.user, &*login.password), ("me", "p@ss"));
        for url in ["mysql://me:secret@db/argo", "postgres://db/argo", "postgres://me:secret@db/argo?password=secret"] {
            assert!(!Server::from_url(url).map(drop).unwrap_err().contains("secret"));
        }
    }
}
