//! Times, which the page's script keeps moving.

use jiff::Timestamp;
use maud::{Markup, html};
use tiphys_operations::short_duration;

/// Such as `5m ago` or `in 2h`. The script writes that, so that a rendering does not change just because time passes.
pub(crate) fn age(time: Option<Timestamp>) -> Markup {
    html! {
        @if let Some(time) = time.map(|time| time.strftime("%FT%TZ").to_string()) {
            time datetime=(time) data-since=(time) { (time) }
        }
    }
}

/// From start to end, or counting on if there is no end yet.
pub(crate) fn lasting(started: Option<Timestamp>, finished: Option<Timestamp>) -> Markup {
    html! {
        @match (started, finished) {
            (Some(started), Some(finished)) => (short_duration(started.duration_until(finished))),
            (Some(started), None) => span data-since=(started.to_string()) {},
            (None, _) => {},
        }
    }
}
