//! The live display, as a real terminal emulator shows it.

use std::process::Command;

use crate::support::{Home, PROGRAM, eventually, repository};

/// A shell in a tmux server of its own.
struct Terminal<'a>(&'a Home);

impl<'a> Terminal<'a> {
    /// Says that the test is skipped where there is no tmux.
    fn running(home: &'a Home, arguments: &str) -> Option<Self> {
        let script =
            format!("stty -g > before; \"$TIPHYS\" {arguments}; code=$?; stty -g > after; echo exit=$code; read _");
        let terminal = Self(home);
        let mut start = terminal.tmux();
        start.env("TIPHYS", PROGRAM).args(["-f", "/dev/null", "new-session", "-d", "-x", "70", "-y", "20"]);
        if start.args(["sh", "-c", &script]).status().is_err() {
            eprintln!("skipped: tmux is not installed");
            return None;
        }
        Some(terminal)
    }

    fn tmux(&self) -> Command {
        let mut command = self.0.program("tmux");
        command.env_remove("TMUX").args(["-u", "-S", "tmux.sock"]);
        command
    }

    fn press(&self, keys: &[&str]) {
        assert!(self.tmux().arg("send-keys").args(keys).status().is_ok_and(|status| status.success()));
    }

    #[track_caller]
    fn wait_for(&self, text: &str) -> String {
        self.wait_for_all(&[text])
    }

    /// The history and the screen, once they hold all of `texts`. A capture may come in the middle of a picture.
    #[track_caller]
    fn wait_for_all(&self, texts: &[&str]) -> String {
        let mut shown = String::new();
        let appeared = eventually(|| {
            let captured = self.tmux().args(["capture-pane", "-p", "-J", "-S", "-"]).output().expect("tmux runs");
            shown = String::from_utf8_lossy(&captured.stdout).into_owned();
            texts.iter().all(|text| shown.contains(text))
        });
        assert!(appeared, "no {texts:?} in:\n{shown}");
        shown
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux().arg("kill-server").output().ok();
    }
}

#[test]
fn a_large_loop_is_folded_and_only_the_last_picture_stays() {
    let home = Home::new();
    home.workflow(
        r"
  entrypoint: main
  templates:
    - {name: main, dag: {tasks: [{name: each, template: each, withSequence: {count: 40}}]}}
    - name: each
      script:
        image: busybox
        command: [sh]
        source: |
          printf '\033[2J\033[5Ahello\n'
          echo 1/4 > $ARGO_PROGRESS_FILE
          until [ -e @HOME@/go ]; do sleep 0.2; done",
    );
    let Some(terminal) = Terminal::running(&home, "run wf.yaml --runtime process") else { return };
    terminal.wait_for_all(&["40/160", "━", " more running"]);
    home.write("go", "");
    let shown = terminal.wait_for("exit=0");
    assert_eq!((shown.matches("│ hello").count(), shown.matches(" more ").count()), (40, 1), "{shown}");
}

#[test]
fn a_suspended_step_asks_and_the_terminal_is_left_as_it_was() {
    let home = Home::new();
    std::fs::copy(repository().join("examples/approval.yaml"), home.path("wf.yaml")).unwrap();
    let Some(terminal) = Terminal::running(&home, "run wf.yaml --runtime process") else { return };
    terminal.wait_for("Where should this go?");
    terminal.press(&["moon", "Enter"]);
    terminal.wait_for("must be one of");
    terminal.press(&["productiom", "BSpace", "n", "Enter"]);
    let shown = terminal.wait_for("exit=0");
    assert!(shown.contains("deployed to production") && !shown.contains("Where should"), "{shown}");
    assert_eq!(home.read("before"), home.read("after"));
}
