//! What every handler is given, and how it answers.

use std::collections::HashMap;
use std::fmt::Display;
use std::str::FromStr;

use axum::extract::{FromRequestParts, MatchedPath, Path, Query};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tiphys_operations::Caller;
use tiphys_operations::cluster::Dependents;
use tiphys_operations::service::{Service, Target};

use crate::{Failure, Shared, Who};

pub(super) type Answer = Result<Response, Failure>;

pub(super) struct Call {
    pub(super) service: Service,
    pub(super) caller: Caller,
    pub(super) headers: HeaderMap,
    pub(super) uri: Uri,
    /// Those of the path, and those of the query that the path does not have.
    parameters: HashMap<String, String>,
}

impl FromRequestParts<Shared> for Call {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, shared: &Shared) -> Result<Self, Failure> {
        let Who(caller) = Who::from_request_parts(parts, shared).await?;
        let query = Query::<HashMap<_, _>>::try_from_uri(&parts.uri);
        let Query(mut parameters) = query.map_err(|error| Failure::invalid(error.body_text()))?;
        let path = Path::<HashMap<String, String>>::from_request_parts(parts, shared).await;
        parameters.extend(path.map_err(|error| Failure::invalid(error.body_text()))?.0);
        // An object may well be named `lint`, and is then reached by the path of that verb.
        let verb = parts.extensions.get::<MatchedPath>().and_then(|path| path.as_str().rsplit('/').next());
        parameters.extend(verb.filter(|verb| ["lint", "submit"].contains(verb)).map(|it| ("name".into(), it.into())));
        let (headers, uri) = (parts.headers.clone(), parts.uri.clone());
        Ok(Self { service: shared.service()?.clone(), caller, headers, uri, parameters })
    }
}

impl Call {
    /// Empty if it is not given.
    pub(super) fn text(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", String::as_str)
    }

    pub(super) fn given(&self, name: &str) -> Option<String> {
        self.parameters.get(name).filter(|text| !text.is_empty()).cloned()
    }

    pub(super) fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Failure> {
        let parse = |text: String| text.parse().map_err(|error| Failure::invalid(format!("{name}={text}: {error}")));
        self.given(name).map(parse).transpose()
    }

    /// In any of Go's spellings, which include Python's.
    pub(super) fn flag(&self, name: &str) -> Result<bool, Failure> {
        match self.text(name).to_ascii_lowercase().as_str() {
            "" | "0" | "f" | "false" => Ok(false),
            "1" | "t" | "true" => Ok(true),
            other => Err(Failure::invalid(format!("{name}={other}: expected true or false"))),
        }
    }

    /// `argo` writes a million as `1e+06`.
    pub(super) fn count(&self, name: &str) -> Result<Option<usize>, Failure> {
        match self.parsed::<f64>(name)? {
            Some(number) if number < 0.0 || number.fract() != 0.0 => {
                Err(Failure::invalid(format!("{name}={number}: expected a whole number, not below 0")))
            }
            number => Ok(number.map(|number| number as usize)),
        }
    }

    pub(super) fn namespace(&self) -> &str {
        self.text("namespace")
    }

    pub(super) fn target(&self) -> Target {
        Target { uid: self.given("uid"), ..Target::named(self.namespace(), self.text("name")) }
    }

    /// What `deleteOptions` ask. There is no dry run, and a request for one must not be taken for the deed.
    pub(super) fn dependents(&self) -> Result<Dependents, Failure> {
        let unbuilt = ["dryRun", "preconditions.uid", "preconditions.resourceVersion"];
        if let Some(option) = unbuilt.iter().find(|option| self.given(&format!("deleteOptions.{option}")).is_some()) {
            return Err(Failure::invalid(format!("deleteOptions.{option} is not supported")));
        }
        match (self.text("deleteOptions.propagationPolicy"), self.flag("deleteOptions.orphanDependents")?) {
            ("Orphan", _) | ("", true) => Ok(Dependents::Stay),
            ("" | "Background", false) => Ok(Dependents::Follow),
            ("Foreground", false) => Ok(Dependents::GoFirst),
            (other, _) => Err(Failure::invalid(format!(
                "deleteOptions.propagationPolicy={other}: expected Orphan or, without orphanDependents, Background or Foreground"
            ))),
        }
    }
}

pub(super) fn json(value: &Value) -> Answer {
    Ok(([(CONTENT_TYPE, "application/json")], value.to_string()).into_response())
}
