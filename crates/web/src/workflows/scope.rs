//! Which namespace a list shows.

use maud::{Markup, html};
use tiphys_server::Failure;

use super::service;
use crate::visit::Visit;

/// The one in the address; else all (`None`) for whoever may list all, and the likeliest for anyone else.
pub(super) async fn namespace(visit: &Visit, plural: &str) -> Result<Option<String>, Failure> {
    let service = service(visit)?;
    let fixed = visit.given("namespace").or_else(|| service.managed_namespace().map(str::to_owned));
    if fixed.is_some() || visit.caller.can("list", plural, None).await {
        return Ok(fixed);
    }
    let with_workflows = service.namespaces(&visit.caller).await.unwrap_or_default().into_iter().next();
    let own = visit.caller.service_account().await.map(|(namespace, _)| namespace);
    Ok(with_workflows.or(own).or_else(|| Some(service.default_namespace().to_owned())))
}

/// Any name can be typed, since a namespace with no workflows yet is not among those on offer.
pub(super) async fn picker(visit: &Visit, namespace: Option<&str>) -> Result<Markup, Failure> {
    let service = service(visit)?;
    if service.managed_namespace().is_some() {
        return Ok(html! {});
    }
    Ok(html! {
        input name="namespace" list="namespaces" value=(visit.asked("namespace")) aria-label="Namespace"
            placeholder=(namespace.unwrap_or("All namespaces")) autocomplete="off" spellcheck="false";
        datalist #namespaces {
            @for name in service.namespaces(&visit.caller).await.unwrap_or_default() { option value=(name) {} }
        }
    })
}
