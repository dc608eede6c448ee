//! A status always has a shape and a word, so that colour is never its only sign.

use maud::{Markup, Render, html};
use tiphys_api::workflow::Progress;

use super::Icon;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tone {
    Good,
    Bad,
    Warn,
    Active,
    Faint,
}

impl Render for Tone {
    fn render_to(&self, buffer: &mut String) {
        buffer.push_str(match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Warn => "warn",
            Self::Active => "active",
            Self::Faint => "faint",
        });
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Status {
    pub(crate) tone: Tone,
    pub(crate) icon: Icon,
    pub(crate) word: &'static str,
}

impl Status {
    pub(crate) const fn new(tone: Tone, icon: Icon, word: &'static str) -> Self {
        Self { tone, icon, word }
    }
}

impl Render for Status {
    fn render(&self) -> Markup {
        html! { span.status.(self.tone) { (self.icon) (self.word) } }
    }
}

pub(crate) fn meter(progress: Progress, tone: Tone) -> Markup {
    html! {
        span.meter.(tone) {
            progress value=(progress.done) max=(progress.total.max(1)) aria-label="Progress" {}
            (progress.to_string())
        }
    }
}
