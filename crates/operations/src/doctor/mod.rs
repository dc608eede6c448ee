//! Says what would change if Tiphys took over from Argo in a cluster. It only reads.

mod apps;
mod departures;
mod health;
mod linting;
mod programs;
mod report;
mod sets;
mod settings;
mod verdicts;
mod workflows;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
pub use tiphys_cluster::twin::Program;
use tiphys_gitops::health::ScriptFolder;

pub use self::report::{Finding, Gravity, Report, Subject};
use crate::cluster::{self, Cluster, Kind, Part};
use crate::{Code, Error};

pub struct Doctor {
    pub cluster: Cluster,
    /// The controllers that are to be switched.
    pub programs: BTreeSet<Program>,
    /// Of the controller of Workflows.
    pub namespace: String,
    /// By default, the one that Argo's controller reads.
    pub config_map: Option<String>,
    /// Whether only the workflows of `namespace` matter.
    pub is_namespaced: bool,
    pub argocd_namespace: String,
    pub health_scripts: ScriptFolder,
    /// The caller's own way to an app's cluster, by that cluster's name or address.
    pub destinations: BTreeMap<String, Cluster>,
}

impl Doctor {
    /// Fails only if the cluster is out of reach or has none of the CRDs. Whatever else goes wrong is a finding.
    pub async fn examine(&self) -> Result<Report, Error> {
        let mut report = Report::default();
        let pods = self.check_programs(&mut report).await?;
        if self.programs.contains(&Program::Workflows) {
            self.check_workflows(&pods, &mut report).await?;
        }
        if self.programs.iter().any(|program| *program != Program::Workflows) {
            self.check_argocd(&pods, &mut report).await?;
        }
        if report.checked.is_empty() && report.is_clean() {
            let message = "this cluster has none of the CRDs of those controllers: choose another with --context";
            return Err(Code::InvalidArgument.error(message));
        }
        Ok(report)
    }

    /// The objects of a kind in a namespace, or in all. `None` if there is no such kind, or it cannot be read.
    async fn list(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        labels: &str,
        report: &mut Report,
    ) -> Result<Option<Vec<Value>>, Error> {
        let mut found = Vec::new();
        let listed =
            self.cluster.collection(kind, namespace)?.list(labels, Part::Everything, &mut |it| found.push(it)).await;
        let subject = Subject::new(kind.name(), namespace.unwrap_or_default(), "");
        Ok(excuse(listed, &subject, report)?.map(|()| {
            *report.checked.entry(kind.name()).or_default() += found.len();
            found
        }))
    }

    /// Those of all namespaces or, for a caller who may not list those, of `home`.
    async fn list_widely(
        &self,
        kind: Kind,
        home: &str,
        labels: &str,
        report: &mut Report,
    ) -> Result<Vec<Value>, Error> {
        match self.list(kind, None, labels, report).await? {
            Some(all) => Ok(all),
            None => Ok(self.list(kind, Some(home), labels, report).await?.unwrap_or_default()),
        }
    }

    async fn config_map(&self, namespace: &str, name: &str, report: &mut Report) -> Result<Option<Value>, Error> {
        let read = self.cluster.collection(Kind::ConfigMap, Some(namespace))?.get(name, Part::Everything).await;
        let found = excuse(read, &Subject::new(Kind::ConfigMap.name(), namespace, name), report)?.flatten();
        if found.is_some() {
            *report.checked.entry(Kind::ConfigMap.name()).or_default() += 1;
        }
        Ok(found)
    }
}

/// Turns a failure to read into a finding, unless nothing else could be read either.
fn excuse<T>(outcome: Result<T, cluster::Error>, subject: &Subject, report: &mut Report) -> Result<Option<T>, Error> {
    match outcome.map_err(Error::from) {
        Ok(found) => Ok(Some(found)),
        Err(Error::Cluster(cluster::Error::NoDefinition { .. })) => Ok(None),
        Err(error) if error.stops_everything() => Err(error),
        Err(error) => {
            report.add(Gravity::Unchecked, subject, "", headline(&error));
            Ok(None)
        }
    }
}

/// Without the advice, which is for other verbs.
fn headline(error: &Error) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}
