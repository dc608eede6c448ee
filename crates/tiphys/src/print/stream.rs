//! Standard output and standard error, which may be closed at any moment.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};

use super::Line;
use crate::exit::Failure;

const BUFFER_BYTES: usize = 64 << 10;

/// A buffered stream whose writes cannot fail: after an error it takes no more, and `finish` tells.
pub(crate) struct Stream {
    writer: BufWriter<Box<dyn Write + Send>>,
    is_terminal: bool,
    has_color: bool,
    error: Option<io::Error>,
}

impl Stream {
    pub(crate) fn stdout() -> Self {
        Self::new(io::stdout())
    }

    pub(crate) fn stderr() -> Self {
        Self::new(io::stderr())
    }

    fn new(stream: impl Write + IsTerminal + Send + 'static) -> Self {
        let is_terminal = stream.is_terminal();
        let has_color = is_terminal && !is_dumb() && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty());
        Self { writer: BufWriter::with_capacity(BUFFER_BYTES, Box::new(stream)), is_terminal, has_color, error: None }
    }

    pub(crate) fn without_color_if(mut self, unwanted: bool) -> Self {
        self.has_color &= !unwanted;
        self
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    pub(crate) fn can_redraw(&self) -> bool {
        self.is_terminal && !is_dumb()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.error.is_some()
    }

    /// The line with this stream's colors, if it has any, and a newline.
    pub(crate) fn render(&self, line: &Line) -> String {
        line.render(self.has_color) + "\n"
    }

    pub(crate) fn line(&mut self, line: &Line) {
        self.write(self.render(line));
    }

    pub(crate) fn lines(&mut self, lines: impl IntoIterator<Item = Line>) {
        lines.into_iter().for_each(|line| self.line(&line));
    }

    pub(crate) fn write(&mut self, bytes: impl AsRef<[u8]>) {
        if self.error.is_none() {
            self.error = self.writer.write_all(bytes.as_ref()).err();
        }
    }

    pub(crate) fn flush(&mut self) {
        if self.error.is_none() {
            self.error = self.writer.flush().err();
        }
    }

    /// A reader that has seen enough, as `head` does, is no failure.
    pub(crate) fn finish(mut self) -> Result<(), Failure> {
        self.flush();
        match self.error {
            Some(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::Output(error)),
            _ => Ok(()),
        }
    }
}

fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|term| term == "dumb")
}
