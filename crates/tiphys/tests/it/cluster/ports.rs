//! What a controller offers to the network with no login.

use super::harness::Namespace;
use crate::support::Outcome;

#[test]
#[ignore = "needs the test cluster"]
fn a_controllers_ports_serve_only_health_and_metrics() {
    let namespace = Namespace::new("ports");
    let controller = namespace.controller_with("--health-address 127.0.0.1:0 --metrics-address 127.0.0.1:0");
    controller.wait_for("controller is ready");
    let run = |program, words: &str| Outcome::from(namespace.program(program, words).output().unwrap()).exits(0).stdout;
    let sockets = run("ss", "--listening --tcp --udp --numeric --processes --no-header");
    let own = sockets.lines().filter(|socket| socket.contains(&format!("pid={},", controller.id())));
    let mut served: Vec<Vec<_>> = (own.filter_map(|socket| socket.split_whitespace().nth(4)))
        .map(|address| {
            let status =
                |path| run("curl", &format!("-s --noproxy * -o page -w %{{http_code}} http://{address}{path}"));
            let paths = ["/", "/healthz", "/metrics", "/debug/pprof/", "/api/v1/workflows/ports"];
            paths.into_iter().filter(|path| status(*path) != "404").collect()
        })
        .collect();
    served.sort();
    assert_eq!(served, [["/healthz"], ["/metrics"]]);
}
