//! `tiphys install`.

use std::fs;
use std::path::{Path, PathBuf};

use clap::builder::NonEmptyStringValueParser;
use tiphys_api::cd::names::DEFAULT_NAMESPACE;
use tiphys_cluster::twin::DEFAULT_CONFIG_MAP;
use tiphys_operations::install::{Change, Controller, Half, Installation, Progress, Scope, chart};

use super::target::{self, Kubeconfig};
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Syntax, Tone};

#[derive(Debug, clap::Args)]
pub(crate) struct Install {
    /// The halves to install. That of apps gets every right in the cluster, unless --namespaced is given
    #[arg(long, value_delimiter = ',', value_name = "NAMES", default_value = "workflows,apps")]
    only: Vec<Part>,
    /// Install the CustomResourceDefinitions, and no controller
    #[arg(long)]
    crds_only: bool,
    /// Install the controllers, and no server
    #[arg(long)]
    no_server: bool,
    /// Print the manifests, and touch no cluster
    #[arg(long)]
    print: bool,
    /// Write a Helm chart into this new folder, and touch no cluster. The other choices are its values
    #[arg(long, value_name = "FOLDER")]
    #[arg(conflicts_with_all = ["only", "crds_only", "no_server", "print", "namespace", "configmap", "argocd_namespace", "namespaced"])]
    chart: Option<PathBuf>,
    /// The image of the controllers, the server and the executor
    #[arg(long, default_value = "localhost/tiphys:dev", value_parser = NonEmptyStringValueParser::new())]
    image: String,
    /// Where the controller of workflows runs
    #[arg(short, long, default_value = "argo", value_parser = target::namespace)]
    namespace: String,
    /// The ConfigMap there that holds its config
    #[arg(long, value_name = "NAME", default_value = DEFAULT_CONFIG_MAP, value_parser = NonEmptyStringValueParser::new())]
    configmap: String,
    /// Where the controller of apps runs and reads argocd-cm
    #[arg(long, value_name = "NAMESPACE", default_value = DEFAULT_NAMESPACE, value_parser = target::namespace)]
    argocd_namespace: String,
    /// Give each controller rights in its own namespace only
    #[arg(long)]
    namespaced: bool,
    #[command(flatten)]
    kubeconfig: Kubeconfig,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    Workflows,
    Apps,
}

impl Install {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        if let Some(folder) = &self.chart {
            return write_chart(folder, &self.image).map(|()| Verdict::Success);
        }
        let scope = if self.namespaced { Scope::OwnNamespace } else { Scope::Cluster };
        let halves =
            [(Part::Workflows, Half::Workflows, &self.namespace), (Part::Apps, Half::Apps, &self.argocd_namespace)];
        let chosen = halves.into_iter().filter(|(part, ..)| self.only.contains(part));
        let controllers = chosen.map(|(_, half, namespace)| Controller {
            half,
            namespace: namespace.clone(),
            config_map: self.configmap.clone(),
            image: self.image.clone(),
            scope,
        });
        let mut installation =
            Installation { controllers: controllers.collect(), crds_only: self.crds_only, has_server: !self.no_server };
        let mut stdout = Stream::stdout();
        if self.print {
            let documents = installation.manifests().into_iter().map(|manifest| Syntax::Yaml.render(&manifest));
            stdout.write(documents.collect::<Vec<_>>().join("---\n"));
        } else {
            let cluster = self.kubeconfig.connection().open().await.map_err(tiphys_operations::Error::from)?;
            if installation.would_split_a_server(&cluster, &self.argocd_namespace).await {
                installation.has_server = false;
                super::warn(
                    "the server is left as it is, since it serves the other half too: install both to change its image, \
                     --configmap or --namespaced",
                );
            }
            let applied = installation.apply(&cluster, |progress| show(progress, &mut stdout)).await;
            applied.map_err(tiphys_operations::Error::from)?;
        }
        stdout.finish().map(|()| Verdict::Success)
    }
}

fn write_chart(folder: &Path, image: &str) -> Result<(), Failure> {
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Failure::Invalid(format!("{} is not empty: name a new folder for the chart", folder.display())));
    }
    chart::files(image).into_iter().try_for_each(|(path, text)| {
        let path = folder.join(path);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, text));
        written.map_err(Failure::trying_to(format!("write {}", path.display())))
    })
}

pub(super) fn show(progress: Progress, stdout: &mut Stream) {
    match progress {
        Progress::Object { object, change } => {
            stdout.line(&Line::of(Tone::Plain, format!("{object} {}", describe(change))));
            stdout.flush();
        }
        Progress::ArgoIsRunning { program, remedy } => super::warn(format!(
            "Argo's controller is running here ({program}), and ours does no work on the same resources until: {remedy}"
        )),
    }
}

fn describe(change: Change) -> &'static str {
    match change {
        Change::Created => "created",
        Change::Configured => "configured",
        Change::Unchanged => "unchanged",
        Change::Deleted => "deleted",
        Change::Kept => "kept, since Tiphys did not install it",
    }
}
