//! The pages of applications and their sets. Their paths are those of Argo CD's pages.

mod app;
mod diff;
mod editor;
mod list;
mod sets;
mod status;

use futures_util::FutureExt;
use tiphys_api::cd::names::annotation::TRACKING_ID;
use tiphys_api::k8s::ObjectMeta;
use tiphys_operations::apps::{AppName, AppService};
use tiphys_server::Failure;

use crate::address::Address;
use crate::search::Search;
use crate::site::Site;
use crate::visit::Visit;

pub(crate) fn mount(site: &mut Site<'_>) {
    list::mount(site);
    app::mount(site);
    editor::mount(site);
    sets::mount(site);
}

pub(crate) fn searches<'a>(visit: &'a Visit, text: &'a str) -> Vec<Search<'a>> {
    vec![list::search(visit, text).boxed(), sets::search(visit, text).boxed()]
}

/// The app whose tracking id an object carries, and that app's page.
pub(crate) fn claimant(visit: &Visit, metadata: &ObjectMeta) -> Option<(String, Address)> {
    let (instance, _) = metadata.annotations.as_ref()?.get(TRACKING_ID)?.split_once(':')?;
    let (namespace, name) = instance.split_once('_').unwrap_or((visit.shared().plane().ok()?.namespace(), instance));
    Some((name.to_owned(), address(visit, namespace, name)))
}

fn address(visit: &Visit, namespace: &str, name: &str) -> Address {
    visit.link("/applications").join(namespace).join(name)
}

/// A path has a namespace and a name, or only the name of something in the control plane's namespace.
fn named(visit: &Visit) -> AppName {
    match visit.given("name") {
        Some(name) => AppName { namespace: visit.given("first"), name },
        None => AppName { namespace: None, name: visit.asked("first").to_owned() },
    }
}

fn service(visit: &Visit) -> Result<&AppService, Failure> {
    visit.shared().apps()
}
