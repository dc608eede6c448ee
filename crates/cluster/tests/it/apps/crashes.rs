//! The controller dies at each of its writes in turn, to the Application or to the destination.

use serde_json::{Value, json};
use tiphys_api::cd::names::{annotation, finalizer};
use tiphys_cluster::seam::Kind;

use super::{Site, TARGET, address, automated, config_map, hook};
use crate::model::Weather;
use crate::world::for_each_seed;

const MAX_DOWNTIME_TICKS: usize = 24;

fn with(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

impl Site {
    #[track_caller]
    fn recover_until(&mut self, is_reached: impl Fn(&Self) -> bool) {
        self.until(|site| {
            if site.model.controller.is_none() {
                (0..site.model.random.usize(..MAX_DOWNTIME_TICKS)).for_each(|_| site.tick());
                site.restart();
            }
            is_reached(site)
        });
    }

    /// Each creation and removal in the destination, in order.
    fn comings_and_goings(&self) -> Vec<String> {
        let entries = self.model.server.log.iter().filter(|entry| entry.address.namespace == TARGET);
        let told = entries.filter_map(|entry| match (&entry.old, &entry.new) {
            (None, _) => Some(format!("+{}", entry.address.name)),
            (_, None) => Some(format!("-{}", entry.address.name)),
            _ => None,
        });
        told.collect()
    }
}

fn survives_a_crash_at_every_write(story: impl Fn(&mut Site), expected: &[&str]) {
    let run = |seed, weather, crash_at_write| {
        let mut site = Site::new(seed, weather);
        site.model.crash_at_write = crash_at_write;
        story(&mut site);
        assert_eq!(site.comings_and_goings(), expected, "with a crash at write {crash_at_write:?}");
        let pods = site.model.server.all(Kind::POD);
        assert!(pods.iter().all(|(_, pod)| pod["metadata"]["finalizers"].get(0).is_none()), "{pods:#?}");
        site.model.writes
    };
    run(0, Weather::CALM, None);
    for_each_seed(0..3, |seed| {
        (0..run(seed, Weather::ROUGH, None)).for_each(|write| _ = run(seed, Weather::ROUGH, Some(write)));
    });
}

#[test]
fn a_sync_with_hooks_and_waves_runs_each_hook_once_and_in_order() {
    let story = |site: &mut Site| {
        let objects = [
            hook("smoke", "PostSync", Some("Succeeded")),
            with(config_map("late", "1"), annotation::SYNC_WAVE, "1"),
            config_map("early", "1"),
            hook("migrate", "PreSync", Some("Succeeded")),
            hook("alarm", "SyncFail", Some("Succeeded")),
        ];
        site.git().commit("shop", objects);
        site.create("shop", &automated());
        site.recover_until(|site| site.is_synced("shop"));
        let status = site.status("shop");
        assert_eq!(status["operationState"]["phase"], "Succeeded");
        assert_eq!(status["history"].as_array().unwrap().len(), 1, "{status:#}");
    };
    survives_a_crash_at_every_write(story, &["+migrate", "+early", "+late", "+smoke"]);
}

#[test]
fn a_failed_hook_stops_the_sync_and_starts_the_hook_for_failures() {
    let story = |site: &mut Site| {
        let migrate = with(hook("migrate", "PreSync", Some("Failed")), annotation::HOOK_DELETE_POLICY, "HookSucceeded");
        site.git().commit("shop", [migrate, config_map("a", "1"), hook("alarm", "SyncFail", Some("Succeeded"))]);
        site.create("shop", &json!({"operation": {"sync": {}}}));
        site.recover_until(|site| site.app("shop")["operation"].is_null());
        assert_eq!(site.status("shop")["operationState"]["phase"], "Failed");
    };
    survives_a_crash_at_every_write(story, &["+migrate", "+alarm"]);
}

#[test]
fn a_prune_and_a_cascading_deletion_remove_each_object() {
    let story = |site: &mut Site| {
        let kept = config_map("kept", "1");
        site.git().commit("shop", [kept.clone(), with(config_map("dropped", "1"), annotation::SYNC_WAVE, "1")]);
        site.create("shop", &automated());
        site.recover_until(|site| site.is_synced("shop"));
        site.git().commit("shop", [kept]);
        site.request_refresh("shop", "normal");
        site.recover_until(|site| site.is_synced("shop"));
        site.edit("shop", &json!({"metadata": {"finalizers": [finalizer::RESOURCES]}}));
        site.model.server.ask_to_delete(&address("shop"), &Value::Null).unwrap();
        site.recover_until(|site| site.app("shop").is_null());
    };
    survives_a_crash_at_every_write(story, &["+kept", "+dropped", "-dropped", "-kept"]);
}

#[test]
fn a_hook_loses_its_finalizer_when_its_app_vanishes_during_the_sync() {
    super::in_rough_weather(|site| {
        site.git().commit("shop", [hook("migrate", "PreSync", None), config_map("a", "1")]);
        site.create("shop", &automated());
        let pod = Kind::POD.at(TARGET, "migrate");
        site.until(|site| site.model.server.get(&pod).is_some());
        site.model.server.delete(&address("shop"));
        site.until(|site| site.model.server.get(&pod).is_none() && site.model.link.watched().is_empty());
        assert_eq!(site.live("a"), None);
    });
}

#[test]
fn a_hook_that_no_sync_will_come_back_for_loses_its_finalizer() {
    let mut site = Site::calm();
    site.git().commit("shop", [hook("migrate", "PreSync", Some("Succeeded")), config_map("a", "1")]);
    site.create("shop", &automated());
    site.until_synced("shop");
    let pod = Kind::POD.at(TARGET, "migrate");
    site.model.server.patch(&pod, &json!({"metadata": {"finalizers": [finalizer::HOOK, "theirs"]}})).unwrap();
    site.until(|site| site.model.server.get(&pod).unwrap()["metadata"]["finalizers"] == json!(["theirs"]));
}

#[test]
fn an_app_takes_along_an_object_that_its_watch_has_yet_to_show() {
    let mut site = Site::calm();
    site.deploy("shop");
    site.git().commit("shop", [config_map("shop", "1"), config_map("new", "1")]);
    site.edit("shop", &json!({"metadata": {"finalizers": [finalizer::RESOURCES]}, "spec": {"syncPolicy": null}}));
    site.refresh("shop");
    site.model.jobs.stalled.insert(Kind::CONFIG_MAP);
    let by_another_leader = with(config_map("new", "1"), "argocd.argoproj.io/tracking-id", "shop:/ConfigMap:web/new");
    site.model.server.create(&Kind::CONFIG_MAP.at(TARGET, "new"), by_another_leader).unwrap();
    site.model.server.ask_to_delete(&address("shop"), &Value::Null).unwrap();
    site.until(|site| site.app("shop").is_null());
    assert_eq!([site.live("shop"), site.live("new")], [None, None]);
}
