//! Real programs that tests run against.

use std::env;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::step::{Step, secret};

/// The program, if this machine has it. In CI it must.
pub(crate) fn required(name: &str) -> Option<PathBuf> {
    let found = optional(name);
    assert!(found.is_some() || env::var("CI").as_deref() != Ok("true"), "{name} is needed when CI=true");
    found
}

pub(crate) fn optional(name: &str) -> Option<PathBuf> {
    let cache = env::home_dir().map(|home| home.join(".cache/cluster-tools/bin"));
    let path = env::var_os("PATH").unwrap();
    let found = env::split_paths(&path).chain(cache).map(|folder| folder.join(name)).find(|path| path.is_file());
    if found.is_none() {
        eprintln!("skipped: {name} is neither on the PATH nor in ~/.cache/cluster-tools/bin");
    }
    found
}

/// Runs a program in `folder`, and returns what it printed. No argument has a space.
pub(crate) fn run(program: &Path, folder: &Path, arguments: &str) -> String {
    let output = Command::new(program).args(arguments.split(' ')).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{arguments}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// A server on loopback, ended when dropped.
pub(crate) struct Daemon {
    child: Child,
    pub port: u16,
}

impl Daemon {
    pub(crate) async fn start(command: impl Fn(u16) -> Command) -> Self {
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            // If another process takes the port first, the server ends and is started on the next.
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let child = command(port).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            let mut daemon = Self { child, port };
            while daemon.child.try_wait().unwrap().is_none() && Instant::now() < deadline {
                if TcpStream::connect(("127.0.0.1", port)).is_ok() {
                    return daemon;
                }
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            assert!(Instant::now() < deadline, "{:?} does not start", command(port));
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _may_have_ended = self.child.kill();
        self.child.wait().unwrap();
    }
}

pub(crate) struct Minio {
    daemon: Daemon,
    /// Holds `data/` and `certs/`.
    home: Step,
}

impl Minio {
    pub(crate) const USER: &str = "minio-user";
    pub(crate) const PASSWORD: &str = "minio-password";

    pub(crate) async fn start() -> Option<Self> {
        Self::start_in(Step::new()).await
    }

    pub(crate) async fn start_with_tls() -> Option<Self> {
        let home = Step::new().with("certs/CAs/.keep", "");
        let request = "req -x509 -newkey rsa:2048 -nodes -keyout private.key -out public.crt -subj /CN=test \
                       -addext basicConstraints=critical,CA:FALSE -addext subjectAltName=IP:127.0.0.1";
        run(&required("openssl")?, &home.path("certs"), request);
        std::fs::remove_file(home.path("certs/CAs/.keep")).unwrap();
        Self::start_in(home).await
    }

    async fn start_in(home: Step) -> Option<Self> {
        let program = required("minio")?;
        let daemon = Daemon::start(|port| {
            let mut command = Command::new(&program);
            command.args([
                "server",
                "--quiet",
                "--certs-dir",
                "certs",
                "--address",
                &format!("127.0.0.1:{port}"),
                "data",
            ]);
            command.current_dir(home.path("")).env_clear().env("HOME", home.path("")).envs([
                ("MINIO_ROOT_USER", Self::USER),
                ("MINIO_ROOT_PASSWORD", Self::PASSWORD),
                ("MINIO_SITE_REGION", "eu-test-1"),
                ("MINIO_KMS_SECRET_KEY", "test-key:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="),
                ("MINIO_BROWSER", "off"),
                // Or it would ask its makers for news.
                ("MINIO_UPDATE", "off"),
            ]);
            command
        });
        let minio = Self { daemon: daemon.await, home };
        minio.wait_until_ready().await;
        Some(minio)
    }

    /// It listens before it serves.
    async fn wait_until_ready(&self) {
        let scheme = if self.home.path("certs/public.crt").exists() { "https" } else { "http" };
        let url = format!("{scheme}://{}/minio/health/cluster", self.endpoint());
        let ask = json!({"url": url, "insecureSkipVerify": true});
        let (run, ask) = (crate::step::Run::new(), tiphys_api::json::Json::from_json(ask).unwrap());
        let ready = async {
            while run.executor.send_http(&ask).await.phase != Some(tiphys_api::workflow::NodePhase::Succeeded) {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(120), ready).await.unwrap();
    }

    pub(crate) fn endpoint(&self) -> String {
        format!("127.0.0.1:{}", self.daemon.port)
    }

    pub(crate) fn certificate(&self) -> String {
        self.home.read("certs/public.crt")
    }

    /// The `s3` field of an artifact, with no credentials.
    pub(crate) fn place(&self, key: &str) -> Value {
        json!({"endpoint": self.endpoint(), "insecure": true, "bucket": "bucket", "key": key})
    }

    /// The same with all that is needed to write there.
    pub(crate) fn at(&self, key: &str) -> Value {
        let access = json!({
            "accessKeySecret": secret(Self::USER),
            "secretKeySecret": secret(&format!("{}\n", Self::PASSWORD)),
            "createBucketIfNotPresent": {},
        });
        crate::step::with(self.place(key), access)
    }
}
