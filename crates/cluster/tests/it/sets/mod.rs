//! The ApplicationSet controller on the model. The tests play the controller of apps themselves.

mod costs;
mod guard;
mod refresh;
mod rollout;
mod writes;

use jiff::SignedDuration;
use serde_json::{Value, json};
use tiphys_api::cd::names::IN_CLUSTER_SERVER;
use tiphys_cluster::seam::{Address, Kind};
use tiphys_cluster::sets::Sets;
use tiphys_gitops::settings::NamespacePatterns;

use crate::model::{Model, Weather, merge};
use crate::world::for_each_seed;

const CONTROL: &str = "argocd";
const REPO: &str = "https://git.example/all";
const TICK: SignedDuration = SignedDuration::from_millis(250);
/// Less than the interval between polls, so that nothing passes only because a poll has come.
const MAX_TICKS: usize = 440;

struct Fleet {
    model: Model<Sets>,
}

fn in_rough_weather(check: impl Fn(&mut Fleet)) {
    for_each_seed(0..20, |seed| check(&mut Fleet::new(seed, Weather::ROUGH)));
}

fn set_address() -> Address {
    Kind::SET.at(CONTROL, "fleet")
}

fn app_address(name: &str) -> Address {
    Kind::APPLICATION.at(CONTROL, name)
}

/// A spec whose generator gives these names.
fn listing(names: &[&str]) -> Value {
    let elements: Vec<_> = names.iter().map(|name| json!({"path.basename": name})).collect();
    json!({"generators": [{"list": {"elements": elements}}]})
}

impl Fleet {
    fn new(seed: u64, weather: Weather) -> Self {
        let mut fleet = Self { model: Model::new(seed, weather) };
        fleet.model.server.create(&Kind::PROJECT.at(CONTROL, "default"), json!({"spec": {}})).unwrap();
        fleet.restart();
        fleet
    }

    fn calm() -> Self {
        Self::new(0, Weather::CALM)
    }

    fn restart(&mut self) {
        self.model.crash();
        self.model.start(Sets::new(CONTROL.into(), NamespacePatterns::default()));
    }

    /// A set with an app for each folder of the repository, and `spec` laid over that.
    fn create(&mut self, spec: &Value) {
        let mut whole = json!({
            "generators": [{"git": {"repoURL": REPO, "revision": "main", "directories": [{"path": "*"}]}}],
            "template": {
                "metadata": {"name": "{{path.basename}}", "labels": {"name": "{{path.basename}}"}},
                "spec": {
                    "project": "default",
                    "source": {"repoURL": REPO, "path": "{{path.basename}}", "targetRevision": "main"},
                    "destination": {"server": IN_CLUSTER_SERVER, "namespace": "web"},
                },
            },
        });
        merge(&mut whole, spec);
        self.model.server.create(&set_address(), json!({"spec": whole})).unwrap();
    }

    fn edit(&mut self, patch: &Value) {
        self.model.server.patch(&set_address(), patch).unwrap();
    }

    fn edit_app(&mut self, name: &str, patch: &Value) {
        self.model.server.patch(&app_address(name), patch).unwrap();
    }

    fn list(&mut self, names: &[&str]) {
        self.edit(&json!({"spec": listing(names)}));
    }

    fn set(&self) -> &Value {
        self.model.server.get(&set_address()).unwrap_or(&Value::Null)
    }

    fn app(&self, name: &str) -> &Value {
        self.model.server.get(&app_address(name)).unwrap_or(&Value::Null)
    }

    fn names(&self) -> Vec<String> {
        self.model.server.all(Kind::APPLICATION).into_iter().map(|(address, _)| address.name).collect()
    }

    /// The message of the set's error, if it has one.
    fn error(&self) -> Option<&str> {
        let conditions = self.set()["status"]["conditions"].as_array()?;
        conditions.iter().find(|it| it["type"] == "ErrorOccurred" && it["status"] == "True")?["message"].as_str()
    }

    fn pass(&mut self, seconds: i64) {
        self.model.pass(SignedDuration::from_secs(seconds));
    }

    fn dawdle(&mut self, most: usize) {
        (0..self.model.random.usize(..=most)).for_each(|_| self.model.pass(TICK));
    }

    #[track_caller]
    fn until(&mut self, mut is_reached: impl FnMut(&mut Self) -> bool) {
        for _ in 0..MAX_TICKS {
            if is_reached(self) {
                return;
            }
            self.model.pass(TICK);
        }
        panic!("nothing more happens, with {:?}:\n{:#}", self.names(), self.set());
    }

    #[track_caller]
    fn until_up_to_date(&mut self, names: &[&str]) {
        self.until(|fleet| {
            let status = &fleet.set()["status"];
            let has_spoken = status["conditions"].as_array().is_some_and(|all| all.len() >= 3);
            let count = status["resourcesCount"].as_u64().unwrap_or_default();
            fleet.names() == names && count == names.len() as u64 && has_spoken && fleet.error().is_none()
        });
    }

    #[track_caller]
    fn until_error(&mut self, part: &str) -> String {
        self.until(|fleet| fleet.error().is_some_and(|message| message.contains(part)));
        self.error().unwrap().to_owned()
    }
}
