//! The apps of one ApplicationSet over a monorepo: their first sync, a commit that all hear of, and one app's refresh.

mod floor;
mod repository;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use tiphys_api::cd::names::{IN_CLUSTER_SERVER, annotation};
use tiphys_cluster::seam::{Address, Kind};

pub(super) use self::repository::Sources;
use self::repository::{DEPLOYMENT, EDITION, Repository, app_name, object_address};
use super::expect;
use crate::Result;
use crate::bench::results::{Measurement, median};
use crate::bench::rig::api::Api;
use crate::bench::rig::in_parallel;
use crate::bench::rig::products::{self, ARGOCD, WORK};
use crate::bench::rig::watch::{Event, Watch};
use crate::bench::stage::Stage;
use crate::bench::trial::Trial;

const FIRST_EDITION: &str = "first";
/// The app that commits touch.
const TOUCHED: usize = 0;
const REFRESHES: usize = 5;

pub(crate) fn monorepo(trial: &Trial) -> Result<()> {
    let fleet = Fleet::new(trial, Sources::Plain, trial.size(500))?;
    trial.record("apps", fleet.deploy()?)?;
    if trial.wants("apps-commit") {
        trial.record("apps-commit", fleet.refresh_all()?)?;
    }
    if trial.wants("apps-refresh") {
        let refreshes = (0..REFRESHES).map(|round| fleet.refresh_one(&format!("round-{round}")));
        trial.record("apps-refresh", median(refreshes.collect::<Result<_>>()?, Measurement::wall)?)?;
    }
    Ok(())
}

pub(crate) fn templated(trial: &Trial) -> Result<()> {
    let fleet = Fleet::new(trial, Sources::HelmAndKustomize, 2 * trial.size(200))?;
    trial.record("templated", fleet.deploy()?)?;
    if trial.wants("templated-commit") { trial.record("templated-commit", fleet.refresh_all()?) } else { Ok(()) }
}

pub(crate) fn tenfold(trial: &Trial) -> Result<()> {
    trial.record("apps-x10", Fleet::new(trial, Sources::Plain, 10 * trial.size(500))?.deploy()?)
}

pub(super) struct Fleet<'t> {
    pub(super) stage: Stage<'t>,
    floor: Option<Arc<Api>>,
    repository: Repository,
    apps: usize,
}

impl<'t> Fleet<'t> {
    pub(super) fn new(trial: &'t Trial, sources: Sources, apps: usize) -> Result<Self> {
        let (mut stage, repository) = (Stage::new(trial)?, Repository::new(sources, apps, FIRST_EDITION)?);
        products::start_apps(&mut stage)?;
        stage.rest();
        Ok(Self { floor: stage.floor()?, stage, repository, apps })
    }

    pub(super) fn deploy(&self) -> Result<Measurement> {
        let (commit, url, api) = (self.repository.commit()?, self.repository.url(), &self.stage.api);
        let counts = || -> Result<Vec<_>> {
            let kinds = [Kind::CONFIG_MAP, Kind::SERVICE_ACCOUNT, DEPLOYMENT];
            kinds.into_iter().map(|kind| Ok(api.count(kind, WORK)?.0)).collect()
        };
        self.stage.poll("the namespace's own objects", || Ok(counts()? == [1, 1, 0]))?;
        let watch = self.stage.watch(Kind::APPLICATION, ARGOCD, "")?;
        let work = || {
            match &self.floor {
                Some(floor) => in_parallel(self.apps, |app| floor::deploy(floor, &url, app, FIRST_EDITION, &commit))?,
                None => api.create(&Kind::SET.at(ARGOCD, "all"), set(&url))?,
            }
            self.until_all(&watch, |app| is_up_to_date(app, &commit))
        };
        self.stage.measure(work, || {
            expect("the number of objects", &counts()?, &[self.apps + 1, self.apps + 1, self.apps])?;
            [TOUCHED, self.apps - 1].into_iter().try_for_each(|app| self.check_edition(app, FIRST_EDITION))
        })
    }

    /// The user asks for each app's refresh, as a webhook does.
    fn refresh_all(&self) -> Result<Measurement> {
        let (edition, api, mut asked) = ("second", &self.stage.api, BTreeSet::new());
        let (commit, watch) = (self.commit(edition)?, self.stage.watch(Kind::APPLICATION, ARGOCD, "")?);
        let work = || {
            in_parallel(self.apps, |app| ask_for_refresh(api, app))?;
            if let Some(floor) = &self.floor {
                floor::update(floor, TOUCHED, edition)?;
                in_parallel(self.apps, |app| floor::report(floor, app, &commit))?;
            }
            // An app may have the commit before it is asked, and must still answer.
            self.until_all(&watch, |app| {
                let is_asked = !app.annotation(annotation::REFRESH).is_empty();
                asked.extend(is_asked.then(|| app.metadata.name.clone()));
                !is_asked && asked.contains(&app.metadata.name) && is_up_to_date(app, &commit)
            })
        };
        self.stage.measure(work, || self.check_edition(TOUCHED, edition))
    }

    /// It is timed until the object has changed.
    fn refresh_one(&self, edition: &str) -> Result<Measurement> {
        let (commit, config_map) = (self.commit(edition)?, object_address(Kind::CONFIG_MAP, TOUCHED));
        let watch =
            self.stage.watch(Kind::CONFIG_MAP, WORK, &format!("fieldSelector=metadata.name%3D{}", config_map.name))?;
        let work = || {
            ask_for_refresh(&self.stage.api, TOUCHED)?;
            self.floor.iter().try_for_each(|floor| floor::update(floor, TOUCHED, edition))?;
            self.stage.follow(&watch, (1, "changes"), |live| Ok(usize::from(live.label(EDITION) == edition)))
        };
        self.stage.measure(work, || {
            self.floor.iter().try_for_each(|floor| floor::report(floor, TOUCHED, &commit))?;
            self.stage.poll("the end of the sync", || {
                let app = self.stage.api.get(&address(TOUCHED))?;
                let sync = &app["status"]["sync"];
                Ok(app["operation"].is_null() && sync["status"] == "Synced" && sync["revision"] == commit)
            })?;
            self.check_edition(TOUCHED, edition)
        })
    }

    /// Edits a live object, and waits until the controller has put it right and is at rest.
    pub(super) fn drift(&self) -> Result<()> {
        floor::update(&self.stage.api, TOUCHED, "drifted")?;
        self.stage.poll("drift to be healed", || Ok(self.check_edition(TOUCHED, FIRST_EDITION).is_ok()))?;
        self.stage.rest();
        Ok(())
    }

    fn commit(&self, edition: &str) -> Result<String> {
        self.repository.write_app(TOUCHED, edition)?;
        self.repository.commit()
    }

    /// Waits until `is_done` holds for the latest state of every app.
    fn until_all(&self, watch: &Watch, mut is_done: impl FnMut(&Event) -> bool) -> Result<()> {
        let mut done = BTreeSet::new();
        self.stage.follow(watch, (self.apps, "apps"), |app| {
            _ = if is_done(app) { done.insert(app.metadata.name.clone()) } else { done.remove(&app.metadata.name) };
            Ok(done.len())
        })
    }

    fn check_edition(&self, app: usize, edition: &str) -> Result<()> {
        let address = object_address(Kind::CONFIG_MAP, app);
        expect(&address.to_string(), &self.stage.api.get(&address)?["data"][EDITION], edition)
    }
}

fn address(app: usize) -> Address {
    Kind::APPLICATION.at(ARGOCD, &app_name(app))
}

fn ask_for_refresh(api: &Api, app: usize) -> Result<()> {
    api.patch(&address(app), "", &json!({"metadata": {"annotations": {annotation::REFRESH: "normal"}}}))
}

fn is_up_to_date(app: &Event, commit: &str) -> bool {
    matches!(&app.cells[..], [_, sync, health, revision, ..] if sync == "Synced" && health == "Healthy" && revision == commit)
}

fn set(url: &str) -> Value {
    json!({"spec": {
        "goTemplate": true,
        "generators": [{"git": {"repoURL": url, "revision": "main", "directories": [{"path": "apps/*"}]}}],
        "template": {"metadata": {"name": "{{.path.basename}}"}, "spec": app_spec(url, "{{.path.path}}")},
    }})
}

fn app_spec(url: &str, path: &str) -> Value {
    json!({
        "project": "default",
        "source": {"repoURL": url, "path": path, "targetRevision": "main"},
        "destination": {"server": IN_CLUSTER_SERVER, "namespace": WORK},
        "syncPolicy": {"automated": {"prune": true, "selfHeal": true}},
    })
}
