//! A picture that stays at the bottom of the terminal while lines scroll past above it.
//!
//! It changes no mode of the terminal and never hides the cursor, so even `kill -9` leaves nothing to repair.

use std::io;

use crate::print::{Line, Stream};

const FALLBACK_SIZE: Size = Size { rows: 24, columns: 80 };

/// Between these, a terminal that knows them shows nothing half drawn.
const BEGIN_UPDATE: &str = "\x1b[?2026h";
const END_UPDATE: &str = "\x1b[?2026l";
const ERASE_BELOW: &str = "\x1b[J";
const ERASE_LINE: &str = "\x1b[2K";

#[derive(Clone, Copy, Debug)]
pub(super) struct Size {
    pub(super) rows: usize,
    pub(super) columns: usize,
}

pub(super) struct Screen {
    stream: Stream,
    /// Rendered lines that are yet to be written above the picture.
    scrolling: String,
    /// The width of each line of the picture. The cursor is at the end of the last.
    drawn: Vec<usize>,
}

impl Screen {
    pub(super) fn new(stream: Stream) -> Self {
        Self { stream, scrolling: String::new(), drawn: Vec::new() }
    }

    pub(super) fn size(&self) -> Size {
        match rustix::termios::tcgetwinsize(io::stderr()) {
            Ok(size) if size.ws_row > 0 && size.ws_col > 0 => {
                Size { rows: size.ws_row.into(), columns: size.ws_col.into() }
            }
            _ => FALLBACK_SIZE,
        }
    }

    /// The line appears with the next picture.
    pub(super) fn scroll(&mut self, line: &Line) {
        self.scrolling.push_str(&self.stream.render(line));
    }

    pub(super) fn unwritten_bytes(&self) -> usize {
        self.scrolling.len()
    }

    pub(super) fn draw(&mut self, picture: &[Line]) {
        let size = self.size();
        let mut output = format!("{BEGIN_UPDATE}\r");
        // A window that has been made narrower has wrapped the old lines.
        let rows_drawn: usize = self.drawn.iter().map(|width| width.div_ceil(size.columns).max(1)).sum();
        if rows_drawn > 1 {
            output.push_str(&format!("\x1b[{}A", rows_drawn - 1));
        }
        // Some terminals copy the screen to their history when it is erased from its very first position.
        if !self.scrolling.is_empty() {
            output.push_str(&format!("{ERASE_LINE} {ERASE_BELOW}\r"));
            output.push_str(&std::mem::take(&mut self.scrolling));
        }

        self.drawn.clear();
        for line in &picture[picture.len().saturating_sub(size.rows)..] {
            // Writing to the last column would make some terminals wrap.
            let line = line.clone().cut(size.columns - 1);
            self.drawn.push(line.width());
            output.push_str(ERASE_LINE);
            output.push_str(&self.stream.render(&line));
        }
        if !self.drawn.is_empty() {
            output.pop();
        }
        self.stream.write(output + ERASE_BELOW + END_UPDATE);
        self.stream.flush();
    }

    /// Moves on from the picture, which stays as it is.
    pub(super) fn leave(&mut self) {
        self.drawn.clear();
        self.stream.write("\n");
        self.stream.flush();
    }
}
