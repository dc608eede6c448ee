//! The guard against a generator that succeeds with too little.

use std::collections::BTreeSet;

use tiphys_api::cd::{Application, ApplicationSetCondition};

use super::{Facts, Fault, fingerprint};

/// Its value names one outcome of the generators, so that it cannot approve a later, different one.
pub const APPROVAL: &str = "tiphys.dev/approve-deletion";
pub const HELD: &str = "DeletionHeld";
/// Argo CD's CRD has no field for it, so the message is the record.
const SIZE_BEFORE: &str = "deletion is held. When the hold began the set had ";
const SMALLEST_SET_FOR_HALF: usize = 10;
const MAX_NAMED: usize = 5;

/// Whether deleting so many of a set's apps needs approval.
pub fn is_mass_deletion(doomed: usize, all: usize) -> bool {
    doomed > 0 && (doomed == all || (all >= SMALLEST_SET_FOR_HALF && doomed * 2 > all))
}

pub(super) struct Hold {
    pub(super) fault: Fault,
    /// Whether the stored status says how many apps there were.
    pub(super) is_remembered: bool,
}

pub(super) fn hold(facts: Facts<'_>, wanted: &BTreeSet<&str>) -> Option<Hold> {
    let mut apps: Vec<_> = facts.owned().filter(|app| !app.is_being_deleted()).collect();
    let is_doomed = |app: &Application| !wanted.contains(app.name());
    let (set, doomed) = (facts.set, Vec::from_iter(apps.iter().filter(|app| is_doomed(app)).map(|app| app.name())));
    if doomed.is_empty() || !facts.settings.guards_deletion || set.annotation(APPROVAL) == Some(&token(wanted)) {
        return None;
    }
    // Apps that were made during a hold must not make its deletion look small.
    apps.sort_by_key(|app| (app.metadata.creation_timestamp.as_ref().map(|time| time.0), !is_doomed(app)));
    let loses_oldest =
        |count: &usize| is_mass_deletion(apps.iter().take(*count).filter(|app| is_doomed(app)).count(), *count);
    let all = apps.len();
    let remembered = set.status.conditions.iter().find_map(size_before_hold).map(|size| size.min(all));
    let before = remembered.into_iter().chain([all]).find(loses_oldest)?;
    let more = if doomed.len() > MAX_NAMED { ", ..." } else { "" };
    let message = format!(
        "the generators no longer give {} of the set's {all} Applications ({}{more}), so their {SIZE_BEFORE}{before}. \
         To approve it: kubectl annotate --overwrite -n {} applicationset {} {}",
        doomed.len(),
        doomed[..doomed.len().min(MAX_NAMED)].join(", "),
        set.namespace(),
        set.name(),
        approval(wanted),
    );
    Some(Hold { fault: Fault { reason: HELD, message }, is_remembered: remembered == Some(before) })
}

/// How many apps the set had when the hold began, if the condition tells of one.
pub(crate) fn size_before_hold(condition: &ApplicationSetCondition) -> Option<usize> {
    condition.message.split_once(SIZE_BEFORE)?.1.split_once('.')?.0.parse().ok()
}

fn approval(wanted: &BTreeSet<&str>) -> String {
    format!("{APPROVAL}={}", token(wanted))
}

fn token(wanted: &BTreeSet<&str>) -> String {
    // The letter keeps YAML from reading it as a number.
    format!("x{}", fingerprint(&wanted.iter().copied().collect::<Vec<_>>().join(",")))
}
