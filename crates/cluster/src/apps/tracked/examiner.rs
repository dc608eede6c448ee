//! Compares an app with its latest revision: resolve, render, gather the live objects, compare.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tiphys_api::cd::names::condition;
use tiphys_api::cd::{Application, ApplicationCondition};
use tiphys_gitops::compare::{self, Comparison, Context, Targets};
use tiphys_gitops::render::{Digest, RenderRequest, RevisionQuery, SourceError};
use tiphys_gitops::tree;

use super::Turn;
use crate::apps::assessment::Assessment;
use crate::apps::cache::Question;
use crate::apps::desk::{Desk, Stir};
use crate::apps::rendering::{self, Outcome, Rendering};
use crate::apps::standing::Placement;
use crate::seam::{Backoff, JobId, earliest};
use crate::telemetry::{Observation, catalog};

/// The least time between two examinations for changes of live objects.
const PACE: SignedDuration = SignedDuration::from_millis(250);
const SHORTEST_RETRY: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_RETRY: SignedDuration = SignedDuration::from_secs(30);

#[derive(Default)]
pub(super) struct Examiner {
    pub(super) rendering: Rendering,
    /// Of the last examination, if it got so far.
    pub(super) latest: Option<Latest>,
    need: Need,
    examined_at: Timestamp,
    /// When the examination that is under way began.
    began_at: Option<Timestamp>,
    queries: Vec<RevisionQuery>,
    /// Revisions, and live objects that no watch follows, must have been read after these.
    revisions_since: JobId,
    pub(super) live_since: JobId,
    targets: Option<(Made, Targets)>,
    /// When what the last examination has read must be read again.
    expires: Option<Timestamp>,
    retry_at: Option<Timestamp>,
    backoff: Backoff,
    hard_at: Option<Timestamp>,
}

pub(super) struct Latest {
    pub(super) comparison: Comparison,
    pub(super) revisions: Vec<String>,
    schemas: JobId,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    None,
    Paced,
    #[default]
    Now,
}

/// What targets were made from, beside the rules.
struct Made {
    digest: Digest,
    kinds: Arc<[String]>,
}

impl Examiner {
    pub(super) fn stir(&mut self, stir: Stir, desk: &Desk) {
        self.need = self.need.max(match stir {
            Stir::Nudge => Need::None,
            Stir::Live => Need::Paced,
            Stir::Source | Stir::Poll | Stir::Rules => Need::Now,
        });
        if stir >= Stir::Poll {
            self.live_since = desk.moment();
        }
        if stir == Stir::Rules {
            (self.targets, self.latest) = (None, None);
        }
    }

    /// The next examination will see every commit that has been pushed so far.
    pub(super) fn resolve_anew(&mut self, desk: &Desk) {
        self.revisions_since = desk.moment();
        self.rendering.forget_failure();
        self.stir(Stir::Poll, desk);
    }

    /// As [`Self::resolve_anew`], but nothing waits for it.
    pub(super) fn recheck(&self, turn: &mut Turn<'_>) {
        self.queries.iter().for_each(|query| turn.revisions.recheck(query, turn.desk));
    }

    /// Leaves out examinations for the first writes of a sync, which may be over in a moment.
    pub(super) fn hold_off(&mut self, now: Timestamp) {
        self.examined_at = now;
    }

    pub(super) fn is_current(&self) -> bool {
        self.need == Need::None
    }

    pub(super) fn is_due(&mut self, desk: &Desk) -> bool {
        let now = desk.now;
        if self.hard_at.take_if(|time| *time <= now).is_some() {
            self.rendering.bypass_cache(desk);
            self.resolve_anew(desk);
        }
        if self.retry_at.take_if(|time| *time <= now).is_some() {
            self.resolve_anew(desk);
        }
        if self.expires.take_if(|time| *time <= now).is_some() || self.paced_until().is_some_and(|time| time <= now) {
            self.need = Need::Now;
        }
        self.need == Need::Now
    }

    pub(super) fn wake_at(&self) -> Option<Timestamp> {
        [self.paced_until(), self.expires, self.retry_at, self.hard_at].into_iter().flatten().min()
    }

    fn paced_until(&self) -> Option<Timestamp> {
        (self.need == Need::Paced).then(|| self.examined_at + PACE)
    }

    /// Lets go of all that it holds elsewhere. There is nothing to examine until it is stirred.
    pub(super) fn stop(&mut self, turn: &mut Turn<'_>) {
        self.follow(Vec::new(), turn);
        self.rendering.cancel(turn.desk);
        *self = Self { need: Need::None, revisions_since: turn.desk.moment(), ..Self::default() };
    }

    /// `None` while something is missing, whose coming gives the app another turn.
    pub(super) fn examine(
        &mut self,
        app: &Application,
        placement: &Placement,
        is_operating: bool,
        turn: &mut Turn<'_>,
    ) -> Option<Assessment> {
        let began_at = *self.began_at.get_or_insert(turn.desk.now);
        let assessment = self.assess(app, placement, is_operating, turn)?;
        self.began_at = None;
        let labels = [("namespace", app.namespace()), ("dest_server", &placement.cluster.server)];
        let waited = turn.desk.now.duration_since(began_at).as_secs_f64().max(0.0);
        turn.desk.observe(Observation::Timed(catalog::APP_RECONCILES.sample(waited, &labels)));
        Some(assessment)
    }

    fn assess(
        &mut self,
        app: &Application,
        placement: &Placement,
        is_operating: bool,
        turn: &mut Turn<'_>,
    ) -> Option<Assessment> {
        let resolved = self.resolve(app, turn);
        let cache = turn.caches.get_mut(&placement.cluster_id()).filter(|cache| cache.has_answered())?;
        if let Some(cause) = cache.failure() {
            return Some(self.blinded(&cause, turn.desk.now));
        }
        let (revisions, rendered) = match (resolved?, local_manifests(app)) {
            (_, Some(manifests)) => (vec![String::new()], rendering::local(manifests)),
            (Ok(revisions), None) => {
                let request = rendering::request(app, placement, turn.plane, cache);
                let request = RenderRequest { revisions: revisions.clone(), ..request };
                (revisions, self.rendering.ask(turn.id, request, turn.desk)?)
            }
            (Err(error), None) => (self.queries.iter().map(|it| it.target_revision.clone()).collect(), Err(error)),
        };
        let targets =
            self.targets(&rendered, &placement.context(app, turn.plane, cache.discovery()), cache.api_versions());
        let question = Question {
            app: turn.id,
            targets: targets.resources(),
            recorded: &app.status.resources,
            since: self.live_since,
            is_sole: !is_operating,
        };
        let live = cache.gather(&question, turn.desk)?;
        let now = turn.desk.now;
        if let Some(cause) = &live.error {
            let assessment = self.blinded(cause, now);
            self.expires = live.expires;
            return Some(assessment);
        }

        let context = placement.context(app, turn.plane, cache.discovery());
        let comparison = compare::compare(&context, &targets, &live.resources(), self.earlier(live.schemas));
        turn.desk.examinations += 1;
        let exists = |instance: &str| turn.roster.has_instance(instance, &turn.plane.namespace);
        let tree = tree::build(&context, &comparison, &cache.inventory, &exists);
        let assessment = Assessment::of(&context, &comparison, &live, &tree, revisions.clone(), rendered.as_ref().ok());
        self.latest = Some(Latest { comparison, revisions, schemas: live.schemas });
        (self.need, self.examined_at) = (Need::None, now);
        self.expires = earliest(live.expires, self.rendering.expires().filter(|&time| now < time));
        self.plan_retry(rendered.is_err(), now);
        let hard_interval = turn.plane.rules.settings.hard_poll_interval;
        self.hard_at = hard_interval.and_then(|interval| self.hard_at.or(now.checked_add(interval).ok()));
        Some(assessment)
    }

    /// A comparison whose diffs may be used again.
    pub(super) fn earlier(&self, schemas: JobId) -> Option<&Comparison> {
        self.latest.as_ref().filter(|latest| latest.schemas == schemas).map(|latest| &latest.comparison)
    }

    fn blinded(&mut self, cause: &str, now: Timestamp) -> Assessment {
        (self.need, self.examined_at, self.latest) = (Need::None, now, None);
        Assessment::impossible(vec![ApplicationCondition::new(condition::COMPARISON_ERROR, live_failure(cause))])
    }

    fn resolve(&mut self, app: &Application, turn: &mut Turn<'_>) -> Option<Result<Vec<String>, SourceError>> {
        let (sources, project) = (app.spec.all_sources(), app.spec.project_name());
        self.follow(sources.iter().map(|source| RevisionQuery::new(source, project)).collect(), turn);
        let ask = |query| turn.revisions.ask(turn.id, query, self.revisions_since, turn.plane, turn.desk);
        // All are asked before any is waited for.
        let answers: Vec<_> = self.queries.iter().map(ask).collect();
        let numbered = |(at, answer): (usize, Option<Result<String, SourceError>>)| {
            let within = format!("failed to generate manifest for source {} of {}", at + 1, sources.len());
            Some(answer?.map_err(|error| error.within(within)))
        };
        answers.into_iter().enumerate().map(numbered).collect()
    }

    fn follow(&mut self, queries: Vec<RevisionQuery>, turn: &mut Turn<'_>) {
        let dropped = self.queries.iter().filter(|query| !queries.contains(query));
        dropped.for_each(|query| turn.revisions.leave(turn.id, query, turn.desk));
        self.queries = queries;
    }

    pub(super) fn targets(&mut self, rendered: &Outcome, context: &Context<'_>, kinds: &Arc<[String]>) -> Targets {
        let rendered = match rendered {
            Ok(rendered) => rendered,
            Err(error) => return Targets::failed(format!("Failed to load target state: {error}")),
        };
        let digest = rendered.digest();
        self.targets.take_if(|(made, _)| made.digest != digest || !Arc::ptr_eq(&made.kinds, kinds));
        let make = || (Made { digest, kinds: Arc::clone(kinds) }, Targets::new(context, rendered.objects()));
        self.targets.get_or_insert_with(make).1.clone()
    }

    /// The mend of most failures is a commit, so a retry resolves again too.
    fn plan_retry(&mut self, has_failed: bool, now: Timestamp) {
        if !has_failed {
            (self.retry_at, self.backoff) = (None, Backoff::default());
        } else if self.retry_at.is_none() {
            // On a common grid, so that the apps of a repository that is down ask it together, once.
            let step = self.backoff.next_pause_up_to(LONGEST_RETRY).max(SHORTEST_RETRY).as_secs();
            self.retry_at = Timestamp::from_second((now.as_second() / step + 1) * step).ok();
        }
    }
}

pub(super) fn live_failure(cause: &str) -> String {
    format!("Failed to load live state: {cause}")
}

/// After `sync --local` an app is compared with what was synced, as in Argo CD, unless automation is to undo that.
fn local_manifests(app: &Application) -> Option<&[String]> {
    let sync = app.status.operation_state.as_ref()?.operation.sync.as_ref()?;
    (!sync.manifests.is_empty() && !sync.dry_run && app.spec.automated().is_none()).then_some(&sync.manifests)
}
