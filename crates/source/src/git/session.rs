//! A private home folder from which git reaches one repository, with no need of a shell.
//!
//! Credentials are files in it, so they are in no argument and no mirror, and each is bound to the repository's host.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use reqwest::Url;
use tiphys_gitops::repository::Sensitive;

use super::Git;
use super::address::Address;
use crate::error::{Result, fault};
use crate::machine::{Call, Folder, Machine, Program};
use crate::web::{self, Access};

/// Fetches stay whole packs, which appear at once or not at all, and no work goes on in the background. The alias
/// serves Kustomize where `git submodule`, a shell script, is absent.
const CONFIGURATION: &str = "[gc]\nauto = 0\n[maintenance]\nauto = false\n[fetch]\nunpackLimit = 1\n\
                             [safe]\ndirectory = *\n[http]\nlowSpeedLimit = 1\nlowSpeedTime = 60\n\
                             [alias]\nsubmodule = submodule--helper\n";

pub(crate) struct Session {
    home: Folder,
    pub(super) address: Address,
    variables: Vec<(&'static str, String)>,
    has_own_roots: bool,
    secrets: Vec<String>,
}

/// What proves who we are to a server over HTTP.
pub(crate) enum Login {
    /// Given when the server asks, so that a public repository works with a password that has lapsed.
    Password(Sensitive, Sensitive),
    /// The value of an `Authorization` header, sent with every request.
    Header(Sensitive),
}

impl Login {
    pub(crate) fn into_header(self) -> Sensitive {
        match self {
            Self::Password(username, password) => web::basic(&username, &password),
            Self::Header(header) => header,
        }
    }
}

impl Git {
    pub(crate) async fn session(&self, access: Access<'_>) -> Result<Session> {
        let (machine, repository) = (&self.machine, access.repository);
        let address = Address::parse(&repository.url, machine.options.allow_file_urls)?;
        // The list also binds redirects, and whatever Kustomize asks of git.
        let has_key = !repository.credentials.ssh_private_key.is_empty();
        let optional = [(has_key, ":ssh"), (machine.options.allow_file_urls, ":file")];
        let protocols = optional
            .iter()
            .filter(|(is_allowed, _)| *is_allowed)
            .fold("http:https:git".to_owned(), |all, (_, one)| all + one);
        let fixed = [("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0"), ("GIT_ALLOW_PROTOCOL", &protocols)];
        let variables = fixed.map(|(name, value)| (name, value.to_owned())).into();
        let mut session =
            Session { home: machine.folder()?, address, variables, has_own_roots: false, secrets: Vec::new() };
        let mut configuration = CONFIGURATION.to_owned();
        if let Address::Http { url, .. } = &session.address {
            let url = url.clone();
            configuration += &session.prepare_http(&url, access, self.login(access).await?)?;
        }
        if has_key {
            session.prepare_ssh(machine, access)?;
        }
        session.prepare_proxy(machine, access);
        session.home.write(".gitconfig", configuration)?;
        Ok(session)
    }

    /// Nothing for a repository that is not reached over HTTP, or that has no credentials.
    pub(crate) async fn login(&self, access: Access<'_>) -> Result<Option<Login>> {
        let Address::Http { url, username, password } = Address::parse(&access.repository.url, true)? else {
            return Ok(None);
        };
        let credentials = access.credentials()?;
        let login = if let Some(app) = &credentials.github_app {
            Login::Password("x-access-token".into(), self.github.token(app, &url, access).await?)
        } else if !credentials.bearer_token.is_empty() {
            Login::Header(web::bearer(&credentials.bearer_token))
        } else if !credentials.password.is_empty() {
            // Hosts that take a token as the password still want some name.
            let username = Some(credentials.username.clone()).filter(|name| !name.is_empty());
            Login::Password(username.unwrap_or_else(|| "x-access-token".into()), credentials.password.clone())
        } else if !username.is_empty() || !password.is_empty() {
            Login::Password(username, password)
        } else {
            return Ok(None);
        };
        Ok(Some(if credentials.force_basic_auth { Login::Header(login.into_header()) } else { login }))
    }
}

impl Session {
    /// Prepares git, or a program that calls git.
    pub(crate) fn call(&self, machine: &Machine, program: &Program) -> Call {
        let mut call = machine.call(program, self.home.path());
        call.command.envs(self.variables.iter().map(|(name, value)| (name, value)));
        if self.has_own_roots {
            call.command.env_remove("GIT_SSL_CAINFO");
        }
        self.secrets.iter().for_each(|secret| call.hide(secret, "***"));
        call
    }

    pub(super) fn lacks_ssh_key(&self) -> bool {
        matches!(self.address, Address::Ssh(_)) && self.variables.iter().all(|(name, _)| *name != "GIT_SSH")
    }

    /// Returns the section of git's configuration for the repository's server.
    fn prepare_http(&mut self, url: &Url, access: Access<'_>, login: Option<Login>) -> Result<String> {
        let (credentials, host) = (access.credentials()?, url.host_str().unwrap_or_default());
        let mut section = format!("[http {}]\n", quoted(&url.origin().ascii_serialization())?);
        let mut set = |name: &str, value: &str| quoted(value).map(|value| section.extend([name, " = ", &value, "\n"]));
        match login {
            Some(Login::Header(header)) => {
                set("extraHeader", &format!("Authorization: {}", header.expose()))?;
                self.secrets.extend(header.expose().split_once(' ').map(|(_, token)| token.to_owned()));
            }
            Some(Login::Password(username, password)) => {
                let (login, secret) = (netrc_word(&username)?, netrc_word(&password)?);
                self.home.write(".netrc", format!("machine {host}\nlogin {login}\npassword {secret}\n"))?;
                self.secrets.push(if password.is_empty() { username } else { password }.expose().to_owned());
            }
            None => {}
        }
        if access.repository.insecure {
            set("sslVerify", "false")?;
        } else if let Some(roots) = access.repositories.certificates(host) {
            set("sslCAInfo", &self.home.write("roots.pem", roots)?.to_string_lossy())?;
            self.has_own_roots = true;
        }
        if !credentials.tls_client_certificate.is_empty() {
            for (name, pem) in
                [("sslCert", &credentials.tls_client_certificate), ("sslKey", &credentials.tls_client_key)]
            {
                set(name, &self.home.write(name, pem.expose())?.to_string_lossy())?;
            }
        }
        Ok(section)
    }

    /// Writes a configuration of `ssh` that is also the program for `GIT_SSH`: its first line makes the kernel run
    /// `ssh -F` on it. `ssh` takes no notice of `HOME`, and would otherwise use the keys of this machine's user.
    fn prepare_ssh(&mut self, machine: &Machine, access: Access<'_>) -> Result<()> {
        let key = access.repository.credentials.ssh_private_key.expose().trim();
        if access.repository.proxy.expose().starts_with("socks") {
            return Err(fault!(Unsupported, "SSH through a SOCKS proxy is not supported"));
        }
        let path = |file: PathBuf| quoted(&file.to_string_lossy().replace('%', "%%"));
        // `ssh` refuses a key whose last line has no end.
        let key = path(self.home.write("key", format!("{key}\n").replace("\r\n", "\n"))?)?;
        let hosts = if access.repository.insecure {
            "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nGlobalKnownHostsFile /dev/null".to_owned()
        } else {
            let known = path(self.home.write("known_hosts", access.repositories.known_hosts())?)?;
            format!("StrictHostKeyChecking yes\nUserKnownHostsFile {known}")
        };
        let script = format!(
            "#!{} -F\nIdentityFile {key}\n{hosts}\nUser git\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n\
             UpdateHostKeys no\nConnectTimeout 30\nServerAliveInterval 20\nLogLevel ERROR\n",
            machine.program("ssh")?.path().display()
        );
        let script = self.home.write("ssh", script)?;
        fs::set_permissions(&script, Permissions::from_mode(0o700))?;
        self.variables.extend([("GIT_SSH", lossy(&script)), ("GIT_SSH_VARIANT", "ssh".to_owned())]);
        Ok(())
    }

    fn prepare_proxy(&mut self, machine: &Machine, access: Access<'_>) {
        let (proxy, no_proxy) = (access.repository.proxy.expose(), &access.repository.no_proxy);
        if proxy.is_empty() {
            // curl reads this one in lower case only. And as in Go, the machine's proxy is not for the machine itself.
            let inherited = |names: [&str; 2]| names.iter().find_map(|&name| machine.options.variables.get(name));
            self.variables.extend(inherited(["http_proxy", "HTTP_PROXY"]).map(|proxy| ("http_proxy", lossy(proxy))));
            let direct = inherited(["no_proxy", "NO_PROXY"]).map(lossy).unwrap_or_default();
            let direct = if direct == "*" { direct } else { format!("localhost,127.0.0.1,::1,{direct}") };
            self.variables.push(("no_proxy", direct));
            return;
        }
        self.variables
            .extend(["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, proxy.into())));
        self.variables.extend(["no_proxy", "NO_PROXY"].map(|name| (name, no_proxy.clone())));
        self.secrets.extend(Url::parse(proxy).ok().and_then(|url| url.password().map(str::to_owned)));
    }
}

fn lossy(path: &impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

/// As git, ssh and curl all read it.
fn quoted(text: &str) -> Result<String> {
    if text.contains(char::is_control) {
        return Err(fault!(Invalid, "the repository's credentials contain a control character"));
    }
    Ok(format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"")))
}

/// Quoted only where it must be, since curl before 7.84 takes quotes as part of the word.
fn netrc_word(word: &Sensitive) -> Result<String> {
    let word = word.expose();
    let is_bare = !word.is_empty() && !word.starts_with(['"', '#']) && word.chars().all(|it| it.is_ascii_graphic());
    if is_bare { Ok(word.to_owned()) } else { quoted(word) }
}
