use super::reference::Reference;

/// The parts of a reference go into a URL as they are.
pub fn image(bytes: &[u8]) -> bool {
    let Some(Reference { host, repository, version }) = Reference::parse(&String::from_utf8_lossy(bytes)) else {
        return false;
    };
    let url = format!("{host}/{repository}/{version}");
    assert!(!url.contains(['?', '#', '%', '@', '\\', ' ']) && !url.contains("//") && !url.contains("/."));
    true
}
