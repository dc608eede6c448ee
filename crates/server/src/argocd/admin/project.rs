//! The Project service.

use serde_json::{Value, json};
use tiphys_api::cd::AppProject;
use tiphys_api::json::Json;
use tiphys_operations::access::tokens::{self, NewToken};
use tiphys_operations::projects::{Members, Projects, Stored};
use tiphys_operations::registry::{ClusterEntry, RepositoryEntry};

use super::{Call, Reply, Service, list, nothing};
use crate::Shared;

pub(super) fn service() -> Service {
    Service::new("project.ProjectService", include_str!("project.wire"))
        .unary("List(ProjectQuery) AppProjectList", &["GET /api/v1/projects"], all)
        .unary("Get(ProjectQuery) AppProject", &["GET /api/v1/projects/{name}"], get)
        .unary("Create(ProjectCreateRequest) AppProject", &["POST /api/v1/projects *"], create)
        .unary("Update(ProjectUpdateRequest) AppProject", &["PUT /api/v1/projects/{project.metadata.name} *"], update)
        .unary("Delete(ProjectQuery) Empty", &["DELETE /api/v1/projects/{name}"], delete)
        .unary(
            "GetDetailedProject(ProjectQuery) DetailedProjectsResponse",
            &["GET /api/v1/projects/{name}/detailed"],
            detailed,
        )
        .unary(
            "GetGlobalProjects(ProjectQuery) GlobalProjectsResponse",
            &["GET /api/v1/projects/{name}/globalprojects"],
            globals,
        )
        .unary(
            "GetSyncWindowsState(ProjectQuery) SyncWindowsResponse",
            &["GET /api/v1/projects/{name}/syncwindows"],
            windows,
        )
        .unary("ListEvents(ProjectQuery) EventList", &["GET /api/v1/projects/{name}/events"], events)
        .unary("ListLinks(ProjectQuery) LinksResponse", &["GET /api/v1/projects/{name}/links"], links)
        .unary(
            "CreateToken(ProjectTokenCreateRequest) ProjectTokenResponse",
            &["POST /api/v1/projects/{project}/roles/{role}/token *"],
            create_token,
        )
        .unary(
            "DeleteToken(ProjectTokenDeleteRequest) Empty",
            &["DELETE /api/v1/projects/{project}/roles/{role}/token/{iat}"],
            delete_token,
        )
}

fn documents(projects: Vec<Stored>) -> Vec<Value> {
    projects.into_iter().map(Stored::into_reply).collect()
}

async fn all(shared: Shared, call: Call) -> Reply {
    list(documents(shared.projects(&call.caller)?.list().await?))
}

async fn get(shared: Shared, call: Call) -> Reply {
    Ok(shared.projects(&call.caller)?.get(call.text("name")).await?.into_reply())
}

async fn create(shared: Shared, call: Call) -> Reply {
    let (projects, project) = (shared.projects(&call.caller)?, call.object::<AppProject>("project")?);
    projects.create(project.clone(), call.flag("upsert")).await?;
    Ok(as_written(&projects, &project).await)
}

async fn update(shared: Shared, call: Call) -> Reply {
    let (projects, project) = (shared.projects(&call.caller)?, call.object::<AppProject>("project")?);
    projects.replace(&project).await?;
    Ok(as_written(&projects, &project).await)
}

/// Whoever may write a project and not read it gets back what they sent.
async fn as_written(projects: &Projects, given: &AppProject) -> Value {
    projects.get(given.name()).await.map_or_else(|_| given.to_json(), Stored::into_reply)
}

async fn delete(shared: Shared, call: Call) -> Reply {
    Ok(shared.projects(&call.caller)?.delete(call.text("name")).await.map(nothing)?)
}

async fn detailed(shared: Shared, call: Call) -> Reply {
    let (projects, name) = (shared.projects(&call.caller)?, call.text("name"));
    let (stored, globals, Members { repositories, clusters }) =
        tokio::try_join!(projects.get(name), projects.globals(name), projects.members(name))?;
    Ok(json!({
        "project": stored.into_reply(), "globalProjects": documents(globals),
        "repositories": Value::from_iter(repositories.iter().map(RepositoryEntry::to_json)),
        "clusters": Value::from_iter(clusters.iter().map(ClusterEntry::to_json)),
    }))
}

async fn globals(shared: Shared, call: Call) -> Reply {
    Ok(json!({"items": documents(shared.projects(&call.caller)?.globals(call.text("name")).await?)}))
}

async fn windows(shared: Shared, call: Call) -> Reply {
    let active = shared.projects(&call.caller)?.active_windows(call.text("name")).await?;
    Ok(json!({"windows": Value::from_iter(active.iter().map(Json::to_json))}))
}

async fn events(shared: Shared, call: Call) -> Reply {
    list(shared.projects(&call.caller)?.events(call.text("name")).await?)
}

async fn links(shared: Shared, call: Call) -> Reply {
    Ok(json!({"items": shared.projects(&call.caller)?.links(call.text("name")).await?}))
}

async fn create_token(shared: Shared, call: Call) -> Reply {
    let new = NewToken { id: call.text("id").to_owned(), expires_in: call.number("expiresIn") };
    let token =
        tokens::create_project_token(&call.caller, shared.plane()?, call.text("project"), call.text("role"), new);
    Ok(json!({"token": token.await?}))
}

async fn delete_token(shared: Shared, call: Call) -> Reply {
    let [project, role, id] = ["project", "role", "id"].map(|field| call.text(field));
    Ok(tokens::delete_project_token(&call.caller, shared.plane()?, project, role, id, call.number("iat"))
        .await
        .map(nothing)?)
}
