//! People who deploy from git. The folders `solo-*` have apps of their own, and `set-*` those of one set.

use std::rc::Rc;

use serde_json::{Value, json};
use tiphys_cluster::seam::{Address, Kind};

use super::super::leaders::Role;
use super::super::simulation::{Deed, Simulation};
use super::put_config_map;
use crate::model::Author;

pub(in crate::simulator) const CONTROL: &str = "argocd";
pub(in crate::simulator) const TARGET: &str = "web";
const REPO: &str = "https://git.example/all";
const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
const BROKEN: &str = "[unclosed";
const MEMBERS: [&str; 3] = ["set-a", "set-b", "set-c"];

pub(in crate::simulator) const ALL: &[Deed] = &[
    Deed { name: "commit pushed", most: 4, act: push },
    Deed { name: "folder added or removed", most: 3, act: toggle_folder },
    Deed { name: "app refreshed", most: 2, act: refresh },
    Deed { name: "app synced by hand", most: 2, act: sync },
    Deed { name: "app deleted", most: 1, act: delete_app },
    Deed { name: "app of a set edited", most: 1, act: edit_member },
    Deed { name: "set edited", most: 1, act: edit_set },
    Deed { name: "set deleted", most: 1, act: delete_set },
    Deed { name: "live object edited or deleted", most: 2, act: tamper },
    Deed { name: "live object copied with its marks", most: 2, act: copy },
    Deed { name: "live object disowned", most: 3, act: disown },
    Deed { name: "app settings edited", most: 1, act: edit_settings },
    Deed { name: "app settings broken", most: 1, act: break_settings },
];

pub(in crate::simulator) fn begin(simulation: &mut Simulation) {
    edit_settings(simulation);
    let has_set = simulation.busy.contains(&Role::Sets);
    for number in 0..simulation.random.u8(1..=2) - u8::from(has_set) {
        let name = format!("solo-{number}");
        commit(simulation, &name);
        let mut app = json!({"metadata": {}, "spec": app_spec(&name, simulation.random.u8(..3) > 0)});
        if simulation.random.u8(..3) > 0 {
            app["metadata"]["finalizers"] = json!(["resources-finalizer.argocd.argoproj.io"]);
        }
        simulation.server.create(&Kind::APPLICATION.at(CONTROL, &name), app).unwrap();
    }
    if has_set {
        MEMBERS[..simulation.random.usize(1..=2)].iter().for_each(|folder| commit(simulation, folder));
        create_set(simulation);
    }
}

fn app_spec(folder: &str, is_automated: bool) -> Value {
    let policy = if is_automated { json!({"automated": {"prune": true, "selfHeal": true}}) } else { json!({}) };
    json!({
        "project": "default",
        "source": {"repoURL": REPO, "path": folder, "targetRevision": "main"},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": TARGET},
        "syncPolicy": policy,
    })
}

fn set_address() -> Address {
    Kind::SET.at(CONTROL, "fleet")
}

fn create_set(simulation: &mut Simulation) {
    let (name, interval) = ("{{path.basename}}", if simulation.habits.polls { 60 } else { 0 });
    let git = json!({"repoURL": REPO, "revision": "main", "directories": [{"path": "set-*"}], "requeueAfterSeconds": interval});
    let metadata = json!({"name": name, "labels": {"name": name, "edition": "0"}});
    let mut spec =
        json!({"generators": [{"git": git}], "template": {"metadata": metadata, "spec": app_spec(name, true)}});
    if simulation.habits.rolls_out {
        let step = |names: &[&str]| json!({"matchExpressions": [{"key": "name", "operator": "In", "values": names}], "maxUpdate": 1});
        spec["strategy"] =
            json!({"type": "RollingSync", "rollingSync": {"steps": [step(&MEMBERS[..1]), step(&MEMBERS[1..])]}});
    }
    simulation.server.create(&set_address(), json!({"spec": spec})).unwrap();
}

/// New values for the folder's first ConfigMap and for some others, of which some are in a later wave. It may have a hook.
fn commit(simulation: &mut Simulation, folder: &str) {
    let (value, random) = (simulation.habits.next_edition().to_string(), &mut simulation.random);
    let mut objects = Vec::new();
    for number in (0..3).filter(|&number| number == 0 || random.bool()) {
        let wave = json!({"argocd.argoproj.io/sync-wave": (number / 2).to_string()});
        let metadata = json!({"name": format!("{folder}-{number}"), "annotations": wave});
        objects.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"value": value}}));
    }
    if random.u8(..4) == 0 {
        let hook = json!({"argocd.argoproj.io/hook": random.choice(["PreSync", "PostSync"])});
        let spec = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "i"}]});
        let metadata = json!({"name": format!("{folder}-hook"), "annotations": hook});
        objects.push(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
    }
    simulation.jobs.repository.commit(folder, objects);
}

/// As a webhook does.
fn announce(simulation: &mut Simulation) -> String {
    if !simulation.habits.polls {
        for (address, _) in simulation.server.all(Kind::APPLICATION) {
            annotate(simulation, &address, "argocd.argoproj.io/refresh", "normal");
        }
        annotate(simulation, &set_address(), "argocd.argoproj.io/application-set-refresh", "true");
    }
    let repository = &simulation.jobs.repository;
    let objects = repository.folders().values().flatten().filter_map(|object| object["metadata"]["name"].as_str());
    format!("{} has {}", repository.head(), Vec::from_iter(objects).join(" "))
}

fn annotate(simulation: &mut Simulation, address: &Address, key: &str, value: &str) {
    _ = simulation.server.patch(address, &json!({"metadata": {"annotations": {key: value}}}));
}

fn folders(simulation: &Simulation) -> Vec<String> {
    simulation.jobs.repository.folders().keys().cloned().collect()
}

fn push(simulation: &mut Simulation) -> Option<String> {
    let folder = simulation.pick(folders(simulation))?;
    commit(simulation, &folder);
    Some(announce(simulation))
}

fn toggle_folder(simulation: &mut Simulation) -> Option<String> {
    simulation.server.get(&set_address())?;
    let folder = simulation.random.choice(MEMBERS)?;
    if simulation.jobs.repository.folders().contains_key(folder) {
        simulation.jobs.repository.remove(folder);
    } else {
        commit(simulation, folder);
    }
    Some(announce(simulation))
}

/// A sync that has failed, or whose objects have drifted since, holds a rollout until there is a new commit.
pub(in crate::simulator) fn release_rollout(simulation: &mut Simulation) {
    if simulation.habits.rolls_out && simulation.server.get(&set_address()).is_some() {
        folders(simulation).iter().for_each(|folder| commit(simulation, folder));
        announce(simulation);
    }
}

fn pick(
    simulation: &mut Simulation,
    kind: Kind,
    is_fit: impl Fn(&Address, &Value) -> bool,
) -> Option<(Address, Rc<Value>)> {
    simulation.pick(simulation.server.all(kind).into_iter().filter(|(address, object)| is_fit(address, object)))
}

fn refresh(simulation: &mut Simulation) -> Option<String> {
    let (address, _) = pick(simulation, Kind::APPLICATION, |_, _| true)?;
    let depth = simulation.random.choice(["normal", "hard"])?;
    annotate(simulation, &address, "argocd.argoproj.io/refresh", depth);
    Some(address.name)
}

fn sync(simulation: &mut Simulation) -> Option<String> {
    sync_one(simulation, |_| true)
}

/// As in Argo CD, a sync by hand has no retries, and automation does not repeat a revision that has failed.
pub(super) fn sync_again(simulation: &mut Simulation) {
    sync_one(simulation, |app| {
        let last = &app["status"]["operationState"];
        app["status"]["conditions"][0]["type"] == "SyncError" && last["operation"]["initiatedBy"]["username"] == "me"
    });
}

fn sync_one(simulation: &mut Simulation, is_chosen: impl Fn(&Value) -> bool) -> Option<String> {
    let is_idle = |app: &Value| app["operation"].is_null() && app["metadata"]["deletionTimestamp"].is_null();
    let fits = |address: &Address, app: &Value| address.name.starts_with("solo") && is_idle(app) && is_chosen(app);
    let (address, _) = pick(simulation, Kind::APPLICATION, fits)?;
    let operation = json!({"sync": {"prune": true}, "initiatedBy": {"username": "me"}});
    simulation.server.patch(&address, &json!({"operation": operation})).ok().map(|_| address.name)
}

fn delete_app(simulation: &mut Simulation) -> Option<String> {
    let (address, _) = pick(simulation, Kind::APPLICATION, |_, _| true)?;
    simulation.server.ask_to_delete(&address, &Value::Null).ok().map(|_| address.name)
}

/// Its set must undo that. A copy of it that no set owns comes too, which must stay.
fn edit_member(simulation: &mut Simulation) -> Option<String> {
    let (address, app) = pick(simulation, Kind::APPLICATION, |address, _| address.name.starts_with("set"))?;
    simulation.server.patch(&address, &json!({"metadata": {"labels": {"edition": "by-hand"}}})).unwrap();
    let skip = json!({"argocd.argoproj.io/skip-reconcile": "true"});
    let metadata = json!({"labels": app["metadata"]["labels"], "annotations": skip});
    _ = simulation
        .server
        .create(&Kind::APPLICATION.at(CONTROL, "lookalike"), json!({"metadata": metadata, "spec": app["spec"]}));
    Some(address.name)
}

fn edit_set(simulation: &mut Simulation) -> Option<String> {
    let edition = simulation.habits.next_edition().to_string();
    let patch = json!({"spec": {"template": {"metadata": {"labels": {"edition": edition}}}}});
    simulation.server.patch(&set_address(), &patch).ok().map(|_| edition)
}

/// Mostly it is made again at once, and finds the apps of its namesake.
fn delete_set(simulation: &mut Simulation) -> Option<String> {
    simulation.server.ask_to_delete(&set_address(), &Value::Null).ok()?;
    if simulation.random.u8(..4) > 0 {
        create_set(simulation);
    }
    Some(String::new())
}

/// With the command that ends the set's condition.
pub(super) fn approve_deletion(simulation: &mut Simulation) {
    let conditions = simulation.server.get(&set_address()).and_then(|set| set["status"]["conditions"].as_array());
    let hold = conditions.into_iter().flatten().find(|condition| condition["reason"] == "DeletionHeld");
    let approval = hold.and_then(|hold| hold["message"].as_str()?.rsplit(' ').next()).unwrap_or_default().to_owned();
    if let Some((key, value)) = approval.split_once('=') {
        annotate(simulation, &set_address(), key, value);
    }
}

fn deployed(simulation: &mut Simulation, is_fit: impl Fn(&Address) -> bool) -> Option<(Address, Rc<Value>)> {
    pick(simulation, Kind::CONFIG_MAP, |address, object| {
        object["metadata"]["annotations"][TRACKING_ID].is_string() && !address.name.ends_with("copy") && is_fit(address)
    })
}

fn tamper(simulation: &mut Simulation) -> Option<String> {
    let (address, _) = deployed(simulation, |_| true)?;
    if simulation.random.bool() {
        simulation.server.delete(&address);
    } else {
        simulation.server.patch(&address, &json!({"data": {"value": "by hand"}})).unwrap();
    }
    Some(address.name)
}

/// As an operator does that propagates annotations.
fn copy(simulation: &mut Simulation) -> Option<String> {
    let (original, object) = deployed(simulation, |_| true)?;
    let address = Kind::CONFIG_MAP.at(TARGET, &format!("{}-copy", original.name));
    let copy = json!({"metadata": {"annotations": object["metadata"]["annotations"]}, "data": object["data"]});
    simulation.server.create(&address, copy).ok().map(|_| address.name)
}

/// Somebody keeps an object that has left git, by taking its marks off before it is pruned. Now and then they push
/// a commit first, which may drop one.
fn disown(simulation: &mut Simulation) -> Option<String> {
    if simulation.random.u8(..8) == 0 {
        let commit = push(simulation)?;
        simulation.server.note(Author::User, "commit pushed", commit);
    }
    let in_git = Vec::from_iter(
        simulation.jobs.repository.folders().values().flatten().map(|it| it["metadata"]["name"].clone()),
    );
    let (address, _) = deployed(simulation, |address| !in_git.iter().any(|name| *name == address.name))?;
    simulation
        .server
        .patch(&address, &json!({"metadata": {"annotations": {TRACKING_ID: null}}}))
        .ok()
        .map(|_| address.name)
}

fn put_settings(simulation: &mut Simulation, exclusions: &str) {
    let interval = if simulation.habits.polls { "120s" } else { "0s" };
    let data = json!({"timeout.reconciliation": interval, "resource.exclusions": exclusions});
    put_config_map(simulation, &Kind::CONFIG_MAP.at(CONTROL, "argocd-cm"), &data);
}

/// Any edit of the exclusions starts the cache of the destination afresh.
fn edit_settings(simulation: &mut Simulation) -> Option<String> {
    let kind = format!("Unused{}", simulation.habits.next_edition());
    put_settings(simulation, &json!([{"apiGroups": [""], "kinds": ["Secret", "ServiceAccount", kind]}]).to_string());
    Some(String::new())
}

fn break_settings(simulation: &mut Simulation) -> Option<String> {
    put_settings(simulation, BROKEN);
    Some(String::new())
}

pub(super) fn mend_settings(simulation: &mut Simulation) {
    if simulation.server.get(&Kind::CONFIG_MAP.at(CONTROL, "argocd-cm")).unwrap()["data"]["resource.exclusions"]
        == BROKEN
    {
        edit_settings(simulation);
    }
}
