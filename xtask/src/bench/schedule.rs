//! Works out which trials a command line asks for, and runs them one after another.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::Args;
use super::catalog::{self, Against, Ground, Peer, SCENES, Scene, Workload};
use super::drift::Drift;
use super::results::{Contender, Entry, Results, median};
use super::rig::products::POLL_INTERVAL;
use super::trial::Order;
use crate::{Result, cargo};

const ROUNDS_WITHOUT_CLUSTER: usize = 7;

/// A trial to come.
struct Turn {
    contender: Contender,
    requeue_time: Option<String>,
    workloads: Vec<String>,
}

/// Gives the trials that have failed. A failure does not stop the others.
pub(super) fn run(args: &Args, results: &mut Results) -> Result<Vec<String>> {
    let chosen = choose(&args.workloads, results)?;
    let plan = SCENES.iter().map(|scene| (scene, turns(scene, &chosen, args)));
    let plan: Vec<_> = plan.filter(|(_, turns)| !turns.is_empty()).collect();
    if plan.is_empty() {
        return Err("none of these contenders has any of these workloads".into());
    }
    let (programs, images) = (args.programs.programs()?, tempfile::tempdir()?);
    let on_kubelet = plan.iter().filter(|(scene, _)| scene.ground == Ground::Kubelet).flat_map(|(_, turns)| turns);
    if let Some(with_argo) = on_kubelet.map(|turn| is_argo(turn.contender)).max() {
        args.programs.write_images(&programs, with_argo, images.path())?;
    }
    let mut failures = Vec::new();
    for (scene, turns) in plan {
        let usual_rounds = if scene.ground == Ground::Machine { ROUNDS_WITHOUT_CLUSTER } else { 1 };
        let (mut rounds, mut drift) = (BTreeMap::<_, Vec<Entry>>::new(), Drift::default());
        drift.probe();
        // Contenders take turns, so that a busy spell of the machine falls on all of them.
        for turn in (0..args.rounds.map_or(usual_rounds, usize::from)).flat_map(|_| &turns) {
            let output = tempfile::NamedTempFile::new()?;
            let order = Order {
                workloads: turn.workloads.clone(),
                contender: turn.contender,
                requeue_time: turn.requeue_time.clone(),
                shrink: args.shrink.get(),
                cap: Duration::from_secs(args.cap.into()) * scene.patience,
                programs: programs.clone(),
                output: output.path().to_owned(),
            };
            failures.extend(hold(scene, &order, images.path())?);
            drift.probe();
            for line in std::fs::read_to_string(&output)?.lines() {
                let entry: Entry = serde_json::from_str(line)?;
                let alike = rounds.entry(entry.key()).or_default();
                alike.push(entry);
                results.put(median(alike.clone(), |entry| entry.measurement.wall())?);
            }
            args.json.as_deref().map_or(Ok(()), |path| results.write(path))?;
        }
        if let Some(ratio) = drift.excess() {
            let name = &turns[0].workloads[0];
            eprintln!(
                "warning: the machine's speed varied {ratio:.1}-fold during `{name}`, so its ratios are in doubt"
            );
        }
    }
    failures.dedup();
    Ok(failures)
}

/// The workloads that the patterns name, and those that they are measured against, unless there are figures for them.
fn choose(patterns: &[String], results: &Results) -> Result<Vec<&'static str>> {
    let mut chosen: Vec<&Workload> = if patterns.is_empty() { catalog::workloads().collect() } else { Vec::new() };
    for pattern in patterns {
        let matches = |name: &str| pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start));
        let before = chosen.len();
        chosen.extend(catalog::workloads().filter(|workload| matches(workload.name)));
        if chosen.len() == before {
            return Err(format!("there is no workload `{pattern}`: see --list").into());
        }
    }
    let baselines = chosen.iter().flat_map(|workload| workload.targets).filter_map(|target| match target.against {
        Against::Workload(name) => results.best(name, Contender::Tiphys).is_none().then_some(name),
        Against::Rival(_) | Against::Nothing => None,
    });
    Ok(chosen.iter().map(|workload| workload.name).chain(baselines).collect())
}

fn turns(scene: &Scene, chosen: &[&str], args: &Args) -> Vec<Turn> {
    let mut turns = Vec::new();
    for contender in Contender::ALL.into_iter().filter(|contender| scene.admits(*contender)) {
        let is_wanted = |workload: &&Workload| match args.contenders.as_slice() {
            _ if !chosen.contains(&workload.name) => false,
            [] => contender == Contender::Tiphys || workload.is_against(contender),
            named => named.contains(&contender),
        };
        let workloads: Vec<_> = scene.workloads.iter().filter(is_wanted).map(|it| it.name.to_owned()).collect();
        let is_argo_workflows = is_argo(contender) && scene.peer == Some(Peer::Workflows);
        let requeue_times = match contender {
            _ if workloads.is_empty() => continue,
            _ if is_argo_workflows && args.programs.argo_workflows.is_none() => {
                eprintln!("{}: {} is left out, for want of --argo-workflows", workloads.join(", "), contender.title());
                continue;
            }
            Contender::Argo if is_argo_workflows => args.requeue_times.iter().cloned().map(Some).collect(),
            _ => vec![None],
        };
        let turn = |requeue_time| Turn { contender, requeue_time, workloads: workloads.clone() };
        turns.extend(requeue_times.into_iter().map(turn));
    }
    turns
}

fn is_argo(contender: Contender) -> bool {
    matches!(contender, Contender::Argo | Contender::ArgoDefaults)
}

/// Gives the trial's name if it has failed. It has then said why.
fn hold(scene: &Scene, order: &Order, images: &Path) -> Result<Option<String>> {
    let script = |name: &str| cargo::workspace().join("scripts").join(name).into_os_string();
    let mut words = match scene.ground {
        Ground::Machine => Vec::new(),
        Ground::ApiServer => vec![script("with-cluster"), "--no-node".into()],
        Ground::Kubelet => vec![script("with-cluster"), "--images".into(), images.into()],
    };
    words.extend((is_argo(order.contender) && scene.peer == Some(Peer::Cd)).then(|| script("with-argocd")));
    words.push(std::env::current_exe()?.into());
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).arg("bench-trial").arg(serde_json::to_string(order)?);
    command.env("ARGOCD_RECONCILIATION_TIMEOUT", POLL_INTERVAL).stdin(Stdio::null());
    // With Debian's etcd, that gate fails every watch that names no version, and Argo Workflows is left to poll.
    command.env("CLUSTER_FEATURE_GATES", "WatchList=false");

    let tuning = order.requeue_time.as_ref().map(|time| format!(" ({time})")).unwrap_or_default();
    let name = format!("{} on {}{tuning}", order.workloads.join(", "), order.contender.title());
    let began = Instant::now();
    let has_passed = command.status().map_err(|error| format!("{}: {error}", words[0].display()))?.success();
    eprintln!("{name}: {} after {:.0?}", if has_passed { "over" } else { "FAILED" }, began.elapsed());
    Ok((!has_passed).then_some(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workload_brings_its_baseline_and_an_unknown_one_is_refused() {
        let none = Results { machine: String::new(), shrink: 1, entries: Vec::new() };
        assert_eq!(choose(&["workflows-x*".into()], &none).unwrap(), ["workflows-x10", "workflows"]);
        assert!(choose(&["workflow".into()], &none).unwrap_err().to_string().contains("`workflow`"));
    }
}
