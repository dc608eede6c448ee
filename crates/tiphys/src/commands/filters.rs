//! The flags that choose workflows in bulk.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use tiphys_api::workflow::WorkflowPhase;
use tiphys_operations::{Filter, Selector};

use super::flags::time_ago;

#[derive(Debug, Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct Filters {
    /// Only names that begin with this
    #[arg(long)]
    prefix: Option<String>,
    /// Only these labels, as in team=data,env!=test
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// Only these values of metadata.name and metadata.namespace
    #[arg(long, value_name = "SELECTOR", value_parser = fields)]
    field_selector: Option<Selector>,
    /// Only these phases, separated by commas
    #[arg(long, value_name = "PHASE", value_delimiter = ',', ignore_case = true, value_parser = phase_parser())]
    status: Vec<WorkflowPhase>,
    /// Only workflows that have ended
    #[arg(long)]
    completed: bool,
    /// Only workflows that have not ended
    #[arg(long, conflicts_with = "completed")]
    running: bool,
    /// Only workflows that were resubmitted from another
    #[arg(long)]
    resubmitted: bool,
    /// Only workflows created within this time, as in 10m, 3h or 1d
    #[arg(long, value_name = "DURATION", value_parser = time_ago)]
    since: Option<Timestamp>,
    /// Only workflows that ended more than this time ago
    #[arg(long, value_name = "DURATION", value_parser = time_ago)]
    older: Option<Timestamp>,
}

impl Filters {
    /// Whether any flag narrows the choice. An empty value, as from an unset shell variable, does not.
    pub(super) fn narrow(&self) -> bool {
        self.to_filter() != Filter::default()
    }

    pub(super) fn to_filter(&self) -> Filter {
        Filter {
            name_prefix: self.prefix.clone().unwrap_or_default(),
            labels: self.selector.clone().unwrap_or_default(),
            fields: self.field_selector.clone().unwrap_or_default(),
            phases: self.status.clone(),
            completed: (self.completed || self.running).then_some(self.completed),
            only_resubmitted: self.resubmitted,
            created_after: self.since,
            finished_before: self.older,
        }
    }
}

/// A misspelt field after `!=` would match every workflow.
fn fields(text: &str) -> Result<Selector, String> {
    let selector = text.parse::<Selector>().map_err(|error| error.to_string())?;
    let unknown = selector.keys().find(|key| !Filter::FIELDS.contains(key)).map(str::to_owned);
    unknown.map_or(Ok(selector), |key| Err(format!("{key} is not one of {}", Filter::FIELDS.join(", "))))
}

fn phase_parser() -> impl TypedValueParser<Value = WorkflowPhase> {
    let named = || WorkflowPhase::ALL.iter().copied().filter(|phase| *phase != WorkflowPhase::Unknown);
    PossibleValuesParser::new(named().map(WorkflowPhase::as_str))
        .map(move |word| named().find(|phase| phase.as_str().eq_ignore_ascii_case(&word)).unwrap_or_default())
}
