//! The lines of a text, whichever way they end, with room to look ahead.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};

/// The longest line, and the longest row.
pub const MAX_ROW_BYTES: usize = 1 << 20;

pub struct Lines<R> {
    text: BufReader<R>,
    /// Lines that were given back.
    ahead: VecDeque<Vec<u8>>,
    after_return: bool,
    /// That of the last line given, from 1.
    pub number: u64,
    /// Whether the text ended with no line break.
    is_unfinished: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(text: R) -> Self {
        let (text, ahead) = (BufReader::with_capacity(1 << 16, text), VecDeque::new());
        Self { text, ahead, after_return: false, number: 0, is_unfinished: false }
    }

    /// Replaces `line` with the next, without its break. Gives whether there was one.
    pub fn next(&mut self, line: &mut Vec<u8>) -> io::Result<bool> {
        line.clear();
        self.number += 1;
        if let Some(ahead) = self.ahead.pop_front() {
            *line = ahead;
            return Ok(true);
        }
        loop {
            let buffer = self.text.fill_buf()?;
            if std::mem::take(&mut self.after_return) && buffer.starts_with(b"\n") {
                self.text.consume(1);
                continue;
            } else if buffer.is_empty() {
                self.is_unfinished |= !line.is_empty();
                self.number -= u64::from(line.is_empty());
                return Ok(!line.is_empty());
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            line.extend_from_slice(&buffer[..end.unwrap_or(buffer.len())]);
            self.after_return = end.is_some_and(|end| buffer[end] == b'\r');
            let used = end.map_or(buffer.len(), |end| end + 1);
            self.text.consume(used);
            if line.len() > MAX_ROW_BYTES {
                return Err(io::Error::other("the line is longer than 1 MiB"));
            } else if end.is_some() {
                return Ok(true);
            }
        }
    }

    /// Makes this, the last line given, the next one.
    pub fn give_back(&mut self, line: Vec<u8>) {
        self.number -= 1;
        self.ahead.push_front(line);
    }

    /// Whether the last line given is the text's last, and has no break.
    pub fn is_in_unfinished(&self) -> bool {
        self.is_unfinished && self.ahead.is_empty()
    }
}
