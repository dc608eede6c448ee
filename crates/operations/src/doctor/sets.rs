//! Generates each ApplicationSet, and compares that with the apps that it has.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tiphys_api::FieldPath;
use tiphys_api::cd::names::config_map;
use tiphys_api::cd::{Application, ApplicationSet};
use tiphys_gitops::sets::generation::Generated;
use tiphys_gitops::sets::plan::{Facts, Probes, Write, plan};
use tiphys_gitops::settings::{NamespacePatterns, ROLLING_SYNC, SET_NAMESPACES};

use super::{Doctor, Gravity, Report, Subject, settings};
use crate::apps::Files;
use crate::cluster::{Kind, Part, document};
use crate::plane::understood;
use crate::rules::Rules;
use crate::sets::{self, Generator};
use crate::{ControlPlane, Error};

impl Doctor {
    pub(super) async fn check_sets(
        &self,
        plane: &ControlPlane,
        rules: &Rules,
        apps: &[Value],
        report: &mut Report,
    ) -> Result<(), Error> {
        let home = plane.namespace();
        let parameters = plane.collection(Kind::ConfigMap)?.get(config_map::PARAMETERS, Part::Everything).await;
        let parameters = parameters.ok().flatten().unwrap_or_default();
        let others = NamespacePatterns::parse(parameters["data"][SET_NAMESPACES].as_str().unwrap_or_default());
        let mut objects = if others.is_empty() {
            self.list(Kind::ApplicationSet, Some(home), "", report).await?.unwrap_or_default()
        } else {
            self.list_widely(Kind::ApplicationSet, home, "", report).await?
        };
        let is_served = |namespace: &str| namespace == home || others.matches(namespace);
        objects.retain(|set| is_served(document::metadata(set, "namespace")));
        if objects.is_empty() {
            return Ok(());
        }
        let generator = Generator::new(plane, &Files::default()).await?;
        let mut live = BTreeMap::<String, BTreeMap<String, Application>>::new();
        for app in apps.iter().cloned().map(understood::<Application>) {
            live.entry(app.namespace().to_owned()).or_default().insert(app.name().to_owned(), app);
        }
        let projects = rules.projects.iter().map(|project| (project.name().to_owned(), project.clone())).collect();
        for object in objects {
            settings::lint(&object, report);
            let subject = Subject::of(&object);
            let set: ApplicationSet = understood(object);
            let is_rolling = set.spec.strategy.as_ref().is_some_and(|it| it.type_ == "RollingSync");
            if is_rolling && parameters["data"][ROLLING_SYNC].is_null() {
                let message = format!(
                    "Argo CD follows it only if told to, and Tiphys unless told not to: set {ROLLING_SYNC} either way"
                );
                report.add(Gravity::Different, &subject, "spec.strategy", message);
            }
            let live = &*live.entry(subject.namespace.clone()).or_default();
            let facts = Facts {
                set: &set,
                live,
                projects: &projects,
                clusters: &rules.clusters,
                settings: &rules.settings.sets,
            };
            match generator.generate(&set).await {
                Ok(generated) => compare(&subject, facts, &generated, report),
                Err(error) => {
                    let is_from_here = matches!(&error, sets::Error::HiddenClusters(_))
                        || matches!(&error, sets::Error::Generation { cause, .. } if cause.is_transient());
                    report.add(
                        if is_from_here { Gravity::Unchecked } else { Gravity::Unsupported },
                        &subject,
                        "",
                        error,
                    );
                }
            }
        }
        Ok(())
    }
}

fn compare(subject: &Subject, facts: Facts<'_>, generated: &Generated, report: &mut Report) {
    let mut differs = |message: String| report.add(Gravity::Different, subject, "", message);
    let owned: BTreeSet<_> = facts.owned().map(Application::name).collect();
    let wanted: BTreeSet<_> = generated.apps.iter().map(Application::name).collect();
    for name in wanted.difference(&owned) {
        differs(format!("Tiphys generates the app {name}, which the set does not have"));
    }
    for name in owned.difference(&wanted) {
        differs(format!("Tiphys does not generate the app {name}, and would delete it if the set's policy permits"));
    }
    for (name, write) in plan(facts, generated, &mut Probes::default()).writes {
        if let (Write::Update { from, to }, true) = (write, owned.contains(&*name)) {
            differs(format!(
                "Tiphys would change the app {name} at {}",
                changes(&from, &to, &FieldPath::root()).join(", ")
            ));
        }
    }
}

/// Paths alone, since a generated value may come from a Secret.
fn changes(from: &Value, to: &Value, path: &FieldPath) -> Vec<String> {
    match from.as_object().zip(to.as_object()) {
        _ if from == to => Vec::new(),
        Some((one, other)) => {
            let keys: BTreeSet<_> = one.keys().chain(other.keys()).collect();
            keys.into_iter().flat_map(|key| changes(&from[key], &to[key], &path.clone().key(key))).collect()
        }
        None => vec![path.to_string()],
    }
}
