//! The state that everything must come to once faults stop.

use serde_json::Value;
use tiphys_cluster::seam::Kind;

use super::{
    Verdict, annotation, has_ended, is_being_deleted, is_completed, label, owner, require, text, tracker, uid,
};
use crate::model::{Repository, Server};

pub(super) fn of_workflows(server: &Server) -> Verdict {
    let workflows = server.all(Kind::WORKFLOW);
    for (address, workflow) in &workflows {
        let status = &workflow["status"];
        require(is_completed(workflow), || format!("{address} is {}: {}", status["phase"], status["message"]))?;
        require(status["synchronization"].is_null(), || format!("{address} has locks"))?;
        require(workflow["spec"]["ttlStrategy"].is_null(), || format!("{address} outlives its TTL"))?;
    }
    for kind in [Kind::POD, Kind::RESULT, Kind::CLAIM, Kind::BUDGET] {
        for (address, object) in server.all(kind).into_iter().filter(|(_, it)| owner(it)["kind"] == "Workflow") {
            let workflow = workflows.iter().map(|(_, it)| it).find(|it| owner(&object)["uid"] == uid(it));
            let may_stay = workflow.is_some_and(|workflow| match kind {
                Kind::POD => has_ended(&object) && is_completed(&object) && workflow["spec"]["podGC"].is_null(),
                Kind::CLAIM => workflow["status"]["phase"] != "Succeeded",
                _ => false,
            });
            require(may_stay, || format!("{address} is left over"))?;
        }
    }
    Ok(())
}

pub(super) fn of_apps(server: &Server, repository: &Repository) -> Verdict {
    let (apps, set) = (server.all(Kind::APPLICATION), server.all(Kind::SET).pop());
    let members = Vec::from_iter(apps.iter().filter(|(_, app)| !owner(app).is_null()));
    let folders = set.iter().flat_map(|_| repository.folders().keys()).filter(|folder| folder.starts_with("set-"));
    let (names, folders) = (Vec::from_iter(members.iter().map(|(address, _)| &address.name)), Vec::from_iter(folders));
    require(names == folders, || format!("the set has {names:?} for {folders:?}"))?;
    if let Some((address, set)) = &set {
        let (status, edition) = (&set["status"], label(&set["spec"]["template"], "edition"));
        for (member, app) in &members {
            let is_current = label(app, "edition") == edition && owner(app)["uid"] == uid(set);
            require(is_current, || format!("{member} is not as its set says"))?;
        }
        let is_well = |condition: &Value| condition["type"] == "ResourcesUpToDate" && condition["status"] == "True";
        let has_said_so = status["conditions"].as_array().is_some_and(|all| all.iter().any(is_well))
            && status["resourcesCount"].as_u64().unwrap_or(0) == names.len() as u64;
        require(has_said_so, || format!("the status of {address} is {status}"))?;
    }
    for (address, app) in apps.iter().filter(|(_, app)| annotation(app, "argocd.argoproj.io/skip-reconcile").is_none())
    {
        of_app(server, repository, app).map_err(|why| format!("{address} {why}"))?;
    }
    let held = server.all(Kind::POD).into_iter().find(|(_, pod)| {
        let has_app = |app| apps.iter().any(|(address, _)| address.name == app);
        pod["metadata"]["finalizers"].get(0).is_some() && tracker(Kind::POD, pod).is_some_and(has_app)
    });
    held.map_or(Ok(()), |(address, _)| Err(format!("the hook {address} keeps its finalizer")))
}

/// Its status is true, and unless it is synced by hand, its objects are what git says.
fn of_app(server: &Server, repository: &Repository, app: &Value) -> Verdict {
    let (name, status) = (text(&app["metadata"]["name"]), &app["status"]);
    let is_operating = matches!(text(&status["operationState"]["phase"]), "Running" | "Terminating");
    require(!is_being_deleted(app), || "is still being deleted".to_owned())?;
    require(app["operation"].is_null() && !is_operating, || {
        format!("is syncing: {}", status["operationState"]["message"])
    })?;
    let is_compared = status["sync"]["revision"] == repository.head() && status["conditions"].get(0).is_none();
    require(is_compared, || format!("is at {}, with {}", status["sync"]["revision"], status["conditions"]))?;
    let content = |object: &Value| (object["metadata"]["name"].clone(), object["data"].clone());
    let in_git = repository.folders()[name].iter().filter(|object| object["kind"] == "ConfigMap").map(content);
    let live = server.all(Kind::CONFIG_MAP).into_iter().filter(|(_, it)| tracker(Kind::CONFIG_MAP, it) == Some(name));
    let is_synced = live.map(|(_, object)| content(&object)).eq(in_git);
    let truth = if is_synced { "Synced" } else { "OutOfSync" };
    require(status["sync"]["status"] == truth, || format!("is {truth}, and says {}", status["sync"]["status"]))?;
    let is_manual = app["spec"]["syncPolicy"]["automated"].is_null() && owner(app).is_null();
    require(is_synced || is_manual, || "stays OutOfSync".to_owned())
}
