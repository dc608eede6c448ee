//! One template or cron workflow: a form that submits it, and the runs that came of it.

use futures_util::stream::BoxStream;
use maud::{Markup, html};
use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::workflow::{CronWorkflow, WorkflowSpec};
use tiphys_operations::cluster::Dependents;
use tiphys_operations::inputs::Adjustments;
use tiphys_operations::service::{Paging, Query, Resource, SubmitOptions};
use tiphys_server::Failure;

use super::{Kind, schedule};
use crate::form::{Done, Fields, Refusal};
use crate::page::Page;
use crate::site::Site;
use crate::visit::Visit;
use crate::widgets::{Action, Icon, Weight, card, empty, field, tabs, text_field, yaml, yaml_text};
use crate::workflows::{self, address, editor, list, parameters, scope, service};

const RECENT_RUNS: usize = 10;

pub(super) fn mount(site: &mut Site<'_>) {
    let paths = [
        "/workflow-templates/{namespace}/{name}",
        "/cluster-workflow-templates/{name}",
        "/cron-workflows/{namespace}/{name}",
    ];
    for path in paths {
        site.live(path, page, changes);
        site.form(path, act);
    }
}

async fn runs_query(visit: &Visit) -> Result<Query, Failure> {
    let labels = format!("{}={}", Kind::of(visit).label, visit.asked("name")).parse();
    let labels = labels.map_err(|error| Failure::invalid(format!("the name: {error}")))?;
    Ok(Query { namespace: scope::namespace(visit, "workflows").await?, labels, ..Query::default() })
}

async fn changes(visit: Visit) -> Result<BoxStream<'static, ()>, Failure> {
    workflows::changes(&visit, runs_query(&visit).await?).await
}

async fn fetch(visit: &Visit) -> Result<Value, Failure> {
    let resource = Kind::of(visit).resource;
    Ok(service(visit)?.resource(&visit.caller, resource, visit.asked("namespace"), visit.asked("name")).await?)
}

async fn page(visit: Visit) -> Result<Page, Failure> {
    let (kind, object) = (Kind::of(&visit), fetch(&visit).await?);
    let (namespace, name) = (visit.given("namespace"), visit.asked("name"));
    let may = async |verb| visit.caller.can(verb, kind.plural, namespace.as_deref()).await;
    let cron = kind.is_cron().then(|| CronWorkflow::from_json_with_problems(object.clone()).0);
    let (tab_links, tab) = tabs(visit.here(), "tab", &["Overview", "YAML"]);
    let content = match tab {
        "YAML" if may("update").await => {
            editor::of_stored(&visit, kind, visit.asked("namespace"), name, yaml_text(&object))
        }
        "YAML" => yaml("Manifest", &object),
        _ => html! {
            div.columns {
                @if let Some(cron) = &cron { (schedule::overview(cron)) }
                (submission(&visit, kind, &object).await?)
            }
            (recent_runs(&visit).await?)
        },
    };
    let action =
        |label, icon, weight, verb| Action { label, icon, weight, target: visit.here().keeping(&[]).with("do", verb) };
    let actions = html! {
        @if let Some(cron) = &cron && may("update").await {
            @if schedule::is_halted(cron) {
                (action("Resume", Icon::PLAY, Weight::Plain, "resume").at_once())
            } @else {
                (action("Suspend", Icon::PAUSE, Weight::Plain, "suspend").at_once())
            }
        }
        @if may("delete").await {
            @let consequence = if kind.is_cron() { "The workflows that it started are deleted with it." } else { "Workflows that name it can no longer start." };
            (action("Delete", Icon::TRASH, Weight::Destructive, "delete").asking(&format!("Delete {name}?"), html! { p { (consequence) } }))
        }
    };
    let within =
        namespace.iter().map(|namespace| (namespace.clone(), visit.link(kind.path).with("namespace", namespace)));
    Ok(Page {
        trail: std::iter::once((kind.title.to_owned(), visit.link(kind.path))).chain(within).collect(),
        statuses: html! { @if let Some(cron) = &cron { (schedule::status(cron)) } },
        actions,
        under_title: tab_links,
        ..Page::new(name, content)
    })
}

/// A cron workflow may take its parameters from the template that it names.
async fn spec_of(visit: &Visit, kind: &Kind, object: &Value) -> Result<WorkflowSpec, Failure> {
    let read = |spec: &Value| WorkflowSpec::from_json_with_problems(spec.clone()).0;
    let mut spec = read(if kind.is_cron() { &object["spec"]["workflowSpec"] } else { &object["spec"] });
    let Some(reference) = &spec.workflow_template_ref else { return Ok(spec) };
    let (resource, namespace) = if reference.cluster_scope {
        (Resource::ClusterTemplate, "")
    } else {
        (Resource::Template, visit.asked("namespace"))
    };
    // If it cannot be read, submitting says so.
    if let Ok(template) = service(visit)?.resource(&visit.caller, resource, namespace, &reference.name).await {
        let mut inherited = read(&template["spec"]).arguments.parameters;
        inherited.retain(|parameter| spec.arguments.parameter(&parameter.name).is_none());
        spec.arguments.parameters.extend(inherited);
    }
    Ok(spec)
}

async fn submission(visit: &Visit, kind: &Kind, object: &Value) -> Result<Markup, Failure> {
    let default = service(visit)?.default_namespace().to_owned();
    let namespace = scope::namespace(visit, "workflows").await?.unwrap_or(default);
    if !visit.caller.can("create", "workflows", Some(&namespace)).await {
        return Ok(html! {});
    }
    let spec = spec_of(visit, kind, object).await?;
    let entrypoints = html! {
        select name="entrypoint" {
            @for template in &spec.templates { option selected[template.name == spec.entrypoint] { (template.name) } }
        }
    };
    let form = html! {
        form.stack #submission method="post" action=(visit.here().keeping(&[]).with("do", "submit")) {
            @if !kind.is_namespaced() { (text_field("Namespace", "", "namespace", &namespace)) }
            (parameters::controls(&parameters::questions(&spec.arguments.parameters)))
            @if spec.templates.len() > 1 || spec.entrypoint.is_empty() && !spec.templates.is_empty() { (field("Entrypoint", "", entrypoints)) }
            div data-problem role="alert" data-keep {}
            div.row { button.button.primary { (Icon::PLAY) "Submit" } }
        }
    };
    Ok(html! { div.narrow { (card(if kind.is_cron() { "Run it now" } else { "Run it" }, form)) } })
}

async fn recent_runs(visit: &Visit) -> Result<Markup, Failure> {
    let paging = Paging { limit: Some(RECENT_RUNS), ..Paging::default() };
    let Ok(query) = runs_query(visit).await else { return Ok(html! {}) };
    let Ok(found) = service(visit)?.list(&visit.caller, &query, &paging).await else { return Ok(html! {}) };
    let all = visit.link("/workflows").with("namespace", visit.asked("namespace"));
    let all = all.with("label", &format!("{}={}", Kind::of(visit).label, visit.asked("name")));
    Ok(html! {
        div.row { h2 { "Recent runs" } @if found.next.is_some() { a.push href=(all) { "All runs" } } }
        @if found.items.is_empty() {
            (empty(Icon::WORKFLOW, "No runs", "The workflows that are made from it appear here."))
        } @else {
            (list::runs(visit, &found.items, query.namespace.is_none()))
        }
    })
}

async fn act(visit: Visit, fields: Fields) -> Result<Done, Refusal> {
    let (service, caller, kind) = (service(&visit)?, &visit.caller, Kind::of(&visit));
    let (namespace, name) = (visit.asked("namespace"), visit.asked("name"));
    match visit.asked("do") {
        "submit" => {
            let spec = spec_of(&visit, kind, &fetch(&visit).await?).await?;
            let adjustments = Adjustments {
                parameters: parameters::changed(&fields, &spec.arguments.parameters),
                entrypoint: fields.given("entrypoint").filter(|chosen| *chosen != spec.entrypoint),
                ..Adjustments::default()
            };
            let namespace = if kind.is_namespaced() { namespace } else { fields.text("namespace").trim() };
            let stored = format!("{}/{name}", kind.plural).parse().map_err(Refusal::saying)?;
            let options = SubmitOptions { adjustments, ..SubmitOptions::default() };
            let workflow = service.submit_from(caller, namespace, stored, &options).await?.workflow;
            Ok(Done::saying("Submitted").going_to(address(&visit, workflow.namespace(), workflow.name())))
        }
        verb @ ("suspend" | "resume") if kind.is_cron() => {
            service.suspend_cron(caller, namespace, name, verb == "suspend").await?;
            Ok(Done::saying(if verb == "suspend" { "Suspended" } else { "Resumed" }))
        }
        "delete" => {
            service.delete_resource(caller, kind.resource, namespace, name, Dependents::Follow).await?;
            Ok(Done::saying(format!("Deleted {name}")).going_to(visit.link(kind.path).with("namespace", namespace)))
        }
        other => Err(Refusal::unknown(other)),
    }
}
