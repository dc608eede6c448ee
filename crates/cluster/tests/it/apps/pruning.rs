//! The proof of ownership must hold when the delete arrives.

use jiff::SignedDuration;
use serde_json::json;
use tiphys_api::cd::names::annotation;
use tiphys_cluster::seam::Kind;
use tiphys_gitops::effect::Effect;

use super::{Site, automated, config_map};

#[test]
fn an_object_that_loses_its_marks_between_a_read_and_its_delete_stays() {
    let mut site = Site::calm();
    site.git().commit("shop", [config_map("a", "1"), config_map("b", "1")]);
    site.create("shop", &automated());
    site.until_synced("shop");
    site.wait(5);
    // The first delete is from a stale cache, so it conflicts, and the second is from a read.
    site.model.jobs.stalled.insert(Kind::CONFIG_MAP);
    site.tamper("b", &json!({"metadata": {"labels": {"touched": "once"}}}));
    site.git().commit("shop", [config_map("a", "1")]);
    site.request_refresh("shop", "normal");
    let deletes = |site: &Site| site.model.jobs.effects.iter().filter(|it| matches!(it, Effect::Delete { .. })).count();
    let has_sent_two = (0..10_000).any(|_| {
        site.model.pass(SignedDuration::from_millis(1));
        deletes(&site) == 2
    });
    assert!(has_sent_two);
    site.tamper("b", &json!({"metadata": {"annotations": {annotation::TRACKING_ID: null}}}));
    site.model.jobs.stalled.clear();
    site.until_synced("shop");
    assert_eq!(site.live("b"), Some("1"));
}
