//! `tiphys resume`, `stop` and `terminate`, which act on a run from another shell.

use clap::Args;
use tiphys_api::workflow::ShutdownStrategy;
use tiphys_operations::Selector;

use super::act_on_each;
use super::flags::{Backend, name_and_value};
use crate::exit::{Failure, Verdict};

#[derive(Debug, Args)]
pub(crate) struct Resume {
    /// A workflow's name, or @latest
    #[arg(value_name = "WORKFLOW", required = true)]
    names: Vec<String>,
    #[command(flatten)]
    backend: Backend,
    /// Supply an output that a suspended step asks for
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    parameter: Vec<(String, String)>,
    /// Resume only these steps, as in displayName=approve
    #[arg(long, value_name = "SELECTOR")]
    node_field_selector: Option<Selector>,
}

impl Resume {
    pub(crate) fn execute(self) -> Result<Verdict, Failure> {
        let runs = self.backend.open()?;
        let (nodes, answers) = (self.node_field_selector.unwrap_or_default(), self.parameter.into_iter().collect());
        let chosen = self.backend.find_all(&runs, &self.names);
        act_on_each(chosen, |run| format!("workflow {} resumed", run.name), |run| runs.resume(run, &nodes, &answers))
    }
}

#[derive(Debug, Args)]
pub(crate) struct Shutdown {
    /// A workflow's name, or @latest
    #[arg(value_name = "WORKFLOW", required = true)]
    names: Vec<String>,
    #[command(flatten)]
    backend: Backend,
}

impl Shutdown {
    pub(crate) fn execute(self, strategy: ShutdownStrategy) -> Result<Verdict, Failure> {
        let runs = self.backend.open()?;
        let done = match strategy {
            ShutdownStrategy::Stop => "stopped",
            ShutdownStrategy::Terminate => "terminated",
        };
        let chosen = self.backend.find_all(&runs, &self.names);
        act_on_each(chosen, |run| format!("workflow {} {done}", run.name), |run| runs.shut_down(run, strategy))
    }
}
