//! Clean-up with real pods and MinIO. The rules are tested on the model, in the controller's crate.

use serde_json::{Value, json};

use super::harness::Namespace;
use super::minio;
use crate::support::eventually;

const COLLECTED: &str = r#"
entrypoint: main
podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s}
artifactGC: {strategy: OnWorkflowCompletion}
templates:
- name: main
  container: {image: "busybox:1.37", command: [sh, -c, "mkdir -p /tmp/d/e && echo x | tee /tmp/f /tmp/d/e/f"]}
  outputs:
    artifacts:
    - {name: early, path: /tmp/f, s3: {key: gc/early}}
    - {name: folder, path: /tmp/d, s3: {key: "gc/{{workflow.name}}"}, archive: {none: {}}}
    - {name: shared, path: /tmp/d, s3: {key: gc/shared}, archive: {none: {}}}
    - {name: late, path: /tmp/f, s3: {key: gc/late}, artifactGC: {strategy: OnWorkflowDeletion}}
    - {name: kept, path: /tmp/f, s3: {key: gc/w-kept}, artifactGC: {strategy: Never}}
"#;

#[test]
#[ignore = "needs the test cluster"]
fn pods_artifacts_and_then_the_workflow_are_deleted_each_at_its_time() {
    let ns = Namespace::new("clean-up");
    let repository = minio::repository_for(&ns);
    ns.configure(json!({"artifactRepository": repository}));
    let _controller = ns.controller();
    let held = || ["early", "w/e/f", "late", "w-kept"].map(|key| minio::holds(&format!("gc/{key}")));
    let has_error = |workflow: &Value| workflow["status"]["conditions"].to_string().contains("ArtifactGCError");

    ns.submit("w", COLLECTED);
    ns.succeeded("w");
    let is_collected = |it: &Value| it["status"]["artifactGCStatus"]["strategiesProcessed"].is_object();
    let workflow = ns.wait_for("workflow", "w", is_collected);
    assert_eq!((held(), has_error(&workflow)), ([false, false, true, true], false), "{:#}", workflow["status"]);
    assert!(eventually(|| ns.get("pods")["items"] == json!([])));

    ns.kubectl("delete secret minio").exits(0);
    ns.patch("workflow w", json!({"spec": {"ttlStrategy": {"secondsAfterSuccess": 0}}}));
    let stuck = ns.wait_for("workflow", "w", has_error);
    let conditions = stuck["status"]["conditions"].to_string();
    assert!(conditions.contains("artifact late") && conditions.contains("minio"), "{conditions}");

    minio::repository_for(&ns);
    ns.kubectl("delete pods --all --wait=false").exits(0);
    ns.wait_until_gone("workflow/w");
    assert_eq!(held(), [false, false, false, true]);
    assert!(minio::holds("gc/shared/e/f"));
}
