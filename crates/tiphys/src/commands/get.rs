//! `tiphys get`.

use std::path::PathBuf;

use clap::Args;
use tiphys_api::workflow::{NodePhase, Parameter, Workflow};
use tiphys_operations::Selector;
use tiphys_operations::nodes::{self, Place, Tree};
use tiphys_operations::workflows::Record;

use super::flags::{Format, node_selector};
use super::target::{Target, find_all};
use super::{artifacts, warn_of_fault};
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
    target: Target,
    /// Print the name, the whole Workflow, more columns, or no steps
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Show only the steps in this phase
    #[arg(long, value_name = "PHASE", value_parser = node_phase)]
    status: Option<NodePhase>,
    /// Show only these steps, as in templateName=build
    #[arg(long, value_name = "SELECTOR", value_parser = node_selector)]
    node_field_selector: Option<Selector>,
    /// Unpack the output artifacts of a local run into this folder
    #[arg(long, value_name = "DIR")]
    artifacts: Option<PathBuf>,
    /// Use no color
    #[arg(long)]
    no_color: bool,
}

impl Get {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        if self.artifacts.is_some() && self.names.len() > 1 {
            return Err(Failure::Usage(
                "--artifacts takes one workflow, since those of several would overwrite each other",
            ));
        }
        let workflows = self.target.open().await?;
        if self.artifacts.is_some() {
            workflows.runs(artifacts::FLAG)?;
        }
        let keys = find_all(&workflows, &self.names).await?.into_iter().collect::<Result<Vec<_>, _>>()?;
        let nodes = self.node_field_selector.unwrap_or_default();
        let mut printer = Printer { phase: self.status, nodes, ..Printer::new(self.output) };
        let mut stdout = Stream::stdout().without_color_if(self.no_color);
        let mut verdict = Verdict::Success;
        for key in &keys {
            let record = workflows.get(key).await?;
            let export = self.artifacts.as_ref().map(|folder| (folder, record.workflow.clone()));
            printer.print(record, &mut stdout);
            stdout.flush();
            if let Some((folder, workflow)) = export {
                artifacts::prepare(folder)?;
                verdict = artifacts::export(&workflows, &workflow, folder).await?;
            }
        }
        stdout.finish().map(|()| verdict)
    }
}

pub(super) fn node_phase(text: &str) -> Result<NodePhase, &'static str> {
    let phase = NodePhase::ALL.iter().find(|phase| phase.as_str().eq_ignore_ascii_case(text));
    phase.copied().ok_or("expected Pending, Running, Succeeded, Skipped, Failed, Error or Omitted")
}

/// Prints workflows, one after another.
pub(super) struct Printer {
    format: Option<Format>,
    phase: Option<NodePhase>,
    nodes: Selector,
    separator: &'static str,
}

impl Printer {
    pub(super) fn new(format: Option<Format>) -> Self {
        Self { format, phase: None, nodes: Selector::default(), separator: "" }
    }

    pub(super) fn print(&mut self, record: Record, stdout: &mut Stream) {
        warn_of_fault(&record);
        stdout.write(std::mem::replace(&mut self.separator, Format::separator(self.format)));
        match (self.format, self.format.and_then(Format::syntax)) {
            (_, Some(syntax)) => stdout.write(syntax.render(&record.into_json())),
            (Some(Format::Name), _) => stdout.line(&Line::of(Tone::Plain, record.workflow.name())),
            (Some(Format::Short), _) => stdout.lines(fields(&record)),
            _ => {
                let tree = Tree::of(&record.workflow);
                let shown = self.shown(&record.workflow, &tree);
                stdout.lines(fields(&record));
                stdout.lines(steps(&record.workflow, &tree, &shown, self.format == Some(Format::Wide)));
            }
        }
    }

    /// For each place of the tree, whether its node is asked for or contains one that is.
    fn shown(&self, workflow: &Workflow, tree: &Tree) -> Vec<bool> {
        let mut shown = vec![false; tree.entries().len()];
        for (place, entry) in tree.entries().iter().enumerate().rev() {
            let whole = workflow.status.nodes.get(&entry.node.id).unwrap_or(&entry.node);
            shown[place] |= self.phase.is_none_or(|phase| phase == whole.phase)
                && self.nodes.matches(|name| nodes::field(whole, name));
            if let Some(parent) = entry.parent {
                shown[parent] |= shown[place];
            }
        }
        shown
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
    let spec = status.stored_workflow_template_spec.as_deref().unwrap_or(&workflow.spec);
    let mut lines = vec![field("Name").plain(workflow.name()), field("Namespace").plain(workflow.namespace())];
    lines.extend(
        (!spec.service_account_name.is_empty()).then(|| field("ServiceAccount").plain(&spec.service_account_name)),
    );
    lines.push(field("Status").then(phase::status(workflow, *liveness)));
    lines.extend(optional.into_iter().filter_map(|(name, value)| Some(field(name).plain(value?))));
    let remarks = status.conditions.iter().filter(|condition| !condition.message.is_empty());
    lines.extend(section("Conditions", remarks.map(|it| (&it.type_, it.message.clone())).collect()));
    lines.extend(section("Parameters", values(&spec.arguments.parameters)));
    if let Some(outputs) = &status.outputs {
        lines.extend(section("Output Parameters", values(&outputs.parameters)));
        let keys = outputs.artifacts.iter().map(|one| (&one.name, one.location.key().unwrap_or_default().into_owned()));
        lines.extend(section("Output Artifacts", keys.collect()));
    }
    lines
}

pub(super) fn field(name: &str) -> Line {
    Line::of(Tone::Faint, format!("{name}:")).padded(FIELD_WIDTH).plain(" ")
}

fn values(parameters: &[Parameter]) -> Vec<(&String, String)> {
    parameters.iter().filter_map(|parameter| Some((&parameter.name, parameter.value.clone()?))).collect()
}

pub(super) fn section(heading: &str, entries: Vec<(&String, String)>) -> impl Iterator<Item = Line> {
    let heading = (!entries.is_empty()).then(|| field(heading).trimmed());
    heading.into_iter().chain(entries.into_iter().map(|(name, value)| field(&format!("  {name}")).plain(value)))
}

fn steps(workflow: &Workflow, tree: &Tree, shown: &[bool], wide: bool) -> Vec<Line> {
    if !shown.contains(&true) {
        return Vec::new();
    }
    let more = ["PROGRESS", "ARTIFACTS"].into_iter().filter(|_| wide);
    let header = ["STEP", "TEMPLATE", "PODNAME", "DURATION"].into_iter().chain(more).chain(["MESSAGE"]);
    let mut cells = vec![header.map(|name| Line::of(Tone::Strong, name)).collect()];
    for row in rows::layout(tree, |place| shown[place]) {
        let Content::Node(place) = row.content else { continue };
        let step = Line::of(Tone::Faint, row.branch).then(rows::title(tree, place, phase::RUNNING).cut(MAX_STEP_WIDTH));
        let facts = facts(workflow, tree, place, wide).into_iter().map(|fact| Line::of(Tone::Plain, fact));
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
