//! Sync windows.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tiphys_gitops::project::Trigger::{Automated, Manual};
use tiphys_gitops::project::{Blocked, WindowError, Windows};

use crate::project::{app, project};

/// A time on Friday the 2nd of January 2026.
fn at(clock: &str) -> Timestamp {
    format!("2026-01-02T{clock}Z").parse().unwrap()
}

fn window(kind: &str, schedule: &str, duration: &str, more: Value) -> Value {
    let mut window = json!({"kind": kind, "schedule": schedule, "duration": duration, "applications": ["*"]});
    window.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    window
}

fn read(windows: &[Value]) -> Result<Windows, WindowError> {
    Windows::of(&project(json!({"syncWindows": windows})), &app(json!({})))
}

#[test]
fn a_denial_outranks_an_allowance_which_closes_all_other_times() {
    let windows = [window("allow", "0 9 * * *", "8h", json!({})), window("deny", "0 12 * * fri", "1h", json!({}))];
    let windows = read(&windows).unwrap();
    let check = |clock| windows.check(Automated, None, at(clock));
    assert_eq!((check("08:59:59"), check("09:00:00")), (Err(Blocked::NotAllowed), Ok(())));
    assert_eq!(check("12:30:00").unwrap_err().to_string(), "the deny window '0 12 * * fri' (1h) is active");
    assert_eq!((check("13:00:00"), check("17:00:00")), (Ok(()), Err(Blocked::NotAllowed)));
}

#[test]
fn a_manual_sync_passes_only_if_every_window_in_its_way_lets_it() {
    let lenient = window("deny", "0 9 * * *", "8h", json!({"manualSync": true}));
    let windows = read(&[lenient, window("deny", "0 12 * * *", "1h", json!({}))]).unwrap();
    assert!(windows.check(Manual, None, at("10:00:00")).is_ok());
    assert!(windows.check(Automated, None, at("10:00:00")).is_err());
    assert!(windows.check(Manual, None, at("12:00:00")).is_err());
}

#[test]
fn a_sync_overruns_only_if_it_began_in_time_and_the_window_lets_it() {
    let goes_on = |may_overrun, started| {
        let windows = read(&[window("deny", "0 12 * * *", "1h", json!({"syncOverrun": may_overrun}))]).unwrap();
        windows.check(Automated, Some(at(started)), at("12:30:00")).is_ok()
    };
    assert!(goes_on(true, "11:59:00") && !goes_on(true, "12:01:00") && !goes_on(false, "11:59:00"));
}

#[test]
fn a_window_concerns_an_app_by_any_of_its_lists_or_by_all() {
    for (lists, concerns) in [
        (json!({"applications": []}), false),
        (json!({"applications": ["other"], "namespaces": ["w*"]}), true),
        (json!({"applications": ["other"], "namespaces": ["w*"], "andOperator": true}), false),
        (json!({"clusters": ["https://kubernetes.*"], "andOperator": true}), true),
        (json!({"applications": [], "clusters": ["in-cluster"]}), false),
    ] {
        let windows = read(&[window("deny", "* * * * *", "1h", lists.clone())]).unwrap();
        assert_eq!(!windows.is_empty(), concerns, "{lists}");
    }
}

#[test]
fn a_schedule_is_in_the_windows_time_zone() {
    let windows = read(&[window("allow", "0 9 * * *", "1h", json!({"timeZone": "America/New_York"}))]).unwrap();
    assert_eq!(windows.opens_at(Automated, at("09:30:00")), Some(at("14:00:00")));
}

#[test]
fn the_next_change_is_the_first_minute_with_another_answer() {
    let windows = [
        window("allow", "* 6-9 * * *", "90m", json!({})),
        window("allow", "30 11 * * *", "5h", json!({"manualSync": true})),
        window("deny", "*/20 14 * * *", "25m", json!({"manualSync": true})),
    ];
    let windows = read(&windows).unwrap();
    let minutes: Vec<_> = (0..2 * 24 * 60).map(|minute| at("00:00:00") + SignedDuration::from_mins(minute)).collect();
    for trigger in [Manual, Automated] {
        let answers: Vec<_> = minutes.iter().map(|time| windows.check(trigger, None, *time).is_ok()).collect();
        for now in (0..24 * 60).step_by(7) {
            let expected = (now..minutes.len()).find(|later| answers[*later] != answers[now]).unwrap();
            assert_eq!(windows.next_change(trigger, minutes[now]), Some(minutes[expected]), "{}", minutes[now]);
        }
    }
}

#[test]
fn a_window_that_never_closes_or_never_opens_has_no_opening() {
    let always = read(&[window("deny", "* * * * *", "1h", json!({}))]).unwrap();
    assert_eq!(always.opens_at(Automated, at("00:00:00")), None);
    assert!(always.next_change(Automated, at("00:00:00")) > Some(at("23:59:59")));
    let never = read(&[window("allow", "0 0 30 2 *", "1h", json!({}))]).unwrap();
    assert_eq!(never.check(Automated, None, at("00:00:00")), Err(Blocked::NotAllowed));
    assert_eq!(never.next_change(Automated, at("00:00:00")), None);
}

#[test]
fn an_unreadable_window_is_an_error_for_the_apps_that_it_concerns() {
    let error = read(&[window("deny", "0 0 * * *", "1d", json!({}))]).unwrap_err();
    assert_eq!(error.to_string(), r#"cannot parse duration '1d': time: unknown unit "d" in duration "1d""#);
    assert_eq!(read(&[window("deny", "never", "1h", json!({"applications": ["other"]}))]), Ok(Windows::default()));
}
