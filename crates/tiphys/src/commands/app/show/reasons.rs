//! The reasons of `why`, each with its next move.

use tiphys_gitops::resource::ResourceKey;
use tiphys_gitops::why::{Command, Reason};

use super::plain;
use crate::display::Hints;
use crate::print::text::shell_word;
use crate::print::{Line, Tone};

/// Of the reasons that call for the same move, and of the details of one. `-o json` has them all.
const MAX_LISTED: usize = 12;
const MAX_DETAIL_WIDTH: usize = 400;

/// How commands reach the app that the reasons are of.
pub(crate) struct Advisor<'a> {
    pub(crate) hints: &'a Hints,
    pub(crate) name: &'a str,
    /// Of an app that is not stored.
    pub(crate) file: Option<&'a str>,
}

impl Advisor<'_> {
    pub(crate) fn lines(&self, reasons: &[Reason]) -> Vec<Line> {
        let mut lines = Vec::new();
        for alike in reasons.chunk_by(|a, b| a.next_move() == b.next_move()) {
            lines.push(Line::default());
            for reason in alike.iter().take(MAX_LISTED) {
                let marks = ["• "].into_iter().chain(std::iter::repeat("  "));
                lines.extend(reason.to_string().lines().zip(marks).map(|(line, mark)| plain(mark).plain(line)));
                lines.extend(details(reason));
            }
            lines.extend(remainder(alike.len()));
            lines.extend(self.next_move(&alike[0]));
        }
        lines
    }

    pub(crate) fn next_move(&self, reason: &Reason) -> Vec<Line> {
        let next = reason.next_move();
        let command = next.command.map(|command| plain("        ").plain(self.spell(command)));
        [Line::of(Tone::Active, "  Next: ").plain(next.advice)].into_iter().chain(command).collect()
    }

    fn spell(&self, command: Command) -> String {
        match (command, self.file) {
            (Command::App { verb: verb @ ("diff" | "sync"), flags }, Some(_))
            | (Command::App { verb, flags }, None) => {
                let command = self.hints.clone().with("-f", self.file).command(&format!("app {verb}"), self.name);
                format!("{command} {flags}").trim_end().to_owned()
            }
            (Command::App { verb: "set", flags }, Some(file)) => format!("(put the equivalent of {flags} in {file})"),
            (Command::App { .. }, Some(_)) => self.spell(Command::App { verb: "sync", flags: "" }),
            (Command::WhyOf(other), _) => self.hints.command("app why", &other),
            (Command::Describe(key), _) => {
                let kind = format!("{}.{}", key.kind.to_lowercase(), key.group);
                kubectl(&format!("describe {}", shell_word(kind.trim_end_matches('.'))), &key, None)
            }
            (Command::Logs { pod, container }, _) => kubectl("logs", &pod, Some(&container)),
        }
    }
}

fn kubectl(verb: &str, key: &ResourceKey, container: Option<&str>) -> String {
    let namespace = Some(key.namespace.as_str()).filter(|namespace| !namespace.is_empty());
    format!(
        "kubectl {verb} {}{}",
        shell_word(&key.name),
        Hints::cluster().with("-c", container).with("-n", namespace).flags()
    )
}

pub(crate) fn details(reason: &Reason) -> Vec<Line> {
    let details = reason.details();
    let shown = details.iter().take(MAX_LISTED).map(|detail| plain("    ").plain(detail).cut(MAX_DETAIL_WIDTH));
    shown.chain(remainder(details.len())).collect()
}

fn remainder(count: usize) -> Option<Line> {
    (count > MAX_LISTED).then(|| Line::of(Tone::Faint, format!("    and {} more", count - MAX_LISTED)))
}
