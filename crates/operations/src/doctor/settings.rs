//! Argo CD's ConfigMaps, Secrets and projects.

use std::sync::Arc;

use serde_json::Value;
use tiphys_api::cd::names::{config_map, label, secret_type};
use tiphys_api::k8s::{ConfigMap, Secret};
use tiphys_cluster::driver::aws_login_of;
use tiphys_cluster::twin::{ArgoPod, Program};
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::rbac::Policy;
use tiphys_gitops::repository::Repository;

use super::linting::Linting;
use super::{Doctor, Gravity, Report, Subject, headline};
use crate::cluster::{Kind, document};
use crate::lint::gitops::{self, Projects};
use crate::plane::understood;
use crate::rules::{Configuration, Rules};
use crate::{ControlPlane, Error};

const POLICY: &str = "argocd-rbac-cm";
const NOTIFICATIONS: &str = "argocd-notifications-cm";
const SUBSCRIPTION_PREFIX: &str = "notifications.argoproj.io/subscri";
const NO_NOTIFICATIONS: &str = "Tiphys sends no notifications";
const AWS_IDENTITY: &str =
    "it logs in with an AWS identity: give that to the service accounts tiphys-apps and tiphys-server too";

impl Doctor {
    pub(super) async fn check_argocd(&self, pods: &[ArgoPod], report: &mut Report) -> Result<(), Error> {
        let home = self.argocd_namespace.as_str();
        let Some(projects) = self.list(Kind::AppProject, Some(home), "", report).await? else { return Ok(()) };
        if projects.is_empty() {
            let message = "there is none, so Argo CD is not here: name its namespace with --argocd-namespace";
            report.add(Gravity::Unchecked, &Subject::new(Kind::AppProject.name(), home, ""), "", message);
        }
        projects.iter().for_each(|project| lint(project, report));
        self.check_config_maps(report).await?;
        for secret in self.list(Kind::Secret, Some(home), label::SECRET_TYPE, report).await?.into_iter().flatten() {
            check_secret(&understood(secret), report);
        }

        let plane = ControlPlane::new(self.cluster.clone(), home);
        let rules = match plane.rules(Configuration::default()).await {
            Ok(rules) => Arc::new(tame(rules, report)),
            Err(error) if error.stops_everything() => return Err(error),
            Err(error) => {
                let message = format!("no app or set was looked at: {}", headline(&error));
                report.add(Gravity::Unchecked, &Subject::new(Kind::Application.name(), "", ""), "", message);
                return Ok(());
            }
        };
        let mut apps = if rules.settings.application_namespaces.is_empty() {
            self.list(Kind::Application, Some(home), "", report).await?.unwrap_or_default()
        } else {
            self.list_widely(Kind::Application, home, "", report).await?
        };
        let is_served = |namespace: &str| namespace == home || rules.settings.application_namespaces.matches(namespace);
        apps.retain(|app| is_served(document::metadata(app, "namespace")));
        if self.programs.contains(&Program::Sets) {
            self.check_sets(&plane, &rules, &apps, report).await?;
        }
        if self.programs.contains(&Program::Apps) {
            self.check_apps(plane, &rules, apps, pods, report).await;
        }
        Ok(())
    }

    async fn check_config_maps(&self, report: &mut Report) -> Result<(), Error> {
        for name in [config_map::SETTINGS, config_map::PARAMETERS, POLICY, NOTIFICATIONS] {
            let Some(object) = self.config_map(&self.argocd_namespace, name, report).await? else { continue };
            let subject = Subject::of(&object);
            let data = || understood::<ConfigMap>(object.clone()).data.unwrap_or_default();
            match name {
                POLICY => {
                    let refusal = Policy::parse(&data()).err();
                    refusal.into_iter().for_each(|error| report.add(Gravity::Unsupported, &subject, "data", error));
                }
                NOTIFICATIONS if data().keys().any(|key| key.starts_with("service.")) => {
                    report.add(Gravity::Unsupported, &subject, "data", NO_NOTIFICATIONS);
                }
                NOTIFICATIONS => {}
                _ => lint(&object, report),
            }
        }
        Ok(())
    }
}

/// Every tenant's app is rendered here, so none may get to run a program on the caller's machine.
fn tame(mut rules: Rules, report: &mut Report) -> Rules {
    let tamed = rules.settings.render.without_foreign_programs();
    if tamed != *rules.settings.render {
        let message = "Tiphys's image has no plugin for Kustomize, no other build of it, and no shell: add what the apps need. \
                       Here they are rendered without";
        let subject = Subject::new(Kind::ConfigMap.name(), &rules.namespace, config_map::SETTINGS);
        report.add(Gravity::Different, &subject, "data", message);
    }
    rules.settings.render = Arc::new(tamed);
    rules
}

/// For a project, an app, a set or a ConfigMap of settings.
pub(super) fn lint(object: &Value, report: &mut Report) {
    let mut linting = Linting::default();
    let file = linting.file(object, report);
    // What a project refuses is found when its apps are admitted, with all that it inherits.
    let found = file.resources.iter().filter_map(|resource| gitops::check(resource, &Projects::default()));
    linting.record(&file, found.flatten().collect(), report);
    let annotations = object["metadata"]["annotations"].as_object().into_iter().flat_map(|all| all.keys());
    for key in annotations.filter(|key| key.starts_with(SUBSCRIPTION_PREFIX)) {
        report.add(
            Gravity::Unsupported,
            &Subject::of(object),
            &format!("metadata.annotations[{key:?}]"),
            NO_NOTIFICATIONS,
        );
    }
}

fn check_secret(secret: &Secret, report: &mut Report) {
    let metadata = &secret.metadata;
    let [namespace, name] = [&metadata.namespace, &metadata.name].map(|it| it.as_deref().unwrap_or_default());
    let subject = Subject::new(Kind::Secret.name(), namespace, name);
    let mut found = |gravity, key: &str, message: &str| report.add(gravity, &subject, &format!("data.{key}"), message);
    match metadata.labels.as_ref().and_then(|labels| labels.get(label::SECRET_TYPE)).map(String::as_str) {
        Some(secret_type::REPOSITORY | secret_type::REPO_CREDS) => match Repository::from_secret(secret) {
            Err(problem) => found(Gravity::Unsupported, problem.key, problem.complaint),
            Ok(repository) => {
                if let Some(key) = repository.credentials.unsupported {
                    found(Gravity::Unsupported, key, "this way to log in is not built yet");
                }
                if repository.enable_lfs {
                    found(Gravity::Unsupported, "enableLfs", "an app that reads a file in Git LFS cannot be rendered");
                }
            }
        },
        Some(secret_type::CLUSTER) => match Cluster::from_secret(secret) {
            Err(problem) => found(Gravity::Unsupported, "config", &problem.cause),
            Ok(cluster) => {
                if !cluster.config.proxy_url.is_empty() {
                    found(Gravity::Unsupported, "config", "proxyUrl is not built yet");
                }
                let program = cluster.config.exec_provider_config.as_ref();
                if cluster.config.aws_auth_config.is_some() || program.and_then(aws_login_of).is_some() {
                    found(Gravity::Different, "config", AWS_IDENTITY);
                } else if program.is_some() {
                    found(
                        Gravity::Unsupported,
                        "config",
                        "it logs in with a program that Tiphys's image lacks: add that",
                    );
                }
                if cluster.shard.is_some() {
                    found(Gravity::Different, "shard", "there are no shards: one controller serves every cluster");
                }
            }
        },
        _ => report.add(Gravity::Note, &subject, "", "Tiphys reads no Secret of this type"),
    }
}
