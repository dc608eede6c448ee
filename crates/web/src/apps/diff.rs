//! How an object in the cluster differs from what a sync would make of it, side by side.

use std::time::{Duration, Instant};

use maud::{Markup, html};
use serde_json::Value;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline, group_diff_ops};
use tiphys_gitops::diff::Diff;
use tiphys_gitops::resource::ResourceKey;

use crate::widgets::{Icon, Status, Tone, counted, yaml_text};

/// Past this, a diff is still right but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(200);
const CONTEXT_LINES: usize = 4;
const MAX_ROWS: usize = 600;

pub(super) const CREATE: Status = Status::new(Tone::Good, Icon::PLUS, "Create");
pub(super) const CHANGE: Status = Status::new(Tone::Warn, Icon::EDIT, "Change");
pub(super) const PRUNE: Status = Status::new(Tone::Bad, Icon::TRASH, "Prune");

pub(super) fn outcome(diff: &Diff) -> Status {
    match (&diff.live, &diff.predicted) {
        (Value::Null, _) => CREATE,
        (_, Value::Null) => PRUNE,
        _ => CHANGE,
    }
}

pub(super) fn change(key: &ResourceKey, diff: &Diff, is_open: bool) -> Markup {
    html! {
        details.change open[is_open] {
            summary { (outcome(diff)) span.chip { (key.kind) } b { (key.name) } span.muted { (key.namespace) } }
            (side_by_side(diff))
        }
    }
}

fn side_by_side(diff: &Diff) -> Markup {
    let texts =
        [&diff.live, &diff.predicted].map(|object| if object.is_null() { String::new() } else { yaml_text(object) });
    let [old, new] = texts.each_ref().map(|text| Vec::from_iter(text.lines()));
    let steps = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + PATIENCE));
    let (mut rows, mut reached) = (Vec::new(), 0);
    for (tag, removed, added) in group_diff_ops(steps, CONTEXT_LINES).iter().flatten().map(DiffOp::as_tag_tuple) {
        if removed.start > reached {
            rows.push(gap(&format!("{} alike", counted(removed.start - reached, "line"))));
        }
        reached = removed.end;
        let (before, after) = (&old[removed], &new[added]);
        rows.extend((0..before.len().max(after.len())).map(|at| row(tag, before.get(at), after.get(at))));
    }
    let left_out = rows.len().saturating_sub(MAX_ROWS);
    html! {
        table.diff {
            thead { tr { th scope="col" { "In the cluster" } th scope="col" { "After a sync" } } }
            tbody {
                @for row in rows.iter().take(MAX_ROWS) { (row) }
                @if left_out > 0 { (gap(&format!("{}: `tiphys app diff` shows them", counted(left_out, "more line")))) }
            }
        }
    }
}

fn row(tag: DiffTag, before: Option<&&str>, after: Option<&&str>) -> Markup {
    html! {
        tr {
            @match before {
                Some(line) if tag != DiffTag::Equal => td.bad { del { (marked(line, after)) } },
                line => td { (line.unwrap_or(&"")) },
            }
            @match after {
                Some(line) if tag != DiffTag::Equal => td.good { ins { (marked(line, before)) } },
                line => td { (line.unwrap_or(&"")) },
            }
        }
    }
}

/// Marks the words in which a line differs from the one beside it, if the two begin alike.
fn marked(line: &str, beside: Option<&&str>) -> Markup {
    fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
        text.split_inclusive(|character: char| !character.is_alphanumeric())
    }
    fn alike<'a>(one: impl Iterator<Item = &'a str>, other: impl Iterator<Item = &'a str>) -> usize {
        one.zip(other).take_while(|(one, other)| one == other).map(|(word, _)| word.len()).sum()
    }
    let other = beside.copied().unwrap_or_default();
    let (start, rest) = line.split_at(alike(words(line), words(other)));
    let (middle, end) = rest.split_at(rest.len() - alike(words(rest).rev(), words(&other[start.len()..]).rev()));
    html! { @if start.trim().is_empty() || middle.is_empty() { (line) } @else { (start) mark { (middle) } (end) } }
}

fn gap(text: &str) -> Markup {
    html! { tr.gap { td colspan="2" { (text) } } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_words_that_differ_are_marked() {
        let mark = |line, other| marked(line, Some(&other)).0;
        assert_eq!(mark("image: web:1.25-slim", "image: web:1.24-slim"), "image: web:1.<mark>25-</mark>slim");
        assert_eq!(mark("né: <é>", "né: è"), "né: <mark>&lt;é&gt;</mark>");
        assert_eq!(mark("  a: 1", "  b: 2"), "  a: 1");
    }
}
