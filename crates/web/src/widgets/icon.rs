//! Line icons on a grid of 16.

use maud::{Markup, Render, html};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Icon(&'static str);

macro_rules! circled {
    ($inside:literal) => {
        Icon(concat!("M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5", $inside))
    };
}

impl Icon {
    pub(crate) const DONE: Self = circled!("M5.3 8.2l1.9 1.9 3.5-4");
    pub(crate) const FAILED: Self = circled!("M5.9 5.9l4.2 4.2m0-4.2l-4.2 4.2");
    pub(crate) const WAITING: Self = circled!("M8 4.8V8l2.2 1.4");
    pub(crate) const PAUSED: Self = circled!("M6.5 5.8v4.4m3-4.4v4.4");
    pub(crate) const SKIPPED: Self = circled!("M5.5 8h5");
    pub(crate) const INFO: Self = circled!("M8 7.5v3.3M8 5.2v.1");
    pub(crate) const THEME: Self = circled!("v12.5M8 5l2.7-2.6M8 8.5l5-4.4M8 12l6.2-5");
    pub(crate) const DIFFERS: Self = circled!("M8 11V5.2M5.6 7.4L8 5l2.4 2.4");
    pub(crate) const UNKNOWN: Self = circled!("M6.3 6.4C6.5 4.4 9.7 4.5 9.7 6.4 9.7 7.7 8 7.7 8 9M8 11.1v.1");
    pub(crate) const HEART: Self = Self("M8 13.6L2.9 8.6a3.2 3.2 0 0 1 4.5-4.6l.6.6.6-.6a3.2 3.2 0 0 1 4.5 4.6z");
    pub(crate) const RUNNING: Self = Self("M8 1.75A6.25 6.25 0 1 1 1.75 8");
    pub(crate) const WARNING: Self = Self("M8 2l6.5 11.5h-13zM8 6.5v3M8 11.4v.1");

    pub(crate) const WORKFLOW: Self =
        Self("M1.8 6.3h3.4v3.4H1.8zM10.8 2h3.4v3.4h-3.4zM10.8 10.6h3.4V14h-3.4zM5.2 8H8m2.8-4.3H8v8.6h2.8");
    pub(crate) const TEMPLATE: Self = Self("M3 1.8h6.5L13 5.3v8.9H3zM9.5 1.8v3.5H13M5.6 8.5h4.8M5.6 11.2h3");
    pub(crate) const CALENDAR: Self = Self("M2.2 3.2h11.6v10.6H2.2zM2.2 6.6h11.6M5.2 1.6v2.6m5.6-2.6v2.6");
    pub(crate) const ARCHIVE: Self = Self("M1.8 2.5h12.4v3.2H1.8zM3 5.7v7.8h10V5.7M6.4 8.6h3.2");
    pub(crate) const APP: Self = Self("M8 1.6l5.7 3.1v6.6L8 14.4l-5.7-3.1V4.7zM2.3 4.7L8 7.9l5.7-3.2M8 7.9v6.5");
    pub(crate) const SET: Self = Self("M8 1.8l6.2 3.1L8 8 1.8 4.9zM1.8 8L8 11.1 14.2 8M1.8 11.1L8 14.2l6.2-3.1");
    pub(crate) const PROJECT: Self = Self("M1.8 3h4.4l1.5 1.9h6.5V13H1.8z");
    pub(crate) const REPOSITORY: Self = Self("M3 12.5V3.3c0-.9.6-1.5 1.5-1.5H13V11H4.5a1.6 1.6 0 0 0 0 3.2H13M6 4.8h4");
    pub(crate) const CLUSTER: Self = Self("M2 2.4h12v4.6H2zM2 9h12v4.6H2zM4.6 4.7h.1M4.6 11.3h.1");

    pub(crate) const SEARCH: Self = Self("M7 2.2a4.8 4.8 0 1 0 0 9.6 4.8 4.8 0 0 0 0-9.6M10.5 10.5L14 14");
    pub(crate) const PLUS: Self = Self("M8 3v10M3 8h10");
    pub(crate) const MINUS: Self = Self("M3 8h10");
    pub(crate) const CLOSE: Self = Self("M4 4l8 8m0-8l-8 8");
    pub(crate) const FIT: Self = Self("M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10");
    pub(crate) const UNFOLD: Self = Self("M5 5.8l3-3 3 3M5 10.2l3 3 3-3");
    pub(crate) const FOLD: Self = Self("M5 3l3 3 3-3M5 13l3-3 3 3");
    pub(crate) const PLAY: Self = Self("M4.5 2.8v10.4L13 8z");
    pub(crate) const PAUSE: Self = Self("M5.5 3v10m5-10v10");
    pub(crate) const STOP: Self = Self("M3.5 3.5h9v9h-9z");
    pub(crate) const AGAIN: Self = Self("M2.6 9a5.5 5.5 0 1 0 1.2-4.5L2.4 6M2.4 2.6V6h3.4");
    pub(crate) const SYNC: Self = Self("M2.5 5.3h11L11 2.8M13.5 10.7h-11L5 13.2");
    pub(crate) const EDIT: Self = Self("M11 2.2L13.8 5l-8.2 8.2-3.4.6.6-3.4zM9.2 4L12 6.8");
    pub(crate) const TRASH: Self = Self("M2.5 4.2h11M6 4.2V2.2h4v2M3.8 4.2l.6 9.6h7.2l.6-9.6");
    pub(crate) const DOWNLOAD: Self = Self("M8 2.2v8M4.8 7.2L8 10.4l3.2-3.2M2.8 13.4h10.4");
    pub(crate) const LEAVE: Self = Self("M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3");

    /// Inside a drawing.
    pub(crate) fn at(self, x: f32, y: f32) -> Markup {
        html! {
            svg.icon.spins[self == Self::RUNNING] x=(x) y=(y) width="16" height="16" viewBox="0 0 16 16" aria-hidden="true" {
                path d=(self.0) {}
            }
        }
    }
}

impl Render for Icon {
    fn render(&self) -> Markup {
        self.at(0.0, 0.0)
    }
}
