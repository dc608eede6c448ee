//! The web pages.
//!
//! A view is a function from an address to markup, and calls the same operations as the APIs do. A live view is
//! rendered again whenever what it shows changes, and the page's script applies the difference.

mod address;
mod apps;
mod argo_links;
mod assets;
mod form;
mod live;
mod login;
mod logs;
mod page;
mod search;
mod settings;
mod shell;
mod site;
mod visit;
mod widgets;
mod workflows;

use axum::http::Method;
use tiphys_server::{Gate, Routes};

use self::site::Site;

pub fn mount(routes: &mut Routes) {
    routes.add(Method::GET, "/assets/{version}/{name}", Gate::Open, assets::serve);
    routes.add(Method::GET, "/", Gate::Open, shell::home);
    routes.otherwise(shell::lost);
    login::mount(routes);
    let site = &mut Site::new(routes);
    site.page("/search", search::page);
    workflows::mount(site);
    apps::mount(site);
    settings::mount(site);
}
