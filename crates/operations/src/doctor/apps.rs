//! Renders and compares each Application, beside what Argo CD has recorded of it.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde_json::Value;
use tiphys_api::cd::{Application, ApplicationSourceType};
use tiphys_cluster::twin::ArgoPod;
use tiphys_gitops::health::Checks;
use tiphys_gitops::render::SourceErrorKind;
use tiphys_gitops::why::is_status_current;

use super::{Doctor, Gravity, Report, Subject, headline, health, settings, verdicts};
use crate::apps::{self, AppName, Apps};
use crate::plane::understood;
use crate::rules::Rules;
use crate::{ControlPlane, Error};

const APPS_AT_ONCE: usize = 4;

impl Doctor {
    pub(super) async fn check_apps(
        &self,
        plane: ControlPlane,
        rules: &Arc<Rules>,
        objects: Vec<Value>,
        pods: &[ArgoPod],
        report: &mut Report,
    ) {
        objects.iter().for_each(|object| settings::lint(object, report));
        let all: Vec<Application> = objects.into_iter().map(understood).collect();
        health::check(all.iter(), &Checks::new(&rules.settings, &self.health_scripts), report);
        all.iter().for_each(|app| check_record(app, pods, report));

        let apps = Apps::new(plane, |_| {}).with_health_scripts(self.health_scripts.clone());
        let mut outcomes =
            stream::iter(&all).map(|app| self.check_app(&apps, rules, app)).buffer_unordered(APPS_AT_ONCE);
        while let Some(mut own) = outcomes.next().await {
            report.findings.append(&mut own.findings);
            report.compared_apps += own.compared_apps;
        }
    }

    /// The cluster moves on while the apps wait their turn, so a difference counts only against the latest status.
    async fn check_app(&self, apps: &Apps, rules: &Arc<Rules>, app: &Application) -> Report {
        let first = self.compare(apps, rules, app).await;
        if first.is_clean() {
            return first;
        }
        match apps.get(&AppName::of(app)).await {
            Ok(latest) if latest.app != *app => self.compare(apps, rules, &latest.app).await,
            _ => first,
        }
    }

    async fn compare(&self, apps: &Apps, rules: &Arc<Rules>, app: &Application) -> Report {
        let (mut report, subject) = (Report::default(), Subject::of_app(app));
        let cluster = rules.clusters.resolve(&app.spec.destination).ok();
        let own = cluster.and_then(|it| self.destinations.get(&it.name).or_else(|| self.destinations.get(&it.server)));
        let apps = own.map_or_else(|| apps.clone(), |own| apps.clone().with_destination(own.clone()));
        let opinion = match apps.second_opinion(app, rules).await {
            Ok(opinion) => opinion,
            Err(error) => {
                let (gravity, message) = explain(app, rules, &error);
                report.add(gravity, &subject, "", message);
                return report;
            }
        };
        opinion
            .refusal
            .iter()
            .for_each(|why| report.add(Gravity::Unsupported, &subject, "", format!("no sync would run: {why}")));
        opinion.blind_spot.iter().for_each(|what| report.add(Gravity::Unchecked, &subject, "", what));
        for condition in &opinion.status.conditions {
            if app.status.conditions.iter().all(|theirs| theirs.type_ != condition.type_) {
                let message = format!("it would get a {}: {}", condition.type_, condition.message);
                let gravity = if condition.is_error() { Gravity::Unsupported } else { Gravity::Different };
                report.add(gravity, &subject, "status.conditions", message);
            }
        }
        if app.operation.is_some() {
            report.add(Gravity::Unchecked, &subject, "operation", "a sync is under way: try again when it has ended");
        } else if !is_status_current(app) {
            report.add(Gravity::Unchecked, &subject, "status", "Argo CD has recorded no comparison of this spec");
        } else {
            report.compared_apps = 1;
            for (field, message) in verdicts::differences(&app.status, &opinion.status) {
                report.add(Gravity::Different, &subject, field, message);
            }
        }
        report
    }
}

/// What Argo CD's own record gives away.
fn check_record(app: &Application, pods: &[ArgoPod], report: &mut Report) {
    let subject = Subject::of_app(app);
    if uses_plugin(app) {
        let message = "a plugin renders it: add that sidecar to Tiphys's controller and server before you switch";
        report.add(Gravity::Different, &subject, "spec.source", message);
    }
    for pod in pods {
        let Some((kind, name)) = &pod.launch.workload else { continue };
        let mut objects = app.status.resources.iter();
        if objects.any(|it| it.kind == *kind && it.name == *name && it.namespace == pod.launch.address.namespace) {
            let message = format!(
                "it deploys Argo's {kind} {name}, so a sync would start that again: set its replicas to 0 in git"
            );
            report.add(Gravity::Different, &subject, "", message);
        }
    }
}

fn uses_plugin(app: &Application) -> bool {
    app.status.source_types.iter().chain([&app.status.source_type]).any(|it| *it == ApplicationSourceType::Plugin)
}

/// Why there is no comparison, and whether Tiphys is to blame, or this machine, or the app.
fn explain(app: &Application, rules: &Rules, error: &Error) -> (Gravity, String) {
    let is_refusal = match error {
        Error::App(apps::Error::ForeignLogin(server)) => {
            let advice = format!("give --dest-context {server}=CONTEXT with a context of your own");
            return (
                Gravity::Unchecked,
                format!("its cluster's Secret logs in with a program or an AWS identity: {advice}"),
            );
        }
        Error::App(apps::Error::Spec { .. }) => true,
        Error::App(apps::Error::Source(source)) => {
            !(source.is_transient() || source.kind == SourceErrorKind::Denied || uses_plugin(app))
        }
        _ => false,
    };
    let fails_already =
        app.status.conditions.iter().any(|it| ["ComparisonError", "InvalidSpecError"].contains(&&*it.type_));
    let cause = if let Error::App(apps::Error::Source(source)) = error { source.to_string() } else { headline(error) };
    match rules.caveat() {
        _ if fails_already => (Gravity::Note, format!("neither Argo CD nor Tiphys can compare it: {cause}")),
        None if is_refusal => (Gravity::Unsupported, cause),
        None => (Gravity::Unchecked, cause),
        Some(caveat) => (Gravity::Unchecked, format!("{cause}; {caveat}")),
    }
}
