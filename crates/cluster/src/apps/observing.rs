//! The metrics and spans of Applications.

use tiphys_api::cd::{Application, OperationPhase};
use tiphys_gitops::effect::{Answer, Effect, Verb};
use tiphys_gitops::repository::{normalize_url, without_password};

use crate::seam::Kind;
use crate::telemetry::{Observation, Sample, Span, SpanId, catalog};

fn about(app: &Application, sample: Sample) -> Sample {
    sample.with(&[("project", app.spec.project_name())]).about(Kind::APPLICATION.at(app.namespace(), app.name()))
}

/// `shown` are the keys of the app's labels that the user has asked for.
pub(super) fn gauges(app: &Application, server: &str, shown: &[String]) -> impl Iterator<Item = Sample> {
    let or_unknown = |code: Option<String>| code.unwrap_or_else(|| "Unknown".to_owned());
    let is_syncing = app.operation.as_ref().is_some_and(|operation| operation.sync.is_some());
    let operation = [(app.is_being_deleted(), "delete"), (is_syncing, "sync")].into_iter().find(|it| it.0);
    let repo = app.spec.all_sources().first().map(|source| normalize_url(&without_password(&source.repo_url)));
    let info = catalog::APPS.one(&[
        ("autosync_enabled", &app.spec.automated().is_some().to_string()),
        ("repo", &repo.unwrap_or_default()),
        ("dest_server", server),
        ("dest_namespace", &app.spec.destination.namespace),
        ("sync_status", &or_unknown(app.status.sync.status.map(|code| code.to_string()))),
        ("health_status", &or_unknown(app.status.health.status.map(|code| code.to_string()))),
        ("operation", operation.map_or("", |it| it.1)),
    ]);
    let conditions = app.status.conditions.iter().map(|it| catalog::APP_CONDITIONS.one(&[("condition", &it.type_)]));
    let label = |sample: Sample, key: &String| {
        let name = format!("label_{}", key.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"));
        sample.with_named(name, app.metadata.labels.as_ref().and_then(|all| all.get(key)).map_or("", String::as_str))
    };
    let labels = (!shown.is_empty()).then(|| shown.iter().fold(catalog::APP_LABELS.one(&[]), label));
    conditions.chain([info]).chain(labels).map(move |sample| about(app, sample))
}

/// What a sync or a deletion asked of its cluster.
#[derive(Clone, Debug)]
pub(super) struct Call {
    verb: &'static str,
    plural: String,
    is_dry_run: bool,
}

impl Call {
    pub(super) fn of(effect: &Effect) -> Self {
        let (verb, address) = match effect {
            Effect::Get(address) => ("Get", Some(address)),
            Effect::Write { address, verb: Verb::Create, .. } => ("Create", Some(address)),
            Effect::Write { address, verb: Verb::Replace, .. } => ("Update", Some(address)),
            Effect::Write { address, .. } => ("Patch", Some(address)),
            Effect::Delete { address, .. } => ("Delete", Some(address)),
            Effect::Discover { .. } => ("Get", None),
        };
        let plural = address.map(|address| address.plural.clone()).unwrap_or_default();
        Self { verb, plural, is_dry_run: matches!(effect, Effect::Write { dry_run: true, .. }) }
    }

    /// Without the app's name and the object's namespace, which would make a dozen series for every app.
    pub(super) fn answered(&self, app: &Application, server: &str, answer: &Answer) -> Sample {
        let code = answer.as_ref().map_or_else(|it| it.code, |_| if self.verb == "Create" { 201 } else { 200 });
        catalog::APP_REQUESTS.one(&[
            ("namespace", app.namespace()),
            ("project", app.spec.project_name()),
            ("server", server),
            ("verb", self.verb),
            ("resource_kind", &self.plural),
            ("response_code", &code.to_string()),
            ("dry_run", &self.is_dry_run.to_string()),
        ])
    }
}

/// `app` holds the end of an operation.
pub(super) fn of_sync(app: &Application, server: &str) -> Vec<Observation> {
    let Some(state) = &app.status.operation_state else { return Vec::new() };
    let (start, end) = (state.started_at.as_ref().map(|it| it.0), state.finished_at.as_ref().map(|it| it.0));
    let seconds = start.zip(end).map_or(0.0, |(start, end)| end.duration_since(start).as_secs_f64().max(0.0));
    let dry_run = state.operation.sync.as_ref().is_some_and(|sync| sync.dry_run).to_string();
    let (phase, server) = (state.phase.to_string(), ("dest_server", server));
    let outcome = [server, ("phase", &phase), ("dry_run", &dry_run)];
    let revision = state.sync_result.as_ref().map_or("", |result| &result.revision);
    let names = [("name", app.name()), ("namespace", app.namespace()), ("project", app.spec.project_name())];
    let attributes = names.into_iter().chain(outcome).chain([("revision", revision)]);
    // Times are whole seconds, so the version tells apart two syncs within one.
    let subject = format!("{:?}/{:?}", app.metadata.uid, app.metadata.resource_version);
    let span = Span {
        name: "sync",
        id: SpanId::of(&subject, ""),
        parent: None,
        times: [state.started_at.clone(), state.finished_at.clone()],
        attributes: attributes.map(|(key, value)| (key, value.to_owned())).collect(),
        failure: (state.phase != OperationPhase::Succeeded).then(|| state.message.clone()),
    };
    let [count, time] = [catalog::SYNCS.one(&outcome), catalog::SYNC_TIME.sample(seconds, &[server])];
    vec![about(app, count).into(), about(app, time).into(), Observation::Span(span)]
}
