//! A repository's URL, checked before git sees it.

use percent_encoding::percent_decode_str;
use reqwest::Url;
use tiphys_gitops::repository::{Sensitive, without_password};

use crate::error::{Result, fault};
use crate::web;

pub(super) enum Address {
    /// The URL is without the name and password that it may have had.
    Http {
        url: Url,
        username: Sensitive,
        password: Sensitive,
    },
    Ssh(String),
    /// `git://`, which knows no credentials.
    Daemon(String),
    File(String),
}

impl Address {
    pub(super) fn parse(text: &str, allow_files: bool) -> Result<Self> {
        let unusable = || fault!(Invalid, "{:?} is not the URL of a git repository", without_password(text));
        if text.starts_with('-') || text.contains(char::is_control) {
            return Err(unusable());
        }
        let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_lowercase());
        if scheme.as_deref() == Some("file") || text.starts_with('/') {
            let refused = || fault!(Denied, "{text} is a folder of this machine, which is not allowed in a pod");
            return allow_files.then(|| Self::File(text.to_owned())).ok_or_else(refused);
        }
        web::refuse_dot_segments(text)?;
        let is_host = |host: &str| !host.is_empty() && !host.contains('/');
        match scheme.as_deref() {
            Some("http" | "https") => {
                let mut url = web::parse_url(text)?;
                let decode = |text| Sensitive::from(percent_decode_str(text).decode_utf8_lossy());
                let (username, password) = (decode(url.username()), decode(url.password().unwrap_or_default()));
                url.set_username("").and(url.set_password(None)).map_err(|()| unusable())?;
                Ok(Self::Http { url, username, password })
            }
            Some("ssh") => Ok(Self::Ssh(text.to_owned())),
            Some("git") => Ok(Self::Daemon(text.to_owned())),
            // `name::address` would name a helper program.
            None if text.split_once(':').is_some_and(|(host, path)| is_host(host) && !path.starts_with(':')) => {
                Ok(Self::Ssh(text.to_owned()))
            }
            _ => Err(unusable()),
        }
    }

    pub(super) fn as_str(&self) -> &str {
        match self {
            Self::Http { url, .. } => url.as_str(),
            Self::Ssh(text) | Self::Daemon(text) | Self::File(text) => text,
        }
    }

    /// Equal for two addresses if credentials for one may be shown to the other.
    pub(super) fn server(&self) -> String {
        let text = self.as_str();
        match (self, text.split_once("://")) {
            (Self::Http { url, .. }, _) => url.origin().ascii_serialization(),
            (Self::File(_), _) => String::new(),
            (_, Some((scheme, rest))) => format!("{scheme}://{}", rest.split('/').next().unwrap_or_default()),
            (_, None) => format!("ssh://{}", text.split(':').next().unwrap_or_default()),
        }
    }
}
