//! Where and why the reading of a file ended early.

use std::{fmt, io};

/// A place in a file's text, once that is unpacked and in UTF-8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// From 1.
    pub line: u64,
    /// In characters, from 1.
    pub column: u64,
    /// How many bytes come before it.
    pub byte: u64,
}

impl Position {
    /// That of the first byte.
    pub const START: Self = Self { line: 1, column: 1, byte: 0 };

    /// The position after `text`, which begins at this one.
    pub fn after(self, text: &[u8]) -> Self {
        let (column, last_line) = match memchr::memrchr(b'\n', text) {
            Some(at) => (1, &text[at + 1..]),
            None => (self.column, text),
        };
        let begins_character = |byte: &&u8| **byte & 0xc0 != 0x80;
        let characters = match last_line.is_ascii() {
            true => last_line.len(),
            false => last_line.iter().filter(begins_character).count(),
        };
        Self {
            line: self.line + memchr::memchr_iter(b'\n', text).count() as u64,
            column: column + characters as u64,
            byte: self.byte + text.len() as u64,
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "line {}, column {} (byte {})", self.line, self.column, self.byte)
    }
}

/// Displays as the rest of a sentence that begins with the file's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop {
    /// The first byte that could not be used.
    pub at: Position,
    /// What is wrong there, unless the file just ends.
    pub fault: Option<String>,
}

impl Stop {
    /// The file ends too soon.
    pub fn cut_off(at: Position) -> Self {
        Self { at, fault: None }
    }

    /// The file has something else than it should.
    pub fn malformed(at: Position, fault: impl fmt::Display) -> Self {
        Self { at, fault: Some(fault.to_string()) }
    }

    /// A [`Source`](crate::Source) failed.
    pub fn unreadable(at: Position, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::cut_off(at),
            _ => Self::malformed(at, error),
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.fault {
            None => write!(f, "is cut off at {}", self.at),
            Some(fault) => write!(f, "is malformed at {}: {fault}", self.at),
        }
    }
}
