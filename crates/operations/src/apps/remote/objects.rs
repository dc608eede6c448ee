//! An app's manifests and live objects, as a server has them.

use std::collections::BTreeMap;
use std::future::ready;

use futures_util::{StreamExt, TryStreamExt};
use http::Method;
use serde_json::{Value, json};
use tiphys_api::cd::{Application, ResourceStatus};
use tiphys_gitops::actions::{Action, Parameters};
use tiphys_gitops::diff::Diff;
use tiphys_gitops::marks;
use tiphys_gitops::resource::{Resource, ResourceKey};
use tiphys_gitops::tree::Node;

use super::tree::{key_of, text};
use super::{RemoteApp, revisions};
use crate::Error;
use crate::apps::{Lines, LogLine, LogQuery, Manifests, ObjectVerb, Removal, Version};
use crate::remote::{Route, take_list, unsupported};

impl RemoteApp {
    pub(in crate::apps) async fn manifests(&self, app: &Application, version: &Version) -> Result<Manifests, Error> {
        let ask = |route: Route, (position, revision): (Option<usize>, String)| match position {
            Some(position) => route.with("sourcePositions", position).with("revisions", revision),
            None => route.with("revision", revision),
        };
        let mut reply =
            self.server.get(revisions(app, version)?.into_iter().fold(self.route(&["manifests"]), ask)).await?;
        let is_hook = |object: &Value| Resource::new(object).is_ok_and(|object| marks::is_hook(&object));
        let (hooks, objects) = take_list(&mut reply, "manifests").iter().map(embedded).partition(is_hook);
        Ok(Manifests { objects, hooks })
    }

    pub(in crate::apps) async fn differences(&self, version: &Version) -> Result<BTreeMap<ResourceKey, Diff>, Error> {
        let difference = |item: &Value| {
            let [live, predicted] = ["normalizedLiveState", "predictedLiveState"].map(|field| embedded(&item[field]));
            let predicted = if embedded(&item["targetState"]).is_null() { Value::Null } else { predicted };
            let differs = item["modified"] == true || live.is_null() != predicted.is_null();
            differs.then(|| (key_of(item), Diff::between(live, predicted)))
        };
        Ok(self.managed(version).await?.iter().filter_map(difference).collect())
    }

    pub(in crate::apps) async fn live_objects(&self, version: &Version) -> Result<Vec<Value>, Error> {
        Ok(self
            .managed(version)
            .await?
            .iter()
            .map(|it| embedded(&it["liveState"]))
            .filter(|it| !it.is_null())
            .collect())
    }

    /// A server compares only with what the app follows.
    async fn managed(&self, version: &Version) -> Result<Vec<Value>, Error> {
        if version.local.is_some() || !version.revisions.is_empty() {
            return Err(unsupported("a comparison with another revision or a folder"));
        }
        let mut items = self.server.items(self.route(&["managed-resources"])).await?;
        items.retain(|item| item["hook"] != true);
        Ok(items)
    }

    pub(in crate::apps) async fn actions(&self, object: &ResourceStatus) -> Result<Vec<Action>, Error> {
        let route = self.object_route(&["resource", "actions"], &crate::apps::objects::key_of(object), &object.version);
        let mut reply = match self.server.get(route).await {
            // It does not exist, and so is not in the tree.
            Err(crate::cluster::Error::Refused { code: 400, message }) if message.contains("not found as part of") => {
                Value::Null
            }
            reply => reply?,
        };
        Ok(take_list(&mut reply, "actions").iter().map(|action| Action::from_json("", action)).collect())
    }

    pub(in crate::apps) async fn run_action(
        &self,
        object: &ResourceStatus,
        name: &str,
        parameters: &Parameters,
    ) -> Result<(), Error> {
        let parameters = Value::from_iter(parameters.iter().map(|(name, value)| json!({"name": name, "value": value})));
        let request = json!({
            "group": object.group, "version": object.version, "kind": object.kind, "namespace": object.namespace,
            "resourceName": object.name, "action": name, "resourceActionParameters": parameters,
        });
        self.post(&["resource", "actions", "v2"], request).await.map(drop)
    }

    /// Returns the object, as [`crate::apps::Apps::on_objects`] reports it.
    pub(in crate::apps) async fn on_object(&self, node: &Node, verb: &ObjectVerb) -> Result<Value, Error> {
        let route = self.object_route(&["resource"], &node.key, node.summary.as_ref().map_or("", |it| &it.version));
        let reply = match verb {
            ObjectVerb::Get => self.server.get(route).await?,
            ObjectVerb::Patch(kind, patch) => {
                let route = route.with("patchType", kind.names().1);
                self.server.send(Method::POST, route, &patch.to_string().into()).await?
            }
            ObjectVerb::Delete(removal) => {
                let before = self.server.get(route.clone()).await?;
                let route =
                    route.flag("force", *removal == Removal::Forced).flag("orphan", *removal == Removal::Orphaning);
                self.server.delete(route).await.map(|()| before)?
            }
        };
        Ok(embedded(&reply["manifest"]))
    }

    pub(in crate::apps) async fn logs(&self, query: LogQuery) -> Result<Lines, Error> {
        let key = ResourceKey::new(&query.group, &query.kind, &query.namespace, &query.name);
        let route = self
            .object_route(&["logs"], &key, "")
            .maybe("container", query.container)
            .flag("follow", query.follow)
            .maybe("tailLines", query.tail)
            .maybe("sinceTime.seconds", query.since.map(jiff::Timestamp::as_second))
            .maybe("untilTime", query.until)
            .flag("previous", query.previous)
            .with("filter", query.filter)
            .flag("matchCase", query.match_case);
        let line = |entry: Value| LogLine {
            pod: text(&entry["podName"]).into(),
            time: text(&entry["timeStampStr"]).parse().unwrap_or_default(),
            text: text(&entry["content"]).to_owned(),
        };
        let entries = self.server.stream(route).await?.try_filter(|entry| ready(entry["last"] != true));
        Ok(entries.map_ok(line).err_into().boxed())
    }

    fn object_route(&self, rest: &[&str], key: &ResourceKey, version: &str) -> Route {
        let route = self.route(rest).with("group", &key.group).with("version", version).with("kind", &key.kind);
        route.with("namespace", &key.namespace).with("resourceName", &key.name)
    }
}

/// The API gives an object as the text of its JSON.
fn embedded(text: &Value) -> Value {
    serde_json::from_str(text.as_str().unwrap_or_default()).unwrap_or_default()
}
