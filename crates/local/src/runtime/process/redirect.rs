//! Gives a plain process private files by changing the paths in its command, environment and script.
//!
//! Nothing is written at a declared path of the host, so steps cannot mix their outputs or touch the user's files.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::files;
use crate::view::{self, View};

const TMP: &str = "/tmp";

#[derive(Debug)]
pub(super) struct Redirects {
    pub(super) view: View,
    /// What is at or under one of these paths is the step's own.
    private: BTreeSet<PathBuf>,
    /// The step declares something directly in `/tmp`, so it may well `cd /tmp` or join the name on.
    has_own_tmp: bool,
}

impl Redirects {
    pub(super) fn new(view: View) -> Self {
        Self { view, private: BTreeSet::new(), has_own_tmp: false }
    }

    /// Makes `path` the step's own, with the folders above it that the host lacks, so that `mkdir -p` works too.
    pub(super) fn declare(&mut self, path: &Path) {
        let top = path.ancestors().take_while(|above| *above == path || !files::is_present(above)).last();
        if let Some(top) = top.filter(|top| top.parent().is_some()) {
            self.has_own_tmp |= top.parent() == Some(Path::new(TMP));
            self.private.insert(top.to_owned());
        }
    }

    /// The folders that a step can expect above its paths, because the host has them.
    pub(super) fn parents(&self) -> impl Iterator<Item = &Path> {
        self.private.iter().filter_map(|path| path.parent())
    }

    pub(super) fn is_private(&self, path: &Path) -> bool {
        if self.view.mount_over(path).is_some() || path.ancestors().any(|above| self.private.contains(above)) {
            return true;
        }
        // What the host already has in `/tmp` stays within reach.
        let in_tmp = path.strip_prefix(TMP).ok().filter(|_| self.has_own_tmp);
        in_tmp.is_some_and(|rest| rest.iter().next().is_none_or(|name| !files::is_present(&Path::new(TMP).join(name))))
    }

    /// Replaces each private path that `text` spells out.
    pub(super) fn apply<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut changed = String::new();
        let mut copied = 0;
        for (start, spelt) in absolute_paths(text) {
            let path = view::absolute(Path::new("/"), Path::new(spelt));
            if self.is_private(&path) {
                changed.push_str(&text[copied..start]);
                changed.push_str(&self.view.locate(&path).to_string_lossy());
                changed.push_str(["/.", "/"].into_iter().find(|end| spelt.ends_with(end)).unwrap_or_default());
                copied = start + spelt.len();
            }
        }
        if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(changed + &text[copied..]) }
    }
}

/// Whether a character is taken as part of a path. None of these needs quoting in a shell or a string.
pub(super) fn is_path_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '/' | '.' | '_' | '-' | '+' | '@' | '%' | '~')
}

/// The words of `text` that are absolute paths, each with its offset.
fn absolute_paths(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut offset = 0;
    text.split_inclusive(|character| !is_path_character(character)).filter_map(move |piece| {
        let before = &text[..offset];
        offset += piece.len();
        let word = piece.trim_end_matches(|character| !is_path_character(character));
        let lead = match word.as_bytes() {
            // The rest of a URL, or of a path that began with a variable: `${DIR}/tmp`, `$(pwd)/tmp`.
            [b'/', b'/', ..] if before.ends_with(':') => return None,
            [b'/', ..] if before.ends_with(['}', ')', '*']) => return None,
            [b'/', ..] => 0,
            // `curl -d @/tmp/body`, `${OUT:-/tmp/out}` and `cc -o/tmp/out`.
            [b'@' | b'-', b'/', ..] => 1,
            [b'-', flag, b'/', ..] if flag.is_ascii_alphabetic() => 2,
            _ => return None,
        };
        Some((before.len() + lead, &word[lead..]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redirects(declared: &[&str]) -> Redirects {
        let mut redirects = Redirects::new(View::new("/R".into()));
        declared.iter().for_each(|path| redirects.declare(Path::new(path)));
        redirects
    }

    #[test]
    fn declared_paths_move_with_the_folders_that_the_host_lacks() {
        let redirects = redirects(&["/no-such-top/text/data", "/usr/bin/no-such-tool"]);
        for (text, expected) in [
            ("mkdir -p /no-such-top/text/ && ls /no-such-top", "mkdir -p /R/no-such-top/text/ && ls /R/no-such-top"),
            ("open('/usr/bin/no-such-tool')", "open('/R/usr/bin/no-such-tool')"),
            ("--to=/no-such-top/a -o/no-such-top/b", "--to=/R/no-such-top/a -o/R/no-such-top/b"),
            ("é>/no-such-top/é", "é>/R/no-such-top/é"),
        ] {
            assert_eq!(redirects.apply(text), expected);
        }
    }

    #[test]
    fn other_text_is_left_alone() {
        let redirects = redirects(&["/no-such-top/out", "/usr/bin/no-such-tool"]);
        let text = "/usr/bin/env ls / /no-such-topic ./no-such-top $A/no-such-top ${A}/no-such-top h://no-such-top/out";
        assert!(matches!(redirects.apply(text), Cow::Borrowed(_)));
    }

    #[test]
    fn a_path_in_tmp_brings_a_private_tmp_in_which_the_hosts_entries_show() {
        let existing = tempfile::tempdir_in(TMP).unwrap();
        let existing = existing.path().display();
        let text = format!("cd /tmp; cp {existing}/a /tmp/no-such-file");
        assert_eq!(
            redirects(&["/tmp/no-such-out"]).apply(&text),
            format!("cd /R/tmp; cp {existing}/a /R/tmp/no-such-file")
        );
        assert_eq!(redirects(&["/no-such-top"]).apply(&text), text);
    }
}
