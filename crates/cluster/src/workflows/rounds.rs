//! Reads that many new workflows make alike, sent once for all of them.
//!
//! A request goes out only after all who share it have asked, so each gets as fresh an answer as to one of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tiphys_api::names::label;

use super::context::{Key, Purpose, Ticket};
use crate::seam::{Address, Kind, Lane, Outbox, Request, Selection, is_within};

/// The first to ask a question does not wait. Those who follow within this time are answered together.
const PACE: SignedDuration = SignedDuration::from_millis(100);
/// So many names of workflows fit in any proxy's limit on a URL.
const MAX_SHARERS: usize = 50;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Question {
    Object(Address),
    /// The task results in this namespace that bear the asker's name. The reply has those of the other askers too.
    ///
    /// A glance will do: a new workflow can find only those of an earlier namesake, and one that is missed makes `init`
    /// refuse the step, as one that is created a moment later would.
    Results(Arc<str>),
}

impl Question {
    fn request(&self, askers: &[Ticket]) -> Request {
        match self {
            Self::Object(address) => Request::Get(address.clone()),
            Self::Results(namespace) => {
                let names = Vec::from_iter(askers.iter().map(|it| &*it.key.name).collect::<BTreeSet<_>>());
                let labels = vec![format!("{} in ({})", label::WORKFLOW, names.join(","))];
                Request::Glance(Selection { kind: Kind::RESULT, namespace: namespace.to_string(), labels, name: None })
            }
        }
    }
}

#[derive(Default)]
struct Round {
    askers: Vec<Ticket>,
    sent_at: Option<Timestamp>,
}

/// Those that are waited for, or were asked within the last [`PACE`].
#[derive(Default)]
pub(super) struct Rounds(BTreeMap<Question, Round>);

impl Rounds {
    pub(super) fn ask(&mut self, question: Question, asker: Ticket) {
        self.0.entry(question).or_default().askers.push(asker);
    }

    /// Sends those that are due, and returns when the next is.
    pub(super) fn send(&mut self, outbox: &mut Outbox<Option<Ticket>>, now: Timestamp) -> Option<Timestamp> {
        self.0.retain(|question, round| {
            if round.sent_at.is_some_and(|time| is_within(time, PACE, now)) {
                return true;
            }
            let was_asked = !round.askers.is_empty();
            while !round.askers.is_empty() {
                let askers: Vec<_> = round.askers.drain(..round.askers.len().min(MAX_SHARERS)).collect();
                let request = question.request(&askers);
                let ticket = Ticket { key: Key::default(), stage: 0, purpose: Purpose::Shared(askers) };
                outbox.send(Lane::Control, Some(ticket), request);
            }
            round.sent_at = Some(now);
            was_asked
        });
        self.0.values().filter(|round| !round.askers.is_empty()).filter_map(|round| Some(round.sent_at? + PACE)).min()
    }
}
