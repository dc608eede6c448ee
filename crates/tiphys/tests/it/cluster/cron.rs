//! Schedules on the real clock, and `tiphys cron`. The workflows need no pod.

use jiff::Timestamp;
use serde_json::Value;

use super::harness::Namespace;

const CRON: &str = r#"
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata: {name: job}
spec:
  schedule: "* * * * *"
  timezone: Asia/Kolkata
  successfulJobsHistoryLimit: 100
  workflowSpec:
    entrypoint: main
    arguments: {parameters: [{name: who}]}
    templates: [{name: main, suspend: {duration: "0"}}]
"#;

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The time in the name of each workflow, in order.
fn runs(ns: &Namespace) -> Vec<i64> {
    let names = ns.kubectl("get workflows -o name").exits(0).stdout;
    names.lines().filter_map(|name| name.rsplit('-').next()?.parse().ok()).collect()
}

#[test]
#[ignore = "needs the test cluster"]
fn a_schedule_fires_on_the_minute_and_stops_by_its_strategy() {
    let ns = Namespace::new("cron-fires");
    ns.home.write("cron.yaml", format!("{CRON}  stopStrategy: {{expression: cronworkflow.succeeded >= 1}}"));
    let _controller = ns.controller();
    let created = ns.tiphys("cron create cron.yaml -p who=me").exits(0).stdout;
    assert!(created.contains("NextScheduledTime:") && created.contains(":00 +0530 (in "), "{created}");

    let cron = ns.wait_for("cronworkflow", "job", |cron| cron["status"]["phase"] == "Stopped");
    let time: Timestamp = text(&cron["status"]["lastScheduledTime"]).parse().expect("a time");
    assert_eq!((time.as_second() % 60, runs(&ns).last()), (0, Some(&time.as_second())));
    let workflow = ns.succeeded(&format!("job-{}", time.as_second()));
    assert!(text(&workflow["metadata"]["creationTimestamp"]).parse::<Timestamp>().expect("a time") >= time);
    assert_eq!(workflow["spec"]["arguments"]["parameters"][0]["value"], "me");
    assert!(ns.tiphys("cron list").exits(0).stdout.contains("stopped by its stopStrategy"));
}

#[test]
#[ignore = "needs the test cluster"]
fn killing_the_controller_neither_doubles_nor_loses_a_run() {
    let ns = Namespace::new("cron-kill");
    ns.home.write("cron.yaml", CRON.replace("* * * * *", "@every 2s"));
    ns.tiphys("cron create cron.yaml -p who=me").exits(0);
    for successes in [1, 3, 5] {
        let _controller = ns.controller();
        ns.wait_for("cronworkflow", "job", |cron| cron["status"]["succeeded"].as_i64() >= Some(successes));
    }
    assert_eq!(ns.tiphys("cron suspend job").exits(0).stdout, "CronWorkflow 'job' suspended\n");
    let _controller = ns.controller();
    let cron = ns.wait_for("cronworkflow", "job", |cron| {
        let marks = &cron["metadata"]["annotations"];
        let is_idle = cron["status"]["active"].is_null() && marks["tiphys.dev/starting"].is_null();
        is_idle && marks["tiphys.dev/skipped-through"] == "paused"
    });
    let runs = runs(&ns);
    assert!(runs.windows(2).all(|pair| pair[1] - pair[0] == 2), "{runs:?}");
    assert_eq!(cron["status"]["succeeded"], runs.len());

    ns.tiphys("cron update cron.yaml -p who=you --schedule @yearly").exits(0);
    let updated = ns.tiphys("cron get job -o json").exits(0).json();
    assert_eq!((&updated["status"], text(&updated["spec"]["schedules"][0])), (&cron["status"], "@yearly"));
    ns.tiphys("cron delete --all").exits(0);
    assert_eq!(ns.find("cronworkflow job"), None);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_bad_schedule_or_time_zone_is_named_by_the_command_line_and_in_a_condition() {
    let ns = Namespace::new("cron-bad");
    let _controller = ns.controller();
    for (name, good, bad) in [("schedule", "* * * * *", "* 25 * * *"), ("zone", "Asia/Kolkata", "Asia/Atlantis")] {
        let manifest = CRON.replace(good, bad).replace("job", name).replace("name: who", "name: who, value: me");
        ns.home.write("bad.yaml", &manifest);
        assert!(ns.tiphys("cron create bad.yaml").exits(2).stderr.contains(&format!("'{bad}'")));
        ns.apply(manifest);
        let cron = ns.wait_for("cronworkflow", name, |cron| cron["status"]["conditions"][0]["type"] == "SpecError");
        assert!(text(&cron["status"]["conditions"][0]["message"]).contains(bad));
        assert!(ns.tiphys(&format!("cron get {name}")).exits(0).stdout.contains(&format!("'{bad}'")));
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn a_backfill_runs_each_day_of_its_period_once() {
    let ns = Namespace::new("cron-backfill");
    ns.home.write("cron.yaml", format!("{CRON}  suspend: true"));
    ns.tiphys("cron create cron.yaml -p who=me --schedule @daily").exits(0);
    let _controller = ns.controller();
    ns.tiphys("cron backfill job --name jan --start 2024-01-01 --end 2024-01-03").exits(0);
    let again = ns.tiphys("cron backfill job --name jan --start 01.01.2024 --end 04.01.2024 --format 02.01.2006");
    assert_eq!(again.exits(0).stdout.matches("exists already").count(), 2);
    let value = |time| ns.succeeded(&format!("job-backfill-jan-{time}"))["spec"]["arguments"]["parameters"][1].take();
    let days: Vec<_> = runs(&ns).into_iter().map(|time| value(time)["value"].take()).collect();
    assert_eq!(days, ["02", "03", "04"].map(|day| format!("2024-01-{day} 00:00:00 +0530 IST")));
    assert!(ns.tiphys("cron backfill job --start soon").exits(2).stderr.contains("--start \"soon\" is not a time"));
}
