//! The calls that are under way, and what their answers have shown.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::kinds::Inquiry;
use super::slot::{Activity, Slot};
use super::{Answer, Decision, Effect, EffectId};
use crate::resource::ResourceKey;

const MAX_IN_FLIGHT: usize = 32;

pub(super) enum Subject {
    Object(ResourceKey),
    Kinds(String),
}

#[derive(Default)]
pub(crate) struct Link {
    pub(super) slots: BTreeMap<ResourceKey, Slot>,
    /// By API version.
    pub(super) inquiries: BTreeMap<String, Inquiry>,
    in_flight: BTreeMap<EffectId, Subject>,
    decision: Decision,
    serial: u64,
}

impl Link {
    pub(crate) fn answered(&mut self, id: EffectId, answer: Answer, now: Timestamp) {
        match self.in_flight.remove(&id) {
            Some(Subject::Object(key)) => {
                if let Some(next) = self.slots.get_mut(&key).and_then(|slot| slot.answered(answer, now)) {
                    self.send(Subject::Object(key), next);
                }
            }
            Some(Subject::Kinds(api_version)) => self.inquiries.entry(api_version).or_default().answered(answer, now),
            None => {}
        }
    }

    pub(super) fn send(&mut self, subject: Subject, effect: Effect) {
        self.serial += 1;
        self.in_flight.insert(EffectId(self.serial), subject);
        self.decision.effects.push((EffectId(self.serial), effect));
    }

    pub(crate) fn is_full(&self) -> bool {
        self.in_flight.len() >= MAX_IN_FLIGHT
    }

    pub(crate) fn is_changing(&self) -> bool {
        let slot = |subject: &Subject| match subject {
            Subject::Object(key) => self.slots.get(key),
            Subject::Kinds(_) => None,
        };
        self.in_flight.values().filter_map(slot).any(|slot| matches!(slot.activity, Activity::Changing(_)))
    }

    /// Drops the outcomes that nobody has asked for, so that they are not taken for those of later changes.
    pub(crate) fn drop_outcomes(&mut self) {
        self.slots.values_mut().for_each(Slot::drop_outcome);
    }

    /// Answers to earlier calls will be passed over.
    pub(crate) fn forget(&mut self) {
        self.slots.clear();
        self.inquiries.clear();
        self.in_flight.clear();
    }

    pub(crate) fn wake_at(&mut self, time: Timestamp) {
        self.decision.wake_at = Some(self.decision.wake_at.map_or(time, |earlier| earlier.min(time)));
    }

    pub(crate) fn ask_to_store(&mut self) {
        self.decision.store = true;
    }

    pub(crate) fn take_decision(&mut self) -> Decision {
        std::mem::take(&mut self.decision)
    }
}
