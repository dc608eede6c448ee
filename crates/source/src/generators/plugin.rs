//! Asks the service behind a plugin generator.

use reqwest::Method;
use serde_json::Value;
use tiphys_gitops::repository::{Repositories, Repository};
use tiphys_gitops::sets::generation::{Answer, PluginQuery};

use crate::error::{Result, fault};
use crate::web::{self, Access, Request, Web};

pub(super) async fn ask(web: &Web, query: &PluginQuery, repositories: &Repositories) -> Result<Answer> {
    let url = web::parse_url(&format!("{}/api/v1/getparams.execute", query.base_url.expose().trim_end_matches('/')))?;
    let shown = web::shown(&url);
    let request = Request {
        method: Method::POST,
        accept: "application/json",
        authorization: Some(web::bearer(&query.token)),
        json: Some(query.body.clone()),
        ..Request::get(url)
    };
    let anonymous = Repository::default();
    let exchange =
        async { web::read_json(web.send(request, Access { repository: &anonymous, repositories }).await?).await };
    let mut answer = tokio::time::timeout(query.timeout, exchange)
        .await
        .map_err(|_| fault!(Unreachable, "{shown} did not answer within {:?}", query.timeout))??;
    // An answer of another shape must not pass for an empty list, which would delete every app.
    match answer.pointer_mut("/output/parameters").map(Value::take) {
        Some(Value::Array(parameters)) => Ok(Answer::Objects(parameters)),
        Some(Value::Null) => Ok(Answer::Objects(Vec::new())),
        _ => Err(fault!(Invalid, "the answer of {shown} has no list at output.parameters")),
    }
}
