//! A real PostgreSQL on loopback, for one test. The cluster tests use this file too.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub(crate) const HOST: &str = "127.0.0.1";
pub(crate) const DATABASE: &str = "postgres";
pub(crate) const USER: &str = "tiphys";
pub(crate) const PASSWORD: &str = "only for tests";

/// Only keeps a broken server from hanging the tests.
const PATIENCE: Duration = Duration::from_secs(120);

/// It ends when it is dropped.
pub(crate) struct PostgresServer {
    pub(crate) port: u16,
    folder: TempDir,
    process: Option<Child>,
}

impl PostgresServer {
    pub(crate) fn start() -> Self {
        let port = TcpListener::bind((HOST, 0)).and_then(|free| free.local_addr()).expect("a port is free").port();
        let mut server = Self { port, folder: tempfile::tempdir().expect("a temporary folder"), process: None };
        fs::write(server.path("password"), PASSWORD).expect("the folder is writable");
        let mut initdb = server.program("initdb");
        initdb.args(["--pgdata=data", "--pwfile=password", "--auth=scram-sha-256", "--username", USER]);
        let made = initdb.args(["--no-sync", "--locale=C", "--encoding=UTF8"]).output().expect("initdb starts");
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        server.resume();
        server
    }

    /// As if it had crashed.
    pub(crate) fn stop(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        Command::new("sh").args(["-c", &format!("kill -QUIT {}", process.id())]).status().expect("sh starts");
        process.wait().expect("the server ends");
    }

    /// Starts it again, with its data and on its port.
    pub(crate) fn resume(&mut self) {
        let mut postgres = self.program("postgres");
        postgres.args(["-D", "data", "-F", "-h", HOST, "-k", "", "-p", &self.port.to_string()]);
        let log = File::create(self.path("log")).expect("the folder is writable");
        self.process = Some(postgres.stdin(Stdio::null()).stderr(log).spawn().expect("postgres starts"));
        let (start, log) = (Instant::now(), || fs::read_to_string(self.path("log")).unwrap_or_default());
        while !log().contains("ready to accept connections") {
            assert!(start.elapsed() < PATIENCE && !log().contains("system is shut down"), "{}", log());
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// What psql prints for these statements: a line a row, with `|` between columns.
    #[track_caller]
    pub(crate) fn sql(&self, statements: &str) -> String {
        fs::write(self.path("input.sql"), statements).expect("the folder is writable");
        let mut psql = self.program("psql");
        psql.args(["-XAtq", "--set=ON_ERROR_STOP=1", "--file=input.sql", &self.url()]);
        let output = psql.output().expect("psql starts");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    pub(crate) fn url(&self) -> String {
        format!("postgres://{USER}:{}@{HOST}:{}/{DATABASE}", PASSWORD.replace(' ', "%20"), self.port)
    }

    /// In the server's folder, whose `data` is the database.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// PostgreSQL refuses to run as root, so it gets a user namespace in which it is somebody else.
    fn program(&self, name: &str) -> Command {
        let usual = || std::env::home_dir().expect("HOME is set").join(".cache/cluster-tools");
        let tools = std::env::var_os("CLUSTER_TOOLS").map_or_else(usual, PathBuf::from);
        let program = tools.join("envs/postgres/bin").join(name);
        assert!(program.exists(), "there is no PostgreSQL: run `scripts/install-test-tools programs`");
        let mut command = Command::new("unshare");
        command.args(["--map-user=65534", "--map-group=65534"]).arg(program).current_dir(self.folder.path());
        command
    }
}

impl Drop for PostgresServer {
    fn drop(&mut self) {
        self.stop();
    }
}
