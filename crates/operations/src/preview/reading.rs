//! Renders an app and generates a set as the controllers do, with this checkout standing in for its server.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::cd::{AppProject, Application, ApplicationSet, ApplicationSource};
use tiphys_api::json::Json;
use tiphys_gitops::compare::{Targets, compare};
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::discovery::Discovery;
use tiphys_gitops::render::{RenderRequest, RevisionQuery, SourceError, SourceErrorKind};
use tiphys_gitops::resource::{Resource, ResourceKey};
use tiphys_gitops::sets::generation::{
    self, Answer, Answers, Commit, FilesQuery, Inputs, ObjectQuery, Outcome, Query, RemoteQuery,
};
use tiphys_gitops::{marks, project};
use tiphys_source::{Fetching, Options, Sources};

use super::checkout::Checkout;
use super::node::{Declared, Deployed, Kind, Output};
use super::{Request, Side, scopes};
use crate::apps;
use crate::rules::Rules;

const QUERIES_AT_ONCE: usize = 8;
const URL_VARIABLES: [&str; 2] = ["${ARGOCD_APP_SOURCE_REPO_URL}", "$ARGOCD_APP_SOURCE_REPO_URL"];

pub(super) struct Reading<'a> {
    request: &'a Request,
    checkout: &'a Checkout,
    sources: Sources,
    pub(super) discovery: Discovery,
    /// Both commits get the same answers, time and random numbers, so that only the change shows.
    answers: RefCell<BTreeMap<RemoteQuery, Result<Answer, SourceError>>>,
    now: Timestamp,
}

/// What surrounds the apps at one commit.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub(super) side: Side,
    pub(super) rules: &'a Rules,
    /// The Secrets and ConfigMaps that generators may read.
    pub(super) objects: &'a BTreeMap<ResourceKey, Value>,
}

impl<'a> Reading<'a> {
    pub(super) fn new(request: &'a Request, checkout: &'a Checkout) -> Result<Self, apps::Error> {
        // CI may well run in a pod, and the files are the user's own.
        let mut options = Options::from_environment();
        options.allow_file_urls = true;
        let (sources, discovery) = (Sources::new(options)?, scopes::discovery());
        Ok(Self { request, checkout, sources, discovery, answers: RefCell::default(), now: Timestamp::now() })
    }

    pub(super) async fn evaluate(&self, declared: &Declared, setting: Setting<'_>) -> Result<Output, String> {
        let manifest = declared.manifest.clone();
        let output = match declared.id.kind {
            Kind::App => self.deploy(Application::from_json(manifest).map_err(text)?, setting).await,
            Kind::Set => self.generate(ApplicationSet::from_json(manifest).map_err(text)?, setting).await,
        };
        output.map_err(|cause| cause.replace(&self.checkout.git.url(), "this checkout"))
    }

    async fn deploy(&self, app: Application, setting: Setting<'_>) -> Result<Output, String> {
        let (project, cluster) = admit(&app, setting.rules)?;
        let request = self.render_request(&app, &project, setting).await.map_err(text)?;
        let rendered = self.sources.render(&request).await.map_err(text)?;
        let (objects, hooks) = Default::default();
        let mut deployed = Deployed { app, project, cluster, objects, hooks, refusal: None };
        let context = deployed.context(setting.rules, &self.discovery);
        let targets = Targets::new(&context, rendered.objects());
        if targets.resources().is_empty()
            && let Some(cause) = compare(&context, &targets, &[], None).error()
        {
            return Err(cause.to_owned());
        }
        let Deployed { app, project, cluster, .. } = &deployed;
        let security = project::check_security(project, &setting.rules.settings, app.spec.all_sources());
        let all = targets.resources().iter().chain(targets.hooks());
        let checks = all.map(|object| project::check_resource(project, cluster, object.key()));
        deployed.refusal = [security].into_iter().chain(checks).find_map(Result::err).map(text);
        (deployed.objects, deployed.hooks) = (by_key(targets.resources()), by_key(targets.hooks()));
        Ok(Output::App(Box::new(deployed)))
    }

    async fn render_request(
        &self,
        app: &Application,
        project: &Arc<AppProject>,
        setting: Setting<'_>,
    ) -> Result<RenderRequest, SourceError> {
        let (mut sources, mut revisions, rules) = (Vec::new(), Vec::new(), setting.rules);
        for source in app.spec.all_sources() {
            let query = RevisionQuery::new(source, project.name());
            if let Some(commit) = self.checkout.resolve(&query, setting.side) {
                sources.push(moved(source, self.checkout.git.url()));
                revisions.push(commit);
            } else if let Answer::Revision(revision) = self.ask(RemoteQuery::Revision(query), rules).await? {
                sources.push(source.clone());
                revisions.push(revision);
            }
        }
        Ok(RenderRequest {
            app_name: app.instance_name(&rules.namespace),
            project: Arc::clone(project),
            namespace: app.spec.destination.namespace.clone(),
            sources,
            has_multiple_sources: app.spec.has_multiple_sources(),
            revisions,
            kube_version: self.request.kube_version.clone(),
            api_versions: self.request.api_versions.clone().into(),
            settings: Arc::clone(&rules.settings.render),
            repositories: Arc::clone(&rules.repositories),
            ..RenderRequest::default()
        })
    }

    async fn generate(&self, set: ApplicationSet, setting: Setting<'_>) -> Result<Output, String> {
        let rules = setting.rules;
        let inputs = Inputs {
            control_namespace: &rules.namespace,
            clusters: &rules.clusters,
            settings: &rules.settings,
            project: generation::literal_project(&set)
                .and_then(|name| rules.projects.iter().find(|it| it.name() == name)),
            now: self.now,
            seed: 0,
        };
        let mut answers = Answers::default();
        loop {
            let queries = match generation::generate(&set, inputs, &answers) {
                Outcome::Needs(queries) => queries,
                Outcome::Generated(generated) => return Ok(Output::Set(Box::new(set), generated)),
                Outcome::Failed(error) => return Err(error.to_string()),
            };
            let ask = async |query: Query| (self.answer(&query, setting).await, query);
            let mut asked = stream::iter(queries).map(ask).buffered(QUERIES_AT_ONCE);
            while let Some((answer, query)) = asked.next().await {
                answers.insert(query, answer);
            }
        }
    }

    /// A commit of this checkout is named with a prefix, by which the queries that follow are known to read it here.
    async fn answer(&self, query: &Query, setting: Setting<'_>) -> Result<Answer, SourceError> {
        const LOCAL: &str = "local:";
        let mut query = match query {
            Query::Objects(query) => return given_object(query, setting),
            Query::Remote(query) => query.clone(),
        };
        match &mut query {
            RemoteQuery::Revision(query) => {
                if let Some(commit) = self.checkout.resolve(query, setting.side) {
                    return Ok(Answer::Revision(format!("{LOCAL}{commit}")));
                }
            }
            RemoteQuery::Directories(commit) | RemoteQuery::Files(FilesQuery { commit, .. }) => {
                if let Some(id) = commit.id.strip_prefix(LOCAL) {
                    *commit = Commit { repo_url: self.checkout.git.url(), project: String::new(), id: id.to_owned() };
                }
            }
            RemoteQuery::Plugin(_) | RemoteQuery::Forge(_) => {}
        }
        self.ask(query, setting.rules).await
    }

    async fn ask(&self, query: RemoteQuery, rules: &Rules) -> Result<Answer, SourceError> {
        if let Some(answer) = self.answers.borrow().get(&query) {
            return answer.clone();
        }
        let fetching = Fetching { repositories: &rules.repositories, max_age: Duration::MAX, working_tree: None };
        let answer = self.sources.answer(&query, fetching).await;
        // Credentials may yet turn up among the rendered objects.
        if answer.as_ref().is_err_and(|error| error.kind == SourceErrorKind::Denied) {
            return answer;
        }
        self.answers.borrow_mut().entry(query).or_insert(answer).clone()
    }
}

/// A cluster that no Secret describes is taken to exist.
fn admit(app: &Application, rules: &Rules) -> Result<(Arc<AppProject>, Arc<Cluster>), String> {
    let destination = &app.spec.destination;
    if !rules.clusters.resolve(destination).is_err_and(|error| error.is_unregistered()) {
        return rules.admit(app).map(|admitted| (Arc::new(admitted.project), admitted.cluster)).map_err(text);
    }
    let mut project = rules.project_of(app).ok_or("its project is unknown")?;
    if let Some((_, error)) = project::check_spec(&app.spec).first() {
        return Err(error.to_string());
    }
    for source in app.spec.all_sources() {
        project::check_source(&project, &source.repo_url).map_err(text)?;
    }
    // A project may name the cluster by its URL and the app by its name, so no destination can be refused.
    project.spec.destinations = project::default_project("").spec.destinations;
    let server = if destination.server.is_empty() { &destination.name } else { &destination.server };
    let server = server.trim_end_matches('/').to_owned();
    Ok((Arc::new(project), Arc::new(Cluster { name: server.clone(), server, ..Cluster::in_cluster() })))
}

/// The source at another URL, which its parameters do not get to see.
fn moved(source: &ApplicationSource, repo_url: String) -> ApplicationSource {
    let text = URL_VARIABLES.iter().fold(source.to_json_string(), |text, name| text.replace(name, &source.repo_url));
    let filled = serde_json::from_str(&text).ok().and_then(|json| ApplicationSource::from_json(json).ok());
    ApplicationSource { repo_url, ..filled.unwrap_or_else(|| source.clone()) }
}

fn given_object(query: &ObjectQuery, setting: Setting<'_>) -> Result<Answer, SourceError> {
    let kinds = [("secrets", "Secret"), ("configmaps", "ConfigMap")];
    let kind = kinds.iter().find(|(plural, _)| *plural == query.plural).map_or("", |(_, kind)| kind);
    let object = setting.objects.get(&ResourceKey::new("", kind, &query.namespace, &query.name));
    object.map(|object| Answer::objects(vec![object.clone()])).ok_or_else(|| {
        let ObjectQuery { plural, name, namespace, .. } = query;
        let help = if kind.is_empty() { "" } else { ", and no file given with --with holds it" };
        let message = format!("a preview asks no cluster for {plural} {namespace}/{name}{help}");
        SourceError::new(SourceErrorKind::Unsupported, message)
    })
}

/// An object with a `generateName` goes by that.
fn by_key(objects: &[Resource]) -> BTreeMap<ResourceKey, Resource> {
    let key = |object: &Resource| match object.name() {
        "" => ResourceKey { name: object.generate_name().to_owned(), ..object.key().clone() },
        _ => object.key().clone(),
    };
    objects.iter().filter(|object| !marks::is_skipped(object)).map(|object| (key(object), object.clone())).collect()
}

fn text(error: impl ToString) -> String {
    error.to_string()
}
