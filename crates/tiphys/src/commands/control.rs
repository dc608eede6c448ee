//! `tiphys suspend`, `resume`, `stop`, `terminate` and `node set`.

use clap::{Args, Subcommand};
use tiphys_api::workflow::{NodePhase, ShutdownStrategy};
use tiphys_operations::workflows::{Edit, Key};
use tiphys_operations::{Filter, Selector};

use super::filters::Filters;
use super::flags::{name_and_value, node_selector};
use super::get::node_phase;
use super::target::{Target, find_all};
use super::{act_on_each, choose};
use crate::exit::{Failure, Verdict};

#[derive(Debug, Args)]
pub(crate) struct Named {
    /// A workflow's name, or @latest
    #[arg(value_name = "WORKFLOW", required = true)]
    names: Vec<String>,
    #[command(flatten)]
    target: Target,
}

impl Named {
    pub(crate) async fn suspend(self) -> Result<Verdict, Failure> {
        self.edit(Edit::Suspend, "suspended").await
    }

    async fn edit(self, edit: Edit, done: &str) -> Result<Verdict, Failure> {
        let workflows = self.target.open().await?;
        let action =
            async |key: Key| workflows.edit(&key, &edit).await.map(|()| format!("workflow {} {done}", key.name));
        act_on_each(find_all(&workflows, &self.names).await?, action).await
    }
}

#[derive(Debug, Args)]
pub(crate) struct Resume {
    /// Supply an output that a suspended step asks for
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    parameter: Vec<(String, String)>,
    /// Resume only these steps, as in displayName=approve
    #[arg(long, value_name = "SELECTOR", value_parser = node_selector)]
    node_field_selector: Option<Selector>,
    #[command(flatten)]
    named: Named,
}

impl Resume {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let (nodes, answers) = (self.node_field_selector.unwrap_or_default(), self.parameter.into_iter().collect());
        self.named.edit(Edit::Resume { nodes, answers }, "resumed").await
    }
}

#[derive(Debug, Subcommand)]
pub(crate) enum Node {
    /// Supply the outputs of suspended steps, give them a message, or end them
    Set {
        /// The steps, as in displayName=approve
        #[arg(long, value_name = "SELECTOR", value_parser = node_selector)]
        node_field_selector: Option<Selector>,
        /// End them as Succeeded, Failed or Error
        #[arg(long, value_parser = node_phase)]
        phase: Option<NodePhase>,
        /// Their new message
        #[arg(short, long)]
        message: Option<String>,
        /// Supply an output that they ask for
        #[arg(short = 'p', long, value_name = "NAME=VALUE", value_parser = name_and_value)]
        output_parameter: Vec<(String, String)>,
        #[command(flatten)]
        named: Named,
    },
}

impl Node {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let Self::Set { node_field_selector, phase, message, output_parameter, named } = self;
        let (nodes, message) = (node_field_selector.unwrap_or_default(), message.unwrap_or_default());
        let outputs = output_parameter.into_iter().collect();
        named.edit(Edit::SetNodes { nodes, phase, message, outputs }, "values set").await
    }
}

#[derive(Debug, Args)]
pub(crate) struct Stop {
    /// Only fail these suspended steps, as in displayName=approve
    #[arg(long, value_name = "SELECTOR", value_parser = node_selector)]
    node_field_selector: Option<Selector>,
    /// The message that those steps fail with
    #[arg(long, requires = "node_field_selector")]
    message: Option<String>,
    #[command(flatten)]
    shutdown: Shutdown,
}

impl Stop {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let edit = match self.node_field_selector.filter(|nodes| !nodes.is_empty()) {
            Some(nodes) => Edit::Reject { nodes, message: self.message.unwrap_or_default() },
            None => Edit::ShutDown(ShutdownStrategy::Stop),
        };
        self.shutdown.edit(edit, "stopped").await
    }
}

#[derive(Debug, Args)]
pub(crate) struct Shutdown {
    /// A workflow's name, or @latest
    #[arg(value_name = "WORKFLOW", conflicts_with = "Filters")]
    names: Vec<String>,
    /// Only say which workflows would be ended
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    filters: Filters,
}

impl Shutdown {
    pub(crate) async fn terminate(self) -> Result<Verdict, Failure> {
        self.edit(Edit::ShutDown(ShutdownStrategy::Terminate), "terminated").await
    }

    async fn edit(self, edit: Edit, done: &str) -> Result<Verdict, Failure> {
        if self.names.is_empty() && !self.filters.narrow() {
            return Err(Failure::Usage("name the workflows to end, or give a filter such as -l team=data"));
        }
        let filter = self.filters.to_filter();
        if filter.completed == Some(true) {
            return Err(Failure::Usage("a workflow that has completed cannot be ended"));
        }
        let workflows = self.target.open().await?;
        let chosen = choose(&workflows, &self.names, &Filter { completed: Some(false), ..filter }).await?;
        act_on_each(chosen, async |key: Key| {
            if self.dry_run {
                return Ok(format!("workflow {} {done} (dry-run)", key.name));
            }
            workflows.edit(&key, &edit).await.map(|()| format!("workflow {} {done}", key.name))
        })
        .await
    }
}
