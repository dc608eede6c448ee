//! Lists and watches a kind that is known only at run time.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use futures_util::{AsyncBufReadExt, StreamExt};
use jiff::SignedDuration;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tiphys_gitops::discovery::ApiResource;
use tiphys_gitops::resource::Resource;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::{Call, Destination, invalid};
use crate::driver::api::{JSON, ONLY_METADATA, collection_path};
use crate::driver::workers::Reporter;
use crate::seam::{ApiError, Backoff, Detail, Failure, Report, Sighting, Survey};

const ONLY_METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const PAGE_SIZE: usize = 500;
/// The server ends a watch after this, and it is taken up again. One that goes on is on a dead connection.
const WATCH_LIFE: Duration = Duration::from_secs(270);
const WATCH_GRACE: Duration = Duration::from_secs(20);
/// A server that ends each watch at once is asked no more often than this.
const WATCH_SPACING: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(60);

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Place,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Place {
    resource_version: Option<String>,
    r#continue: Option<String>,
}

#[derive(Deserialize)]
struct Head<'a> {
    #[serde(borrow)]
    metadata: BTreeMap<String, &'a RawValue>,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: Cow<'a, str>,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Destination {
    /// `namespace` is empty for all.
    pub async fn list(&self, kind: &ApiResource, namespace: &str, detail: Detail) -> Result<Vec<Resource>, ApiError> {
        let survey = Survey { kind: kind.clone(), namespace: namespace.to_owned(), detail };
        let (mut objects, mut token) = (Vec::new(), String::new());
        loop {
            let text = self.page(&survey, &token).await?;
            let page: Page<'_> = serde_json::from_str(&text).map_err(invalid)?;
            for item in page.items.into_iter().flatten() {
                objects.push(Resource::new(&survey.read(item)?.0).map_err(invalid)?);
            }
            let Some(next) = page.metadata.next_token() else { return Ok(objects) };
            token = next;
        }
    }

    pub(in crate::driver) async fn survey(&self, survey: &Survey, reporter: &Reporter) -> Infallible {
        let mut backoff = Backoff::default();
        loop {
            let outcome = match self.relist(survey, reporter).await {
                Ok(version) => self.follow(survey, version, reporter, &mut backoff).await,
                Err(error) => Err(error),
            };
            if let Err(error) = outcome {
                reporter.send(Report::Sighted(Sighting::Failed(error))).await;
            }
            sleep(backoff.next_pause_up_to(LONGEST_PAUSE).unsigned_abs()).await;
        }
    }

    async fn page(&self, survey: &Survey, token: &str) -> Result<String, ApiError> {
        let path = format!("{}?limit={PAGE_SIZE}&continue={}", survey.path(), escaped(token));
        let accept = if survey.detail == Detail::Metadata { ONLY_METADATA_LIST } else { JSON };
        Ok(self.text(Call::get(path, accept)).await?)
    }

    /// Returns the version to watch from.
    async fn relist(&self, survey: &Survey, reporter: &Reporter) -> Result<String, ApiError> {
        reporter.send(Report::Sighted(Sighting::Listing)).await;
        let mut token = String::new();
        loop {
            let text = self.page(survey, &token).await?;
            let page: Page<'_> = serde_json::from_str(&text).map_err(invalid)?;
            for item in page.items.into_iter().flatten() {
                let (object, detail) = survey.read(item)?;
                reporter.send(Report::Sighted(Sighting::Applied(object, detail))).await;
            }
            let Some(next) = page.metadata.next_token() else {
                let version = page.metadata.resource_version.unwrap_or_default();
                reporter.send(Report::Sighted(Sighting::Listed(version.parse().unwrap_or(u64::MAX)))).await;
                return Ok(version);
            };
            token = next;
        }
    }

    /// Ends well only when the server has forgotten our place.
    async fn follow(
        &self,
        survey: &Survey,
        mut version: String,
        reporter: &Reporter,
        backoff: &mut Backoff,
    ) -> Result<(), ApiError> {
        let accept = if survey.detail == Detail::Metadata { ONLY_METADATA } else { JSON };
        let options = format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={}", WATCH_LIFE.as_secs());
        loop {
            let began = Instant::now();
            let call = Call::get(format!("{}?{options}&resourceVersion={}", survey.path(), escaped(&version)), accept);
            let body =
                match self.send(call, |client, request| async move { client.request_stream(request).await }).await {
                    Err(refusal) if refusal.code == 410 => return Ok(()),
                    body => body?,
                };
            let mut lines = pin!(body.lines());
            while let Ok(Some(Ok(line))) = timeout_at(began + WATCH_LIFE + WATCH_GRACE, lines.next()).await {
                let Ok(event) = serde_json::from_str::<Event<'_>>(&line) else { break };
                if event.r#type == "ERROR" {
                    return complaint(event.object);
                }
                let (object, detail) = survey.read(event.object)?;
                object["metadata"]["resourceVersion"].as_str().unwrap_or_default().clone_into(&mut version);
                match &*event.r#type {
                    "BOOKMARK" => {}
                    "DELETED" => reporter.send(Report::Sighted(Sighting::Deleted(object))).await,
                    _ => reporter.send(Report::Sighted(Sighting::Applied(object, detail))).await,
                }
                *backoff = Backoff::default();
            }
            sleep_until(began + WATCH_SPACING).await;
        }
    }
}

impl Place {
    fn next_token(&self) -> Option<String> {
        self.r#continue.clone().filter(|token| !token.is_empty())
    }
}

impl Survey {
    fn path(&self) -> String {
        let namespace = if self.kind.is_namespaced { self.namespace.as_str() } else { "" };
        collection_path(&self.kind.api_version(), &self.kind.plural, namespace)
    }

    /// An object that is nested too deeply to be read spoils only itself.
    fn read(&self, text: &RawValue) -> Result<(Value, Detail), ApiError> {
        let whole = (self.detail == Detail::Whole).then(|| serde_json::from_str(text.get()).ok()).flatten();
        let (mut object, detail) = match whole {
            Some(fields) => (Value::Object(fields), Detail::Whole),
            None => (only_metadata(text).map_err(invalid)?, Detail::Metadata),
        };
        (object["apiVersion"], object["kind"]) = (self.kind.api_version().into(), self.kind.kind.clone().into());
        Ok((object, detail))
    }
}

/// Without `managedFields`, which are as large and as deep as the object.
fn only_metadata(text: &RawValue) -> serde_json::Result<Value> {
    let Head { mut metadata } = serde_json::from_str(text.get())?;
    metadata.remove("managedFields");
    let fields = metadata.into_iter().map(|(name, text)| Ok((name, serde_json::from_str(text.get())?)));
    let metadata = fields.collect::<serde_json::Result<_>>()?;
    Ok(Value::Object([("metadata".to_owned(), Value::Object(metadata))].into_iter().collect()))
}

fn complaint(status: &RawValue) -> Result<(), ApiError> {
    let status: Value = serde_json::from_str(status.get()).map_err(invalid)?;
    if status["code"] == 410 {
        return Ok(());
    }
    Err(ApiError::new(Failure::Unavailable, status["message"].as_str().unwrap_or("the watch failed")))
}

fn escaped(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}
