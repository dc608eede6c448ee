use tiphys_gitops::repository::{normalize_url, without_password};

use super::address::Address;
use super::refs::Refs;
use super::{objects, submodules};
use crate::tree::TreePath;

/// What is accepted goes to git as an argument, and into messages.
pub fn git_address(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    normalize_url(&text);
    assert_eq!(without_password(&without_password(&text)), without_password(&text));
    let Ok(address) = Address::parse(&text, false) else { return false };
    assert!(!address.as_str().starts_with(['-', '/']) && !address.as_str().starts_with("file://"));
    assert!(!address.as_str().starts_with("ext::") && !address.as_str().contains('\n'));
    address.server();
    true
}

/// A commit, a folder, a list of refs, `.gitmodules` or a path. No path leads out of the tree.
pub fn git_data(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    objects::root_of(bytes);
    Refs::parse(&text).find(text.lines().last().unwrap_or_default(), "");
    for submodule in submodules::parse(&text) {
        submodules::absolute_url("https://example.com/org/repo.git", &submodule.url);
    }
    if let Ok(path) = TreePath::root().child("a").join(&text) {
        assert!(path.names().all(|name| !matches!(name, "" | "." | "..")));
    }
    let Some(entries) = objects::parse_folder(bytes) else { return false };
    assert!(entries.keys().all(|name| !name.contains('/') && !matches!(&name[..], ".." | ".git")));
    true
}
