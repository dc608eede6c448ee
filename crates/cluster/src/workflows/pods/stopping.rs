//! Ending a pod's containers while keeping the pod, and with it their logs.

use jiff::{SignedDuration, Timestamp};
use tiphys_api::names::container::WAIT;

use super::seen::SeenPod;

const SIGTERM: u8 = 15;
const SIGKILL: u8 = 9;
/// How long a kill may take to show in the pod's status.
const KILL_PATIENCE: SignedDuration = SignedDuration::from_secs(15);
const MAX_NUDGES: u8 = 20;
const MAX_GRACE_SECONDS: i64 = 24 * 60 * 60;

/// Each step is taken only if the one before did not work, so a signal that is lost or refused needs no handling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Stopping {
    #[default]
    Unsignalled,
    /// `wait` has been told not to wait for a container that never started. It may then take long to save
    /// outputs, so it is told many times before the pod is given up.
    Nudged {
        times: u8,
        again_at: Timestamp,
    },
    Terminated {
        kill_at: Timestamp,
    },
    Killed {
        delete_at: Timestamp,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Measure {
    None,
    /// A command for each container.
    Exec(Vec<(String, Vec<String>)>),
    /// The kubelet can end what we cannot.
    Delete,
}

impl Stopping {
    /// What to do about a live pod now. Fails if its own kill command cannot be read.
    pub(super) fn next(&mut self, pod: &SeenPod, is_wanted: bool, now: Timestamp) -> Result<Measure, String> {
        // `wait` may be saving outputs, for as long as that takes.
        let steps = || pod.running_containers().filter(|&name| name != WAIT);
        let is_waiting = || pod.running_containers().any(|name| name == WAIT);
        match *self {
            Self::Unsignalled | Self::Nudged { .. } if !is_wanted && pod.phase() != "Running" => Ok(Measure::Delete),
            Self::Unsignalled | Self::Nudged { .. } if !is_wanted || pod.has_only_sidecars_left() => {
                let grace = SignedDuration::from_secs(pod.grace_seconds().clamp(0, MAX_GRACE_SECONDS));
                *self = Self::Terminated { kill_at: now + grace };
                signal(pod, pod.running_containers(), SIGTERM)
            }
            Self::Unsignalled if pod.has_failed_to_start() && is_waiting() => self.nudge(pod, 0, now),
            Self::Nudged { times, again_at } if again_at <= now && is_waiting() => self.nudge(pod, times, now),
            Self::Terminated { kill_at } if kill_at <= now => {
                *self = Self::Killed { delete_at: now + KILL_PATIENCE };
                signal(pod, steps(), SIGKILL)
            }
            Self::Killed { delete_at } if delete_at <= now && steps().next().is_some() => Ok(Measure::Delete),
            _ => Ok(Measure::None),
        }
    }

    pub(super) fn alarm(self) -> Option<Timestamp> {
        match self {
            Self::Unsignalled => None,
            Self::Nudged { again_at: time, .. }
            | Self::Terminated { kill_at: time }
            | Self::Killed { delete_at: time } => Some(time),
        }
    }

    fn nudge(&mut self, pod: &SeenPod, earlier: u8, now: Timestamp) -> Result<Measure, String> {
        if earlier == MAX_NUDGES {
            return Ok(Measure::Delete);
        }
        *self = Self::Nudged { times: earlier + 1, again_at: now + KILL_PATIENCE };
        signal(pod, [WAIT].into_iter(), SIGTERM)
    }
}

fn signal<'p>(pod: &SeenPod, containers: impl Iterator<Item = &'p str>, signal: u8) -> Result<Measure, String> {
    let commands = containers.map(|name| Ok(pod.kill_command(name, signal)?.map(|words| (name.to_owned(), words))));
    Ok(commands.collect::<Result<Option<_>, String>>()?.map_or(Measure::Delete, Measure::Exec))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tiphys_api::names::path::LAUNCHER;

    use super::*;
    use crate::seam::Object;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn pod(phase: &str, [wait, main, proxy]: [&Value; 3]) -> SeenPod {
        let states = [("wait", wait), ("main", main), ("proxy", proxy)].map(|(n, s)| json!({"name": n, "state": s}));
        let pod = json!({
            "metadata": {"annotations": {"workflows.argoproj.io/kill-cmd-proxy": r#"["quit", "-%d"]"#, "kubectl.kubernetes.io/default-container": "proxy"}},
            "spec": {"containers": [{"name": "wait"}, {"name": "main", "command": [LAUNCHER]}, {"name": "proxy"}]},
            "status": {"phase": phase, "containerStatuses": states},
        });
        SeenPod::of(&Object::parse(&pod.to_string()).unwrap())
    }

    fn commands(measure: Result<Measure, String>) -> Vec<String> {
        let Ok(Measure::Exec(commands)) = measure else { panic!("{measure:?}") };
        commands.iter().map(|(name, words)| format!("{name}: {}", words.join(" ").replace(LAUNCHER, "L"))).collect()
    }

    #[test]
    fn a_pod_that_will_not_stop_is_asked_then_killed_then_deleted() {
        let running = json!({"running": {}});
        let (pod, mut stopping) = (pod("Running", [&running; 3]), Stopping::default());
        assert_eq!(stopping.next(&pod, true, NOW), Ok(Measure::None));
        assert_eq!(
            commands(stopping.next(&pod, false, NOW)),
            ["wait: L kill 15", "main: L kill 15", "proxy: quit -15"]
        );
        assert_eq!(stopping.next(&pod, false, NOW), Ok(Measure::None));
        assert_eq!(
            commands(stopping.next(&pod, false, stopping.alarm().unwrap())),
            ["main: L kill 9", "proxy: quit -9"]
        );
        assert_eq!(stopping.next(&pod, false, stopping.alarm().unwrap()), Ok(Measure::Delete));
    }

    #[test]
    fn what_the_executor_cannot_see_is_signalled_unasked() {
        let (running, ended) = (json!({"running": {}}), json!({"terminated": {"exitCode": 0}}));
        let unstarted = json!({"terminated": {"exitCode": 128, "reason": "StartError"}});
        let next = |states| commands(Stopping::default().next(&pod("Running", states), true, NOW));
        assert_eq!(next([&ended, &ended, &running]), ["proxy: quit -15"]);
        assert_eq!(next([&running, &unstarted, &running]), ["wait: L kill 15"]);
    }

    #[test]
    fn a_lost_signal_to_wait_is_repeated_until_the_pod_is_given_up() {
        let (running, unstarted) =
            (json!({"running": {}}), json!({"terminated": {"exitCode": 128, "reason": "StartError"}}));
        let (pod, mut stopping) = (pod("Running", [&running, &unstarted, &running]), Stopping::default());
        for _ in 0..MAX_NUDGES {
            assert_eq!(commands(stopping.next(&pod, true, stopping.alarm().unwrap_or(NOW))), ["wait: L kill 15"]);
        }
        assert_eq!(stopping.next(&pod, true, stopping.alarm().unwrap()), Ok(Measure::Delete));
    }

    #[test]
    fn a_pod_that_argo_started_is_signalled_through_argos_executor() {
        let containers = [("wait", "argoexec"), ("main", "/var/run/argo/argoexec")];
        let pod = json!({
            "spec": {"containers": containers.map(|(name, program)| json!({"name": name, "command": [program]}))},
            "status": {"phase": "Running", "containerStatuses": containers.map(|(name, _)| json!({"name": name, "state": {"running": {}}}))},
        });
        let pod = SeenPod::of(&Object::parse(&pod.to_string()).unwrap());
        let expected = ["wait: argoexec kill 15 1", "main: /var/run/argo/argoexec kill 15 1"];
        assert_eq!(commands(Stopping::default().next(&pod, false, NOW)), expected);
    }

    #[test]
    fn a_pod_that_has_not_started_is_deleted() {
        let waiting = json!({"waiting": {}});
        assert_eq!(Stopping::default().next(&pod("Pending", [&waiting; 3]), false, NOW), Ok(Measure::Delete));
    }
}
