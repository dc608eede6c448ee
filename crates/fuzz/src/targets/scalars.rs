//! What fits in one field.

use jiff::SignedDuration;
use jiff::tz::TimeZone;
use tiphys_api::workflow::{CronWorkflow, Progress};
use tiphys_gitops::glob::{is_well_formed, matches, matches_file, matches_path};
use tiphys_gitops::repository::trust::{HostKey, Subject, pem_certificates};
use tiphys_gitops::settings::NamespacePatterns;
use tiphys_operations::Selector;
use tiphys_template::{Constraint, Evaluator, Value, Variables, go};
use tiphys_workflow::cron::Timetable;

use super::{NOW, halves, text};

pub(super) fn cron(bytes: &[u8]) -> bool {
    let mut cron = CronWorkflow::default();
    cron.spec.schedules = vec![text(bytes).into_owned()];
    let Ok(timetable) = Timetable::of(&cron) else { return false };
    let mut before = NOW;
    for time in timetable.after(NOW).take(3) {
        assert!(time > before);
        // Where the search begins makes no difference.
        for start in [before + time.duration_since(before) / 2, time - SignedDuration::from_millis(1)] {
            assert_eq!(timetable.after(start).next(), Some(time));
        }
        before = time;
    }
    true
}

pub(super) fn quantity(bytes: &[u8]) -> bool {
    let text = text(bytes);
    if let Some(progress) = Progress::parse(&text) {
        assert_eq!(Progress::parse(&progress.to_string()), Some(progress));
    }
    let Ok(quantity) = tiphys_api::quantity::parse(&text) else { return false };
    assert_eq!(tiphys_api::quantity::parse(&quantity.to_string()), Ok(quantity));
    assert_eq!(quantity.units().signum(), quantity.millis().signum());
    true
}

pub(super) fn duration(bytes: &[u8]) -> bool {
    use tiphys_api::duration::{format, parse, parse_go};
    let text = text(bytes);
    let in_expr = Evaluator::new().evaluate("duration(text)", &Variables::from_iter([("text", &*text)]));
    assert_eq!(in_expr.ok().map(|span| span.to_go_string()), parse_go(&text).ok().map(format));
    parse(&text).inspect(|&span| assert_eq!(parse_go(&format(span)), Ok(span))).is_ok()
}

pub(super) fn go_time(bytes: &[u8]) -> bool {
    const EXACT: &str = "2006-01-02T15:04:05.999999999Z07:00";
    let text = text(bytes);
    let (layout, written) = halves(&text);
    let format = |time: Value, layout: &str| {
        let scope = Variables::from_iter([("time", time), ("layout", layout.into())]);
        Evaluator::new().evaluate("time.UTC().Format(layout)", &scope).expect("any layout will do").to_text()
    };
    go::parse_time(&format(NOW.into(), layout), layout, &TimeZone::UTC);
    let Some(time) = go::parse_time(written, layout, &TimeZone::UTC) else { return false };
    if time.year() > 0 {
        let again = go::parse_time(&format(time.clone().into(), EXACT), EXACT, &TimeZone::UTC);
        assert_eq!(again.map(|again| again.timestamp()), Some(time.timestamp()));
    }
    true
}

pub(super) fn semver(bytes: &[u8]) -> bool {
    let text = text(bytes);
    let (range, versions) = halves(&text);
    Constraint::parse_range(range);
    let Some(constraint) = Constraint::parse(range) else { return false };
    let admitted = Vec::from_iter(versions.lines().filter(|version| constraint.highest([*version]).is_some()));
    assert!(constraint.highest(versions.lines()).map_or(admitted.is_empty(), |highest| admitted.contains(&highest)));
    true
}

/// What is printed goes to an API server, so it must mean what was given.
pub(super) fn selector(bytes: &[u8]) -> bool {
    let Ok(selector) = text(bytes).parse::<Selector>() else { return false };
    assert_eq!(selector.to_string().parse(), Ok(selector));
    true
}

pub(super) fn glob(bytes: &[u8]) -> bool {
    let text = text(bytes);
    let (pattern, subject) = halves(&text);
    let escaped = String::from_iter(subject.chars().flat_map(|character| ['\\', character]));
    assert!([matches, matches_path, matches_file].iter().all(|dialect| dialect(&escaped, subject)));
    matches_file(pattern, subject);
    assert!(matches(pattern, subject) || !matches_path(pattern, subject));
    assert!(is_well_formed(pattern) || !matches(pattern, subject));
    let namespaces = NamespacePatterns::parse(pattern);
    assert!(!(namespaces.is_empty() && namespaces.matches(subject)));
    namespaces.problems().for_each(drop);
    is_well_formed(pattern)
}

pub(super) fn trust(bytes: &[u8]) -> bool {
    let text = text(bytes);
    for certificate in pem_certificates(&text) {
        // Nothing else comes along, such as a private key.
        assert_eq!(certificate.matches("-----").count(), 4);
        Subject::of(&certificate);
    }
    text.lines().filter_map(HostKey::parse).filter_map(|key| key.fingerprint()).count() > 0
}
