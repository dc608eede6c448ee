//! Keeps the manual true: its commands parse, its links lead somewhere, and the tests that it names exist.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Parser;
use clap::error::ErrorKind;
use regex::Regex;

use crate::cli::Cli;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let below = |path: PathBuf| match path.extension() {
        Some(found) if found == extension => vec![path],
        _ if path.is_dir() && !path.ends_with("node_modules") => files(&path, extension),
        _ => Vec::new(),
    };
    paths.flat_map(below).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let top = ["README.md", "SECURITY.md"].map(|name| repository().join(name));
    let paths = files(&repository().join("docs"), "md").into_iter().chain(top);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn captures<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found.get(1).unwrap().as_str()).collect()
}

#[test]
fn every_command_parses() {
    let (mut count, mut faults) = (0, Vec::new());
    for (path, text) in pages() {
        let text = text.replace("\\\n", " ");
        // A line with `[flags]` or a choice is a synopsis.
        for command in captures(r"(?m)^ *(?:\$ )?(tiphys [^\[|\n]*?)(?: +[#&>].*)?$", &text) {
            let error = Cli::try_parse_from(shlex::split(command).unwrap()).err();
            let error =
                error.filter(|error| !matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion));
            faults.extend(error.map(|error| format!("{}: {command}\n{error}", path.display())));
            count += 1;
        }
    }
    assert!(count > 50 && faults.is_empty(), "of {count} commands:\n{}", faults.join("\n"));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.chars().filter(|c| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_'));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for (path, text) in pages() {
        for link in captures(r"\]\(([-\w./#]+)\)", &text) {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.parent().unwrap().join(file) };
            let has_heading =
                |text: String| captures(r"(?m)^#+ (.*)", &text).into_iter().any(|heading| anchor(heading) == fragment);
            if !(target.exists() && (fragment.is_empty() || fs::read_to_string(target).is_ok_and(has_heading))) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_guard_has_the_tests_that_are_named_for_it() {
    let sources = files(&repository().join("crates"), "rs");
    let code: String = sources.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let page = fs::read_to_string(repository().join("SECURITY.md")).unwrap();
    let tests = captures(r"`([a-z]+(?:_[a-z]+){3,})`", &page);
    let missing: Vec<_> = tests.iter().filter(|test| !code.contains(&format!("fn {test}("))).collect();
    assert!(!tests.is_empty() && missing.is_empty(), "{missing:#?}");
}
