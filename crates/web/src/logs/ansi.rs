//! A line with terminal escapes, as markup. Colours and emphasis are kept; every other escape is dropped.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use maud::{Markup, html};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Style {
    /// One of the eight basic colours.
    ink: Option<u16>,
    is_bold: bool,
    is_italic: bool,
    is_underlined: bool,
}

#[derive(Default)]
struct Line {
    style: Style,
    runs: Vec<(Style, String)>,
    /// What follows a carriage return overwrites the line, as a progress bar means it to.
    has_returned: bool,
}

pub(super) fn coloured(text: &str) -> Markup {
    let (mut parser, mut line) = (Parser::<DefaultCharAccumulator>::new(), Line::default());
    text.bytes().for_each(|byte| parser.advance(&mut line, byte));
    html! {
        @for (style, text) in &line.runs {
            @if *style == Style::default() { (text) } @else {
                span.{ "ink" (style.ink.unwrap_or(7)) }
                    .bold[style.is_bold].italic[style.is_italic].underline[style.is_underlined] { (text) }
            }
        }
    }
}

impl Perform for Line {
    fn print(&mut self, character: char) {
        if std::mem::take(&mut self.has_returned) {
            self.runs.clear();
        }
        match self.runs.last_mut() {
            Some((style, text)) if *style == self.style => text.push(character),
            _ => self.runs.push((self.style, character.into())),
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\t' => self.print('\t'),
            b'\r' => self.has_returned = true,
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        let mut codes = params.iter().flatten().copied().filter(|_| action == b'm');
        let style = &mut self.style;
        while let Some(code) = codes.next() {
            match code {
                0 => *style = Style::default(),
                1 | 22 => style.is_bold = code == 1,
                3 | 23 => style.is_italic = code == 3,
                4 | 24 => style.is_underlined = code == 4,
                30..=37 | 90..=97 => style.ink = Some(code % 10),
                38 => style.ink = nearest_ink(&mut codes),
                39 => style.ink = None,
                // A ground is not shown, but its arguments are no codes.
                48 => _ = nearest_ink(&mut codes),
                _ => {}
            }
        }
    }
}

/// Of a colour from the palette of 256, or given as red, green and blue.
fn nearest_ink(codes: &mut impl Iterator<Item = u16>) -> Option<u16> {
    let levels = match (codes.next()?, codes.next()?) {
        (5, basic @ ..16) => return Some(basic % 8),
        (5, cube @ ..232) => [(cube - 16) / 36, (cube - 16) / 6 % 6, (cube - 16) % 6],
        (2, red) => [red, codes.next()?, codes.next()?],
        _ => return None,
    };
    let brightest = levels.into_iter().max()?;
    Some(levels.into_iter().zip([1, 2, 4]).filter(|(level, _)| *level > brightest / 2).map(|(_, bit)| bit).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_become_classes_and_markup_stays_text() {
        let line = coloured("\x1b[1;31m<b>é\x1b[0m \x1b[38;2;0;200;0;48;5;1mok\x1b]8;;javascript:x\x07\x1b[2K");
        assert_eq!(line.0, r#"<span class="ink1 bold">&lt;b&gt;é</span> <span class="ink2">ok</span>"#);
    }

    #[test]
    fn a_progress_bar_shows_its_last_state() {
        assert_eq!(coloured("10%\r20%\r30%\r").0, "30%");
    }
}
