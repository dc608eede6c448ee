//! `tiphys install`.

use clap::builder::NonEmptyStringValueParser;
use tiphys_operations::install::{Change, Controller, Installation, Progress, Scope};

use super::target::{self, Kubeconfig};
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Syntax, Tone};

#[derive(Debug, clap::Args)]
pub(crate) struct Install {
    /// Install the CustomResourceDefinitions, and no controller
    #[arg(long)]
    crds_only: bool,
    /// Print the manifests, and touch no cluster
    #[arg(long)]
    print: bool,
    /// The image of the controller and the executor
    #[arg(long, default_value = "localhost/tiphys:dev", value_parser = NonEmptyStringValueParser::new())]
    image: String,
    /// Where the controller runs and reads workflow-controller-configmap
    #[arg(short, long, default_value = "argo", value_parser = target::namespace)]
    namespace: String,
    /// Run the workflows of that namespace only
    #[arg(long)]
    namespaced: bool,
    #[command(flatten)]
    kubeconfig: Kubeconfig,
}

impl Install {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let scope = if self.namespaced { Scope::OwnNamespace } else { Scope::Cluster };
        let controller = Controller { namespace: self.namespace, image: self.image, scope };
        let installation = Installation { controller: (!self.crds_only).then_some(controller) };
        let mut stdout = Stream::stdout();
        if self.print {
            let documents = installation.manifests().into_iter().map(|manifest| Syntax::Yaml.render(&manifest));
            stdout.write(documents.collect::<Vec<_>>().join("---\n"));
        } else {
            let cluster = self.kubeconfig.connection().open().await.map_err(tiphys_operations::Error::from)?;
            let applied = installation.apply(cluster.client(), |progress| show(progress, &mut stdout)).await;
            applied.map_err(tiphys_operations::Error::from)?;
        }
        stdout.finish().map(|()| Verdict::Success)
    }
}

fn show(progress: Progress, stdout: &mut Stream) {
    match progress {
        Progress::Object { object, change } => {
            stdout.line(&Line::of(Tone::Plain, format!("{object} {}", describe(change))));
            stdout.flush();
        }
        Progress::ArgoIsRunning { pod } => Stream::stderr().line(&Line::of(Tone::Warning, "warning: ").plain(format!(
            "Argo's controller is running here ({pod}): scale it to 0, or give the two different instanceIDs"
        ))),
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
