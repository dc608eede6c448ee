//! Running a resource action on one of an app's live objects.

use std::sync::Mutex;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_cluster::seam::merge_diff;
use tiphys_gitops::actions::{self, Action, Change, Parameters};
use tiphys_gitops::discovery::Discovery;
use tiphys_gitops::effect::{Address, Effect, Verb};
use tiphys_gitops::project::check_resource;
use tiphys_gitops::resource::ResourceKey;

use super::Subject;
use super::error::refused;
use crate::cluster::despite_conflicts;
use crate::{Code, Error};

/// A change that the project permits.
enum Write {
    Patch(Address, Value),
    Create(Address, Value),
}

impl Subject {
    pub fn actions(&self, object: &Value) -> Result<Vec<Action>, Error> {
        actions::list(&self.rules.settings, object, Timestamp::now()).map_err(failed)
    }

    /// Nothing is written unless the project permits every change, and the cluster would accept every new object. If
    /// the object has changed since it was read, the action is run on it as it now is.
    pub async fn run_action(&self, object: &Value, name: &str, parameters: &Parameters) -> Result<(), Error> {
        let discovery = self.discover().await?;
        let unread = Mutex::new(Some(object.clone()));
        let rest = despite_conflicts(async || {
            let current = match unread.lock().ok().and_then(|mut unread| unread.take()) {
                Some(given) => given,
                None => self.read_again(&discovery, object).await?,
            };
            let changes = actions::run(&self.rules.settings, &current, name, parameters, Timestamp::now());
            let mut writes = self.plan(&discovery, &current, changes.map_err(failed)?).await?;
            // Only the first write can be made conditional: after it, to start over would repeat something.
            if let Some(Write::Patch(address, patch)) = writes.first_mut() {
                patch["metadata"]["resourceVersion"] = current["metadata"]["resourceVersion"].clone();
                self.patch(address, patch.take()).await?;
                writes.remove(0);
            }
            Ok(writes)
        });
        for write in rest.await? {
            match write {
                Write::Patch(address, patch) => self.patch(&address, patch).await?,
                Write::Create(address, body) => self.write(&address, Verb::Create, body, false).await?,
            }
        }
        Ok(())
    }

    async fn read_again(&self, discovery: &Discovery, object: &Value) -> Result<Value, Error> {
        let current = self.destination.perform(&Effect::Get(self.place(discovery, object)?)).await.map_err(refused)?;
        let is_same = current["metadata"]["uid"] == object["metadata"]["uid"];
        if is_same { Ok(current) } else { Err(Error::Deleted(ResourceKey::of(object).to_string())) }
    }

    async fn plan(&self, discovery: &Discovery, current: &Value, changes: Vec<Change>) -> Result<Vec<Write>, Error> {
        let mut writes = Vec::new();
        for change in changes {
            match change {
                Change::Become(wanted) => {
                    let address = self.place(discovery, current)?;
                    writes.extend(merge_diff(current, wanted).map(|patch| Write::Patch(address, patch)));
                }
                Change::Create(new) => {
                    let address = self.place(discovery, &new)?;
                    self.write(&address, Verb::Create, new.clone(), true).await?;
                    writes.push(Write::Create(address, new));
                }
            }
        }
        Ok(writes)
    }

    /// Where an object is written, if the app may write there.
    fn place(&self, discovery: &Discovery, object: &Value) -> Result<Address, Error> {
        let mut key = ResourceKey::of(object);
        let api_version = object["apiVersion"].as_str().unwrap_or_default();
        let unserved =
            || Code::InvalidArgument.error(format!("the destination has no kind {} in {api_version}", key.kind));
        let kind = discovery.find(api_version, &key.kind).ok_or_else(unserved)?;
        if key.name.is_empty() {
            object["metadata"]["generateName"].as_str().unwrap_or_default().clone_into(&mut key.name);
        }
        let address = Address::new(kind, &key).map_err(|refusal| Code::InvalidArgument.error(refusal.message))?;
        let forbidden =
            |cause: String| Code::PermissionDenied.error(format!("the app may not manage {address}: {cause}"));
        check_resource(&self.project, &self.cluster, &address.key())
            .map_err(|refusal| forbidden(refusal.to_string()))?;
        if !self.cluster.reaches(&address.namespace) {
            return Err(forbidden("it is outside the namespaces of the cluster's Secret".to_owned()));
        }
        Ok(address)
    }

    /// A kind that has a `status` subresource takes its status only there.
    async fn patch(&self, address: &Address, mut patch: Value) -> Result<(), Error> {
        if let Some(status) = patch.get("status") {
            let version = &patch["metadata"]["resourceVersion"];
            let mut of_status = json!({"status": status});
            if !version.is_null() {
                of_status["metadata"] = json!({"resourceVersion": version});
            }
            match self.destination.patch_status(address, &of_status).await {
                Err(refusal) if refusal.code == 404 => {}
                Err(refusal) => return Err(refused(refusal)),
                Ok(_) => {
                    patch["metadata"].as_object_mut().and_then(|metadata| metadata.remove("resourceVersion"));
                    let is_left = |name: &String, part: &mut Value| match name.as_str() {
                        "metadata" => part.as_object().is_some_and(|metadata| !metadata.is_empty()),
                        name => name != "status",
                    };
                    patch.as_object_mut().into_iter().for_each(|parts| parts.retain(is_left));
                }
            }
        }
        if patch == json!({}) { Ok(()) } else { self.write(address, Verb::MergePatch, patch, false).await }
    }

    async fn write(&self, address: &Address, verb: Verb, body: Value, dry_run: bool) -> Result<(), Error> {
        let write = Effect::Write { address: address.clone(), verb, body, dry_run, strict: false };
        self.destination.perform(&write).await.map(drop).map_err(refused)
    }
}

fn failed(error: actions::Error) -> Error {
    let is_callers = !matches!(error, actions::Error::Script { .. });
    if is_callers { Code::InvalidArgument } else { Code::FailedPrecondition }.error(error.to_string())
}
