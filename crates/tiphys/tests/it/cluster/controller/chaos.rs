//! Workflows and apps while the controllers, the API server and PostgreSQL are killed, and requests are lost or late.
//!
//! `TIPHYS_WORKFLOWS` and `TIPHYS_APPS` set the size.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tiphys_api::cd::names::IN_CLUSTER_SERVER;
use tiphys_cluster::workflows::archiving::{ARCHIVED, LABEL};

use super::super::apps::harness::{Cd, config_map};
use super::super::harness::{Namespace, Node, in_own_cluster};
use super::super::postgres::{PostgresServer, config_for};
use super::proxy::{Fate, Proxy};
use super::{assert_each_ran_once, chain_of_notes, journal, kill_api_server};
use crate::support::{Running, size};

const STEPS: usize = 2;
const STORM_PER_WORKFLOW: Duration = Duration::from_secs(4);
/// The kubelet takes most of a round to come back from one, and would otherwise start few steps during the storm.
const ROUNDS_PER_OUTAGE: usize = 4;
const LONGEST_RECOVERY: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Blow {
    KillWorkflows,
    KillApps,
    StopDatabase,
    ResumeDatabase,
    KillApiServer,
    Commit,
}

/// Repeated until every step has run, or the time is up. The kills of the controllers after that of the API server find it down.
const ROUND: [Blow; 10] = {
    use Blow::{Commit, KillApiServer, KillApps, KillWorkflows, ResumeDatabase, StopDatabase};
    [
        Commit,
        KillWorkflows,
        StopDatabase,
        KillApps,
        Commit,
        KillWorkflows,
        ResumeDatabase,
        KillApiServer,
        KillApps,
        KillWorkflows,
    ]
};

#[derive(Default)]
struct Weather {
    is_calm: AtomicBool,
    /// Requests that were dropped, left unanswered and delayed.
    counts: [AtomicUsize; 3],
}

impl Weather {
    fn judge(&self) -> Fate {
        let draw = below(25);
        let Some(count) = self.counts.get(draw).filter(|_| !self.is_calm.load(Relaxed)) else { return Fate::Passed };
        count.fetch_add(1, Relaxed);
        match draw {
            0 => Fate::Dropped,
            1 => Fate::Unanswered,
            _ => {
                pause(2000);
                Fate::Passed
            }
        }
    }
}

fn below(limit: usize) -> usize {
    RandomState::new().hash_one(0) as usize % limit
}

fn pause(most_milliseconds: usize) {
    sleep(Duration::from_millis(below(most_milliseconds) as u64));
}

/// Each commit changes one object of each app, and replaces another, which must then be pruned.
fn commit(cd: &Cd, apps: usize, version: usize) {
    for app in 0..apps {
        let data = json!({"version": version.to_string()});
        cd.repo.write(&format!("apps/a{app}/kept.json"), config_map(&format!("a{app}"), data.clone()));
        cd.repo.write(&format!("apps/a{app}/replaced.json"), config_map(&format!("a{app}-v{version}"), data));
    }
    cd.repo.commit();
}

fn set_of(cd: &Cd) -> Value {
    let retry = json!({"limit": -1, "backoff": {"duration": "1s", "maxDuration": "5s"}});
    let spec = json!({
        "project": "default",
        "source": {"repoURL": cd.repo.url(), "path": "{{path}}", "targetRevision": "main"},
        "destination": {"server": IN_CLUSTER_SERVER, "namespace": cd.target.name},
        "syncPolicy": {"automated": {"prune": true, "selfHeal": true}, "retry": retry},
    });
    let generator = json!({"git": {"repoURL": cd.repo.url(), "revision": "main", "directories": [{"path": "apps/*"}]}});
    json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": "all"},
        "spec": {"generators": [generator], "template": {"metadata": {"name": "{{path.basename}}"}, "spec": spec}},
    })
}

/// One that nobody claims, and two with the tracking id of another object, of which one is about to be pruned.
fn create_unowned(target: &Namespace) -> Vec<Value> {
    target.apply(config_map("stranger", json!({})));
    for original in ["a0", "a0-v0"] {
        let mut copy = config_map(&format!("copy-of-{original}"), json!({}));
        let id = format!("a0:/ConfigMap:{}/{original}", target.name);
        copy["metadata"]["annotations"] = json!({"argocd.argoproj.io/tracking-id": id});
        target.apply(copy);
    }
    unowned(target)
}

fn unowned(target: &Namespace) -> Vec<Value> {
    ["stranger", "copy-of-a0", "copy-of-a0-v0"].map(|name| target.get(&format!("configmap {name}"))).into()
}

/// Waits until exactly `count` objects are selected, and `is_settled` holds for each.
#[track_caller]
fn settle(ns: &Namespace, words: &str, count: usize, is_settled: impl Fn(&Value) -> bool) {
    let deadline = Instant::now() + LONGEST_RECOVERY;
    loop {
        let read = ns.kubectl(&format!("get {words} -o json"));
        let list = if read.code == Some(0) { read.json() } else { Value::Null };
        let items = list["items"].as_array().map_or(&[][..], Vec::as_slice);
        let unsettled = items.iter().find(|item| !is_settled(item));
        if items.len() == count && unsettled.is_none() {
            return;
        }
        assert!(Instant::now() < deadline, "{} of {count} {words}: {:#}", items.len(), json!(unsettled));
        sleep(Duration::from_secs(2));
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn every_step_runs_once_every_app_syncs_and_nothing_unowned_goes() {
    in_own_cluster(Node::Present, || {
        let (workflows, apps) = (size("TIPHYS_WORKFLOWS", 6), size("TIPHYS_APPS", 6));
        let (ns, cd, mut database) = (Namespace::new("chaos-runs"), Cd::stopped("chaos"), PostgresServer::start());
        ns.configure(
            json!({"parallelism": 10, "persistence": {"archive": true, "postgresql": config_for(&ns, &database)}}),
        );
        (0..workflows).for_each(|number| ns.submit(&format!("w{number}"), chain_of_notes(&ns, STEPS)));
        cd.configure(json!({"timeout.reconciliation": "5s", "timeout.reconciliation.jitter": "0s"}));
        commit(&cd, apps, 0);
        cd.control.apply(set_of(&cd));
        let strangers = create_unowned(&cd.target);

        let weather = Arc::<Weather>::default();
        let [to_workflows, to_apps] =
            [(&ns, "tiphys-controller"), (&cd.control, "tiphys-apps")].map(|(ns, account)| {
                let weather = Arc::clone(&weather);
                Proxy::start(ns, &ns.kubeconfig_of(account), move |_| weather.judge()).expect("the proxy starts")
            });
        let flags = |proxy: &Proxy| format!("--no-leader-election --kubeconfig {}", proxy.kubeconfig.display());
        let start = |half: usize| -> Option<Running> {
            let of_apps = format!("controller --only apps,appsets --argocd-namespace {}", cd.control.name);
            Some(match half {
                0 => ns.controller_with(&format!("--only workflows {}", flags(&to_workflows))),
                _ => cd.control.home.spawn(&mut cd.control.command(&format!("{of_apps} {}", flags(&to_apps)))),
            })
        };
        let mut controllers = [0, 1].map(start);
        let mut restart = |half: usize| {
            drop(controllers[half].take());
            controllers[half] = start(half);
        };

        let (begun, mut blows, mut version) = (Instant::now(), BTreeMap::<_, usize>::new(), 0);
        let goes_on = || match journal(&ns).len() {
            0 => begun.elapsed() < LONGEST_RECOVERY,
            steps => steps < workflows * STEPS && begun.elapsed() < STORM_PER_WORKFLOW * workflows as u32,
        };
        for round in (0..).take_while(|_| goes_on()) {
            for blow in ROUND.into_iter().filter(|blow| *blow != Blow::KillApiServer || round % ROUNDS_PER_OUTAGE == 0)
            {
                pause(6000);
                *blows.entry(blow).or_default() += 1;
                match blow {
                    Blow::KillWorkflows => restart(0),
                    Blow::KillApps => restart(1),
                    Blow::StopDatabase => database.stop(),
                    Blow::ResumeDatabase => database.resume(),
                    Blow::KillApiServer => kill_api_server(),
                    Blow::Commit => {
                        version += 1;
                        commit(&cd, apps, version);
                    }
                }
            }
            // The next round begins once the API server is back.
            settle(&ns, "serviceaccounts --field-selector metadata.name=default", 1, |_| true);
        }
        weather.is_calm.store(true, Relaxed);
        let (steps, counts) = (journal(&ns).len(), &weather.counts);
        println!("{steps} steps ran in {:?} of {blows:?}; dropped, unanswered, late: {counts:?}", begun.elapsed());
        assert!(steps > 0 && counts.iter().all(|count| count.load(Relaxed) > 0));
        for controller in controllers.iter().flatten() {
            controller.wait_for("controller is ready");
        }

        settle(&ns, "workflows", workflows, |it| it["metadata"]["labels"][LABEL] == ARCHIVED);
        settle(&ns, "workflows", workflows, |it| it["status"]["phase"] == "Succeeded");
        assert_each_ran_once(&ns, workflows * STEPS);
        assert_eq!(ns.tiphys("archive list --status Succeeded -o name").exits(0).stdout.lines().count(), workflows);
        let owned = "metadata.name!=kube-root-ca.crt,metadata.name!=stranger,metadata.name!=copy-of-a0,metadata.name!=copy-of-a0-v0";
        let last = json!({"version": version.to_string()});
        let is_current = |it: &Value| it["data"] == last;
        settle(&cd.target, &format!("configmaps --field-selector {owned}"), apps * 2, is_current);
        settle(&cd.control, "applications", apps, |it| it["status"]["sync"]["status"] == "Synced");
        assert_eq!(unowned(&cd.target), strangers);
    });
}
