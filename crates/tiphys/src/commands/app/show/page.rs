//! One app, with its conditions, its operation and its objects.

use clap::ValueEnum;
use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::cd::{Application, ApplicationSource, OperationState, SyncStatusCode};
use tiphys_api::duration;
use tiphys_gitops::project::{Trigger, Windows};
use tiphys_operations::apps::{ObjectState, Outline, Stored, object_states};

use super::{columns, health, phase, plain, tree};
use crate::commands::app::Session;
use crate::exit::Failure;
use crate::print::{self, Line, Stream, Syntax, Tone};

const LABEL_WIDTH: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Output {
    Wide,
    Json,
    Yaml,
    Tree,
    #[value(name = "tree=detailed")]
    DetailedTree,
}

impl Output {
    pub(crate) fn is_tree(self) -> bool {
        matches!(self, Self::Tree | Self::DetailedTree)
    }

    fn syntax(self) -> Option<Syntax> {
        match self {
            Self::Json => Some(Syntax::Json),
            Self::Yaml => Some(Syntax::Yaml),
            Self::Wide | Self::Tree | Self::DetailedTree => None,
        }
    }
}

pub(crate) struct Page {
    pub(crate) output: Output,
    pub(crate) with_operation: bool,
    /// What goes before the objects.
    pub(crate) extra: Vec<Line>,
}

impl Page {
    pub(in crate::commands::app) async fn print_stored(
        &self,
        session: &Session,
        stored: Stored,
    ) -> Result<(), Failure> {
        let Stored { mut app, document } = stored;
        if self.output.syntax().is_some() {
            return self.print(&app, &document, None, None);
        }
        let windows = session.apps.windows(&app).await;
        if !self.output.is_tree() {
            session.apps.fill_in_health(&mut app).await;
            return self.print(&app, &document, None, windows.as_ref());
        }
        let examined = session.apps.examine(app).await?;
        self.print(examined.app(), &document, Some(&examined.outline().await?), windows.as_ref())
    }

    pub(crate) fn print(
        &self,
        app: &Application,
        document: &Value,
        outline: Option<&Outline>,
        windows: Option<&Windows>,
    ) -> Result<(), Failure> {
        let mut stdout = Stream::stdout();
        if let Some(syntax) = self.output.syntax() {
            stdout.write(syntax.render(document));
            return stdout.finish();
        }
        let state = app.status.operation_state.as_ref().filter(|_| self.with_operation);
        let objects = match outline.filter(|_| self.output.is_tree()) {
            Some(outline) => tree::table(app, outline, self.output == Output::DetailedTree),
            None => objects(app),
        };
        let parts = [
            summary(app, windows),
            conditions(app),
            state.map(operation).unwrap_or_default(),
            self.extra.clone(),
            objects,
        ];
        // A table with only its header says nothing.
        let parts: Vec<_> = parts.into_iter().filter(|lines| lines.len() > 1).collect();
        stdout.lines(parts.join(&Line::default()));
        stdout.finish()
    }
}

pub(crate) fn label(name: &str) -> Line {
    Line::of(Tone::Faint, format!("{name}:")).padded(LABEL_WIDTH)
}

pub(crate) fn field(name: &str, value: impl AsRef<str>) -> Line {
    label(name).plain(value).trimmed()
}

fn summary(app: &Application, windows: Option<&Windows>) -> Vec<Line> {
    let mut lines = vec![
        field("Name", app.qualified_name()),
        field("Project", app.spec.project_name()),
        field("Server", super::cluster(app)),
        field("Namespace", &app.spec.destination.namespace),
        field(if app.spec.has_multiple_sources() { "Sources" } else { "Source" }, ""),
    ];
    lines.extend(app.spec.all_sources().iter().flat_map(source));
    lines.extend(windows.into_iter().flat_map(window_lines));
    let policy =
        app.spec.automated().map_or("Manual", |it| if it.prunes() { "Automated (Prune)" } else { "Automated" });
    lines.push(field("Sync Policy", policy));
    lines.push(label("Sync Status").then(sync_status(app)));
    lines.push(label("Health Status").then(health(app.status.health.status)).trimmed());
    lines
}

pub(crate) fn source(source: &ApplicationSource) -> Vec<Line> {
    let optional = [
        ("  Path", source.path.clone()),
        ("  Chart", source.chart.clone()),
        ("  Ref", source.ref_.clone()),
        ("  Helm Values", source.helm.as_ref().map(|helm| helm.value_files.join(",")).unwrap_or_default()),
        ("  Name Prefix", source.kustomize.as_ref().map(|it| it.name_prefix.clone()).unwrap_or_default()),
    ];
    let optional = optional.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| field(name, value));
    [field("- Repo", &source.repo_url), field("  Target", &source.target_revision)]
        .into_iter()
        .chain(optional)
        .collect()
}

fn window_lines(windows: &Windows) -> Vec<Line> {
    let allows = |trigger| windows.check(trigger, None, Timestamp::now()).is_ok();
    let state = match (allows(Trigger::Automated), allows(Trigger::Manual)) {
        (true, _) => "Sync Allowed",
        (false, true) => "Manual Allowed",
        (false, false) => "Sync Denied",
    };
    let assigned = windows.iter().map(|window| [&window.spec.kind, &window.spec.schedule, &window.spec.duration]);
    let assigned = assigned.map(|parts| parts.map(String::as_str).join(":")).reduce(|all, one| format!("{all},{one}"));
    [field("SyncWindow", state)].into_iter().chain(assigned.map(|all| field("Assigned Windows", all))).collect()
}

fn sync_status(app: &Application) -> Line {
    let sync = &app.status.sync;
    let resolved =
        if app.spec.has_multiple_sources() { sync.revisions.as_slice() } else { std::slice::from_ref(&sync.revision) };
    let sources = app.spec.all_sources().iter().enumerate();
    let revisions: Vec<_> =
        sources.map(|(at, source)| super::revision(source, resolved.get(at).map_or("", String::as_str))).collect();
    match sync.status {
        None => Line::of(Tone::Warning, "(no controller has compared it yet)"),
        Some(SyncStatusCode::Unknown) => super::sync(sync.status),
        Some(SyncStatusCode::Synced) => super::sync(sync.status).plain(" to ").plain(revisions.join(", ")),
        Some(SyncStatusCode::OutOfSync) => super::sync(sync.status).plain(" from ").plain(revisions.join(", ")),
    }
}

fn conditions(app: &Application) -> Vec<Line> {
    let rows = app.status.conditions.iter().map(|condition| {
        let tone = if condition.is_error() { Tone::Bad } else { Tone::Warning };
        let since = condition.last_transition_time.as_ref().map(super::time).unwrap_or_default();
        vec![Line::of(tone, &condition.type_), plain(&condition.message), plain(since)]
    });
    columns("CONDITION MESSAGE LAST_TRANSITION", rows)
}

fn operation(state: &OperationState) -> Vec<Line> {
    let mut lines = Vec::new();
    if let Some(result) = &state.sync_result {
        let is_dry_run = state.operation.sync.as_ref().is_some_and(|sync| sync.dry_run);
        let revision = if result.revisions.is_empty() { result.revision.clone() } else { result.revisions.join(", ") };
        lines.extend([
            field("Operation", if is_dry_run { "Sync (dry run)" } else { "Sync" }),
            field("Sync Revision", revision),
        ]);
    }
    lines.push(label("Phase").then(phase(Some(state.phase))));
    lines.extend(state.started_at.as_ref().map(|time| field("Start", super::time(time))));
    lines.extend(state.finished_at.as_ref().map(|time| field("Finished", super::time(time))));
    let took = print::time::between(state.started_at.as_ref(), state.finished_at.as_ref());
    lines.extend(
        took.map(|took| field("Duration", duration::format(jiff::SignedDuration::from_secs(took.as_secs().max(0))))),
    );
    lines.extend((!state.message.is_empty()).then(|| field("Message", &state.message)));
    lines
}

fn objects(app: &Application) -> Vec<Line> {
    let row = |object: ObjectState<'_>| {
        let key = &object.key;
        let mut row = Vec::from([&key.group, &key.kind, &key.namespace, &key.name].map(plain));
        // For a hook, and for what has been pruned, the two columns hold the result of the operation.
        row.extend(match object.result.filter(|_| object.hook().is_some() || object.compared.is_none()) {
            Some(result) => [phase(result.hook_phase), plain(result.status.map_or("", |code| code.as_str()))],
            None => [super::sync(object.sync()), health(object.health().map(|health| health.status))],
        });
        let message = match object.compared.filter(|compared| compared.status.is_none() && object.result.is_none()) {
            Some(compared) if compared.hook => "a hook of an earlier sync",
            Some(_) => "not managed by the app",
            None => object.message(),
        };
        row.extend([object.hook().map_or("", |hook| hook.as_str()), message].map(plain));
        row
    };
    columns("GROUP KIND NAMESPACE NAME STATUS HEALTH HOOK MESSAGE", object_states(app).into_iter().map(row))
}
