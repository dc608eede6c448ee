use super::id::TrackingId;
use crate::resource::ResourceKey;

/// An id is written as it was read, and names its own object and no other.
pub fn tracking_id(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let Some(id) = TrackingId::parse(&text) else { return false };
    assert_eq!(id.to_string(), text);
    let ResourceKey { group, kind, namespace, name } = &id.key;
    assert!(id.names(&id.key) && !id.names(&ResourceKey::new(group, kind, namespace, &format!("{name}-copy"))));
    assert!(!id.names(&ResourceKey::new(group, kind, &format!("{namespace}-other"), name)));
    true
}
