use std::fs;
use std::os::unix::fs::PermissionsExt;

use tiphys_launcher::handover::{self, Received};

use super::*;

fn handed_over(pod: &Pod, flags: &[&str], script: &str) -> Received {
    let child = pod.shell("main", flags, script);
    let received = handover::receive(&pod.station("main"), &pod.path("received")).unwrap();
    assert_eq!(exit_code(child), 0);
    received
}

#[test]
fn a_tree_arrives_with_its_modes_and_links() {
    let pod = Pod::new();
    let script = "mkdir -p real/sub; seq 200000 > real/sub/big; chmod 700 real/sub/big; ln -s /nowhere real/link
        mkfifo real/pipe; ln -s real tree";
    let received = handed_over(&pod, &["--output=tree", "--output=absent", "--output=/proc/self/comm"], script);
    assert_eq!(Vec::from_iter(received.keys()), ["/proc/self/comm", "tree"]);
    let tree = received["tree"].as_ref().unwrap();
    assert_eq!(fs::read_to_string(tree.join("sub/big")).unwrap(), pod.read("real/sub/big"));
    assert_eq!(tree.join("sub/big").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(fs::read_link(tree.join("link")).unwrap(), PathBuf::from("/nowhere"));
    assert!(fs::read_to_string(received["/proc/self/comm"].as_ref().unwrap()).unwrap().starts_with("tiphys"));
}

#[test]
fn an_unreadable_output_does_not_cost_the_others() {
    let pod = Pod::new();
    let received = handed_over(&pod, &["--output=pipe", "--output=file"], "mkfifo pipe; echo text > file");
    assert_eq!(received["pipe"], Err("not a regular file or directory".into()));
    assert_eq!(fs::read_to_string(received["file"].as_ref().unwrap()).unwrap(), "text\n");
}

#[test]
fn of_a_shared_volume_only_what_another_user_cannot_read_is_sent() {
    let pod = Pod::new();
    let [volume, public, private] = ["v", "v/public", "v/private"].map(|name| pod.path(name).display().to_string());
    let flags = [format!("--shared={volume}"), format!("--output={public}"), format!("--output={private}")];
    let script = "mkdir v v/private; touch v/public v/private/key; chmod 600 v/private/key";
    let received = handed_over(&pod, &flags.each_ref().map(String::as_str), script);
    assert_eq!(Vec::from_iter(received.keys()), [&private]);
}

#[test]
fn neither_side_waits_for_one_that_is_gone() {
    let pod = Pod::new();
    assert_eq!(handed_over(&pod, &[], "true"), Received::new());
    drop(pod.station("wait").occupy().unwrap());
    assert_eq!(exit_code(pod.shell("other", &["--output=file"], "touch file; exit 3")), 3);
}
