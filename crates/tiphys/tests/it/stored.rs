//! The verbs on stored runs.

pub(crate) mod rerun;

use std::fs;
use std::path::Path;

use crate::support::Home;

const RUN: &str = "run wf.yaml --runtime process";

/// Three runs, oldest first: `alpha` and `beta`, which succeeded, and `broken` in the namespace `lab`, which failed.
fn three_runs() -> Home {
    let home = Home::new();
    home.workflow(
        "
  entrypoint: main
  arguments: {parameters: [{name: code, value: 0}]}
  templates:
    - {name: main, steps: [[{name: zip, template: zip}], [{name: add, template: add}]]}
    - name: zip
      container: {image: busybox, command: [sh, -c, 'echo one; echo two; echo packed > /tmp/bundle']}
      initContainers: [{name: setup, image: busybox, command: [echo, aside]}]
      outputs: {artifacts: [{name: bundle, path: /tmp/bundle}]}
    - {name: add, container: {image: busybox, command: [sh, -c, 'echo three; exit {{workflow.parameters.code}}']}}",
    );
    home.tiphys(&format!("{RUN} --name alpha -l team=a")).exits(0);
    home.tiphys(&format!("{RUN} --name beta -l team=b")).exits(0);
    home.tiphys(&format!("{RUN} --name broken -n lab -p code=1")).exits(1);
    home
}

#[test]
fn with_no_kubeconfig_a_verb_points_to_local() {
    let home = Home::new();
    for verb in ["list", "get x", "logs x", "delete x", "resume x", "stop x", "watch x", "submit x", "template list"] {
        home.tiphys(verb).exits(2).says("no kubeconfig").says("--local");
    }
    home.tiphys("retry x").exits(2).says("no kubeconfig").says("--local");
    home.tiphys("submit --local x").exits(2).says("tiphys run");
}

#[test]
fn list_shows_the_newest_first_and_filters() {
    let home = three_runs();
    for (flags, names) in [
        ("", "broken beta alpha"),
        ("-n default", "beta alpha"),
        ("--prefix b", "broken beta"),
        ("-l team=a", "alpha"),
        ("-l team!=a", "broken beta"),
        ("--status failed,Error", "broken"),
        ("--running", ""),
        ("--completed --since 1d", "broken beta alpha"),
        ("--older 1h", ""),
    ] {
        let listed = home.tiphys(&format!("list --local -o name {flags}")).exits(0).stdout;
        assert_eq!(listed.lines().collect::<Vec<_>>().join(" "), names, "{flags}");
    }
    let table = home.tiphys("list --local -o wide").exits(0).prints("0/0/2").prints("code=1").stdout;
    let header: Vec<_> = table.lines().next().unwrap().split_whitespace().collect();
    assert_eq!(
        header,
        ["NAMESPACE", "NAME", "STATUS", "AGE", "DURATION", "PRIORITY", "MESSAGE", "P/R/C", "PARAMETERS"]
    );
    assert_eq!(home.tiphys("list --local -o json").json()[2], home.tiphys("get --local alpha -o json").json());
    home.tiphys("list --local --since soon").exits(2).says("soon");
}

#[test]
fn get_shows_the_steps_in_the_order_in_which_they_ran() {
    let home = three_runs();
    let shown =
        home.tiphys("get --local @latest").exits(0).prints("Name:                broken\n").prints("exit code 1");
    assert!(shown.stdout.find("├─✔ zip").unwrap() < shown.stdout.find("└─✖ add").unwrap(), "{}", shown.stdout);
    assert_eq!(home.tiphys("get --local @latest -n default -o name").stdout, "beta\n");
    home.tiphys("get --local alpah").exits(2).says("did you mean alpha?");

    home.tiphys(&format!("{RUN} --name alpha -n lab")).exits(0);
    home.tiphys("get --local alpha").exits(2).says("several namespaces");
    home.tiphys("get --local alpha -n lab --artifacts out").exits(0);
    assert_eq!(home.read("out/steps/zip/bundle"), "packed\n");
}

#[test]
fn logs_can_be_narrowed_to_a_step_a_pod_a_container_or_some_lines() {
    let home = three_runs();
    let lines = |flags: &str| {
        let printed = home.tiphys(&format!("logs --local alpha {flags}")).exits(0).stdout;
        printed.lines().map(|line| line.split_once(": ").unwrap().1).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(lines(""), "one two three");
    assert_eq!(lines("zip"), "one two");
    assert_eq!(lines("-c setup"), "aside");
    assert_eq!(lines("--tail 1"), "two three");
    assert_eq!(lines("--grep ^t"), "two three");
    let printed = home.tiphys("logs --local alpha add").stdout;
    assert_eq!(lines(printed.split_once(':').unwrap().0), "three");
    home.tiphys("logs --local alpha zap").exits(2).says("did you mean zip?");
    home.tiphys("logs --local alpha -c nothing").exits(2).says("nothing");
}

#[test]
fn logs_follows_a_run_through_steps_that_have_yet_to_start() {
    let home = Home::new();
    home.workflow(
        "
  entrypoint: main
  templates:
    - {name: main, steps: [[{name: a, template: a}], [{name: b, template: b}]]}
    - {name: a, container: {image: busybox, command: [sh, -c, 'echo early; until [ -e @HOME@/go ]; do sleep 0.05; done']}}
    - {name: b, container: {image: busybox, command: [printf, late]}}",
    );
    let run = home.start(RUN);
    run.wait_for("early");
    let follower = home.start("logs --local wf -f");
    follower.wait_for("early");
    home.write("go", "");
    assert_eq!(follower.wait().exits(0).prints(": late\n").stdout.lines().count(), 2);
    run.wait().exits(0);
}

#[test]
fn delete_removes_only_what_it_is_told_with_logs_and_artifacts() {
    let home = three_runs();
    let remaining = || home.tiphys("list --local -o name").stdout;
    home.tiphys("delete --local").exits(2).says("--all");
    home.tiphys("delete --local --prefix=").exits(2);
    home.tiphys("delete --local alpha --status Failed").exits(2);
    home.tiphys("delete --local --all --dry-run").exits(0).prints("Workflow 'beta' deleted (dry-run)");
    assert_eq!(remaining(), "broken\nbeta\nalpha\n");

    home.tiphys("delete --local --status Failed").exits(0);
    home.tiphys("delete --local absent alpha").exits(2).says("absent").prints("Workflow 'alpha' deleted");
    assert_eq!(remaining(), "beta\n");
    home.tiphys("delete --local --all").exits(0);
    assert_eq!(home.path("data/tiphys/runs").read_dir().unwrap().count(), 0);
}

const RESOURCES: &str = "
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: tools}
spec:
  templates:
    - name: login
      container:
        image: busybox
        command: [sh, -c, 'echo $GREETING; [ ${#PASSWORD} = 6 ]']
        env:
          - {name: GREETING, valueFrom: {configMapKeyRef: {name: words, key: greeting}}}
          - {name: PASSWORD, valueFrom: {secretKeyRef: {name: account, key: password}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: words}, data: {greeting: welcome}}";

fn secret(password: &str) -> String {
    format!("{{apiVersion: v1, kind: Secret, metadata: {{name: account}}, stringData: {{password: {password}}}}}")
}

/// A run that has failed, since its Secret's password is not six characters long.
fn failed_login() -> Home {
    let home = Home::new();
    home.workflow(" {entrypoint: main, templates: [{name: main, steps: [[{name: a, templateRef: {name: tools, template: login}}]]}]}");
    home.write("resources.yaml", RESOURCES);
    home.write("secret.yaml", secret("hunter2hunter2"));
    home.tiphys(&format!("{RUN} --with resources.yaml --with secret.yaml")).exits(1).says("welcome");
    fs::remove_file(home.path("resources.yaml")).expect("the file was written");
    home
}

fn holds(path: &Path, text: &str) -> bool {
    match path.read_dir() {
        Ok(mut entries) => entries.any(|entry| holds(&entry.expect("a readable folder").path(), text)),
        Err(_) => String::from_utf8_lossy(&fs::read(path).expect("a readable file")).contains(text),
    }
}

#[test]
fn retry_works_from_any_folder_and_reads_secrets_again_since_they_are_not_stored() {
    let home = failed_login();
    assert!(holds(&home.path("data"), "welcome"));
    for value in ["hunter2hunter2", "aHVudGVyMmh1bnRlcjI"] {
        assert!(!holds(&home.path("data"), value));
    }
    home.write("secret.yaml", secret("sesame"));
    fs::create_dir(home.path("elsewhere")).unwrap();
    let retry = home.spawn(home.command("retry --local wf").current_dir(home.path("elsewhere")));
    retry.wait().exits(0).says("process runtime").says("welcome");
}

#[test]
fn retry_takes_secrets_that_have_moved() {
    let home = failed_login();
    fs::remove_file(home.path("secret.yaml")).unwrap();
    home.tiphys("retry --local wf").exits(1).says("secret.yaml held Secrets and is gone");
    home.write("moved.yaml", secret("sesame"));
    home.tiphys("retry --local wf --with moved.yaml").exits(0);
}

#[test]
fn a_corrupt_store_is_named_and_left_alone() {
    let home = failed_login();
    let junk = "junk".repeat(1000);
    home.write("data/tiphys/runs.db", &junk);
    for suffix in ["-wal", "-shm"] {
        fs::remove_file(home.path(&format!("data/tiphys/runs.db{suffix}"))).ok();
    }
    home.tiphys("list --local").exits(2).says("runs.db is corrupt");
    assert_eq!(home.read("data/tiphys/runs.db"), junk);
}

#[test]
fn one_damaged_run_hides_no_other_and_can_be_deleted() {
    let home = three_runs();
    let database = rusqlite::Connection::open(home.path("data/tiphys/runs.db")).unwrap();
    database.execute_batch("UPDATE parts SET json = '{' WHERE run = 1").unwrap();
    assert_eq!(home.tiphys("list --local -o name").exits(0).says("alpha cannot be read").stdout, "broken\nbeta\n");
    home.tiphys("delete --local alpha").exits(0);
}

#[test]
fn get_shows_only_the_steps_that_are_asked_for() {
    let home = three_runs();
    for flags in ["--status failed", "--node-field-selector templateName=add"] {
        let shown = home.tiphys(&format!("get --local broken {flags}")).exits(0).prints("add");
        assert!(!shown.stdout.contains("zip"), "{}", shown.stdout);
    }
    home.tiphys("get --local broken --node-field-selector template!=add").exits(2).says("no field template");
}

#[test]
fn completion_scripts_know_each_verbs_flags() {
    for shell in ["bash", "zsh", "fish"] {
        Home::new().tiphys(&format!("completion {shell}")).exits(0).prints("cluster-template").prints("server-dry-run");
    }
}

#[test]
fn a_cluster_that_is_down_is_named_once() {
    let home = Home::new();
    let address = std::net::TcpListener::bind("127.0.0.1:0").and_then(|closed| closed.local_addr()).unwrap();
    let cluster = format!("clusters: [{{name: c, cluster: {{server: 'http://{address}'}}}}]");
    home.write("config", cluster + "\ncontexts: [{name: c, context: {cluster: c}}]\ncurrent-context: c");
    let said = home.tiphys("stop a b --kubeconfig config").exits(2).stderr;
    assert_eq!(said.matches(&format!("cannot reach the cluster at http://{address}")).count(), 1, "{said}");
}

#[test]
fn the_local_archive_is_the_finished_runs() {
    let home = three_runs();
    assert_eq!(home.tiphys("archive list --local -o name --limit 2").exits(0).stdout, "broken\nbeta\n");
    assert_eq!(home.tiphys("archive list-label-values --local -l team").exits(0).stdout, "a\nb\n");
    let alpha = home.tiphys("archive get --local alpha -o json").exits(0).json();
    let uid = alpha["metadata"]["uid"].as_str().unwrap();
    home.tiphys("archive list --local -l team=a").exits(0).prints(uid);
    home.tiphys(&format!("archive get --local --name {uid}")).exits(2).says("there is no archived workflow");
    home.tiphys(&format!("archive delete --local {uid}")).exits(0);
    home.tiphys("get --local alpha").exits(2);
    home.tiphys("archive retry --local broken -p code=0").exits(0);
}
