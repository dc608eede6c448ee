//! The logins in pull secrets.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::reference::{Reference, canonical_host};

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Login {
    pub(super) user: String,
    pub(super) password: String,
}

/// Logins by the host, and perhaps the path, that each is for.
#[derive(Default)]
pub struct Credentials(Vec<(String, Login)>);

impl Credentials {
    /// Takes the `data` of a Secret in either of Docker's formats.
    pub fn add_secret(&mut self, data: &Value) {
        let file = |key| serde_json::from_slice::<Value>(&STANDARD.decode(data[key].as_str()?).ok()?).ok();
        let entries = file(".dockerconfigjson").map(|file| file["auths"].clone()).or_else(|| file(".dockercfg"));
        let entries = entries.iter().filter_map(Value::as_object).flatten();
        self.0.extend(entries.filter_map(|(scope, entry)| Some((scope.clone(), login(entry)?))));
    }

    /// Those for this image, the most specific first.
    pub(super) fn matching(&self, image: &Reference) -> Vec<&Login> {
        let mut found: Vec<_> = self.0.iter().filter(|(scope, _)| covers(scope, image)).collect();
        found.sort_by_key(|(scope, _)| std::cmp::Reverse(scope.len()));
        found.into_iter().map(|(_, login)| login).collect()
    }
}

fn login(entry: &Value) -> Option<Login> {
    let joined = entry["auth"].as_str().and_then(|auth| String::from_utf8(STANDARD.decode(auth).ok()?).ok());
    let pair = joined.as_deref().and_then(|joined| joined.split_once(':'));
    let (user, password) = pair.or_else(|| entry["username"].as_str().zip(entry["password"].as_str()))?;
    Some(Login { user: user.to_owned(), password: password.to_owned() })
}

/// As the kubelet matches: `*` stands for one part of a host's name, and a path is a prefix.
fn covers(scope: &str, image: &Reference) -> bool {
    let scope = scope.split_once("://").map_or(scope, |(_, rest)| rest).trim_end_matches('/');
    let (host, path) = scope.split_once('/').unwrap_or((scope, ""));
    let (wanted, given) = (canonical_host(host).split('.'), image.host.split('.'));
    wanted.clone().count() == given.clone().count()
        && wanted.zip(given).all(|(wanted, given)| wanted == "*" || wanted == given)
        && (matches!(path, "v1" | "v2") || image.repository.starts_with(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_to_the_registry_that_it_names() {
        let covers = |scope, image| covers(scope, &Reference::parse(image).unwrap());
        assert!(covers("https://index.docker.io/v1/", "alpine") && covers("docker.io", "a/b"));
        assert!(covers("*.r.example/team", "eu.r.example/team/a"));
        assert!(!covers("r.example/team", "r.example/other/a") && !covers("r.example", "r.example:5000/a"));
        assert!(!covers("r.example", "r.example.other/a") && !covers("*.example", "a.b.example/a"));
    }
}
