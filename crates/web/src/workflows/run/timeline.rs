//! When each part of a run ran, and which parts decided its length.

use std::cmp::Reverse;
use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use tiphys_operations::short_duration;

use super::outline::{At, Outline, WHOLE};
use super::{NODE, node_address};
use crate::address::Address;
use crate::widgets::{counted, lasting};
use crate::workflows::status::of_node;

const MAX_ROWS: usize = 200;
const MAX_INDENT: usize = 12;
const TICK_SECONDS: [i64; 15] = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 10_800, 21_600, 86_400];
const MAX_TICKS: i64 = 8;

struct Scale {
    start: Timestamp,
    seconds: i64,
}

impl Scale {
    fn percent(&self, seconds: i64) -> f64 {
        seconds as f64 * 100.0 / self.seconds as f64
    }

    fn ticks(&self) -> impl Iterator<Item = i64> {
        let step = TICK_SECONDS.into_iter().find(|step| self.seconds / step < MAX_TICKS);
        (0..self.seconds).step_by(usize::try_from(step.unwrap_or(self.seconds / MAX_TICKS)).unwrap_or(1))
    }
}

pub(super) fn timeline(outline: &Outline<'_>, here: &Address, now: Timestamp) -> Markup {
    let start = outline.all().filter_map(|at| outline[at].started()).min().unwrap_or(now);
    let end = outline.all().map(|at| outline[at].finished().unwrap_or(now)).max().unwrap_or(now);
    let scale = Scale { start, seconds: start.duration_until(end).as_secs().max(1) };
    let critical: HashSet<At> = outline.critical_path().into_iter().collect();
    let span = |at: At| {
        let started = outline[at].started().unwrap_or(end);
        (
            scale.start.duration_until(started).as_secs(),
            started.duration_until(outline[at].finished().unwrap_or(now)).as_secs(),
        )
    };
    let rows = rows(outline, |at| (!critical.contains(&at), Reverse(span(at).1)));
    let left_out = outline.all().count() - rows.len();
    html! {
        p.muted {
            "Solid bars are the critical path: the run ends sooner only if these do."
            @if left_out > 0 { " " (counted(left_out, "shorter node")) " are left out; the tab Nodes has them all." }
        }
        div.table.timeline #timeline {
            table {
                thead { tr {
                    th scope="col" { "Node" }
                    th scope="col" { "Duration" }
                    th scope="col" {
                        span.unseen { "Time" }
                        svg.span aria-hidden="true" {
                            @for tick in scale.ticks() {
                                text x=(format!("{:.2}%", scale.percent(tick))) y="13" { (short_duration(SignedDuration::from_secs(tick))) }
                            }
                        }
                    }
                } }
                tbody {
                    @for (at, depth) in rows {
                        (row(outline, at, depth, here, critical.contains(&at), &bar(&scale, span(at))))
                    }
                }
            }
        }
    }
}

fn row(outline: &Outline<'_>, at: At, depth: usize, here: &Address, is_critical: bool, bar: &Markup) -> Markup {
    let (part, status) = (&outline[at], of_node(&outline[at].node));
    html! {
        tr.(status.tone).critical[is_critical] aria-current=[(here.get(NODE) == part.node.id).then_some("true")] {
            td { div.step {
                @for _ in 0..depth.min(MAX_INDENT) { span.indent {} }
                (status.icon)
                a.name href=(node_address(here, &part.node.id)) {
                    (part.label)
                    span.unseen { ", " (status.word) @if is_critical { ", on the critical path" } }
                }
            } }
            td.muted { (lasting(part.started(), part.finished())) }
            td { (bar) }
        }
    }
}

fn bar(scale: &Scale, (offset, seconds): (i64, i64)) -> Markup {
    html! {
        svg.span aria-hidden="true" {
            @for x in scale.ticks().map(|tick| format!("{:.2}%", scale.percent(tick))) { line x1=(x) x2=(x) y1="-6" y2="22" {} }
            rect x=(format!("{:.2}%", scale.percent(offset))) y="2" width=(format!("{:.2}%", scale.percent(seconds).max(0.4))) height="12" rx="3" {}
        }
    }
}

/// The parts with the lowest `rank` and those that hold them, each under its holder, with its depth.
fn rows<Rank: Ord>(outline: &Outline<'_>, rank: impl Fn(At) -> Rank) -> Vec<(At, usize)> {
    let mut ranked: Vec<_> = outline.all().collect();
    ranked.sort_by_cached_key(|at| rank(*at));
    let shown: HashSet<_> = ranked.into_iter().take(MAX_ROWS).flat_map(|at| outline.lineage(at)).collect();
    let within =
        |at: At, depth| outline[at].nested.iter().rev().filter(|at| shown.contains(at)).map(move |at| (*at, depth));
    let (mut rows, mut waiting): (Vec<_>, Vec<_>) = (Vec::new(), within(WHOLE, 0).collect());
    while let Some((at, depth)) = waiting.pop() {
        rows.push((at, depth));
        waiting.extend(within(at, depth + 1));
    }
    rows
}
