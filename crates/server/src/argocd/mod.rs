//! The Argo CD API.

mod account;
mod admin;
mod applications;
mod session;
mod sets;
pub(crate) mod wire;

use self::wire::Service;
pub(crate) use self::wire::web_trailers;
use crate::Routes;

const SERVICES: &[fn() -> Service] = &[account::service, applications::service, session::service, sets::service];

pub(crate) fn routes(routes: &mut Routes) {
    SERVICES.iter().map(|service| service()).chain(admin::services()).for_each(|service| service.register(routes));
}
