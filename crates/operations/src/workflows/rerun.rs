//! `retry` and `resubmit`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tiphys_api::workflow::{NodeStatus, Workflow};
use tiphys_workflow::artifact_gc;
use tiphys_workflow::retry::{self, Options, RetryError, Rewound};

use super::{Key, Record, Workflows};
use crate::{Error, Selector, archive, identity, nodes};

#[derive(Clone, Debug, Default)]
pub struct Retry {
    /// Also runs again the nodes that `nodes` selects. As in Argo, neither does anything without the other.
    pub restart_successful: bool,
    pub nodes: Selector,
    /// Each as `NAME=VALUE`.
    pub parameters: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Resubmit {
    /// Begins with the nodes that a retry would keep.
    pub memoized: bool,
    /// Each as `NAME=VALUE`.
    pub parameters: Vec<String>,
    pub priority: Option<i32>,
    pub labels: BTreeMap<String, String>,
}

impl Retry {
    /// What in the request has no effect on this workflow, and so looks like a mistake.
    pub fn doubts(&self, workflow: &Workflow) -> Vec<String> {
        let doubt = match (self.restart_successful, self.nodes.is_empty()) {
            (true, true) => Some("--restart-successful has no effect without --node-field-selector"),
            (false, false) => Some("--node-field-selector has no effect without --restart-successful"),
            (true, false) if !workflow.status.nodes.values().any(|node| self.restarts(node)) => {
                Some("no step matches --node-field-selector")
            }
            _ => None,
        };
        let doubts = doubt.map(str::to_owned).into_iter().chain(collected(workflow));
        doubts.chain(undeclared(&self.parameters, workflow)).collect()
    }

    pub(crate) fn rewind(&self, workflow: &mut Workflow) -> Result<Rewound, Error> {
        let restart = |node: &NodeStatus| self.restarts(node);
        let rewound = retry::parse_parameters(&self.parameters)
            .and_then(|given| retry::rewind(workflow, Options { restart: Some(&restart), parameters: &given }));
        rewound.map_err(refusal("retry", workflow.name()))
    }

    fn restarts(&self, node: &NodeStatus) -> bool {
        self.restart_successful && !self.nodes.is_empty() && self.nodes.matches(|name| nodes::field(node, name))
    }
}

impl Resubmit {
    /// What in the request looks like a mistake.
    pub fn doubts(&self, workflow: &Workflow) -> Vec<String> {
        let lost = collected(workflow).filter(|_| self.memoized);
        lost.into_iter().chain(undeclared(&self.parameters, workflow)).collect()
    }

    pub(crate) fn copy(&self, original: &Workflow) -> Result<Workflow, Error> {
        let copy = retry::parse_parameters(&self.parameters).and_then(|given| match self.memoized {
            true => retry::memoized_copy(original, &given, identity::generate_name, Timestamp::now()),
            false => Ok(retry::copy(original, &given)),
        });
        let mut copy = copy.map_err(refusal("resubmit", original.name()))?;
        for spec in [&mut copy.spec].into_iter().chain(copy.status.stored_workflow_template_spec.as_deref_mut()) {
            spec.priority = self.priority.or(spec.priority);
        }
        copy.metadata.labels.get_or_insert_default().extend(self.labels.clone());
        Ok(copy)
    }
}

/// These are for a cluster. A local run needs a process to run in, so [`Runs`](crate::local::Runs) has its own.
impl Workflows {
    pub async fn retry(&self, key: &Key, how: &Retry) -> Result<Record, Error> {
        if let Some(remote) = self.remote(key) {
            return remote.retry(how).await;
        }
        self.in_cluster_only("retry in the background")?.retry_workflow(key, how).await
    }

    pub async fn resubmit(&self, key: &Key, how: &Resubmit) -> Result<Record, Error> {
        if let Some(remote) = self.remote(key) {
            return remote.resubmit(how).await;
        }
        let cluster = self.in_cluster_only("resubmit in the background")?;
        cluster.resubmit_workflow(cluster.workflow(key).await?, how).await
    }

    /// Brings it back to the cluster under its own name, unless a workflow has that name.
    pub async fn retry_archived(&self, workflow: Workflow, how: &Retry) -> Result<Record, Error> {
        if let Some(remote) = self.remote(&Key::of(&workflow)) {
            return remote.archived().retry(how).await;
        }
        self.in_cluster_only("retry of an archived workflow")?.revive_workflow(workflow, how).await
    }

    pub async fn resubmit_archived(&self, mut workflow: Workflow, how: &Resubmit) -> Result<Record, Error> {
        if let Some(remote) = self.remote(&Key::of(&workflow)) {
            return remote.archived().resubmit(how).await;
        }
        let cluster = self.in_cluster_only("resubmit of an archived workflow")?;
        // An owner that has gone would have the copy collected at once.
        workflow.metadata.owner_references = None;
        cluster.resubmit_workflow(Record::new(workflow, super::Liveness::Finished), how).await
    }

    fn in_cluster_only(&self, feature: &'static str) -> Result<&crate::cluster::Cluster, Error> {
        match &self.backend {
            super::Backend::Cluster(cluster) => Ok(cluster),
            super::Backend::Local(_) => Err(Error::OnlyInCluster(feature)),
        }
    }
}

pub(crate) fn refusal(verb: &'static str, name: &str) -> impl FnOnce(RetryError) -> Error + use<> {
    let name = name.to_owned();
    move |source| Error::Retry { verb, name, source }
}

/// An archived workflow was recorded before artifact GC began, so it does not show what that deleted.
fn collected(workflow: &Workflow) -> Option<String> {
    let has_collected = workflow.status.artifact_gc_status.as_ref().is_some_and(|it| !it.pods_recouped.is_empty());
    let may_have = archive::is_from_archive(workflow) && artifact_gc::is_asked_for(workflow);
    (has_collected || may_have).then(|| {
        format!(
            "artifact GC {} deleted artifacts of {}: a step that reads one fails, unless the step that made it runs again",
            if has_collected { "has" } else { "may have" },
            workflow.name()
        )
    })
}

fn undeclared(parameters: &[String], workflow: &Workflow) -> Vec<String> {
    let spec = workflow.status.stored_workflow_template_spec.as_deref().unwrap_or(&workflow.spec);
    let inputs = spec.template(&spec.entrypoint).into_iter().flat_map(|entry| &entry.inputs.parameters);
    let declared: Vec<_> = spec.arguments.parameters.iter().chain(inputs).map(|it| it.name.as_str()).collect();
    let names = parameters.iter().filter_map(|text| Some(text.split_once('=')?.0));
    let doubt = |name| {
        let hint = tiphys_api::suggest(name, declared.iter().copied()).map(|it| format!("; did you mean {it}?"));
        format!("{} has no parameter '{name}'{}", workflow.name(), hint.unwrap_or_default())
    };
    names.filter(|name| !declared.contains(name)).map(doubt).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tiphys_api::json::Json;
    use tiphys_store::persistence::{ARCHIVING_LABEL, PERSISTED};

    use super::*;

    #[test]
    fn whoever_keeps_steps_hears_that_their_artifacts_were_collected() {
        let template = json!({"name": "main", "outputs": {"artifacts": [{"name": "a"}]}});
        let spec = json!({"artifactGC": {"strategy": "OnWorkflowCompletion"}, "templates": [template]});
        let untouched = Workflow::from_json(json!({"metadata": {"name": "w"}, "spec": spec})).unwrap();
        assert!(Retry::default().doubts(&untouched).is_empty());

        let (mut live, mut archived) = (untouched.clone(), untouched);
        live.status.artifact_gc_status.get_or_insert_default().pods_recouped.insert("pod".into(), true);
        archived.metadata.labels = Some([(ARCHIVING_LABEL.into(), PERSISTED.into())].into());
        assert!(Retry::default().doubts(&live)[0].starts_with("artifact GC has deleted"));
        assert!(Resubmit { memoized: true, ..Resubmit::default() }.doubts(&archived)[0].contains("may have"));
        assert!(Resubmit::default().doubts(&live).is_empty());
    }
}
