//! A preview for the terminal. The summary comes last, where the eye lands.

use tiphys_operations::preview::{Action, Entry, Report, When};

use super::{entry_remarks, gap_side, object_name, object_remarks, summary, whereabouts};
use crate::commands::app::show::diff::unified;
use crate::print::{Line, Tone};

pub(super) fn lines(report: &Report, with_diffs: bool) -> Vec<Line> {
    let mut lines = Vec::new();
    for entry in &report.entries {
        lines.extend(entry_lines(entry, with_diffs));
        lines.push(Line::default());
    }
    for gap in &report.gaps {
        let tone = if gap.when == When::WorkingTree { Tone::Bad } else { Tone::Warning };
        let title = Line::of(tone, "! not evaluated ").with(Tone::Strong, &gap.subject);
        lines.push(title.faint(format!("  {}", gap_side(gap))));
        lines.extend(gap.cause.lines().map(|line| indent(1).plain(line)));
        lines.push(Line::default());
    }
    lines.extend(summary(report).iter().map(|sentence| Line::of(Tone::Strong, sentence)));
    lines
}

fn entry_lines(entry: &Entry, with_diffs: bool) -> Vec<Line> {
    let title = label(entry.action).with(Tone::Strong, entry.id.to_string());
    let mut lines = vec![title.plain("  ").faint(whereabouts(entry)).trimmed()];
    lines.extend(entry_remarks(entry).iter().map(|remark| indent(1).with(Tone::Warning, remark)));
    if with_diffs {
        lines.extend(unified(&entry.before, &entry.after).into_iter().map(|line| indent(2).then(line)));
    }
    for object in &entry.objects {
        let title = indent(1).then(label(object.action)).with(Tone::Strong, object_name(object));
        lines.push(title.plain("  ").with(Tone::Warning, object_remarks(entry, object)).trimmed());
        if with_diffs && !object.is_followed {
            lines.extend(unified(&object.before, &object.after).into_iter().map(|line| indent(2).then(line)));
        }
    }
    lines
}

fn label(action: Action) -> Line {
    let (tone, sign) = match action {
        Action::Create => (Tone::Good, '+'),
        Action::Change => (Tone::Warning, '~'),
        Action::Move => (Tone::Active, '>'),
        Action::Prune | Action::Delete => (Tone::Bad, '-'),
        Action::Keep => (Tone::Faint, '='),
        Action::Run => (Tone::Active, '*'),
    };
    Line::of(tone, format!("{sign} {} ", action.as_str()))
}

fn indent(levels: usize) -> Line {
    Line::of(Tone::Plain, "    ".repeat(levels))
}
