//! Metaflow, from PyPI, deploys a flow as it would to Argo Workflows and triggers it.

use serde_json::json;

use super::harness::{Namespace, from_script};
use super::minio;
use crate::support::python;

#[test]
#[ignore = "needs the test cluster"]
fn a_flow_with_a_fan_out_is_deployed_and_triggered_by_metaflow() {
    let ns = Namespace::new("metaflow");
    let mut import = ns.program("ctr", "--namespace k8s.io images import");
    ns.home.spawn(import.arg(from_script("TIPHYS_TEST_IMAGES").join("metaflow.oci"))).wait().exits(0);
    let store = &minio::repository_for(&ns)["s3"];
    let credentials = [
        ("AWS_ACCESS_KEY_ID", minio::USER),
        ("AWS_SECRET_ACCESS_KEY", minio::PASSWORD),
        ("AWS_DEFAULT_REGION", "us-east-1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        // The image has them, and there is no index in reach.
        ("METAFLOW_SKIP_INSTALL_DEPENDENCIES", "1"),
    ];
    let data = serde_json::Map::from_iter(credentials.map(|(name, value)| (name.to_owned(), value.into())));
    ns.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "store"}, "stringData": data}));
    let field = |name: &str| store[name].as_str().unwrap_or_default();
    let settings = json!({
        "METAFLOW_DEFAULT_DATASTORE": "s3",
        "METAFLOW_DATASTORE_SYSROOT_S3": format!("s3://{}/metaflow", field("bucket")),
        "METAFLOW_S3_ENDPOINT_URL": format!("http://{}", field("endpoint")),
        "METAFLOW_KUBERNETES_NAMESPACE": ns.name,
        "METAFLOW_KUBERNETES_SECRETS": "store",
        "METAFLOW_KUBERNETES_CONTAINER_IMAGE": "localhost/metaflow:1",
        "METAFLOW_KUBERNETES_CPU": "0.1",
        "METAFLOW_KUBERNETES_MEMORY": "128",
        "METAFLOW_KUBERNETES_DISK": "64",
    });
    ns.home.write("config.json", settings.to_string());
    ns.home.write("flow.py", include_str!("flow.py"));
    let metaflow = |words: &str| {
        let mut command = ns.program(python(), &format!("flow.py --no-pylint argo-workflows {words}"));
        command.envs(credentials).env("METAFLOW_HOME", ns.home.path("")).env("METAFLOW_USER", "tests");
        ns.home.spawn(command.env("HOME", ns.home.path(""))).wait().exits(0)
    };
    let _controller = ns.controller();

    metaflow("create");
    let cron = ns.wait_for("cronworkflow", "squares", |cron| cron["status"]["phase"] == "Active");
    assert_eq!(cron["status"].get("conditions"), None);

    metaflow("trigger --up_to 3");
    let name = ns.get("workflows")["items"][0]["metadata"]["name"].take();
    let name = name.as_str().expect("a workflow was created");
    let workflow = ns.succeeded(name);
    let nodes = workflow["status"]["nodes"].as_object().into_iter().flatten();
    assert_eq!(nodes.filter(|(_, node)| node["type"] == "Pod" && node["templateName"] == "square").count(), 3);
    let logs = ns.tiphys(&format!("logs {name}")).exits(0).stdout;
    assert!(logs.contains("the sum of the squares is 14"), "{logs}");
}
