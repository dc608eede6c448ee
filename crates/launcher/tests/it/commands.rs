use rustix::process::{Pid, Signal, kill_process};

use super::*;

#[test]
fn output_reaches_the_log_and_the_kept_files_and_the_exit_code_is_the_commands() {
    let pod = Pod::new();
    let script = "seq 100000; echo complaint >&2; exit 3";
    let output = pod.shell("main", &["--keep-stdout", "--keep-log"], script).wait_with_output().unwrap();
    assert_eq!((output.status.code(), pod.ending("main")), (Some(3), Ending::Exited(3)));
    assert_eq!(output.stderr, b"complaint\n");
    assert!(output.stdout.ends_with(b"\n100000\n"));
    assert_eq!(pod.read("ctr/main/stdout").as_bytes(), output.stdout);
    assert_eq!(pod.read("ctr/main/combined").len(), output.stdout.len() + output.stderr.len());
}

#[test]
fn a_missing_command_is_named_in_the_termination_message() {
    let pod = Pod::new();
    assert_eq!(exit_code(pod.start("a", &[], &["no-such-program"])), 64);
    assert!(pod.read("message").ends_with(r#""no-such-program": executable file not found in $PATH"#));
    assert_eq!(exit_code(pod.start("b", &[], &["./message"])), 64);
    assert!(pod.read("message").starts_with("failed to start command: ./message: Permission denied"));
    assert_eq!(pod.ending("b"), Ending::Exited(64));
}

#[test]
fn a_signal_reaches_the_command_and_its_children() {
    let pod = Pod::new();
    // The shell runs its trap only once `sleep` has ended.
    let mut child = pod.shell("main", &[], "trap 'exit 7' USR1; sh -c 'echo ready; exec sleep 600'");
    next_line(&mut child);
    kill_process(Pid::from_child(&child), Signal::USR1).unwrap();
    assert_eq!(exit_code(child), 7);
}

#[test]
fn kill_ends_a_command_for_good_whatever_attempts_are_left() {
    for (signal, code) in [("TERM", 143), ("SIGKILL", 137), ("2", 130)] {
        let pod = Pod::new();
        let kill = || pod.launcher("main").args(["kill", signal]).output().unwrap().status.success();
        let mut child = pod.shell("main", &["--attempts=9"], "echo ready; exec sleep 600");
        next_line(&mut child);
        assert!(kill());
        assert_eq!(exit_code(child), code);
        assert_eq!(pod.ending("main"), Ending::Stopped(code as u8));
        assert!(!kill());
    }
}

#[test]
fn orphans_are_reaped_while_the_command_runs() {
    let pod = Pod::new();
    // A zombie would keep its folder in /proc.
    let script = "orphan=$(sleep 0.1 >/dev/null & echo $!); while [ -e /proc/$orphan ]; do sleep 0.02; done";
    assert_eq!(exit_code(pod.start("main", &[], &["timeout", "60", "sh", "-c", script])), 0);
}

#[test]
fn a_process_left_behind_does_not_hold_up_the_end() {
    let pod = Pod::new();
    let mut child = pod.shell("main", &["--keep-stdout"], "sleep 600 & echo $!");
    assert!(child.wait().unwrap().success());
    let left_behind = Pid::from_raw(pod.read("ctr/main/stdout").trim().parse().unwrap()).unwrap();
    assert_eq!(pod.ending("main"), Ending::Exited(0));
    kill_process(left_behind, Signal::KILL).unwrap();
}

#[test]
fn a_failing_command_is_rerun_until_it_succeeds_or_has_no_attempt_left() {
    let pod = Pod::new();
    let third_succeeds = |file| format!("echo >> {file}; [ $(wc -l < {file}) = 3 ]");
    assert_eq!(exit_code(pod.shell("a", &["--attempts=5", "--pause-ms=1"], &third_succeeds("a"))), 0);
    assert_eq!(exit_code(pod.shell("b", &["--attempts=2"], &third_succeeds("b"))), 1);
    assert_eq!((pod.read("a").len(), pod.read("b").len()), (3, 2));
}

#[test]
fn a_container_runs_after_its_dependencies_and_not_after_a_broken_one() {
    let pod = Pod::new();
    let second = pod.shell("b", &["--after=a"], "echo b >> order; exit 5");
    let third = pod.shell("c", &["--after=a", "--after=b"], "echo c >> order");
    assert_eq!([pod.shell("a", &[], "echo a >> order"), second, third].map(exit_code), [0, 5, 64]);
    assert_eq!(pod.read("order"), "a\nb\n");
    assert_eq!(pod.read("message"), r#"dependency "b" exited with non-zero code: 5"#);
}

#[test]
fn a_launcher_that_is_killed_outright_is_seen_to_have_vanished() {
    let pod = Pod::new();
    let early = pod.station("main").watch().unwrap();
    let mut child = pod.shell("main", &[], "echo $$; exec sleep 600");
    let command = Pid::from_raw(next_line(&mut child).parse().unwrap()).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!((early.wait().unwrap(), pod.ending("main")), (Ending::Vanished, Ending::Vanished));
    kill_process(command, Signal::KILL).unwrap();
}

#[test]
fn a_dismissed_container_never_runs_and_releases_those_that_wait_for_it() {
    let pod = Pod::new();
    let dependent = pod.shell("b", &["--after=a"], "true");
    pod.station("a").dismiss().unwrap();
    assert_eq!([dependent, pod.shell("a", &[], "touch ran")].map(exit_code), [64, 143]);
    assert!(!pod.path("ran").exists());
    pod.station("b").dismiss().unwrap();
    assert_eq!((pod.ending("a"), pod.ending("b")), (Ending::Dismissed, Ending::Exited(64)));
}

#[test]
fn a_long_argument_is_put_together_in_a_file() {
    let pod = Pod::new();
    let output = pod.start("main", &["--append=long=a=", "--append=long=b"], &["cat", "long"]).wait_with_output();
    assert_eq!(output.unwrap().stdout, b"a=b");
}
