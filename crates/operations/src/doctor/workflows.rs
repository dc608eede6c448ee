//! The config, the templates, the schedules and the unfinished runs of Argo Workflows.

use std::collections::BTreeMap;

use serde_json::Value;
use tiphys_api::names::label;
use tiphys_api::workflow::NodeType;
use tiphys_cluster::seam::Object;
use tiphys_cluster::twin::{ArgoPod, DEFAULT_CONFIG_MAP, Program};
use tiphys_cluster::workflows::Config;
use tiphys_workflow::Reach;

use super::linting::Linting;
use super::{Doctor, Gravity, Report, Subject, departures};
use crate::cluster::{Kind, document};
use crate::inputs::catalog::Catalog;
use crate::inputs::files::File;
use crate::install::DATABASE_SECRET;
use crate::workflows::Detail;
use crate::{Error, lint};

impl Doctor {
    pub(super) async fn check_workflows(&self, pods: &[ArgoPod], report: &mut Report) -> Result<(), Error> {
        let of_argo = pods.iter().find(|pod| pod.program == Program::Workflows).map(|pod| pod.config_map().name);
        let name = self.config_map.as_deref().or(of_argo.as_deref()).unwrap_or(DEFAULT_CONFIG_MAP);
        let config_map = self.config_map(&self.namespace, name, report).await?;
        config_map.iter().for_each(|config_map| check_config(config_map, report));
        let mut objects = self.list(Kind::Template(Reach::Cluster), None, "", report).await?.unwrap_or_default();
        let unfinished = format!("{}!=true", label::COMPLETED);
        for (kind, labels) in
            [(Kind::Template(Reach::Namespace), ""), (Kind::CronWorkflow, ""), (Kind::Workflow, &unfinished)]
        {
            objects.extend(if self.is_namespaced {
                self.list(kind, Some(&self.namespace), labels, report).await?.unwrap_or_default()
            } else {
                self.list_widely(kind, &self.namespace, labels, report).await?
            });
        }
        if of_argo.is_none() && config_map.is_none() && report.checked.contains_key(Kind::Workflow.name()) {
            let message = "neither it nor Argo's controller was found: name them with -n and --configmap";
            report.add(Gravity::Unchecked, &Subject::new(Kind::ConfigMap.name(), &self.namespace, name), "", message);
        }
        check_objects(objects, report);
        Ok(())
    }
}

fn check_config(config_map: &Value, report: &mut Report) {
    let subject = Subject::of(config_map);
    let object = Object::parse(&config_map.to_string()).map_err(|error| error.to_string());
    match object.and_then(|object| Config::parse(&object).map_err(|error| error.to_string())) {
        Err(why) => report.add(Gravity::Unsupported, &subject, "", format!("the controller would not start: {why}")),
        Ok(config) => {
            for secret in config.database_secrets().into_iter().filter(|name| *name != DATABASE_SECRET) {
                let namespace = &subject.namespace;
                let message = format!(
                    "`tiphys install` gives no right to read the database's login. Grant it with \
                     `kubectl -n {namespace} create role {secret} --verb get --resource secrets --resource-name {secret}` and \
                     `kubectl -n {namespace} create rolebinding {secret} --role {secret} --serviceaccount {namespace}:tiphys-controller`"
                );
                report.add(Gravity::Different, &subject, "", message);
            }
            for warning in config.warnings {
                let gravity = if warning.contains("not built") { Gravity::Unsupported } else { Gravity::Different };
                report.add(gravity, &subject, "", warning);
            }
        }
    }
}

fn check_objects(objects: Vec<Value>, report: &mut Report) {
    let (mut linting, mut by_namespace) = (Linting::default(), BTreeMap::<String, Vec<File>>::new());
    for object in objects {
        departures::check(&object, report);
        let namespace = document::metadata(&object, "namespace").to_owned();
        by_namespace.entry(namespace).or_default().push(linting.file(&object, report));
        if object["kind"] == Kind::Workflow.name() {
            check_run(object, report);
        }
    }
    for (namespace, files) in &by_namespace {
        let of_cluster = by_namespace.get("").filter(|_| !namespace.is_empty());
        let catalog = Catalog::new(files.iter().chain(of_cluster.into_iter().flatten()));
        let view = catalog.seen_from(None);
        for file in files {
            let found = file.resources.iter().filter_map(|resource| lint::check_resource(resource, &view));
            linting.record(file, found.flatten().collect(), report);
        }
    }
}

/// What would keep this run from being taken over as it is now.
fn check_run(object: Value, report: &mut Report) {
    let subject = Subject::of(&object);
    let record = document::record(object, Detail::Outline);
    if let Some(fault) = &record.fault {
        report.add(Gravity::Unsupported, &subject, "", format!("it cannot be read, so it would end in Error: {fault}"));
    }
    let nodes = record.workflow.status.nodes.values();
    for node in
        nodes.filter(|node| matches!(node.type_, NodeType::Http | NodeType::Plugin) && !node.phase.is_fulfilled())
    {
        let message =
            format!("Argo's agent is at work on {}, which Tiphys would start again: let it finish", node.name);
        report.add(Gravity::Different, &subject, "status.nodes", message);
    }
}
