//! One app's latest render.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::cd::Application;
use tiphys_gitops::render::{RenderRequest, Rendered, SourceError, SourceErrorKind};

use super::cache::Cache;
use super::desk::{AppId, Desk, Purpose};
use super::standing::Placement;
use crate::plane::Plane;
use crate::seam::{Job, JobId};

pub(super) type Outcome = Result<Rendered, SourceError>;

#[derive(Default)]
pub(super) struct Rendering {
    done: Option<Done>,
    in_flight: Option<(JobId, Arc<RenderRequest>)>,
    /// A hard refresh is owed until a render that began after this has ended.
    hard_since: Option<JobId>,
}

struct Done {
    request: RenderRequest,
    outcome: Outcome,
    expires: Option<Timestamp>,
}

/// For the app's own sources, at their own revisions.
pub(super) fn request(app: &Application, placement: &Placement, plane: &Plane, cache: &Cache) -> RenderRequest {
    RenderRequest {
        app_name: app.instance_name(&plane.namespace),
        project: Arc::clone(&placement.project),
        namespace: app.spec.destination.namespace.clone(),
        sources: app.spec.all_sources().to_vec(),
        has_multiple_sources: app.spec.has_multiple_sources(),
        revisions: Vec::new(),
        kube_version: cache.discovery().server_version.clone(),
        api_versions: Arc::clone(cache.api_versions()),
        settings: Arc::clone(&plane.rules.settings.render),
        repositories: Arc::clone(&plane.repositories),
        hard_refresh: false,
    }
}

/// The manifests that a client has rendered and put in an operation.
pub(super) fn local(manifests: &[String]) -> Outcome {
    // The parser's message gives a place, and quotes nothing.
    let invalid = |cause: String| SourceError::new(SourceErrorKind::Invalid, format!("a local manifest {cause}"));
    let parse = |text: &String| match serde_json::from_str::<Value>(text) {
        Ok(object) if object.is_object() => Ok(object),
        Ok(_) => Err(invalid("is not an object".to_owned())),
        Err(error) => Err(invalid(format!("is not JSON: {error}"))),
    };
    Ok(Rendered::of("", manifests.iter().map(parse).collect::<Result<Vec<_>, _>>()?))
}

impl Rendering {
    /// `None` while it is being rendered.
    pub(super) fn ask(&mut self, app: AppId, request: RenderRequest, desk: &mut Desk) -> Option<Outcome> {
        if let Some(outcome) = self.peek(&request, desk.now) {
            return Some(outcome.clone());
        }
        if let Some((job, running)) = &self.in_flight {
            // A render of an older commit runs to its end, or frequent commits would let none finish.
            let is_of_use = running.sources == request.sources && self.hard_since.is_none_or(|since| since <= *job);
            if is_of_use {
                return None;
            }
            desk.cancel(*job);
        }
        let request = Arc::new(RenderRequest { hard_refresh: self.hard_since.is_some(), ..request });
        self.in_flight = Some((desk.start(Purpose::Render(app), Job::Render(Arc::clone(&request))), request));
        None
    }

    pub(super) fn peek(&self, request: &RenderRequest, now: Timestamp) -> Option<&Outcome> {
        let done = self.done.as_ref().filter(|done| self.hard_since.is_none() && done.request == *request)?;
        done.expires.is_none_or(|time| now < time).then_some(&done.outcome)
    }

    pub(super) fn reported(&mut self, job: JobId, outcome: &Outcome, now: Timestamp) {
        let Some((_, request)) = self.in_flight.take_if(|(id, _)| *id == job) else { return };
        self.hard_since.take_if(|since| *since <= job);
        let life = outcome.as_ref().ok().and_then(|rendered| rendered.expires_in);
        let request = RenderRequest { hard_refresh: false, ..Arc::unwrap_or_clone(request) };
        self.done =
            Some(Done { request, outcome: outcome.clone(), expires: life.and_then(|it| now.checked_add(it).ok()) });
    }

    pub(super) fn bypass_cache(&mut self, desk: &Desk) {
        self.hard_since = Some(desk.moment());
    }

    pub(super) fn forget_failure(&mut self) {
        self.done.take_if(|done| done.outcome.is_err());
    }

    pub(super) fn expires(&self) -> Option<Timestamp> {
        self.done.as_ref()?.expires
    }

    pub(super) fn cancel(&mut self, desk: &mut Desk) {
        self.in_flight.take().into_iter().for_each(|(job, _)| desk.cancel(job));
    }
}
