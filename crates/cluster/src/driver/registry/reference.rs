//! Image names, as container runtimes read them.

use std::net::IpAddr;

pub(super) const DOCKER_HUB: &str = "index.docker.io";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Reference {
    /// With its port.
    pub(super) host: String,
    pub(super) repository: String,
    /// A tag or a digest.
    pub(super) version: String,
}

impl Reference {
    pub(super) fn parse(image: &str) -> Option<Self> {
        let (name, digest) = image.split_once('@').map_or((image, None), |(name, digest)| (name, Some(digest)));
        let (host, path) = match name.split_once('/') {
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (canonical_host(host), path),
            _ => (DOCKER_HUB, name),
        };
        let (path, tag) = path.split_once(':').unwrap_or((path, "latest"));
        let version = digest.unwrap_or(tag);
        let is_valid = is_made_of(host, ".-:[]") && is_version(version) && path.split('/').all(is_version);
        let library = if host == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };
        is_valid.then(|| Self { host: host.into(), repository: format!("{library}{path}"), version: version.into() })
    }

    /// Whether it may be reached without TLS, if it has none.
    pub(super) fn is_on_private_network(&self) -> bool {
        let name = self.host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(&*self.host, |it| it.0);
        match name.trim_matches(['[', ']']).parse() {
            Ok(IpAddr::V4(address)) => address.is_loopback() || address.is_private(),
            Ok(IpAddr::V6(address)) => address.is_loopback(),
            Err(_) => matches!(name.rsplit('.').next(), Some("localhost" | "local")),
        }
    }
}

pub(super) fn canonical_host(host: &str) -> &str {
    if matches!(host, "docker.io" | "registry-1.docker.io") { DOCKER_HUB } else { host }
}

/// Whether it is safe as one segment of a path.
pub(super) fn is_version(text: &str) -> bool {
    !text.starts_with('.') && is_made_of(text, "._-:+")
}

fn is_made_of(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_are_on_docker_hub_and_a_digest_wins_over_a_tag() {
        let read = |image| Reference::parse(image).map(|it| format!("{} {} {}", it.host, it.repository, it.version));
        assert_eq!(read("alpine").unwrap(), "index.docker.io library/alpine latest");
        assert_eq!(read("docker.io/a/b:1").unwrap(), "index.docker.io a/b 1");
        assert_eq!(read("localhost:5000/a:1@sha256:ab").unwrap(), "localhost:5000 a sha256:ab");
        assert_eq!([read(""), read("r.example/../a"), read("a?b"), read("b/a:1/2")], [None, None, None, None]);
    }

    #[test]
    fn only_private_networks_may_do_without_tls() {
        let is_private = |host: &str| Reference::parse(&format!("{host}/a")).unwrap().is_on_private_network();
        assert!(
            ["localhost", "127.0.0.1:5000", "10.1.2.3", "[::1]:5000", "r.svc.cluster.local"]
                .into_iter()
                .all(is_private)
        );
        assert!(!["r.example", "localhost.example", "192.0.2.1:5000"].into_iter().any(is_private));
    }
}
