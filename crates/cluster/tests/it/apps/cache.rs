//! What is watched, what is read, and what wakes an app.

use serde_json::json;
use tiphys_cluster::seam::{Detail, Kind};

use super::{CONTROL, Site, TARGET, automated, config_map, in_rough_weather};

#[test]
fn a_cluster_is_watched_only_while_an_app_needs_it_and_whole_only_where_that_pays() {
    let mut site = Site::calm();
    site.configure(&json!({"resource.exclusions": "[{apiGroups: [''], kinds: [ServiceAccount]}]"}));
    site.wait(10);
    assert!(site.model.link.watched().is_empty());

    site.deploy("shop");
    let watched = site.model.link.watched();
    assert_eq!([watched[&Kind::CONFIG_MAP], watched[&Kind::POD]], [Detail::Metadata, Detail::Whole]);
    assert!(!watched.contains_key(&Kind::SERVICE_ACCOUNT));

    site.git().commit("shop", Vec::from_iter((0..100).map(|number| config_map(&format!("c{number}"), "1"))));
    site.refresh("shop");
    site.until_synced("shop");
    let effects = site.model.jobs.effects.len();
    site.restart();
    site.refresh("shop");
    assert!(site.is_synced("shop") && site.model.jobs.effects.len() - effects < 20);
    let watched = site.model.link.watched();
    assert_eq!([watched[&Kind::CONFIG_MAP], watched[&Kind::SECRET]], [Detail::Whole, Detail::Metadata]);

    site.model.server.delete(&super::address("shop"));
    site.until(|site| site.model.link.watched().is_empty());
}

#[test]
fn an_event_that_cannot_change_a_status_wakes_nothing() {
    let mut site = Site::calm();
    site.deploy("shop");
    site.wait(5);
    let examinations = site.examinations();
    site.model.server.create(&Kind::CONFIG_MAP.at(TARGET, "other"), config_map("other", "1")).unwrap();
    site.tamper("other", &json!({"data": {"value": "2"}}));
    site.tamper("shop", &json!({"status": {"heartbeat": 1}}));
    site.edit("shop", &json!({"metadata": {"labels": {"team": "a"}}}));
    site.wait(5);
    assert_eq!(site.examinations(), examinations);

    let uid = &site.model.server.get(&Kind::CONFIG_MAP.at(TARGET, "shop")).unwrap()["metadata"]["uid"];
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "shop", "uid": uid});
    let pod = json!({"metadata": {"ownerReferences": [owner]}, "spec": {"containers": [{"image": "shop:1"}]}});
    site.model.server.create(&Kind::POD.at(TARGET, "child"), pod).unwrap();
    site.until(|site| site.status("shop")["summary"]["images"] == json!(["shop:1"]));
    let examinations = site.examinations();
    site.model.server.patch(&Kind::POD.at(TARGET, "child"), &json!({"status": {"phase": "Running"}})).unwrap();
    site.wait(5);
    assert_eq!(site.examinations(), examinations);
}

#[test]
fn drift_is_healed_by_one_sync_however_the_watches_lag() {
    in_rough_weather(|site| {
        site.deploy("shop");
        site.wait(10);
        site.tamper("shop", &json!({"data": {"value": "by hand"}}));
        site.until(|site| site.live("shop") == Some("1"));
        site.wait(10);
        site.model.server.delete(&Kind::CONFIG_MAP.at(TARGET, "shop"));
        site.until(|site| site.live("shop") == Some("1"));
        site.wait(60);
        let versions =
            site.model.server.log.iter().filter_map(|entry| Some((entry.old.as_ref()?, entry.new.as_ref()?)));
        let starts = versions.filter(|(old, new)| old["operation"].is_null() && !new["operation"].is_null());
        assert_eq!(starts.count(), 3);
        assert!(site.is_synced("shop"));
    });
}

#[test]
fn no_app_is_judged_until_every_list_is_in() {
    let mut site = Site::calm();
    site.deploy("shop");
    site.model.jobs.stalled.insert(Kind::SECRET);
    site.git().commit("shop", [config_map("new", "1")]);
    site.restart();
    let versions = site.model.server.log.len();
    site.wait(25);
    assert_eq!(site.model.server.log.len(), versions);
    site.model.jobs.stalled.clear();
    site.until_synced("shop");
    assert_eq!([site.live("shop"), site.live("new")], [None, Some("1")]);
}

#[test]
fn a_kind_that_may_not_be_listed_is_synced_healed_and_pruned_by_name() {
    let mut site = Site::calm();
    site.model.jobs.forbidden.insert(Kind::CONFIG_MAP);
    site.deploy("shop");
    site.tamper("shop", &json!({"data": {"value": "by hand"}}));
    site.until(|site| site.live("shop") == Some("1"));
    site.git().commit("shop", [config_map("new", "1")]);
    site.restart();
    site.until_synced("shop");
    assert_eq!([site.live("shop"), site.live("new")], [None, Some("1")]);
}

#[test]
fn a_cluster_that_never_answers_holds_up_no_other() {
    let mut site = Site::calm();
    let secret = json!({
        "metadata": {"labels": {"argocd.argoproj.io/secret-type": "cluster"}},
        "stringData": {"server": "https://silent.example"},
    });
    site.model.server.create(&Kind::SECRET.at(CONTROL, "silent"), secret).unwrap();
    site.git().commit("away", [config_map("away", "1")]);
    for number in 0..100 {
        let mut app = automated();
        app["spec"]["destination"] = json!({"server": "https://silent.example"});
        site.create(&format!("away-{number}"), &app);
    }
    site.wait(5);
    let began = site.model.server.now;
    site.deploy("shop");
    assert!(site.model.server.now.duration_since(began).as_secs() < 2);
}
