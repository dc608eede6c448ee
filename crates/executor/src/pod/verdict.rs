//! What the last report says. A success may be taken at its word, so it claims only what the executor knows.

use tiphys_api::names::container::MAIN;
use tiphys_api::workflow::{NodePhase, NodeResult, Outputs};
use tiphys_launcher::{EXIT_KILLED, EXIT_NOT_RUN, EXIT_TERMINATED, Ending};

use super::PodError;

/// All that the reporting container knows of its pod's end.
#[derive(Default)]
pub(super) struct Facts<'a> {
    pub mains: &'a [(&'a str, Ending)],
    pub sidecars: &'a [(&'a str, Ending)],
    /// The reporting container's own name, and why it fails.
    pub own_failure: Option<(&'a str, &'a PodError)>,
    /// Whether the whole pod was told to end while main containers ran.
    pub was_interrupted: bool,
}

impl<'a> Facts<'a> {
    pub(super) fn result(&self, mut outputs: Outputs) -> NodeResult {
        let main = self.mains.iter().find(|(name, _)| *name == MAIN);
        outputs.exit_code = main.map(|(_, ending)| ending.code().to_string());
        let (phase, message) = self.failure().unwrap_or((NodePhase::Succeeded, String::new()));
        NodeResult { phase: Some(phase), message, outputs: Some(Box::new(outputs)), progress: None }
    }

    /// The containers that are known to have ended well. Of one that vanished or never started, only the kubelet knows.
    pub(super) fn vouched_for(&self) -> impl Iterator<Item = &'a str> {
        let mains = self.mains.iter().filter(|(_, ending)| *ending == Ending::Exited(0));
        let sidecars = self.sidecars.iter().filter(
            |(_, ending)| matches!(ending, Ending::Exited(code) | Ending::Stopped(code) if is_fine_for_sidecar(*code)),
        );
        mains.chain(sidecars).map(|(name, _)| *name)
    }

    /// In the order and the words of the pod's status, which this stands in for only when the pod is gone.
    fn failure(&self) -> Option<(NodePhase, String)> {
        let was_stopped = self.mains.iter().any(|(_, ending)| matches!(ending, Ending::Stopped(_) | Ending::Dismissed));
        if self.was_interrupted || was_stopped || matches!(self.own_failure, Some((_, PodError::Terminated))) {
            return Some((NodePhase::Error, "pod deleted".into()));
        }
        let failed = |(name, ending): &(&str, Ending)| (NodePhase::Failed, exit_message(name, ending.code()));
        let main = self.mains.iter().find(|(_, ending)| ending.code() != 0).map(failed);
        let own = self.own_failure.map(|(name, error)| {
            let phase = if name == MAIN { NodePhase::Failed } else { NodePhase::Error };
            (phase, format!("{}: {error}", exit_message(name, EXIT_NOT_RUN)))
        });
        let sidecar = self.sidecars.iter().find(|(_, ending)| !is_fine_for_sidecar(ending.code())).map(failed);
        main.or(own).or(sidecar)
    }
}

pub(super) fn of_own_failure(container: &str, error: &PodError) -> NodeResult {
    Facts { own_failure: Some((container, error)), ..Facts::default() }.result(Outputs::default())
}

fn is_fine_for_sidecar(code: u8) -> bool {
    [0, EXIT_KILLED, EXIT_TERMINATED].contains(&code)
}

fn exit_message(container: &str, code: u8) -> String {
    format!("{container}: Error (exit code {code})")
}

#[cfg(test)]
mod tests {
    use Ending::{Dismissed, Exited, Stopped, Vanished};

    use super::*;

    fn judged(main: Ending, sidecar: Ending) -> (NodePhase, String, String) {
        let facts = Facts { mains: &[("main", main)], sidecars: &[("side", sidecar)], ..Facts::default() };
        let result = facts.result(Outputs::default());
        assert_eq!(result.outputs.unwrap().exit_code, Some(main.code().to_string()));
        (result.phase.unwrap(), result.message, facts.vouched_for().collect::<Vec<_>>().join(","))
    }

    #[test]
    fn a_sidecar_is_vouched_for_only_if_it_is_known_to_have_ended_well() {
        assert_eq!(judged(Exited(0), Stopped(143)), (NodePhase::Succeeded, String::new(), "main,side".into()));
        for unknown in [Vanished, Dismissed] {
            assert_eq!(judged(Exited(0), unknown), (NodePhase::Succeeded, String::new(), "main".into()));
        }
        assert_eq!(
            judged(Exited(0), Exited(2)),
            (NodePhase::Failed, "side: Error (exit code 2)".into(), "main".into())
        );
    }

    #[test]
    fn a_main_that_was_stopped_has_not_succeeded_whatever_its_code() {
        assert_eq!(judged(Stopped(0), Exited(0)), (NodePhase::Error, "pod deleted".into(), "side".into()));
        assert_eq!(judged(Vanished, Exited(2)).1, "main: Error (exit code 137)");
    }
}
