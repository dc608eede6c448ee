//! A pod that the engine has asked for, until it exists.

use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::k8s::Pod;
use tiphys_api::names::label;
use tiphys_workflow::pod::entrypoint;

use super::super::context::Context;
use crate::seam::{ApiError, Backoff, Failure, ImageQuery, Kind, Lane, Object, Reply, Request};

/// A registry that stays out of reach for these two minutes is more likely a wrong name than an outage.
const MAX_LOOKUP_FAILURES: u32 = 17;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::workflows) enum Step {
    LookUp {
        image: String,
    },
    Create,
    /// Read the pod that may have the name.
    Inspect {
        /// Only a result from before the read shows that a pod which is not found has been there.
        has_result: bool,
    },
    /// Read the last report of the pod that has been and gone.
    ReadResult,
    /// Delete the pod of this UID, which is from before a retry.
    Evict(String),
}

/// What an order does next, in place of creating its pod.
enum Detour {
    Inspect,
    ReadResult,
    Evict(String),
}

pub(super) struct Order {
    pod: Pod,
    detour: Option<Detour>,
    backoff: Backoff,
    denials: u32,
}

pub(super) enum Outcome {
    Continue,
    Exists(Box<Object>),
    /// It has been and gone.
    Spent,
    Delayed {
        until: Timestamp,
        why: Option<String>,
    },
    Refused(String),
}

impl Order {
    pub(super) fn new(pod: Pod) -> Self {
        Self { pod, detour: None, backoff: Backoff::default(), denials: 0 }
    }

    pub(super) fn name(&self) -> &str {
        self.pod.metadata.name.as_deref().unwrap_or_default()
    }

    /// A node that has a result gets no new pod.
    pub(super) fn next(&mut self, cx: &Context<'_>, node_id: &str, has_result: bool) -> (Lane, Step, Request) {
        let address = cx.address(Kind::POD, self.name());
        match self.detour.take().or(has_result.then_some(Detour::Inspect)) {
            Some(Detour::Evict(uid)) => {
                (Lane::Pods, Step::Evict(uid.clone()), Request::Delete { address, uid, version: None })
            }
            Some(Detour::ReadResult) => (Lane::Pods, Step::ReadResult, Request::Get(cx.address(Kind::RESULT, node_id))),
            Some(Detour::Inspect) => (Lane::Pods, Step::Inspect { has_result }, Request::Get(address)),
            None => match self.unknown_image(cx) {
                Some(query) => {
                    (Lane::Registry, Step::LookUp { image: query.image.clone() }, Request::InspectImage(query))
                }
                None => (Lane::Pods, Step::Create, Request::Create(address, self.pod.to_json())),
            },
        }
    }

    pub(super) fn answered(&mut self, cx: &Context<'_>, step: Step, reply: Reply) -> Outcome {
        match (step, reply) {
            (Step::LookUp { image }, Ok(config)) => {
                let words = |field| words(config.field(field).unwrap_or_default());
                entrypoint::fill(&mut self.pod, &image, &words("Entrypoint"), &words("Cmd"));
                if entrypoint::missing(&self.pod).contains(&image) {
                    return Outcome::Refused(no_command(&image, "the image has neither"));
                }
                Outcome::Continue
            }
            (Step::LookUp { image }, Err(error)) => {
                let why = no_command(&image, &error.message);
                let may_pass = error.failure == Failure::Unavailable && self.backoff.failures() < MAX_LOOKUP_FAILURES;
                if may_pass { self.delay(cx, Some(why)) } else { Outcome::Refused(why) }
            }
            (Step::Create, Ok(pod)) => Outcome::Exists(Box::new(pod)),
            (Step::Inspect { has_result }, Ok(pod)) => self.found(cx, pod, has_result),
            (Step::ReadResult, Ok(result)) if cx.key.owns(&result) => Outcome::Spent,
            (Step::ReadResult, Ok(_)) => self.delay(cx, None),
            (Step::Evict(_), Ok(_)) => Outcome::Continue,
            (_, Err(error)) if error.failure == Failure::Forbidden && error.may_pass(self.denials) => {
                self.denials += 1;
                self.delay(cx, Some(error.message))
            }
            (step, Err(ApiError { failure, message })) => match (step, failure) {
                (Step::Create, Failure::AlreadyExists) => self.take_detour(Detour::Inspect),
                (Step::Inspect { has_result: true }, Failure::NotFound) => self.take_detour(Detour::ReadResult),
                (Step::Inspect { .. } | Step::ReadResult | Step::Evict(_), Failure::NotFound)
                | (_, Failure::Conflict) => self.delay(cx, None),
                (_, Failure::OverQuota | Failure::Unavailable) => self.delay(cx, Some(message)),
                _ => Outcome::Refused(message),
            },
        }
    }

    pub(super) fn delay(&mut self, cx: &Context<'_>, why: Option<String>) -> Outcome {
        Outcome::Delayed { until: cx.now + self.backoff.next_pause(), why }
    }

    fn found(&mut self, cx: &Context<'_>, pod: Object, has_result: bool) -> Outcome {
        let is_completed = pod.label(label::COMPLETED) == Some("true");
        if !cx.key.owns(&pod) {
            self.delay(cx, Some(format!("a pod named {} exists, and is not this workflow's", pod.name())))
        } else if is_completed && has_result {
            self.take_detour(Detour::ReadResult)
        } else if pod.is_being_deleted() && !has_result {
            self.delay(cx, Some(format!("waiting for the earlier pod {} to be deleted", pod.name())))
        } else if is_completed {
            self.take_detour(Detour::Evict(pod.uid().to_owned()))
        } else {
            Outcome::Exists(Box::new(pod))
        }
    }

    fn take_detour(&mut self, detour: Detour) -> Outcome {
        self.detour = Some(detour);
        Outcome::Continue
    }

    /// Fills in the commands that the config knows, and returns an image whose command only its registry does.
    fn unknown_image(&mut self, cx: &Context<'_>) -> Option<ImageQuery> {
        for image in entrypoint::missing(&self.pod) {
            if let Some(known) = cx.config.images.get(&image) {
                entrypoint::fill(&mut self.pod, &image, &known.entrypoint, &known.cmd);
            }
        }
        let spec = self.pod.spec.as_ref()?;
        Some(ImageQuery {
            image: entrypoint::missing(&self.pod).into_iter().next()?,
            namespace: cx.key.namespace.to_string(),
            service_account: spec.service_account_name.clone().unwrap_or_default(),
            pull_secrets: spec.image_pull_secrets.iter().flatten().map(|secret| secret.name.clone()).collect(),
        })
    }
}

fn words(list: Value) -> Vec<String> {
    serde_json::from_value(list).unwrap_or_default()
}

fn no_command(image: &str, why: &str) -> String {
    format!(
        "failed to look-up entrypoint/cmd for image {image:?}: {why}. Give the container a command, or list the image \
         under `images` in the controller's config"
    )
}
