//! The fewest writes that deploy and refresh apps, by a client that knows every answer beforehand.

use serde_json::{Value, json};
use tiphys_api::cd::names::annotation;
use tiphys_cluster::seam::Kind;

use super::repository::{app_name, object_address, objects};
use super::{address, app_spec};
use crate::Result;
use crate::bench::rig::api::Api;

/// The Application, its three objects, and its status.
pub(super) fn deploy(api: &Api, url: &str, app: usize, edition: &str, commit: &str) -> Result<()> {
    api.create(&address(app), json!({"spec": app_spec(url, &format!("apps/{}", app_name(app)))}))?;
    for (kind, object) in objects(&object_address(Kind::CONFIG_MAP, app).name, edition) {
        api.create(&object_address(kind, app), object)?;
    }
    report(api, app, commit)
}

pub(super) fn update(api: &Api, app: usize, edition: &str) -> Result<()> {
    let address = object_address(Kind::CONFIG_MAP, app);
    let [(_, config_map), ..] = objects(&address.name, edition);
    api.patch(&address, "", &config_map)
}

/// One write, which also ends a refresh.
pub(super) fn report(api: &Api, app: usize, commit: &str) -> Result<()> {
    let status = json!({"sync": {"status": "Synced", "revision": commit}, "health": {"status": "Healthy"}});
    let metadata = json!({"annotations": {annotation::REFRESH: Value::Null}});
    api.patch(&address(app), "", &json!({"metadata": metadata, "status": status}))
}
