//! What goes wrong. The weather bears on every request and delivery; the rest strikes at times that the seed picks.

use std::rc::Rc;

use fastrand::Rng;
use jiff::SignedDuration;
use serde_json::Value;
use tiphys_cluster::seam::{Address, ApiError, Kind};

use super::leaders::{Leaders, Role};
use super::simulation::{Deed, Simulation};
use crate::kubelet::{evict, has_ended};
use crate::model::{Outside, Server, Weather};
use crate::world::NAMESPACE;

/// What the links and the leaders note as they go.
pub(super) const OF_THE_WAY: [&str; 8] = [
    "crash before a write",
    "crash after a write",
    "request throttled",
    "request timed out",
    "watch relisted",
    "watch stalled",
    "write conflicted",
    "write took effect unanswered",
];

pub(super) const ALL: &[Deed] = &[
    Deed { name: "leader killed", most: 2, act: |it| to_a_leader(it, Leaders::kill) },
    Deed { name: "lease lapsed", most: 1, act: |it| to_a_leader(it, Leaders::lapse) },
    Deed { name: "leader shut down", most: 1, act: shut_down },
    Deed { name: "two leaders at once", most: 2, act: |it| to_a_leader(it, Leaders::split) },
    Deed { name: "pod vanished", most: 1, act: remove_pod },
    Deed { name: "pod drained", most: 1, act: drain_pod },
    Deed { name: "pod evicted", most: 1, act: evict_pod },
    Deed { name: "ended pods collected", most: 3, act: collect_pods },
    Deed { name: "quota filled", most: 1, act: fill_quota },
    Deed { name: "new apps denied", most: 1, act: deny_apps },
    Deed { name: "repository went down or came back", most: 2, act: toggle_repository },
];

pub(super) fn weather(random: &mut Rng) -> Weather {
    let mut odds = |often: u32, seldom: u32| random.choice([None, Some(often), Some(seldom)]).flatten();
    Weather {
        timeouts: odds(5, 20),
        relists: odds(10, 40),
        stalls: odds(40, 150),
        throttles: odds(4, 20),
        races: odds(6, 25),
        stragglers: odds(1, 4),
        request: random.choice([5, 60, 400]).unwrap(),
        patch: random.choice([5, 200, 2000]).unwrap(),
        watch: random.choice([5, 200, 2000]).unwrap(),
    }
}

fn to_a_leader(
    simulation: &mut Simulation,
    strike: impl FnOnce(&mut Leaders, Role, &mut Outside<'_>) -> Option<()>,
) -> Option<String> {
    let role = *simulation.random.choice(simulation.busy)?;
    let (leaders, mut outside) = simulation.parts();
    strike(leaders, role, &mut outside).map(|()| role.name().to_owned())
}

fn shut_down(simulation: &mut Simulation) -> Option<String> {
    to_a_leader(simulation, |leaders, role, outside| leaders.shut_down(role, outside.server.now))
}

fn live_pod(simulation: &mut Simulation) -> Option<Address> {
    let is_a_live_step = |(address, pod): &(Address, Rc<Value>)| address.namespace == NAMESPACE && !has_ended(pod);
    simulation.pick(simulation.server.all(Kind::POD).into_iter().filter(is_a_live_step)).map(|(address, _)| address)
}

/// As when its node is deleted.
fn remove_pod(simulation: &mut Simulation) -> Option<String> {
    let pod = live_pod(simulation)?;
    simulation.server.delete(&pod);
    Some(pod.name)
}

fn drain_pod(simulation: &mut Simulation) -> Option<String> {
    let pod = live_pod(simulation)?;
    simulation.server.ask_to_delete(&pod, &Value::Null).ok().map(|_| pod.name)
}

fn evict_pod(simulation: &mut Simulation) -> Option<String> {
    let pod = live_pod(simulation)?;
    evict(&mut simulation.server, &pod);
    Some(pod.name)
}

/// As Kubernetes does when there are too many, whether or not any controller has seen them end.
fn collect_pods(simulation: &mut Simulation) -> Option<String> {
    let ended = Vec::from_iter(simulation.server.all(Kind::POD).into_iter().filter(|(_, pod)| has_ended(pod)));
    ended.iter().for_each(|(address, _)| _ = simulation.server.ask_to_delete(address, &Value::Null));
    (!ended.is_empty()).then(String::new)
}

fn fill_quota(simulation: &mut Simulation) -> Option<String> {
    simulation.busy.contains(&Role::Workflows).then_some(())?;
    let length = SignedDuration::from_secs(simulation.random.i64(1..5));
    let until = simulation.server.now + length;
    refuse(simulation, "exceeded quota", move |server, address| {
        address.kind == Kind::POD && address.namespace == NAMESPACE && server.now < until
    });
    Some(format!("for {length:#}"))
}

/// It outlasts the other faults, so that a set's refresh is followed by writes that keep failing.
fn deny_apps(simulation: &mut Simulation) -> Option<String> {
    simulation.busy.contains(&Role::Sets).then_some(())?;
    refuse(simulation, "denied by a policy", |_, address| address.kind == Kind::APPLICATION);
    Some(String::new())
}

fn refuse(simulation: &mut Simulation, message: &'static str, applies: impl Fn(&Server, &Address) -> bool + 'static) {
    let earlier = simulation.server.admission.take();
    simulation.server.admission = Some(Box::new(move |server, address, object| {
        if applies(server, address) {
            return Err(ApiError::of_status(403, "Forbidden", message));
        }
        earlier.as_ref().map_or(Ok(()), |admit| admit(server, address, object))
    }));
}

fn toggle_repository(simulation: &mut Simulation) -> Option<String> {
    simulation.busy.contains(&Role::Apps).then_some(())?;
    let is_down = &mut simulation.jobs.repository.is_down;
    *is_down = !*is_down;
    Some(if *is_down { "down" } else { "up" }.to_owned())
}
