//! The config while workflows run.

use serde_json::{Value, json};
use tiphys_cluster::seam::Kind;

use crate::world::{NAMESPACE, World, chain};

fn sized(memory: &str) -> String {
    let container = json!({"resources": {"limits": {"memory": memory}}});
    json!({"executor": container, "mainContainer": container}).to_string()
}

/// The memory limits of `wait` and `main` in a new workflow's pod.
fn limits_of_next_pod(world: &mut World, name: &str) -> [Value; 2] {
    world.tick();
    world.submit(name, "templates: [{name: main, container: {image: i, command: [c]}}]");
    world.ends(name, "Succeeded");
    let containers = &world.model.server.get(&Kind::POD.at(NAMESPACE, name)).unwrap()["spec"]["containers"];
    [0, 1].map(|at| containers[at]["resources"]["limits"]["memory"].clone())
}

#[test]
fn a_bad_edit_or_a_deletion_keeps_the_last_good_config_and_says_so() {
    let mut world = World::calm();
    world.configure(&sized("1Gi"));
    assert_eq!(limits_of_next_pod(&mut world, "a"), ["1Gi"; 2]);
    world.configure("executor: {resources: {requests: {memory: 512Mi}, limits: {memory: 128Mi}}}");
    assert_eq!(limits_of_next_pod(&mut world, "b"), ["1Gi"; 2]);
    world.model.server.delete(&world.settings.config_map);
    assert_eq!(limits_of_next_pod(&mut world, "c"), ["1Gi"; 2]);
    world.configure(&sized("2Gi"));
    assert_eq!(limits_of_next_pod(&mut world, "d"), ["2Gi"; 2]);
    let invalid =
        "the last good config stays in force: executor.resources.requests.memory: 512Mi is over the limit of 128Mi";
    assert_eq!(world.events("ConfigInvalid"), [invalid]);
    assert_eq!(world.events("ConfigDeleted").len(), 1);
}

#[test]
fn a_run_keeps_the_artifact_repository_that_it_started_with() {
    let mut world = World::calm();
    let archive = |bucket| format!("artifactRepository: {{archiveLogs: true, s3: {{endpoint: e, bucket: {bucket}}}}}");
    world.configure(&archive("first-bucket"));
    world.tick();
    world.submit("w", &chain(&["ok", "ok"]));
    world.until(|world| world.count(Kind::POD) == 1);
    world.configure(&archive("second-bucket"));
    world.restart();
    let chosen = &world.ends("w", "Succeeded")["status"]["artifactRepositoryRef"];
    assert_eq!(
        (&chosen["default"], &chosen["artifactRepository"]["s3"]["bucket"]),
        (&json!(true), &json!("first-bucket"))
    );
    assert!(world.model.server.all(Kind::POD).iter().all(|(_, pod)| pod.to_string().contains("first-bucket")));
}
