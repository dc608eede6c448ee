//! The API server: objects, versions, preconditions, and a log for watches to follow.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::rc::Rc;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_cluster::seam::{Address, ApiError, Change, Failure, Kind, Object, Request, Selection};

/// etcd's.
const MAX_OBJECT_BYTES: usize = 3 << 19;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Author {
    #[default]
    User,
    /// The kubelet, the executor or the garbage collector.
    Kubernetes,
    /// Another program, which minds its own labels and objects.
    Bystander,
    Fault,
    /// With the number of its term as leader.
    Controller(&'static str, u32),
}

pub(crate) struct Entry {
    pub(crate) address: Address,
    pub(crate) old: Option<Rc<Value>>,
    pub(crate) new: Option<Rc<Value>>,
    pub(crate) author: Author,
    pub(crate) time: Timestamp,
    /// Its author had given the request up, or had died.
    pub(crate) is_unheard: bool,
    /// `new` as controllers get it, which is made once for all of them.
    parsed: Object,
}

/// Something that happened and that the log does not show.
pub(crate) struct Note {
    /// The length of the log at the time.
    pub(crate) at: usize,
    pub(crate) time: Timestamp,
    pub(crate) author: Author,
    pub(crate) what: &'static str,
    pub(crate) detail: String,
}

/// Sees each object that is to be created, and all that there are.
pub(crate) type Admission = Box<dyn Fn(&Server, &Address, &Value) -> Result<(), ApiError>>;

#[derive(Default)]
pub(crate) struct Server {
    objects: BTreeMap<Address, Rc<Value>>,
    /// The entry at index `n` made version `n + 1`.
    pub(crate) log: Vec<Entry>,
    pub(crate) notes: Vec<Note>,
    pub(crate) now: Timestamp,
    /// Of the writes that come next.
    pub(crate) author: Author,
    pub(super) is_unheard: bool,
    pub(crate) admission: Option<Admission>,
    /// A field of a spec that patches lose, as under a CRD that lacks it.
    pub(crate) pruned: Option<&'static str>,
    /// Whether a controller's delete waits for finalizers and the kubelet, which somebody must then play.
    pub(crate) deletes_gradually: bool,
    /// Pod, container and command, for a kubelet to take.
    pub(crate) execs: Vec<(Address, String, Vec<String>)>,
    /// Kept apart, since nothing watches them.
    pub(crate) events: Vec<Value>,
}

impl Server {
    pub(crate) fn new() -> Self {
        Self { now: "2026-01-02T03:04:05Z".parse().unwrap(), ..Self::default() }
    }

    pub(crate) fn acting_as(&mut self, author: Author) -> &mut Self {
        self.author = author;
        self
    }

    pub(crate) fn note(&mut self, author: Author, what: &'static str, detail: impl Display) {
        self.notes.push(Note { at: self.log.len(), time: self.now, author, what, detail: detail.to_string() });
    }

    pub(crate) fn serve(&mut self, request: Request) -> Result<Object, ApiError> {
        let json = match request {
            Request::Get(address) => {
                return self.get(&address).map(|it| self.parsed(it)).ok_or_else(|| not_found(&address));
            }
            Request::List(selection) | Request::Glance(selection) => json!({
                "metadata": {"resourceVersion": self.log.len().to_string()},
                "items": self.select(&selection).collect::<Vec<_>>(),
            }),
            Request::Create(address, event) if address.kind == Kind::EVENT => {
                self.events.push(event);
                json!({})
            }
            Request::Create(address, body) => return self.add(&address, body).map(|it| self.parsed(&it)),
            Request::Patch(address, patch) | Request::PatchStatus(address, patch) => {
                json!({"metadata": self.amend(&address, &patch)?["metadata"]})
            }
            Request::Delete { address, uid, version } => {
                let mut wanted = json!({"uid": uid});
                version.into_iter().for_each(|version| wanted["resourceVersion"] = version.into());
                if self.deletes_gradually {
                    self.ask_to_delete(&address, &wanted)?;
                } else {
                    check(&self.existing(&address)?["metadata"], &wanted)?;
                    self.delete(&address);
                }
                self.get(&address).cloned().unwrap_or_else(|| json!({}))
            }
            Request::Exec { pod, container, command } => {
                self.execs.push((pod, container, command));
                json!({})
            }
            Request::InspectImage(query) if query.image == "known" => json!({"Entrypoint": ["from-the-registry"]}),
            Request::InspectImage(_) => return Err(ApiError::new(Failure::Invalid, "no such image")),
        };
        Ok(Object::parse(&json.to_string()).unwrap())
    }

    pub(crate) fn get(&self, address: &Address) -> Option<&Value> {
        self.objects.get(address).map(Rc::as_ref)
    }

    pub(crate) fn all(&self, kind: Kind) -> Vec<(Address, Rc<Value>)> {
        self.of_kind(kind).map(|(address, object)| (address.clone(), Rc::clone(object))).collect()
    }

    pub(crate) fn create(&mut self, address: &Address, object: Value) -> Result<Value, ApiError> {
        self.add(address, object).map(Rc::unwrap_or_clone)
    }

    pub(crate) fn patch(&mut self, address: &Address, patch: &Value) -> Result<Value, ApiError> {
        self.amend(address, patch).map(Rc::unwrap_or_clone)
    }

    /// As [`Server::create`], without the cost of a copy.
    pub(super) fn add(&mut self, address: &Address, mut object: Value) -> Result<Rc<Value>, ApiError> {
        if self.objects.contains_key(address) {
            return Err(ApiError::new(Failure::AlreadyExists, format!("{address} already exists")));
        }
        self.admission.as_ref().map_or(Ok(()), |admit| admit(self, address, &object))?;
        let (uid, time) = (format!("uid-{}", self.log.len()), format!("{:.0}", self.now));
        let metadata =
            json!({"name": address.name, "namespace": address.namespace, "uid": uid, "creationTimestamp": time});
        merge(&mut object["metadata"], &metadata);
        crate::kubelet::inject(&mut object);
        self.write(address, object)
    }

    /// As [`Server::patch`], without the cost of a copy.
    pub(crate) fn amend(&mut self, address: &Address, patch: &Value) -> Result<Rc<Value>, ApiError> {
        let old = self.existing(address)?;
        check(&old["metadata"], &patch["metadata"])?;
        let mut new = Value::clone(&old);
        merge(&mut new, patch);
        if let Some(field) = self.pruned {
            merge(&mut new, &json!({"spec": {field: null}}));
        }
        if new == *old { Ok(old) } else { self.write(address, new) }
    }

    /// Replaces an object, whatever its version.
    pub(crate) fn write(&mut self, address: &Address, mut object: Value) -> Result<Rc<Value>, ApiError> {
        object["metadata"]["resourceVersion"] = (self.log.len() + 1).to_string().into();
        let text = object.to_string();
        if matches!(address.kind, Kind::WORKFLOW | Kind::APPLICATION) && text.len() > MAX_OBJECT_BYTES {
            return Err(ApiError::of_status(500, "", "etcdserver: request is too large"));
        }
        let (new, parsed) = (Rc::new(object), Object::parse(&text).unwrap());
        if parsed.is_being_deleted() && !is_held(&new) {
            self.delete(address);
        } else {
            let old = self.objects.insert(address.clone(), Rc::clone(&new));
            let (address, new) = (address.clone(), Some(Rc::clone(&new)));
            self.log.push(Entry {
                address,
                old,
                new,
                author: self.author,
                time: self.now,
                is_unheard: self.is_unheard,
                parsed,
            });
        }
        Ok(new)
    }

    pub(crate) fn delete(&mut self, address: &Address) {
        if let Some(old) = self.objects.remove(address) {
            let (address, parsed) = (address.clone(), Object::default());
            self.log.push(Entry {
                address,
                old: Some(old),
                new: None,
                author: self.author,
                time: self.now,
                is_unheard: self.is_unheard,
                parsed,
            });
        }
    }

    /// Unlike [`Server::delete`], it heeds finalizers, and leaves a pod on a node to its kubelet.
    pub(crate) fn ask_to_delete(&mut self, address: &Address, preconditions: &Value) -> Result<Rc<Value>, ApiError> {
        let object = self.existing(address)?;
        check(&object["metadata"], preconditions)?;
        if !is_held(&object) {
            self.delete(address);
            return Ok(object);
        }
        let time = object["metadata"].get("deletionTimestamp").cloned();
        let time = time.unwrap_or_else(|| format!("{:.0}", self.now).into());
        self.amend(address, &json!({"metadata": {"deletionTimestamp": time}}))
    }

    pub(super) fn existing(&self, address: &Address) -> Result<Rc<Value>, ApiError> {
        self.objects.get(address).cloned().ok_or_else(|| not_found(address))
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
        let objects: Vec<_> = self.select(selection).map(|it| self.parsed(it)).collect();
        let uids = objects.iter().map(|object| object.uid().to_owned()).collect();
        objects.into_iter().map(Change::Applied).chain([Change::Listed(uids)]).collect()
    }

    /// How a watch sees an entry of the log.
    pub(super) fn change(&self, at: usize, selection: &Selection) -> Option<Change> {
        let Entry { address, old, new, parsed, .. } = &self.log[at];
        if address.kind != selection.kind {
            return None;
        }
        let selected = |object: &'_ Option<Rc<Value>>| object.clone().filter(|it| selects(selection, address, it));
        if selected(new).is_some() {
            return Some(Change::Applied(parsed.clone()));
        }
        let mut last = self.parsed(&*selected(old)?);
        last.metadata.resource_version = Some((at + 1).to_string());
        Some(Change::Deleted(last))
    }

    fn select(&self, selection: &Selection) -> impl Iterator<Item = &Value> {
        let selected = self.of_kind(selection.kind).filter(|(address, object)| selects(selection, address, object));
        selected.map(|(_, object)| object.as_ref())
    }

    fn of_kind(&self, kind: Kind) -> impl Iterator<Item = (&Address, &Rc<Value>)> {
        self.objects.range(kind.at("", "")..).take_while(move |(address, _)| address.kind == kind)
    }

    fn parsed(&self, stored: &Value) -> Object {
        let version: usize = stored["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap();
        self.log[version - 1].parsed.clone()
    }
}

fn is_held(object: &Value) -> bool {
    let is_on_a_node = object["spec"]["nodeName"].is_string()
        && !matches!(object["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
    is_on_a_node || object["metadata"]["finalizers"].get(0).is_some()
}

fn selects(selection: &Selection, address: &Address, object: &Value) -> bool {
    let holds = |term: &String| {
        let labels = &object["metadata"]["labels"];
        if let Some((key, values)) = term.split_once(" in (") {
            return values.trim_end_matches(')').split(',').any(|value| labels[key] == value);
        }
        match (term.split_once("!="), term.split_once('='), term.strip_prefix('!')) {
            (Some((key, value)), ..) => labels[key] != value,
            (_, Some((key, value)), _) => labels[key] == value,
            (.., Some(key)) => labels[key].is_null(),
            _ => !labels[term].is_null(),
        }
    };
    (selection.namespace.is_empty() || selection.namespace == address.namespace)
        && selection.name.as_ref().is_none_or(|name| *name == address.name)
        && selection.labels.iter().all(holds)
}

fn check(metadata: &Value, wanted: &Value) -> Result<(), ApiError> {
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

fn not_found(address: &Address) -> ApiError {
    ApiError::new(Failure::NotFound, format!("{address} not found"))
}
