//! Which frame moves next.

use std::collections::{BTreeSet, VecDeque};

use jiff::Timestamp;

use super::frames::Frame;
use super::nodes::NodeIx;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct FrameId(usize);

/// A frame's place in the order of the workflow's text. It ranks contenders, and is the same after a rebuild.
pub(super) type Rank = Box<[u32]>;

#[derive(Clone, Copy, Debug)]
pub(super) enum Signal {
    Start,
    /// Something may have changed: a fact, the time, a reason to stop.
    Wake,
    /// The slot that the frame waited for is its own.
    Granted,
    /// Its wait for locks is over, and `Locks::take_ruling` says how.
    Ruled,
    /// The template that a daemon serves has ended.
    Dismiss,
    /// From the child that was spawned at this position.
    Child(usize, Report),
    /// To a boundary: the daemon of this step ended after others had begun to rely on it.
    DaemonLost(usize, NodeIx),
    /// To a boundary: a hook of one of its steps could not be started.
    HookFault(NodeIx),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Report {
    /// The node appeared or changed phase, and is not settled.
    Changed(NodeIx),
    /// The node is finished or is a daemon that is ready, so what comes after it may start.
    Settled(NodeIx),
    /// `failFast` stopped it before it began. It has no node.
    Abandoned,
}

/// A slot outlives its frame, since a daemon outlives the frames between it and its boundary.
struct Slot {
    /// `None` once finished, and while it is being stepped.
    frame: Option<Box<dyn Frame>>,
    parent: Option<FrameId>,
    position: usize,
    last_child: Option<FrameId>,
    previous_sibling: Option<FrameId>,
}

#[derive(Default)]
pub(super) struct Scheduler {
    slots: Vec<Slot>,
    live: usize,
    /// Frames woken from outside. They go first, so that decisions see all the facts.
    woken: VecDeque<FrameId>,
    /// A stack, so that one item of a loop becomes a pod before the next is unfolded.
    pending: Vec<(FrameId, Signal)>,
    /// What the frame being stepped has sent, in order.
    sent: Vec<(FrameId, Signal)>,
    timers: BTreeSet<(Timestamp, FrameId)>,
    /// When to wake every frame.
    alarm: Option<Timestamp>,
}

impl Scheduler {
    pub(super) fn spawn_root(&mut self, frame: impl Frame + 'static) -> FrameId {
        self.add(None, 0, Box::new(frame))
    }

    pub(super) fn spawn(&mut self, parent: FrameId, position: usize, frame: Box<dyn Frame>) -> FrameId {
        self.add(Some(parent), position, frame)
    }

    fn add(&mut self, parent: Option<FrameId>, position: usize, frame: Box<dyn Frame>) -> FrameId {
        let id = FrameId(self.slots.len());
        let previous_sibling = parent.and_then(|parent| self.slots[parent.0].last_child.replace(id));
        self.slots.push(Slot { frame: Some(frame), parent, position, last_child: None, previous_sibling });
        self.live += 1;
        self.send(id, Signal::Start);
        id
    }

    pub(super) fn live_frames(&self) -> usize {
        self.live
    }

    pub(super) fn parent(&self, frame: FrameId) -> Option<FrameId> {
        self.slots[frame.0].parent
    }

    pub(super) fn send(&mut self, to: FrameId, signal: Signal) {
        self.sent.push((to, signal));
    }

    pub(super) fn report(&mut self, from: FrameId, report: Report) {
        let Slot { parent, position, .. } = self.slots[from.0];
        if let Some(parent) = parent {
            self.send(parent, Signal::Child(position, report));
        }
    }

    /// A frame that has not started yet may be woken too, and must ignore it.
    pub(super) fn wake(&mut self, frame: FrameId) {
        self.woken.push_back(frame);
    }

    pub(super) fn wake_subtree(&mut self, top: FrameId) {
        let mut unvisited = vec![top];
        while let Some(id) = unvisited.pop() {
            if id == top || self.slots[id.0].frame.is_some() {
                self.woken.push_back(id);
            }
            unvisited.extend(std::iter::successors(self.slots[id.0].last_child, |child| {
                self.slots[child.0].previous_sibling
            }));
        }
    }

    pub(super) fn wake_all(&mut self) {
        if !self.slots.is_empty() {
            self.wake_subtree(FrameId(0));
        }
    }

    pub(super) fn wake_at(&mut self, frame: FrameId, time: Timestamp) {
        self.timers.insert((time, frame));
    }

    pub(super) fn wake_all_at(&mut self, time: Timestamp) {
        self.alarm = Some(time);
    }

    pub(super) fn fire_timers(&mut self, now: Timestamp) {
        if self.alarm.take_if(|time| *time <= now).is_some() {
            self.wake_all();
        }
        while let Some(&(time, frame)) = self.timers.first()
            && time <= now
        {
            self.timers.pop_first();
            self.woken.push_back(frame);
        }
    }

    pub(super) fn next_timer(&mut self) -> Option<Timestamp> {
        while let Some(&(time, frame)) = self.timers.first() {
            if self.slots[frame.0].frame.is_some() {
                return Some(self.alarm.map_or(time, |alarm| alarm.min(time)));
            }
            self.timers.pop_first();
        }
        self.alarm.filter(|_| self.live > 0)
    }

    pub(super) fn next_signal(&mut self) -> Option<(FrameId, Signal)> {
        self.pending.extend(self.sent.drain(..).rev());
        self.woken.pop_front().map(|frame| (frame, Signal::Wake)).or_else(|| self.pending.pop())
    }

    pub(super) fn take(&mut self, id: FrameId) -> Option<Box<dyn Frame>> {
        self.slots[id.0].frame.take()
    }

    /// Ends a step: the frame goes back, or is finished.
    pub(super) fn put_back(&mut self, id: FrameId, frame: Option<Box<dyn Frame>>) {
        self.live -= usize::from(frame.is_none());
        self.slots[id.0].frame = frame;
    }

    pub(super) fn rank(&self, id: FrameId) -> Rank {
        let ancestry = std::iter::successors(Some(id), |id| self.slots[id.0].parent);
        let mut rank: Rank = ancestry.map(|id| u32::try_from(self.slots[id.0].position).unwrap_or(u32::MAX)).collect();
        rank.reverse();
        rank
    }
}
