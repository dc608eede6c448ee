//! What an app's sources hold: manifests, and what is known of a revision.

use data_encoding::{BASE64, HEXLOWER};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tiphys_operations::apps::{About, Manifests, RevisionRef, SourceChoice, Version};

use super::target;
use crate::argocd::wire::{Call, Reply, Service};
use crate::{Failure, Shared};

/// The fields of `OCIMetadata`, each with the annotation that it comes from.
const OCI_ANNOTATIONS: [(&str, &str); 7] = [
    ("createdAt", "created"),
    ("authors", "authors"),
    ("imageUrl", "url"),
    ("docsUrl", "documentation"),
    ("sourceUrl", "source"),
    ("version", "version"),
    ("description", "description"),
];

pub(super) fn declare(service: Service) -> Service {
    service
        .unary("GetManifests(ManifestQuery) Manifests", &["GET /api/v1/applications/{name}/manifests"], manifests)
        .unary(
            "GetManifestsWithFiles(stream FilesPart) Manifests",
            &["POST /api/v1/applications/manifestsWithFiles *"],
            manifests_of_files,
        )
        .unary(
            "RevisionMetadata(RevisionQuery) RevisionMetadata",
            &["GET /api/v1/applications/{name}/revisions/{revision}/metadata"],
            commit,
        )
        .unary(
            "RevisionChartDetails(RevisionQuery) ChartDetails",
            &["GET /api/v1/applications/{name}/revisions/{revision}/chartdetails"],
            chart,
        )
        .unary(
            "GetOCIMetadata(RevisionQuery) OCIMetadata",
            &["GET /api/v1/applications/{name}/revisions/{revision}/ocimetadata"],
            artifact,
        )
}

pub(super) fn version(call: &Call) -> Result<Version, Failure> {
    let (positions, revisions) = (call.items("sourcePositions"), call.texts("revisions"));
    if positions.len() != revisions.len() {
        return Err(Failure::invalid("there must be one of sourcePositions for each of revisions"));
    }
    let position = |it: &Value| SourceChoice::Position(it.as_u64().and_then(|it| it.try_into().ok()).unwrap_or(0));
    let only = call.given("revision").map(|revision| (SourceChoice::Only, revision.to_owned()));
    let revisions = positions.iter().map(position).zip(revisions).chain(only).collect();
    Ok(Version { revisions, bypasses_cache: call.flag("noCache"), ..Version::default() })
}

async fn manifests(shared: Shared, call: Call) -> Reply {
    Ok(texts(shared.apps()?.manifests(&call.caller, &target(&call), version(&call)?).await?))
}

/// The first message names the app, and the others carry a tar archive that stands for its repository.
async fn manifests_of_files(shared: Shared, mut call: Call) -> Reply {
    let mut parts = call.request.take();
    let chunks = parts.as_array().into_iter().flatten().filter_map(|part| part["chunk"]["chunk"].as_str());
    let archive: Vec<u8> = chunks.flat_map(|chunk| BASE64.decode(chunk.as_bytes()).unwrap_or_default()).collect();
    call.request = parts.get_mut(0).map(|first| first["query"].take()).unwrap_or_default();
    if archive.is_empty() {
        return Err(Failure::invalid("no files came with the request; --grpc-web cannot send them"));
    } else if HEXLOWER.encode(digest(&SHA256, &archive).as_ref()) != call.text("checksum") {
        return Err(Failure::invalid("the files do not have the SHA-256 checksum that the first message gives"));
    }
    let version = Version { archive: Some(archive.into()), ..Version::default() };
    Ok(texts(shared.apps()?.manifests(&call.caller, &target(&call), version).await?))
}

fn texts(Manifests { objects, hooks }: Manifests) -> Value {
    json!({"manifests": Vec::from_iter(objects.iter().chain(&hooks).map(Value::to_string))})
}

async fn commit(shared: Shared, call: Call) -> Reply {
    let About::Commit(commit) = about(&shared, &call).await? else { return Err(other_kind("a git repository")) };
    let date = commit.date.unwrap_or_default().to_string();
    Ok(json!({"author": commit.author, "date": date, "tags": commit.tags, "message": commit.message}))
}

async fn chart(shared: Shared, call: Call) -> Reply {
    let About::Chart(chart) = about(&shared, &call).await? else { return Err(other_kind("a chart")) };
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let maintainers = chart["maintainers"].as_array().into_iter().flatten().map(|it| match it["email"].as_str() {
        Some(email) => format!("{} <{email}>", text(&it["name"])),
        None => text(&it["name"]),
    });
    let maintainers: Vec<_> = maintainers.collect();
    Ok(json!({"description": text(&chart["description"]), "home": text(&chart["home"]), "maintainers": maintainers}))
}

async fn artifact(shared: Shared, call: Call) -> Reply {
    let About::Artifact(annotations) = about(&shared, &call).await? else { return Err(other_kind("an OCI artifact")) };
    let field = |(field, name)| Some((field, annotations[format!("org.opencontainers.image.{name}")].as_str()?));
    Ok(OCI_ANNOTATIONS.into_iter().filter_map(field).collect())
}

async fn about(shared: &Shared, call: &Call) -> Result<About, Failure> {
    let wanted = RevisionRef {
        revision: call.text("revision").to_owned(),
        source: call
            .number("sourceIndex")
            .try_into()
            .map_err(|_| Failure::invalid("sourceIndex cannot be negative"))?,
        history_id: call.at("versionId").as_i64(),
    };
    Ok(shared.apps()?.about(&call.caller, &target(call), wanted).await?)
}

fn other_kind(expected: &str) -> Failure {
    Failure::invalid(format!("that source of the app is not {expected}"))
}
