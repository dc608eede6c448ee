//! `tiphys preview`.

mod markdown;
mod text;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use tiphys_operations::preview::{self, Action, Entry, Gap, Kind, ObjectChange, Report, Request, When};

use crate::commands::flags::Switch;
use crate::commands::target::namespace;
use crate::commands::warn;
use crate::exit::{Failure, Verdict};
use crate::print::{Stream, Syntax};

const SHORT_COMMIT: usize = 7;

#[derive(Debug, Args)]
pub(crate) struct Preview {
    /// Files or folders of the Applications and ApplicationSets to start from; - reads standard input
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// The commit to compare the working tree with [default: where HEAD left the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// A branch that the change will reach [default: the base's, or else the default branch and the current one]
    #[arg(long, value_name = "NAME")]
    branch: Vec<String>,
    /// A repository URL that means this checkout, as its remotes and its folder do
    #[arg(long, value_name = "URL")]
    repo: Vec<String>,
    /// A file or folder of cluster Secrets, repository Secrets, argocd-cm and projects
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
    #[arg(short, long, value_name = "FORMAT", default_value = "diff")]
    output: Output,
    /// List the changes without their diffs
    #[arg(long)]
    summary: bool,
    /// The most bytes of Markdown. The default fits a comment on GitHub
    #[arg(long, value_name = "BYTES", default_value_t = 65_000, value_parser = clap::value_parser!(u32).range(2_000..))]
    max_size: u32,
    /// Fail if there is a difference [default: true]
    #[arg(long, switch())]
    exit_code: Option<bool>,
    /// Exit with 2 if anything in the working tree could not be evaluated
    #[arg(long)]
    strict: bool,
    /// The version of Kubernetes that charts see [default: Helm's own]
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// More APIs that charts see, such as monitoring.coreos.com/v1
    #[arg(long, value_name = "API", value_delimiter = ',')]
    api_versions: Vec<String>,
    /// The control plane's namespace [default: that of the files if they have just one, or argocd]
    #[arg(long, env = "ARGOCD_NAMESPACE", hide_env_values = true, value_name = "NAME", value_parser = namespace)]
    argocd_namespace: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Output {
    #[value(alias = "text")]
    Diff,
    #[value(alias = "md")]
    Markdown,
    Json,
}

impl Preview {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let request = Request {
            paths: self.paths,
            with: self.with,
            base: self.base,
            branches: self.branch,
            repositories: self.repo,
            control_namespace: self.argocd_namespace,
            kube_version: self.kube_version.unwrap_or_default(),
            api_versions: self.api_versions,
        };
        let report = preview::preview(&request).await?;
        report.warnings.iter().for_each(warn);
        let mut stdout = Stream::stdout();
        match self.output {
            Output::Diff => stdout.lines(text::lines(&report, !self.summary)),
            Output::Markdown => stdout.write(markdown::page(&report, !self.summary, self.max_size as usize)),
            Output::Json => stdout.write(Syntax::Json.render(&report.to_json())),
        }
        stdout.finish()?;
        Ok(if self.strict && report.gaps.iter().any(|gap| gap.when != When::Base) {
            Verdict::Refused
        } else if report.has_differences() && self.exit_code != Some(false) {
            Verdict::Failed
        } else {
            Verdict::Success
        })
    }
}

/// The whole report in a few sentences, with none of the user's text.
fn summary(report: &Report) -> Vec<String> {
    let base = report.base.get(..SHORT_COMMIT).unwrap_or(&report.base);
    let objects = || report.entries.iter().flat_map(|entry| &entry.objects);
    let counts = [
        ("Sets", tally(report.of_kind(Kind::Set).map(|entry| entry.action))),
        ("Apps", tally(report.of_kind(Kind::App).map(|entry| entry.action))),
        ("Objects", tally(objects().map(|object| object.action))),
    ];
    let counts = counts.iter().filter(|(_, tally)| !tally.is_empty());
    let mut sentences = Vec::from_iter(counts.map(|(title, tally)| format!("{title}: {tally}.")));
    let waiting = objects().filter(|object| object.waits_for.is_some()).count();
    sentences.extend((waiting > 0).then(|| format!("Of those, waiting: {waiting}.")));
    sentences.push(match (report.entries.is_empty(), report.gaps.is_empty(), report.unchanged_apps) {
        (true, true, apps) => format!("No changes since {base}. Apps compared: {apps}."),
        (true, false, apps) => format!("No changes since {base} in what could be evaluated. Apps compared: {apps}."),
        (false, _, apps) => format!("Apps unchanged since {base}: {apps}."),
    });
    let broken = report.gaps.iter().filter(|gap| gap.when == When::WorkingTree).count();
    let new = if broken > 0 { format!(", new with this change: {broken}") } else { String::new() };
    sentences.extend((!report.gaps.is_empty()).then(|| format!("Not evaluated: {}{new}.", report.gaps.len())));
    sentences
}

/// As in `2 to create, 1 to prune`.
fn tally(actions: impl Iterator<Item = Action>) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    actions.for_each(|action| *counts.entry(action).or_default() += 1);
    let part = |(action, count): (&Action, &usize)| match action {
        Action::Keep => format!("{count} left behind"),
        _ => format!("{count} to {}", action.as_str()),
    };
    Vec::from_iter(counts.iter().map(part)).join(", ")
}

fn object_name(object: &ObjectChange) -> String {
    let key = &object.key;
    let slash = if key.namespace.is_empty() { "" } else { "/" };
    format!("{} {}{slash}{}", key.kind, key.namespace, key.name)
}

/// As in `from set web, to in-cluster/shop`.
fn whereabouts(entry: &Entry) -> String {
    let destination = entry.destination.as_ref().map(|(cluster, namespace)| match namespace.as_str() {
        "" => format!("to {cluster}"),
        _ => format!("to {cluster}/{namespace}"),
    });
    Vec::from_iter(entry.parent.iter().map(|parent| format!("from {parent}")).chain(destination)).join(", ")
}

/// What holds for all of an entry, so that its objects need not each say it.
fn common_wait(entry: &Entry) -> Option<&String> {
    let mut waits = entry.objects.iter().filter(|it| it.action != Action::Keep).map(|it| it.waits_for.as_ref());
    let shared = waits.next().flatten().filter(|first| waits.all(|wait| wait == Some(first)));
    entry.waits_for.as_ref().or(shared)
}

fn entry_remarks(entry: &Entry) -> Vec<String> {
    let whose = if entry.waits_for.is_some() { "waits" } else { "its objects wait" };
    common_wait(entry).map(|wait| format!("{whose} for {wait}")).into_iter().chain(entry.notes.clone()).collect()
}

fn object_remarks(entry: &Entry, object: &ObjectChange) -> String {
    let wait = object.waits_for.as_ref().filter(|wait| common_wait(entry) != Some(wait));
    Vec::from_iter(object.note.iter().cloned().chain(wait.map(|wait| format!("waits for {wait}")))).join("; ")
}

fn gap_side(gap: &Gap) -> &'static str {
    match gap.when {
        When::WorkingTree => "in the working tree",
        When::Both => "before and after",
        When::Base => "in the base",
    }
}
