//! An app, its repository, its cluster, and a driver that stores as late as it may and fails on cue.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tiphys_api::cd::{AppProject, Application, OperationPhase, OperationState};
use tiphys_api::json::Json;
use tiphys_gitops::compare::{Comparison, Context, Targets, compare};
use tiphys_gitops::deletion::{self, Deletion};
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::discovery::Discovery;
use tiphys_gitops::effect::{Answer, Cache, Cached, Decision, Effect, Facts};
use tiphys_gitops::health::Checks;
use tiphys_gitops::project::default_project;
use tiphys_gitops::resource::{Resource, ResourceKey};
use tiphys_gitops::settings::Settings;
use tiphys_gitops::sync::{Run, Wait, conclude};

use super::server::{Server, merge, refusal};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Watch {
    Prompt,
    /// It learns of changes only when nothing else is happening.
    Lagging,
    None,
}

/// It strikes at the request or store of this number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    None,
    Restart(usize),
    LostAnswer(usize),
}

struct View {
    objects: BTreeMap<ResourceKey, Resource>,
    watch: Watch,
}

impl Cache for View {
    fn find(&self, key: &ResourceKey) -> Cached {
        match self.watch {
            Watch::None => Cached::Unknown,
            _ => self.objects.get(key).cloned().map_or(Cached::Absent, Cached::Present),
        }
    }
}

pub(super) struct Surroundings {
    /// As it is stored.
    pub(super) app: Application,
    pub(super) project: AppProject,
    /// The manifests of each revision, whose name is `rev` and its position. `None` cannot be rendered.
    pub(super) commits: Vec<Option<Vec<Value>>>,
    cluster: Cluster,
    view: View,
}

pub(super) struct World {
    pub(super) around: Surroundings,
    pub(super) server: Server,
    pub(super) now: Timestamp,
    pub(super) run: Option<Run>,
    pub(super) deletion: Deletion,
    pub(super) stores: usize,
    /// The most requests that have been in flight at once.
    pub(super) widest: usize,
    fault: Fault,
    steps: usize,
}

/// Runs a story with each kind of watch, and then again with a restart, and with a lost answer, at each of its steps.
pub(super) fn every_way(story: impl Fn(&mut World)) {
    let tell = |watch, fault| {
        println!("{watch:?}, {fault:?}");
        let mut world = World::new(watch, fault);
        story(&mut world);
        world.steps
    };
    tell(Watch::None, Fault::None);
    tell(Watch::Prompt, Fault::None);
    for step in 0..tell(Watch::Lagging, Fault::None) {
        tell(Watch::Lagging, Fault::Restart(step));
        tell(Watch::Lagging, Fault::LostAnswer(step));
    }
}

impl Surroundings {
    fn with_facts<T>(&self, work: impl FnOnce(&Facts) -> T) -> T {
        static SHARED: LazyLock<(Settings, Discovery)> = LazyLock::new(|| (Settings::default(), Server::discovery()));
        let (Self { app, project, cluster, .. }, (settings, discovery)) = (self, &*SHARED);
        let context = Context { app, control_namespace: "argocd", settings, project, cluster, discovery };
        work(&Facts { context: &context, health: &Checks::default(), cache: &self.view })
    }

    /// An empty revision is the newest.
    pub(super) fn compare(&self, revision: &str) -> (Comparison, Vec<String>) {
        let position = revision.strip_prefix("rev").map_or(self.commits.len() - 1, |number| number.parse().unwrap());
        let comparison = self.with_facts(|facts| {
            let targets = match self.commits[position].clone() {
                Some(manifests) => Targets::new(facts.context, manifests),
                None => Targets::failed("unreachable".into()),
            };
            compare(facts.context, &targets, &Vec::from_iter(self.view.objects.values().cloned()), None)
        });
        (comparison, vec![format!("rev{position}")])
    }
}

impl World {
    pub(super) fn new(watch: Watch, fault: Fault) -> Self {
        let app = json!({
            "metadata": {"name": "shop", "namespace": "argocd", "uid": "app-uid"},
            "spec": {"source": {"repoURL": "https://git.test/r", "path": "."}, "destination": {"name": "in-cluster", "namespace": "web"}},
        });
        let around = Surroundings {
            app: Application::from_json(app).unwrap(),
            project: default_project("argocd"),
            commits: Vec::new(),
            cluster: Cluster::in_cluster(),
            view: View { objects: BTreeMap::new(), watch },
        };
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        Self {
            around,
            server: Server::default(),
            now,
            run: None,
            deletion: Deletion::default(),
            stores: 0,
            widest: 0,
            fault,
            steps: 0,
        }
    }

    pub(super) fn plain() -> Self {
        Self::new(Watch::Prompt, Fault::None)
    }

    pub(super) fn commit(&mut self, manifests: impl IntoIterator<Item = Value>) -> &mut Self {
        self.around.commits.push(Some(manifests.into_iter().collect()));
        self
    }

    pub(super) fn edit_app(&mut self, patch: Value) -> &mut Self {
        let mut app = self.around.app.to_json();
        merge(&mut app, &patch);
        self.around.app = Application::from_json(app).unwrap();
        self
    }

    /// Asks for an operation, and runs until it has ended or waits for something outside.
    pub(super) fn operate(&mut self, operation: Value) -> &mut Self {
        self.edit_app(json!({"operation": operation, "status": {"operationState": null}})).restart().settle()
    }

    pub(super) fn sync(&mut self, sync: Value) -> &mut Self {
        self.operate(json!({"sync": sync}))
    }

    pub(super) fn find(&self, name: &str) -> Option<&Value> {
        self.server.objects.iter().find(|(key, _)| key.name.starts_with(name)).map(|(_, object)| object)
    }

    /// Changes a live object behind the app's back.
    pub(super) fn edit(&mut self, name: &str, patch: Value) -> &mut Self {
        let mut object = self.find(name).unwrap_or_else(|| panic!("there is no {name}: {:?}", self.server.log)).clone();
        merge(&mut object, &patch);
        self.server.put(object);
        self
    }

    /// Ends a Job with the condition `Complete` or `Failed`.
    pub(super) fn end_job(&mut self, name: &str, condition: &str) -> &mut Self {
        self.edit(name, json!({"status": {"conditions": [{"type": condition, "status": "True", "message": "ended"}]}}))
            .settle()
    }

    pub(super) fn roll_out(&mut self, name: &str) -> &mut Self {
        let generation = self.find(name).unwrap()["metadata"]["generation"].clone();
        let status =
            json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1});
        self.edit(name, json!({"status": status})).settle()
    }

    /// What has changed in the cluster since this was last asked, leaving out the finalizers of hooks.
    pub(super) fn changes(&mut self) -> Vec<String> {
        self.server.log.drain(..).filter(|change| !change.starts_with("release")).collect()
    }

    pub(super) fn state(&self) -> &OperationState {
        self.around.app.status.operation_state.as_ref().unwrap()
    }

    pub(super) fn outcome(&self) -> (OperationPhase, &str) {
        (self.state().phase, &self.state().message)
    }

    pub(super) fn stored_wait(&self) -> Option<Wait> {
        Wait::of_stored(&self.around.app)
    }

    /// Loses all that is not stored, and lists the cluster afresh.
    pub(super) fn restart(&mut self) -> &mut Self {
        (self.run, self.deletion) = (None, Deletion::default());
        self.around.view.objects = self.server.snapshot();
        self
    }

    pub(super) fn pass_time(&mut self, seconds: i64) -> &mut Self {
        self.now += SignedDuration::from_secs(seconds);
        self.settle()
    }

    /// Runs for at least three seconds, and until the cache is up to date.
    pub(super) fn settle(&mut self) -> &mut Self {
        for _ in 0..100 {
            let until = self.now + SignedDuration::from_secs(3);
            while self.turn(until) {}
            if self.around.view.objects == self.server.snapshot() {
                self.store();
                return self;
            }
            self.around.view.objects = self.server.snapshot();
        }
        panic!("it does not settle: {:?}", self.server.log)
    }

    /// False once there is nothing to do before `until`.
    fn turn(&mut self, until: Timestamp) -> bool {
        assert!(
            self.steps < 10_000,
            "it spins: {:?}",
            &self.server.requests[self.server.requests.len().saturating_sub(9)..]
        );
        if self.around.view.watch != Watch::Lagging {
            self.around.view.objects = self.server.snapshot();
        }
        let Decision { effects, wake_at, store } = self.decide();
        self.widest = self.widest.max(effects.len());
        let must_store = store || self.run.as_ref().is_some_and(Run::is_finished);
        if effects.is_empty() && !must_store {
            let wake_at = wake_at.filter(|time| *time <= until);
            assert!(wake_at.is_none_or(|time| time > self.now), "it asks to be woken in the past");
            self.now = wake_at.unwrap_or(self.now);
            return wake_at.is_some() || self.run.as_ref().is_some_and(|run| run.wanted().is_some());
        }
        for (id, effect) in effects {
            let Some(answer) = self.perform(&effect) else { return true };
            match &mut self.run {
                Some(run) => run.answered(id, answer, self.now),
                None => self.deletion.answered(id, answer, self.now),
            }
        }
        if must_store && self.survives() {
            self.stores += 1;
            self.store();
            self.survives();
        }
        true
    }

    fn decide(&mut self) -> Decision {
        let (around, now) = (&self.around, self.now);
        self.run = self.run.take().or_else(|| Run::of(&around.app, now));
        around.with_facts(|facts| match &mut self.run {
            Some(run) => {
                if let Some(wanted) = run.wanted() {
                    let (comparison, revisions) = around.compare(&wanted.revisions[0]);
                    run.compared(&comparison, &revisions, facts);
                }
                if around.app.spec.automated().is_some() || run.state().operation.retry.refresh {
                    let (latest, revisions) = around.compare("");
                    run.offer(&latest, &revisions);
                }
                run.decide(facts, now)
            }
            None if deletion::is_pending(&around.app) => {
                let objects = Vec::from_iter(around.view.objects.values().cloned());
                let latest = deletion::needs_hooks(&around.app).then(|| around.compare("").0);
                self.deletion.decide(facts, &objects, latest.as_ref(), now)
            }
            None => Decision::default(),
        })
    }

    /// `None` if the driver has died of it.
    fn perform(&mut self, effect: &Effect) -> Option<Answer> {
        let answer = self.server.perform(effect);
        let is_lost = self.fault == Fault::LostAnswer(self.steps);
        self.survives().then(|| if is_lost { Err(refusal(0, "connection reset")) } else { answer })
    }

    fn survives(&mut self) -> bool {
        self.steps += 1;
        let dies = self.fault == Fault::Restart(self.steps - 1);
        if dies {
            self.restart();
        }
        !dies
    }

    fn store(&mut self) {
        let app = &mut self.around.app;
        match self.run.take_if(|run| run.is_finished()) {
            Some(run) => conclude(app, run.state()),
            None => {
                app.status.operation_state =
                    self.run.as_ref().map(|run| run.state().clone()).or(app.status.operation_state.take())
            }
        }
        app.metadata.finalizers = self.deletion.finalizers(app).or(app.metadata.finalizers.take());
        *app = Application::from_json(app.to_json()).unwrap();
    }
}
