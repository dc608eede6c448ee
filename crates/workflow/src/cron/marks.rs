//! What the scheduler keeps in a CronWorkflow's metadata, for which Argo's status has no field.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tiphys_api::k8s::ObjectMeta;
use tiphys_api::workflow::CronWorkflow;

/// The time whose workflow is being created.
pub(super) const STARTING: &str = "tiphys.dev/starting";
/// No time up to this one starts a workflow. While the schedule is suspended or stopped, it is [`PAUSED`].
pub(super) const SKIPPED_THROUGH: &str = "tiphys.dev/skipped-through";
pub(super) const PAUSED: &str = "paused";
/// Argo's: the schedules that the times on record belong to.
pub(super) const SCHEDULES: &str = "cronworkflows.argoproj.io/last-used-schedule";
const STOPPED_LABEL: &str = "cronworkflows.argoproj.io/completed";

pub(super) fn get<'a>(cron: &'a CronWorkflow, key: &str) -> Option<&'a str> {
    cron.metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

pub(super) fn time(cron: &CronWorkflow, key: &str) -> Option<Timestamp> {
    get(cron, key)?.parse().ok()
}

pub(super) fn set(cron: &mut CronWorkflow, key: &str, value: Option<&str>) {
    put(&mut cron.metadata.annotations, key, value);
}

pub(super) fn set_time(cron: &mut CronWorkflow, key: &str, time: Timestamp) {
    set(cron, key, Some(&format!("{time:.0}")));
}

pub(super) fn label_as_stopped(cron: &mut CronWorkflow, is_stopped: bool) {
    put(&mut cron.metadata.labels, STOPPED_LABEL, is_stopped.then_some("true"));
}

/// The value of [`SCHEDULES`], spelt as Argo spells it.
pub(super) fn schedules(cron: &CronWorkflow) -> String {
    let zone = &cron.spec.timezone;
    let prefix = if zone.is_empty() { String::new() } else { format!("CRON_TZ={zone} ") };
    cron.spec.all_schedules().map(|schedule| format!("{prefix}{schedule}")).collect::<Vec<_>>().join(",")
}

/// Keeps the scheduler's marks through an update that replaces the labels and annotations.
pub fn carry_over(stored: &ObjectMeta, new: &mut ObjectMeta) {
    let copy = |from: &Option<BTreeMap<String, String>>, to: &mut _, key| {
        put(to, key, from.as_ref().and_then(|all| all.get(key)).map(String::as_str));
    };
    for key in [STARTING, SKIPPED_THROUGH, SCHEDULES] {
        copy(&stored.annotations, &mut new.annotations, key);
    }
    copy(&stored.labels, &mut new.labels, STOPPED_LABEL);
}

fn put(entries: &mut Option<BTreeMap<String, String>>, key: &str, value: Option<&str>) {
    match value {
        Some(value) => entries.get_or_insert_default().insert(key.to_owned(), value.to_owned()),
        None => entries.as_mut().and_then(|entries| entries.remove(key)),
    };
}
