//! Keeps a directory up to date, in the namespaces that `argocd-cmd-params-cm` enables.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use kube::runtime::watcher;
use tiphys_api::cd::names::config_map;
use tiphys_gitops::settings::NamespacePatterns;
use tokio::time::sleep;

use super::{Directory, Listed};
use crate::cluster::{self, Kind, Seen};

const RETRY_PAUSE: Duration = Duration::from_secs(5);

impl Directory {
    pub(super) async fn keep_up(self: Arc<Self>) -> Infallible {
        let mut reported = String::new();
        loop {
            let Err(error) = self.follow_settings().await.map_err(|error| error.headline());
            if error != reported {
                tracing::warn!(error, "cannot watch {}s", self.sort.kind.name());
                reported.clone_from(&error);
            }
            self.roll.note_failure(error);
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn follow_settings(&self) -> Result<Infallible, cluster::Error> {
        let only_it = watcher::Config::default().fields(&format!("metadata.name={}", config_map::PARAMETERS));
        let mut settings = self.plane.collection(Kind::ConfigMap)?.watch(only_it);
        let (mut objects, mut enabled) = (futures_util::stream::pending().boxed(), None);
        loop {
            let map = tokio::select! {
                Some(seen) = objects.next() => {
                    self.take_in(seen?);
                    continue;
                }
                Some(seen) = settings.next() => match seen? {
                    Seen::All(mut all) => all.pop(),
                    Seen::Changed(map) => Some(map),
                    Seen::Deleted(_) => None,
                    Seen::Interrupted(_) => continue,
                },
            };
            let list =
                map.unwrap_or_default()["data"][self.sort.namespaces_key].as_str().unwrap_or_default().to_owned();
            if enabled.replace(list.clone()) != Some(list.clone()) {
                let others = NamespacePatterns::parse(&list);
                // With no others, rights in the one namespace are enough.
                let scope = others.is_empty().then(|| self.plane.namespace());
                let collection = self.plane.cluster().collection(self.sort.kind, scope)?;
                objects = collection.watch_as(watcher::Config::default(), self.sort.digest);
                self.others.send_replace(others);
            }
        }
    }

    fn take_in(&self, seen: Seen<Listed>) {
        let is_served = |listed: &Listed| self.enables(&listed.brief.namespace);
        match seen {
            Seen::All(all) => self.roll.replace(all.into_iter().filter(is_served).collect()),
            Seen::Changed(listed) if is_served(&listed) => self.roll.put(listed),
            Seen::Deleted(listed) => {
                self.roll.get(&listed.brief.uid).into_iter().for_each(|last| self.remember_deletion(last));
                self.roll.remove(listed);
            }
            Seen::Interrupted(notice) => self.roll.note_failure(notice),
            Seen::Changed(_) => {}
        }
    }
}
