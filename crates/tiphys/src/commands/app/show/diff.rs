//! Differences as text, in the layout of `diff`, which `argocd` calls.

use std::collections::BTreeMap;
use std::ops::Range;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, io};

use serde_json::Value;
use similar::{Algorithm, DiffOp, DiffTag};
use tiphys_api::manifest::to_yaml;
use tiphys_gitops::diff::Diff;
use tiphys_gitops::resource::ResourceKey;

use super::plain;
use crate::exit::Failure;
use crate::print::{Line, Stream, Tone};

/// Past this, the diff of one object is still right but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(2);
const CONTEXT_LINES: usize = 3;

pub(crate) fn print(differences: &BTreeMap<ResourceKey, Diff>) -> Result<(), Failure> {
    let program = env::var("KUBECTL_EXTERNAL_DIFF").ok().filter(|program| !program.trim().is_empty());
    let mut stdout = Stream::stdout();
    for (key, Diff { live, predicted, .. }) in differences {
        let title = format!("===== {}/{} {}/{} ======", key.group, key.kind, key.namespace, key.name);
        stdout.lines([Line::default(), Line::of(Tone::Strong, title)]);
        let [live, predicted] = [live, predicted].map(text);
        match &program {
            None => stdout.lines(changes(&live, &predicted)),
            Some(program) => {
                stdout.flush();
                run(program, &live, &predicted).map_err(Failure::trying_to("run KUBECTL_EXTERNAL_DIFF"))?;
            }
        }
    }
    stdout.finish()
}

fn text(object: &Value) -> String {
    if object.is_null() { String::new() } else { to_yaml(object) }
}

fn steps(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + PATIENCE))
}

/// With the lines around each change, as git shows it. Null is an object that does not exist.
pub(crate) fn unified(before: &Value, after: &Value) -> Vec<Line> {
    let texts = [before, after].map(text);
    let [old, new] = texts.each_ref().map(|text| Vec::from_iter(text.lines()));
    let mut lines = Vec::new();
    for hunk in similar::group_diff_ops(steps(&old, &new), CONTEXT_LINES) {
        let place = hunk.iter().find(|step| step.tag() != DiffTag::Equal).map_or(0, |step| step.new_range().start);
        if !old.is_empty() && !new.is_empty() {
            lines.push(Line::of(Tone::Faint, format!("@@ {} @@", enclosing_keys(&new, place))));
        }
        for (tag, removed, added) in hunk.iter().map(DiffOp::as_tag_tuple) {
            if tag == DiffTag::Equal {
                lines.extend(old[removed].iter().map(|line| plain(format!("  {line}"))));
            } else {
                lines.extend(old[removed].iter().map(|line| Line::of(Tone::Bad, format!("- {line}"))));
                lines.extend(new[added].iter().map(|line| Line::of(Tone::Good, format!("+ {line}"))));
            }
        }
    }
    lines
}

/// As in `spec.template.spec.containers`: of a manifest that is in no file, that says more than a line's number.
fn enclosing_keys(yaml: &[&str], place: usize) -> String {
    let content = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let (mut keys, mut depth) = (Vec::new(), yaml.get(place).or(yaml.last()).map_or(0, |line| content(line)));
    for line in yaml[..place.min(yaml.len())].iter().rev().filter(|line| !line.is_empty()) {
        if content(line) < depth {
            depth = content(line);
            keys.extend(line[depth..].split(':').next());
        }
    }
    keys.reverse();
    if keys.is_empty() { ".".to_owned() } else { keys.join(".") }
}

fn changes(old: &str, new: &str) -> Vec<Line> {
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let mut lines = Vec::new();
    for step in steps(&old, &new) {
        let (tag, removed, added) = step.as_tag_tuple();
        let letter = match tag {
            DiffTag::Equal => continue,
            DiffTag::Delete => 'd',
            DiffTag::Insert => 'a',
            DiffTag::Replace => 'c',
        };
        lines.push(Line::of(Tone::Faint, format!("{}{letter}{}", numbers(&removed), numbers(&added))));
        lines.extend(old[removed].iter().map(|line| Line::of(Tone::Bad, format!("< {line}"))));
        lines.extend((tag == DiffTag::Replace).then(|| plain("---")));
        lines.extend(new[added].iter().map(|line| Line::of(Tone::Good, format!("> {line}"))));
    }
    lines
}

/// An empty range is known by the line before it.
fn numbers(range: &Range<usize>) -> String {
    if range.len() > 1 { format!("{},{}", range.start + 1, range.end) } else { range.end.to_string() }
}

fn run(program: &str, live: &str, predicted: &str) -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let files = ["live.yaml", "desired.yaml"].map(|name| folder.path().join(name));
    files.iter().zip([live, predicted]).try_for_each(|(file, text)| fs::write(file, text))?;
    let mut words = program.split_whitespace();
    let status =
        Command::new(words.next().unwrap_or_default()).args(words).args(files).stdin(Stdio::null()).status()?;
    if matches!(status.code(), Some(0 | 1)) { Ok(()) } else { Err(io::Error::other(status.to_string())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_are_numbered_as_diff_numbers_them() {
        let shown = |old, new| changes(old, new).iter().map(|line| line.render(false) + "|").collect::<String>();
        assert_eq!(shown("a\nb\nc\nd\n", "a\nB\nc\nd\ne\nf\n"), "2c2|< b|---|> B|4a5,6|> e|> f|");
        assert_eq!(shown("a\nb\n", ""), "1,2d0|< a|< b|");
        assert_eq!(shown("", "a\n"), "0a1|> a|");
    }
}
