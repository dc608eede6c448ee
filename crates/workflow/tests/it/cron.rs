//! CronWorkflows on a simulated clock.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, Zoned};
use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::workflow::{CronWorkflow, Workflow, WorkflowPhase};
use tiphys_workflow::Library;
use tiphys_workflow::cron::{self, Backfill, BackfillError, Child, Situation, Step};

const START: &str = "2026-01-01T00:00:00Z";

struct Scheduler {
    cron: CronWorkflow,
    children: Vec<Child>,
    now: Timestamp,
    awake_since: Timestamp,
    /// When each workflow was created.
    started: Vec<(Timestamp, Workflow)>,
    remarks: Vec<String>,
    /// The phase that a workflow takes as soon as it is created.
    outcome: WorkflowPhase,
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

impl Scheduler {
    fn new(mut spec: Value) -> Self {
        spec["workflowSpec"] = json!({"entrypoint": "main", "templates": [{"name": "main", "suspend": {}}]});
        let metadata = json!({
            "name": "job", "namespace": "team", "uid": "u", "creationTimestamp": START,
            "labels": {"tier": "gold", "workflows.argoproj.io/creator": "ci"}, "annotations": {"note": "n"},
        });
        let cron = CronWorkflow::from_json(json!({"metadata": metadata, "spec": spec})).unwrap();
        let (now, outcome) = (time(START), WorkflowPhase::Succeeded);
        Self { cron, children: Vec::new(), now, awake_since: now, started: Vec::new(), remarks: Vec::new(), outcome }
    }

    fn run_for(&mut self, span: i64) {
        let end = self.now + seconds(span);
        let fault = cron::fault(&self.cron, &Library::default());
        while let Some(next) = self.settle(fault.as_deref()).filter(|&next| next <= end) {
            assert!(next > self.now);
            self.now = next;
        }
        self.now = end;
    }

    fn be_away_for(&mut self, span: i64) {
        self.now += seconds(span);
        self.awake_since = self.now;
    }

    fn settle(&mut self, fault: Option<&str>) -> Option<Timestamp> {
        for _ in 0..200 {
            let (now, awake_since) = (self.now, self.awake_since);
            match cron::decide(&Situation { cron: &self.cron, children: &self.children, fault, now, awake_since }) {
                Step::Store { cron, remarks } => {
                    self.cron = *cron;
                    self.remarks.extend(remarks.into_iter().map(|it| format!("{}: {}", it.reason, it.message)));
                }
                Step::Start { workflow, replaces } => {
                    let replaced = self.children.iter_mut().filter(|child| replaces.contains(child));
                    replaced.for_each(|child| child.phase = WorkflowPhase::Failed);
                    let name = workflow.name().to_owned();
                    self.children.push(Child {
                        uid: name.as_str().into(),
                        name: name.into(),
                        phase: self.outcome,
                        finished_at: Some(now),
                    });
                    self.started.push((now, *workflow));
                }
                Step::Wait { until, surplus } => {
                    self.children.retain(|child| !surplus.contains(child));
                    return until;
                }
            }
        }
        panic!("it never settles: {:#?}", self.cron);
    }

    /// The times that workflows were started for, in seconds from the start.
    fn runs(&self) -> Vec<i64> {
        let scheduled = |workflow: &Workflow| workflow.name().strip_prefix("job-").unwrap().parse::<i64>().unwrap();
        self.started.iter().map(|(_, workflow)| scheduled(workflow) - time(START).as_second()).collect()
    }

    fn condition(&self, type_: &str) -> Option<&str> {
        self.cron.status.conditions.iter().find(|it| it.type_ == type_).map(|it| it.message.as_str())
    }
}

const YEAR: i64 = 365 * 86_400;

/// The expected instants come from reading the wall clock at each quarter of an hour, with no cron code.
#[test]
fn a_year_of_schedules_in_three_time_zones_fires_at_the_right_instants() {
    let schedules = ["30 2 * * *", "45 1 * * *", "0 9 * * mon-fri", "0 9 1 * *", "15 0 13 * fri", "@monthly"];
    let is_named = |clock: &Zoned| {
        let weekday = clock.weekday().to_monday_one_offset();
        match (clock.hour(), clock.minute()) {
            (2, 30) | (1, 45) => true,
            (9, 0) => weekday <= 5 || clock.day() == 1,
            (0, 15) => clock.day() == 13 || weekday == 5,
            (0, 0) => clock.day() == 1,
            _ => false,
        }
    };
    // Lord Howe Island moves its clocks by half an hour.
    for name in ["America/Los_Angeles", "Europe/Berlin", "Australia/Lord_Howe"] {
        let mut scheduler = Scheduler::new(json!({"schedules": schedules, "timezone": name}));
        scheduler.run_for(YEAR);
        let zone = TimeZone::get(name).unwrap();
        let clock = |second| (time(START) + seconds(second)).to_zoned(zone.clone());
        let expected: Vec<_> = (900..=YEAR).step_by(900).filter(|&second| is_named(&clock(second))).collect();
        assert!(expected.len() > 1000);
        assert_eq!(scheduler.runs(), expected, "{name}");
        let created = scheduler.started.iter().map(|(at, _)| at.duration_since(time(START)).as_secs());
        assert_eq!(created.collect::<Vec<_>>(), expected, "{name}");
        assert_eq!((scheduler.cron.status.succeeded, scheduler.children.len()), (expected.len() as i64, 3));
        assert_eq!(scheduler.remarks, [""; 0]);
    }
}

#[test]
fn a_time_that_the_clocks_skip_does_not_run_and_one_that_they_repeat_runs_twice() {
    let on = |spec: &Value, day: &str| {
        let mut scheduler = Scheduler::new(spec.clone());
        scheduler.cron.spec.timezone = "America/Los_Angeles".into();
        scheduler.run_for(YEAR);
        let times = scheduler.started.iter().map(|(at, _)| at.to_string());
        times.filter_map(|time| Some(time.strip_prefix(day)?[1..6].to_owned())).collect::<Vec<_>>()
    };
    let (spring, autumn) = ("2026-03-08", "2026-11-01");
    assert_eq!(on(&json!({"schedule": "1 2 * * *"}), spring), [""; 0]);
    assert_eq!(on(&json!({"schedule": "59 1 * * *"}), autumn), ["08:59", "09:59"]);

    let not_within = |seconds: u32| {
        let last = "cronworkflow.lastScheduledTime";
        format!("{{{{= {last} == nil || (now() - {last}).Seconds() > {seconds} }}}}")
    };
    let once = json!({"schedules": ["30 2 * * *", "0 3 * * *"], "when": not_within(3600)});
    assert_eq!((on(&once, "2026-03-07"), on(&once, spring)), (vec!["10:30".into()], vec!["10:00".into()]));
    assert_eq!(on(&json!({"schedules": ["30 1 * * *"], "when": not_within(7200)}), autumn), ["08:30"]);
}

#[test]
fn after_an_absence_the_last_missed_time_runs_if_the_deadline_allows() {
    for (schedule, deadline, away, expected) in [
        ("@hourly", None, 3700, vec![3600]),
        ("@hourly", None, 4000, vec![]),
        ("@hourly", Some(0), 3601, vec![]),
        ("@hourly", Some(30), 3631, vec![]),
        ("@hourly", Some(i64::MAX), 40_000, vec![39_600]),
        ("* * * * *", Some(600), 310, vec![300]),
        ("@every 5s", None, 17, vec![5, 10, 15]),
    ] {
        let mut scheduler = Scheduler::new(json!({"schedules": [schedule], "startingDeadlineSeconds": deadline}));
        scheduler.run_for(0);
        scheduler.be_away_for(away);
        scheduler.run_for(1);
        assert_eq!(scheduler.runs(), expected, "{schedule} {deadline:?} {away}");
        let is_reported = scheduler.remarks.iter().any(|remark| remark.starts_with("MissedSchedule"));
        assert_eq!(is_reported, expected.first().is_none_or(|first| ![5, 3600].contains(first)), "{schedule} {away}");
    }
}

#[test]
fn the_concurrency_policy_decides_about_a_workflow_that_has_not_finished() {
    for (policy, runs, active, failed) in
        [("Allow", vec![60, 120, 180], 3, 0), ("Forbid", vec![60], 1, 0), ("Replace", vec![60, 120, 180], 1, 2)]
    {
        let mut scheduler = Scheduler::new(json!({"schedules": ["* * * * *"], "concurrencyPolicy": policy}));
        scheduler.outcome = WorkflowPhase::Running;
        scheduler.run_for(200);
        let status = &scheduler.cron.status;
        assert_eq!((scheduler.runs(), status.active.len(), status.failed), (runs, active, failed), "{policy}");
    }
}

#[test]
fn a_forbidden_run_waits_for_the_last_one_only_within_a_deadline() {
    for (deadline, runs) in [(None, vec![60]), (Some(10), vec![60]), (Some(30), vec![60, 120])] {
        let spec = json!({"schedule": "* * * * *", "concurrencyPolicy": "Forbid", "startingDeadlineSeconds": deadline});
        let mut scheduler = Scheduler::new(spec);
        scheduler.outcome = WorkflowPhase::Running;
        scheduler.run_for(140);
        scheduler.children[0].phase = WorkflowPhase::Succeeded;
        scheduler.run_for(1);
        assert_eq!(scheduler.runs(), runs, "{deadline:?}");
    }
}

#[test]
fn times_that_passed_in_a_suspension_or_under_another_schedule_do_not_run() {
    let mut scheduler = Scheduler::new(json!({"schedules": ["* * * * *"]}));
    scheduler.run_for(70);
    cron::set_suspended(&mut scheduler.cron, true);
    assert_eq!(cron::next_runs(&scheduler.cron, scheduler.now).next(), None);
    scheduler.run_for(120);
    cron::set_suspended(&mut scheduler.cron, false);
    scheduler.run_for(90);
    scheduler.cron.spec.schedules = vec!["@every 50s".into()];
    scheduler.run_for(30);
    assert_eq!(scheduler.runs(), [60, 240, 300]);
    assert_eq!(scheduler.remarks, [""; 0]);
}

#[test]
fn it_stops_when_its_expression_holds_and_keeps_the_history_that_is_asked_for() {
    let stop = json!({"expression": "cronworkflow.failed >= 3"});
    let mut scheduler =
        Scheduler::new(json!({"schedule": "@hourly", "stopStrategy": stop, "failedJobsHistoryLimit": 2}));
    scheduler.outcome = WorkflowPhase::Error;
    scheduler.run_for(86_400);
    assert_eq!(scheduler.runs(), [3600, 7200, 10_800]);
    assert_eq!(scheduler.children.iter().map(|it| &it.name[10..]).collect::<Vec<_>>(), ["2800", "6400"]);
    assert_eq!(scheduler.cron.to_json()["metadata"]["labels"]["cronworkflows.argoproj.io/completed"], "true");

    scheduler.cron.spec.stop_strategy = None;
    cron::set_suspended(&mut scheduler.cron, false);
    scheduler.run_for(3600);
    assert_eq!(scheduler.runs()[3..], [90_000]);
}

#[test]
fn when_sees_the_variables_and_its_failure_is_a_condition() {
    let when = "{{cronworkflow.labels.tier}} == gold && '{{=cronworkflow.annotations.note}}' == n \
                && {{cronworkflow.name}} == job && {{cronworkflow.succeeded}} < 2";
    let mut scheduler = Scheduler::new(json!({"schedule": "* * * * *", "when": when}));
    scheduler.run_for(200);
    assert_eq!(scheduler.runs(), [60, 120]);
    assert_eq!(scheduler.remarks, ["Skipped: the run of 2026-01-01T00:03:00Z is skipped: spec.when is false"]);
    let metadata = &scheduler.started[0].1.to_json()["metadata"];
    assert_eq!(metadata["labels"]["workflows.argoproj.io/creator"], "ci");
    assert_eq!(metadata["annotations"], json!({"workflows.argoproj.io/scheduled-time": "2026-01-01T00:01:00Z"}));

    scheduler.cron.spec.when = "{{cronworkflow.nam}} == job".into();
    scheduler.run_for(60);
    assert!(scheduler.condition("SubmissionError").unwrap().contains("cronworkflow.nam"));
    assert_eq!((scheduler.runs().len(), scheduler.cron.status.failed), (2, 1));
}

#[test]
fn a_bad_spec_gives_a_condition_that_names_the_cause_until_it_is_put_right() {
    for (spec, cause) in [
        (json!({"schedules": ["* * * * *", "61 * * * *"]}), "spec.schedules[1]: cron schedule '61 * * * *'"),
        (json!({"schedule": "* * * * *", "timezone": "Mars/Olympus"}), "unknown time zone 'Mars/Olympus'"),
        (json!({"schedule": "* * * * *", "stopStrategy": {"expression": "cronworkflow.name"}}), "stopStrategy"),
        (json!({}), "at least one schedule"),
    ] {
        let mut scheduler = Scheduler::new(spec);
        scheduler.run_for(200);
        assert!(scheduler.condition("SpecError").unwrap().contains(cause), "{:?}", scheduler.cron.status);
        scheduler.cron.spec = Scheduler::new(json!({"schedule": "*/4 * * * *"})).cron.spec;
        scheduler.run_for(60);
        assert_eq!((scheduler.runs(), scheduler.condition("SpecError")), (vec![240], None));
    }
}

#[test]
fn a_backfill_has_a_workflow_for_each_time_of_its_period_in_the_zone() {
    let cron = Scheduler::new(json!({"schedules": ["0 2 * * *", "0 4 29 * *"], "timezone": "Europe/Berlin"})).cron;
    let backfill = Backfill {
        name: "March".into(),
        start: time("2025-03-28T01:00:00Z"),
        end: time("2025-03-31T00:00:00Z"),
        is_parallel: false,
        parameter: "at".into(),
        max_workflows: 3,
    };
    let workflows = backfill.workflows(&cron, None).unwrap();
    let times: Vec<_> = workflows.iter().filter_map(|it| it.spec.arguments.parameters[0].value.as_deref()).collect();
    let expected = ["2025-03-29 02:00:00 +0100 CET", "2025-03-29 04:00:00 +0100 CET", "2025-03-31 02:00:00 +0200 CEST"];
    assert_eq!(times, expected);
    assert_eq!(workflows[0].name(), "job-backfill-march-1743210000");
    assert!(workflows[0].spec.priority > workflows[1].spec.priority);
    assert_eq!(Backfill { max_workflows: 2, ..backfill }.workflows(&cron, None), Err(BackfillError::TooMany(2)));
}
