//! Kubernetes tokens, and each half's callers in the other half.

use serde_json::json;

use super::{both_halves, reader_for, rules, set_policy};
use crate::cluster::apps::harness::Cd;
use crate::cluster::harness::Namespace;
use crate::server::harness::{Server, token_of};
use crate::support::eventually;

#[test]
#[ignore = "needs the test cluster"]
fn a_token_has_only_its_own_rights_and_its_stream_ends_with_it() {
    let namespace = Namespace::empty("access-token");
    let server = Server::for_workflows(&namespace, "");
    let (reader, idler) =
        (token_of(&namespace, "reader", rules(&["list", "watch"])), token_of(&namespace, "idler", json!([])));
    for kind in ["workflows", "workflow-templates"] {
        let path = format!("/api/v1/{kind}/{}", namespace.name);
        assert_eq!([&reader, &idler, "nonsense", " "].map(|token| server.status(&path, token)), [200, 403, 401, 401]);
        server.send("GET", &path, &["Authorization: Basic YTpi", "Impersonate-User: admin"], None).expect(401);
    }
    server.call("GET", "/api/v1/applications", Some(&reader), None).expect(501).says("does not serve the Argo CD API");

    let stream = server.open_stream(&namespace.home, &format!("/api/v1/workflow-events/{}", namespace.name), &reader);
    namespace.kubectl("delete serviceaccount reader").exits(0);
    stream.wait();
}

#[test]
#[ignore = "needs the test cluster"]
fn a_caller_of_one_half_has_in_the_other_only_what_is_given_by_name() {
    let cd = Cd::stopped("access-across");
    set_policy(&cd, json!({"policy.default": "role:readonly"}));
    reader_for(&cd.target, "everyone", json!({"workflows.argoproj.io/rbac-rule": "true"}));
    let server = both_halves(&cd, "");
    let (admin, workflows) = (server.admin_token(), format!("/api/v1/workflows/{}", cd.target.name));
    server.call("GET", &workflows, Some(&admin), None).expect(403).says("tiphys.dev/accounts");
    reader_for(&cd.target, "stand-in", json!({"tiphys.dev/accounts": "ci, admin"}));
    assert!(eventually(|| server.status(&workflows, &admin) == 200));
    assert_eq!(server.status("/api/v1/workflows/default", &admin), 403);

    let pod = token_of(&cd.target, "pod", json!([]));
    assert!(!server.may(&pod, "applications/get/default/app"));
    set_policy(&cd, json!({"policy.csv": format!("g, kube:system:serviceaccounts:{}, role:readonly", cd.target.name)}));
    assert!(eventually(|| server.may(&pod, "applications/get/default/app")));
    assert!(!server.may(&pod, "applications/sync/default/app"));
}
