//! How sets look. Tables have `argocd`'s columns.

use tiphys_api::cd::ApplicationSet;
use tiphys_operations::sets::StoredSet;

use super::Output;
use crate::commands::app::show::page::{field, label, source};
use crate::commands::app::show::{columns, health, plain, sync, time};
use crate::commands::flags::Format;
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream};

pub(super) fn list(found: Vec<StoredSet>, format: Format) -> Result<Verdict, Failure> {
    let mut stdout = Stream::stdout();
    match format.syntax() {
        Some(syntax) => stdout.write(syntax.render(&found.into_iter().map(|stored| stored.document).collect())),
        None if format == Format::Name => stdout.lines(found.iter().map(|stored| plain(stored.set.qualified_name()))),
        None => {
            let of_source = if format == Format::Wide { " REPO PATH TARGET" } else { "" };
            stdout.lines(columns(
                &format!("NAME PROJECT SYNCPOLICY HEALTH CONDITIONS{of_source}"),
                found.iter().map(row),
            ));
        }
    }
    stdout.finish().map(|()| Verdict::Success)
}

fn row(stored: &StoredSet) -> Vec<Line> {
    let (set, template) = (&stored.set, &stored.set.spec.template.spec);
    let policy = set.spec.sync_policy.as_ref().and_then(|policy| policy.applications_sync).unwrap_or_default();
    let conditions = stored.true_conditions().map(|condition| condition.type_.as_str()).collect::<Vec<_>>().join(",");
    let mut row = [&set.qualified_name(), template.project_name(), policy.as_str()].map(plain).to_vec();
    row.extend([health_of(set), plain(if conditions.is_empty() { "<none>" } else { &conditions })]);
    if let Some(source) = template.all_sources().first() {
        row.extend([&source.repo_url, &source.path, &source.target_revision].map(plain));
    }
    row
}

fn health_of(set: &ApplicationSet) -> Line {
    health(set.status.health.as_ref().map(|health| health.status))
}

pub(super) fn one(
    mut stdout: Stream,
    stored: &StoredSet,
    output: Output,
    with_params: bool,
) -> Result<Verdict, Failure> {
    let set = &stored.set;
    if let Some(syntax) = output.syntax() {
        stdout.write(syntax.render(&stored.document));
    } else {
        let parameters = if with_params { parameters(set) } else { Vec::new() };
        let parts = [summary(set), conditions(set), parameters, apps(set)].into_iter();
        // A table with only its header says nothing.
        stdout.lines(parts.filter(|lines| lines.len() > 1).collect::<Vec<_>>().join(&Line::default()));
    }
    stdout.finish().map(|()| Verdict::Success)
}

fn summary(set: &ApplicationSet) -> Vec<Line> {
    let spec = &set.spec.template.spec;
    let destination = &spec.destination;
    let mut lines = vec![
        field("Name", set.qualified_name()),
        field("Project", spec.project_name()),
        field("Server", if destination.server.is_empty() { &destination.name } else { &destination.server }),
        field("Namespace", &destination.namespace),
        label("Health Status").then(health_of(set)).trimmed(),
        field(if spec.has_multiple_sources() { "Sources" } else { "Source" }, ""),
    ];
    lines.extend(spec.all_sources().iter().flat_map(source));
    let policy = spec.automated().map_or("<none>", |it| if it.prunes() { "Automated (Prune)" } else { "Automated" });
    lines.push(field("SyncPolicy", policy));
    lines
}

fn conditions(set: &ApplicationSet) -> Vec<Line> {
    let rows = set.status.conditions.iter().map(|condition| {
        let since = condition.last_transition_time.as_ref().map(time).unwrap_or_default();
        [&condition.type_, condition.status.as_str(), &condition.message, &since].map(plain).to_vec()
    });
    columns("CONDITION STATUS MESSAGE LAST_TRANSITION", rows)
}

fn parameters(set: &ApplicationSet) -> Vec<Line> {
    let charts = set.spec.template.spec.all_sources().iter().filter_map(|source| source.helm.as_ref());
    let rows = charts.flat_map(|helm| &helm.parameters).map(|it| vec![plain(&it.name), plain(&it.value)]);
    columns("NAME VALUE", rows)
}

fn apps(set: &ApplicationSet) -> Vec<Line> {
    let rows = set.status.resources.iter();
    let rows =
        rows.map(|app| vec![plain(&app.name), sync(app.status), health(app.health.as_ref().map(|it| it.status))]);
    columns("APPLICATION STATUS HEALTH", rows)
}
