use super::remote::{Protocol, Remote};

/// What is accepted goes to git as an argument, and into messages.
pub fn artifact_repository(bytes: &[u8]) -> bool {
    let Ok(Remote { url, protocol }) = Remote::parse(&String::from_utf8_lossy(bytes)) else { return false };
    assert!(!url.starts_with(['-', '/', '.']) && !url.starts_with("ext::") && !url.starts_with("file://"));
    assert!(!url.contains('\n'));
    if let Protocol::Http { username, password, .. } = protocol {
        assert!(!username.contains('\n') && !password.contains('\n'));
        let again = Remote::parse(&url).map(|remote| remote.protocol);
        assert!(
            matches!(again, Ok(Protocol::Http { username, password, .. }) if username.is_empty() && password.is_empty())
        );
    }
    true
}
