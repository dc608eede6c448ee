//! The address of a repository.

use percent_encoding::percent_decode_str;
use reqwest::Url;

use crate::store::FieldError;
use crate::store::access::one_line;

pub(super) struct Remote {
    /// Without a password, so it can be shown, passed to git and left in the clone.
    pub url: String,
    pub protocol: Protocol,
}

pub(super) enum Protocol {
    /// With the name and password that were in the URL.
    Http {
        host: String,
        username: String,
        password: String,
    },
    Ssh,
    Git,
}

impl Remote {
    /// Refuses paths and `helper::address`, which would read this machine's files or run its programs.
    pub(super) fn parse(repo: &str) -> Result<Self, FieldError> {
        let refused = || FieldError::new("git.repo", "it must be an http, https, ssh or git URL, or USER@HOST:PATH");
        if !repo.contains("://") {
            let (login, path) = repo.split_once(':').ok_or_else(refused)?;
            let is_name = |name: &str| {
                name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
                    && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
            };
            // With an `@` in it, the path is more likely the rest of a URL that has a password and lacks its scheme.
            let is_path = !path.starts_with([':', '-']) && !path.contains(|one: char| one == '@' || one.is_control());
            let is_ssh = login.splitn(2, '@').all(is_name) && is_path;
            return if is_ssh { Ok(Self { url: repo.to_owned(), protocol: Protocol::Ssh }) } else { Err(refused()) };
        }
        let mut url = Url::parse(repo).ok().filter(|url| url.query().is_none()).ok_or_else(refused)?;
        let host = url.host_str().filter(|host| !host.starts_with('-')).ok_or_else(refused)?;
        let decoded = |text| one_line("git.repo", &percent_decode_str(text).collect::<Vec<_>>());
        let protocol = match url.scheme() {
            "http" | "https" => Protocol::Http {
                host: host.trim_matches(['[', ']']).to_owned(),
                username: decoded(url.username())?,
                password: decoded(url.password().unwrap_or_default())?,
            },
            "ssh" if !url.username().starts_with('-') => Protocol::Ssh,
            "git" => Protocol::Git,
            _ => return Err(refused()),
        };
        url.set_password(None).map_err(|()| refused())?;
        // Over HTTP the name is often a token.
        if !matches!(protocol, Protocol::Ssh) {
            url.set_username("").map_err(|()| refused())?;
        }
        Ok(Self { url: url.into(), protocol })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_taken_out_of_a_url() {
        let Remote { url, protocol } = Remote::parse("https://me:p%40ss@host.test/a.git").unwrap();
        assert_eq!(url, "https://host.test/a.git");
        assert!(
            matches!(protocol, Protocol::Http { username, password, .. } if username == "me" && password == "p@ss")
        );
        assert_eq!(Remote::parse("ssh://me:pass@host.test:22/a").unwrap().url, "ssh://me@host.test:22/a");
        assert_eq!(Remote::parse("git@host.test:a/b.git").unwrap().url, "git@host.test:a/b.git");
    }

    #[test]
    fn paths_helpers_and_options_are_not_repositories() {
        let paths = ["", "/srv/a.git", "./a:b", "file:///srv/a.git", "me:pass@host.test/a"];
        let others = ["ext::true", "fd::3", "ext::a://b", "--upload-pack=a:b", "-oA=b@h:c", "h:-a", "ssh://-oA=b/c"];
        for repo in paths.into_iter().chain(others) {
            assert!(Remote::parse(repo).is_err(), "{repo}");
        }
    }
}
