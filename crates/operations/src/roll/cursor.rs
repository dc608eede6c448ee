//! One reader's position among the changes.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::{Condition, Item, Roll};
use crate::{Code, Error};

/// A reader rests after it has been woken, the longer the more readers there are, and then takes all that has come. So
/// all of them together are woken about a thousand times a second at most, which leaves the server free for lists.
const REST_PER_READER: Duration = Duration::from_millis(1);
const MIN_REST: Duration = Duration::from_millis(50);
const MAX_REST: Duration = Duration::from_secs(1);

/// As a Kubernetes watch tells it: an object that comes to match is added, and one that ceases to is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Happening {
    Added,
    Modified,
    Deleted,
}

impl Happening {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Added => "ADDED",
            Self::Modified => "MODIFIED",
            Self::Deleted => "DELETED",
        }
    }
}

/// Which objects a reader wants.
pub trait Interest<T> {
    /// By what never changes, such as its namespace. The reader hears nothing at all of any other object.
    fn covers(&self, item: &T) -> bool;
    /// Of an object that is covered.
    fn matches(&self, item: &T) -> bool;
}

pub struct Cursor<T: Item, I> {
    roll: Arc<Roll<T>>,
    changes: watch::Receiver<Condition>,
    interest: I,
    /// By seat: whether the reader believes that the object is there.
    known: Vec<bool>,
    /// The last that has been looked at.
    turn: u64,
    /// Of the changes up to this turn, the reader has heard those up to this version.
    heard: (u64, u64),
    /// A deletion up to this turn is no loss to the reader.
    spared: u64,
    rests_until: Instant,
}

impl<T: Item> Roll<T> {
    /// The changes after the version `since`. Without one, each object that matches is first told as added.
    pub fn follow<I: Interest<T>>(self: &Arc<Self>, interest: I, since: Option<u64>) -> Result<Cursor<T, I>, Error> {
        let (changes, state) = (self.condition.subscribe(), self.read());
        let (mut known, rests_until) = (Vec::new(), Instant::now());
        let Some(since) = since else {
            let roll = Arc::clone(self);
            return Ok(Cursor {
                roll,
                changes,
                interest,
                known,
                turn: 0,
                heard: (0, 0),
                spared: state.turn,
                rests_until,
            });
        };
        if since < state.forgotten_version {
            return Err(too_old());
        }
        let mut turn = state.turn;
        for (at, change) in state.changes.iter().filter(|(_, change)| interest.covers(&change.item)) {
            let is_known = if change.version > since {
                turn = turn.min(at - 1);
                // What it was like then is not kept, and to hear of it needlessly does no harm.
                change.first_version <= since
            } else {
                !change.is_deletion && interest.matches(&change.item)
            };
            remember(&mut known, change.seat, is_known);
        }
        let (roll, spared) = (Arc::clone(self), state.forgotten_turn);
        Ok(Cursor { roll, changes, interest, known, turn, heard: (state.turn, since), spared, rests_until })
    }
}

impl<T: Item, I: Interest<T>> Cursor<T, I> {
    /// Cancel-safe. A reader that is behind hears only the latest state of each object.
    pub async fn next(&mut self) -> Result<(Happening, Arc<T>), Error> {
        loop {
            self.changes.mark_unchanged();
            if let Some(news) = self.try_next()? {
                return Ok(news);
            }
            sleep_until(self.rests_until).await;
            self.changes.changed().await.expect("we hold the roll, and it the sender");
            let rest = REST_PER_READER.mul_f64(self.roll.condition.receiver_count() as f64).clamp(MIN_REST, MAX_REST);
            // Or they would all wake at the same moment, again and again.
            self.rests_until = Instant::now() + rest.mul_f64(0.5 + fastrand::f64());
        }
    }

    pub fn try_next(&mut self) -> Result<Option<(Happening, Arc<T>)>, Error> {
        let state = self.roll.read();
        if state.forgotten_turn > self.turn.max(self.spared) {
            return Err(too_old());
        }
        for (&turn, change) in state.changes.range(self.turn + 1..) {
            self.turn = turn;
            if (turn <= self.heard.0 && change.version <= self.heard.1) || !self.interest.covers(&change.item) {
                continue;
            }
            let is_there = !change.is_deletion && self.interest.matches(&change.item);
            let happening = match (remember(&mut self.known, change.seat, is_there), is_there) {
                (false, false) => continue,
                (false, true) => Happening::Added,
                (true, true) => Happening::Modified,
                (true, false) => Happening::Deleted,
            };
            return Ok(Some((happening, Arc::clone(&change.item))));
        }
        Ok(None)
    }
}

/// Returns what was believed before.
fn remember(known: &mut Vec<bool>, seat: usize, is_there: bool) -> bool {
    if is_there && known.len() <= seat {
        known.resize(seat + 1, false);
    }
    known.get_mut(seat).is_some_and(|known| std::mem::replace(known, is_there))
}

fn too_old() -> Error {
    Code::OutOfRange.error("too old resource version: too much has been deleted since, so list again")
}
