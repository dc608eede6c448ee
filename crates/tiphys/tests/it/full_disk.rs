//! A disk that fills up during a local run.

use crate::support::{Home, PROGRAM, has_sandbox};

const WORKFLOW: &str = r#"
  entrypoint: main
  templates:
    - name: main
      steps:
        - [{name: first, template: first}]
        - [{name: fill, template: fill}]
        - [{name: last, template: last, arguments: {artifacts: [{name: in, from: "{{steps.fill.outputs.artifacts.out}}"}]}}]
    - {name: first, container: {image: busybox, command: [sh, -c, "echo first >> @HOME@/ran"]}}
    - name: fill
      outputs: {artifacts: [{name: out, path: /tmp/numbers, archive: {none: {}}}]}
      script:
        image: busybox
        command: [sh]
        source: |
          seq 50000 > /tmp/numbers
          if mkdir @HOME@/filled; then
            cat /dev/zero > @HOME@/data/ballast
            truncate -s -$(cat @HOME@/room)K @HOME@/data/ballast
          fi 2> /dev/null
    - name: last
      inputs: {artifacts: [{name: in, path: /tmp/numbers}]}
      container: {image: busybox, command: [sh, -c, "wc -l < /tmp/numbers >> @HOME@/ran"]}"#;

/// The store's folder is a small file system, which only this script and its children see.
const SCRIPT: &str = r#"
    mkdir data && mount -t tmpfs -o size=4m none data || exit 9
    "$0" run wf.yaml --runtime process > full 2>&1
    echo "exit $?" >> full
    rm data/ballast
    "$0" retry --local wf
"#;

/// Whether the store or the artifact fails first depends on the room, and on when progress is saved.
#[test]
fn a_full_disk_is_named_and_the_run_goes_on_once_there_is_room() {
    if !has_sandbox() {
        return;
    }
    for room_kib in [0, 16, 200] {
        let home = Home::new();
        home.workflow(WORKFLOW);
        home.write("room", room_kib.to_string());
        let mut script = home.program("unshare");
        script.args(["--map-root-user", "--mount", "sh", "-c", SCRIPT, PROGRAM]);
        home.spawn(&mut script).wait().exits(0).prints("wf Succeeded");

        let full = home.read("full");
        let names_cause = full.contains("disk is full") || full.contains("No space left on device");
        assert!(names_cause && full.ends_with("exit 1\n"), "{room_kib} KiB: {full}");
        assert!(full.contains("tiphys retry --local wf"), "{full}");
        assert_eq!(home.read("ran"), "first\n50000\n");
    }
}
