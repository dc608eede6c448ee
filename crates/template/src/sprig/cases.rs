//! Changes of letter case.

use crate::function::{Function, ok};
use crate::go::strings::{lower, lower_char, upper, upper_char};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("upper", 1, |call| ok(upper(call.str(0)?))),
    Function::new("lower", 1, |call| ok(lower(call.str(0)?))),
    Function::new("title", 1, |call| ok(map_initials(call.str(0)?, ends_title_word, upper_char))),
    Function::new("untitle", 1, |call| ok(map_initials(call.str(0)?, char::is_whitespace, lower_char))),
    Function::new("swapcase", 1, |call| {
        let swap = |letter: char| if letter.is_uppercase() { lower_char(letter) } else { upper_char(letter) };
        ok(call.str(0)?.chars().map(swap).collect::<String>())
    }),
    Function::new("camelcase", 1, |call| ok(pascal_case(call.str(0)?))),
    Function::new("snakecase", 1, |call| ok(delimited(call.str(0)?, '_'))),
    Function::new("kebabcase", 1, |call| ok(delimited(call.str(0)?, '-'))),
];

fn ends_title_word(character: char) -> bool {
    character.is_whitespace() || (character.is_ascii() && !character.is_ascii_alphanumeric() && character != '_')
}

fn map_initials(text: &str, ends_word: fn(char) -> bool, map: fn(char) -> char) -> String {
    let previous = std::iter::once(' ').chain(text.chars());
    text.chars().zip(previous).map(|(this, previous)| if ends_word(previous) { map(this) } else { this }).collect()
}

fn is_connector(character: char) -> bool {
    matches!(character, '-' | '_') || character.is_whitespace()
}

/// Drops the one connector before each word but the first, and lowers the rest of a word's opening capitals.
fn pascal_case(text: &str) -> String {
    let mut output = String::new();
    let (mut seen_word, mut in_word, mut in_capitals) = (false, false, false);
    for character in text.chars() {
        if is_connector(character) {
            in_word = false;
            output.push(character);
        } else if in_word {
            in_capitals &= character.is_uppercase();
            output.push(if in_capitals { lower_char(character) } else { character });
        } else {
            if seen_word {
                output.pop();
            }
            (seen_word, in_word, in_capitals) = (true, true, character.is_uppercase());
            output.push(upper_char(character));
        }
    }
    output
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Upper,
    Lower,
    Digit,
    /// A connector or punctuation, which separates words already.
    Gap,
    Other,
}

fn class(character: char) -> Class {
    const IDEOGRAPHS: std::ops::RangeInclusive<char> = '\u{3400}'..='\u{9fff}';
    match character {
        '$' | '+' | '<' | '=' | '>' | '^' | '`' | '|' | '~' => Class::Other,
        _ if is_connector(character) || character.is_ascii_punctuation() => Class::Gap,
        _ if character.is_uppercase() => Class::Upper,
        _ if character.is_alphabetic() && !IDEOGRAPHS.contains(&character) => Class::Lower,
        _ if character.is_numeric() => Class::Digit,
        _ => Class::Other,
    }
}

/// Digits stay with the word before them, unless small letters follow: `HTTP2Server` is `http2_server`, and
/// `http2xx` is `http_2xx`.
fn delimited(text: &str, delimiter: char) -> String {
    let characters: Vec<char> = text.chars().collect();
    let runs: Vec<&[char]> = characters.chunk_by(|left, right| class(*left) == class(*right)).collect();
    let class_at = |index: usize| runs.get(index).map_or(Class::Gap, |run| class(run[0]));
    let mut output = String::new();
    let (mut word_began_with_digit, mut in_punctuation) = (false, false);
    for (index, run) in runs.iter().enumerate() {
        let (previous, this, next) = (class_at(index.wrapping_sub(1)), class_at(index), class_at(index + 1));
        let starts_word = match (previous, this) {
            (Class::Gap, _) | (_, Class::Gap) | (Class::Upper | Class::Digit, Class::Lower) => false,
            (_, Class::Digit) => next == Class::Lower && !word_began_with_digit,
            _ => true,
        };
        if starts_word || previous == Class::Gap {
            word_began_with_digit = this == Class::Digit;
        }
        // The last of several capitals begins the next word: `HTTPServer`.
        let last_capital = (this == Class::Upper && next == Class::Lower && run.len() > 1).then(|| run.len() - 1);
        for (position, &character) in run.iter().enumerate() {
            if (position == 0 && starts_word) || Some(position) == last_capital {
                output.push(delimiter);
            }
            // A hyphen or underscore straight after other punctuation counts as punctuation too.
            in_punctuation =
                this == Class::Gap && (!is_connector(character) || (in_punctuation && !character.is_whitespace()));
            output.push(if is_connector(character) && !in_punctuation { delimiter } else { lower_char(character) });
        }
    }
    output
}
