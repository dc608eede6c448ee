//! The pages of workflows, templates and cron workflows. Their paths are those of Argo's pages.

mod editor;
mod list;
mod parameters;
mod run;
mod scope;
mod status;
mod stored;

use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use tiphys_operations::service::{Query, Service};
use tiphys_server::Failure;

use crate::address::Address;
use crate::search::Search;
use crate::site::Site;
use crate::visit::Visit;

pub(crate) fn mount(site: &mut Site<'_>) {
    list::mount(site);
    run::mount(site);
    stored::mount(site);
    editor::mount(site);
}

pub(crate) fn searches<'a>(visit: &'a Visit, text: &'a str) -> Vec<Search<'a>> {
    let stored = stored::KINDS.iter().map(|kind| stored::search(visit, kind, text).boxed());
    std::iter::once(list::search(visit, text).boxed()).chain(stored).collect()
}

/// The page of a run.
pub(crate) fn address(visit: &Visit, namespace: &str, name: &str) -> Address {
    visit.link("/workflows").join(namespace).join(name)
}

fn service(visit: &Visit) -> Result<&Service, Failure> {
    visit.shared().service()
}

async fn changes(visit: &Visit, query: Query) -> Result<BoxStream<'static, ()>, Failure> {
    let watch = service(visit)?.watch(&visit.caller, query, None).await?;
    Ok(stream::unfold(watch, |mut watch| async { watch.next().await.ok().map(|_| ((), watch)) }).boxed())
}
