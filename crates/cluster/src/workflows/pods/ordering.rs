//! Sends the orders for a workflow's pods, so many at a time.

use jiff::{SignedDuration, Timestamp};
use tiphys_workflow::locks::RATE_LIMITED;

use super::super::context::{Context, Purpose};
use super::super::results::Results;
use super::order::{self, Outcome};
use super::{Errand, News, Pods, Relists};
use crate::seam::{Failure, Reply};

/// How many pods one workflow may be creating at once, so that a wide one leaves room for the others.
const MAX_ORDERS_IN_FLIGHT: usize = 16;
/// While a quota refuses a workflow's pods, they are offered one at a time, this far apart.
const QUOTA_PACE: SignedDuration = SignedDuration::from_millis(100);

impl Pods {
    /// Returns when to do so again.
    pub(in crate::workflows) fn place_orders(&mut self, cx: &mut Context<'_>, results: &Results) -> Option<Timestamp> {
        let width = match self.next_offer_at {
            Some(time) if time > cx.now => return Some(time),
            Some(_) => 1,
            None => MAX_ORDERS_IN_FLIGHT,
        };
        while self.orders_in_flight < width && !self.queue.is_empty() {
            if let Some(time) = self.keep_pace(cx) {
                return Some(time);
            }
            let node = self.queue.pop_front()?;
            // One that is still waiting for a reply comes back to the queue with it.
            let Some(slot) = self.slots.get_mut(&node).filter(|slot| !slot.is_ordering) else { continue };
            let Some(order) = &mut slot.order else { continue };
            let (lane, step, request) = order.next(cx, &node, results.has(&node));
            self.booked_for.take_if(|_| step == order::Step::Create);
            slot.is_ordering = true;
            self.orders_in_flight += 1;
            self.look_ups += usize::from(matches!(step, order::Step::LookUp { .. }));
            cx.send(lane, Purpose::Pod(node, Errand::Order(step, self.relists)), request);
        }
        None
    }

    /// Returns when the next pod may be created, unless that is now.
    fn keep_pace(&mut self, cx: &mut Context<'_>) -> Option<Timestamp> {
        let rate = cx.config.commons.rate?;
        let is_new = self.booked_for.is_none();
        let time = *self.booked_for.get_or_insert_with(|| cx.commons.pace.book(rate, cx.now));
        if is_new && time > cx.now {
            for node in &self.queue {
                self.news.entry(node.clone()).or_insert_with(|| News::Delayed(RATE_LIMITED.to_owned()));
            }
        }
        Some(time).filter(|&time| time > cx.now)
    }

    pub(super) fn order_answered(
        &mut self,
        cx: &Context<'_>,
        node: &str,
        step: order::Step,
        reply: Reply,
        asked: Relists,
    ) {
        self.orders_in_flight -= 1;
        self.look_ups -= usize::from(matches!(step, order::Step::LookUp { .. }));
        match &reply {
            Err(error) if error.failure == Failure::OverQuota => self.next_offer_at = Some(cx.now + QUOTA_PACE),
            Err(error) if error.failure == Failure::Unavailable && step == order::Step::Create => {
                self.unanswered_at = Some(cx.now);
            }
            Ok(_) if step == order::Step::Create => self.next_offer_at = None,
            _ => {}
        }
        let Some(slot) = self.slots.get_mut(node) else { return };
        slot.is_ordering = false;
        let outcome = match (&mut slot.order, reply) {
            (Some(order), reply) => order.answered(cx, step, reply),
            (None, Ok(pod)) if step == order::Step::Create => Outcome::Exists(Box::new(pod)),
            (None, _) => return,
        };
        let outcome = match (outcome, &mut slot.order) {
            (Outcome::Exists(pod), Some(order)) if self.horizon.has_passed(&pod) => order.delay(cx, None),
            (outcome, _) => outcome,
        };
        let news = match outcome {
            Outcome::Continue => return self.queue.push_front(node.to_owned()),
            Outcome::Exists(pod) if !self.horizon.has_passed(&pod) => return self.keep_read(&pod, asked),
            // The watch may already have seen it go.
            Outcome::Exists(_) => return,
            Outcome::Delayed { until, why } => {
                slot.resume_at = Some(until);
                why.map(News::Delayed)
            }
            Outcome::Spent => slot.order.take().map(|_| News::Deleted),
            Outcome::Refused(why) => slot.order.take().map(|_| News::Refused(why)),
        };
        self.news.extend(news.map(|news| (node.to_owned(), news)));
    }
}
