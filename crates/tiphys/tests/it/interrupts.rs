//! Signals, requests from another shell, and going on afterwards.

use std::process::Stdio;

use rustix::process::{Pid, Signal, test_kill_process};

use crate::support::{Home, PROGRAM, Running, eventually, node};

const RUN: &str = "run wf.yaml --runtime process";

/// `first`, then `second`, which waits for the file `go` beside a child that it started, then an exit handler.
fn two_steps(before_waiting: &str) -> Home {
    let home = Home::new();
    home.workflow(&format!(
        "
  entrypoint: main
  onExit: tidy
  templates:
    - name: main
      steps:
        - [{{name: first, template: first}}]
        - [{{name: second, template: second, arguments: {{parameters: [{{name: from, value: '{{{{steps.first.outputs.result}}}}'}}]}}}}]
    - name: first
      script: {{image: busybox, command: [sh], source: 'echo first >> @HOME@/ran; echo kept'}}
    - name: second
      inputs: {{parameters: [{{name: from}}]}}
      script:
        image: busybox
        command: [sh]
        source: |
          {before_waiting}
          sleep 600 &
          echo $$ $! > @HOME@/pids
          echo waiting with {{{{inputs.parameters.from}}}}
          until [ -e @HOME@/go ]; do sleep 0.05; done
          kill $!
    - name: tidy
      container: {{image: busybox, command: [sh, -c, 'echo tidy >> @HOME@/ran']}}"
    ));
    home
}

fn start(home: &Home) -> Running {
    // The tests themselves may have been started under `nohup`.
    let run = home.spawn(home.program("env").args(["--default-signal", PROGRAM]).args(RUN.split(' ')));
    run.wait_for("waiting with kept");
    run
}

#[track_caller]
fn assert_no_process_is_left(home: &Home) {
    let pids = home.read("pids");
    assert_eq!(pids.split_whitespace().count(), 2);
    for pid in pids.split_whitespace() {
        let is_zombie = || std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "));
        let pid = pid.parse().ok().and_then(Pid::from_raw).expect("a process id");
        assert!(eventually(|| test_kill_process(pid).is_err() || is_zombie()), "{pid:?} lives");
    }
}

#[test]
fn a_signal_stops_the_steps_and_runs_the_exit_handler() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let home = two_steps("");
        let run = start(&home);
        run.signal(signal);
        run.wait().exits(1).prints("Failed (Stopped)");
        assert_eq!(home.read("ran"), "first\ntidy\n");
        assert_no_process_is_left(&home);
    }
}

#[test]
fn a_second_interrupt_kills_a_step_that_ignores_the_first() {
    let home = two_steps("trap 'echo not now' TERM");
    home.write("wf.yaml", home.read("wf.yaml") + "\n  podSpecPatch: 'terminationGracePeriodSeconds: 3600'");
    let run = start(&home);
    run.signal(Signal::INT);
    run.wait_for("not now");
    run.signal(Signal::INT);
    run.wait().exits(1).prints("Failed (Terminated)");
    assert_eq!(home.read("ran"), "first\n");
    assert_no_process_is_left(&home);
}

#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let home = two_steps("");
    let run = home.spawn(home.program("nohup").arg(PROGRAM).args(RUN.split(' ')));
    run.wait_for("waiting with kept");
    run.signal(Signal::HUP);
    home.write("go", "");
    run.wait().exits(0);
}

#[test]
fn a_run_whose_output_nobody_reads_can_still_be_stopped() {
    let home = two_steps("yes &");
    let mut run = home.command(RUN).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(eventually(|| !home.read("pids").is_empty()));
    home.tiphys("stop --local wf").exits(0);
    assert!(eventually(|| home.tiphys("list --local --completed -o name").stdout == "wf\n"));
    assert_no_process_is_left(&home);
    drop(run.stderr.take());
    assert_eq!(run.wait().unwrap().code(), Some(1));
}

#[test]
fn stop_and_terminate_reach_a_run_from_another_shell() {
    for (verb, ran) in [("stop", "first\ntidy\n"), ("terminate", "first\n")] {
        let home = two_steps("");
        let run = start(&home);
        home.tiphys(&format!("{verb} --local wf")).exits(0);
        run.wait().exits(1);
        assert_eq!(home.read("ran"), ran);
        assert_no_process_is_left(&home);
        home.tiphys(&format!("{verb} --local wf")).exits(2).says("not running");
    }
}

#[test]
fn a_killed_run_shows_as_such_and_retry_does_not_repeat_what_finished() {
    let home = two_steps("");
    let run = start(&home);
    home.tiphys("list --local").prints("Running");
    home.tiphys("retry --local wf").exits(2).says("still running");
    home.tiphys("delete --local wf").exits(2).says("still running");

    run.signal(Signal::KILL);
    assert_eq!(run.wait().code, None);
    assert_no_process_is_left(&home);
    home.tiphys("list --local").prints("Error (Killed)");
    let killed = home.tiphys("get --local wf -o json").json();
    assert_eq!(killed["status"]["phase"], "Error");
    assert_eq!([&node(&killed, "first")["phase"], &node(&killed, "second")["phase"]], ["Succeeded", "Error"]);

    home.write("go", "");
    std::fs::remove_file(home.path("wf.yaml")).unwrap();
    home.tiphys("retry --local wf").exits(0).says("waiting with kept");
    assert_eq!(home.read("ran"), "first\ntidy\n");
    assert_eq!(home.tiphys("logs --local wf second").stdout.lines().count(), 1);
    home.tiphys("retry --local wf").exits(2).says("cannot retry wf");
}

#[test]
fn wherever_a_chain_is_killed_only_the_step_in_progress_is_repeated() {
    let home = Home::new();
    home.workflow(
        "
  entrypoint: main
  parallelism: 1
  templates:
    - name: main
      steps: [[{name: each, template: each, withSequence: {count: 200}, arguments: {parameters: [{name: n, value: '{{item}}'}]}}]]
    - name: each
      inputs: {parameters: [{name: n}]}
      container:
        image: busybox
        command: [sh, -c, 'echo {{inputs.parameters.n}} >> @HOME@/ran; until [ {{inputs.parameters.n}} != 199 -o -e @HOME@/go ]; do sleep 0.05; done']",
    );
    let kills = [10, 50, 90];
    for (words, progress) in [RUN, "retry --local wf", "retry --local wf"].into_iter().zip(kills) {
        let run = home.start(words);
        run.wait_for("Running wf");
        assert!(eventually(|| home.read("ran").lines().count() >= progress));
        run.signal(Signal::KILL);
        run.wait();
    }
    home.write("go", "");
    home.tiphys("retry --local wf").exits(0);
    let mut ran: Vec<usize> = home.read("ran").lines().map(|line| line.parse().unwrap()).collect();
    assert!(ran.len() <= 200 + kills.len(), "{ran:?}");
    ran.sort_unstable();
    ran.dedup();
    assert_eq!(ran, Vec::from_iter(0..200));
}

#[test]
fn a_stopped_run_can_be_retried() {
    let home = two_steps("");
    let run = start(&home);
    run.signal(Signal::INT);
    run.wait().exits(1);
    home.write("go", "");
    home.tiphys("retry --local @latest").exits(0);
    assert_eq!(home.read("ran"), "first\ntidy\ntidy\n");
}

#[test]
fn a_store_that_fails_stops_the_steps() {
    let home = two_steps("");
    let run = start(&home);
    let database = rusqlite::Connection::open(home.path("data/tiphys/runs.db")).unwrap();
    database.execute_batch("DROP TABLE requests").unwrap();
    run.wait().exits(1).says("runs.db").says("The steps were stopped");
    assert_no_process_is_left(&home);
}

#[test]
fn a_workflow_that_starts_suspended_waits_for_resume() {
    let home = two_steps("");
    home.write("wf.yaml", home.read("wf.yaml") + "\n  suspend: true");
    home.write("go", "");
    let run = home.start(RUN);
    run.wait_for("tiphys resume --local wf");
    assert!(eventually(|| home.tiphys("list --local").stdout.contains("(Suspended)")));
    assert_eq!(home.read("ran"), "");
    home.tiphys("resume --local wf").exits(0);
    run.wait().exits(0);
}

#[test]
fn a_timed_suspension_asks_nobody() {
    let home = Home::new();
    home.workflow(" {entrypoint: main, templates: [{name: main, suspend: {duration: 100ms}}]}");
    assert!(!home.tiphys(RUN).exits(0).stderr.contains("resume"));
}

#[test]
fn a_run_ends_only_when_its_daemon_has_gone() {
    let home = Home::new();
    home.workflow(
        "
  entrypoint: main
  templates:
    - {name: main, steps: [[{name: server, template: server}], [{name: client, template: client}]]}
    - name: server
      daemon: true
      script:
        image: busybox
        command: [sh]
        source: |
          trap 'sleep 0.2; echo goodbye; exit' TERM
          touch @HOME@/up
          while true; do sleep 0.05; done
    - {name: client, container: {image: busybox, command: [sh, -c, 'until [ -e @HOME@/up ]; do sleep 0.05; done']}}",
    );
    home.tiphys(RUN).exits(0).says("server | goodbye");
}

#[test]
fn another_shell_can_suspend_watch_and_wait_for_a_run() {
    let home = Home::new();
    home.workflow(
        "
  entrypoint: main
  templates:
    - {name: main, steps: [[{name: hold, template: hold}], [{name: last, template: last}]]}
    - {name: hold, container: {image: busybox, command: [sh, -c, 'echo up; until [ -e @HOME@/go ]; do sleep 0.05; done']}}
    - {name: last, container: {image: busybox, command: [sh, -c, 'echo oops; exit 3']}}",
    );
    let run = home.start(RUN);
    run.wait_for("hold | up");
    let [watch, wait] = ["watch --local wf", "wait --local @latest"].map(|words| home.start(words));
    home.tiphys("suspend --local wf").exits(0);
    watch.wait_for("tiphys resume --local wf");
    home.write("go", "");
    watch.wait_for("hold: Succeeded");
    home.tiphys("resume --local wf").exits(0);
    watch.wait().exits(1).says("last: Failed").prints("oops");
    wait.wait().exits(1).prints("wf Failed at");
    run.wait().exits(1);
}
