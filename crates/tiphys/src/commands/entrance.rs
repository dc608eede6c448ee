//! The flags and variables that name a server: `argo`'s for workflows, and `argocd`'s for the rest.

use std::env;
use std::path::{Path, PathBuf};

use clap::{Args, Command, FromArgMatches};
use tiphys_gitops::repository::Sensitive;
use tiphys_operations::remote::{Contexts, Entrance};
use tiphys_operations::{Code, Error};

use super::flags::Switch;
use crate::display::Hints;
use crate::exit::Failure;

const HEADING: &str = "Through a server";

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = HEADING)]
pub(super) struct ArgoServer {
    /// Go through the server at HOST:PORT, with the token in ARGO_TOKEN [default: $ARGO_SERVER]
    #[arg(short = 's', long, value_name = "ADDRESS", conflicts_with_all = ["kubeconfig", "context", "instanceid"])]
    argo_server: Option<String>,
    /// The path under which it serves
    #[arg(long, env = "ARGO_BASE_HREF", hide_env_values = true, value_name = "PATH")]
    argo_base_href: Option<String>,
    /// Whether it has TLS [default: $ARGO_SECURE, or true]
    #[arg(short = 'e', long, switch())]
    secure: Option<bool>,
    /// Take any certificate [default: $ARGO_INSECURE_SKIP_VERIFY]
    #[arg(short = 'k', long, switch())]
    insecure_skip_verify: Option<bool>,
    /// Add a header to every request
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<Sensitive>,
    #[arg(long, hide = true)]
    token: Option<Sensitive>,
    /// REST is all that is spoken.
    #[arg(long, hide = true, switch())]
    argo_http1: Option<bool>,
}

impl ArgoServer {
    /// A flag for a kubeconfig wins over the variable.
    pub(super) fn entrance(&self, wants_kubeconfig: bool) -> Result<Option<Entrance>, Error> {
        let Some(address) = self.argo_server.clone().or(variable("ARGO_SERVER")).filter(|_| !wants_kubeconfig) else {
            let is_idle =
                self.secure.or(self.insecure_skip_verify).is_none() && self.header.is_empty() && self.token.is_none();
            return is_idle.then_some(None).ok_or_else(|| {
                Code::InvalidArgument.error("the flags for a server need --argo-server or ARGO_SERVER")
            });
        };
        let switch =
            |flag: Option<bool>, name: &str| match (flag, variable(name).map(|text| text.to_lowercase()).as_deref()) {
                (Some(_), _) | (None, None) => Ok(flag),
                (None, Some(text @ ("true" | "false"))) => Ok(Some(text == "true")),
                (None, Some(_)) => Err(Code::InvalidArgument.error(format!("{name} must be true or false"))),
            };
        Ok(Some(Entrance {
            address,
            prefix: self.argo_base_href.clone().unwrap_or_default(),
            is_plaintext: switch(self.secure, "ARGO_SECURE")? == Some(false),
            takes_any_certificate: switch(self.insecure_skip_verify, "ARGO_INSECURE_SKIP_VERIFY")? == Some(true),
            token: self.token.clone().or(variable("ARGO_TOKEN").map(Sensitive::from)).unwrap_or_default(),
            headers: self.header.clone(),
            ..Entrance::default()
        }))
    }

    pub(super) fn hints(&self, hints: Hints) -> Hints {
        hints
            .with("-s", self.argo_server.as_deref())
            .with("--argo-base-href", self.argo_base_href.as_deref().filter(|_| self.argo_server.is_some()))
            .with_switch("--secure=false", self.secure == Some(false))
            .with_switch("-k", self.insecure_skip_verify == Some(true))
    }
}

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = HEADING)]
pub(super) struct ArgoCdServer {
    /// Go through the server at HOST:PORT [default: $ARGOCD_SERVER, or that of `tiphys login`]
    #[arg(long, id = "argocd_server", global = true, value_name = "ADDRESS")]
    server: Option<String>,
    /// The token for it [default: $ARGOCD_AUTH_TOKEN, or that of a login]
    #[arg(long, global = true, value_name = "TOKEN")]
    auth_token: Option<Sensitive>,
    /// Use this login, of `tiphys login` or of `argocd login`
    #[arg(long, global = true, value_name = "NAME", conflicts_with = "argocd_server")]
    argocd_context: Option<String>,
    /// The file of logins, in `argocd`'s format [default: ~/.config/tiphys/config]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The server has no TLS
    #[arg(long, global = true, switch())]
    plaintext: Option<bool>,
    /// Take any certificate
    #[arg(long, global = true, switch())]
    insecure: Option<bool>,
    /// Take only this certificate, or one that it has signed
    #[arg(long, global = true, value_name = "FILE")]
    server_crt: Option<PathBuf>,
    /// Show the server this certificate
    #[arg(long, global = true, value_name = "FILE", requires = "client_crt_key")]
    client_crt: Option<PathBuf>,
    /// Its key
    #[arg(long, global = true, value_name = "FILE", requires = "client_crt")]
    client_crt_key: Option<PathBuf>,
    /// The path under which the server serves
    #[arg(long, global = true, value_name = "PATH")]
    grpc_web_root_path: Option<String>,
    /// Add a header to every request
    #[arg(short = 'H', long, global = true, value_name = "NAME: VALUE")]
    header: Vec<Sensitive>,
    /// REST is all that is spoken, and it passes wherever gRPC-web does.
    #[arg(long, global = true, hide = true, switch())]
    grpc_web: Option<bool>,
}

impl ArgoCdServer {
    pub(super) fn is_given(&self) -> bool {
        self.server.is_some() || self.argocd_context.is_some() || self.auth_token.is_some() || self.config.is_some()
    }

    /// `None` if no server is named, by a flag, a variable or a login.
    pub(super) fn entrance(&self) -> Result<Option<Entrance>, Failure> {
        let Some(flags) = self.with_variables()? else { return Ok(None) };
        let stored = flags.stored_login()?;
        let Some(entrance) = stored.or(flags.server.clone().map(|address| Entrance { address, ..Entrance::default() }))
        else {
            let needless = Failure::Usage("a token needs a server: give --server, or set ARGOCD_SERVER");
            return if self.auth_token.is_some() { Err(needless) } else { Ok(None) };
        };
        flags.applied_to(entrance).map(Some)
    }

    /// For a new login, which takes nothing from an earlier one.
    pub(super) fn entrance_at(&self, address: String) -> Result<Entrance, Failure> {
        let flags = self.with_variables()?.unwrap_or_else(|| self.clone());
        Ok(Entrance { token: Sensitive::default(), ..flags.applied_to(Entrance { address, ..Entrance::default() })? })
    }

    /// The file that logins are written to.
    pub(super) fn contexts(&self) -> Result<Contexts, Failure> {
        Ok(Contexts::read(&self.config.clone().unwrap_or_else(Contexts::own_path))?)
    }

    pub(super) fn hints(&self, hints: Hints) -> Hints {
        hints
            .with("--server", self.server.as_deref())
            .with("--argocd-context", self.argocd_context.as_deref())
            .with("--config", self.config.as_deref().and_then(Path::to_str))
            .with("--server-crt", self.server_crt.as_deref().and_then(Path::to_str))
            .with("--grpc-web-root-path", self.grpc_web_root_path.as_deref())
            .with_switch("--plaintext", self.plaintext == Some(true))
            .with_switch("--insecure", self.insecure == Some(true))
    }

    /// `argocd`'s own file counts only for a server or a context that is asked for by name.
    fn stored_login(&self) -> Result<Option<Entrance>, Failure> {
        let is_named = self.server.is_some() || self.argocd_context.is_some();
        let others =
            (is_named && self.config.is_none()).then(|| Contexts::read(&Contexts::argocd_path())).transpose()?;
        for file in [self.contexts()?].into_iter().chain(others) {
            let name = match (&self.argocd_context, &self.server) {
                (Some(name), _) => Some(name.as_str()).filter(|name| file.has(name)),
                (None, Some(address)) => file.name_for(address),
                (None, None) => file.current(),
            };
            if let Some(name) = name {
                return Ok(file.entrance(name)?);
            }
        }
        match (&self.argocd_context, &self.config) {
            (Some(name), _) => Err(Failure::Invalid(format!("there is no login named {name}"))),
            (None, Some(path)) if !is_named => {
                Err(Failure::Invalid(format!("{} has no current login", path.display())))
            }
            _ => Ok(None),
        }
    }

    fn applied_to(self, stored: Entrance) -> Result<Entrance, Failure> {
        let read = |path: PathBuf| {
            std::fs::read_to_string(&path)
                .map(Sensitive::from)
                .map_err(Failure::trying_to(format!("read {}", path.display())))
        };
        let identity = match self.client_crt.zip(self.client_crt_key) {
            Some((certificate, key)) => Some([read(certificate)?, read(key)?]),
            None => stored.identity,
        };
        Ok(Entrance {
            address: stored.address,
            prefix: self.grpc_web_root_path.unwrap_or(stored.prefix),
            is_plaintext: self.plaintext.unwrap_or(stored.is_plaintext),
            takes_any_certificate: self.insecure.unwrap_or(stored.takes_any_certificate),
            authority: self.server_crt.or(stored.authority),
            identity,
            token: self.auth_token.unwrap_or(stored.token),
            headers: self.header,
        })
    }

    /// A flag wins over `ARGOCD_OPTS`, and that over a variable of its own. `None` if the options say `--core`.
    fn with_variables(&self) -> Result<Option<Self>, Failure> {
        let words = words(&variable("ARGOCD_OPTS").unwrap_or_default());
        if words.iter().any(|word| word == "--core") && !self.is_given() {
            return Ok(None);
        }
        let parsed = Self::augment_args(Command::new("ARGOCD_OPTS").no_binary_name(true))
            .try_get_matches_from(words.iter().filter(|word| *word != "--core"))
            .and_then(|matches| Self::from_arg_matches(&matches));
        let mut own = self.clone();
        let options = match parsed {
            Ok(options) => options,
            // With no server in sight, they are meant for `argocd` alone.
            Err(_)
                if !self.is_given()
                    && variable("ARGOCD_SERVER").is_none()
                    && !words.iter().any(|it| it.starts_with("--server")) =>
            {
                Self::default()
            }
            Err(error) => return Err(Failure::Invalid(format!("ARGOCD_OPTS: {}", error.kind()))),
        };
        if own.server.is_none() && own.argocd_context.is_none() {
            own.argocd_context = options.argocd_context;
            own.server = options.server.or(variable("ARGOCD_SERVER")).filter(|_| own.argocd_context.is_none());
        }
        Ok(Some(Self {
            auth_token: own.auth_token.or(options.auth_token).or(variable("ARGOCD_AUTH_TOKEN").map(Sensitive::from)),
            config: own.config.or(options.config),
            plaintext: own.plaintext.or(options.plaintext),
            insecure: own.insecure.or(options.insecure),
            server_crt: own.server_crt.or(options.server_crt),
            client_crt: own.client_crt.or(options.client_crt),
            client_crt_key: own.client_crt_key.or(options.client_crt_key),
            grpc_web_root_path: own.grpc_web_root_path.or(options.grpc_web_root_path),
            header: [options.header, own.header].concat(),
            ..own
        }))
    }
}

pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Quotes keep spaces in a word.
fn words(text: &str) -> Vec<String> {
    let mut quote = None;
    let words = text.split(|character: char| {
        match quote {
            Some(open) if open == character => quote = None,
            None if matches!(character, '\'' | '"') => quote = Some(character),
            _ => {}
        }
        character.is_whitespace() && quote.is_none()
    });
    words.filter(|word| !word.is_empty()).map(|word| word.replace(['\'', '"'], "")).collect()
}
