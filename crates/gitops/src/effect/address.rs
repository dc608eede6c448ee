//! Where an object is found in a cluster's API.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Refusal;
use crate::discovery::{ApiResource, split_api_version};
use crate::resource::ResourceKey;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

impl Address {
    /// It fails for a name or namespace that no object can have.
    pub fn new(kind: &ApiResource, key: &ResourceKey) -> Result<Self, Refusal> {
        let namespace = if kind.is_namespaced { segment(key, "namespace", &key.namespace)? } else { String::new() };
        let name = segment(key, "name", &key.name)?;
        Ok(Self {
            api_version: kind.api_version(),
            kind: kind.kind.clone(),
            plural: kind.plural.clone(),
            namespace,
            name,
        })
    }

    pub fn key(&self) -> ResourceKey {
        ResourceKey::new(split_api_version(&self.api_version).0, &self.kind, &self.namespace, &self.name)
    }

    pub fn collection_path(&self) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope = match self.namespace.as_str() {
            "" => String::new(),
            namespace => format!("/namespaces/{}", utf8_percent_encode(namespace, ESCAPED)),
        };
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural)
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.collection_path(), utf8_percent_encode(&self.name, ESCAPED))
    }
}

/// The API server decodes a path before it splits it, so escaping would not keep these from naming something else.
fn segment(key: &ResourceKey, field: &str, text: &str) -> Result<String, Refusal> {
    if text.is_empty() {
        return Err(Refusal::own(format!("{} {:?} has no {field}", key.kind, key.name)));
    }
    if matches!(text, "." | "..") || text.contains(['/', '%']) {
        return Err(Refusal::own(format!("{text:?} cannot be the {field} of a {}", key.kind)));
    }
    Ok(text.to_owned())
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn role(namespace: &str, name: &str) -> Result<String, String> {
        let [group, version, kind, plural] = ["rbac", "v1", "Role", "roles"].map(str::to_owned);
        let kind = ApiResource { group, version, kind, plural, is_namespaced: true, is_watchable: true };
        let address = Address::new(&kind, &ResourceKey::new("rbac", "Role", namespace, name));
        address.map(|address| address.path()).map_err(|refusal| refusal.message)
    }

    #[test]
    fn a_name_stays_one_segment_of_the_path() {
        assert_eq!(role("n", "a:b?c d").unwrap(), "/apis/rbac/v1/namespaces/n/roles/a:b%3Fc%20d");
        assert_eq!(role("n", "a/status").unwrap_err(), r#""a/status" cannot be the name of a Role"#);
        assert_eq!(role("..", "a").unwrap_err(), r#"".." cannot be the namespace of a Role"#);
        assert_eq!(role("", "a").unwrap_err(), r#"Role "a" has no namespace"#);
    }
}
