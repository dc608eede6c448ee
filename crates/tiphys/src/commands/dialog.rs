//! Questions to the user, and short answers.

use std::io::{self, IsTerminal};

use rustix::termios::{self, LocalModes, OptionalActions};
use serde_json::Value;

use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Syntax, Tone, table};

pub(super) fn has_keyboard() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub(super) fn prompt(question: &str) -> Option<String> {
    let mut stderr = Stream::stderr();
    stderr.write(stderr.render(&Line::of(Tone::Strong, question)).replace('\n', " "));
    stderr.flush();
    io::stdin().lines().next()?.ok()
}

/// The first letter of the answer, in lower case; `None` if there is none.
pub(super) fn ask(question: &str) -> Option<char> {
    prompt(question)?.trim().to_lowercase().chars().next()
}

/// A line of standard input, which a terminal does not show as it is typed.
pub(super) fn ask_secretly(question: &str) -> Option<String> {
    let Ok(before) = termios::tcgetattr(io::stdin()) else { return io::stdin().lines().next()?.ok() };
    let mut silent = before.clone();
    silent.local_modes = silent.local_modes.difference(LocalModes::ECHO).union(LocalModes::ECHONL);
    termios::tcsetattr(io::stdin(), OptionalActions::Flush, &silent).ok()?;
    let answer = prompt(question);
    termios::tcsetattr(io::stdin(), OptionalActions::Now, &before).ok();
    answer
}

/// Prints a result of one line.
pub(super) fn announce(text: String) -> Result<Verdict, Failure> {
    print_lines([text])
}

pub(super) fn print_lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Verdict, Failure> {
    let mut stdout = Stream::stdout();
    stdout.lines(lines.into_iter().map(|line| Line::of(Tone::Plain, line)));
    stdout.finish().map(|()| Verdict::Success)
}

pub(super) fn print_table<const N: usize>(
    titles: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<Verdict, Failure> {
    let header = titles.map(|title| Line::of(Tone::Strong, title)).into();
    let rows = rows.into_iter().map(|row| row.map(|cell| Line::of(Tone::Plain, cell)).into());
    let mut stdout = Stream::stdout();
    stdout.lines(table([header].into_iter().chain(rows).collect()));
    stdout.finish().map(|()| Verdict::Success)
}

pub(super) fn print_document(syntax: Syntax, document: &Value) -> Result<Verdict, Failure> {
    let mut stdout = Stream::stdout();
    stdout.write(syntax.render(document));
    stdout.finish().map(|()| Verdict::Success)
}

/// Does `action` to each in turn. One that fails does not keep it from the rest.
pub(super) async fn for_each<T>(
    subjects: Vec<T>,
    mut action: impl AsyncFnMut(T) -> Result<Verdict, Failure>,
) -> Result<Verdict, Failure> {
    let mut verdict = Verdict::Success;
    for subject in subjects {
        verdict = verdict.max(match action(subject).await {
            Err(Failure::Operation(error)) if error.stops_everything() => return Err(error.into()),
            outcome => outcome.unwrap_or_else(|failure| failure.report()),
        });
    }
    Ok(verdict)
}
