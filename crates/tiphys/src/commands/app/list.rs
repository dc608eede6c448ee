//! `tiphys app list` and `history`.

use std::collections::BTreeMap;

use clap::{Args, ValueEnum};
use tiphys_api::cd::{Application, ApplicationSource, RevisionHistory};
use tiphys_operations::Selector;
use tiphys_operations::apps::Query;

use super::Session;
use super::show::{self, columns, plain};
use crate::commands::flags::Format;
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream};

#[derive(Debug, Args)]
pub(super) struct List {
    /// Print names, whole Applications, or a table with or without the source
    #[arg(short, long, value_name = "FORMAT", default_value = "wide")]
    output: Format,
    /// Only these labels, as in team=data,env!=test
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// Only this project's
    #[arg(short, long, value_name = "NAME")]
    project: Vec<String>,
    /// Only those with a source in this repository
    #[arg(short, long, value_name = "URL")]
    repo: Option<String>,
    /// Only those with a source at this path
    #[arg(short = 'P', long)]
    path: Option<String>,
    /// Only those that deploy to the cluster with this name or address
    #[arg(short, long)]
    cluster: Option<String>,
}

impl List {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        let Self { output, selector, project: projects, repo, path, cluster } = self;
        let (namespace, labels) = (session.app_namespace.clone(), selector.unwrap_or_default());
        let found =
            session.apps.list(&Query { namespace, labels, projects, repo, path, cluster, ..Query::default() }).await?;
        let mut stdout = Stream::stdout();
        if let Some(syntax) = output.syntax() {
            stdout.write(syntax.render(&found.into_iter().map(|stored| stored.document).collect()));
        } else if output == Format::Name {
            stdout.lines(found.iter().map(|stored| plain(stored.app.qualified_name())));
        } else {
            stdout.lines(table(found.iter().map(|stored| &stored.app), output));
        }
        stdout.finish().map(|()| Verdict::Success)
    }
}

pub(super) fn table<'a>(apps: impl Iterator<Item = &'a Application>, format: Format) -> Vec<Line> {
    let header = "NAME CLUSTER NAMESPACE PROJECT STATUS HEALTH SYNCPOLICY CONDITIONS";
    let of_source = if format == Format::Wide { " REPO PATH TARGET" } else { "" };
    columns(&format!("{header}{of_source}"), apps.map(row))
}

fn row(app: &Application) -> Vec<Line> {
    let policy =
        app.spec.automated().map_or("Manual", |automated| if automated.prunes() { "Auto-Prune" } else { "Auto" });
    let mut row = vec![
        plain(app.qualified_name()),
        plain(show::cluster(app)),
        plain(&app.spec.destination.namespace),
        plain(app.spec.project_name()),
        show::sync(app.status.sync.status),
        show::health(app.status.health.status),
        plain(policy),
        plain(conditions(app)),
    ];
    let source = app.spec.all_sources().iter().take(1);
    row.extend(source.flat_map(|source| [&source.repo_url, &source.path, &source.target_revision].map(plain)));
    row
}

fn conditions(app: &Application) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    app.status.conditions.iter().for_each(|condition| *counts.entry(&condition.type_).or_default() += 1);
    let counted =
        counts.iter().map(|(name, count)| if *count > 1 { format!("{name}({count})") } else { (*name).into() });
    counted.reduce(|all, one| format!("{all},{one}")).unwrap_or("<none>".to_owned())
}

#[derive(Debug, Args)]
pub(super) struct History {
    app: String,
    /// Print a table, or only the IDs
    #[arg(short, long, value_name = "FORMAT", default_value = "wide")]
    output: HistoryFormat,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum HistoryFormat {
    Wide,
    Id,
}

impl History {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        let history = session.apps.get(&session.name(&self.app)).await?.app.status.history;
        let mut stdout = Stream::stdout();
        match self.output {
            HistoryFormat::Id => stdout.lines(history.iter().map(|entry| plain(entry.id.to_string()))),
            HistoryFormat::Wide if history.is_empty() => Stream::stderr().line(&plain("The app has no history yet")),
            HistoryFormat::Wide => stdout.lines(tables_by_repository(&history).join(&Line::default())),
        }
        stdout.finish().map(|()| Verdict::Success)
    }
}

fn tables_by_repository(history: &[RevisionHistory]) -> Vec<Vec<Line>> {
    let mut tables: Vec<(&str, Vec<Vec<Line>>)> = Vec::new();
    for entry in history {
        for (source, revision) in deployed(entry) {
            let date = entry.deployed_at.as_ref().map(show::time).unwrap_or_default();
            let row = [entry.id.to_string(), date, show::revision(source, revision)].map(plain).into();
            match tables.iter_mut().find(|(url, _)| *url == source.repo_url) {
                Some((_, rows)) => rows.push(row),
                None => tables.push((&source.repo_url, vec![row])),
            }
        }
    }
    let table = |(url, rows): (&str, Vec<_>)| {
        [plain(format!("SOURCE  {url}"))].into_iter().chain(columns("ID DATE REVISION", rows)).collect()
    };
    tables.into_iter().map(table).collect()
}

fn deployed(entry: &RevisionHistory) -> Vec<(&ApplicationSource, &str)> {
    if entry.sources.is_empty() {
        return vec![(&entry.source, &entry.revision)];
    }
    entry.sources.iter().zip(entry.revisions.iter().map(String::as_str).chain(std::iter::repeat(""))).collect()
}
