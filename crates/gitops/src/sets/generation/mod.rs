//! From a set to its Applications.
//!
//! [`generate`] fetches nothing. It gives the [`Query`]s that it lacks answers to, and is called again with them, since
//! one answer may lead to further queries: the second generator of a matrix depends on the values of the first.

mod application;
mod check;
mod clusters;
mod combine;
mod engine;
mod error;
mod forge;
mod git;
mod kind;
mod list;
mod objects;
mod plugin;
mod pull_requests;
mod query;
mod repositories;
mod row;
mod run;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use tiphys_api::cd::{AppProject, Application, ApplicationSet};

pub use self::check::{Finding, check};
pub use self::error::GenerateError;
use self::error::Halt;
pub use self::forge::{Branch, Forge, ForgeKind, ForgeQuery, HostedRepository, PullRequest, Question, RepositoryName};
use self::kind::Kind;
pub use self::query::{Answer, Answers, Commit, FilesQuery, ObjectQuery, PluginQuery, Query, RemoteQuery};
use self::run::Run;
use crate::destination::Clusters;
use crate::settings::Settings;

/// All that generation knows besides the set and the answers.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// Also the namespace of a set that names none.
    pub control_namespace: &'a str,
    pub clusters: &'a Clusters,
    pub settings: &'a Settings,
    /// The one that [`literal_project`] names, if it is known.
    pub project: Option<&'a AppProject>,
    /// With `seed`, for Sprig's functions of time and chance. Keep both for all the calls of one generation.
    pub now: Timestamp,
    pub seed: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// They are distinct, and may be asked all at once.
    Needs(Vec<Query>),
    Generated(Generated),
    Failed(GenerateError),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Generated {
    /// The name of the set.
    pub set: String,
    /// With their namespace and finalizers, and no owner. Several may have one name.
    pub apps: Vec<Application>,
    /// What had no effect.
    pub warnings: Vec<String>,
}

/// A name that several generated apps have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Duplicate {
    pub set: String,
    pub name: String,
}

pub fn generate(set: &ApplicationSet, inputs: Inputs<'_>, answers: &Answers) -> Outcome {
    let (faults, warnings): (Vec<_>, Vec<_>) = check::structure(set).into_iter().partition(|finding| finding.is_error);
    if let Some(fault) = faults.first() {
        return Outcome::Failed(GenerateError::new(fault));
    }
    let mut run = Run::new(set, inputs, answers);
    run.warnings.extend(warnings.iter().map(Finding::to_string));
    match run.applications() {
        Ok(apps) => {
            Outcome::Generated(Generated { set: set.name().to_owned(), apps, warnings: Vec::from_iter(run.warnings) })
        }
        Err(Halt::Waiting) => Outcome::Needs(Vec::from_iter(run.needs)),
        Err(Halt::Failed(error)) => Outcome::Failed(error),
    }
}

/// The project of the set's apps, unless that is templated. Git generators use its credentials.
pub fn literal_project(set: &ApplicationSet) -> Option<&str> {
    Some(set.spec.template.spec.project_name()).filter(|project| !project.contains("{{"))
}

/// How often the generators run without being asked to. `None` is never.
pub fn poll_interval(set: &ApplicationSet, settings: &Settings) -> Option<Duration> {
    let kinds = set.spec.all_generators().into_iter().flat_map(Kind::all_of);
    kinds.filter_map(|kind| kind.poll_interval(settings.generators.poll_interval)).min()
}

impl Generated {
    pub fn duplicates(&self) -> Vec<Duplicate> {
        let mut counts = BTreeMap::<_, usize>::new();
        for app in &self.apps {
            *counts.entry(app.name()).or_default() += 1;
        }
        let repeated = counts.into_iter().filter(|(_, count)| *count > 1);
        repeated.map(|(name, _)| Duplicate { set: self.set.clone(), name: name.to_owned() }).collect()
    }
}

impl fmt::Display for Duplicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ApplicationSet {} contains applications with duplicate name: {}", self.set, self.name)
    }
}
