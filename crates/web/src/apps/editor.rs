//! Writing an app as YAML.

use maud::{Markup, html};
use serde_json::json;
use tiphys_api::cd::Application;
use tiphys_api::cd::names::{DEFAULT_PROJECT, IN_CLUSTER_SERVER};
use tiphys_api::json::Json;
use tiphys_api::names::API_VERSION;
use tiphys_operations::access::Resource;
use tiphys_operations::apps::{Amendment, Checking, Existing, PatchKind, Target};
use tiphys_server::Failure;

use super::{address, named, service};
use crate::address::Address;
use crate::form::{Done, Fields, Refusal};
use crate::page::Page;
use crate::site::Site;
use crate::visit::Visit;
use crate::widgets::{Editor, Tone, hidden, notice, yaml_text};

const PATH: &str = "/new/applications";

pub(super) fn mount(site: &mut Site<'_>) {
    site.page(PATH, page);
    site.form(PATH, create);
}

/// For whoever may create an app in the default project, or in one of `projects`.
pub(super) fn link<'a>(visit: &Visit, projects: impl Iterator<Item = &'a str>) -> Option<Address> {
    let may_create = |project: &&str| visit.caller.may(Resource::Applications, "create", &format!("{project}/*"));
    let project = std::iter::once(DEFAULT_PROJECT).chain(projects).find(may_create)?;
    Some(visit.link(PATH).with("proj", project))
}

async fn page(visit: Visit) -> Result<Page, Failure> {
    service(&visit)?;
    let example = json!({
        "apiVersion": API_VERSION, "kind": "Application", "metadata": {"name": "shop"},
        "spec": {
            "project": visit.given("proj").as_deref().unwrap_or(DEFAULT_PROJECT),
            "source": {"repoURL": "https://example.com/shop.git", "targetRevision": "HEAD", "path": "deploy"},
            "destination": {"server": IN_CLUSTER_SERVER, "namespace": "shop"},
            "syncPolicy": {"syncOptions": ["CreateNamespace=true"]},
        },
    });
    let editor = Editor::new(visit.link(PATH), "Create", yaml_text(&example));
    Ok(Page {
        trail: vec![("Applications".to_owned(), visit.link("/applications"))],
        ..Page::new("New application", html! { (editor) })
    })
}

async fn create(visit: Visit, fields: Fields) -> Result<Done, Refusal> {
    let app =
        service(&visit)?.create(&visit.caller, fields.object()?, Existing::Keep, Checking::SpecAndSource).await?.app;
    Ok(Done::saying("Created").going_to(address(&visit, app.namespace(), app.name())))
}

pub(super) fn of_spec(app: &Application, target: Address) -> Markup {
    let before = app.spec.to_json();
    let set = app.metadata.owner_references.iter().flatten().find(|owner| owner.kind == "ApplicationSet");
    let fields = html! {
        @if let Some(set) = set { (notice(Tone::Warn, html! { "The set " b { (set.name) } " owns this app, and may undo what you change here." })) }
        (hidden("before", &before.to_string()))
    };
    html! { (Editor { label: "Spec", fields, ..Editor::new(target, "Save", yaml_text(&before)) }) }
}

/// An app's resourceVersion moves with its status, so it is the spec itself that must not have changed meanwhile.
pub(super) async fn save(visit: &Visit, fields: &Fields) -> Result<(), Refusal> {
    let (service, target) = (service(visit)?, Target::from(named(visit)));
    let before = service.get(&visit.caller, &target, None).await?.app.spec.to_json();
    if serde_json::from_str(fields.text("before")).ok().as_ref() != Some(&before) {
        return Err(Refusal::saying(
            "the app was changed while you edited it; copy your text, and load the page again",
        ));
    }
    let patch = json!([
        {"op": "test", "path": "/spec", "value": before},
        {"op": "replace", "path": "/spec", "value": fields.document()?},
    ]);
    service.update(&visit.caller, &target, Amendment::Patch(PatchKind::Json, patch), Checking::SpecAndSource).await?;
    Ok(())
}
