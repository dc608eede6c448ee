//! `tiphys doctor`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use tiphys_api::cd::names::DEFAULT_NAMESPACE;
use tiphys_cluster::driver::read_health_scripts;
use tiphys_operations::Error;
use tiphys_operations::cluster::Connection;
use tiphys_operations::doctor::{self, Finding, Gravity, Program, Report};

use super::target::{self, Kubeconfig};
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Syntax, Tone};

#[derive(Debug, clap::Args)]
pub(crate) struct Doctor {
    /// The controllers that are to be switched
    #[arg(long, value_delimiter = ',', value_name = "NAMES", default_value = "workflows,apps,appsets")]
    only: Vec<Part>,
    /// The namespace of Argo's workflow controller
    #[arg(short, long, default_value = "argo", value_parser = target::namespace)]
    namespace: String,
    /// The ConfigMap that holds its config [default: the one that it reads]
    #[arg(long, value_name = "NAME")]
    configmap: Option<String>,
    /// Look only at the workflows, templates and schedules of --namespace
    #[arg(long)]
    namespaced: bool,
    /// The namespace of Argo CD
    #[arg(long, env = "ARGOCD_NAMESPACE", value_name = "NAMESPACE", default_value = DEFAULT_NAMESPACE, value_parser = target::namespace)]
    argocd_namespace: String,
    /// The folder of health scripts that the controller will get
    #[arg(long, env = "TIPHYS_HEALTH_SCRIPTS", value_name = "FOLDER")]
    health_scripts: Option<PathBuf>,
    /// Reach the apps' cluster of this name or address through a context of the kubeconfig, and not by its Secret
    #[arg(long, value_name = "CLUSTER=CONTEXT", value_parser = destination)]
    dest_context: Vec<(String, String)>,
    /// How to print the findings
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    kubeconfig: Kubeconfig,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Part {
    Workflows,
    Apps,
    Appsets,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

impl Doctor {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let scripts = self.health_scripts.as_deref().map(read_health_scripts).transpose();
        let health_scripts = scripts.map_err(Failure::trying_to("read the health scripts"))?.unwrap_or_default();
        let mut destinations = BTreeMap::new();
        for (cluster, context) in self.dest_context {
            let connection = Connection { context: Some(context), ..self.kubeconfig.connection() };
            destinations.insert(cluster, connection.open().await.map_err(Error::from)?);
        }
        let program = |part: &Part| match part {
            Part::Workflows => Program::Workflows,
            Part::Apps => Program::Apps,
            Part::Appsets => Program::Sets,
        };
        let doctor = doctor::Doctor {
            cluster: self.kubeconfig.connection().open().await.map_err(Error::from)?,
            programs: self.only.iter().map(program).collect(),
            namespace: self.namespace,
            config_map: self.configmap,
            is_namespaced: self.namespaced,
            argocd_namespace: self.argocd_namespace,
            health_scripts,
            destinations,
        };
        let report = doctor.examine().await?;
        let mut stdout = Stream::stdout();
        match self.output {
            Format::Text => stdout.lines(to_text(&report)),
            Format::Json => stdout.write(Syntax::Json.render(&to_json(&report))),
        }
        stdout.finish().map(|()| if report.is_clean() { Verdict::Success } else { Verdict::Failed })
    }
}

fn destination(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(cluster, context)| !cluster.is_empty() && !context.is_empty());
    let (cluster, context) = parts.ok_or("expected a cluster's name or address, '=' and a context")?;
    Ok((cluster.trim_end_matches('/').to_owned(), context.to_owned()))
}

fn tone(gravity: Gravity) -> Tone {
    match gravity {
        Gravity::Unsupported => Tone::Bad,
        Gravity::Different | Gravity::Unchecked => Tone::Warning,
        Gravity::Note => Tone::Faint,
    }
}

fn to_text(report: &Report) -> Vec<Line> {
    let width = Gravity::ALL.iter().map(|gravity| gravity.as_str().len()).max().unwrap_or_default();
    let (mut lines, findings) = (Vec::new(), Vec::from_iter(&report.findings));
    for group in findings.chunk_by(|one, other| one.subject == other.subject) {
        lines.push(Line::of(Tone::Strong, group[0].subject.to_string()));
        for Finding { gravity, field, message, .. } in group {
            let label = Line::of(tone(*gravity), format!("  {:width$}  ", gravity.as_str()));
            lines.push(if field.is_empty() { label } else { label.faint(format!("{field}: ")) }.plain(message));
        }
        lines.push(Line::default());
    }
    let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let kinds = report.checked.iter().filter(|(_, count)| **count > 0).map(|(kind, count)| counted(*count, kind));
    let kinds = kinds.reduce(|all, one| format!("{all}, {one}")).unwrap_or_else(|| "nothing".to_owned());
    let compared = Some(report.compared_apps).filter(|count| *count > 0);
    let compared =
        compared.map(|count| format!("; rendered and compared {}", counted(count, "app"))).unwrap_or_default();
    lines.push(Line::of(Tone::Plain, format!("Read {kinds}{compared}")));
    let tally = [Gravity::Unsupported, Gravity::Different, Gravity::Unchecked]
        .map(|it| format!("{} {}", report.count(it), it.as_str()));
    lines.push(if report.is_clean() {
        Line::of(Tone::Good, "Found nothing in the way of a switch")
    } else {
        Line::of(Tone::Warning, format!("Found {}", tally.join(", ")))
    });
    lines
}

fn to_json(report: &Report) -> Value {
    let filled = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let finding = |Finding { subject, gravity, field, message }: &Finding| {
        json!({
            "severity": gravity.as_str(),
            "kind": subject.kind,
            "namespace": filled(&subject.namespace),
            "name": filled(&subject.name),
            "field": filled(field),
            "message": message,
        })
    };
    let counts: BTreeMap<_, _> = Gravity::ALL.into_iter().map(|it| (it.as_str(), report.count(it))).collect();
    json!({
        "read": report.checked,
        "comparedApps": report.compared_apps,
        "counts": counts,
        "findings": report.findings.iter().map(finding).collect::<Value>(),
    })
}
