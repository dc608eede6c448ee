//! `tiphys sync`: the limits of semaphores.

use clap::{Args, Subcommand, ValueEnum};
use tiphys_operations::Caller;
use tiphys_operations::limits::{Home, LimitName, Limits};

use super::target::InCluster;
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Tone};

#[derive(Debug, Subcommand)]
pub(crate) enum Verb {
    /// Set a limit that does not exist yet
    Create(Sizing),
    /// Show a limit
    Get(Named),
    /// Change a limit; workflows that wait see it within seconds
    Update(Sizing),
    /// Remove a limit
    Delete(Named),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Type {
    Configmap,
    Database,
}

#[derive(Debug, Args)]
pub(crate) struct Named {
    /// The semaphore's key
    key: String,
    /// Where the limit is kept
    #[arg(long = "type", value_name = "TYPE", ignore_case = true)]
    type_: Type,
    /// The ConfigMap, for --type configmap
    #[arg(long, value_name = "NAME")]
    cm_name: Option<String>,
    #[command(flatten)]
    cluster: InCluster,
}

#[derive(Debug, Args)]
pub(crate) struct Sizing {
    /// How many may hold the semaphore at once; 0 lets none
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(0..))]
    limit: i32,
    #[command(flatten)]
    named: Named,
}

impl Verb {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let (Self::Create(Sizing { named, .. })
        | Self::Update(Sizing { named, .. })
        | Self::Get(named)
        | Self::Delete(named)) = &self;
        let home = match (named.type_, named.cm_name.clone()) {
            (Type::Configmap, Some(name)) => Home::ConfigMap(name),
            (Type::Database, None) => Home::Database,
            _ => return Err(Failure::Usage("--cm-name goes with --type configmap, and only with that")),
        };
        let cluster = named.cluster.open().await?;
        let name = LimitName { namespace: cluster.namespace().to_owned(), home, key: named.key.clone() };
        let limits = Limits::new(cluster.clone(), Caller::unbound(Some(cluster)));
        let (done, limit) = match self {
            Self::Create(Sizing { limit, .. }) => {
                limits.create(&name, limit).await.map(|()| (Some("created"), Some(limit)))?
            }
            Self::Update(Sizing { limit, .. }) => {
                limits.update(&name, limit).await.map(|()| (Some("updated"), Some(limit)))?
            }
            Self::Get(_) => (None, Some(limits.get(&name).await?)),
            Self::Delete(_) => limits.delete(&name).await.map(|()| (Some("deleted"), None))?,
        };
        let lines = done.map(|done| format!("Sync limit {done}")).into_iter();
        let lines = lines.chain(limit.into_iter().flat_map(|limit| describe(&name, limit)));
        let mut stdout = Stream::stdout();
        stdout.lines(lines.map(|line| Line::of(Tone::Plain, line)));
        stdout.finish().map(|()| Verdict::Success)
    }
}

fn describe(LimitName { namespace, home, key }: &LimitName, limit: i32) -> Vec<String> {
    let mut lines = vec![format!("Key: {key}")];
    match home {
        Home::ConfigMap(name) => lines.extend(["Type: configmap".to_owned(), format!("ConfigMap Name: {name}")]),
        Home::Database => lines.push("Type: database".to_owned()),
    }
    lines.extend([format!("Namespace: {namespace}"), format!("Limit: {limit}")]);
    lines
}
