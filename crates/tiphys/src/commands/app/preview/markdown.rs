//! A preview for a pull request. Users' text is only ever in code, where it can neither format, link nor mention.

use serde_json::Value;
use tiphys_operations::preview::{Action, Entry, Gap, Report};

use super::{entry_remarks, gap_side, object_name, object_remarks, summary, tally, whereabouts};
use crate::commands::app::show::diff::unified;
use crate::print::{Line, Tone};

/// By this a script finds its earlier comment.
const MARKER: &str = "<!-- tiphys preview -->";
const TABLE_HEAD: &str = "\n| Action | Name | Objects | Notes |\n| --- | --- | --- | --- |\n";
const SHORTENED: &str = "\n_Shortened to fit. Run `tiphys preview` for all of it._\n";
const MAX_LINE_WIDTH: usize = 500;
/// The most lines of one diff: all of them, and then ever fewer until the page fits.
const DIFF_LINES: [usize; 4] = [usize::MAX, 100, 20, 0];
const CAUSE_LINES: usize = 20;

struct Page {
    text: String,
    is_shortened: bool,
}

/// At most `max_size` bytes. The counts always fit; diffs are the first to go.
pub(super) fn page(report: &Report, with_diffs: bool, max_size: usize) -> String {
    let limit = max_size - SHORTENED.len();
    let text = format!("{MARKER}\n### Tiphys preview\n\n{}\n", summary(report).join(" "));
    let mut page = Page { text, is_shortened: false };
    page.add("\n#### Not evaluated\n", report.gaps.iter().map(gap), limit / 3);
    let warnings = report.warnings.iter().map(|warning| format!("- {}\n", code(warning)));
    page.add("\n#### Warnings\n\n", warnings, limit / 2);
    // What destroys comes first, so that it is the last to be cut.
    let mut entries = Vec::from_iter(report.entries.iter());
    entries.sort_by_key(|entry| !destroys(entry));
    page.add(TABLE_HEAD, entries.iter().map(|entry| row(entry)), limit);
    let diffs = Vec::from_iter(entries.iter().map(|entry| Diffs::of(entry, with_diffs)));
    let fits =
        |lines: &usize| page.text.len() + diffs.iter().map(|it| it.details(*lines).len()).sum::<usize>() <= limit;
    let lines = DIFF_LINES.into_iter().find(fits).unwrap_or(0);
    page.is_shortened |= lines != usize::MAX;
    page.add("", diffs.iter().map(|diffs| diffs.details(lines)), limit);
    page.text + if page.is_shortened { SHORTENED } else { "" }
}

impl Page {
    /// Each block whole or not at all, so that none is left open.
    fn add(&mut self, mut heading: &str, blocks: impl Iterator<Item = String>, limit: usize) {
        for block in blocks {
            if self.text.len() + heading.len() + block.len() > limit {
                self.is_shortened = true;
            } else {
                self.text.extend([std::mem::take(&mut heading), &block]);
            }
        }
    }
}

/// An entry with the diff of its own manifest, and that of each object.
struct Diffs<'a> {
    entry: &'a Entry,
    own: Vec<Line>,
    objects: Vec<Vec<Line>>,
}

impl<'a> Diffs<'a> {
    fn of(entry: &'a Entry, with_diffs: bool) -> Self {
        let diff = |is_shown, before: &Value, after| if is_shown { unified(before, after) } else { Vec::new() };
        let objects = entry.objects.iter().map(|it| diff(with_diffs && !it.is_followed, &it.before, &it.after));
        Self { entry, own: diff(with_diffs, &entry.before, &entry.after), objects: objects.collect() }
    }

    fn details(&self, max_lines: usize) -> String {
        let entry = self.entry;
        let mut body = fenced("diff", &self.own, max_lines);
        for (object, diff) in entry.objects.iter().zip(&self.objects) {
            let (name, remarks) = (code(&object_name(object)), code(&object_remarks(entry, object)));
            body += format!("\n**{}** {name} {remarks}", object.action.as_str()).trim_end();
            body.extend(["\n", &fenced("diff", diff, max_lines)]);
        }
        if body.is_empty() {
            return body;
        }
        let (action, name) = (entry.action.as_str(), html(&entry.id.to_string()));
        format!("\n<details><summary>{action} <code>{name}</code></summary>\n{body}\n</details>\n")
    }
}

fn destroys(entry: &Entry) -> bool {
    let mut actions = entry.objects.iter().map(|object| object.action).chain([entry.action]);
    actions.any(|action| matches!(action, Action::Prune | Action::Delete))
}

fn row(entry: &Entry) -> String {
    let remarks =
        Vec::from_iter([whereabouts(entry)].into_iter().chain(entry_remarks(entry)).filter(|it| !it.is_empty()));
    let cell = |text: &String| format!("<code>{}</code>", html(text));
    let (action, emphasis) = (entry.action.as_str(), if destroys(entry) { "**" } else { "" });
    let objects = tally(entry.objects.iter().map(|object| object.action));
    let remarks = Vec::from_iter(remarks.iter().map(cell)).join("<br>");
    format!("| {emphasis}{action}{emphasis} | {} | {objects} | {remarks} |\n", cell(&entry.id.to_string()))
}

fn gap(gap: &Gap) -> String {
    let cause = Vec::from_iter(gap.cause.lines().map(|line| Line::of(Tone::Plain, line)));
    format!("\nFor {}, {}:\n{}", code(&gap.subject), gap_side(gap), fenced("text", &cause, CAUSE_LINES))
}

fn fenced(language: &str, lines: &[Line], max_lines: usize) -> String {
    let shown = &lines[..lines.len().min(max_lines)];
    if shown.is_empty() {
        return String::new();
    }
    let mut text = String::from_iter(shown.iter().map(|line| line.clone().cut(MAX_LINE_WIDTH).render(false) + "\n"));
    if shown.len() < lines.len() {
        text += &format!("@@ {} more lines @@\n", lines.len() - shown.len());
    }
    let fence = backticks(&text, 3);
    format!("\n{fence}{language}\n{text}{fence}\n")
}

fn code(text: &str) -> String {
    let text = one_line(text);
    let fence = backticks(&text, 1);
    match text.contains('`') {
        _ if text.is_empty() => text,
        true => format!("{fence} {text} {fence}"),
        false => format!("{fence}{text}{fence}"),
    }
}

/// For a table or a summary, where backticks do not hold everything.
fn html(text: &str) -> String {
    let escape = |character: char| match character {
        _ if character.is_ascii_punctuation() && !"-/,.:;=()".contains(character) => {
            format!("&#{};", u32::from(character))
        }
        _ => character.to_string(),
    };
    one_line(text).chars().map(escape).collect()
}

fn one_line(text: &str) -> String {
    Line::of(Tone::Plain, text).cut(MAX_LINE_WIDTH).render(false)
}

/// More than any run of them in `text`.
fn backticks(text: &str, least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(least.max(longest + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_gets_out_of_its_code() {
        assert_eq!(code("a`b\n# c"), "`` a`b # c ``");
        assert_eq!(html("</code>|[@a]"), "&#60;/code&#62;&#124;&#91;&#64;a&#93;");
        assert_eq!(fenced("diff", &[Line::of(Tone::Plain, " ```")], 1), "\n````diff\n ```\n````\n");
    }
}
