//! The spellings of a repository's URL.

/// The form in which Argo CD compares URLs: in lower case, without `.git`, and with both spellings of SSH made one.
pub fn normalize_url(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let url = url.strip_suffix(".git").unwrap_or(&url);
    let is_scp_like = url.split_once('@').is_some_and(|(user, rest)| !user.contains(['/', ':']) && !rest.contains('@'));
    match url.strip_prefix("ssh://") {
        Some(rest) => rest.to_owned(),
        None if is_scp_like => url.replacen(':', "/", 1),
        None => url.to_owned(),
    }
}

/// For messages. Over HTTP the user's name is hidden too, since it is often a token.
pub fn without_password(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let authority = rest.split('/').next().unwrap_or_default();
    match authority.rfind('@') {
        Some(end) if scheme != "ssh" || authority[..end].contains(':') => format!("{scheme}://***{}", &rest[end..]),
        _ => url.to_owned(),
    }
}

/// Whether credentials for `prefix` cover `url`, both being normalized. A prefix that stops in the host covers that
/// host alone: `https://example.com` must not reach `https://example.com.evil.test`.
pub(super) fn is_under(url: &str, prefix: &str) -> bool {
    let Some(rest) = url.strip_prefix(prefix) else { return false };
    let after_scheme = prefix.split_once("://").map_or(prefix, |(_, rest)| rest);
    let is_port = |text: &str| text.split('/').next().is_some_and(|port| port.parse::<u16>().is_ok());
    let ends_host = rest.is_empty() || rest.starts_with('/') || rest.strip_prefix(':').is_some_and(is_port);
    after_scheme.is_empty() || after_scheme.contains('/') || ends_host
}
