//! Runs `git` with nothing of the user's configuration, and with no need of a shell.
//!
//! Credentials are files in a private home folder, so they are in no argument, variable or clone.

use std::env;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tiphys_api::workflow::GitArtifact;
use tokio::fs::OpenOptions;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::GitError;
use super::remote::{Protocol, Remote};
use crate::http::MAX_SILENCE;
use crate::store::{Access, FieldError};

pub(super) const MAX_DURATION: Duration = Duration::from_secs(2 * 60 * 60);
/// How much is kept of what git prints, some of which a server dictates.
const MAX_OUTPUT_BYTES: u64 = 2048;
const SSH_KEY: &str = "sshPrivateKeySecret";
/// What git needs to find its parts, its certificates and the way out of the network.
const INHERITED: [&str; 8] = [
    "PATH",
    "GIT_EXEC_PATH",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "https_proxy",
    "HTTPS_PROXY",
];

pub(super) struct Git {
    program: PathBuf,
    variables: Vec<(&'static str, OsString)>,
}

impl Git {
    pub(super) async fn prepare(
        artifact: &GitArtifact,
        remote: &Remote,
        access: &Access,
        home: &Path,
    ) -> Result<Self, GitError> {
        let mut git = Self { program: find("git", access)?, variables: Vec::new() };
        git.variables.extend(INHERITED.into_iter().filter_map(|name| Some((name, access.variable(name)?.into()))));
        // curl reads this one in lower case only.
        git.set(
            "http_proxy",
            access.variable("http_proxy").or_else(|| access.variable("HTTP_PROXY")).unwrap_or_default(),
        );
        let unproxied = access.variable("no_proxy").or_else(|| access.variable("NO_PROXY")).unwrap_or_default();
        git.set("no_proxy", if unproxied == "*" { unproxied } else { format!("localhost,127.0.0.1,::1,{unproxied}") });
        git.set("HOME", home);
        git.set("LC_ALL", "C");
        git.set("GIT_CONFIG_NOSYSTEM", "1");
        git.set("GIT_TERMINAL_PROMPT", "0");
        git.set("GIT_HTTP_LOW_SPEED_LIMIT", "1");
        git.set("GIT_HTTP_LOW_SPEED_TIME", MAX_SILENCE.as_secs().to_string());
        if artifact.insecure_skip_tls {
            git.set("GIT_SSL_NO_VERIFY", "1");
        }
        // Work that goes on in the background would outlive the folder.
        write(&home.join(".gitconfig"), b"[gc]\nauto = 0\n[maintenance]\nauto = false\n", 0o600).await?;
        if let Some(netrc) = netrc(artifact, remote, access)? {
            write(&home.join(".netrc"), netrc.as_bytes(), 0o600).await?;
        }
        // These lists also bind redirects and submodules.
        match access.secret(SSH_KEY, artifact.ssh_private_key_secret.as_ref())? {
            Some(key) => {
                git.set("GIT_SSH", ssh_command(artifact, &key, access, home).await?);
                git.set("GIT_SSH_VARIANT", "ssh");
                git.set("GIT_ALLOW_PROTOCOL", "http:https:git:ssh");
            }
            None if matches!(remote.protocol, Protocol::Ssh) => {
                return Err(FieldError::new(SSH_KEY, "it is required for a repository that is reached by SSH").into());
            }
            None => git.set("GIT_ALLOW_PROTOCOL", "http:https:git"),
        }
        Ok(git)
    }

    fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.variables.push((name, value.into()));
    }

    /// Returns what it printed.
    pub(super) async fn run(&self, folder: &Path, verb: &'static str, arguments: &[&str]) -> Result<String, GitError> {
        let mut child = Command::new(&self.program)
            .arg(verb)
            .args(arguments)
            .current_dir(folder)
            .env_clear()
            .envs(self.variables.iter().cloned())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let (stdout, stderr) = (read_start(child.stdout.take()), read_start(child.stderr.take()));
        let ended = tokio::time::timeout(MAX_DURATION, async { tokio::try_join!(child.wait(), stdout, stderr) });
        match ended.await.map_err(|_| GitError::TimedOut(verb))?? {
            (status, output, _) if status.success() => Ok(output),
            (status, _, reason) if reason.is_empty() => Err(GitError::Failed { verb, reason: status.to_string() }),
            (_, _, reason) if reason.contains("terminal prompts disabled") => {
                let reason = "authentication required, or refused; check usernameSecret and passwordSecret".to_owned();
                Err(GitError::Failed { verb, reason })
            }
            (_, _, reason) => Err(GitError::Failed { verb, reason }),
        }
    }
}

/// The start of a stream as one line. The rest is read too, so that its writer can end.
async fn read_start(stream: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut start = Vec::new();
    if let Some(mut stream) = stream {
        (&mut stream).take(MAX_OUTPUT_BYTES).read_to_end(&mut start).await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
    }
    let text = String::from_utf8_lossy(&start);
    Ok(text.split(char::is_control).map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" "))
}

/// Gives the name and password to the repository's host alone, wherever redirects and submodules lead.
fn netrc(artifact: &GitArtifact, remote: &Remote, access: &Access) -> Result<Option<String>, FieldError> {
    let Protocol::Http { host, username, password } = &remote.protocol else { return Ok(None) };
    let username = access.secret_line("usernameSecret", artifact.username_secret.as_ref())?.unwrap_or(username.clone());
    let password = access.secret_line("passwordSecret", artifact.password_secret.as_ref())?.unwrap_or(password.clone());
    // Quoted only where it must be, since curl before 7.84 takes quotes as part of the word.
    let word = |text: &str| {
        let is_bare = !text.is_empty() && !text.starts_with(['"', '#']) && !text.contains(char::is_whitespace);
        if is_bare { text.to_owned() } else { format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"")) }
    };
    let has_any = !username.is_empty() || !password.is_empty();
    Ok(has_any.then(|| format!("machine {host}\nlogin {}\npassword {}\n", word(&username), word(&password))))
}

/// Writes a configuration of `ssh` that is also the program for `GIT_SSH`: its first line makes the kernel run
/// `ssh -F` on it. Options in `GIT_SSH_COMMAND` would need a shell, and `ssh` takes no notice of `HOME`.
async fn ssh_command(artifact: &GitArtifact, key: &[u8], access: &Access, home: &Path) -> Result<PathBuf, GitError> {
    let (command, key_file) = (home.join("ssh"), home.join("key"));
    // `ssh` refuses a key whose last line has no end.
    write(&key_file, &[key.trim_ascii(), b"\n"].concat(), 0o600).await?;
    let quoted = |path: &str| format!("\"{}\"", path.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"));
    let mut lines = vec![
        format!("#!{} -F", find("ssh", access)?.display()),
        format!("IdentityFile {}", quoted(&key_file.to_string_lossy())),
        format!("ServerAliveInterval {}", MAX_SILENCE.as_secs() / 3),
    ];
    let fixed = ["User git", "IdentitiesOnly yes", "IdentityAgent none", "BatchMode yes", "UpdateHostKeys no"];
    lines.extend(fixed.into_iter().chain(["ConnectTimeout 30", "LogLevel ERROR"]).map(String::from));
    if artifact.insecure_ignore_host_key {
        let unchecked = ["StrictHostKeyChecking no", "UserKnownHostsFile /dev/null", "GlobalKnownHostsFile /dev/null"];
        lines.extend(unchecked.map(String::from));
    } else {
        lines.push("StrictHostKeyChecking yes".into());
        if let Some(files) = access.variable("SSH_KNOWN_HOSTS") {
            lines.push(format!("UserKnownHostsFile {}", files.split(':').map(quoted).collect::<Vec<_>>().join(" ")));
        }
    }
    write(&command, (lines.join("\n") + "\n").as_bytes(), 0o700).await?;
    Ok(command)
}

fn find(program: &'static str, access: &Access) -> Result<PathBuf, GitError> {
    let folders = access.variable("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&folders).map(|folder| folder.join(program));
    candidates.find(|path| path.is_absolute() && path.is_file()).ok_or(GitError::NoProgram(program))
}

async fn write(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path).await?;
    file.write_all(content).await?;
    file.flush().await
}
