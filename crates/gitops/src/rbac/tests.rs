use serde_json::json;
use tiphys_api::json::Json;

use super::Resource::{Accounts, Applications, Clusters, Exec, Logs, Projects};
use super::*;

fn parse(entries: &[(&str, &str)]) -> Result<Policy, PolicyError> {
    Policy::parse(&entries.iter().map(|(key, text)| ((*key).to_owned(), (*text).to_owned())).collect())
}

fn policy(csv: &str) -> Policy {
    parse(&[("policy.csv", csv)]).unwrap()
}

fn user(name: &str, groups: &[&str]) -> Subject {
    let groups = groups.iter().map(|group| (*group).to_owned()).collect();
    Subject { name: Some(name.to_owned()), groups, has_default_role: true }
}

fn may(policy: &Policy, subject: &Subject, resource: Resource, action: &str, object: &str) -> bool {
    policy.allows(subject, Request { resource, action, object })
}

#[test]
fn only_admin_has_rights_at_first() {
    let policy = Policy::default();
    for (resource, action) in [(Applications, "action/apps/Deployment/restart"), (Logs, "get"), (Exec, "create")] {
        assert!(may(&policy, &user("admin", &[]), resource, action, "p/a"));
        assert!(!may(&policy, &user("alice", &["role:readonly", "admins"]), resource, action, "p/a"));
        // The built-in `g` lines name these two, in Argo CD too.
        for group in ["admin", "role:admin"] {
            assert!(may(&policy, &user("alice", &[group]), resource, action, "p/a"));
        }
    }
    assert!(!may(&policy, &user("admin", &[]), Accounts, "delete", "alice"));
    assert!(!may(&policy, &user("alice", &[]), Applications, "get", "p/a"));
}

#[test]
fn a_denial_wins_through_any_chain_of_roles_and_a_cycle_ends() {
    let policy = policy(
        "# A comment\np, role:a, applications, *, */*, allow\np, role:b, applications, delete, prod/*, deny\n\
         g, alice, role:a\ng, role:a, role:b\ng, role:b, role:a",
    );
    let alice = user("alice", &[]);
    assert!(may(&policy, &alice, Applications, "delete", "dev/a"));
    assert!(may(&policy, &alice, Applications, "sync", "prod/team/a"));
    assert!(!may(&policy, &alice, Applications, "delete", "prod/a"));
}

#[test]
fn a_group_counts_only_through_a_membership() {
    let policy = policy("p, bare, clusters, get, *, allow\ng, \"cn=ops,dc=\"\"x\"\"\" , role:readonly");
    assert!(!may(&policy, &user("bob", &["bare", "role:readonly"]), Clusters, "get", "c"));
    assert!(may(&policy, &user("bob", &["cn=ops,dc=\"x\""]), Clusters, "get", "c"));
}

#[test]
fn the_default_role_cannot_be_denied_and_is_not_for_everyone() {
    let policy = parse(&[("policy.default", "role:readonly"), ("policy.csv", "p, bob, *, *, *, deny")]).unwrap();
    assert!(may(&policy, &user("bob", &[]), Applications, "get", "p/a"));
    assert!(!may(&policy, &Subject { has_default_role: false, ..user("carol", &[]) }, Applications, "get", "p/a"));
}

#[test]
fn overlays_and_regular_expressions_are_read() {
    let line = "p, bob, applications, get|sync, ^team-[0-9]+/, allow";
    let policy = parse(&[("policy.matchMode", "regex"), ("policy.team.csv", line), ("scopes", "[email]")]).unwrap();
    assert!(may(&policy, &user("bob", &[]), Applications, "sync", "team-12/a"));
    assert!(!may(&policy, &user("bob", &[]), Applications, "sync", "team-x/a"));
    assert!(may(&policy, &user("admin", &[]), Applications, "sync", "team-x/a"));
    assert_eq!(policy.scopes(), ["email"]);
}

#[test]
fn a_malformed_line_is_named() {
    for line in ["p, a, b, c, d", "p, a, b, c, d, Deny", "p, a, b, c, [d, deny", "g, \"a, b", "g, \"a\"x, b", "x"] {
        assert_eq!(parse(&[("policy.csv", &format!("\n{line}"))]).unwrap_err().place, "policy.csv, line 2", "{line}");
    }
}

#[test]
fn a_project_role_reaches_no_further_than_its_project() {
    let project = |name: &str, line: &str| {
        let roles = json!([{"name": "ci", "policies": [line], "groups": ["devs"]}]);
        AppProject::from_json_with_problems(json!({"metadata": {"name": name}, "spec": {"roles": roles}})).0
    };
    let projects = [project("a", "p, proj:a:ci, applications, sync, *, allow"), project("b", "p, broken")];
    let mut malformed = Vec::new();
    let policy = policy("g, proj:a:ci, role:readonly").with_projects(&projects, |error| malformed.push(error.place));
    assert_eq!(malformed, ["project b"]);
    for subject in [user("proj:a:ci", &[]), user("dana", &["devs"])] {
        assert!(may(&policy, &subject, Applications, "sync", "a/app") && may(&policy, &subject, Projects, "get", "a"));
        assert!(!may(&policy, &subject, Applications, "sync", "b/app"));
        assert!(!may(&policy, &subject, Projects, "get", "b"));
    }
}
