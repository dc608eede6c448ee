//! `tiphys list`.

use clap::Args;
use tiphys_api::workflow::{NodePhase, NodeType, Workflow};
use tiphys_operations::workflows::{Detail, Listing, Record};

use super::filters::Filters;
use super::flags::Format;
use super::target::Target;
use super::{warn, warn_of_fault};
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Tone, phase, table, time};

pub(super) const POD_COUNTS: &str = "P/R/C";
const MAX_VALUE_WIDTH: usize = 50;
const MAX_MESSAGE_WIDTH: usize = 100;

#[derive(Debug, Args)]
pub(crate) struct List {
    #[command(flatten)]
    target: Target,
    /// Look in every namespace, and show it
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Print names, whole Workflows, or more columns
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Leave out the line of column names
    #[arg(long)]
    no_headers: bool,
    #[command(flatten)]
    filters: Filters,
}

impl List {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let workflows = self.target.open().await?.in_every_namespace_if(self.all_namespaces);
        let is_brief = matches!(self.output, None | Some(Format::Name | Format::Short));
        let detail = if is_brief { Detail::Outline } else { Detail::Whole };
        let Listing { records, unreadable } = workflows.list(&self.filters.to_filter(), detail).await?;
        unreadable.iter().for_each(|error| warn(error.to_string()));
        records.iter().for_each(warn_of_fault);
        let columns = columns(&records, self.all_namespaces, self.output);
        print(records, &columns, self.output, self.no_headers)
    }
}

pub(super) fn print(
    records: Vec<Record>,
    columns: &[Column],
    output: Option<Format>,
    no_headers: bool,
) -> Result<Verdict, Failure> {
    let mut stdout = Stream::stdout();
    if let Some(syntax) = output.and_then(Format::syntax) {
        stdout.write(syntax.render(&records.into_iter().map(Record::into_json).collect()));
    } else if output == Some(Format::Name) {
        stdout.lines(records.iter().map(|record| Line::of(Tone::Plain, record.workflow.name())));
    } else if records.is_empty() {
        Stream::stderr().line(&Line::of(Tone::Plain, "No workflows found"));
    } else {
        let header = columns.iter().map(|(name, _)| Line::of(Tone::Strong, name)).collect();
        let rows = records.iter().map(|record| columns.iter().map(|(_, cell)| cell(record)).collect());
        stdout.lines(table((!no_headers).then_some(header).into_iter().chain(rows).collect()));
    }
    stdout.finish().map(|()| Verdict::Success)
}

pub(super) type Column = (&'static str, fn(&Record) -> Line);

pub(super) fn columns(records: &[Record], all_namespaces: bool, output: Option<Format>) -> Vec<Column> {
    let is_mixed = records.iter().any(|record| record.workflow.namespace() != records[0].workflow.namespace());
    let (with_namespace, wide) = (all_namespaces || is_mixed, output == Some(Format::Wide));
    let namespace: Column = ("NAMESPACE", |record| plain(record.workflow.namespace()));
    let usual: [Column; 6] = [
        ("NAME", |record| plain(record.workflow.name())),
        ("STATUS", |record| phase::status(&record.workflow, record.liveness)),
        ("AGE", |record| span(time::between(record.workflow.metadata.creation_timestamp.as_ref(), None))),
        ("DURATION", |Record { workflow: Workflow { status, .. }, .. }| {
            span(time::between(status.started_at.as_ref(), status.finished_at.as_ref()))
        }),
        ("PRIORITY", |record| plain(record.workflow.spec.priority.unwrap_or(0).to_string())),
        ("MESSAGE", |record| plain(&record.workflow.status.message).cut(MAX_MESSAGE_WIDTH)),
    ];
    let more: [Column; 2] = [(POD_COUNTS, pod_counts), ("PARAMETERS", parameters)];
    let namespace = with_namespace.then_some(namespace);
    namespace.into_iter().chain(usual).chain(more.into_iter().filter(|_| wide)).collect()
}

pub(super) fn plain(text: impl AsRef<str>) -> Line {
    Line::of(Tone::Plain, text)
}

fn span(duration: Option<jiff::SignedDuration>) -> Line {
    plain(time::whole(duration.unwrap_or_default()))
}

/// Pending, running and completed.
fn pod_counts(record: &Record) -> Line {
    let pods = || record.workflow.status.nodes.values().filter(|node| node.type_ == NodeType::Pod);
    let count = |phase| pods().filter(|node| node.phase == phase).count();
    let (pending, running) = (count(NodePhase::Pending), count(NodePhase::Running));
    plain(format!("{pending}/{running}/{}", pods().count() - pending - running))
}

fn parameters(record: &Record) -> Line {
    let given =
        record.workflow.spec.arguments.parameters.iter().filter_map(|one| Some((&one.name, one.value.as_ref()?)));
    given.enumerate().fold(Line::default(), |line, (index, (name, value))| {
        line.plain(if index == 0 { "" } else { "," }).plain(format!("{name}=")).then(plain(value).cut(MAX_VALUE_WIDTH))
    })
}
