//! Stands in for a node and the executor, so that a step costs only its requests to the API server.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tiphys_api::names::{annotation, label};
use tiphys_cluster::driver::Api;
use tiphys_cluster::seam::{Kind, Object, Request, Selection};

use crate::cluster::harness::Namespace;

const AT_ONCE: usize = 16;

/// A template whose pods no real node takes. They exit with the code in the input `code`.
pub(super) fn step() -> Value {
    json!({
        "name": "step", "schedulerName": "nobody", "inputs": {"parameters": [{"name": "code", "default": "0"}]},
        "container": {"image": "busybox", "command": ["exit"], "args": ["{{inputs.parameters.code}}"]},
    })
}

/// During `test`, each pod of the namespace reports and ends as soon as it is seen.
pub(super) fn while_steps_run<T>(namespace: &Namespace, test: impl FnOnce() -> T) -> T {
    let is_over = AtomicBool::new(false);
    let serve = async || {
        let api = Api::connect(Some(&namespace.home.path("admin.json")), None).await.expect("the cluster is up");
        let labels = vec![format!("{}!=true", label::COMPLETED)];
        let pods = Selection { kind: Kind::POD, namespace: namespace.name.clone(), labels, name: None };
        while !is_over.load(Ordering::Relaxed) {
            let found = api.execute(Request::List(pods.clone())).await.map(|list| list.items()).unwrap_or_default();
            let waiting = found.iter().filter(|pod| pod.field("status").is_ok_and(|it| it["phase"] == "Pending"));
            stream::iter(waiting).for_each_concurrent(AT_ONCE, |pod| run(&api, pod)).await;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    std::thread::scope(|scope| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
        scope.spawn(move || runtime.block_on(serve()));
        let outcome = panic::catch_unwind(AssertUnwindSafe(test));
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap_or_else(|failure| panic::resume_unwind(failure))
    })
}

/// What fails is done again in the next round, if the pod is still there.
async fn run(api: &Api, pod: &Object) {
    let Ok(whole) = pod.to_json() else { return };
    let fails = whole["spec"]["containers"].as_array().into_iter().flatten().any(|it| it["args"] == json!(["1"]));
    let (code, phase) = if fails { (1, "Failed") } else { (0, "Succeeded") };
    let id = pod.annotation(annotation::NODE_ID).unwrap_or_default();
    let mut result = json!({"phase": phase, "outputs": {"exitCode": code.to_string()}, "metadata": {
        "name": id, "labels": whole["metadata"]["labels"], "ownerReferences": whole["metadata"]["ownerReferences"],
        "annotations": {
            annotation::NODE_NAME: pod.annotation(annotation::NODE_NAME),
            annotation::POD_UID: pod.uid(), annotation::CONTAINERS: "wait,main",
        },
    }});
    result["metadata"]["labels"][label::REPORT_OUTPUTS_COMPLETED] = "true".into();
    api.execute(Request::Create(Kind::RESULT.at(pod.namespace(), id), result)).await.ok();
    let ended = |name, code| json!({"name": name, "state": {"terminated": {"exitCode": code, "reason": "Error"}}});
    let status = json!({"phase": phase, "containerStatuses": [ended("wait", 0), ended("main", code)]});
    let patch = json!({"metadata": {"uid": pod.uid()}, "status": status});
    api.execute(Request::PatchStatus(Kind::POD.at(pod.namespace(), pod.name()), patch)).await.ok();
}
