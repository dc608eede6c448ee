//! Two controllers that share locks through PostgreSQL.

use serde_json::json;

use super::{Namespace, holding, until_it_runs, until_it_says};
use crate::cluster::postgres::{PostgresServer, config_for};
use crate::support::eventually;

const SEMAPHORE: &str = "{semaphores: [{namespace: all, database: {key: s}}]}";

fn site(name: &str, database: &PostgresServer) -> Namespace {
    let namespace = Namespace::new(name);
    let postgresql = config_for(&namespace, database);
    namespace
        .configure(json!({"synchronization": {"controllerName": name, "postgresql": postgresql, "pollSeconds": 1}}));
    namespace
}

#[test]
#[ignore = "needs the test cluster"]
fn controllers_share_a_semaphore_in_order_of_priority_through_a_crash_and_an_outage() {
    let mut database = PostgresServer::start();
    let (east, west) = (site("locks-east", &database), site("locks-west", &database));
    let (east_controller, _west_controller) = (east.controller(), west.controller());
    east.submit("early", holding(SEMAPHORE));
    until_it_says(&east, "early", "semaphore all/Database/s has no limit in the database");
    let sync = |words: &str| {
        let mut command = east.command(&format!("sync {words} -n all --type database"));
        east.home.spawn(command.env("TIPHYS_CONTROLLER_CONFIG", "locks-east")).wait()
    };
    sync("create s --limit 1").exits(0);
    assert_eq!(database.sql("select name, sizelimit from sync_limit").trim(), "all/s|1");

    east.submit("first", holding(SEMAPHORE));
    until_it_runs(&east, "first");
    east.submit("low", holding(SEMAPHORE));
    until_it_says(&east, "low", "Lock status: 0/1");
    west.submit("high", holding(SEMAPHORE).replacen('{', "{priority: 5, ", 1));
    until_it_says(&west, "high", "Lock status: 0/1");
    west.tiphys("why high").exits(0).prints("held by locks-east/first (controller locks-east)");
    let rows = |database: &PostgresServer| database.sql("select name, workflowkey, held from sync_state order by 2");
    let expected = "sem/all/s|locks-east/first|t\nsem/all/s|locks-east/low|f\nsem/all/s|locks-west/high|f";
    assert_eq!(rows(&database).trim(), expected);

    // The holder goes while its controller is dead, and the next one finds no database at first.
    drop(east_controller);
    east.tiphys("delete first").exits(0);
    database.stop();
    let _east_controller = east.controller();
    until_it_says(&east, "low", "cannot connect to");
    database.resume();
    until_it_runs(&west, "high");
    assert_eq!(east.get("workflow low")["status"]["phase"], "Pending");
    sync("update s --limit 2").exits(0);
    until_it_runs(&east, "low");

    east.tiphys("resume low").exits(0);
    west.tiphys("terminate high").exits(0);
    assert!(eventually(|| rows(&database).trim().is_empty()), "{}", rows(&database));
}

#[test]
#[ignore = "needs the test cluster"]
fn a_mutex_that_two_controllers_race_for_has_one_holder_at_a_time() {
    const EACH: usize = 15;
    let database = PostgresServer::start();
    let sites = [site("locks-north", &database), site("locks-south", &database)];
    let _controllers = sites.each_ref().map(Namespace::controller);
    let spec = json!({
        "synchronization": {"mutexes": [{"namespace": "all", "name": "m", "database": true}, {"name": "own"}]},
        "templates": [{"name": "main", "suspend": {"duration": "50ms"}}],
    });
    let items: Vec<_> = (0..EACH).map(|number| super::workflow(&format!("w{number}"), spec.clone())).collect();
    let mut watch = sites[0].watch("workflows --all-namespaces --output-watch-events -l race=database");
    for site in &sites {
        let mut items = items.clone();
        items.iter_mut().for_each(|item| item["metadata"]["labels"] = json!({"race": "database"}));
        site.apply(json!({"apiVersion": "v1", "kind": "List", "items": items}));
    }
    let mut phases = std::collections::BTreeMap::new();
    watch.until(|event| {
        let workflow = &event["object"];
        phases.insert(workflow["metadata"]["uid"].to_string(), workflow["status"]["phase"].clone());
        let count = |phase: &str| phases.values().filter(|it| *it == phase).count();
        assert!(count("Running") <= 1 || event["type"] != "MODIFIED", "{phases:?}");
        count("Succeeded") == 2 * EACH
    });
}
