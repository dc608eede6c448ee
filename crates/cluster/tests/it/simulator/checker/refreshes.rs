//! No refresh is answered from an earlier commit, or left on. One that is lost keeps a seed that polls nothing from
//! converging.

use std::collections::BTreeMap;

use serde_json::Value;
use tiphys_cluster::seam::Kind;

use super::{Reached, Verdict, Write, annotation, require, text, uid};
use crate::model::{Repository, Server};

const OF_APP: &str = "argocd.argoproj.io/refresh";
const OF_SET: &str = "argocd.argoproj.io/application-set-refresh";
const SET_MARKER: &str = "tiphys.dev/refreshing";

/// By the app's UID: the latest commit when it was asked.
#[derive(Default)]
pub(super) struct Refreshes(BTreeMap<String, Option<usize>>);

impl Refreshes {
    pub(super) fn follow(&mut self, write: &Write<'_>, repository: &Repository, reached: &mut Reached) -> Verdict {
        let is_served =
            |key| annotation(write.old, key).is_some() && !write.new.is_null() && annotation(write.new, key).is_none();
        match write.kind {
            Kind::SET if is_served(SET_MARKER) => reached.push("set's refresh served"),
            Kind::APPLICATION if write.makes(|app| annotation(app, OF_APP).is_some()) => {
                self.0.insert(uid(write.new).to_owned(), number(&repository.head()));
            }
            Kind::APPLICATION if is_served(OF_APP) => {
                reached.push("app's refresh served");
                let sync = &write.new["status"]["sync"];
                let is_fresh = sync["status"] == "Unknown" || number(text(&sync["revision"])) >= self.0[uid(write.new)];
                require(is_fresh, || format!("a refresh is lost: {} is at {}", write.name, sync["revision"]))?;
            }
            Kind::APPLICATION if write.makes(|app| app["status"]["operationState"]["phase"] == "Succeeded") => {
                reached.push("sync succeeded");
            }
            _ => {}
        }
        Ok(())
    }
}

pub(in crate::simulator) fn no_refresh_is_on(server: &Server) -> Verdict {
    let is_on = |object: &Value| {
        annotation(object, "argocd.argoproj.io/skip-reconcile").is_none()
            && [OF_APP, OF_SET, SET_MARKER].iter().any(|key| annotation(object, key).is_some())
    };
    let waiting =
        [Kind::APPLICATION, Kind::SET].into_iter().flat_map(|kind| server.all(kind)).find(|(_, it)| is_on(it));
    waiting.map_or(Ok(()), |(address, _)| Err(format!("a refresh is left on: {address}")))
}

fn number(commit: &str) -> Option<usize> {
    commit.strip_prefix('c')?.parse().ok()
}
