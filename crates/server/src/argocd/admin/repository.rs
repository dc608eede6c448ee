//! The Repository and RepoCreds services.

use serde_json::{Value, json};
use tiphys_api::cd::ApplicationSource;
use tiphys_gitops::repository::without_password;
use tiphys_operations::apps::AppName;
use tiphys_operations::registry::{Check, CredentialsEntry, Declaration, Details, Purpose, RepositoryEntry, Revisions};

use super::{Call, Reply, Service, existing, list, nothing, payload};
use crate::{Failure, Shared};

const MESSAGES: &str = include_str!("repository.wire");

pub(super) fn service() -> Service {
    Service::new("repository.RepositoryService", MESSAGES)
        .unary("ListRepositories(RepoQuery) RepositoryList", &["GET /api/v1/repositories"], all)
        .unary("Get(RepoQuery) Repository", &["GET /api/v1/repositories/{repo}"], get)
        .unary("CreateRepository(RepoCreateRequest) Repository", &["POST /api/v1/repositories repo"], create)
        .unary("UpdateRepository(RepoUpdateRequest) Repository", &["PUT /api/v1/repositories/{repo.repo} repo"], update)
        .unary("DeleteRepository(RepoQuery) Empty", &["DELETE /api/v1/repositories/{repo}"], delete)
        .unary("ValidateAccess(RepoAccessQuery) Empty", &["POST /api/v1/repositories/{repo}/validate repo"], validate)
        .unary("ListRefs(RepoQuery) Refs", &["GET /api/v1/repositories/{repo}/refs"], refs)
        .unary("ListOCITags(RepoQuery) Refs", &["GET /api/v1/repositories/{repo}/oci-tags"], oci_tags)
        .unary("GetHelmCharts(RepoQuery) HelmChartsResponse", &["GET /api/v1/repositories/{repo}/helmcharts"], charts)
        .unary("ListApps(RepoAppsQuery) RepoAppsResponse", &["GET /api/v1/repositories/{repo}/apps"], apps)
        .unary(
            "GetAppDetails(RepoAppDetailsQuery) RepoAppDetailsResponse",
            &["POST /api/v1/repositories/{source.repoURL}/appdetails *"],
            details,
        )
        // The older names.
        .unary("List(RepoQuery) RepositoryList", &[], all)
        .unary("Create(RepoCreateRequest) Repository", &[], create)
        .unary("Update(RepoUpdateRequest) Repository", &[], update)
        .unary("Delete(RepoQuery) Empty", &[], delete)
}

pub(super) fn credentials_service() -> Service {
    Service::new("repocreds.RepoCredsService", MESSAGES)
        .unary("ListRepositoryCredentials(RepoCredsQuery) RepoCredsList", &["GET /api/v1/repocreds"], templates)
        .unary(
            "CreateRepositoryCredentials(RepoCredsCreateRequest) RepoCreds",
            &["POST /api/v1/repocreds creds"],
            add_template,
        )
        .unary(
            "UpdateRepositoryCredentials(RepoCredsUpdateRequest) RepoCreds",
            &["PUT /api/v1/repocreds/{creds.url} creds"],
            update_template,
        )
        .unary(
            "DeleteRepositoryCredentials(RepoCredsQuery) Empty",
            &["DELETE /api/v1/repocreds/{url}"],
            delete_template,
        )
}

fn check(call: &Call) -> Check {
    if call.flag("forceRefresh") { Check::Connect } else { Check::Recent }
}

fn declared(call: &Call, field: &str) -> Result<Declaration, Failure> {
    Ok(Declaration::from_json(payload(call, field)?)?)
}

fn receipt(Declaration { repository, .. }: &Declaration) -> Reply {
    Ok(json!({"repo": without_password(&repository.url), "type": repository.kind.as_str(), "name": repository.name}))
}

async fn all(shared: Shared, call: Call) -> Reply {
    let mut entries = shared.registry(&call.caller)?.repositories(check(&call)).await?.entries;
    entries.sort_by(|a, b| (&a.project, &a.url).cmp(&(&b.project, &b.url)));
    list(entries.iter().map(RepositoryEntry::to_json))
}

async fn get(shared: Shared, call: Call) -> Reply {
    let registry = shared.registry(&call.caller)?;
    Ok(registry.repository(call.text("repo"), call.text("appProject"), check(&call)).await?.to_json())
}

async fn create(shared: Shared, call: Call) -> Reply {
    let new = declared(&call, "repo")?;
    shared.registry(&call.caller)?.add_repository(&new, existing(&call), new.usual_check()).await?;
    receipt(&new)
}

async fn update(shared: Shared, call: Call) -> Reply {
    let new = declared(&call, "repo")?;
    shared.registry(&call.caller)?.update_repository(&new).await?;
    receipt(&new)
}

async fn delete(shared: Shared, call: Call) -> Reply {
    Ok(shared
        .registry(&call.caller)?
        .remove_repository(call.text("repo"), call.text("appProject"))
        .await
        .map(nothing)?)
}

async fn validate(shared: Shared, call: Call) -> Reply {
    Ok(shared.registry(&call.caller)?.try_repository(&Declaration::from_json(&call.request)?).await.map(nothing)?)
}

fn as_refs(Revisions { branches, tags }: Revisions) -> Value {
    json!({"branches": branches, "tags": tags})
}

async fn refs(shared: Shared, call: Call) -> Reply {
    Ok(as_refs(shared.registry(&call.caller)?.revisions(call.text("repo"), call.text("appProject")).await?))
}

async fn oci_tags(shared: Shared, call: Call) -> Reply {
    Ok(as_refs(shared.registry(&call.caller)?.artifact_tags(call.text("repo"), call.text("appProject")).await?))
}

async fn charts(shared: Shared, call: Call) -> Reply {
    let charts = shared.registry(&call.caller)?.charts(call.text("repo"), call.text("appProject")).await?;
    Ok(json!({"items": Value::from_iter(charts.iter().map(|(name, all)| json!({"name": name, "versions": all})))}))
}

fn purpose(call: &Call) -> Purpose {
    Purpose { app: AppName::parse(call.text("appName"), None), project: call.text("appProject").to_owned() }
}

async fn apps(shared: Shared, call: Call) -> Reply {
    let (repo_url, target_revision) = (call.text("repo").to_owned(), call.text("revision").to_owned());
    let source = ApplicationSource { repo_url, target_revision, ..ApplicationSource::default() };
    let folders = shared.registry(&call.caller)?.app_folders(source, &purpose(&call)).await?;
    Ok(json!({"items": Value::from_iter(folders.iter().map(|(path, it)| json!({"path": path, "type": it.as_str()})))}))
}

async fn details(shared: Shared, call: Call) -> Reply {
    Ok(match shared.registry(&call.caller)?.source_details(call.object("source")?, &purpose(&call)).await? {
        Details::Helm { values, value_files, parameters } => {
            let parameters = Value::from_iter(parameters.iter().map(|(name, it)| json!({"name": name, "value": it})));
            json!({"type": "Helm", "helm": {"values": values, "valueFiles": value_files, "parameters": parameters}})
        }
        Details::Kustomize { images } => json!({"type": "Kustomize", "kustomize": {"images": images}}),
        Details::Plugin => json!({"type": "Plugin", "plugin": {}}),
        Details::Directory => json!({"type": "Directory", "directory": {}}),
    })
}

async fn templates(shared: Shared, call: Call) -> Reply {
    list(shared.registry(&call.caller)?.credentials().await?.iter().map(CredentialsEntry::to_json))
}

async fn add_template(shared: Shared, call: Call) -> Reply {
    let template = declared(&call, "creds")?.repository;
    shared.registry(&call.caller)?.add_credentials(&template, existing(&call)).await?;
    Ok(json!({"url": without_password(&template.url)}))
}

async fn update_template(shared: Shared, call: Call) -> Reply {
    let template = declared(&call, "creds")?.repository;
    shared.registry(&call.caller)?.update_credentials(&template).await?;
    Ok(json!({"url": without_password(&template.url)}))
}

async fn delete_template(shared: Shared, call: Call) -> Reply {
    Ok(shared.registry(&call.caller)?.remove_credentials(call.text("url")).await.map(nothing)?)
}
