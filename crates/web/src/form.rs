//! What a form sends, and what it gets back.

use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::manifest::parse_value;
use tiphys_server::{Failure, JsonBody, Shared};

use crate::address::Address;
use crate::widgets::{Tone, notice};

const JSON: &str = "application/json";

/// Names and values, in the form's order.
pub(crate) struct Fields(Vec<(String, String)>);

impl Fields {
    /// Empty if the field is not there.
    pub(crate) fn text(&self, name: &str) -> &str {
        self.0.iter().find(|(given, _)| given == name).map_or("", |(_, value)| value)
    }

    pub(crate) fn given(&self, name: &str) -> Option<String> {
        Some(self.text(name).trim()).filter(|value| !value.is_empty()).map(str::to_owned)
    }

    /// Those that are not blank.
    pub(crate) fn lines(&self, name: &str) -> Vec<String> {
        self.text(name).lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        !self.text(name).is_empty()
    }

    /// What an [`Editor`](crate::widgets::Editor) holds.
    pub(crate) fn document(&self) -> Result<Value, Refusal> {
        parse_value(self.text("manifest")).map_err(|error| Refusal::saying(&error.to_string()))
    }

    /// The same as a resource, of which no field may be wrong or unknown.
    pub(crate) fn object<T: Json>(&self) -> Result<T, Refusal> {
        let (object, problems) = T::from_json_with_problems(self.document()?);
        problems.first().map_or(Ok(object), |problem| Err(Refusal::saying(&problem.to_string())))
    }

    /// The fields whose names begin with `prefix`, without it.
    pub(crate) fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, value.as_str())))
    }
}

impl FromRequest<Shared> for Fields {
    type Rejection = Failure;

    async fn from_request(request: Request, shared: &Shared) -> Result<Self, Failure> {
        // A page of another site cannot send this type without the server's consent.
        if request.headers().get(CONTENT_TYPE).is_none_or(|given| given != JSON) {
            let failure = Failure::invalid("a form must be sent as application/json, which needs JavaScript");
            return Err(failure.with_status(StatusCode::UNSUPPORTED_MEDIA_TYPE));
        }
        let JsonBody(body) = JsonBody::from_request(request, shared).await?;
        let pairs = serde_json::from_value(body);
        pairs.map(Self).map_err(|error| Failure::invalid(format!("expected a list of names with values: {error}")))
    }
}

#[derive(Default)]
pub(crate) struct Done {
    message: String,
    /// Unset to stay.
    location: Option<Address>,
    findings: Option<Markup>,
}

impl Done {
    pub(crate) fn saying(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    /// Nothing was changed, and the form shows these findings.
    pub(crate) fn showing(findings: Markup) -> Self {
        Self { findings: Some(findings), ..Self::default() }
    }

    pub(crate) fn going_to(self, location: Address) -> Self {
        Self { location: Some(location), ..self }
    }
}

impl IntoResponse for Done {
    fn into_response(self) -> Response {
        let (location, html) = (self.location.map(|it| it.to_string()), self.findings.map(Markup::into_string));
        reply(&json!({"message": self.message, "location": location, "html": html}))
    }
}

/// Is shown in the form, which keeps what was typed.
pub(crate) struct Refusal(Failure);

impl Refusal {
    pub(crate) fn saying(message: &str) -> Self {
        Self(Failure::invalid(message))
    }

    /// For a form whose address names no verb of its page.
    pub(crate) fn unknown(verb: &str) -> Self {
        Self::saying(&format!("this page cannot {verb:?}"))
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self(failure)
    }
}

impl From<tiphys_operations::Error> for Refusal {
    fn from(error: tiphys_operations::Error) -> Self {
        Failure::from(error).into()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let markup = notice(Tone::Bad, html! { span.prose { (self.0.message) } });
        let body = reply(&json!({"html": markup.into_string()}));
        // The failure's own answer has the status, and what the audit reads.
        (self.0.into_response().into_parts().0, body.into_body()).into_response()
    }
}

fn reply(body: &Value) -> Response {
    ([(CONTENT_TYPE, JSON)], body.to_string()).into_response()
}
