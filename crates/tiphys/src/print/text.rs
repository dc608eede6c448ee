//! Making users' text safe to show.

use std::iter::Peekable;
use std::str::Chars;

const TAB_STOP: usize = 8;

/// One line with no control characters: escape sequences go, and breaks and tabs become spaces.
pub(super) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let mut column = 0;
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let (character, count) = match character {
            '\x1b' => {
                skip_escape(&mut characters);
                continue;
            }
            '\t' => (' ', TAB_STOP - column % TAB_STOP),
            '\n' | '\u{2028}' | '\u{2029}' => (' ', 1),
            // These reverse the direction of the text that follows.
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => continue,
            other if other.is_control() => continue,
            other => (other, 1),
        };
        shown.extend(std::iter::repeat_n(character, count));
        column += count;
    }
    shown
}

fn skip_escape(rest: &mut Peekable<Chars<'_>>) {
    match rest.next() {
        Some('[') => drop(rest.find(|character| ('@'..='~').contains(character))),
        // A string for the terminal, such as a title. The escape that may end it is skipped in its turn.
        Some(']' | 'P' | 'X' | '^' | '_') => while rest.next_if(|next| !matches!(next, '\x07' | '\x1b')).is_some() {},
        Some(' '..='/') => drop(rest.next()),
        _ => {}
    }
}

/// What a terminal would leave of a line that redraws itself after carriage returns, as download meters do.
pub(crate) fn last_drawn(line: &str) -> &str {
    line.rsplit('\r').find(|drawn| !drawn.is_empty()).unwrap_or_default()
}

/// The end of `text`, in at most `length` characters.
pub(crate) fn ending(text: &str, length: usize) -> String {
    match text.chars().count().checked_sub(length) {
        Some(excess @ 1..) => std::iter::once('…').chain(text.chars().skip(excess + 1)).collect(),
        _ => text.to_owned(),
    }
}

/// As one word of a shell command.
pub(crate) fn shell_word(text: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_./=:,@".contains(character);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_steers_a_terminal_is_left() {
        assert_eq!(printable("\x1b[2J\x1b[1;31mred\x1b[0m\x07\x08\r"), "red");
        assert_eq!(printable("a\x1b]0;title\x07b\x1b]8;;url\x1b\\c\x1b(0d\x1bce"), "abcde");
        assert_eq!(printable("a\u{9b}b\u{202e}c\x1b"), "abc");
        assert_eq!(printable("ab\tc\nd"), "ab      c d");
    }

    #[test]
    fn a_meter_shows_its_last_state() {
        assert_eq!(last_drawn("10%\r50%\r100%\r"), "100%");
        assert_eq!(last_drawn(""), "");
    }

    #[test]
    fn words_are_quoted_only_where_a_shell_needs_it() {
        assert_eq!(shell_word("build.unit"), "build.unit");
        assert_eq!(shell_word("say(0:it's)"), r"'say(0:it'\''s)'");
    }
}
