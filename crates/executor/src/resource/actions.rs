//! The six actions, as calls to the API server. Each needs the rights that it needs with kubectl.

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::discovery::{Address, Kind, items, text, with_query};
use super::flags::{Action, Options};
use super::plan::Subject;
use super::{ResourceError, three_way, watch};
use crate::cluster::{Call, Cluster, media};

/// How many objects one request for a list asks for.
const PAGE_SIZE: &str = "500";

/// An object as an action left it.
pub(super) struct Touched {
    pub address: Address,
    pub state: Value,
}

pub(super) struct Actor<'a> {
    pub cluster: &'a Cluster,
    pub options: &'a Options,
}

impl Actor<'_> {
    /// Returns the objects that exist afterwards.
    pub(super) async fn act(&self, subject: Subject) -> Result<Vec<Touched>, ResourceError> {
        let (address, body) = match subject {
            Subject::Object(object) => (self.locate(&object).await?, object),
            Subject::Named { kind, name, patch } => (
                Address { kind: Kind::called(self.cluster, &kind).await?, namespace: self.namespace().into(), name },
                patch,
            ),
            Subject::Selected { kind } => {
                let mut found = self.list(Kind::called(self.cluster, &kind).await?).await?;
                if self.options.action == Action::Delete {
                    for Touched { address, .. } in std::mem::take(&mut found) {
                        self.act_on(address, Value::Null).await?;
                    }
                }
                return Ok(found);
            }
        };
        Ok(Vec::from_iter(self.act_on(address, body).await?))
    }

    async fn act_on(&self, mut address: Address, mut body: Value) -> Result<Option<Touched>, ResourceError> {
        let options = self.options;
        if options.save_config || (options.action == Action::Apply && !options.server_side) {
            three_way::stamp(&mut body);
        }
        let (outcome, past_tense) = match options.action {
            Action::Get => (self.get(&address).await.map(Some), "read"),
            Action::Create => (self.create(&address, &body).await.map(Some), "created"),
            Action::Apply => (self.apply(&address, &body).await.map(Some), "applied"),
            Action::Replace => (self.replace(&address, body).await.map(Some), "replaced"),
            Action::Patch => (self.patch(&address, options.patch_type, &body).await.map(Some), "patched"),
            Action::Delete => (self.delete(&address, options.wait).await.map(|()| None), "deleted"),
        };
        let state = match outcome {
            Err(error) if options.ignore_not_found && is(&error, StatusCode::NOT_FOUND) => return Ok(None),
            outcome => outcome?,
        };
        if let Some(name) = state.as_ref().and_then(|state| state["metadata"]["name"].as_str()) {
            address.name = name.to_owned();
        }
        self.cluster.log(&format!("{address} {past_tense}"));
        Ok(state.map(|state| Touched { address, state }))
    }

    fn namespace(&self) -> &str {
        self.options.namespace.as_deref().unwrap_or(self.cluster.namespace())
    }

    async fn locate(&self, object: &Value) -> Result<Address, ResourceError> {
        let kind = Kind::of(self.cluster, text(&object["apiVersion"]), text(&object["kind"])).await?;
        let namespace = match (text(&object["metadata"]["namespace"]), &self.options.namespace) {
            ("", _) => self.namespace(),
            (own, Some(flag)) if own != flag && kind.is_namespaced => {
                return Err(ResourceError::NamespaceMismatch { object: own.into(), flag: flag.clone() });
            }
            (own, _) => own,
        };
        Ok(Address { kind, namespace: namespace.into(), name: text(&object["metadata"]["name"]).into() })
    }

    async fn list(&self, kind: Kind) -> Result<Vec<Touched>, ResourceError> {
        let Options { label_selector, field_selector, all_namespaces, .. } = self.options;
        let collection = kind.collection((!all_namespaces).then(|| self.namespace()));
        let selectors = [("labelSelector", label_selector.as_deref()), ("fieldSelector", field_selector.as_deref())];
        let (mut found, mut next_page) = (Vec::new(), None::<String>);
        loop {
            let path = with_query(
                &collection,
                selectors.into_iter().chain([("limit", Some(PAGE_SIZE)), ("continue", next_page.as_deref())]),
            );
            let page = self.cluster.call(Call::get(&path)).await?;
            for mut state in items(&page["items"]).filter(|item| item.is_object()).cloned() {
                // The items of a list leave these out.
                state["apiVersion"] = kind.api_version.as_str().into();
                state["kind"] = kind.name.as_str().into();
                let [namespace, name] = ["namespace", "name"].map(|field| text(&state["metadata"][field]).to_owned());
                found.push(Touched { address: Address { kind: kind.clone(), namespace, name }, state });
            }
            match text(&page["metadata"]["continue"]) {
                "" => return Ok(found),
                token => next_page = Some(token.to_owned()),
            }
        }
    }

    async fn get(&self, address: &Address) -> Result<Value, ResourceError> {
        Ok(self.cluster.call(Call::get(&address.path(self.options.subresource.as_deref())?)).await?)
    }

    async fn create(&self, address: &Address, object: &Value) -> Result<Value, ResourceError> {
        let path = self.for_writing(&address.collection());
        Ok(self.cluster.call(Call::write(Method::POST, &path, media::JSON, object).at_most_once()).await?)
    }

    async fn patch(&self, address: &Address, media_type: &'static str, patch: &Value) -> Result<Value, ResourceError> {
        let path = self.for_writing(&address.path(self.options.subresource.as_deref())?);
        let call = Call::write(Method::PATCH, &path, media_type, patch);
        // A JSON patch can append to a list.
        Ok(self.cluster.call(if media_type == media::JSON_PATCH { call.at_most_once() } else { call }).await?)
    }

    async fn apply(&self, address: &Address, object: &Value) -> Result<Value, ResourceError> {
        if self.options.server_side {
            return self.patch(address, media::APPLY_PATCH, object).await;
        }
        let live = match self.get(address).await {
            Err(error) if is(&error, StatusCode::NOT_FOUND) => match self.create(address, object).await {
                // A step beside this one applies the same object.
                Err(error) if is(&error, StatusCode::CONFLICT) => self.get(address).await?,
                created => return created,
            },
            live => live?,
        };
        let before = three_way::last_applied(&live);
        if before == three_way::last_applied(object) && three_way::is_within(&before, &live) {
            return Ok(live);
        }
        let patched =
            match self.patch(address, media::STRATEGIC_PATCH, &three_way::strategic_patch(&before, object)).await {
                Err(error) if is(&error, StatusCode::UNSUPPORTED_MEDIA_TYPE) => {
                    self.patch(address, media::MERGE_PATCH, &three_way::merge_patch(&before, object)).await
                }
                patched => patched,
            };
        match patched {
            Err(error) if self.options.force && is(&error, StatusCode::UNPROCESSABLE_ENTITY) => {
                self.recreate(address, object, live).await
            }
            patched => patched,
        }
    }

    /// Puts the old object back if the new one is refused, so that a bad manifest destroys nothing.
    async fn recreate(&self, address: &Address, object: &Value, mut old: Value) -> Result<Value, ResourceError> {
        self.delete(address, true).await?;
        let created = self.create(address, object).await;
        if created.is_err() && !self.options.dry_run {
            old["metadata"]["resourceVersion"] = Value::Null;
            if let Err(error) = self.create(address, &old).await {
                self.cluster.log(&format!("{address} could not be restored: {error}"));
            }
        }
        created
    }

    async fn replace(&self, address: &Address, mut object: Value) -> Result<Value, ResourceError> {
        if self.options.force {
            return match self.delete(address, true).await {
                Err(error) if !is(&error, StatusCode::NOT_FOUND) => Err(error),
                _ => self.create(address, &object).await,
            };
        }
        if text(&object["metadata"]["resourceVersion"]).is_empty() {
            object["metadata"]["resourceVersion"] = self.get(address).await?["metadata"]["resourceVersion"].clone();
        }
        let path = self.for_writing(&address.path(self.options.subresource.as_deref())?);
        Ok(self.cluster.call(Call::write(Method::PUT, &path, media::JSON, &object).at_most_once()).await?)
    }

    async fn delete(&self, address: &Address, wait: bool) -> Result<(), ResourceError> {
        let Options { action, force, grace_period, propagation, dry_run, timeout, .. } = *self.options;
        // As with kubectl, only force skips the grace period altogether.
        let grace_period = match grace_period {
            None if force && action == Action::Delete => Some(0),
            Some(0) if !force => Some(1),
            other => other,
        };
        let dry_runs = Vec::from_iter(dry_run.then_some("All"));
        let how = json!({"propagationPolicy": propagation, "gracePeriodSeconds": grace_period, "dryRun": dry_runs});
        let answer = self.cluster.call(Call::write(Method::DELETE, &address.path(None)?, media::JSON, &how)).await?;
        // An object that is gone at once is answered for by a Status.
        if !wait || dry_run || answer["kind"] == "Status" {
            return Ok(());
        }
        let gone = watch::until_gone(self.cluster, address, &answer["metadata"]["uid"]);
        let in_time = tokio::time::timeout(timeout.unwrap_or(std::time::Duration::MAX), gone).await;
        in_time.map_err(|_| ResourceError::StillThere(address.to_string()))?
    }

    fn for_writing(&self, path: &str) -> String {
        let options = self.options;
        // kubectl's names, so that fields keep their manager when a workflow moves here.
        let manager = match options.action {
            Action::Apply if options.server_side => "kubectl",
            Action::Apply => "kubectl-client-side-apply",
            Action::Replace => "kubectl-replace",
            Action::Patch => "kubectl-patch",
            Action::Get | Action::Create | Action::Delete => "kubectl-create",
        };
        let parameters = [
            ("fieldManager", Some(options.field_manager.as_deref().unwrap_or(manager))),
            ("fieldValidation", Some(options.field_validation)),
            ("dryRun", options.dry_run.then_some("All")),
            ("force", options.force_conflicts.then_some("true")),
        ];
        with_query(path, parameters)
    }
}

fn is(error: &ResourceError, status: StatusCode) -> bool {
    matches!(error, ResourceError::Api(error) if error.is(status))
}
