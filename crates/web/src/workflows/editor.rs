//! Writing a workflow, a template or a cron workflow as YAML.

use maud::{Markup, html};
use tiphys_operations::Code;
use tiphys_operations::inputs::Diagnostic;
use tiphys_operations::service::{Linted, Manifest, SubmitOptions};
use tiphys_server::Failure;

use super::stored::{KINDS, Kind};
use super::{address, scope, service};
use crate::address::Address;
use crate::form::{Done, Fields, Refusal};
use crate::page::Page;
use crate::site::Site;
use crate::visit::Visit;
use crate::widgets::{Editor, Tone, hidden, notice, text_field};

const MAX_PROBLEMS: usize = 20;
const SPEC: &str = "\
entrypoint: greet
arguments:
  parameters:
    - name: who
      value: world
templates:
  - name: greet
    container:
      image: busybox:1.37
      command: [echo, \"Hello, {{workflow.parameters.who}}\"]
";

pub(super) fn mount(site: &mut Site<'_>) {
    site.page("/new/{kind}", page);
    site.form("/new/{kind}", save);
}

/// `None` for a workflow.
fn kind(visit: &Visit) -> Result<Option<&'static Kind>, Failure> {
    match (visit.asked("kind"), KINDS.iter().find(|kind| kind.path[1..] == *visit.asked("kind"))) {
        (other, None) if other != "workflows" => {
            Err(Failure::new(Code::NotFound, format!("there is no kind {other:?}")))
        }
        (_, kind) => Ok(kind),
    }
}

async fn page(visit: Visit) -> Result<Page, Failure> {
    let kind = kind(&visit)?;
    let default = service(&visit)?.default_namespace().to_owned();
    let namespace = scope::namespace(&visit, kind.map_or("workflows", |kind| kind.plural)).await?.unwrap_or(default);
    let place = html! { @if kind.is_none_or(Kind::is_namespaced) { div.row { (text_field("Namespace", "", "namespace", &namespace)) } } };
    let (title, verb) =
        kind.map_or(("Submit a workflow".to_owned(), "Submit"), |kind| (format!("New {}", kind.noun), "Create"));
    let list = kind.map_or(("Workflows", "/workflows"), |kind| (kind.title, kind.path));
    Ok(Page {
        trail: vec![(list.0.to_owned(), visit.link(list.1))],
        ..Page::new(title, form(visit.here().clone(), place, example(kind), verb))
    })
}

/// For one that exists. `text` holds its resourceVersion, so an edit that another made meanwhile is not lost.
pub(super) fn of_stored(visit: &Visit, kind: &Kind, namespace: &str, name: &str, text: String) -> Markup {
    let target = visit.link("/new").join(&kind.path[1..]);
    form(target, html! { (hidden("namespace", namespace)) (hidden("replaces", name)) }, text, "Save")
}

fn form(target: Address, fields: Markup, text: String, verb: &str) -> Markup {
    html! { (Editor { fields, can_check: true, ..Editor::new(target, verb, text) }) }
}

fn example(kind: Option<&Kind>) -> String {
    let indented = |by: &str| SPEC.lines().flat_map(|line| [by, line, "\n"]).collect::<String>();
    let (kind, name, spec) = match kind {
        None => ("Workflow", "generateName: hello-", indented("  ")),
        Some(kind) if kind.is_cron() => {
            (kind.name, "name: hello", format!("  schedules: [\"0 6 * * *\"]\n  workflowSpec:\n{}", indented("    ")))
        }
        Some(kind) => (kind.name, "name: hello", indented("  ")),
    };
    format!("apiVersion: {}\nkind: {kind}\nmetadata:\n  {name}\nspec:\n{spec}", tiphys_api::names::API_VERSION)
}

async fn save(visit: Visit, fields: Fields) -> Result<Done, Refusal> {
    let (service, caller, kind) = (service(&visit)?, &visit.caller, kind(&visit)?);
    let (namespace, manifest) =
        (fields.text("namespace").trim(), || Manifest::Text(fields.text("manifest").to_owned()));
    let linted = kind.map_or(Linted::Workflow, |kind| Linted::Resource(kind.resource));
    let problems = service.lint(caller, namespace, linted, manifest()).await?;
    if fields.is_on("only-check") || problems.iter().any(Diagnostic::is_error) {
        return Ok(Done::showing(report(&problems)));
    }
    let Some(kind) = kind else {
        let workflow = service.create(caller, namespace, manifest(), &SubmitOptions::default()).await?.workflow;
        return Ok(Done::saying("Submitted").going_to(address(&visit, workflow.namespace(), workflow.name())));
    };
    let stored = match fields.given("replaces") {
        Some(name) => service.update_resource(caller, kind.resource, namespace, &name, manifest()).await?,
        None => service.create_resource(caller, kind.resource, namespace, manifest(), false).await?,
    };
    Ok(Done::saying("Saved").going_to(kind.address_of(&visit, &stored)))
}

fn report(problems: &[Diagnostic]) -> Markup {
    html! {
        @if problems.is_empty() { (notice(Tone::Good, "No problems found.")) }
        @for problem in problems.iter().take(MAX_PROBLEMS) {
            (notice(if problem.is_error() { Tone::Bad } else { Tone::Warn }, html! { div.stack.tight {
                p {
                    (problem.message)
                    @if let Some(name) = &problem.suggestion { ". Did you mean " code { (name) } "?" }
                }
                (excerpt(problem).unwrap_or_default())
                @if let Some(help) = &problem.help { p.muted { (help) } }
            } }))
        }
        @if problems.len() > MAX_PROBLEMS { p.muted { "And " (problems.len() - MAX_PROBLEMS) " more." } }
    }
}

/// The line at fault with the place marked, as a button that selects it in the editor.
fn excerpt(problem: &Diagnostic) -> Option<Markup> {
    let place = problem.place.as_ref().filter(|place| !place.is_secret)?;
    let (span, text) = (place.span.as_ref()?, &place.source.text);
    let (_, line) = place.source.line_at(span.start);
    let (number, end) = (place.position()?.line, span.end.min(line.end).max(span.start));
    Some(html! {
        button.excerpt type="button" data-selects=(number) {
            span.muted { "Line " (number) }
            code { (text.get(line.start..span.start)?.trim_start()) mark { (text.get(span.start..end)?) } (text.get(end..line.end)?) }
        }
    })
}
