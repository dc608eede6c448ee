//! The API server: objects, versions, preconditions, and a log for watches to follow.

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_cluster::seam::{Address, ApiError, Change, Failure, Kind, Object, Request, Selection};

/// etcd's.
const MAX_OBJECT_BYTES: usize = 3 << 19;

pub(crate) struct Entry {
    pub(crate) address: Address,
    pub(crate) old: Option<Rc<Value>>,
    pub(crate) new: Option<Rc<Value>>,
}

/// Sees each object that is to be created, and all that there are.
pub(crate) type Admission = Box<dyn Fn(&Server, &Address, &Value) -> Result<(), ApiError>>;

#[derive(Default)]
pub(crate) struct Server {
    objects: BTreeMap<Address, Rc<Value>>,
    /// The entry at index `n` made version `n + 1`.
    pub(crate) log: Vec<Entry>,
    pub(crate) now: Timestamp,
    pub(crate) admission: Option<Admission>,
    /// A field of a spec that patches lose, as under a CRD that lacks it.
    pub(crate) pruned: Option<&'static str>,
    /// Pod, container and command, for a kubelet to take.
    pub(crate) execs: Vec<(Address, String, Vec<String>)>,
    /// Kept apart, since nothing watches them.
    pub(crate) events: Vec<Value>,
}

impl Server {
    pub(crate) fn serve(&mut self, request: Request) -> Result<Object, ApiError> {
        let json = match request {
            Request::Get(address) => return self.get(&address).map(as_object).ok_or_else(|| not_found(&address)),
            Request::List(selection) => json!({
                "metadata": {"resourceVersion": self.log.len().to_string()},
                "items": self.select(&selection).collect::<Vec<_>>(),
            }),
            Request::Create(address, event) if address.kind == Kind::EVENT => {
                self.events.push(event);
                json!({})
            }
            Request::Create(address, body) => self.create(&address, body)?,
            Request::Patch(address, patch) | Request::PatchStatus(address, patch) => {
                json!({"metadata": self.patch(&address, &patch)?["metadata"]})
            }
            Request::Delete { address, uid, version } => {
                let mut wanted = json!({"uid": uid});
                version.into_iter().for_each(|version| wanted["resourceVersion"] = version.into());
                check(&self.objects.get(&address).ok_or_else(|| not_found(&address))?["metadata"], &wanted)?;
                self.delete(&address);
                json!({})
            }
            Request::Exec { pod, container, command } => {
                self.execs.push((pod, container, command));
                json!({})
            }
            Request::InspectImage(query) if query.image == "known" => json!({"Entrypoint": ["from-the-registry"]}),
            Request::InspectImage(_) => return Err(ApiError::new(Failure::Invalid, "no such image")),
        };
        Ok(as_object(&json))
    }

    pub(crate) fn get(&self, address: &Address) -> Option<&Value> {
        self.objects.get(address).map(Rc::as_ref)
    }

    pub(crate) fn all(&self, kind: Kind) -> Vec<(Address, Rc<Value>)> {
        let of_kind = self.objects.iter().filter(|(address, _)| address.kind == kind);
        of_kind.map(|(address, object)| (address.clone(), Rc::clone(object))).collect()
    }

    pub(crate) fn create(&mut self, address: &Address, mut object: Value) -> Result<Value, ApiError> {
        if self.objects.contains_key(address) {
            return Err(ApiError::new(Failure::AlreadyExists, format!("{address} already exists")));
        }
        self.admission.as_ref().map_or(Ok(()), |admit| admit(self, address, &object))?;
        let (uid, time) = (format!("uid-{}", self.log.len()), format!("{:.0}", self.now));
        let metadata =
            json!({"name": address.name, "namespace": address.namespace, "uid": uid, "creationTimestamp": time});
        merge(&mut object["metadata"], &metadata);
        self.write(address, object)
    }

    pub(crate) fn patch(&mut self, address: &Address, patch: &Value) -> Result<Value, ApiError> {
        let old = self.get(address).ok_or_else(|| not_found(address))?;
        check(&old["metadata"], &patch["metadata"])?;
        let mut new = old.clone();
        merge(&mut new, patch);
        if let Some(field) = self.pruned {
            merge(&mut new, &json!({"spec": {field: null}}));
        }
        if new == *old { Ok(new) } else { self.write(address, new) }
    }

    /// Replaces an object, whatever its version.
    pub(crate) fn write(&mut self, address: &Address, mut object: Value) -> Result<Value, ApiError> {
        if matches!(address.kind, Kind::WORKFLOW | Kind::APPLICATION) && object.to_string().len() > MAX_OBJECT_BYTES {
            return Err(ApiError::of_status(500, "", "etcdserver: request is too large"));
        }
        object["metadata"]["resourceVersion"] = (self.log.len() + 1).to_string().into();
        let metadata = &object["metadata"];
        if !metadata["deletionTimestamp"].is_null() && metadata["finalizers"].get(0).is_none() {
            self.delete(address);
            return Ok(object);
        }
        let new = Rc::new(object.clone());
        let old = self.objects.insert(address.clone(), Rc::clone(&new));
        self.log.push(Entry { address: address.clone(), old, new: Some(new) });
        Ok(object)
    }

    pub(crate) fn delete(&mut self, address: &Address) {
        if let Some(old) = self.objects.remove(address) {
            self.log.push(Entry { address: address.clone(), old: Some(old), new: None });
        }
    }

    /// Deletes one object whose owner is gone, if there is one.
    pub(crate) fn collect_garbage(&mut self) {
        let exists = |uid: &Value| self.objects.values().any(|object| object["metadata"]["uid"] == *uid);
        let is_orphan =
            |object: &Value| object["metadata"]["ownerReferences"].get(0).is_some_and(|it| !exists(&it["uid"]));
        if let Some(address) = self.objects.iter().find(|(_, it)| is_orphan(it)).map(|(address, _)| address.clone()) {
            self.delete(&address);
        }
    }

    /// What a watch begins with.
    pub(super) fn list(&self, selection: &Selection) -> Vec<Change> {
        let objects: Vec<_> = self.select(selection).map(as_object).collect();
        let uids = objects.iter().map(|object| object.uid().to_owned()).collect();
        objects.into_iter().map(Change::Applied).chain([Change::Listed(uids)]).collect()
    }

    /// How a watch sees an entry of the log.
    pub(super) fn change(&self, at: usize, selection: &Selection) -> Option<Change> {
        let Entry { address, old, new } = &self.log[at];
        let selected = |object: &'_ Option<Rc<Value>>| object.clone().filter(|it| selects(selection, address, it));
        if let Some(new) = selected(new) {
            return Some(Change::Applied(as_object(&new)));
        }
        let mut last = as_object(&*selected(old)?);
        last.metadata.resource_version = Some((at + 1).to_string());
        Some(Change::Deleted(last))
    }

    fn select(&self, selection: &Selection) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(|(address, object)| selects(selection, address, object)).map(|(_, it)| it.as_ref())
    }
}

fn selects(selection: &Selection, address: &Address, object: &Value) -> bool {
    let holds = |term: &String| {
        let labels = &object["metadata"]["labels"];
        match (term.split_once("!="), term.split_once('='), term.strip_prefix('!')) {
            (Some((key, value)), ..) => labels[key] != value,
            (_, Some((key, value)), _) => labels[key] == value,
            (.., Some(key)) => labels[key].is_null(),
            _ => !labels[term].is_null(),
        }
    };
    selection.kind == address.kind
        && (selection.namespace.is_empty() || selection.namespace == address.namespace)
        && selection.name.as_ref().is_none_or(|name| *name == address.name)
        && selection.labels.iter().all(holds)
}

pub(super) fn check(metadata: &Value, wanted: &Value) -> Result<(), ApiError> {
    let broken =
        ["resourceVersion", "uid"].into_iter().find(|&key| wanted.get(key).is_some_and(|it| *it != metadata[key]));
    broken.map_or(Ok(()), |key| Err(ApiError::new(Failure::Conflict, format!("the {key} is another"))))
}

/// RFC 7386.
pub(crate) fn merge(base: &mut Value, patch: &Value) {
    let Value::Object(fields) = patch else { return base.clone_from(patch) };
    if !base.is_object() {
        *base = json!({});
    }
    for (key, value) in fields {
        if value.is_null() {
            base.as_object_mut().unwrap().remove(key);
        } else {
            merge(&mut base[key], value);
        }
    }
}

pub(super) fn not_found(address: &Address) -> ApiError {
    ApiError::new(Failure::NotFound, format!("{address} not found"))
}

fn as_object(json: &Value) -> Object {
    Object::parse(&json.to_string()).unwrap()
}
