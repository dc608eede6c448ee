//! A line of styled text. All text for people goes through it, so no step's output can steer the terminal.

use std::fmt::Write;

use super::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Bad,
    Warning,
    Active,
    /// One of a few colors that only tell sources apart.
    Source(usize),
}

impl Tone {
    /// Only the basic colors, which follow the terminal's own theme.
    fn code(self) -> Option<&'static str> {
        const SOURCES: [&str; 5] = ["36", "35", "34", "33", "32"];
        match self {
            Self::Plain => None,
            Self::Strong => Some("1"),
            Self::Faint => Some("2"),
            Self::Good => Some("32"),
            Self::Bad => Some("31"),
            Self::Warning => Some("33"),
            Self::Active => Some("36"),
            Self::Source(index) => Some(SOURCES[index % SOURCES.len()]),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Line(Vec<(Tone, String)>);

impl Line {
    pub(crate) fn of(tone: Tone, text: impl AsRef<str>) -> Self {
        Self::default().with(tone, text)
    }

    pub(crate) fn with(mut self, tone: Tone, text: impl AsRef<str>) -> Self {
        if !text.as_ref().is_empty() {
            self.0.push((tone, text::printable(text.as_ref())));
        }
        self
    }

    pub(crate) fn plain(self, text: impl AsRef<str>) -> Self {
        self.with(Tone::Plain, text)
    }

    pub(crate) fn faint(self, text: impl AsRef<str>) -> Self {
        self.with(Tone::Faint, text)
    }

    pub(crate) fn then(mut self, mut rest: Self) -> Self {
        self.0.append(&mut rest.0);
        self
    }

    pub(crate) fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| console::measure_text_width(text)).sum()
    }

    pub(crate) fn padded(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self.plain(" ".repeat(missing))
    }

    /// At most `width` columns, ending in an ellipsis if it was wider.
    pub(crate) fn cut(mut self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let Some(mut room) = width.checked_sub(1) else { return Self::default() };
        for (index, (_, text)) in self.0.iter_mut().enumerate() {
            let needed = console::measure_text_width(text);
            if needed > room {
                *text = console::truncate_str(text, room, "").into_owned() + "…";
                self.0.truncate(index + 1);
                break;
            }
            room -= needed;
        }
        self
    }

    /// Without the spaces that padding left at its end.
    pub(crate) fn trimmed(mut self) -> Self {
        while self.0.pop_if(|(_, text)| text.trim().is_empty()).is_some() {}
        self
    }

    pub(crate) fn render(&self, has_color: bool) -> String {
        let mut rendered = String::new();
        for (tone, text) in &self.0 {
            match tone.code().filter(|_| has_color) {
                Some(code) => write!(rendered, "\x1b[{code}m{text}\x1b[0m").expect("a String takes any text"),
                None => rendered.push_str(text),
            }
        }
        rendered
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_line_never_exceeds_the_width_even_with_wide_characters() {
        let line = Line::of(Tone::Good, "ab").plain("日本語").faint("cd");
        assert_eq!(line.clone().cut(10).render(false), "ab日本語cd");
        assert_eq!(line.clone().cut(5).render(false), "ab日…");
        for width in 0..12 {
            assert!(line.clone().cut(width).width() <= width, "{width}");
        }
    }
}
