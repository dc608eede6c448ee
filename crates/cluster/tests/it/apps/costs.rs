//! What the benchmark's apps may cost in requests, effects and renders.

use tiphys_cluster::seam::Request;
use tiphys_gitops::effect::Effect;

use super::{Site, automated, config_map};
use crate::costs::assert_within;

const APPS: usize = 60;

/// With their names. Each has a folder of one repository.
fn synced_apps() -> (Site, Vec<String>) {
    let (mut site, names) = (Site::calm(), (0..APPS).map(|number| format!("app-{number}")).collect::<Vec<_>>());
    names.iter().for_each(|name| _ = site.git().commit(name, [config_map(name, "1")]));
    names.iter().for_each(|name| site.create(name, &automated()));
    names.iter().for_each(|name| site.until_synced(name));
    site.wait(5);
    (site, names)
}

/// Takes the effects so far, and gives the numbers of writes and of all others.
fn take_effects(site: &mut Site) -> (usize, usize) {
    let effects = std::mem::take(&mut site.model.jobs.effects);
    let writes = effects.iter().filter(|effect| matches!(effect, Effect::Write { .. })).count();
    (writes, effects.len() - writes)
}

#[test]
fn a_first_sync_and_a_refresh_of_all_cost_a_few_requests_an_app() {
    let (mut site, names) = synced_apps();
    assert_within(&mut site.model.requests, &[("create AppProject", 1), ("patch Application", 3 * APPS)]);
    let (writes, reads) = take_effects(&mut site);
    assert_eq!((writes, site.git().renders), (APPS, APPS));
    assert!(reads <= APPS / 2, "{reads} reads");
    assert!(site.model.server.events.len() <= 6 * APPS, "{} events", site.model.server.events.len());

    let (resolves, events) = (site.git().resolves, site.model.server.events.len());
    site.git().commit("app-7", [config_map("app-7", "2")]);
    names.iter().for_each(|name| site.request_refresh(name, "normal"));
    names.iter().for_each(|name| site.until_synced(name));
    site.wait(5);
    assert_within(&mut site.model.requests, &[("patch Application", 2 * APPS + 2)]);
    assert_eq!(take_effects(&mut site).0, 1);
    let (resolves, events) = (site.git().resolves - resolves, site.model.server.events.len() - events);
    assert!(resolves <= APPS / 2 && events <= 6, "{resolves} resolves and {events} events");
}

#[test]
fn a_refreshed_app_is_synced_before_the_others_of_its_repository_are_written() {
    let (mut site, names) = synced_apps();
    site.model.requests.clear();

    site.git().commit("app-59", [config_map("app-59", "2")]);
    site.request_refresh("app-59", "normal");
    names.iter().for_each(|name| site.until_synced(name));
    site.wait(5);
    let written = site.model.requests.iter().filter_map(|request| match request {
        Request::Patch(app, _) => Some(app.name.as_str()),
        _ => None,
    });
    let written: Vec<_> = written.collect();
    assert_eq!(written[..2], ["app-59"; 2], "the start and the end of its sync come first");
    assert!(names.iter().all(|name| written.contains(&name.as_str())), "{written:?}");
}
