//! Who a caller is.

/// How the caller has shown it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Login {
    /// The command line with a kubeconfig, or the one user of a server with `--no-auth` or `--local`.
    Unbound,
    #[default]
    Anonymous,
    Kubernetes,
    /// A local account of Argo CD.
    Account,
    /// The token of a project's role.
    Project,
    Sso,
}

impl Login {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unbound => "none",
            Self::Anonymous => "anonymous",
            Self::Kubernetes => "kubernetes",
            Self::Account => "account",
            Self::Project => "project",
            Self::Sso => "sso",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub login: Login,
    pub subject: String,
    pub issuer: String,
    /// For display, the audit log and `initiatedBy`.
    pub name: String,
    pub email: Option<String>,
    pub email_verified: bool,
    pub preferred_username: Option<String>,
    pub groups: Vec<String>,
}

impl Identity {
    pub(super) fn named(login: Login, name: &str) -> Self {
        Self { login, subject: name.to_owned(), name: name.to_owned(), ..Self::default() }
    }
}
