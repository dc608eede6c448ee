//! What a sandbox shows of the host, and what it lets a step change.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use tiphys_api::workflow::NodePhase;
use tiphys_local::{Options, RuntimeChoice, SharedPath};

use crate::bench::{Bench, shell};

const NOBODY: u32 = 65534;

async fn bench() -> Option<Bench> {
    Bench::start(RuntimeChoice::Sandbox).await
}

/// A script that prints each of `commands` that succeeds.
fn try_each(commands: &[&str]) -> String {
    let tries = commands.iter().map(|command| format!("if ({command}) >/dev/null 2>&1; then echo '{command}'; fi\n"));
    shell(&tries.collect::<String>(), "", "")
}

#[test]
fn all_of_this_holds_as_nobody_too() {
    if !rustix::process::geteuid().is_root() {
        // The other tests are then running without privileges already.
        return;
    }
    let mut command = Command::new("/proc/self/exe");
    command.args(["sandbox::", "--skip", "as_nobody"]).uid(NOBODY).gid(NOBODY).current_dir("/");
    let output = command.env("HOME", "/nonexistent").env_remove("TMPDIR").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[tokio::test]
async fn a_step_writes_to_its_own_root_and_not_to_system_folders() {
    let Some(mut bench) = bench().await else { return };
    let allowed = ["touch /tmp/a", "mkdir -p /new/top", "touch $HOME/a", "touch /dev/shm/a", "head -c1 /dev/urandom"];
    assert_eq!(bench.lines_of(&try_each(&allowed)).await, allowed);
    let refused = [
        "test -e /tmp/a",
        "touch /usr/tiphys-test",
        "touch /etc/tiphys-test",
        "mount -o remount,rw,bind /usr",
        "umount /etc/hosts",
        "mknod /tmp/device c 1 3",
        "test -w /proc/sys/kernel/core_pattern",
        "test -w /sys/kernel",
        "head -c1 /etc/shadow",
        "readlink /proc/1/exe",
        "true </dev/tty",
    ];
    assert_eq!(bench.lines_of(&try_each(&refused)).await, [""; 0]);
    assert_eq!(bench.notices, ["the sandbox runs this machine's programs in place of each step's image"]);
}

#[tokio::test]
async fn the_host_is_hidden_apart_from_what_is_shared() {
    let [private, readable, writable] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    fs::write(readable.path().join("file"), "readable\n").unwrap();
    let options = Options {
        runtime: RuntimeChoice::Sandbox,
        shared_paths: vec![
            SharedPath { path: readable.path().into(), writable: false },
            SharedPath { path: writable.path().into(), writable: true },
        ],
        shared_env: BTreeMap::from([("SHARED".into(), "yes".into())]),
        ..Options::default()
    };
    let Some(mut bench) = Bench::with(options).await else { return };
    let script = format!(
        "test ! -e {}; cat {readable}/file; if touch {readable}/new 2>&-; then exit 1; fi; touch {}/new
         ls -A $HOME; echo /run/* /proc/[0-9]*; env | cut -d= -f1 | grep -Ev '^(ARGO_|PWD|SHLVL|_)' | sort | xargs
         getent hosts $(hostname) >/dev/null; hostname",
        private.path().display(),
        writable.path().display(),
        readable = readable.path().display(),
    );
    let lines = bench.lines_of(&shell(&script, "", "")).await;
    assert_eq!([&lines[0], &lines[2], &lines[3]], ["readable", "HOME HOSTNAME PATH SHARED TAR_OPTIONS", "pod-0"]);
    // Where resolv.conf links into /run, that one file is there too.
    assert!(lines[1].starts_with("/run/") && lines[1].matches("/run/").count() <= 3, "{lines:?}");
    assert_eq!(lines[1].matches("/proc/").count(), 2, "{lines:?}");
    assert!(writable.path().join("new").exists());
}

#[tokio::test]
async fn declared_paths_are_writable_inside_system_folders_and_the_host_is_unchanged() {
    let Some(mut bench) = bench().await else { return };
    let passwd = fs::read_to_string("/etc/passwd").unwrap();
    let step = shell(
        "tiphys-tool > /usr/share/tiphys-out; cat /etc/group; echo added >> /etc/passwd; touch here /usr/lib/tiphys/x
         test ! -e /etc/shadow || ! head -c1 /etc/shadow 2>&-",
        "workingDir: /usr/share, volumeMounts: [{name: v, mountPath: /usr/lib/tiphys}]",
        "volumes: [{name: v, emptyDir: {}}],
         inputs: {artifacts: [{name: tool, path: /bin/tiphys-tool, mode: 0755, raw: {data: echo worked}},
                              {name: group, path: /etc/group, raw: {data: \"replaced\\n\"}}]},
         outputs: {parameters: [{name: new, valueFrom: {path: /usr/share/tiphys-out}},
                                {name: changed, valueFrom: {path: /etc/passwd}}]}",
    );
    let seen = bench.run(&step).await.succeeded();
    assert_eq!(seen.lines, ["replaced"]);
    assert_eq!([seen.parameter("new"), seen.parameter("changed")], ["worked", &format!("{passwd}added")]);
    assert_eq!(fs::read_to_string("/etc/passwd").unwrap(), passwd);
    for path in ["/bin/tiphys-tool", "/usr/share/tiphys-out", "/usr/share/here", "/usr/lib/tiphys"] {
        assert!(!Path::new(path).exists());
    }
    bench.finish().await;
}

#[tokio::test]
async fn an_output_is_never_a_file_that_the_step_cannot_see() {
    let Some(mut bench) = bench().await else { return };
    let private = tempfile::NamedTempFile::new().unwrap();
    let output = |path| format!("outputs: {{parameters: [{{name: v, valueFrom: {{path: {path}}}}}]}}");
    for (script, path) in [
        (format!("ln -s {} /out", private.path().display()), "/out"),
        (format!("ln -s ../../../../../../../..{} /out", private.path().display()), "/out"),
        ("ln -s /etc/shadow /out".into(), "/out"),
        ("true".into(), "/etc/shadow"),
    ] {
        bench.run(&shell(&script, "", &output(path))).await.ended_as(NodePhase::Error, path);
    }
}

#[tokio::test]
async fn an_output_takes_a_limited_amount_of_the_hosts_files() {
    let shared = tempfile::tempdir().unwrap();
    let shared_paths = vec![SharedPath { path: shared.path().into(), writable: false }];
    let options = Options { runtime: RuntimeChoice::Sandbox, shared_paths, ..Options::default() };
    let Some(mut bench) = Bench::with(options).await else { return };
    let outputs = format!("outputs: {{artifacts: [{{name: all, path: {}}}]}}", shared.path().display());
    let step = shell(&format!("rm -f {}/sparse", shared.path().display()), "", &outputs);
    let sparse = fs::File::create(shared.path().join("sparse")).unwrap();
    sparse.set_len(255 << 20).unwrap();
    bench.run(&step).await.succeeded();
    sparse.set_len(257 << 20).unwrap();
    bench.run(&step).await.ended_as(NodePhase::Error, "more than 256 MiB of the host's own files");
}

#[tokio::test]
async fn an_output_folder_holds_the_inputs_and_volumes_inside_it() {
    let Some(mut bench) = bench().await else { return };
    let step = shell(
        "echo b > /all/volume/b",
        "volumeMounts: [{name: v, mountPath: /all/volume}]",
        "volumes: [{name: v, emptyDir: {}}], inputs: {artifacts: [{name: a, path: /all/a, raw: {data: a}}]},
         outputs: {artifacts: [{name: all, path: /all}]}",
    );
    let seen = bench.run(&step).await.succeeded();
    let all = bench.export(&seen.outputs.artifacts[0]).await;
    assert_eq!(["a", "volume/b"].map(|file| fs::read_to_string(all.join(file)).unwrap()), ["a", "b\n"]);
}

#[tokio::test]
async fn a_step_has_the_user_the_read_only_mounts_and_the_termination_message_that_it_asks_for() {
    let Some(mut bench) = bench().await else { return };
    let step = shell(
        "echo $(id -u):$(id -g); touch /v/file 2>&- || echo out of luck > /dev/termination-log; exit 1",
        "securityContext: {runAsUser: 1234, runAsGroup: 56}, volumeMounts: [{name: v, mountPath: /v, readOnly: true}]",
        "volumes: [{name: v, emptyDir: {}}]",
    );
    let seen = bench.run(&step).await;
    assert_eq!(seen.lines, ["1234:56"]);
    seen.ended_as(NodePhase::Failed, "main: Error (exit code 1): out of luck");
}

#[tokio::test]
async fn python_is_found_where_the_host_has_only_python3() {
    if !Path::new("/usr/bin/python3").exists() {
        return crate::skip("python3 is not installed");
    }
    let Some(mut bench) = bench().await else { return };
    assert_eq!(bench.lines_of("script: {image: python, command: [python], source: 'print(6 * 7)'}").await, ["42"]);
    assert_eq!(bench.lines_of(&shell("python -c 'import pty; pty.openpty(); print(1)'", "", "")).await, ["1"]);
}

#[tokio::test]
async fn auto_takes_the_sandbox_where_no_engine_answers() {
    let Some(sandbox) = bench().await else { return };
    let docker_host = Some(format!("unix://{}/absent.sock", sandbox.run_dir.display()));
    let auto = Bench::with(Options { docker_host, ..Options::default() }).await.unwrap();
    assert_eq!(auto.machine.runtime(), RuntimeChoice::Sandbox);
}
