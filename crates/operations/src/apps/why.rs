//! Gathers the facts that say what keeps an app from being Synced and Healthy.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tiphys_api::cd::names::condition;
use tiphys_api::cd::{Application, ApplicationCondition, ApplicationStatus};
use tiphys_gitops::automation;
use tiphys_gitops::why::{Explanation, Facts, Fresh, explain};

use super::{AppName, Apps, Depth, Error, Inspection, Subject, Version};
use crate::cluster::Kind;

/// The most apps that are read to follow `depends-on`.
const MAX_DEPENDENCIES: usize = 1000;

#[derive(Default)]
struct Dependencies(BTreeMap<(String, String), Option<Application>>);

impl automation::Apps for Dependencies {
    fn find(&self, namespace: &str, name: &str) -> Option<&Application> {
        self.0.get(&(namespace.to_owned(), name.to_owned()))?.as_ref()
    }
}

impl Apps {
    /// Where the app cannot be compared from here, its stored status has to do.
    pub async fn why(&self, name: &AppName) -> Result<Explanation, crate::Error> {
        let mut app = self.get(name).await?.app;
        if self.plane.server().is_some() {
            let project = self.plane.object(Kind::AppProject, app.spec.project_name()).await.ok().flatten();
            let apps = &self.dependencies_of(&app).await?;
            let facts = Facts { app: &app, is_stored: true, project: project.as_ref(), apps, fresh: None };
            return Ok(explain(&facts, Timestamp::now()));
        }
        let rules = self.rules_for(&app).await?;
        let compared = async {
            let subject = self.admit(app.clone(), rules.clone())?;
            let inspection = self.inspect(&subject, &Version::default(), Depth::Tree).await?;
            self.explain(&inspection).await
        };
        let cause = match compared.await {
            Ok(explanation) => return Ok(explanation),
            Err(cause) => cause,
        };
        if app.status.sync.status.is_none() {
            app.status.conditions.push(as_condition(&cause));
        } else if !app.status.conditions.iter().any(ApplicationCondition::is_error) {
            (self.warn)(&format!("{cause}; what follows is from the stored status"));
            rules.caveat().iter().for_each(|caveat| (self.warn)(caveat));
        }
        self.fill_in_health(&mut app).await;
        let (project, dependencies) = (rules.project_of(&app), self.dependencies_of(&app).await?);
        Ok(explain(
            &Facts { app: &app, is_stored: true, project: project.as_ref(), apps: &dependencies, fresh: None },
            Timestamp::now(),
        ))
    }

    /// Of a stored app, inspected with its tree.
    pub(super) async fn explain(&self, inspection: &Inspection<'_>) -> Result<Explanation, crate::Error> {
        inspection.require_comparison()?;
        let Subject { app, rules, .. } = inspection.subject;
        let (project, apps) = (rules.project_of(app), &self.dependencies_of(app).await?);
        Ok(explain_afresh(Facts { app, is_stored: true, project: project.as_ref(), apps, fresh: None }, inspection))
    }

    pub async fn why_unstored(&self, subject: &Subject) -> Result<Explanation, crate::Error> {
        let inspection = self.inspect(subject, &Version::default(), Depth::Tree).await?;
        Ok(explain_unstored(subject, &subject.app, &inspection))
    }

    /// The app, those that it depends on, and so on.
    async fn dependencies_of(&self, app: &Application) -> Result<Dependencies, crate::Error> {
        let mut found = BTreeMap::from([((app.namespace().to_owned(), app.name().to_owned()), Some(app.clone()))]);
        let mut pending = automation::dependencies(app);
        while let Some((namespace, name)) = pending.pop().filter(|_| found.len() <= MAX_DEPENDENCIES) {
            if let std::collections::btree_map::Entry::Vacant(slot) = found.entry((namespace.clone(), name.clone())) {
                let other = self.find(&AppName { namespace: Some(namespace), name }).await?.map(|stored| stored.app);
                pending.extend(slot.insert(other).iter().flat_map(automation::dependencies));
            }
        }
        Ok(Dependencies(found))
    }
}

/// `app` is the subject's, with the operation that it may have had.
pub(super) fn explain_unstored(subject: &Subject, app: &Application, inspection: &Inspection<'_>) -> Explanation {
    let apps = &Dependencies::default();
    explain_afresh(Facts { app, is_stored: false, project: Some(&subject.project), apps, fresh: None }, inspection)
}

fn explain_afresh(facts: Facts<'_>, inspection: &Inspection<'_>) -> Explanation {
    let status =
        &ApplicationStatus { operation_state: facts.app.status.operation_state.clone(), ..inspection.status() };
    // If there are none to be had, the conditions of that status say why.
    let differences = &inspection.differences().unwrap_or_default();
    let fresh = Fresh { status, differences, tree: &inspection.tree.nodes, pods: &inspection.live.pods };
    explain(&Facts { fresh: Some(fresh), ..facts }, Timestamp::now())
}

fn as_condition(cause: &crate::Error) -> ApplicationCondition {
    match cause {
        crate::Error::App(Error::Spec { problems, .. }) => {
            ApplicationCondition::new(condition::INVALID_SPEC_ERROR, problems.join("; "))
        }
        crate::Error::App(Error::Comparison { cause, .. }) => {
            ApplicationCondition::new(condition::COMPARISON_ERROR, cause)
        }
        other => ApplicationCondition::new(condition::COMPARISON_ERROR, other.to_string()),
    }
}
