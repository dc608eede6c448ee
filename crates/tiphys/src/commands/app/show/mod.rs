//! How apps look. Tables have `argocd`'s columns, since scripts read them.

pub(super) mod diff;
pub(super) mod page;
pub(super) mod progress;
pub(super) mod reasons;
pub(super) mod tree;

use jiff::tz::TimeZone;
use tiphys_api::cd::{Application, ApplicationSource, HealthStatusCode, OperationPhase, SyncStatusCode};
use tiphys_api::k8s::Time;

pub(super) use self::page::{Output, Page};
use crate::print::{Line, Tone, table};

const SHORT_COMMIT: usize = 7;
const COMMIT: usize = 40;

pub(super) fn plain(text: impl AsRef<str>) -> Line {
    Line::of(Tone::Plain, text)
}

/// `header` has spaces between the names, and `_` for a space within one. Cells that it has no name for are left out.
pub(super) fn columns(header: &str, rows: impl IntoIterator<Item = Vec<Line>>) -> Vec<Line> {
    let mut cells =
        vec![header.split(' ').map(|name| Line::of(Tone::Strong, name.replace('_', " "))).collect::<Vec<_>>()];
    let count = cells[0].len();
    cells.extend(rows.into_iter().map(|row| row.into_iter().take(count).collect()));
    table(cells).collect()
}

pub(super) fn sync(status: Option<SyncStatusCode>) -> Line {
    let tone = |status| match status {
        SyncStatusCode::Synced => Tone::Good,
        SyncStatusCode::OutOfSync => Tone::Warning,
        SyncStatusCode::Unknown => Tone::Bad,
    };
    status.map(|status| Line::of(tone(status), status.as_str())).unwrap_or_default()
}

pub(super) fn health(status: Option<HealthStatusCode>) -> Line {
    let tone = |status| match status {
        HealthStatusCode::Healthy => Tone::Good,
        HealthStatusCode::Progressing => Tone::Active,
        HealthStatusCode::Suspended | HealthStatusCode::Missing => Tone::Warning,
        HealthStatusCode::Degraded | HealthStatusCode::Unknown => Tone::Bad,
    };
    status.map(|status| Line::of(tone(status), status.as_str())).unwrap_or_default()
}

fn phase(phase: Option<OperationPhase>) -> Line {
    let tone = |phase| match phase {
        OperationPhase::Succeeded => Tone::Good,
        OperationPhase::Running => Tone::Active,
        OperationPhase::Terminating => Tone::Warning,
        OperationPhase::Failed | OperationPhase::Error => Tone::Bad,
    };
    phase.map(|phase| Line::of(tone(phase), phase.as_str())).unwrap_or_default()
}

pub(super) fn cluster(app: &Application) -> &str {
    let destination = &app.spec.destination;
    if destination.server.is_empty() { &destination.name } else { &destination.server }
}

/// As Go prints a time.
pub(super) fn time(time: &Time) -> String {
    time.0.to_zoned(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %z %Z").to_string()
}

/// What a source follows and, if that is not all there is to say, what it came to: `main (53e28ff)`.
pub(super) fn revision(source: &ApplicationSource, resolved: &str) -> String {
    let target = if source.target_revision.is_empty() { "HEAD" } else { &source.target_revision };
    if resolved.is_empty() || resolved.starts_with(target) && target.len() >= SHORT_COMMIT || resolved == target {
        return target.to_owned();
    }
    let short = resolved.get(..SHORT_COMMIT).filter(|_| resolved.len() == COMMIT);
    format!("{target} ({})", short.unwrap_or(resolved))
}
