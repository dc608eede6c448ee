//! `tiphys template` and `tiphys cluster-template`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::Value;
use tiphys_api::workflow::{Parameter, WorkflowTemplate};
use tiphys_operations::cluster::{Template, Templates};
use tiphys_operations::{Error, Selector};
use tiphys_workflow::Reach;

use super::act_on_each;
use super::flags::Format;
use super::get::{field, section};
use super::target::InCluster;
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Tone, table, time};
use crate::{diagnostics, lint};

#[derive(Debug, Subcommand)]
pub(crate) enum Verb {
    /// Check templates, and put them in the cluster
    Create(Write),
    /// Check templates, and put them in place of the cluster's
    Update(Write),
    /// Show templates
    Get(Get),
    /// List templates
    List(List),
    /// Delete templates
    Delete(Delete),
    /// Find the problems in template files, with the cluster's templates at hand
    Lint(Lint),
}

impl Verb {
    pub(crate) async fn execute(self, reach: Reach) -> Result<Verdict, Failure> {
        let (Self::Create(Write { cluster, .. })
        | Self::Update(Write { cluster, .. })
        | Self::Get(Get { cluster, .. })
        | Self::List(List { cluster, .. })
        | Self::Delete(Delete { cluster, .. })
        | Self::Lint(Lint { cluster, .. })) = &self;
        let templates = Templates::new(cluster.open().await?, reach);
        match self {
            Self::Create(write) => write.execute(&templates, Templates::create).await,
            Self::Update(write) => write.execute(&templates, Templates::update).await,
            Self::Get(get) => get.execute(&templates).await,
            Self::List(list) => list.execute(&templates, reach).await,
            Self::Delete(delete) => delete.execute(&templates, reach).await,
            Self::Lint(Lint { paths, report, .. }) => report.show(&templates.lint(&paths).await?),
        }
    }
}

#[derive(Debug, Args)]
pub(crate) struct Write {
    /// Files or folders, as YAML or JSON; - reads standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Print the name or the whole template
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    cluster: InCluster,
}

impl Write {
    async fn execute(
        self,
        templates: &Templates,
        write: impl AsyncFn(&Templates, &WorkflowTemplate) -> Result<Template, Error>,
    ) -> Result<Verdict, Failure> {
        let prepared = templates.prepare(&self.paths).await?;
        diagnostics::report(&prepared.warnings);
        show_each(&prepared.items, self.output, async |template| write(templates, template).await).await
    }
}

#[derive(Debug, Args)]
pub(crate) struct Get {
    #[arg(value_name = "NAME", required = true)]
    pub(super) names: Vec<String>,
    /// Print the name or the whole object
    #[arg(short, long, value_name = "FORMAT")]
    pub(super) output: Option<Format>,
    #[command(flatten)]
    pub(super) cluster: InCluster,
}

impl Get {
    async fn execute(self, templates: &Templates) -> Result<Verdict, Failure> {
        show_each(&self.names, self.output, async |name| templates.get(name).await).await
    }
}

#[derive(Debug, Args)]
pub(crate) struct List {
    /// Look in every namespace, and show it
    #[arg(short = 'A', long)]
    pub(super) all_namespaces: bool,
    /// Only these labels, as in team=data,env!=test
    #[arg(short = 'l', long)]
    pub(super) selector: Option<Selector>,
    /// Print names, whole objects, or more columns
    #[arg(short, long, value_name = "FORMAT")]
    pub(super) output: Option<Format>,
    #[command(flatten)]
    pub(super) cluster: InCluster,
}

impl List {
    async fn execute(self, templates: &Templates, reach: Reach) -> Result<Verdict, Failure> {
        let found = templates.list(&self.selector.unwrap_or_default(), self.all_namespaces).await?;
        show_list(&found, self.output, reach.kind(), || {
            // Scripts that read `argo`'s table expect the names alone.
            let first = usize::from(!(self.all_namespaces && reach == Reach::Namespace));
            let columns = first..if self.output == Some(Format::Wide) { 4 } else { 2 };
            let row = |tone, cells: [&str; 4]| cells[columns.clone()].iter().map(|it| Line::of(tone, it)).collect();
            let rows = found.iter().map(|it| {
                let age = time::between(it.template.metadata.creation_timestamp.as_ref(), None).unwrap_or_default();
                row(Tone::Plain, [it.namespace(), it.name(), &time::whole(age), &it.template.spec.entrypoint])
            });
            let header = row(Tone::Strong, ["NAMESPACE", "NAME", "AGE", "ENTRYPOINT"]);
            [header].into_iter().chain(rows).collect()
        })
    }
}

#[derive(Debug, Args)]
pub(crate) struct Delete {
    #[arg(value_name = "NAME", required_unless_present = "all")]
    pub(super) names: Vec<String>,
    /// Delete them all
    #[arg(long, conflicts_with = "names")]
    pub(super) all: bool,
    #[command(flatten)]
    pub(super) cluster: InCluster,
}

impl Delete {
    async fn execute(self, templates: &Templates, reach: Reach) -> Result<Verdict, Failure> {
        let mut names = self.names;
        if self.all {
            names.extend(templates.list(&Selector::default(), false).await?.iter().map(|it| it.name().to_owned()));
        }
        act_on_each(names.into_iter().map(Ok).collect(), async |name: String| {
            templates.delete(&templates.get(&name).await?).await?;
            Ok(format!("{} '{name}' deleted", reach.kind()))
        })
        .await
    }
}

#[derive(Debug, Args)]
pub(crate) struct Lint {
    /// Files or folders, as YAML or JSON; - reads standard input
    #[arg(value_name = "PATH", required = true)]
    pub(super) paths: Vec<PathBuf>,
    #[command(flatten)]
    pub(super) report: lint::Report,
    #[command(flatten)]
    pub(super) cluster: InCluster,
}

/// A stored object that `get` and `list` print.
pub(super) trait Shown {
    fn document(&self) -> &Value;

    fn fields(&self) -> Vec<Line>;

    fn name_line(&self) -> Line {
        Line::of(Tone::Plain, self.document()["metadata"]["name"].as_str().unwrap_or_default())
    }
}

impl Shown for Template {
    fn document(&self) -> &Value {
        &self.document
    }

    fn fields(&self) -> Vec<Line> {
        fields(self)
    }
}

pub(super) fn show_list(
    found: &[impl Shown],
    format: Option<Format>,
    kind: &str,
    rows: impl FnOnce() -> Vec<Vec<Line>>,
) -> Result<Verdict, Failure> {
    let mut stdout = Stream::stdout();
    if let Some(syntax) = format.and_then(Format::syntax) {
        stdout.write(syntax.render(&found.iter().map(|it| it.document().clone()).collect()));
    } else if format == Some(Format::Name) {
        stdout.lines(found.iter().map(Shown::name_line));
    } else if found.is_empty() {
        Stream::stderr().line(&Line::of(Tone::Plain, format!("No {kind}s found")));
    } else {
        stdout.lines(table(rows()));
    }
    stdout.finish().map(|()| Verdict::Success)
}

/// Prints what `fetch` gives for each subject. One refusal does not keep it from the rest.
pub(super) async fn show_each<T, S: Shown>(
    subjects: &[T],
    format: Option<Format>,
    fetch: impl AsyncFn(&T) -> Result<S, Error>,
) -> Result<Verdict, Failure> {
    let (mut stdout, mut verdict, mut separator) = (Stream::stdout(), Verdict::Success, "");
    for subject in subjects {
        match fetch(subject).await {
            Ok(stored) => {
                stdout.write(std::mem::replace(&mut separator, Format::separator(format)));
                match format.and_then(Format::syntax) {
                    Some(syntax) => stdout.write(syntax.render(stored.document())),
                    None if format == Some(Format::Name) => stdout.line(&stored.name_line()),
                    None => stdout.lines(stored.fields()),
                }
            }
            Err(error) if error.stops_everything() => return Err(error.into()),
            Err(error) => verdict = Failure::from(error).report(),
        }
        stdout.flush();
    }
    stdout.finish().map(|()| verdict)
}

fn fields(stored: &Template) -> Vec<Line> {
    let (metadata, spec) = (&stored.template.metadata, &stored.template.spec);
    let templates: Vec<_> = spec.templates.iter().map(|template| template.name.as_str()).collect();
    let facts = [
        ("Name", stored.name().to_owned()),
        ("Namespace", stored.namespace().to_owned()),
        ("Created", metadata.creation_timestamp.as_ref().map(time::moment).unwrap_or_default()),
        ("Entrypoint", spec.entrypoint.clone()),
        ("Templates", templates.join(", ")),
    ];
    let default = |parameter: &Parameter| match (&parameter.value, &parameter.value_from) {
        (Some(value), _) => value.clone(),
        (None, Some(_)) => "(from a ConfigMap)".to_owned(),
        (None, None) => "(give it with -p)".to_owned(),
    };
    let parameters = spec.arguments.parameters.iter().map(|parameter| (&parameter.name, default(parameter)));
    let facts = facts.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| field(name).plain(value));
    facts.chain(section("Parameters", parameters.collect())).collect()
}
