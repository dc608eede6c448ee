//! Kubernetes events.

use std::cmp::Reverse;

use jiff::Timestamp;
use maud::{Markup, html};
use serde_json::Value;

use super::{Icon, PAGE_SIZE, age, empty, table};

fn last_seen(event: &Value) -> Option<Timestamp> {
    let times = [&event["lastTimestamp"], &event["eventTime"], &event["metadata"]["creationTimestamp"]];
    times.into_iter().find_map(|time| time.as_str()?.parse().ok())
}

/// The latest, newest first.
pub(crate) fn events(events: &[Value]) -> Markup {
    if events.is_empty() {
        return empty(Icon::INFO, "No events", "A cluster keeps them for about an hour.");
    }
    let mut newest_first: Vec<_> = events.iter().collect();
    newest_first.sort_by_cached_key(|event| Reverse(last_seen(event)));
    let rows = html! {
        @for event in newest_first.into_iter().take(PAGE_SIZE) {
            @let is_warning = event["type"] == "Warning";
            tr {
                td {
                    span.status.warn[is_warning] {
                        @if is_warning { (Icon::WARNING) span.unseen { "Warning: " } }
                        (event["reason"].as_str().unwrap_or_default())
                    }
                    p.muted.prose { (event["message"].as_str().unwrap_or_default()) }
                }
                td.muted { (event["count"].as_u64().unwrap_or(1)) }
                td.muted { (age(last_seen(event))) }
            }
        }
    };
    table("List of events", &["Event", "Times", "Last seen"], rows)
}
