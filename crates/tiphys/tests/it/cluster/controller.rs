//! The controller on a real cluster.

use super::harness::Namespace;

#[test]
#[ignore = "needs the test cluster"]
fn steps_run() {
    let ns = Namespace::new("controller-steps");
    let c = ns.controller();
    ns.submit("w", "{entrypoint: main, templates: [{name: main, steps: [[{name: a, template: t}], [{name: b, template: t}]]}, {name: t, container: {image: 'busybox:1.37', command: [echo]}}]}");
    println!("{:#}", ns.succeeded("w"));
    println!("{}", ns.kubectl("get pods,events --show-labels").stdout);
    c.signal(rustix::process::Signal::TERM);
    println!("{}", c.wait().exits(0).stderr);
}
