//! The refresh annotation, and polling.

use serde_json::json;
use tiphys_api::cd::names::annotation;

use super::{Site, address, automated, config_map, in_rough_weather};

#[test]
fn the_annotation_goes_only_with_a_status_of_the_commit_that_came_before_it() {
    in_rough_weather(|site| {
        site.git().commit("shop", [config_map("a", "0")]);
        site.create("shop", &json!({}));
        for round in 1..6 {
            let commit = site.git().commit("shop", [config_map("a", &round.to_string())]);
            let asked_at = site.model.server.log.len();
            site.request_refresh("shop", "normal");
            if site.model.random.u8(..3) == 0 {
                site.tick();
                site.restart();
            }
            site.until_refreshed("shop");
            let versions = site.model.server.log[asked_at..].iter().filter(|it| it.address == address("shop"));
            let mut versions = versions.filter_map(|entry| entry.new.as_ref());
            let served = versions.find(|app| app["metadata"]["annotations"][annotation::REFRESH].is_null()).unwrap();
            assert_eq!(served["status"]["sync"]["revision"], commit);
            // So that the controller has seen the annotation go before it comes again.
            site.wait(5);
        }
    });
}

#[test]
fn a_request_that_hides_behind_another_is_not_lost() {
    in_rough_weather(|site| {
        site.deploy("shop");
        for round in 2..12 {
            site.git().commit("shop", [config_map("shop", &round.to_string())]);
            site.request_refresh("shop", "normal");
            (0..site.model.random.u8(..8)).for_each(|_| site.tick());
        }
        site.until_synced("shop");
        assert_eq!(site.live("shop"), Some("11"));
    });
}

#[test]
fn a_hard_refresh_bypasses_the_cache_once_however_many_writes_fail() {
    in_rough_weather(|site| {
        site.deploy("shop");
        site.request_refresh("shop", "hard");
        for round in 0..20 {
            site.edit("shop", &json!({"metadata": {"labels": {"round": round.to_string()}}}));
            site.tick();
        }
        site.until_refreshed("shop");
        assert_eq!(site.git().hard_renders, 1);
        assert_eq!(site.app("shop")["metadata"]["labels"]["round"], "19");
    });
}

#[test]
fn a_refresh_that_fails_is_consumed_and_the_app_recovers_unaided() {
    in_rough_weather(|site| {
        site.deploy("shop");
        site.git().is_down = true;
        site.refresh("shop");
        assert_eq!(site.status("shop")["sync"]["status"], "Unknown");
        assert!(site.condition("shop", "ComparisonError").unwrap().ends_with("the repository is down"));
        site.wait(20);
        let (resolves, versions) = (site.git().resolves, site.model.server.log.len());
        site.wait(600);
        assert!(site.git().resolves - resolves < 30, "it does not back off");
        assert_eq!((site.model.server.log.len(), site.live("shop")), (versions, Some("1")));

        site.git().is_down = false;
        site.until_synced("shop");
        assert_eq!(site.condition("shop", "ComparisonError"), None);
    });
}

#[test]
fn one_poll_serves_every_app_of_a_repository_and_at_rest_nothing_is_written() {
    let mut site = Site::calm();
    let names = Vec::from_iter((0..40).map(|number| format!("app-{number}")));
    for name in &names {
        site.git().commit(name, [config_map(name, "1")]);
        site.create(name, &automated());
    }
    names.iter().for_each(|name| site.until_synced(name));
    site.wait(5);
    let count = |site: &mut Site| [site.model.writes, site.model.server.events.len(), site.git().renders];
    let (before, resolves) = (count(&mut site), site.git().resolves);
    site.wait(1800);
    assert_eq!(count(&mut site), before);
    assert!((10..=15).contains(&(site.git().resolves - resolves)));

    site.restart();
    site.wait(300);
    assert_eq!(site.model.writes, before[0], "a restart rewrote something");

    site.git().commit("app-7", [config_map("app-7", "2")]);
    site.wait(180);
    assert!(names.iter().all(|name| site.is_synced(name)));
    assert_eq!((site.live("app-7"), site.events("OperationStarted").len()), (Some("2"), 41));
}

#[test]
fn a_later_commit_that_another_leader_has_found_is_not_taken_back() {
    let mut site = Site::calm();
    site.deploy("shop");
    site.wait(5);
    let (later, written) = (site.git().commit("other", []), site.model.server.log.len());
    site.edit("shop", &json!({"status": {"sync": {"revision": later}}}));
    site.wait(5);
    let mut versions = site.model.server.log[written..].iter().filter_map(|entry| entry.new.as_ref());
    assert!(versions.all(|app| app["status"]["sync"]["revision"] == later));
}
