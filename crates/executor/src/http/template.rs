//! HTTP templates.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode};
use serde_json::json;
use tiphys_api::workflow::{Http, NodePhase, NodeResult, Outputs};
use tiphys_template::Variables;

use super::{Body, Client, HttpError, Request, read_body, within};
use crate::{Executor, expression};

impl Executor {
    /// Sends the request once, and judges the answer. As in Argo, whatever goes wrong makes the node Failed.
    pub async fn send_http(&self, template: &Http) -> NodeResult {
        let exchange = self.http.exchange(template);
        let answer = match template.timeout_seconds {
            Some(seconds) => within(Duration::from_secs(seconds.try_into().unwrap_or(0)), exchange).await.flatten(),
            None => exchange.await,
        };
        let (failure, outputs) = match answer {
            Ok(answer) => {
                let failure = answer.failure(template).unwrap_or_else(|error| Some(error.to_string()));
                (failure, Some(Box::new(Outputs { result: Some(answer.body), ..Outputs::default() })))
            }
            Err(error) => (Some(error.to_string()), None),
        };
        let phase = if failure.is_some() { NodePhase::Failed } else { NodePhase::Succeeded };
        NodeResult { phase: Some(phase), message: failure.unwrap_or_default(), outputs, progress: None }
    }
}

impl Client {
    async fn exchange(&self, template: &Http) -> Result<Answer, HttpError> {
        let method = match template.method.as_str() {
            "" => Method::GET,
            method => method.parse().map_err(|_| HttpError::Method(method.to_owned()))?,
        };
        let body = template.body_from.as_ref().map_or(template.body.as_bytes(), |from| &from.bytes.0);
        let mut request = Request {
            body: Body::Bytes(body.to_vec().into()),
            insecure: template.insecure_skip_verify,
            ..Request::new(method, &template.url)?
        };
        for header in &template.headers {
            match header.value_from.as_ref().and_then(|from| from.secret_key_ref.as_ref()) {
                Some(selector) => request.add_header(&header.name, &self.secret(selector)?)?,
                None => request.add_header(&header.name, header.value.as_bytes())?,
            }
        }
        let response = self.send(request).await?;
        let (status, headers) = (response.status(), response.headers().clone());
        Ok(Answer { status, headers, body: String::from_utf8_lossy(&read_body(response).await?).into_owned() })
    }
}

struct Answer {
    status: StatusCode,
    headers: HeaderMap,
    body: String,
}

impl Answer {
    /// The node's message if this answer is not a success.
    fn failure(&self, template: &Http) -> Result<Option<String>, HttpError> {
        let condition = &template.success_condition;
        if condition.is_empty() {
            let code = self.status.as_u16();
            return Ok((!self.status.is_success()).then(|| format!("received non-2xx response code: {code}")));
        }
        let holds = expression::evaluator().evaluate_bool(condition, &self.variables(template));
        Ok((!holds.map_err(HttpError::Condition)?).then(|| format!("successCondition '{condition}' evaluated false")))
    }

    fn variables(&self, template: &Http) -> Variables {
        // As written, so never a Secret's value.
        let sent: BTreeMap<_, _> = template.headers.iter().map(|header| (&header.name, [&header.value])).collect();
        let mut received = BTreeMap::<_, Vec<_>>::new();
        for (name, value) in &self.headers {
            received.entry(canonical(name.as_str())).or_default().push(String::from_utf8_lossy(value.as_bytes()));
        }
        let bytes = template.body_from.as_ref().map(|from| String::from_utf8_lossy(&from.bytes.0));
        let mut variables = Variables::new();
        variables.set("request.method", template.method.as_str());
        variables.set("request.url", template.url.as_str());
        variables.set("request.body", template.body.as_str());
        variables.set("request.bodyBytes", json!(bytes));
        variables.set("request.headers", json!(sent));
        variables.set("response.statusCode", i64::from(self.status.as_u16()));
        variables.set("response.body", self.body.as_str());
        variables.set("response.headers", json!(received));
        variables
    }
}

/// Go's spelling of a header's name, such as `Content-Type`, by which conditions look it up.
fn canonical(lowercase: &str) -> String {
    let mut starts_word = true;
    let spell = |letter: char| {
        let spelt = if starts_word { letter.to_ascii_uppercase() } else { letter };
        starts_word = letter == '-';
        spelt
    };
    lowercase.chars().map(spell).collect()
}
