//! Which collection of the API holds a kind of object, and the addresses within it.

use std::fmt;

use http::StatusCode;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::ResourceError;
use crate::cluster::{Call, Cluster};

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Clone, Debug)]
pub(super) struct Kind {
    pub api_version: String,
    pub name: String,
    plural: String,
    pub is_namespaced: bool,
}

impl Kind {
    /// The kind that a manifest names.
    pub(super) async fn of(cluster: &Cluster, api_version: &str, kind: &str) -> Result<Self, ResourceError> {
        let served = match cluster.call(Call::get(&root(api_version))).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) => Value::Null,
            served => served?,
        };
        Self::find(&served, |resource| resource["kind"] == kind)
            .ok_or_else(|| ResourceError::UnknownKind { kind: kind.into(), api_version: api_version.into() })
    }

    /// The kind that a word stands for, as on kubectl's command line: `po`, `Job`, `jobs.batch` or `job.v1.batch`.
    pub(super) async fn called(cluster: &Cluster, word: &str) -> Result<Self, ResourceError> {
        let (name, qualifier) = word.split_once('.').unwrap_or((word, ""));
        let is_meant = |resource: &Value| {
            let names = ["name", "singularName", "kind"].iter().map(|field| &resource[field]);
            names.chain(items(&resource["shortNames"])).any(|known| text(known).eq_ignore_ascii_case(name))
        };
        if matches!(qualifier, "" | "v1" | "v1.")
            && let Some(kind) = Self::find(&cluster.call(Call::get(&root("v1"))).await?, is_meant)
        {
            return Ok(kind);
        }
        let groups = cluster.call(Call::get("/apis")).await?;
        let mut first_failure = None;
        for api_version in items(&groups["groups"]).flat_map(|group| versions_meant(group, qualifier)) {
            // Asked only once: a group that is down must not hold up the search.
            match cluster.attempt(&Call::get(&root(api_version))).await {
                Ok(served) => {
                    if let Some(kind) = Self::find(&served, is_meant) {
                        return Ok(kind);
                    }
                }
                Err(error) => drop(first_failure.get_or_insert(error)),
            }
        }
        first_failure.inspect(|error| cluster.log(&format!("not every API group could be searched: {error}")));
        Err(ResourceError::UnknownType(word.to_owned()))
    }

    fn find(served: &Value, is_meant: impl Fn(&Value) -> bool) -> Option<Self> {
        let is_subresource = |resource: &Value| text(&resource["name"]).contains('/');
        let found = items(&served["resources"]).find(|resource| !is_subresource(resource) && is_meant(resource))?;
        Some(Self {
            api_version: text(&served["groupVersion"]).into(),
            name: text(&found["kind"]).into(),
            plural: text(&found["name"]).into(),
            is_namespaced: found["namespaced"] == true,
        })
    }

    /// The path of the objects of one namespace, or of all.
    pub(super) fn collection(&self, namespace: Option<&str>) -> String {
        let scope = namespace.filter(|_| self.is_namespaced).map(|name| format!("/namespaces/{}", escaped(name)));
        format!("{}{}/{}", root(&self.api_version), scope.unwrap_or_default(), self.plural)
    }
}

/// A group's versions that fit what follows a type's name, the preferred one first.
fn versions_meant<'a>(group: &'a Value, qualifier: &'a str) -> impl Iterator<Item = &'a str> {
    let name = text(&group["name"]);
    let fits = move |version: &&Value| {
        let is_exact = qualifier.split_once('.') == Some((text(&version["version"]), name));
        is_exact
            || qualifier.is_empty()
            || name.strip_prefix(qualifier).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let preferred = &group["preferredVersion"];
    let others = items(&group["versions"]).filter(move |version| *version != preferred);
    std::iter::once(preferred).chain(others).filter(fits).map(|version| text(&version["groupVersion"]))
}

/// The place of one object, which need not exist.
#[derive(Clone, Debug)]
pub(super) struct Address {
    pub kind: Kind,
    pub namespace: String,
    /// Empty until the server has generated it.
    pub name: String,
}

impl Address {
    pub(super) fn collection(&self) -> String {
        self.kind.collection(Some(&self.namespace))
    }

    pub(super) fn path(&self, subresource: Option<&str>) -> Result<String, ResourceError> {
        // Without a name this would be the collection, all of which a deletion would take.
        if matches!(self.name.as_str(), "" | "." | "..") {
            return Err(ResourceError::Incomplete("name; only create takes generateName"));
        }
        let subresource = subresource.map(|name| format!("/{}", escaped(name))).unwrap_or_default();
        Ok(format!("{}/{}{subresource}", self.collection(), escaped(&self.name)))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.name.to_lowercase(), self.name)
    }
}

/// Adds the parameters that have a value.
pub(super) fn with_query<'a>(path: &str, parameters: impl IntoIterator<Item = (&'a str, Option<&'a str>)>) -> String {
    let present = parameters.into_iter().filter_map(|(name, value)| Some((name, value?)));
    format!("{path}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(present).finish())
}

fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escaped(group), escaped(version)),
        None => format!("/api/{}", escaped(api_version)),
    }
}

fn escaped(segment: &str) -> impl fmt::Display {
    utf8_percent_encode(segment, ESCAPED_IN_PATH)
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
