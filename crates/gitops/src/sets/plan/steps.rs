//! The steps of a RollingSync, and which app is in which.

use tiphys_api::cd::{Application, ApplicationMatchExpression, ApplicationSet, ApplicationSetRolloutStep};
use tiphys_api::k8s::IntOrString;

use crate::settings::SetSettings;

pub(super) struct Steps {
    steps: Vec<(Vec<ApplicationMatchExpression>, Width)>,
    pub(super) deletes_in_reverse: bool,
}

/// How many of a step's apps may be updating at once.
#[derive(Clone, Copy)]
enum Width {
    Count(usize),
    Percent(usize),
}

impl Steps {
    /// `None` if the set's apps are updated all at once.
    pub(super) fn of(set: &ApplicationSet, settings: &SetSettings) -> Result<Option<Self>, String> {
        let Some(strategy) = set.spec.strategy.as_ref().filter(|_| settings.enables_rolling_sync) else {
            return Ok(None);
        };
        let given = match (strategy.type_.as_str(), &strategy.rolling_sync) {
            ("RollingSync", Some(rolling)) if !rolling.steps.is_empty() => &rolling.steps,
            ("" | "AllAtOnce" | "RollingSync", _) => return Ok(None),
            (other, _) => return Err(format!("spec.strategy.type: {other:?} is not AllAtOnce or RollingSync")),
        };
        let read = |(at, step)| read(step).map_err(|why| format!("spec.strategy.rollingSync.steps[{at}].{why}"));
        let steps = given.iter().enumerate().map(read).collect::<Result<_, _>>()?;
        Ok(Some(Self { steps, deletes_in_reverse: strategy.deletion_order.eq_ignore_ascii_case("Reverse") }))
    }

    pub(super) fn len(&self) -> usize {
        self.steps.len()
    }

    /// The first that selects it.
    pub(super) fn of_app(&self, app: &Application) -> Option<usize> {
        let holds = |expression: &ApplicationMatchExpression| {
            let label = app.metadata.labels.as_ref().and_then(|labels| labels.get(&expression.key));
            label.is_some_and(|value| expression.values.contains(value)) == (expression.operator == "In")
        };
        self.steps.iter().position(|(expressions, _)| expressions.iter().all(holds))
    }

    /// A percentage rounds down, but not to nothing.
    pub(super) fn width(&self, step: usize, apps: usize) -> usize {
        match self.steps[step].1 {
            Width::Count(count) => count,
            Width::Percent(percent) => (apps.saturating_mul(percent) / 100).max(percent.min(1)),
        }
    }
}

fn read(step: &ApplicationSetRolloutStep) -> Result<(Vec<ApplicationMatchExpression>, Width), String> {
    if let Some(odd) = step.match_expressions.iter().find(|it| !["In", "NotIn"].contains(&it.operator.as_str())) {
        return Err(format!("matchExpressions: the operator {:?} is not In or NotIn", odd.operator));
    }
    let width = match &step.max_update {
        None => Some(Width::Percent(100)),
        Some(IntOrString::Int(count)) => usize::try_from(*count).ok().map(Width::Count),
        Some(IntOrString::String(text)) => match text.strip_suffix('%') {
            Some(percent) => percent.parse().ok().map(Width::Percent),
            None => text.parse().ok().map(Width::Count),
        },
    };
    Ok((step.match_expressions.clone(), width.ok_or("maxUpdate: it is no count or percentage")?))
}
