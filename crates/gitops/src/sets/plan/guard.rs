//! The guard against a generator that succeeds with too little.

use std::collections::BTreeSet;

use tiphys_api::cd::{Application, ApplicationSet};

use super::{Facts, Fault, fingerprint};

/// Its value names one outcome of the generators, so that it cannot approve a later, different one.
pub const APPROVAL: &str = "tiphys.dev/approve-deletion";
pub(crate) const HELD: &str = "DeletionHeld";
const SMALLEST_SET_FOR_HALF: usize = 10;
const MAX_NAMED: usize = 5;

/// Whether deleting so many of a set's apps needs approval.
pub fn is_mass_deletion(doomed: usize, all: usize) -> bool {
    doomed > 0 && (doomed == all || (all >= SMALLEST_SET_FOR_HALF && doomed * 2 > all))
}

pub(super) fn hold(facts: Facts<'_>, wanted: &BTreeSet<&str>, leaving: &[&Application]) -> Option<Fault> {
    let doomed: Vec<_> = leaving.iter().filter(|app| !app.is_being_deleted()).map(|app| app.name()).collect();
    if doomed.is_empty() || !facts.settings.guards_deletion {
        return None;
    }
    let (set, all) = (facts.set, facts.owned().filter(|app| !app.is_being_deleted()).count());
    let is_doubtful = is_mass_deletion(doomed.len(), all) || is_remembered(set, wanted);
    (is_doubtful && set.annotation(APPROVAL) != Some(&token(wanted))).then(|| {
        let more = if doomed.len() > MAX_NAMED { ", ..." } else { "" };
        let message = format!(
            "the generators no longer give {} of the set's {all} Applications ({}{more}), so their deletion is held. \
             To approve it: kubectl annotate --overwrite -n {} applicationset {} {}",
            doomed.len(),
            doomed[..doomed.len().min(MAX_NAMED)].join(", "),
            set.namespace(),
            set.name(),
            approval(wanted),
        );
        Fault { reason: HELD, message }
    })
}

/// Whether the stored status holds a deletion for this very outcome.
pub(super) fn is_remembered(set: &ApplicationSet, wanted: &BTreeSet<&str>) -> bool {
    let mut held = set.status.conditions.iter().filter(|condition| condition.reason == HELD);
    held.any(|condition| condition.message.ends_with(&approval(wanted)))
}

fn approval(wanted: &BTreeSet<&str>) -> String {
    format!("{APPROVAL}={}", token(wanted))
}

fn token(wanted: &BTreeSet<&str>) -> String {
    // The letter keeps YAML from reading it as a number.
    format!("x{}", fingerprint(&wanted.iter().copied().collect::<Vec<_>>().join(",")))
}
