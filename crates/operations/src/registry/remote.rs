//! The same verbs, asked of a server.

use http::Method;
use serde_json::{Value, json};
use tiphys_gitops::destination::Cluster;

use super::secrets::Draft;
use super::{
    Certificate, CertificateQuery, Check, ClusterChanges, ClusterEntry, CredentialsEntry, Declaration, Existing,
    Listing, Protocol, Registry, RepositoryEntry, entry,
};
use crate::Error;
use crate::remote::{Route, Server, unsupported};

pub(super) struct Remote<'a>(&'a Server);

impl Registry {
    pub(super) fn remote(&self) -> Option<Remote<'_>> {
        self.plane.server().map(Remote)
    }
}

impl Remote<'_> {
    pub(super) async fn repositories(&self, check: Check) -> Result<Listing<RepositoryEntry>, Error> {
        let items = self.0.items(Route::of(&["repositories"]).flag("forceRefresh", check == Check::Connect)).await?;
        let entries = items.into_iter().map(RepositoryEntry::from_json).collect::<Result<_, _>>()?;
        Ok(Listing { entries, problems: Vec::new() })
    }

    pub(super) async fn repository(&self, url: &str, project: &str, check: Check) -> Result<RepositoryEntry, Error> {
        let route = repository(url, project).flag("forceRefresh", check == Check::Connect);
        RepositoryEntry::from_json(self.0.get(route).await?)
    }

    pub(super) async fn add_repository(
        &self,
        new: &Declaration,
        existing: Existing,
        check: Check,
    ) -> Result<(), Error> {
        if check == Check::Skip && new.usual_check() != Check::Skip {
            return Err(unsupported("--skip-check"));
        }
        self.add("repositories", &new.draft().to_request(), existing).await.map(drop)
    }

    pub(super) async fn remove_repository(&self, url: &str, project: &str) -> Result<(), Error> {
        Ok(self.0.delete(repository(url, project)).await?)
    }

    pub(super) async fn credentials(&self) -> Result<Vec<CredentialsEntry>, Error> {
        let entry = |object: &Value| {
            let [url, username] = ["url", "username"].map(|key| object[key].as_str().unwrap_or_default().to_owned());
            CredentialsEntry { url, username, has_ssh_key: None, has_client_certificate: None }
        };
        Ok(self.0.items(Route::of(&["repocreds"])).await?.iter().map(entry).collect())
    }

    pub(super) async fn add_credentials(&self, draft: &Draft, existing: Existing) -> Result<(), Error> {
        self.add("repocreds", &draft.to_request(), existing).await.map(drop)
    }

    pub(super) async fn remove_credentials(&self, url: &str) -> Result<(), Error> {
        Ok(self.0.delete(Route::of(&["repocreds", url])).await?)
    }

    pub(super) async fn clusters(&self, keys: &[String]) -> Result<Listing<ClusterEntry>, Error> {
        let mut items = if keys.is_empty() { self.0.items(Route::of(&["clusters"])).await? } else { Vec::new() };
        for key in keys {
            items.push(self.0.get(cluster(key, &[])).await?);
        }
        let entries = items.iter().map(ClusterEntry::from_json).collect::<Result<_, _>>()?;
        Ok(Listing { entries, problems: Vec::new() })
    }

    pub(super) async fn register_cluster(&self, cluster: &Cluster, existing: Existing) -> Result<(), Error> {
        self.add("clusters", &entry::cluster_to_json(cluster), existing).await.map(drop)
    }

    pub(super) async fn set_cluster(&self, key: &str, changes: ClusterChanges) -> Result<(), Error> {
        let route = changes.fields().fold(cluster(key, &[]), |route, field| route.with("updatedFields", field));
        let body = entry::cluster_to_json(&changes.applied_to(Cluster::default()));
        Ok(self.0.send(Method::PUT, route, &body).await.map(drop)?)
    }

    pub(super) async fn unregister_cluster(&self, key: &str) -> Result<(), Error> {
        Ok(self.0.delete(cluster(key, &[])).await?)
    }

    pub(super) async fn rotate_token(&self, key: &str) -> Result<(), Error> {
        Ok(self.0.send(Method::POST, cluster(key, &["rotate-auth"]), &Value::Null).await.map(drop)?)
    }

    /// Lists them or deletes them.
    pub(super) async fn certificates(
        &self,
        method: Method,
        query: &CertificateQuery,
    ) -> Result<Vec<Certificate>, Error> {
        let route = Route::of(&["certificates"])
            .with("hostNamePattern", &query.host)
            .with("certType", query.protocol.map_or("", Protocol::as_str))
            .with("certSubType", &query.algorithm);
        certificates(&self.0.send(method, route, &Value::Null).await?)
    }

    pub(super) async fn add_certificates(
        &self,
        new: &[Certificate],
        existing: Existing,
    ) -> Result<Vec<Certificate>, Error> {
        let list = json!({"items": new.iter().map(Certificate::to_json).collect::<Value>()});
        certificates(&self.add("certificates", &list, existing).await?)
    }

    async fn add(&self, plural: &str, body: &Value, existing: Existing) -> Result<Value, Error> {
        Ok(self.0.send(Method::POST, Route::of(&[plural]).flag("upsert", existing == Existing::Replace), body).await?)
    }
}

fn repository(url: &str, project: &str) -> Route {
    Route::of(&["repositories", url]).with("appProject", project)
}

fn cluster(key: &str, verb: &[&str]) -> Route {
    Route::of(&[&["clusters", key], verb].concat()).with("id.type", if key.contains("://") { "url" } else { "name" })
}

fn certificates(list: &Value) -> Result<Vec<Certificate>, Error> {
    list["items"].as_array().into_iter().flatten().map(Certificate::from_json).collect()
}
