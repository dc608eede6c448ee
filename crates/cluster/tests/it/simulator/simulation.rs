//! One seed: a time of turmoil, then calm, in which everything must converge and then stay as it is.

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use super::checker::{self, Checker, Verdict};
use super::leaders::{Crashes, Leaders, Role};
use super::platform::Platform;
use super::{faults, users};
use crate::model::{Author, Jobs, MAX_DECISIONS_AT_ONCE, Note, Outside, Server, Weather};

/// After it, no second leader is left, and no request of the turmoil is still on its way.
const STRAGGLING: SignedDuration = SignedDuration::from_secs(15);
/// How long a request for a refresh may stay on in calm weather, while the repository or admission may still fail.
const REFRESH_PATIENCE: SignedDuration = SignedDuration::from_mins(2);
/// Less than the ten minutes after which the engine gives up on a pod, so that nothing passes only by that.
const CONVERGENCE_PATIENCE: SignedDuration = SignedDuration::from_mins(9);
/// Longer than the stalest watch, so that the controllers have heard of the last changes.
const AFTERMATH: SignedDuration = SignedDuration::from_mins(1);
/// Longer than any interval between polls or retries.
const QUIET: SignedDuration = SignedDuration::from_mins(4);
/// A deed that finds nothing to do is tried again, until the turmoil is over.
const DEED_PAUSE: SignedDuration = SignedDuration::from_millis(700);
const LOOK_INTERVAL: SignedDuration = SignedDuration::from_secs(8);

/// Something that a user does, or that goes wrong. It says what it did, unless it found nothing to do it to.
#[derive(Clone, Copy)]
pub(super) struct Deed {
    pub(super) name: &'static str,
    /// The most times that one seed has it.
    pub(super) most: usize,
    pub(super) act: fn(&mut Simulation) -> Option<String>,
}

pub(super) struct Simulation {
    pub(super) server: Server,
    pub(super) random: Rng,
    pub(super) weather: Weather,
    pub(super) jobs: Jobs,
    pub(super) leaders: Leaders,
    pub(super) checker: Checker,
    pub(super) habits: users::Habits,
    /// The controllers that have work in this seed. The others run too, and must do nothing.
    pub(super) busy: &'static [Role],
    platform: Platform,
    agenda: BTreeMap<(Timestamp, usize), (Author, Deed)>,
    turmoil: SignedDuration,
}

impl Simulation {
    pub(super) fn new(seed: u64, crashes: Crashes) -> Self {
        let (mut server, mut random) = (Server::new(), Rng::with_seed(seed));
        server.deletes_gradually = true;
        let busy: &[Role] = match random.u8(..10) {
            0..5 => &[Role::Workflows],
            5 => &[Role::Apps],
            6..9 => &[Role::Apps, Role::Sets],
            _ => &[Role::Workflows, Role::Apps, Role::Sets],
        };
        Self {
            weather: faults::weather(&mut random),
            leaders: Leaders::new(crashes, &mut random, server.now),
            habits: users::Habits::new(&mut random),
            turmoil: SignedDuration::from_secs(random.i64(12..45)),
            jobs: Jobs::default(),
            checker: Checker::default(),
            platform: Platform::new(),
            agenda: BTreeMap::new(),
            busy,
            server,
            random,
        }
    }

    pub(super) fn run(&mut self) -> Verdict {
        self.set_the_scene();
        self.pass(self.turmoil)?;

        self.server.note(Author::User, "calm", "only the repository and admission may still fail");
        (self.weather, self.habits.calm_since) = (Weather::CALM, Some(self.server.now));
        self.agenda.clear();
        self.leaders.stop_crashing();
        users::mend_configs(self);
        self.pass(STRAGGLING)?;
        self.settle(REFRESH_PATIENCE, |simulation| checker::no_refresh_is_on(&simulation.server))?;

        self.server.note(Author::User, "calm", "nothing fails any more");
        (self.server.admission, self.jobs.repository.is_down) = (None, false);
        users::apps::release_rollout(self);
        self.settle(CONVERGENCE_PATIENCE, Self::has_converged)?;

        self.pass(AFTERMATH)?;
        self.leaders.last_write = None;
        self.pass(QUIET)?;
        self.has_converged()?;
        self.leaders.last_write.take().map_or(Ok(()), |write| Err(format!("writes do not stop: {write}")))
    }

    /// One of these, if there are any.
    pub(super) fn pick<T>(&mut self, candidates: impl IntoIterator<Item = T>) -> Option<T> {
        self.random.choice(Vec::from_iter(candidates))
    }

    pub(super) fn parts(&mut self) -> (&mut Leaders, Outside<'_>) {
        let Self { server, random, weather, jobs, leaders, .. } = self;
        (leaders, Outside { server, random, weather: *weather, jobs })
    }

    /// Each seed has its own choice of deeds, so that none is always drowned by another.
    fn set_the_scene(&mut self) {
        self.server.note(Author::Fault, "weather", format_args!("{:?}", self.weather));
        let mut deeds = Vec::from_iter(faults::ALL.iter().map(|&deed| (Author::Fault, deed)));
        if self.busy.contains(&Role::Workflows) {
            users::workflows::begin(self);
            deeds.extend(users::workflows::ALL.iter().map(|&deed| (Author::User, deed)));
        }
        if self.busy.contains(&Role::Apps) {
            users::apps::begin(self);
            deeds.extend(users::apps::ALL.iter().map(|&deed| (Author::User, deed)));
        }
        for (author, deed) in deeds {
            for _ in 0..if self.random.bool() { self.random.usize(1..=deed.most) } else { 0 } {
                let time =
                    self.server.now + SignedDuration::from_millis(self.random.i64(0..self.turmoil.as_secs() * 1000));
                self.agenda.insert((time, self.agenda.len()), (author, deed));
            }
        }
    }

    fn has_converged(&self) -> Verdict {
        self.checker.has_converged(&self.server, &self.jobs.repository)
    }

    fn settle(&mut self, patience: SignedDuration, is_settled: impl Fn(&Self) -> Verdict) -> Verdict {
        let give_up_at = self.server.now + patience;
        loop {
            match is_settled(self) {
                Err(_) if self.server.now < give_up_at => {}
                verdict => return verdict,
            }
            users::do_what_is_waited_for(self);
            self.pass(LOOK_INTERVAL)?;
        }
    }

    fn pass(&mut self, time: SignedDuration) -> Verdict {
        let end = self.server.now + time;
        let (mut rounds_at_once, mut seen) = (0, 0);
        loop {
            if seen < self.server.log.len() {
                seen = self.server.log.len();
                self.check()?;
                self.platform.follow(&self.server);
            }
            let (leaders, mut outside) = self.parts();
            leaders.feed(&mut outside);
            let next_deed = self.agenda.first_key_value().map(|(&(time, _), _)| time);
            let next = [next_deed, self.leaders.next_time(), self.platform.next_tick].into_iter().flatten().min();
            let Some(next) = next.filter(|&next| next <= end) else { break };
            rounds_at_once = if next > self.server.now { 0 } else { rounds_at_once + 1 };
            if rounds_at_once == MAX_DECISIONS_AT_ONCE {
                return Err("a controller spins".to_owned());
            }
            self.server.now = next.max(self.server.now);
            if next_deed == Some(next) {
                self.do_next_deed();
            } else if self.platform.next_tick == Some(next) {
                self.platform.tick(self.server.acting_as(Author::Kubernetes), &mut self.random);
            } else {
                let (leaders, mut outside) = self.parts();
                leaders.advance(&mut outside);
            }
            self.server.author = Author::User;
        }
        self.server.now = end;
        Ok(())
    }

    fn do_next_deed(&mut self) {
        let Some(((_, number), (author, deed))) = self.agenda.pop_first() else { return };
        let (at, time) = (self.server.acting_as(author).log.len(), self.server.now);
        match (deed.act)(self) {
            Some(detail) => self.server.notes.push(Note { at, time, author, what: deed.name, detail }),
            None => _ = self.agenda.insert((time + DEED_PAUSE, number), (author, deed)),
        }
    }

    fn check(&mut self) -> Verdict {
        let contested = self.leaders.contested();
        self.checker.follow(&self.server, &self.jobs.repository, &contested)
    }
}
