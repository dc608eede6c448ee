//! A request is consumed once it is served, whatever fails afterwards, and none is lost.

use serde_json::json;
use tiphys_api::cd::names::annotation::{APPLICATION_SET_REFRESH, REFRESHING};
use tiphys_cluster::seam::ApiError;

use super::{Fleet, in_rough_weather};

impl Fleet {
    fn with_folder_a(&mut self) {
        self.model.jobs.repository.commit("a", []);
        self.create(&json!({}));
        self.until_up_to_date(&["a"]);
    }

    fn push(&mut self, folder: &str) {
        self.model.jobs.repository.commit(folder, []);
        self.edit(&json!({"metadata": {"annotations": {APPLICATION_SET_REFRESH: "true"}}}));
    }

    fn is_refreshed(&self) -> bool {
        [APPLICATION_SET_REFRESH, REFRESHING].iter().all(|key| self.set()["metadata"]["annotations"][key].is_null())
    }
}

#[test]
fn no_request_is_lost_or_left_on_whenever_it_comes_and_whatever_crashes() {
    in_rough_weather(|fleet| {
        fleet.with_folder_a();
        let names = ["a", "b", "c", "d", "e", "f", "g"];
        for name in &names[1..] {
            fleet.push(name);
            fleet.dawdle(5);
            if fleet.model.random.usize(..5) == 0 {
                fleet.restart();
            }
        }
        fleet.until_up_to_date(&names);
        fleet.until(|fleet| fleet.is_refreshed());
    });
}

#[test]
fn a_denied_creation_is_retried_without_the_request_and_without_a_fetch() {
    let mut fleet = Fleet::calm();
    fleet.with_folder_a();
    let resolves = fleet.model.jobs.repository.resolves;
    fleet.model.server.admission = Some(Box::new(|_, _, _| Err(ApiError::of_status(403, "Forbidden", "not today"))));
    fleet.push("b");
    fleet.until_error("Application b: not today");
    fleet.pass(60);
    assert!(fleet.is_refreshed());
    fleet.model.server.admission = None;
    fleet.until_up_to_date(&["a", "b"]);
    assert_eq!(fleet.model.jobs.repository.resolves, resolves + 1);
}

#[test]
fn with_the_repository_down_the_request_goes_and_retries_back_off() {
    let mut fleet = Fleet::calm();
    fleet.with_folder_a();
    fleet.model.jobs.repository.is_down = true;
    fleet.push("b");
    fleet.until_error("the repository is down");
    fleet.pass(60);
    assert!(fleet.is_refreshed() && fleet.names() == ["a"]);
    assert!((5..15).contains(&fleet.model.jobs.repository.resolves));
    fleet.model.jobs.repository.is_down = false;
    fleet.until_up_to_date(&["a", "b"]);
}

#[test]
fn a_busy_writer_holds_up_no_refresh_and_its_changes_stand() {
    in_rough_weather(|fleet| {
        fleet.with_folder_a();
        fleet.push("b");
        let mut count = 0;
        fleet.until(|fleet| {
            for _ in 0..5 {
                count += 1;
                let labels = json!({"labels": {"count": count.to_string()}});
                fleet.edit(&json!({"metadata": labels, "spec": {"template": {"metadata": labels}}}));
                fleet.model.pass(super::TICK / 5);
                assert_eq!(fleet.set()["metadata"]["labels"]["count"], count.to_string());
            }
            fleet.is_refreshed() && fleet.names() == ["a", "b"]
        });
    });
}
