//! `when` and `stopStrategy`, and the `cronworkflow.*` variables that they see.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;
use tiphys_api::workflow::CronWorkflow;
use tiphys_template::{Evaluator, Strictness, Value, Variables, go};

pub(super) fn when(cron: &CronWorkflow, now: Timestamp) -> Result<bool, String> {
    let (mut evaluator, variables) = (evaluator(now), of(cron));
    let filled = evaluator.substitute(&cron.spec.when, &variables, Strictness::Require(&["cronworkflow"]));
    let filled = filled.and_then(|text| Ok(evaluator.substitute(&text, &variables, Strictness::Final)?.into_owned()));
    filled.and_then(|text| evaluator.when(&text)).map_err(|error| format!("spec.when: {error}"))
}

pub(super) fn should_stop(cron: &CronWorkflow, now: Timestamp) -> Result<bool, String> {
    let Some(stop) = &cron.spec.stop_strategy else { return Ok(false) };
    let verdict = evaluator(now).evaluate_bool(&stop.expression, &of(cron));
    verdict.map_err(|error| format!("spec.stopStrategy.expression: {error}"))
}

fn evaluator(now: Timestamp) -> Evaluator {
    let mut evaluator = Evaluator::new();
    evaluator.set_ambient(now, now.as_second().unsigned_abs());
    evaluator
}

fn of(CronWorkflow { metadata, status, .. }: &CronWorkflow) -> Variables {
    let mut variables = Variables::new();
    let mut set = |name: &str, value: Value| variables.set(format!("cronworkflow.{name}"), value);
    for (name, value) in [("name", &metadata.name), ("namespace", &metadata.namespace)] {
        set(name, value.as_deref().unwrap_or_default().into());
    }
    for (section, entries) in [("labels", &metadata.labels), ("annotations", &metadata.annotations)] {
        let entries = entries.clone().unwrap_or_default();
        entries.iter().for_each(|(key, value)| set(&format!("{section}.{key}"), value.as_str().into()));
        set(&format!("{section}.json"), go::to_json(&json!(entries)).into());
    }
    set("succeeded", Value::Int(status.succeeded));
    set("failed", Value::Int(status.failed));
    let last = status.last_scheduled_time.as_ref().map(|time| Value::Time(Arc::new(time.0.to_zoned(TimeZone::UTC))));
    set("lastScheduledTime", last.unwrap_or_default());
    variables
}
