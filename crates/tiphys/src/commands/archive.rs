//! `tiphys archive`.

use clap::{Args, Subcommand};
use futures_util::future::join_all;
use tiphys_operations::archive::{self, Imported, Wanted};
use tiphys_operations::workflows::{Key, Record, Workflows};
use tiphys_operations::{Error, Filter};

use super::filters::Filters;
use super::flags::Format;
use super::get::Printer;
use super::list::{self, Column};
use super::target::{InCluster, Target};
use super::{act_on_each, block_on, note, rerun, warn};
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Tone};

#[derive(Debug, Subcommand)]
pub(crate) enum Verb {
    /// List archived workflows, the latest to start first
    List(List),
    /// Show an archived workflow and its steps
    Get(Get),
    /// Delete workflows from the archive
    Delete(Chosen),
    /// List the keys of archived workflows' labels
    ListLabelKeys(Place),
    /// List the values that one label has
    ListLabelValues(LabelValues),
    /// Bring a failed workflow back, without repeating the steps that succeeded
    Retry(Again<rerun::Retry>),
    /// Start a copy of an archived workflow
    Resubmit(Again<rerun::Resubmit>),
    /// Copy the archive of Argo Workflows from PostgreSQL. It only reads there, and can be repeated
    Import(Import),
}

#[derive(Debug, Args)]
pub(crate) struct Place {
    #[command(flatten)]
    target: Target,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
}

/// What a word that names an archived workflow is taken for.
#[derive(Clone, Copy, Debug, Args)]
pub(crate) struct Naming {
    /// Take WORKFLOW for a name, even if it is some workflow's UID
    #[arg(long)]
    name: bool,
    /// Take WORKFLOW for a UID
    #[arg(long, conflicts_with = "name")]
    uid: bool,
}

#[derive(Debug, Args)]
pub(crate) struct Chosen {
    /// An archived workflow's name or UID
    #[arg(value_name = "WORKFLOW", required = true)]
    names: Vec<String>,
    #[command(flatten)]
    naming: Naming,
    #[command(flatten)]
    place: Place,
}

#[derive(Debug, Args)]
pub(crate) struct List {
    /// Print names, more columns, or what is listed as JSON or YAML
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Leave out the line of column names
    #[arg(long)]
    no_headers: bool,
    /// List no more than so many
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Taken for argo's sake: the archive is always read in chunks
    #[arg(long = "chunk-size", value_name = "N", hide = true)]
    _chunk_size: Option<u64>,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Debug, Args)]
pub(crate) struct Get {
    /// Print the name, the whole Workflow, more columns, or no steps
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    chosen: Chosen,
}

#[derive(Debug, Args)]
pub(crate) struct LabelValues {
    /// The label's key
    #[arg(short = 'l', long, value_name = "KEY")]
    selector: String,
    #[command(flatten)]
    place: Place,
}

#[derive(Debug, Args)]
pub(crate) struct Again<T: Args> {
    #[command(flatten)]
    naming: Naming,
    #[command(flatten)]
    verb: T,
}

#[derive(Debug, Args)]
pub(crate) struct Import {
    /// Argo's database, as postgres://USER@HOST/DATABASE with the password in $PGPASSWORD [default: the controller's]
    #[arg(long, value_name = "URL")]
    from: Option<String>,
    /// Argo's persistence.clusterName [default: the controller's]
    #[arg(long, value_name = "NAME")]
    from_cluster_name: Option<String>,
    #[command(flatten)]
    cluster: InCluster,
}

impl Verb {
    pub(crate) fn execute(self) -> Result<Verdict, Failure> {
        match self {
            Self::List(list) => block_on(list.execute()),
            Self::Get(get) => block_on(get.execute()),
            Self::Delete(chosen) => block_on(chosen.delete()),
            Self::ListLabelKeys(place) => block_on(place.print_labels(None)),
            Self::ListLabelValues(LabelValues { selector, place }) => block_on(place.print_labels(Some(&selector))),
            Self::Retry(Again { naming, verb }) => verb.execute(Some(naming)),
            Self::Resubmit(Again { naming, verb }) => verb.execute(Some(naming)),
            Self::Import(import) => block_on(import.execute()),
        }
    }
}

impl Naming {
    pub(super) fn read(self, word: &str) -> Wanted<'_> {
        match self {
            Self { name: true, .. } => Wanted::Name(word),
            Self { uid: true, .. } => Wanted::Uid(word),
            Self { .. } => Wanted::Either(word),
        }
    }

    /// The archived workflows that these words name or, with none, those that `filter` leaves.
    pub(super) async fn choose(
        self,
        workflows: &Workflows,
        words: &[String],
        filter: &Filter,
    ) -> Result<Vec<Result<Key, Error>>, Error> {
        let (archive, namespace) = (workflows.archive().await?, workflows.namespace());
        if !words.is_empty() {
            return Ok(join_all(words.iter().map(|word| archive.find(namespace, self.read(word)))).await);
        }
        let records = archive.records(namespace, filter, None).await?;
        if records.is_empty() {
            note("No workflows found");
        }
        Ok(records.iter().map(|record| Ok(Key::of(&record.workflow))).collect())
    }
}

pub(super) async fn read(workflows: &Workflows, key: &Key) -> Result<Record, Error> {
    workflows.archive().await?.get(Some(&key.namespace), Wanted::Uid(&key.uid)).await.map(archive::record)
}

impl Place {
    /// With the namespace, unless all are meant.
    async fn open(&self) -> Result<(archive::Archive, Option<String>), Failure> {
        let workflows = self.target.open().await?.in_every_namespace_if(self.all_namespaces);
        Ok((workflows.archive().await?, workflows.namespace().map(str::to_owned)))
    }

    /// The keys or, given one, its values.
    async fn print_labels(&self, key: Option<&str>) -> Result<Verdict, Failure> {
        let (archive, namespace) = self.open().await?;
        let found = match key {
            Some(key) => archive.label_values(namespace.as_deref(), key).await?,
            None => archive.label_keys(namespace.as_deref()).await?,
        };
        let mut stdout = Stream::stdout();
        stdout.lines(found.iter().map(|text| Line::of(Tone::Plain, text)));
        stdout.finish().map(|()| Verdict::Success)
    }
}

impl List {
    async fn execute(self) -> Result<Verdict, Failure> {
        let (archive, namespace) = self.place.open().await?;
        let records = archive.records(namespace.as_deref(), &self.filters.to_filter(), self.limit).await?;
        let uid: Column =
            ("UID", |Record { workflow, .. }| list::plain(workflow.metadata.uid.as_deref().unwrap_or("")));
        let mut columns = list::columns(&records, self.place.all_namespaces, self.output);
        // A list has no nodes to count.
        columns.retain(|(name, _)| *name != list::POD_COUNTS);
        columns.push(uid);
        list::print(records, &columns, self.output, self.no_headers)
    }
}

impl Get {
    async fn execute(self) -> Result<Verdict, Failure> {
        let Chosen { names, naming, place } = self.chosen;
        let (archive, namespace) = place.open().await?;
        let (mut printer, mut stdout) = (Printer::new(self.output), Stream::stdout());
        for name in &names {
            printer.print(archive::record(archive.get(namespace.as_deref(), naming.read(name)).await?), &mut stdout);
            stdout.flush();
        }
        stdout.finish().map(|()| Verdict::Success)
    }
}

impl Chosen {
    async fn delete(self) -> Result<Verdict, Failure> {
        let (archive, namespace) = self.place.open().await?;
        act_on_each(self.names.iter().map(Ok).collect(), async |name: &String| {
            let key = archive.find(namespace.as_deref(), self.naming.read(name)).await?;
            archive.delete(Some(&key.namespace), &key.uid).await.map(|()| format!("Archived workflow '{name}' deleted"))
        })
        .await
    }
}

impl Import {
    async fn execute(self) -> Result<Verdict, Failure> {
        let archive = archive::Archive::in_cluster(&self.cluster.open().await?).await?;
        let tally = |Imported { added, present, .. }: &Imported| format!("{added} imported, {present} there already");
        let (from, cluster_name) = (self.from.as_deref(), self.from_cluster_name.as_deref());
        let imported = archive.import(from, cluster_name, |so_far| note(&format!("{} so far", tally(so_far)))).await?;
        imported.unreadable.iter().for_each(|(uid, why)| warn(format!("{uid} is not imported: {why}")));
        let mut stdout = Stream::stdout();
        stdout.line(&Line::of(Tone::Plain, tally(&imported)));
        stdout.finish().map(|()| if imported.unreadable.is_empty() { Verdict::Success } else { Verdict::Failed })
    }
}
