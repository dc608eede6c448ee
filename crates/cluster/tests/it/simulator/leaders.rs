//! The processes that run the controllers, as they start, crash, hand over and overlap.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use tiphys_cluster::apps::{Apps, Options};
use tiphys_cluster::seam::{Controller, Request};
use tiphys_cluster::sets::Sets;
use tiphys_cluster::workflows::{Config, Workflows};
use tiphys_gitops::settings::NamespacePatterns;

use super::users::apps::CONTROL;
use crate::model::{Author, Errand, Link, Outside, Server};
use crate::world::settings;

/// In milliseconds. The first is a lease, which a successor may have to wait out.
const LONGEST_VACANCY: i64 = 15_000;
const LONGEST_OVERLAP: i64 = 6_000;
/// The driver's.
const FLUSH_PATIENCE: SignedDuration = SignedDuration::from_secs(10);
const RESTART_PAUSE: SignedDuration = SignedDuration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Workflows,
    Apps,
    Sets,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    Before,
    After,
}

#[derive(Clone, Copy)]
pub(super) enum Crashes {
    Never,
    BySeed,
    /// At the write of this number, counting those of all controllers from zero.
    At(usize, Moment),
}

struct Process {
    controller: Box<dyn Controller>,
    link: Link,
    wake_at: Option<Timestamp>,
    ends_at: Option<Timestamp>,
    is_winding_down: bool,
}

struct Seat {
    role: Role,
    /// The eldest first.
    leaders: Vec<Process>,
    /// When the next takes over, and which, unless it is a new process.
    successor: Option<(Timestamp, Option<Box<dyn Controller>>)>,
    terms: u32,
}

pub(super) struct Leaders {
    pub(super) writes: usize,
    /// Events count too.
    pub(super) last_write: Option<String>,
    seats: [Seat; 3],
    /// Of processes that have ended, while their last requests are on their way.
    remains: Vec<Link>,
    crashes: Crashes,
    crash_odds: Option<u32>,
}

impl Role {
    pub(super) fn name(self) -> &'static str {
        ["workflows", "apps", "sets"][self as usize]
    }

    /// As the program does, the controller of workflows exits if its config is invalid.
    fn start(self, server: &mut Server) -> Option<Box<dyn Controller>> {
        Some(match self {
            Self::Workflows => {
                let stored = server.serve(Request::Get(settings().config_map));
                let config = stored.map_or_else(|_| Some(Config::default()), |map| Config::parse(&map).ok())?;
                Box::new(Workflows::new(settings(), config))
            }
            Self::Apps => Box::new(Apps::new(Options { namespace: CONTROL.into(), ..Options::default() })),
            Self::Sets => Box::new(Sets::new(CONTROL.into(), NamespacePatterns::default())),
        })
    }
}

impl Leaders {
    pub(super) fn new(crashes: Crashes, random: &mut Rng, now: Timestamp) -> Self {
        let seat = |role| Seat { role, leaders: Vec::new(), successor: Some((now, None)), terms: 0 };
        let odds = random.choice([None, Some(8), Some(20), Some(50)]).flatten();
        Self {
            writes: 0,
            last_write: None,
            seats: [Role::Workflows, Role::Apps, Role::Sets].map(seat),
            remains: Vec::new(),
            crashes,
            crash_odds: odds.filter(|_| matches!(crashes, Crashes::BySeed)),
        }
    }

    pub(super) fn stop_crashing(&mut self) {
        self.crash_odds = None;
    }

    /// The controllers that have two leaders.
    pub(super) fn contested(&self) -> Vec<&'static str> {
        self.seats.iter().filter(|seat| seat.leaders.len() > 1).map(|seat| seat.role.name()).collect()
    }

    pub(super) fn next_time(&self) -> Option<Timestamp> {
        let mut next = self.remains.iter().filter_map(Link::next_time).min().unwrap_or(Timestamp::MAX);
        for seat in &self.seats {
            next = seat.successor.as_ref().map_or(next, |&(time, _)| next.min(time));
            for Process { link, wake_at, ends_at, .. } in &seat.leaders {
                next = [link.next_time(), *wake_at, *ends_at].into_iter().flatten().fold(next, Timestamp::min);
            }
        }
        Some(next).filter(|&next| next < Timestamp::MAX)
    }

    pub(super) fn feed(&mut self, outside: &mut Outside<'_>) {
        self.seats.iter_mut().flat_map(|seat| &mut seat.leaders).for_each(|process| process.link.feed(outside));
    }

    /// Does all that is due.
    pub(super) fn advance(&mut self, outside: &mut Outside<'_>) {
        self.remains.retain_mut(|link| link.next_news(outside).is_some() || link.next_time().is_some());
        let now = outside.server.now;
        for at in 0..self.seats.len() {
            if let Some((_, standby)) = self.seats[at].successor.take_if(|(time, _)| *time <= now) {
                self.seats[at].install(standby, outside);
            }
            for mut process in std::mem::take(&mut self.seats[at].leaders) {
                if self.give_turn(&mut process, outside) {
                    self.seats[at].leaders.push(process);
                } else {
                    self.remains.push(process.link);
                }
            }
            self.seats[at].fill_later(None, outside);
        }
    }

    pub(super) fn kill(&mut self, role: Role, outside: &mut Outside<'_>) -> Option<()> {
        self.depose(role, outside)?;
        self.seats[role as usize].fill_later(None, outside);
        Some(())
    }

    /// The leader fails to renew its lease, and wins it back later.
    pub(super) fn lapse(&mut self, role: Role, outside: &mut Outside<'_>) -> Option<()> {
        let mut controller = self.depose(role, outside)?;
        controller.forget();
        self.seats[role as usize].fill_later(Some(controller), outside);
        Some(())
    }

    pub(super) fn shut_down(&mut self, role: Role, now: Timestamp) -> Option<()> {
        let process = self.seats[role as usize].leaders.first_mut().filter(|it| it.ends_at.is_none())?;
        process.controller.wind_down();
        (process.wake_at, process.ends_at, process.is_winding_down) = (Some(now), Some(now + FLUSH_PATIENCE), true);
        Some(())
    }

    /// A second leader starts while the first works on. After some seconds either of them stops.
    pub(super) fn split(&mut self, role: Role, outside: &mut Outside<'_>) -> Option<()> {
        let seat = &mut self.seats[role as usize];
        if !matches!(&seat.leaders[..], [only] if only.ends_at.is_none()) {
            return None;
        }
        let rival = role.start(outside.server)?;
        seat.install(Some(rival), outside);
        let overlap = SignedDuration::from_millis(outside.random.i64(1..=LONGEST_OVERLAP));
        seat.leaders[outside.random.usize(..2)].ends_at = Some(outside.server.now + overlap);
        Some(())
    }

    fn depose(&mut self, role: Role, outside: &mut Outside<'_>) -> Option<Box<dyn Controller>> {
        let Process { controller, mut link, .. } = self.seats[role as usize].leaders.pop()?;
        link.cut(outside);
        self.remains.push(link);
        Some(controller)
    }

    /// Returns whether the process lives on.
    fn give_turn(&mut self, process: &mut Process, outside: &mut Outside<'_>) -> bool {
        let (now, author) = (outside.server.now, process.link.author);
        while let Some(news) = process.link.next_news(outside) {
            news.tell(&mut *process.controller, now);
            process.wake_at = Some(now);
        }
        let is_due = process.wake_at.is_some_and(|time| time <= now);
        if is_due && !self.decide(process, outside) {
            return false;
        }
        let is_flushed = || process.controller.is_flushed() && !process.link.awaits_a_reply();
        let ends =
            process.ends_at.is_some_and(|time| time <= now) || (is_due && process.is_winding_down && is_flushed());
        if ends {
            outside.server.note(author, "leader stopped", "");
            process.link.cut(outside);
        }
        !ends
    }

    /// Returns whether the process lives on.
    fn decide(&mut self, process: &mut Process, outside: &mut Outside<'_>) -> bool {
        let (plan, link) = (process.controller.decide(outside.server.now), &mut process.link);
        process.wake_at = plan.wake_at;
        for errand in Errand::all(plan.requests, plan.jobs) {
            if errand.is_write() || errand.is_event() {
                self.last_write = Some(errand.to_string());
            }
            let Some(moment) = errand.is_write().then(|| self.crash_at_next_write(outside)).flatten() else {
                link.send(errand, outside);
                continue;
            };
            link.cut(outside);
            if moment == Moment::Before {
                outside.server.note(link.author, "crash before a write", errand);
            } else {
                outside.server.note(link.author, "crash after a write", &errand);
                link.send_unheard(errand, outside.weather.request, outside);
            }
            return false;
        }
        plan.cancelled.into_iter().for_each(|id| link.cancel(id));
        true
    }

    fn crash_at_next_write(&mut self, outside: &mut Outside<'_>) -> Option<Moment> {
        self.writes += 1;
        match self.crashes {
            Crashes::At(write, moment) => (write + 1 == self.writes).then_some(moment),
            _ if outside.chance(self.crash_odds) => outside.random.choice([Moment::Before, Moment::After]),
            _ => None,
        }
    }
}

impl Seat {
    fn install(&mut self, standby: Option<Box<dyn Controller>>, outside: &mut Outside<'_>) {
        let now = outside.server.now;
        let Some(controller) = standby.or_else(|| self.role.start(outside.server)) else {
            self.successor = Some((now + RESTART_PAUSE, None));
            return;
        };
        self.terms += 1;
        let mut link = Link::new(Author::Controller(self.role.name(), self.terms));
        outside.server.note(link.author, "leader started", "");
        link.open(controller.watches(), outside);
        self.leaders.push(Process { controller, link, wake_at: Some(now), ends_at: None, is_winding_down: false });
    }

    fn fill_later(&mut self, standby: Option<Box<dyn Controller>>, outside: &mut Outside<'_>) {
        if self.leaders.is_empty() && self.successor.is_none() {
            let longest = if outside.random.bool() { LONGEST_VACANCY } else { LONGEST_VACANCY / 10 };
            self.successor = Some((outside.later(longest), standby));
        }
    }
}
