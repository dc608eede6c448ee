//! Generates each ApplicationSet, and compares that with the apps that it has.

use std::collections::BTreeSet;

use serde_json::Value;
use tiphys_api::cd::names::config_map;
use tiphys_api::cd::{Application, ApplicationSet};
use tiphys_gitops::sets::plan::is_owned_by;
use tiphys_gitops::settings::{NamespacePatterns, SET_NAMESPACES};

use super::{Doctor, Gravity, Report, Subject, settings};
use crate::apps::Files;
use crate::cluster::{Kind, Part, document};
use crate::plane::understood;
use crate::sets::{self, Generator};
use crate::{ControlPlane, Error};

impl Doctor {
    pub(super) async fn check_sets(
        &self,
        plane: &ControlPlane,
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
        let apps: Vec<Application> = apps.iter().cloned().map(understood).collect();
        for object in objects {
            settings::lint(&object, report);
            let subject = Subject::of(&object);
            let set: ApplicationSet = understood(object);
            match generator.generate(&set).await {
                Ok(generated) => compare(&subject, &set, &generated.apps, &apps, report),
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

fn compare(
    subject: &Subject,
    set: &ApplicationSet,
    generated: &[Application],
    live: &[Application],
    report: &mut Report,
) {
    let owned: BTreeSet<_> = live.iter().filter(|app| is_owned_by(app, set)).map(Application::name).collect();
    let wanted: BTreeSet<_> = generated.iter().map(Application::name).collect();
    for name in wanted.difference(&owned) {
        report.add(
            Gravity::Different,
            subject,
            "",
            format!("Tiphys generates the app {name}, which the set does not have"),
        );
    }
    for name in owned.difference(&wanted) {
        let message =
            format!("Tiphys does not generate the app {name}, and would delete it if the set's policy permits");
        report.add(Gravity::Different, subject, "", message);
    }
}
