//! `tiphys appset generate`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use tiphys_api::json::Json;
use tiphys_operations::apps::Files;
use tiphys_operations::sets::{ClusterNeed, Generator};
use tiphys_operations::{Error, cluster};

use super::{Output, Place};
use crate::commands::app::list::table;
use crate::commands::flags::Format;
use crate::commands::warn;
use crate::exit::{Failure, Verdict};
use crate::print::Stream;

/// How long to wait for a cluster that the generators can do without.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Args)]
pub(super) struct Generate {
    /// - reads standard input
    file: PathBuf,
    /// Print a table, or a list of whole Applications
    #[arg(short, long, value_name = "FORMAT", default_value = "wide")]
    output: Output,
    /// A file or folder of Secrets, ConfigMaps and projects, which win over the cluster's
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
    /// Ask no cluster, even if there is one
    #[arg(long, conflicts_with_all = ["kubeconfig", "context"])]
    no_cluster: bool,
}

impl Generate {
    pub(super) async fn execute(self, place: &Place) -> Result<Verdict, Failure> {
        let files = place.read(&self.file, Some(&self.with))?;
        let (generator, mut apps) = (self.generator(place, &files).await?, Vec::new());
        for set in &files.sets {
            let generated = generator.generate(set).await.map_err(Error::from)?;
            generated.warnings.iter().for_each(warn);
            apps.extend(generated.apps);
        }
        let mut stdout = Stream::stdout();
        match self.output.syntax() {
            Some(syntax) => stdout.write(syntax.render(&apps.iter().map(Json::to_json).collect())),
            None => stdout.lines(table(apps.iter(), Format::Wide)),
        }
        stdout.finish().map(|()| Verdict::Success)
    }

    async fn generator(&self, place: &Place, files: &Files) -> Result<Generator, Failure> {
        let alone = || Ok(Generator::without_cluster(place.plane.given_namespace(), files)?);
        let connected = async { Ok(Generator::new(&place.plane.open().await?, files).await?) };
        let need = ClusterNeed::of(&files.sets);
        if !self.no_cluster && place.plane.entrance()?.is_some() {
            return connected.await;
        } else if self.no_cluster || need == ClusterNeed::Nothing {
            return alone();
        } else if need == ClusterNeed::Objects && !files.configures() {
            return connected.await.map_err(|failure| match failure {
                Failure::Operation(Error::Cluster(cluster::Error::NoKubeconfig)) => Failure::Usage(
                    "these generators read clusters, Secrets or ConfigMaps, and no kubeconfig names a cluster\n\
                     Set KUBECONFIG, or give those objects in files with --with. With --no-cluster, the only cluster \
                     is in-cluster.",
                ),
                other => other,
            });
        }
        let cause = match tokio::time::timeout(PATIENCE, connected).await {
            Ok(Err(Failure::Operation(Error::Cluster(cluster::Error::NoKubeconfig)))) => return alone(),
            Ok(Err(Failure::Operation(Error::Cluster(error)))) => error.headline(),
            Ok(outcome) => return outcome,
            Err(_) => format!("the cluster did not answer within {PATIENCE:?}"),
        };
        warn(format!("{cause}; going on without its settings, credentials and clusters"));
        alone()
    }
}
