//! `tiphys get`.

use std::path::PathBuf;

use clap::Args;
use tiphys_api::json::Json;
use tiphys_api::workflow::{NodePhase, Parameter, Workflow};
use tiphys_operations::local::Record;
use tiphys_operations::nodes::{self, Place, Tree};

use super::artifacts;
use super::flags::{Backend, Format};
use crate::display::rows::{self, Content};
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Tone, phase, table, time};

const FIELD_WIDTH: usize = 20;
const MAX_STEP_WIDTH: usize = 120;

#[derive(Debug, Args)]
pub(crate) struct Get {
    /// A workflow's name, or @latest
    #[arg(value_name = "WORKFLOW", required = true)]
    names: Vec<String>,
    #[command(flatten)]
    backend: Backend,
    /// Print the name, the whole Workflow, or more columns
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Unpack the output artifacts into this folder
    #[arg(long, value_name = "DIR")]
    artifacts: Option<PathBuf>,
    /// Use no color
    #[arg(long)]
    no_color: bool,
}

impl Get {
    pub(crate) fn execute(self) -> Result<Verdict, Failure> {
        if self.artifacts.is_some() && self.names.len() > 1 {
            return Err(Failure::Usage(
                "--artifacts takes one workflow, since those of several would overwrite each other",
            ));
        }
        let runs = self.backend.open()?;
        let keys = self.backend.find_all(&runs, &self.names).into_iter().collect::<Result<Vec<_>, _>>()?;
        let mut stdout = Stream::stdout().without_color_if(self.no_color);
        let mut verdict = Verdict::Success;
        for (index, key) in keys.iter().enumerate() {
            let record = runs.get(key)?;
            self.print(&record, index == 0, &mut stdout);
            if let Some(folder) = &self.artifacts {
                stdout.flush();
                artifacts::prepare(folder)?;
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
                let runtime = runtime.map_err(Failure::trying_to("start threads"))?;
                verdict = runtime.block_on(artifacts::export(&runs, key, &record.workflow, folder));
            }
        }
        stdout.finish().map(|()| verdict)
    }

    fn print(&self, record: &Record, is_first: bool, stdout: &mut Stream) {
        match self.output {
            _ if is_first => {}
            Some(Format::Yaml) => stdout.write("---\n"),
            None | Some(Format::Wide) => stdout.write("\n"),
            Some(Format::Name | Format::Json) => {}
        }
        if let Some(syntax) = self.output.and_then(Format::syntax) {
            stdout.write(syntax.render(&record.workflow.to_json()));
        } else if self.output == Some(Format::Name) {
            stdout.line(&Line::of(Tone::Plain, &record.key.name));
        } else {
            stdout.lines(fields(record));
            stdout.lines(steps(&record.workflow, self.output == Some(Format::Wide)));
        }
    }
}

fn fields(Record { workflow, liveness, .. }: &Record) -> Vec<Line> {
    let status = &workflow.status;
    let duration = time::between(status.started_at.as_ref(), status.finished_at.as_ref());
    let optional = [
        ("Message", Some(status.message.clone()).filter(|message| !message.is_empty())),
        ("Created", workflow.metadata.creation_timestamp.as_ref().map(time::moment)),
        ("Started", status.started_at.as_ref().map(time::moment)),
        ("Finished", status.finished_at.as_ref().map(time::moment)),
        ("Duration", duration.map(time::whole)),
        ("Progress", status.progress.map(|progress| progress.to_string())),
    ];
    let mut lines = vec![
        field("Name").plain(workflow.name()),
        field("Namespace").plain(workflow.namespace()),
        field("Status").then(phase::status(workflow, *liveness)),
    ];
    lines.extend(optional.into_iter().filter_map(|(name, value)| Some(field(name).plain(value?))));

    let spec = status.stored_workflow_template_spec.as_deref().unwrap_or(&workflow.spec);
    lines.extend(section("Parameters", values(&spec.arguments.parameters)));
    if let Some(outputs) = &status.outputs {
        lines.extend(section("Output Parameters", values(&outputs.parameters)));
        let keys = outputs.artifacts.iter().map(|one| (&one.name, one.location.key().unwrap_or_default().into_owned()));
        lines.extend(section("Output Artifacts", keys.collect()));
    }
    lines
}

fn field(name: &str) -> Line {
    Line::of(Tone::Faint, format!("{name}:")).padded(FIELD_WIDTH).plain(" ")
}

fn values(parameters: &[Parameter]) -> Vec<(&String, String)> {
    parameters.iter().filter_map(|parameter| Some((&parameter.name, parameter.value.clone()?))).collect()
}

fn section(heading: &str, entries: Vec<(&String, String)>) -> impl Iterator<Item = Line> {
    let heading = (!entries.is_empty()).then(|| field(heading).trimmed());
    heading.into_iter().chain(entries.into_iter().map(|(name, value)| field(&format!("  {name}")).plain(value)))
}

fn steps(workflow: &Workflow, wide: bool) -> Vec<Line> {
    let tree = Tree::of(workflow);
    if tree.entries().is_empty() {
        return Vec::new();
    }
    let more = ["PROGRESS", "ARTIFACTS"].into_iter().filter(|_| wide);
    let header = ["STEP", "TEMPLATE", "PODNAME", "DURATION"].into_iter().chain(more).chain(["MESSAGE"]);
    let mut cells = vec![header.map(|name| Line::of(Tone::Strong, name)).collect()];
    for row in rows::layout(&tree, |_| true) {
        let Content::Node(place) = row.content else { continue };
        let step =
            Line::of(Tone::Faint, row.branch).then(rows::title(&tree, place, phase::RUNNING).cut(MAX_STEP_WIDTH));
        let facts = facts(workflow, &tree, place, wide).into_iter().map(|fact| Line::of(Tone::Plain, fact));
        cells.push(std::iter::once(step).chain(facts).chain([rows::remark(&tree[place].node)]).collect());
    }
    std::iter::once(Line::default()).chain(table(cells)).collect()
}

fn facts(workflow: &Workflow, tree: &Tree, place: Place, wide: bool) -> Vec<String> {
    let node = &tree[place].node;
    let ran = !matches!(node.phase, NodePhase::Skipped | NodePhase::Omitted);
    let duration = time::between(node.started_at.as_ref(), node.finished_at.as_ref()).filter(|_| ran);
    let template = match &node.template_ref {
        Some(reference) => format!("{}/{}", reference.name, reference.template),
        None => node.template_name.clone(),
    };
    let pod = nodes::pod_name(&workflow.metadata, node).unwrap_or_default();
    let mut facts = vec![template, pod, duration.map(time::whole).unwrap_or_default()];
    if wide {
        let outputs = workflow.status.nodes.get(&node.id).and_then(|node| node.outputs.as_deref());
        let artifacts = outputs.iter().flat_map(|outputs| &outputs.artifacts).map(|artifact| artifact.name.as_str());
        facts.push(node.progress.map(|progress| progress.to_string()).unwrap_or_default());
        facts.push(artifacts.collect::<Vec<_>>().join(","));
    }
    facts
}
