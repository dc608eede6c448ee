//! The Application controller on the model.

mod cache;
mod costs;
mod crashes;
mod life;
mod pruning;
mod refresh;

use jiff::SignedDuration;
use serde_json::{Value, json};
use tiphys_api::cd::names::{IN_CLUSTER_SERVER, annotation};
use tiphys_cluster::apps::{Apps, Options};
use tiphys_cluster::seam::{Address, Kind};
use tiphys_gitops::settings::NamespacePatterns;

use crate::model::{Model, Repository, Weather};
use crate::world::for_each_seed;

const CONTROL: &str = "argocd";
const TARGET: &str = "web";
const TICK: SignedDuration = SignedDuration::from_millis(250);
/// Less than the interval between polls, so that nothing passes only because a poll has come.
const MAX_TICKS: usize = 440;

struct Site {
    model: Model<Apps>,
}

fn in_rough_weather(check: impl Fn(&mut Site)) {
    for_each_seed(0..20, |seed| check(&mut Site::new(seed, Weather::ROUGH)));
}

impl Site {
    fn new(seed: u64, weather: Weather) -> Self {
        let mut site = Self { model: Model::new(seed, weather) };
        site.restart();
        site
    }

    fn calm() -> Self {
        Self::new(0, Weather::CALM)
    }

    fn restart(&mut self) {
        self.model.crash();
        let application_namespaces = NamespacePatterns::parse("team-*");
        self.model.start(Apps::new(Options {
            namespace: CONTROL.into(),
            application_namespaces,
            ..Options::default()
        }));
    }

    fn git(&mut self) -> &mut Repository {
        &mut self.model.jobs.repository
    }

    /// An app that deploys the folder of its name, with `patch` laid over it.
    fn create(&mut self, name: &str, patch: &Value) {
        self.create_at(&address(name), patch);
    }

    fn create_at(&mut self, address: &Address, patch: &Value) {
        let mut app = json!({"spec": {
            "project": "default",
            "source": {"repoURL": "https://git.example/all", "path": address.name, "targetRevision": "main"},
            "destination": {"server": IN_CLUSTER_SERVER, "namespace": TARGET},
        }});
        crate::model::merge(&mut app, patch);
        self.model.server.create(address, app).unwrap();
    }

    /// Commits one ConfigMap of the app's name, and waits until automation has synced it.
    fn deploy(&mut self, name: &str) {
        self.git().commit(name, [config_map(name, "1")]);
        self.create(name, &automated());
        self.until_synced(name);
    }

    fn edit(&mut self, name: &str, patch: &Value) {
        self.model.server.patch(&address(name), patch).unwrap();
    }

    fn request_refresh(&mut self, name: &str, type_: &str) {
        self.edit(name, &json!({"metadata": {"annotations": {annotation::REFRESH: type_}}}));
    }

    fn until_refreshed(&mut self, name: &str) {
        self.until(|site| site.app(name)["metadata"]["annotations"][annotation::REFRESH].is_null());
    }

    fn refresh(&mut self, name: &str) {
        self.request_refresh(name, "normal");
        self.until_refreshed(name);
    }

    fn configure(&mut self, data: &Value) {
        let (server, address) = (&mut self.model.server, Kind::CONFIG_MAP.at(CONTROL, "argocd-cm"));
        let map = json!({"data": data});
        server.create(&address, map.clone()).or_else(|_| server.patch(&address, &map)).unwrap();
    }

    fn app(&self, name: &str) -> &Value {
        self.model.server.get(&address(name)).unwrap_or(&Value::Null)
    }

    fn status(&self, name: &str) -> &Value {
        &self.app(name)["status"]
    }

    fn condition(&self, name: &str, type_: &str) -> Option<&str> {
        self.status(name)["conditions"].as_array()?.iter().find(|it| it["type"] == type_)?["message"].as_str()
    }

    /// The value of a ConfigMap that [`config_map`] has made.
    fn live(&self, name: &str) -> Option<&str> {
        self.model.server.get(&Kind::CONFIG_MAP.at(TARGET, name))?["data"]["value"].as_str()
    }

    fn tamper(&mut self, name: &str, patch: &Value) {
        self.model.server.patch(&Kind::CONFIG_MAP.at(TARGET, name), patch).unwrap();
    }

    fn events(&self, reason: &str) -> Vec<&str> {
        let events = self.model.server.events.iter().filter(|event| event["reason"] == reason);
        events.filter_map(|event| event["message"].as_str()).collect()
    }

    fn examinations(&self) -> u64 {
        self.model.controller.as_ref().unwrap().examinations()
    }

    /// Each pod ends at some time, as its `command` says.
    fn tick(&mut self) {
        for (address, pod) in self.model.server.all(Kind::POD) {
            let phase = &pod["spec"]["containers"][0]["command"][0];
            if pod["status"]["phase"] == "Pending" && phase.is_string() && self.model.random.u8(..4) == 0 {
                self.model.server.patch(&address, &json!({"status": {"phase": phase}})).unwrap();
            }
        }
        self.model.pass(TICK);
    }

    fn wait(&mut self, seconds: i64) {
        self.model.pass(SignedDuration::from_secs(seconds));
    }

    #[track_caller]
    fn until(&mut self, mut is_reached: impl FnMut(&mut Self) -> bool) {
        for _ in 0..MAX_TICKS {
            if is_reached(self) {
                return;
            }
            self.tick();
        }
        let apps = self.model.server.all(Kind::APPLICATION).into_iter().take(3).map(|(_, app)| format!("{app:#}"));
        let latest = self.model.jobs.effects.iter().rev().take(15).rev().map(ToString::to_string);
        panic!("nothing more happens:\n{}", apps.chain(latest).collect::<Vec<_>>().join("\n"));
    }

    /// To the latest commit, with no operation left.
    fn is_synced(&self, name: &str) -> bool {
        let (sync, head) = (&self.status(name)["sync"], self.model.jobs.repository.head());
        sync["status"] == "Synced" && sync["revision"] == head && self.app(name)["operation"].is_null()
    }

    #[track_caller]
    fn until_synced(&mut self, name: &str) {
        self.until(|site| site.is_synced(name));
    }
}

fn address(name: &str) -> Address {
    Kind::APPLICATION.at(CONTROL, name)
}

fn automated() -> Value {
    json!({"spec": {"syncPolicy": {"automated": {"prune": true, "selfHeal": true}}}})
}

fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": value}})
}

/// A pod that ends in `phase`, or never.
fn hook(name: &str, type_: &str, phase: Option<&str>) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "annotations": {annotation::HOOK: type_}},
        "spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "i", "command": [phase]}]},
    })
}
