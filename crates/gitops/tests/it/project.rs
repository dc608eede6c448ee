//! What projects permit.

use serde_json::{Value, json};
use tiphys_api::cd::{AppProject, Application, ApplicationSource};
use tiphys_api::json::Json;
use tiphys_api::k8s::Secret;
use tiphys_gitops::destination::{Cluster, Clusters};
use tiphys_gitops::project::{self, Catalog, Gravity, Refusal};
use tiphys_gitops::repository::Repositories;
use tiphys_gitops::resource::ResourceKey;
use tiphys_gitops::settings::Settings;

use crate::destination::secret;
use crate::settings::settings;

pub(crate) fn project(spec: Value) -> AppProject {
    AppProject::from_json(json!({"metadata": {"name": "p", "labels": {"tier": "prod"}}, "spec": spec})).unwrap()
}

/// An app of project `p`, with the given fields of its spec replaced.
pub(crate) fn app(changes: Value) -> Application {
    let mut spec = json!({
        "project": "p", "source": {"repoURL": "https://git/a", "path": "."},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": "web"},
    });
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    Application::from_json(json!({"metadata": {"name": "shop", "namespace": "argocd"}, "spec": spec})).unwrap()
}

fn refusals(app: &Application, projects: &[AppProject], secrets: &[Secret], settings: &Settings) -> Vec<String> {
    let catalog = Catalog {
        control_namespace: "argocd",
        projects: &|name| projects.iter().find(|project| project.name() == name),
        settings,
        repositories: &Repositories::new(secrets, []),
        clusters: &Clusters::new(secrets, settings),
    };
    catalog.admit(app).err().unwrap_or_default().iter().map(Refusal::to_string).collect()
}

#[test]
fn sources_are_compared_in_their_normal_form_and_a_denial_wins() {
    for (patterns, url, is_permitted) in [
        (json!([]), "https://git/a", false),
        (json!(["*"]), "https://git/a/b", true),
        (json!(["https://git/Team/*"]), "https://GIT/team/app.git", true),
        (json!(["https://git/*"]), "https://git/team/app", false),
        (json!(["https://git/team/**"]), "https://git/team/a/b", true),
        (json!(["https://git/team/**"]), "https://git/team/%2E./other/b", false),
        (json!(["git@git:team/*"]), "ssh://git@git/team/app", true),
        (json!(["*", "!https://git/secret"]), "https://git/secret.git", false),
        (json!(["*", "!https://git/secret"]), "https://git/secret.git/", false),
        (json!(["*", "!https://git/secret"]), "https://git/a/../secret", false),
        (json!(["!https://git/secret"]), "https://elsewhere/a", true),
    ] {
        let result = project::check_source(&project(json!({"sourceRepos": patterns})), url);
        assert_eq!(result.is_ok(), is_permitted, "{patterns} {url}");
    }
}

#[test]
fn destinations_match_by_server_or_name_and_denials_hold_as_in_argo_cd() {
    let cluster = Cluster { server: "https://prod".into(), name: "prod".into(), ..Cluster::default() };
    let all = json!({"server": "*", "namespace": "*"});
    for (destinations, is_permitted) in [
        (json!([]), false),
        (json!([{"name": "pr*", "namespace": "web"}]), true),
        (json!([{"server": "https://prod", "namespace": "other"}]), false),
        (json!([{"server": "*", "namespace": "!kube-*"}]), true),
        (json!([all, {"server": "*", "namespace": "!web"}]), false),
        (json!([all, {"server": "https://dev", "namespace": "!web"}]), true),
        (json!([all, {"server": "!https://prod", "namespace": "web"}]), false),
        (json!([all, {"server": "!https://prod", "namespace": "other"}]), true),
        (json!([all, {"name": "!prod", "namespace": "other"}]), false),
    ] {
        let result = project::check_destination(&project(json!({"destinations": destinations})), &cluster, "web");
        assert_eq!(result.is_ok(), is_permitted, "{destinations}");
    }
}

#[test]
fn an_object_needs_its_kind_and_its_namespace_permitted() {
    let project = project(json!({
        "destinations": [{"server": "*", "namespace": "web"}],
        "clusterResourceWhitelist": [{"group": "", "kind": "Namespace", "name": "team-*"}],
        "clusterResourceBlacklist": [{"group": "*", "kind": "*", "name": "team-root"}],
        "namespaceResourceBlacklist": [{"group": "", "kind": "*Quota"}],
    }));
    let check = |group, kind, namespace, name| {
        let key = ResourceKey::new(group, kind, namespace, name);
        project::check_resource(&project, &Cluster::in_cluster(), &key).map_err(|refusal| refusal.to_string())
    };
    assert_eq!((check("apps", "Deployment", "web", "a"), check("", "Namespace", "", "team-a")), (Ok(()), Ok(())));
    assert_eq!(check("", "Pod", "other", "a").unwrap_err(), "namespace other is not permitted in project 'p'");
    assert_eq!(
        check("", "ResourceQuota", "web", "a").unwrap_err(),
        "resource :ResourceQuota is not permitted in project p"
    );
    for (kind, name) in [("Namespace", "other"), ("Namespace", "team-root"), ("Node", "team-a")] {
        assert!(check("", kind, "", name).is_err(), "{kind} {name}");
    }
}

#[test]
fn an_empty_list_of_namespaced_kinds_permits_none() {
    let permits = |spec| project::permits_kind(&project(spec), "", "Pod", "a", true);
    assert!(permits(json!({})) && !permits(json!({"namespaceResourceWhitelist": []})));
}

#[test]
fn each_reason_to_turn_an_app_away_is_given() {
    let check = |app: &Application| refusals(app, &[project(json!({}))], &[], &Settings::default());
    assert_eq!(check(&app(json!({"project": "q"}))), ["Application referencing project q which does not exist"]);
    let source = json!({"repoURL": "https://user:s3cret@git/a", "path": "."});
    assert_eq!(
        check(&app(json!({"source": source, "destination": {"name": "in-cluster", "namespace": "web"}}))),
        [
            "application repo https://***@git/a is not permitted in project 'p'",
            "application destination server 'in-cluster' and namespace 'web' do not match any of the allowed \
             destinations in project 'p'",
        ]
    );
    let source = json!({"repoURL": "u", "chart": "c", "helm": {"skipCrds": true}, "directory": {"recurse": true}});
    assert_eq!(
        check(&app(json!({"source": source}))),
        [
            "spec.source.targetRevision is required if the manifest source is a helm chart",
            "multiple application sources defined: Helm,Directory",
        ]
    );
}

#[test]
fn an_app_of_another_namespace_needs_the_projects_consent() {
    let mut open = project::default_project("argocd");
    open.spec.source_namespaces = vec!["team-*".into()];
    let check = |namespace: &str| {
        let mut app = app(json!({"project": ""}));
        app.metadata.namespace = Some(namespace.into());
        refusals(&app, std::slice::from_ref(&open), &[], &Settings::default())
    };
    assert_eq!(check("team-a"), [""; 0]);
    assert_eq!(check("other"), ["application 'shop' in namespace 'other' is not permitted to use project 'default'"]);
}

#[test]
fn repositories_and_clusters_that_name_a_project_are_permitted_in_it() {
    let secrets = [
        secret("repository", "r", json!({"url": "https://git/a.git", "project": "p"})),
        secret("cluster", "c", json!({"server": "https://c", "name": "c", "project": "p", "namespaces": "web"})),
    ];
    let is_admitted = |spec, name, namespace| {
        let app = app(json!({"destination": {"name": name, "namespace": namespace}}));
        refusals(&app, &[project(spec)], &secrets, &Settings::default()).is_empty()
    };
    assert!(is_admitted(json!({}), "c", "web") && !is_admitted(json!({}), "c", "other"));
    let only = json!({"permitOnlyProjectScopedClusters": true, "destinations": [{"server": "*", "namespace": "*"}]});
    assert!(is_admitted(only.clone(), "c", "other") && !is_admitted(only, "in-cluster", "web"));
}

#[test]
fn a_project_inherits_from_the_global_projects_that_select_it() {
    let global = |operator: &str| {
        let selector = json!({"matchExpressions": [{"key": "tier", "operator": operator, "values": ["prod"]}]});
        settings(&[("globalProjects", &json!([{"projectName": "default", "labelSelector": selector}]).to_string())])
    };
    let (app, projects) = (app(json!({})), [project(json!({})), project::default_project("argocd")]);
    assert_eq!(refusals(&app, &projects, &[], &global("In")), [""; 0]);
    assert_eq!(refusals(&app, &projects, &[], &global("NotIn")).len(), 2);
    assert_eq!(
        refusals(&app, &projects[..1], &[], &global("In")),
        ["project 'p' inherits from the global project 'default', which does not exist"]
    );
}

#[test]
fn a_guard_that_is_not_built_stops_the_syncs_that_it_would_guard() {
    let git = ApplicationSource { repo_url: "https://git/a".into(), ..ApplicationSource::default() };
    let chart = ApplicationSource { chart: "c".into(), ..git.clone() };
    let stops = |spec, source: &ApplicationSource| {
        project::check_security(&project(spec), &Settings::default(), std::slice::from_ref(source)).is_err()
    };
    let integrity = |urls: &[&str], mode| {
        let repos: Vec<_> = urls.iter().map(|url| json!({"url": url})).collect();
        json!({"sourceIntegrity": {"git": {"policies": [{"repos": repos, "gpg": {"mode": mode}}]}}})
    };
    let keys = json!({"signatureKeys": [{"keyID": "4AEE18F83AFDEB23"}]});
    assert!(stops(keys.clone(), &git) && !stops(keys, &chart) && !stops(json!({}), &git));
    assert!(stops(integrity(&["*"], "head"), &git) && !stops(integrity(&["*"], "none"), &git));
    assert!(!stops(integrity(&["*", "!*/a"], "strict"), &git));

    let impersonating = Settings { impersonates: true, ..Settings::default() };
    assert_eq!(project::check_security(&project(json!({})), &impersonating, &[]), Err(Refusal::Impersonation));
}

#[test]
fn orphans_are_what_neither_kubernetes_made_nor_the_project_ignores() {
    let watching = project(json!({"orphanedResources": {"ignore": [{"kind": "Secret", "name": "tls-*"}]}}));
    let reports = |project, kind, name| project::reports_orphan(project, &ResourceKey::new("", kind, "web", name));
    assert!(reports(&watching, "Secret", "other") && !reports(&watching, "Secret", "tls-a"));
    assert!(!reports(&watching, "ServiceAccount", "default"));
    assert!(!reports(&project(json!({})), "Secret", "other"));
}

#[test]
fn the_flaws_of_a_project_have_paths_and_gravities() {
    let flawed = project(json!({
        "sourceRepos": ["a", "a", "[a"],
        "destinations": [{"server": "*", "namespace": "!*"}],
        "roles": [{"name": "ci", "groups": ["a,b"], "policies": [
            "p, proj:p:ci, applications, sync, p/*, allow", "p, proj:p:ci, applications, sync, other/*, allow",
        ]}],
        "syncWindows": [{"kind": "deny", "schedule": "* * *", "duration": "1h", "timeZone": "Mars", "clusters": ["*"]}],
    }));
    let flaws: Vec<_> = project::validate(&flawed).iter().map(|flaw| (flaw.gravity, flaw.path.to_string())).collect();
    let expected = [
        (Gravity::Invalid, "spec.sourceRepos[1]"),
        (Gravity::Doubtful, "spec.sourceRepos[2]"),
        (Gravity::Invalid, "spec.destinations[0].namespace"),
        (Gravity::Invalid, "spec.roles[0].policies[1]"),
        (Gravity::Invalid, "spec.roles[0].groups[0]"),
        (Gravity::Fatal, "spec.syncWindows[0].schedule"),
        (Gravity::Doubtful, "spec.syncWindows[0].timeZone"),
    ];
    assert_eq!(flaws, expected.map(|(gravity, path)| (gravity, path.to_owned())));
    assert_eq!(project::validate(&project::default_project("argocd")), []);
}
