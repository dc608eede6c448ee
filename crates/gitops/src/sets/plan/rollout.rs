//! RollingSync. Where a rollout stands is read from the apps each time, so a restart has nothing to forget.
//!
//! Apps notice a commit at different moments. So an earlier app that looks done counts only if it is at the very
//! revision that the later one is about to sync to, and that sync is pinned to it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tiphys_api::cd::names::annotation::REFRESH;
use tiphys_api::cd::{
    Application, ApplicationSource, HealthStatusCode, Info, Operation, OperationPhase,
    ProgressiveSyncStatusCode as Code, RefreshType, SyncStatusCode,
};
use tiphys_api::json::Json;

use super::ownership::is_owned_by;
use super::steps::Steps;
use super::{Facts, fingerprint};
use crate::automation;

use crate::repository::normalize_url;

const INITIATOR: &str = "applicationset-controller";
const SPEC_INFO: &str = "Spec";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rollout {
    /// By name.
    pub apps: BTreeMap<String, Place>,
    /// The first that is not done, from zero.
    pub step: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub step: Option<usize>,
    pub code: Code,
    pub message: &'static str,
    pub revisions: Vec<String>,
}

/// The steps and revisions for which earlier apps were asked to look at their own sources. Forgetting costs a refresh.
#[derive(Clone, Debug, Default)]
pub struct Probes(BTreeSet<(usize, Vec<String>)>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// It has not been compared with its spec, or cannot be.
    Unknown,
    Due,
    Started,
    Syncing,
    Unhealthy,
    /// A sync has run for this revision, and it is no better for it.
    Stuck,
    Done,
}

struct Member<'a> {
    generated: &'a Application,
    live: Option<&'a Application>,
    stage: Stage,
}

impl Member<'_> {
    /// An app that the set must first put right still holds its place under `maxUpdate`.
    fn is_busy(&self) -> bool {
        self.live.is_some_and(|live| !matches!(Stage::of(live), Stage::Unknown | Stage::Due | Stage::Done))
    }
}

/// Returns the patches that ask apps to sync or to refresh. `unsettled` apps are not yet as the set says.
pub(super) fn advance(
    facts: Facts<'_>,
    steps: &Steps,
    generated: &[Application],
    unsettled: &BTreeSet<&str>,
    probes: &mut Probes,
) -> (Rollout, BTreeMap<String, Value>) {
    let (mut rollout, mut members) = (Rollout::default(), Vec::from_iter((0..steps.len()).map(|_| Vec::new())));
    for generated in generated {
        let live = facts.live.get(generated.name()).filter(|live| is_owned_by(live, facts.set));
        let stage = live.filter(|_| !unsettled.contains(generated.name())).map_or(Stage::Unknown, Stage::of);
        let (step, (code, message)) = (steps.of_app(generated), stage.describe());
        let revisions = live.map(automation::revisions).unwrap_or_default().iter().filter(|it| !it.is_empty());
        rollout
            .apps
            .insert(generated.name().into(), Place { step, code, message, revisions: revisions.cloned().collect() });
        step.into_iter().for_each(|step| members[step].push(Member { generated, live, stage }));
    }
    rollout.step = members.iter().position(|step| step.iter().any(|member| member.stage != Stage::Done));
    let Some(step) = rollout.step else {
        *probes = Probes::default();
        return (rollout, BTreeMap::new());
    };
    let earlier: Vec<_> = members[..step].iter().flatten().filter_map(|member| member.live).collect();
    let current = &mut members[step];
    current.sort_by_key(|member| member.generated.name());
    let busy = current.iter().filter(|member| member.is_busy());
    let room = steps.width(step, current.len()).saturating_sub(busy.count());
    let due = current.iter().filter(|member| member.stage == Stage::Due).take(room);
    let due: Vec<_> = due.filter_map(|member| Some((member.generated, member.live?))).collect();
    if earlier.iter().chain(due.iter().map(|(_, live)| live)).any(|app| app.requested_refresh().is_some()) {
        return (rollout, BTreeMap::new());
    }
    let doubted = doubted(&earlier, &Vec::from_iter(due.iter().map(|(_, live)| *live)), step, probes);
    let asked = if doubted.is_empty() {
        due.into_iter().map(|(generated, live)| (live.name().to_owned(), sync_request(generated, live))).collect()
    } else {
        let request = json!({"metadata": {"annotations": {REFRESH: RefreshType::Normal.as_str()}}});
        doubted.into_iter().map(|name| (name.to_owned(), request.clone())).collect()
    };
    (rollout, asked)
}

/// The apps that must be refreshed before those that are due may start.
fn doubted<'a>(
    earlier: &[&'a Application],
    due: &[&'a Application],
    step: usize,
    probes: &mut Probes,
) -> BTreeSet<&'a str> {
    let mut targets = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    let mut is_unprobed = false;
    for app in due {
        is_unprobed |= probes.0.insert((step, automation::revisions(app).to_vec()));
        followed(app).for_each(|(line, at)| targets.entry(line).or_default().entry(at).or_default().push(app.name()));
    }
    let mut doubted = BTreeSet::new();
    for (app, (line, revision)) in earlier.iter().flat_map(|app| followed(app).map(move |it| (app, it))) {
        match targets.get(&line) {
            // Either of the two may be the one that is behind.
            Some(revisions) => {
                let others = revisions.iter().filter(|(other, _)| **other != revision);
                others.for_each(|(_, names)| doubted.extend(names.iter().copied().chain([app.name()])));
            }
            // Its revision cannot be compared, but the same push may have moved it.
            None => doubted.extend(is_unprobed.then(|| app.name())),
        }
    }
    doubted
}

/// What each source follows, and the revision that the app has found there.
fn followed(app: &Application) -> impl Iterator<Item = ([String; 4], &str)> {
    let line = |source: &ApplicationSource| {
        let revision = if source.target_revision.is_empty() { "HEAD" } else { &source.target_revision };
        [normalize_url(&source.repo_url), source.chart.clone(), source.tag_prefix.clone(), revision.to_owned()]
    };
    app.spec.all_sources().iter().map(line).zip(automation::revisions(app).iter().map(String::as_str))
}

fn sync_request(generated: &Application, live: &Application) -> Value {
    let policy = generated.spec.automated().cloned().unwrap_or_default();
    let mut sync = automation::whole_sync(live, &policy);
    sync.prune &= !automation::would_prune_all(generated, &live.status.resources);
    let mut operation = automation::operation(live, sync);
    INITIATOR.clone_into(&mut operation.initiated_by.username);
    let reason = "ApplicationSet RollingSync triggered a sync of this Application resource".to_owned();
    operation.info =
        vec![Info { name: "Reason".into(), value: reason }, Info { name: SPEC_INFO.into(), value: digest(live) }];
    json!({"operation": Application { operation: Some(operation), ..Application::default() }.to_json()["operation"]})
}

fn digest(app: &Application) -> String {
    fingerprint(&Application { spec: app.spec.clone(), ..Application::default() }.to_json_string())
}

impl Stage {
    fn of(app: &Application) -> Self {
        let last = app.status.operation_state.as_ref();
        let tried = last.filter(|last| is_for_this_spec(&last.operation, app) && automation::has_tried(app, last));
        // One that failed before it had a result says only in its request what it was for.
        let tried = tried.filter(|last| last.sync_result.is_some() || is_for_this_revision(&last.operation, app));
        match app.status.sync.status {
            _ if last.is_some_and(|last| !last.phase.is_completed()) => Self::Syncing,
            _ if app.operation.is_some() => Self::Started,
            _ if app.is_being_deleted() || !is_compared(app) => Self::Unknown,
            None | Some(SyncStatusCode::Unknown) => Self::Unknown,
            _ if tried.is_some_and(|last| last.phase != OperationPhase::Succeeded) => Self::Stuck,
            Some(SyncStatusCode::OutOfSync) if tried.is_some() => Self::Stuck,
            Some(SyncStatusCode::OutOfSync) => Self::Due,
            Some(SyncStatusCode::Synced) if app.status.health.status == Some(HealthStatusCode::Healthy) => Self::Done,
            Some(SyncStatusCode::Synced) => Self::Unhealthy,
        }
    }

    fn describe(self) -> (Code, &'static str) {
        match self {
            Self::Unknown => (Code::Waiting, "It has not been compared with its sources"),
            Self::Due => (Code::Waiting, "It is out of sync, and waits for its turn"),
            Self::Started => (Code::Pending, "A sync has been asked for"),
            Self::Syncing => (Code::Progressing, "It is syncing"),
            Self::Unhealthy => (Code::Progressing, "It is synced, and not Healthy yet"),
            Self::Stuck => {
                (Code::Progressing, "Its sync has failed or left it out of sync: push a fix, or sync it by hand")
            }
            Self::Done => (Code::Healthy, "It is Synced and Healthy"),
        }
    }
}

fn is_compared(app: &Application) -> bool {
    let compared = &app.status.sync.compared_to;
    let sources =
        if app.spec.has_multiple_sources() { &compared.sources } else { std::slice::from_ref(&compared.source) };
    let normalized =
        |sources: &[ApplicationSource]| Vec::from_iter(sources.iter().cloned().map(ApplicationSource::normalized));
    normalized(sources) == normalized(app.spec.all_sources()) && compared.destination == app.spec.destination
}

fn is_for_this_spec(operation: &Operation, app: &Application) -> bool {
    operation.info.iter().all(|info| info.name != SPEC_INFO || info.value == digest(app))
}

fn is_for_this_revision(operation: &Operation, app: &Application) -> bool {
    let now = &app.status.sync;
    operation.sync.as_ref().is_some_and(|sync| (&sync.revision, &sync.revisions) == (&now.revision, &now.revisions))
}
