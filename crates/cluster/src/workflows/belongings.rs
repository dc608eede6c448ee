//! The claims and the disruption budget of a workflow. Only proof of ownership lets one be used or deleted.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::k8s::{ObjectMeta, PodDisruptionBudgetSpec};
use tiphys_api::names::label;
use tiphys_workflow::pod;

use super::context::{Context, Errand, Key};
use crate::seam::{Address, ApiError, Backoff, Failure, Object, Reply, Request};

/// It holds a claim for as long as any pod names it, even a finished one that is kept for its logs.
const CLAIM_PROTECTION: &str = "kubernetes.io/pvc-protection";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Create,
    /// Its name is taken: is it ours?
    Adopt,
    /// Is there one of ours to delete?
    Find,
    Delete,
    Unprotect,
}

struct Job {
    /// What to create. Without it, the job is to delete.
    body: Option<Value>,
    /// When to start, unless it is under way.
    due: Option<Timestamp>,
    backoff: Backoff,
}

#[derive(Default)]
pub(super) struct Belongings {
    jobs: BTreeMap<Address, Job>,
}

impl Belongings {
    pub(super) fn ensure(&mut self, address: Address, body: Value) {
        self.add(address, Some(body));
    }

    pub(super) fn remove(&mut self, address: Address) {
        self.add(address, None);
    }

    pub(super) fn is_settled(&self) -> bool {
        self.jobs.is_empty()
    }

    pub(super) fn advance(&mut self, cx: &mut Context<'_>) -> Option<Timestamp> {
        for (address, job) in &mut self.jobs {
            match (job.due.take_if(|due| *due <= cx.now), &job.body) {
                (None, _) => {}
                (Some(_), Some(body)) => ask(cx, address, Step::Create, Request::Create(address.clone(), body.clone())),
                (Some(_), None) => ask(cx, address, Step::Find, Request::Get(address.clone())),
            }
        }
        self.jobs.values().filter_map(|job| job.due).min()
    }

    /// Fails if the job can never be done.
    pub(super) fn answered(
        &mut self,
        cx: &mut Context<'_>,
        address: &Address,
        step: Step,
        reply: Reply,
    ) -> Result<(), String> {
        let Some(mut job) = self.jobs.remove(address) else { return Ok(()) };
        match sequel(cx.key, address, step, reply) {
            Sequel::Done => return Ok(()),
            Sequel::Impossible(why) => {
                return Err(format!(
                    "cannot {} {address}: {why}",
                    if job.body.is_some() { "create" } else { "delete" }
                ));
            }
            Sequel::Then(step, request) => ask(cx, address, step, request),
            Sequel::Later(why) => {
                if let Some(why) = why.filter(|_| job.backoff.failures() == 0) {
                    cx.warn(format!("waiting to create {address}: {why}"));
                }
                job.due = Some(cx.now + job.backoff.next_pause());
            }
        }
        self.jobs.insert(address.clone(), job);
        Ok(())
    }

    fn add(&mut self, address: Address, body: Option<Value>) {
        self.jobs.entry(address).or_insert(Job { body, due: Some(Timestamp::MIN), backoff: Backoff::default() });
    }
}

enum Sequel {
    Done,
    Then(Step, Request),
    /// Start over, with what the user should hear.
    Later(Option<String>),
    Impossible(String),
}

fn sequel(key: &Key, address: &Address, step: Step, reply: Reply) -> Sequel {
    let address = address.clone();
    match (step, reply) {
        (Step::Adopt, Ok(found)) => match Key::of_owner(&found) {
            _ if found.is_being_deleted() => Sequel::Later(Some("one of that name is being deleted".to_owned())),
            Some(owner) if owner == *key => Sequel::Done,
            Some(owner) if owner.name == key.name => {
                Sequel::Later(Some("an earlier workflow of this name still has it".to_owned()))
            }
            _ => Sequel::Impossible("it already exists, and is not this workflow's".to_owned()),
        },
        (Step::Find, Ok(found)) if key.owns(&found) => {
            Sequel::Then(Step::Delete, Request::Delete { address, uid: found.uid().to_owned(), version: None })
        }
        (Step::Delete, Ok(held)) => {
            unprotect(&held).map_or(Sequel::Done, |patch| Sequel::Then(Step::Unprotect, Request::Patch(address, patch)))
        }
        (Step::Create | Step::Find | Step::Unprotect, Ok(_)) => Sequel::Done,
        (step, Err(ApiError { failure, message })) => match (step, failure) {
            (_, Failure::AlreadyExists) => Sequel::Then(Step::Adopt, Request::Get(address)),
            (_, Failure::OverQuota) => Sequel::Later(Some(message)),
            (_, Failure::Conflict | Failure::Unavailable) | (Step::Adopt, Failure::NotFound) => Sequel::Later(None),
            (Step::Find | Step::Delete | Step::Unprotect, Failure::NotFound) => Sequel::Done,
            _ => Sequel::Impossible(message),
        },
    }
}

fn unprotect(held: &Object) -> Option<Value> {
    let finalizers = held.metadata.finalizers.as_ref()?;
    let others: Vec<_> = finalizers.iter().filter(|finalizer| *finalizer != CLAIM_PROTECTION).collect();
    let patch = json!({"metadata": {"resourceVersion": held.metadata.resource_version, "finalizers": others}});
    (others.len() < finalizers.len()).then_some(patch)
}

fn ask(cx: &mut Context<'_>, address: &Address, step: Step, request: Request) {
    cx.ask(Errand::Belonging(address.clone(), step), request);
}

/// It covers the workflow's pods unless it selects others.
pub(super) fn budget(workflow: &ObjectMeta, spec: &PodDisruptionBudgetSpec) -> Value {
    let labels = BTreeMap::from([(label::WORKFLOW.to_owned(), workflow.name.clone().unwrap_or_default())]);
    let mut spec = json!(spec);
    if spec["selector"].is_null() {
        spec["selector"] = json!({"matchLabels": labels});
    }
    let metadata = ObjectMeta {
        name: workflow.name.clone(),
        labels: Some(labels),
        owner_references: Some(vec![pod::owner_reference(workflow)]),
        ..ObjectMeta::default()
    };
    json!({"metadata": metadata.to_json(), "spec": spec})
}
