//! What people do to the cluster and to git.

pub(super) mod apps;
mod specs;
pub(super) mod workflows;

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_cluster::seam::Address;

use super::leaders::Role;
use super::simulation::Simulation;

/// What stays the same through one seed.
pub(super) struct Habits {
    pub(super) calm_since: Option<Timestamp>,
    limits_parallelism: bool,
    restarts_pods: bool,
    /// Otherwise nothing polls and a webhook tells of each commit, so a refresh that is lost is never made good.
    polls: bool,
    rolls_out: bool,
    serial: usize,
}

impl Habits {
    pub(super) fn new(random: &mut Rng) -> Self {
        let [limits_parallelism, restarts_pods, polls, rolls_out] = [3, 2, 4, 4].map(|odds| random.u8(..odds) == 0);
        Self { calm_since: None, limits_parallelism, restarts_pods, polls, rolls_out, serial: 0 }
    }

    /// A number that tells one edit from all others.
    fn next_edition(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }
}

pub(super) fn mend_configs(simulation: &mut Simulation) {
    if simulation.busy.contains(&Role::Workflows) {
        workflows::mend_config(simulation);
    }
    if simulation.busy.contains(&Role::Apps) {
        apps::mend_settings(simulation);
    }
}

/// Ends the waits that only a person can end.
pub(super) fn do_what_is_waited_for(simulation: &mut Simulation) {
    workflows::resume(simulation);
    workflows::end_schedule(simulation);
    apps::approve_deletion(simulation);
    apps::sync_again(simulation);
}

fn put_config_map(simulation: &mut Simulation, address: &Address, data: &Value) {
    let (server, map) = (&mut simulation.server, json!({"data": data}));
    server.patch(address, &map).or_else(|_| server.create(address, map)).unwrap();
}
