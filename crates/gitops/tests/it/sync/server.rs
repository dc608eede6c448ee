//! A small API server: versions, finalizers, preconditions, and kinds that come with their CRDs.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tiphys_gitops::discovery::Discovery;
use tiphys_gitops::effect::{Address, Answer, Effect, Refusal, Verb};
use tiphys_gitops::resource::{Resource, ResourceKey};

const BUILT_IN: [(&str, &str, bool); 9] = [
    ("v1", "ConfigMap", true),
    ("v1", "Namespace", false),
    ("v1", "PersistentVolumeClaim", true),
    ("v1", "Secret", true),
    ("v1", "ServiceAccount", true),
    ("apps/v1", "Deployment", true),
    ("batch/v1", "Job", true),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition", false),
    ("storage.k8s.io/v1", "StorageClass", false),
];

#[derive(Default)]
pub(super) struct Server {
    pub(super) objects: BTreeMap<ResourceKey, Value>,
    /// What has changed, as in `create web`.
    pub(super) log: Vec<String>,
    pub(super) requests: Vec<String>,
    pub(super) is_down: bool,
    resources: BTreeMap<ResourceKey, Resource>,
    version: u64,
}

pub(super) fn refusal(code: u16, message: &str) -> Refusal {
    Refusal { code, reason: String::new(), message: message.to_owned() }
}

/// A JSON merge patch, which serves for the other kinds of patch too on objects as simple as those here.
pub(super) fn merge(base: &mut Value, patch: &Value) {
    let Some(patch) = patch.as_object() else { return *base = patch.clone() };
    if !base.is_object() {
        *base = json!({});
    }
    for (key, value) in patch.iter().filter(|(key, _)| !key.starts_with('$')) {
        match value {
            Value::Null => drop(base.as_object_mut().unwrap().remove(key)),
            _ => merge(&mut base[key], value),
        }
    }
}

fn list(api_version: &str, kind: &str, is_namespaced: bool) -> Value {
    let entry = json!({"kind": kind, "name": format!("{}s", kind.to_lowercase()), "namespaced": is_namespaced});
    json!({"groupVersion": api_version, "resources": [entry]})
}

impl Server {
    pub(super) fn discovery() -> Discovery {
        let mut discovery = Discovery::default();
        BUILT_IN.iter().for_each(|(version, kind, scope)| discovery.add_list(&list(version, kind, *scope)));
        discovery
    }

    pub(super) fn snapshot(&self) -> BTreeMap<ResourceKey, Resource> {
        self.resources.clone()
    }

    pub(super) fn perform(&mut self, effect: &Effect) -> Answer {
        self.requests.push(effect.to_string());
        match effect {
            _ if self.is_down => Err(refusal(0, "connection refused")),
            Effect::Get(address) => self.get(address),
            Effect::Discover { api_version } => {
                let definitions = self.objects.values().map(|object| &object["spec"]);
                let mut serving = definitions.filter(|spec| spec["group"] == api_version.trim_end_matches("/v1"));
                let kind = serving.next().ok_or(refusal(404, "not found"))?["names"]["kind"].as_str().unwrap();
                Ok(list(api_version, kind, true))
            }
            Effect::Write { address, verb, body, dry_run, strict } => {
                let (what, object) = self.admit(address, *verb, body, *strict)?;
                if *dry_run || Ok(&object) == self.get(address).as_ref() {
                    return Ok(object);
                }
                self.log.push(format!("{what} {}", address.name));
                Ok(self.put(object))
            }
            Effect::Delete { address, proof, version, .. } => {
                let mut object = self.get(address)?;
                let metadata = &mut object["metadata"];
                if metadata["uid"] != proof.uid()
                    || version.as_ref().is_some_and(|it| metadata["resourceVersion"] != **it)
                {
                    return Err(refusal(409, "precondition failed"));
                }
                metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
                self.log.push(format!("delete {}", address.name));
                self.put(object);
                self.get(address).or(Ok(json!({"apiVersion": "v1", "kind": "Status"})))
            }
        }
    }

    fn get(&self, address: &Address) -> Answer {
        self.objects.get(&address.key()).cloned().ok_or(refusal(404, "not found"))
    }

    fn admit(&self, address: &Address, verb: Verb, body: &Value, strict: bool) -> Result<(&str, Value), Refusal> {
        if let Some(value) = body["data"]["invalid"].as_str() {
            return Err(refusal(422, &format!("{} is invalid: {value}", address.name)));
        }
        if strict && !body["typo"].is_null() {
            return Err(refusal(400, r#"strict decoding error: unknown field "typo""#));
        }
        let old = match (self.get(address), verb) {
            (Ok(_), Verb::Create) => return Err(refusal(409, "already exists")),
            (Err(_), Verb::Create | Verb::Apply) => return Ok(("create", body.clone())),
            (old, _) => old?,
        };
        let version = &body["metadata"]["resourceVersion"];
        if !version.is_null() && *version != old["metadata"]["resourceVersion"] {
            return Err(refusal(409, "the object has been modified"));
        }
        let mut new =
            if verb == Verb::Replace { json!({"metadata": {"uid": old["metadata"]["uid"]}}) } else { old.clone() };
        merge(&mut new, body);
        if address.kind == "Job" && new["spec"] != old["spec"] {
            return Err(refusal(422, "field is immutable"));
        }
        if new["spec"] != old["spec"] {
            new["metadata"]["generation"] = (old["metadata"]["generation"].as_u64().unwrap_or(0) + 1).into();
        }
        let is_release = body["metadata"]["finalizers"].is_array() && body.as_object().unwrap().len() == 1;
        Ok((if is_release && verb == Verb::MergePatch { "release" } else { "update" }, new))
    }

    /// Stores an object as it is, or lets it go if nothing holds its deletion up.
    pub(super) fn put(&mut self, mut object: Value) -> Value {
        self.version += 1;
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.insert("resourceVersion".into(), self.version.to_string().into());
        metadata.entry("uid").or_insert(format!("uid-{}", self.version).into());
        metadata.entry("generation").or_insert(1.into());
        if object["kind"] == "CustomResourceDefinition" {
            object["status"] = json!({"conditions": [{"type": "Established", "status": "True"}]});
        }
        let resource = Resource::new(&object).unwrap();
        if resource.is_being_deleted() && resource.finalizers().is_empty() {
            self.objects.remove(resource.key());
            self.resources.remove(resource.key());
        } else {
            self.objects.insert(resource.key().clone(), object.clone());
            self.resources.insert(resource.key().clone(), resource);
        }
        object
    }
}
