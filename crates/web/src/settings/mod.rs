//! Projects, repositories and clusters.

mod clusters;
mod projects;
mod repositories;

use futures_util::FutureExt;
use maud::{Markup, html};
use tiphys_operations::registry::{ConnectionState, Registry};
use tiphys_operations::{Error, aside};
use tiphys_server::Failure;

use crate::search::Search;
use crate::site::Site;
use crate::visit::Visit;
use crate::widgets::{Icon, Status, Tone, field};

pub(crate) fn mount(site: &mut Site<'_>) {
    site.page("/settings/projects", projects::all);
    site.form("/settings/projects", projects::create);
    site.page("/settings/projects/{name}", projects::one);
    site.form("/settings/projects/{name}", projects::act);
    site.page("/settings/repos", repositories::all);
    site.form("/settings/repos", repositories::act);
    site.page("/settings/clusters", clusters::all);
    site.form("/settings/clusters", clusters::act);
}

pub(crate) fn searches<'a>(visit: &'a Visit, text: &'a str) -> Vec<Search<'a>> {
    vec![
        projects::search(visit, text).boxed(),
        repositories::search(visit, text).boxed(),
        clusters::search(visit, text).boxed(),
    ]
}

async fn in_registry<T: Send + 'static>(
    visit: &Visit,
    work: impl AsyncFnOnce(Registry) -> Result<T, Error> + Send + 'static,
) -> Result<T, Failure> {
    let registry = visit.shared().registry(&visit.caller)?;
    Ok(aside(move || work(registry)).await?)
}

fn connection(state: &ConnectionState) -> Markup {
    html! {
        @match state {
            ConnectionState::Successful => (Status::new(Tone::Good, Icon::DONE, "Connected")),
            ConnectionState::Failed(cause) => { (Status::new(Tone::Bad, Icon::FAILED, "Failed")) span.clipped title=(cause) { (cause) } }
            ConnectionState::Unknown(_) => (Status::new(Tone::Faint, Icon::UNKNOWN, "Not tried")),
        }
    }
}

fn lines_field(label: &str, hint: &str, name: &str, lines: &[String]) -> Markup {
    field(label, hint, html! { textarea.grows name=(name) rows="2" spellcheck="false" { (lines.join("\n")) } })
}

/// Always empty, since no credential is ever sent to a browser.
fn secret_field(label: &str, hint: &str, name: &str) -> Markup {
    field(label, hint, html! { input type="password" name=(name) autocomplete="new-password"; })
}
