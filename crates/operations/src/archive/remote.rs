//! The archive, asked of a server.

use std::ops::ControlFlow;

use serde_json::Value;

use super::{NameTest, Outcome, Query, record};
use crate::Filter;
use crate::cluster::Error;
use crate::remote::{Route, Server, take_list, unsupported};
use crate::workflows::Record;

const PLURAL: &str = "archived-workflows";

/// Only by UID or by one name, which is what looking for a workflow takes.
pub(super) async fn list(server: &Server, query: &Query) -> Outcome<Vec<Value>> {
    let namespace = query.namespace.as_deref();
    match (&query.uid, &query.names[..]) {
        (Some(uid), []) => Ok(Vec::from_iter(get(server, namespace, uid).await?)),
        (None, [NameTest::Exact(name)]) => {
            let route = all(namespace).with("listOptions.fieldSelector", format!("metadata.name={name}"));
            Ok(server.items(route.maybe("listOptions.limit", query.limit)).await?)
        }
        _ => Err(unsupported("this search of the archive")),
    }
}

pub(super) async fn records(
    server: &Server,
    namespace: Option<&str>,
    filter: &Filter,
    most: usize,
) -> Outcome<Vec<Record>> {
    let labels = filter.labels.plain_terms().collect::<Vec<_>>().join(",");
    let route = all(namespace).with("namePrefix", &filter.name_prefix).with("listOptions.labelSelector", labels);
    let mut records = Vec::new();
    let mut keep = |workflow| {
        records.extend(Some(record(workflow)).filter(|record| filter.matches(&record.workflow)));
        if records.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    server.pages(route.paged(), &mut keep).await?;
    records.truncate(most);
    Ok(records)
}

pub(super) async fn get(server: &Server, namespace: Option<&str>, uid: &str) -> Outcome<Option<Value>> {
    match server.get(all(namespace).then(uid)).await {
        Err(Error::Missing(_)) => Ok(None),
        found => Ok(Some(found?)),
    }
}

pub(super) async fn delete(server: &Server, namespace: Option<&str>, uid: &str) -> Outcome<()> {
    Ok(server.delete(all(namespace).then(uid)).await?)
}

/// The values of `key`, or else the keys.
pub(super) async fn labels(server: &Server, namespace: Option<&str>, key: Option<&str>) -> Outcome<Vec<String>> {
    let route = Route::of(&[&format!("{PLURAL}-label-{}", if key.is_some() { "values" } else { "keys" })]);
    let mut reply = server.get(route.maybe("namespace", namespace).maybe("listOptions.labelSelector", key)).await?;
    Ok(take_list(&mut reply, "items").iter().filter_map(Value::as_str).map(str::to_owned).collect())
}

fn all(namespace: Option<&str>) -> Route {
    Route::of(&[PLURAL]).maybe("namespace", namespace)
}
