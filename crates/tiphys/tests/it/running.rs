//! `tiphys run`: its flags, streams and exit status.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;

use crate::support::{Home, Outcome, eventually, has_sandbox, node};

const RUN: &str = "run wf.yaml --runtime process";

/// A workflow of one step that runs `script`.
fn one_step(script: &str) -> Home {
    let home = Home::new();
    home.workflow(&format!(
        "
  entrypoint: main
  arguments: {{parameters: [{{name: a, value: one}}, {{name: b, value: two}}]}}
  templates:
    - {{name: main, container: {{image: busybox, command: [sh, -c, {script:?}]}}}}
    - {{name: other, container: {{image: busybox, command: [echo, elsewhere]}}}}"
    ));
    home
}

#[test]
fn logs_go_to_standard_error_and_the_summary_to_standard_output() {
    let run = one_step("echo out; echo err >&2").tiphys(RUN).exits(0).says("main | out\n").says("main | err\n");
    let run = run.says("main: Succeeded in ").prints("wf Succeeded in ").prints("tiphys logs --local wf\n");
    assert!(!run.stdout.contains("out\n") && !(run.stdout + &run.stderr).contains('\x1b'));
}

#[test]
fn with_an_output_format_standard_output_holds_only_the_workflow() {
    let home = one_step("echo noise");
    let workflow = home.tiphys(&format!("{RUN} -o json")).exits(0).json();
    assert_eq!((&workflow["kind"], &workflow["status"]["phase"]), (&"Workflow".into(), &"Succeeded".into()));
    assert_eq!(workflow["metadata"]["namespace"], "default");
    assert!(workflow["metadata"]["uid"].is_string() && workflow["metadata"]["creationTimestamp"].is_string());
    assert_eq!(home.tiphys("get --local wf -o json").exits(0).json(), workflow);

    let quiet = home.tiphys(&format!("{RUN} -o yaml --quiet --name second")).exits(0);
    assert_eq!(tiphys_api::manifest::parse_value(&quiet.stdout).unwrap()["status"]["phase"], "Succeeded");
    assert_eq!(quiet.stderr, "");
}

#[test]
fn flags_override_the_file() {
    let home = one_step(
        "echo {{workflow.parameters.a}} {{workflow.parameters.b}} {{workflow.name}} {{workflow.namespace}} {{workflow.labels.team}}",
    );
    home.write("values.yaml", "a: lost\nb: 7\n");
    let flags = "-p a=x=y --parameter-file values.yaml --name mine -n lab --labels team=data,env=test";
    home.tiphys(&format!("{RUN} {flags}")).exits(0).says("| x=y 7 mine lab data\n");
    home.tiphys(&format!("{RUN} --entrypoint other -l team=data")).exits(0).says("| elsewhere");
}

#[test]
fn bad_flags_run_nothing_and_store_nothing() {
    let home = one_step("touch @HOME@/ran");
    for (flags, cause) in [
        ("--runtime process -p a", "NAME=VALUE"),
        ("--runtime process --jobs 0", "--jobs"),
        ("--runtime process --entrypoint nowhere", "nowhere"),
        (&format!("--runtime process --name {}", "x".repeat(64)), "63"),
        ("--runtime process -n Not_A_Namespace", "Not_A_Namespace"),
        ("--runtime process --labels a=b/c", "b/c"),
        ("--runtime process --with absent", "absent"),
        ("--runtime process --share absent", "absent"),
        ("--runtime process --share-env NOT_SET_ANYWHERE", "NOT_SET_ANYWHERE"),
        ("--runtime process --artifacts wf.yaml/out", "wf.yaml/out"),
        ("--runtime docker", "docker"),
    ] {
        home.tiphys(&format!("run wf.yaml {flags}")).exits(2).says(cause);
    }
    assert!(!home.path("ran").exists());
    assert_eq!(home.tiphys("list --local -o json").json(), serde_json::json!([]));
    assert_eq!(home.path("data/tiphys/runs").read_dir().unwrap().count(), 0);
}

#[test]
fn a_fixed_name_can_be_run_again_and_the_first_run_is_kept() {
    let home = one_step("echo {{workflow.parameters.a}}");
    home.tiphys(RUN).exits(0);
    let second = home.tiphys(&format!("{RUN} -p a=again -o json")).exits(0).says("a run named wf is stored").json();
    assert!(second["metadata"]["name"].as_str().unwrap().starts_with("wf-"));
    assert_eq!(home.tiphys("logs --local wf").stdout, "wf: one\n");
}

#[test]
fn a_failure_shows_its_first_cause_and_not_what_was_tolerated() {
    let home = Home::new();
    home.workflow(
        "
  entrypoint: main
  templates:
    - name: main
      dag:
        tasks:
          - {name: optional, template: fail, arguments: {parameters: [{name: code, value: 3}]}}
          - {name: nested, template: nested, depends: optional.Failed}
    - name: nested
      steps:
        - [{name: harmless, template: fail, continueOn: {failed: true}, arguments: {parameters: [{name: code, value: 4}]}}]
        - [{name: fatal, template: fail, arguments: {parameters: [{name: code, value: 5}]}}]
    - name: fail
      inputs: {parameters: [{name: code}]}
      container: {image: busybox, command: [sh, -c, 'seq 100; echo why {{inputs.parameters.code}}; exit {{inputs.parameters.code}}']}",
    );
    let run = home.tiphys(RUN).exits(1).prints("wf Failed").prints("nested.fatal: ").prints("exit code 5");
    let run = run.prints("│ 100\n  │ why 5\n").prints("tiphys retry --local wf\n");
    assert!(!run.stdout.contains("│ 50\n"));
    run.prints("tiphys logs --local wf nested.fatal\n");
    home.tiphys("logs --local wf nested.fatal --tail 1").exits(0).prints(": why 5\n");
}

#[test]
fn control_characters_reach_the_log_but_not_the_display() {
    let home = one_step(r"printf '\033[2J\033]0;title\007a\tb\n10%%\r99%%\n'");
    let run = home.tiphys(RUN).exits(0).says("| a       b\n").says("| 99%\n");
    assert!(!run.stderr.contains(['\x1b', '\r', '\x07']));
    home.tiphys("logs --local wf").prints("wf: \x1b[2J");
}

#[test]
fn closed_pipes_do_not_stop_the_run() {
    let home = one_step("seq 100000; touch @HOME@/done");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    for words in [&format!("{RUN} -o json"), "logs --local wf", "get --local wf", "list --local", "--help"] {
        let status =
            home.command(words).stdout(writer.try_clone().unwrap()).stderr(writer.try_clone().unwrap()).status();
        assert_eq!(status.unwrap().code(), Some(0), "{words}");
    }
    assert!(home.path("done").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_result_that_cannot_be_written_is_an_error() {
    let home = one_step("true");
    let full = File::options().write(true).open("/dev/full").unwrap();
    let run = home.command(&format!("{RUN} -o json")).stdout(full).stderr(Stdio::piped()).output().unwrap();
    Outcome::from(run).exits(1).says("cannot write the result");
}

#[test]
fn steps_that_wait_for_each_other_run_together_unless_jobs_forbids_it() {
    let spec = |script: &str| {
        format!(
            "
  entrypoint: main
  templates:
    - {{name: main, steps: [[{{name: each, template: each, withSequence: {{count: 20}}}}]]}}
    - {{name: each, container: {{image: busybox, command: [sh, -c, 'cd @HOME@; {script}']}}}}"
        )
    };
    let home = Home::new();
    home.workflow(&spec("echo >> here; until [ $(wc -l < here) -ge 20 ]; do sleep 0.05; done"));
    home.tiphys(RUN).exits(0);
    home.workflow(&spec("mkdir only-one && sleep 0.01 && rmdir only-one"));
    home.tiphys(&format!("{RUN} --jobs 1")).exits(0);
}

#[test]
fn a_step_reports_its_own_progress() {
    let home = one_step("echo 3/7 > $ARGO_PROGRESS_FILE; until [ -e @HOME@/go ]; do sleep 0.05; done");
    let run = home.start(RUN);
    run.wait_for("main: Running 3/7");
    assert!(eventually(|| home.tiphys("get --local wf -o json").json()["status"]["progress"] == "3/7"));
    home.write("go", "");
    run.wait().exits(0);
}

#[test]
fn an_http_template_gets_its_answer() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let home = Home::new();
    let address = listener.local_addr().unwrap();
    home.workflow(&format!(" {{entrypoint: main, templates: [{{name: main, http: {{url: 'http://{address}/'}}}}]}}"));
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\npong").unwrap();
    });
    let workflow =
        home.spawn(home.command(&format!("{RUN} -o json")).env("NO_PROXY", "127.0.0.1")).wait().exits(0).json();
    assert_eq!(node(&workflow, "wf")["outputs"]["result"], "pong");
}

#[test]
fn http_requests_that_wait_their_turn_are_not_sent_after_a_stop() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let home = Home::new();
    let address = listener.local_addr().unwrap();
    home.workflow(&format!(
        "
  entrypoint: main
  onExit: report
  templates:
    - {{name: main, steps: [[{{name: each, template: each, withSequence: {{count: 5}}}}]]}}
    - {{name: each, http: {{url: 'http://{address}/each', timeoutSeconds: 3600}}}}
    - {{name: report, http: {{url: 'http://{address}/report'}}}}"
    ));
    let run = home.spawn(home.command(&format!("{RUN} --jobs 1")).env("NO_PROXY", "127.0.0.1"));
    let next_request = || {
        let stream = listener.accept().unwrap().0;
        let head: Vec<_> =
            BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        (head.first().cloned().unwrap_or_default(), stream)
    };
    let (_, _unanswered) = next_request();
    run.signal(rustix::process::Signal::INT);
    // A request that was cancelled while it connected has no head.
    let (request, mut stream) = std::iter::repeat_with(next_request).find(|(head, _)| !head.is_empty()).unwrap();
    assert!(request.contains("/report"), "{request}");
    stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").unwrap();
    run.wait().exits(1);
}

#[test]
fn the_sandbox_sees_only_what_is_shared() {
    if !has_sandbox() {
        return;
    }
    let home =
        one_step("echo [$TOKEN] [$(cat @HOME@/in 2>/dev/null)]; (echo made > @HOME@/out/file) 2>/dev/null; true");
    home.write("in", "given");
    std::fs::create_dir(home.path("out")).unwrap();
    let run =
        |flags: &str| home.spawn(home.command(&format!("run wf.yaml {flags}")).env("TOKEN", "t0ken")).wait().exits(0);
    run("").says("sandbox runtime").says("| [] []");
    assert_eq!(home.read("out/file"), "");
    run("--share in --share-writable out --share-env TOKEN").says("| [t0ken] [given]");
    assert_eq!(home.read("out/file"), "made\n");
}
