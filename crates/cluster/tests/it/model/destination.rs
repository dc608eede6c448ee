//! The API server as the destination of apps: discovery, and the effects of a sync.

use std::rc::Rc;

use serde_json::{Value, json};
use tiphys_cluster::seam::{Address, ApiError, Failure, Kind};
use tiphys_gitops::discovery::Discovery;
use tiphys_gitops::effect::{self, Answer, Effect, Refusal, Verb};

use super::Server;

const SERVED: [Kind; 5] = [Kind::CONFIG_MAP, Kind::POD, Kind::SECRET, Kind::SERVICE_ACCOUNT, Kind::APPLICATION];

pub(super) fn kind_named(name: &str) -> Kind {
    *SERVED.iter().find(|kind| kind.name == name).unwrap()
}

pub(super) fn address_of(address: &effect::Address) -> Address {
    kind_named(&address.kind).at(&address.namespace, &address.name)
}

pub(super) fn discovery() -> Discovery {
    let mut discovery = Discovery::default();
    SERVED.iter().for_each(|kind| discovery.add_list(&resource_list(kind.api_version)));
    discovery
}

fn resource_list(api_version: &str) -> Value {
    let entry =
        |kind: &Kind| json!({"name": kind.plural, "kind": kind.name, "namespaced": true, "verbs": ["list", "watch"]});
    let resources: Vec<_> = SERVED.iter().filter(|kind| kind.api_version == api_version).map(entry).collect();
    json!({"groupVersion": api_version, "resources": resources})
}

impl Server {
    pub(super) fn perform(&mut self, effect: Effect) -> Answer {
        let (address, outcome) = match effect {
            Effect::Discover { api_version } => return Ok(resource_list(&api_version)),
            Effect::Write { dry_run: true, body, .. } => return Ok(body),
            Effect::Get(address) => (address_of(&address), self.existing(&address_of(&address))),
            Effect::Write { address, verb, body, .. } => {
                (address_of(&address), self.take_write(&address_of(&address), verb, body))
            }
            Effect::Delete { address, proof, version, propagation } => {
                let options = effect::delete_options(&proof, version.as_deref(), propagation);
                (address_of(&address), self.ask_to_delete(&address_of(&address), &options["preconditions"]))
            }
        };
        let mut object = Rc::unwrap_or_clone(outcome.map_err(refusal)?);
        (object["apiVersion"], object["kind"]) = (address.kind.api_version.into(), address.kind.name.into());
        Ok(object)
    }

    fn take_write(&mut self, address: &Address, verb: Verb, mut body: Value) -> Result<Rc<Value>, ApiError> {
        match verb {
            Verb::Create => {
                if address.kind == Kind::POD {
                    body["status"] = json!({"phase": "Pending"});
                }
                self.add(address, body)
            }
            Verb::MergePatch | Verb::StrategicPatch => {
                // The tests' objects have no lists to merge by key, so only the directives differ.
                body.get_mut("metadata")
                    .and_then(Value::as_object_mut)
                    .into_iter()
                    .for_each(|it| it.retain(|key, _| !key.starts_with('$')));
                self.amend(address, &body)
            }
            Verb::Replace | Verb::Apply => unimplemented!("only a real API server is trusted with {verb:?}"),
        }
    }
}

fn refusal(error: ApiError) -> Refusal {
    let (code, reason) = match error.failure {
        Failure::NotFound => (404, "NotFound"),
        Failure::AlreadyExists => (409, "AlreadyExists"),
        Failure::Conflict => (409, "Conflict"),
        Failure::Forbidden | Failure::OverQuota => (403, "Forbidden"),
        Failure::Invalid | Failure::TooLarge => (422, "Invalid"),
        Failure::Unavailable => (0, ""),
    };
    Refusal { code, reason: reason.to_owned(), message: error.message }
}
