//! Every workload, with its targets.

use self::Metric::{Cpu, Memory, Wall};
use super::results::{Contender, Measurement};
use super::scenes::workflows::Shape;
use super::scenes::{apps, engine, kubelet, local, memory, server, workflows};
use super::trial::Trial;
use crate::Result;

const KIB: f64 = 1024.0;
const MIB: f64 = KIB * KIB;
const ARGO: Against = Against::Rival(Contender::Argo);
const FLOOR: Against = Against::Rival(Contender::Floor);

/// One set-up, and the workloads that are measured in it one after another.
pub(super) struct Scene {
    pub(super) ground: Ground,
    pub(super) peer: Option<Peer>,
    has_floor: bool,
    /// How many times the cap a contender gets.
    pub(super) patience: u32,
    pub(super) play: fn(&Trial) -> Result<()>,
    pub(super) workloads: &'static [Workload],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ground {
    Machine,
    ApiServer,
    Kubelet,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Peer {
    Cd,
    Workflows,
}

pub(super) struct Workload {
    pub(super) name: &'static str,
    pub(super) title: &'static str,
    pub(super) targets: &'static [Target],
}

/// The figure of Tiphys, divided by what it is against, is to be at most the limit. With no limit it is only reported.
pub(super) struct Target {
    pub(super) metric: Metric,
    pub(super) against: Against,
    pub(super) limit: Option<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Against {
    Rival(Contender),
    /// Tiphys itself, in another workload.
    Workload(&'static str),
    Nothing,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Metric {
    Wall,
    Cpu,
    Memory,
}

impl Metric {
    pub(super) const ALL: [Self; 3] = [Wall, Cpu, Memory];

    pub(super) fn of(self, measurement: &Measurement) -> Option<f64> {
        match self {
            Wall => measurement.wall_seconds,
            Cpu => measurement.cpu_seconds,
            Memory => measurement.memory_bytes,
        }
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Wall => "wall time",
            Cpu => "CPU time",
            Memory => "memory",
        }
    }
}

impl Scene {
    pub(super) fn admits(&self, contender: Contender) -> bool {
        match contender {
            Contender::Tiphys => true,
            Contender::Argo => self.peer.is_some(),
            Contender::ArgoDefaults => self.peer == Some(Peer::Workflows),
            Contender::Floor => self.has_floor,
        }
    }
}

impl Workload {
    pub(super) fn is_against(&self, contender: Contender) -> bool {
        self.targets.iter().any(|target| target.against == Against::Rival(contender))
    }
}

pub(super) fn workloads() -> impl Iterator<Item = &'static Workload> {
    SCENES.iter().flat_map(|scene| scene.workloads)
}

const fn workload(name: &'static str, title: &'static str, targets: &'static [Target]) -> Workload {
    Workload { name, title, targets }
}

const fn at_most(metric: Metric, limit: f64, against: Against) -> Target {
    Target { metric, against, limit: Some(limit) }
}

const fn report(metric: Metric, against: Against) -> Target {
    Target { metric, against, limit: None }
}

const fn fits_in(bytes: f64) -> Target {
    at_most(Memory, bytes, Against::Nothing)
}

const fn scales_from(metric: Metric, limit: f64, baseline: &'static str) -> Target {
    at_most(metric, limit, Against::Workload(baseline))
}

const ALONE: Scene =
    Scene { ground: Ground::ApiServer, peer: None, has_floor: false, patience: 1, play: |_| Ok(()), workloads: &[] };
const APPS: Scene = Scene { peer: Some(Peer::Cd), has_floor: true, ..ALONE };
const WORKFLOWS: Scene = Scene { peer: Some(Peer::Workflows), has_floor: true, ..ALONE };
const LOCAL: Scene = Scene { ground: Ground::Machine, has_floor: true, ..ALONE };
const ENGINE: Scene = Scene { ground: Ground::Machine, ..ALONE };
const LARGE_RUN: &[Target] = &[at_most(Wall, 1. / 3., ARGO), at_most(Cpu, 1. / 20., ARGO), at_most(Wall, 1.5, FLOOR)];
const EXECUTOR: &[Target] = &[fits_in(12. * MIB), report(Memory, ARGO)];

#[rustfmt::skip]
pub(super) const SCENES: &[Scene] = &[
    Scene { play: apps::monorepo, workloads: &[
        workload("apps", "500 apps from one set, until Synced and Healthy", &[
            at_most(Wall, 1. / 10., ARGO), at_most(Cpu, 1. / 25., ARGO), at_most(Memory, 1. / 8., ARGO),
            at_most(Wall, 2.5, FLOOR),
        ]),
        workload("apps-commit", "a commit to one of 500 apps, all refreshed", &[
            at_most(Wall, 1. / 5., ARGO), at_most(Cpu, 1. / 25., ARGO), report(Wall, FLOOR),
        ]),
        workload("apps-refresh", "a refresh of one app, until its change is live", &[
            at_most(Wall, 1. / 4., ARGO), report(Wall, FLOOR),
        ]),
    ], ..APPS },
    Scene { play: apps::templated, workloads: &[
        workload("templated", "200 Kustomize and 200 Helm apps, until Synced and Healthy", &[
            report(Wall, ARGO), report(Wall, FLOOR),
        ]),
        workload("templated-commit", "a commit to one of those 400, all refreshed", &[
            at_most(Wall, 1. / 10., ARGO), report(Wall, FLOOR),
        ]),
    ], ..APPS },
    Scene { ground: Ground::Kubelet, play: kubelet::chain, workloads: &[
        workload("chain", "a chain of 20 steps on a real kubelet", &[
            at_most(Wall, 1. / 2., ARGO), report(Wall, Against::Rival(Contender::ArgoDefaults)),
            at_most(Wall, 1.25, FLOOR),
        ]),
        workload("executor-init", "the `init` container of a step", EXECUTOR),
        workload("executor-wait", "the `wait` container of a step", EXECUTOR),
    ], ..WORKFLOWS },
    Scene { play: |trial| workflows::many(trial, "workflows", 2_000), workloads: &[
        workload("workflows", "2,000 workflows of one pod", &[
            at_most(Wall, 1., ARGO), at_most(Cpu, 1. / 10., ARGO), at_most(Memory, 1. / 4., ARGO),
            at_most(Wall, 1.5, FLOOR),
        ]),
    ], ..WORKFLOWS },
    Scene { play: |trial| workflows::large(trial, "fan-out", Shape::FanOut, 5_000), workloads: &[
        workload("fan-out", "a fan-out of 5,000 pods", LARGE_RUN),
    ], ..WORKFLOWS },
    Scene { play: |trial| workflows::large(trial, "layered", Shape::Layered, 5_000), workloads: &[
        workload("layered", "a layered DAG of 5,000 pods", LARGE_RUN),
    ], ..WORKFLOWS },

    Scene { play: |trial| local::steps(trial, "process", local::Shape::Chain), workloads: &[
        workload("process-chain", "a chain of 1,000 local processes", &[at_most(Wall, 3., FLOOR)]),
    ], ..LOCAL },
    Scene { play: |trial| local::steps(trial, "process", local::Shape::FanOut), workloads: &[
        workload("process-fan-out", "a fan-out of 1,000 local processes", &[at_most(Wall, 3., FLOOR)]),
    ], ..LOCAL },
    Scene { play: |trial| local::steps(trial, "sandbox", local::Shape::Chain), workloads: &[
        workload("sandbox-chain", "a chain of 1,000 local sandboxes", &[at_most(Wall, 2., FLOOR)]),
    ], ..LOCAL },
    Scene { play: |trial| local::steps(trial, "sandbox", local::Shape::FanOut), workloads: &[
        workload("sandbox-fan-out", "a fan-out of 1,000 local sandboxes", &[at_most(Wall, 2., FLOOR)]),
    ], ..LOCAL },
    Scene { play: local::one_step, workloads: &[
        workload("one-step", "`tiphys run` of one step", &[at_most(Wall, 10., FLOOR)]),
    ], ..LOCAL },

    Scene { play: memory::idle, workloads: &[workload("idle", "the idle controller", &[fits_in(30. * MIB)])], ..ALONE },
    Scene { has_floor: false, play: memory::finished, workloads: &[
        workload("finished", "what each of 20,000 finished workflows adds", &[fits_in(KIB)]),
    ], ..WORKFLOWS },
    Scene { has_floor: false, play: memory::unmanaged, workloads: &[
        workload("unmanaged", "what each of 50,000 objects that no app manages adds", &[fits_in(KIB)]),
    ], ..APPS },

    Scene { patience: 10, play: apps::tenfold, workloads: &[
        workload("apps-x10", "5,000 apps from one set", &[scales_from(Cpu, 12., "apps"), fits_in(400. * MIB)]),
    ], ..APPS },
    Scene { patience: 10, play: |trial| workflows::many(trial, "workflows-x10", 20_000), workloads: &[
        workload("workflows-x10", "20,000 workflows of one pod", &[scales_from(Cpu, 12., "workflows")]),
    ], ..WORKFLOWS },
    Scene { patience: 10, play: |trial| workflows::offloaded(trial, "fan-out-x10", 50_000), workloads: &[
        workload("fan-out-x10", "a fan-out of 50,000 pods", &[scales_from(Cpu, 12., "fan-out")]),
    ], ..WORKFLOWS },

    Scene { play: |trial| engine::sizes(trial, "engine-fan-out", Shape::FanOut), workloads: &[
        workload("engine-fan-out", "the engine alone, a fan-out of 10,000", &[]),
        workload("engine-fan-out-x10", "the engine alone, a fan-out of 100,000", &[
            scales_from(Wall, 12., "engine-fan-out"), fits_in(500. * MIB),
        ]),
    ], ..ENGINE },
    Scene { play: |trial| engine::sizes(trial, "engine-layered", Shape::Layered), workloads: &[
        workload("engine-layered", "the engine alone, a layered DAG of 10,000", &[]),
        workload("engine-layered-x10", "the engine alone, a layered DAG of 100,000", &[
            scales_from(Wall, 12., "engine-layered"), fits_in(500. * MIB),
        ]),
    ], ..ENGINE },

    Scene { play: server::workflow_lists, workloads: &[
        workload("list-workflows", "the first page of 1,000 workflows", &[]),
        workload("list-workflows-x10", "the first page of 10,000 workflows", &[scales_from(Wall, 2., "list-workflows")]),
        workload("list-workflows-changing", "that page while workflows change", &[]),
        workload("list-workflows-streams", "that page with 500 streams open as well", &[
            report(Wall, Against::Workload("list-workflows-changing")),
        ]),
        workload("list-workflows-streams-later", "the same, after four times as long", &[
            report(Memory, Against::Workload("list-workflows-streams")),
        ]),
    ], ..ALONE },
    Scene { play: server::app_lists, workloads: &[
        workload("list-applications", "the first page of 500 apps", &[]),
        workload("list-applications-x10", "the first page of 5,000 apps", &[scales_from(Wall, 2., "list-applications")]),
        workload("list-applications-changing", "that page while apps change", &[]),
        workload("list-applications-streams", "that page with 500 streams open as well", &[
            report(Wall, Against::Workload("list-applications-changing")),
        ]),
        workload("list-applications-streams-later", "the same, after four times as long", &[
            report(Memory, Against::Workload("list-applications-streams")),
        ]),
    ], ..ALONE },
    Scene { play: server::pages::run, workloads: &[
        workload("page-run", "the web page of a run of 100 nodes, until it is usable", &[]),
        workload("page-run-large", "that of 10,000 nodes", &[scales_from(Wall, 3., "page-run")]),
    ], ..ALONE },
    Scene { play: server::pages::list, workloads: &[
        workload("page-apps", "the web page of 100 apps, until it is usable", &[]),
        workload("page-apps-large", "that of 5,000 apps", &[scales_from(Wall, 3., "page-apps")]),
    ], ..ALONE },
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_distinct_and_every_target_can_be_measured() {
        let count = |name: &str| workloads().filter(|workload| workload.name == name).count();
        for (scene, workload) in SCENES.iter().flat_map(|scene| scene.workloads.iter().map(move |it| (scene, it))) {
            let can_be_measured = |target: &Target| match target.against {
                Against::Rival(contender) => scene.admits(contender),
                Against::Workload(name) => count(name) == 1,
                Against::Nothing => true,
            };
            assert!(count(workload.name) == 1 && workload.targets.iter().all(can_be_measured), "{}", workload.name);
        }
    }
}
