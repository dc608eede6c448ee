//! A pool of connections to PostgreSQL.

mod schema;
mod server;
mod tls;

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_postgres::Client;

pub use self::schema::Schema;
pub use self::server::{Login, Server, SslMode};
pub use crate::DatabaseError as Error;

/// For one piece of work, with its wait for a connection.
const WORK_TIMEOUT: Duration = Duration::from_secs(120);
/// A peer that has vanished without a word is noticed after so long.
const SILENCE: Duration = Duration::from_secs(30);

/// Asked for each new connection, so that a password can be changed while we run.
type Logins = dyn Fn() -> BoxFuture<'static, Result<Login, String>> + Send + Sync;

/// It connects when it is first used, and again whenever it has to.
#[derive(Clone)]
pub struct Postgres(Arc<Pool>);

struct Pool {
    server: Server,
    logins: Box<Logins>,
    places: Arc<Semaphore>,
    idle: Mutex<Vec<Connection>>,
    /// The names of the schemas that are known to be current.
    prepared: Mutex<BTreeSet<&'static str>>,
}

struct Connection {
    client: Client,
    opened_at: Instant,
    task: AbortHandle,
}

impl Drop for Connection {
    /// The task would wait for ever for the answers of a server that has stopped answering.
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A connection, which goes back to the pool when this is dropped.
pub struct Session {
    connection: Option<Connection>,
    pool: Arc<Pool>,
    _place: OwnedSemaphorePermit,
}

impl Postgres {
    pub fn new(
        server: Server,
        logins: impl Fn() -> BoxFuture<'static, Result<Login, String>> + Send + Sync + 'static,
    ) -> Self {
        let places = Arc::new(Semaphore::new(server.max_open.clamp(1, Semaphore::MAX_PERMITS)));
        let (idle, prepared) = (Mutex::default(), Mutex::default());
        Self(Arc::new(Pool { server, logins: Box::new(logins), places, idle, prepared }))
    }

    pub fn with_login(server: Server, login: Login) -> Self {
        Self::new(server, move || Box::pin(std::future::ready(Ok(login.clone()))))
    }

    /// After [`Error::Unavailable`], what `work` wrote may or may not have taken effect.
    pub async fn run<T, F>(&self, work: impl FnOnce(Session) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let outcome = timeout(WORK_TIMEOUT, async { work(self.session().await?).await }).await;
        let outcome = outcome.unwrap_or_else(|_| Err(self.0.silent_for(WORK_TIMEOUT)));
        if matches!(outcome, Err(Error::Refused(_))) {
            // It may have been replaced by an empty database.
            locked(&self.0.prepared).clear();
        }
        outcome
    }

    async fn session(&self) -> Result<Session, Error> {
        let pool = Arc::clone(&self.0);
        let place = Arc::clone(&pool.places).acquire_owned().await.expect("the semaphore is never closed");
        let connection = match pool.reuse().await {
            Some(connection) => connection,
            None => pool.connect().await?,
        };
        Ok(Session { connection: Some(connection), pool, _place: place })
    }
}

impl Pool {
    /// One that has just answered, so that a restart of the server fails no work that comes after it.
    async fn reuse(&self) -> Option<Connection> {
        let connection = locked(&self.idle).pop()?;
        if self.server.max_lifetime.is_some_and(|most| connection.opened_at.elapsed() > most) {
            return None;
        }
        let answer = timeout(self.server.connect_timeout, connection.client.check_connection()).await;
        matches!(answer, Ok(Ok(()))).then_some(connection)
    }

    async fn connect(&self) -> Result<Connection, Error> {
        let Server { host, port, database, ssl_mode, connect_timeout, .. } = &self.server;
        let failed = |why: String| Error::Unavailable(format!("cannot connect to {}: {why}", self.server));
        let login = (self.logins)().await.map_err(failed)?;
        let mut config = tokio_postgres::Config::new();
        config.host(host).port(*port).user(login.user).password(login.password).application_name("tiphys");
        config.ssl_mode(ssl_mode.negotiation()).keepalives_idle(SILENCE).tcp_user_timeout(SILENCE);
        if !database.is_empty() {
            config.dbname(database);
        }
        let connecting = config.connect(tls::Connector::new(*ssl_mode).map_err(failed)?);
        let connected = timeout(*connect_timeout, connecting).await.map_err(|_| self.silent_for(*connect_timeout))?;
        let (client, traffic) = connected.map_err(|error| failed(describe(&error)))?;
        Ok(Connection { client, opened_at: Instant::now(), task: tokio::spawn(traffic).abort_handle() })
    }

    fn silent_for(&self, time: Duration) -> Error {
        Error::Unavailable(format!("{} did not answer within {} s", self.server, time.as_secs()))
    }
}

impl Deref for Session {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.connection.as_ref().expect("it is taken only on drop").client
    }
}

impl DerefMut for Session {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.connection.as_mut().expect("it is taken only on drop").client
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let mut idle = locked(&self.pool.idle);
        if idle.len() < self.pool.server.max_idle {
            idle.extend(self.connection.take());
        }
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        // The classes of lost connections, deadlocks, exhausted resources, shutdowns and failing disks, and a standby.
        let passes = |code: &str| ["08", "40", "53", "57", "58", "25006"].iter().any(|class| code.starts_with(class));
        match error.code() {
            Some(code) if !passes(code.code()) => Self::Refused(format!("PostgreSQL refuses: {}", describe(&error))),
            _ => Self::Unavailable(format!("PostgreSQL failed: {}", describe(&error))),
        }
    }
}

/// The error itself names only a category.
fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => cause.to_string(),
        (None, None) => error.to_string(),
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
