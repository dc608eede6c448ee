//! Lists and watches of workflows.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use axum::body::Bytes;
use axum::http::header::{CONTENT_TYPE, WARNING};
use axum::http::{HeaderValue, Method};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::json;
use tiphys_operations::service::{Listed, NameFilter, Page, Paging, Query, Service, Target};
use tokio::sync::OnceCell;

use super::add;
use super::call::{Answer, Call, json};
use crate::fields::Fields;
use crate::{Failure, Routes, results};

/// How many encoded workflows are kept for the streams that have yet to send them, and in how much memory.
const MAX_ENCODED: usize = 256;
const MAX_ENCODED_BYTES: usize = 16 << 20;

pub(super) fn routes(routes: &mut Routes) {
    let encoded = Arc::new(Encoded::default());
    add(routes, Method::GET, "/api/v1/workflows/{namespace?}", list);
    add(routes, Method::GET, "/api/v1/workflow-events/{namespace?}", move |call| watch(call, Arc::clone(&encoded)));
    add(routes, Method::GET, "/api/v1/archived-workflows", list_archived);
    add(routes, Method::GET, "/api/v1/archived-workflows-label-keys", label_keys);
    add(routes, Method::GET, "/api/v1/archived-workflows-label-values", label_values);
}

async fn list(call: Call) -> Answer {
    let (query, paging) = read_query(&call)?;
    let fields = Fields::parse(call.text("fields"))?;
    page_answer(call.service.list(&call.caller, &query, &paging).await?, call.service, &fields)
}

async fn list_archived(call: Call) -> Answer {
    let (query, paging) = read_query(&call)?;
    page_answer(call.service.list_archived(&call.caller, &query, &paging).await?, call.service, &Fields::ALL)
}

async fn label_keys(call: Call) -> Answer {
    json(&json!({"items": call.service.archived_labels(&call.caller, call.namespace(), None).await?}))
}

async fn label_values(call: Call) -> Answer {
    let key = call.text("listOptions.labelSelector").trim();
    if !tiphys_operations::names::is_label_key(key) {
        return Err(Failure::invalid("listOptions.labelSelector must be the key of one label"));
    }
    json(&json!({"items": call.service.archived_labels(&call.caller, call.namespace(), Some(key)).await?}))
}

async fn watch(call: Call, encoded: Arc<Encoded>) -> Answer {
    let (mut query, _) = read_query(&call)?;
    let fields = Fields::parse(call.text("fields"))?;
    let since = call.parsed("listOptions.resourceVersion")?.filter(|version| *version > 0);
    if let Some((namespace, name)) = query.namespace.as_deref().zip(query.exact_name()) {
        // Or `argo wait` would wait for ever for one that is not there. It also resolves `@latest`.
        query.names =
            vec![NameFilter::Exact(call.service.find(&call.caller, &Target::named(namespace, name)).await?.name)];
    }
    let deadline = call.count("listOptions.timeoutSeconds")?.filter(|seconds| *seconds > 0);
    let watch = call.service.watch(&call.caller, query, since).await?;
    let results = stream::unfold((watch, call.service, fields, encoded), |mut state| async move {
        let (watch, service, fields, encoded) = &mut state;
        let result = match watch.next().await {
            Ok((happening, listed)) => {
                let start = format!("{{\"type\":\"{}\",\"object\":", happening.as_str());
                Ok(vec![start.into(), encoded.get(service, listed, fields).await, "}".into()])
            }
            Err(error) => Err(error.into()),
        };
        Some((result, state))
    });
    let limit = std::time::Duration::from_secs(deadline.map_or(u64::MAX, |seconds| seconds as u64));
    Ok(results::answer(&call.headers, results.take_until(tokio::time::sleep(limit))))
}

/// Each workflow is unpacked as its turn comes, so a list of all holds no more than a page does.
fn page_answer(
    Page { mut items, next, remaining, version, warning }: Page,
    service: Service,
    fields: &Fields,
) -> Answer {
    let mut metadata = json!({"resourceVersion": version.to_string()});
    if let Some(next) = next {
        metadata["continue"] = next.into();
    }
    if let Some(remaining) = remaining {
        metadata["remainingItemCount"] = remaining.into();
    }
    match fields.within("metadata") {
        Some(fields) => fields.apply(&mut metadata),
        None => metadata = json!({}),
    }
    let fields = fields.within("items");
    items.retain(|_| fields.is_some());
    // Argo's order within a page: those that still run, and then by their end.
    items.sort_by_key(|listed| Reverse(listed.summary.finished.unwrap_or(Timestamp::MAX)));
    let shared = Arc::new((service, fields.unwrap_or(Fields::ALL)));
    let items = stream::iter(items).enumerate().then(move |(index, listed)| {
        let shared = Arc::clone(&shared);
        async move { [if index == 0 { "" } else { "," }, &encode(&shared.0, &listed, &shared.1).await].concat() }
    });
    let text = stream::iter([format!("{{\"metadata\":{metadata},\"items\":[")])
        .chain(items)
        .chain(stream::iter(["]}".into()]));
    let mut response = ([(CONTENT_TYPE, "application/json")], results::body_of(text.map(Bytes::from))).into_response();
    if let Some(warning) = warning {
        tracing::warn!("{warning}");
        response.headers_mut().extend(HeaderValue::try_from(format!("299 - {warning:?}")).map(|text| (WARNING, text)));
    }
    Ok(response)
}

async fn encode(service: &Service, listed: &Listed, fields: &Fields) -> String {
    fields.of_workflow(service.document_of(listed, fields.nodes()).await).to_string()
}

/// The latest that streams have sent, so that a change is encoded once however many hear of it.
#[derive(Default)]
struct Encoded(Mutex<VecDeque<(Arc<Listed>, Fields, Text)>>);

type Text = Arc<OnceCell<Bytes>>;

impl Encoded {
    async fn get(&self, service: &Service, listed: Arc<Listed>, fields: &Fields) -> Bytes {
        let text = self.cell(&listed, fields);
        text.get_or_init(async || encode(service, &listed, fields).await.into()).await.clone()
    }

    fn cell(&self, listed: &Arc<Listed>, fields: &Fields) -> Text {
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((.., text)) = latest.iter().find(|(one, its, _)| Arc::ptr_eq(one, listed) && its == fields) {
            return Arc::clone(text);
        }
        let mut bytes = 0;
        let fitting = latest.iter().take(MAX_ENCODED).take_while(|(.., text)| {
            bytes += text.get().map_or(0, Bytes::len);
            bytes <= MAX_ENCODED_BYTES
        });
        let (fitting, text) = (fitting.count(), Arc::default());
        latest.truncate(fitting);
        latest.push_front((Arc::clone(listed), fields.clone(), Arc::clone(&text)));
        text
    }
}

fn read_query(call: &Call) -> Result<(Query, Paging), Failure> {
    let mut query = Query {
        namespace: call.given("namespace"),
        names: Vec::from_iter(call.given("namePrefix").map(NameFilter::Prefix)),
        labels: call.parsed("listOptions.labelSelector")?.unwrap_or_default(),
        created_after: call.parsed("createdAfter")?,
        finished_before: call.parsed("finishedBefore")?,
        ..Query::default()
    };
    let limit = call.count("listOptions.limit")?.filter(|limit| *limit > 0);
    let mut paging = Paging { limit, after: call.given("listOptions.continue"), count: false };
    let by_name = match call.text("nameFilter") {
        "" | "Exact" => NameFilter::Exact,
        "Contains" => NameFilter::Contains,
        "Prefix" => NameFilter::Prefix,
        "NotEquals" => NameFilter::Not,
        other => {
            return Err(Failure::invalid(format!("nameFilter={other}: expected Exact, Contains, Prefix or NotEquals")));
        }
    };
    for term in call.text("listOptions.fieldSelector").split(',').filter(|term| !term.is_empty()) {
        let refuse = |why: &str| Failure::invalid(format!("listOptions.fieldSelector: {term}: {why}"));
        let (field, rest) = term.split_at(term.find(['=', '!', '<', '>']).unwrap_or(term.len()));
        let value = rest.trim_start_matches(['=', '!', '<', '>']);
        let time = || value.parse().map(Some).map_err(|_| refuse("expected a time such as 2026-01-31T00:00:00Z"));
        match (field, &rest[..rest.len() - value.len()]) {
            ("metadata.name", "=" | "==") if value.is_empty() => {}
            ("metadata.name", "=" | "==") => query.names.push(by_name(value.to_owned())),
            ("metadata.name", "!=") => query.names.push(NameFilter::Not(value.to_owned())),
            ("metadata.namespace", "=" | "==") if query.namespace.as_ref().is_some_and(|asked| asked != value) => {
                return Err(refuse("the request names another namespace"));
            }
            ("metadata.namespace", "=" | "==") => query.namespace = Some(value.to_owned()).filter(|it| !it.is_empty()),
            ("metadata.namespace", "!=") => query.not_namespace = Some(value.to_owned()),
            ("spec.startedAt", ">") => query.started_after = time()?,
            ("spec.startedAt", "<") => query.started_before = time()?,
            ("ext.showRemainingItemCount", "=") => {
                paging.count = value.parse().map_err(|_| refuse("expected true or false"))?
            }
            _ => return Err(refuse("only metadata.name, metadata.namespace and spec.startedAt can be selected by")),
        }
    }
    Ok((query, paging))
}
