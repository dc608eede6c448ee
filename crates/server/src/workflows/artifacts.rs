//! Artifacts on their way out and in. A step wrote them, so a browser is never let run one.

use axum::body::Body;
use axum::extract::multipart::{MultipartError, MultipartRejection};
use axum::extract::{DefaultBodyLimit, Multipart};
use axum::handler::Handler;
use axum::http::Method;
use axum::response::{IntoResponse, Redirect};
use futures_util::TryStreamExt;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use tiphys_operations::Code;
use tiphys_operations::service::{ArtifactPath, Direction, Download, Target};

use super::add;
use super::call::{Answer, Call, json};
use crate::{Failure, Routes};

const MAX_UPLOAD_BYTES: usize = 1 << 30;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');
/// A report keeps its origin so that its own pictures and styles come with the login. With no script, that is harmless.
const CONFINED: [(&str, &str); 3] = [
    (
        "content-security-policy",
        "sandbox allow-same-origin allow-downloads; default-src 'none'; img-src 'self' data:; \
         style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "SAMEORIGIN"),
];

pub(super) fn routes(routes: &mut Routes) {
    for (start, direction) in [("artifacts", Direction::Outputs), ("input-artifacts", Direction::Inputs)] {
        for workflow in ["/{namespace}/{name}", "-by-uid/{uid}"] {
            let path = format!("/{start}{workflow}/{{nodeId}}/{{artifactName}}");
            add(routes, Method::GET, &path, move |call: Call| download(call.target(), direction, call));
        }
    }
    let path = "/artifact-files/{namespace}/{idDiscriminator}/{id}/{nodeId}/{artifactDiscriminator}/{artifactName}";
    add(routes, Method::GET, path, browse);
    add(routes, Method::GET, &format!("{path}/{{*within?}}"), browse);
    let upload = upload.layer(DefaultBodyLimit::max(MAX_UPLOAD_BYTES));
    add(routes, Method::POST, "/upload-artifacts/{namespace}/{name}/{artifactName}", upload);
}

async fn download(target: Target, direction: Direction, call: Call) -> Answer {
    match open(&call, &target, direction).await? {
        Download::Folder(_) => Err(Failure::invalid("the artifact is a folder: its files are under /artifact-files/")),
        file => Ok(show(file)),
    }
}

async fn browse(call: Call) -> Answer {
    let target = match call.text("idDiscriminator") {
        "workflows" => Target::named(call.namespace(), call.text("id")),
        "archived-workflows" => Target { uid: call.given("id"), ..Target::named(call.namespace(), "") },
        other => return Err(Failure::invalid(format!("{other:?}: expected workflows or archived-workflows"))),
    };
    let direction = match call.text("artifactDiscriminator") {
        "inputs" => Direction::Inputs,
        "outputs" => Direction::Outputs,
        other => return Err(Failure::invalid(format!("{other:?}: expected inputs or outputs"))),
    };
    // The redirects are relative, so they hold under any prefix.
    let last = call.uri.path().rsplit('/').next().unwrap_or_default();
    Ok(match open(&call, &target, direction).await? {
        Download::Folder(_) if !last.is_empty() => Redirect::temporary(&format!("./{last}/")).into_response(),
        Download::Folder(entries) if entries.iter().any(|entry| entry == "index.html") => {
            Redirect::temporary("./index.html").into_response()
        }
        found => show(found),
    })
}

async fn open(call: &Call, target: &Target, direction: Direction) -> Result<Download, Failure> {
    let [node, name, within] = ["nodeId", "artifactName", "within"].map(|name| call.text(name).to_owned());
    Ok(call.service.artifact(&call.caller, target, &ArtifactPath { node, direction, name, within }).await?)
}

fn show(download: Download) -> axum::response::Response {
    match download {
        Download::File { name, size, content } => {
            // A page of ours may load any script of this origin, so none is served as one.
            let kind = tiphys_operations::service::media_type(&name).replace("text/javascript", "text/plain");
            let headers = [
                ("content-type", kind),
                ("content-length", size.to_string()),
                ("content-disposition", format!("inline; filename=\"{}\"", utf8_percent_encode(&name, ESCAPED))),
            ];
            (CONFINED, headers, Body::from_stream(content)).into_response()
        }
        Download::Folder(entries) => {
            let page = maud::html! {
                (maud::DOCTYPE)
                ul {
                    li { a href=".." { ".." } }
                    @for entry in &entries {
                        li { a href={ "./" (utf8_percent_encode(entry, ESCAPED)) } { (entry) } }
                    }
                }
            };
            (CONFINED, [("content-type", "text/html; charset=utf-8")], page.into_string()).into_response()
        }
    }
}

async fn upload(call: Call, form: Result<Multipart, MultipartRejection>) -> Answer {
    let mut form =
        form.map_err(|error| Failure::invalid(format!("expected a form with a `file`: {}", error.body_text())))?;
    let unreadable = |error: MultipartError| {
        let why =
            format!("cannot read the form, which may have up to {} GiB: {}", MAX_UPLOAD_BYTES >> 30, error.body_text());
        Code::InvalidArgument.error(why)
    };
    while let Some(field) = form.next_field().await.map_err(unreadable)? {
        if field.name() == Some("file") {
            let file_name = field.file_name().unwrap_or_default().to_owned();
            let argument = (call.namespace(), call.text("name"), call.text("artifactName"));
            let key = call.service.upload(&call.caller, argument, &file_name, field.map_err(unreadable)).await?;
            return json(&json!({"name": call.text("artifactName"), "key": key}));
        }
    }
    Err(Failure::invalid("the form has no `file`"))
}
