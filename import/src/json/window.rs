//! The part of the text that is in memory, and the tokens in it.

use std::fmt::Display;
use std::io::{ErrorKind, Read};
use std::ops::Range;

use super::Result;
use super::number::is_number;
use crate::{Position, Stop};

/// How long a string or a number may be.
pub const MAX_TOKEN_BYTES: usize = 16 << 20;
const FIRST_BYTES: usize = 1 << 16;

pub(super) struct Window<'a> {
    source: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    /// `buffer[at..filled]` is yet to be read.
    at: usize,
    filled: usize,
    /// That of `buffer[0]`.
    origin: Position,
    unescaped: Vec<u8>,
}

impl<'a> Window<'a> {
    pub fn new(source: Box<dyn Read + 'a>) -> Self {
        let (buffer, origin) = (vec![0; FIRST_BYTES], Position::START);
        Self { source, buffer, at: 0, filled: 0, origin, unescaped: Vec::new() }
    }

    pub fn position(&self) -> Position {
        self.origin.after(&self.buffer[..self.at])
    }

    /// The first byte of the next token.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<u8> {
        while let Some(&byte) = self.rest().first() {
            if !is_space(byte) {
                return Ok(byte);
            }
            self.at += 1;
        }
        self.peek_or_end()?.ok_or_else(|| self.cut_off())
    }

    #[cold]
    pub fn peek_or_end(&mut self) -> Result<Option<u8>> {
        loop {
            self.at += self.rest().iter().take_while(|&&byte| is_space(byte)).count();
            if !self.rest().is_empty() || !self.refill()? {
                return Ok(self.rest().first().copied());
            }
        }
    }

    /// Takes the byte that was peeked at.
    #[inline(always)]
    pub fn advance(&mut self) {
        self.at += 1;
    }

    /// Takes the string whose quote was peeked at.
    #[inline(always)]
    pub fn string(&mut self) -> Result<&[u8]> {
        let (content, has_escapes) = self.find_string()?;
        if !has_escapes {
            return Ok(&self.buffer[content]);
        }
        unescape(&self.buffer[content], &mut self.unescaped);
        Ok(&self.unescaped)
    }

    #[inline]
    pub fn skip_string(&mut self) -> Result<()> {
        self.find_string().map(drop)
    }

    /// Takes the number or the constant whose first byte was peeked at.
    #[inline]
    pub fn word(&mut self) -> Result<&[u8]> {
        let mut length = 0;
        loop {
            let rest = &self.rest()[length..];
            let end = rest.iter().position(|&byte| !IS_IN_WORD[usize::from(byte)]);
            length += end.unwrap_or(rest.len());
            if end.is_some() {
                break;
            }
            // A trace never ends with a word, and a part of a number would be another number.
            self.more()?;
        }
        let word = self.at..self.at + length;
        if !is_number(&self.buffer[word.clone()]) && !is_constant(&self.buffer[word.clone()]) {
            return Err(self.unexpected("a value"));
        }
        self.at = word.end;
        Ok(&self.buffer[word])
    }

    #[cold]
    pub fn unexpected(&self, wanted: &str) -> Box<Stop> {
        let start = String::from_utf8_lossy(&self.rest()[..self.rest().len().min(16)]);
        let found = start.lines().next().unwrap_or_default().escape_debug();
        self.malformed(format_args!("expected {wanted} and found `{found}`"))
    }

    #[cold]
    pub fn malformed(&self, fault: impl Display) -> Box<Stop> {
        Box::new(Stop::malformed(self.position(), fault))
    }

    #[inline(always)]
    fn rest(&self) -> &[u8] {
        &self.buffer[self.at..self.filled]
    }

    #[inline(always)]
    fn find_string(&mut self) -> Result<(Range<usize>, bool)> {
        let (mut length, mut has_escapes) = (1, false);
        loop {
            let rest = self.rest().get(length..).unwrap_or_default();
            match find_quote_or_backslash(rest) {
                Some(at) if rest[at] == b'"' => {
                    let content = self.at + 1..self.at + length + at;
                    self.at = content.end + 1;
                    return Ok((content, has_escapes));
                }
                Some(at) => (length, has_escapes) = (length + at + 2, true),
                None => {
                    length += rest.len();
                    self.more()?;
                }
            }
        }
    }

    fn more(&mut self) -> Result<()> {
        if self.refill()? { Ok(()) } else { Err(self.cut_off()) }
    }

    fn end_position(&self) -> Position {
        self.origin.after(&self.buffer[..self.filled])
    }

    fn cut_off(&self) -> Box<Stop> {
        Box::new(Stop::cut_off(self.end_position()))
    }

    /// Moves what is unread to the front, and adds to it unless the text has ended.
    #[cold]
    fn refill(&mut self) -> Result<bool> {
        if self.at > 0 {
            self.origin = self.position();
            self.buffer.copy_within(self.at..self.filled, 0);
            (self.at, self.filled) = (0, self.filled - self.at);
        }
        if self.filled == MAX_TOKEN_BYTES {
            let mebibytes = MAX_TOKEN_BYTES >> 20;
            return Err(self.malformed(format_args!("a value is longer than {mebibytes} MiB")));
        } else if self.filled == self.buffer.len() {
            self.buffer.resize(2 * self.filled, 0);
        }
        loop {
            match self.source.read(&mut self.buffer[self.filled..]) {
                Ok(bytes) => {
                    self.filled += bytes;
                    return Ok(bytes > 0);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Box::new(Stop::unreadable(self.end_position(), &error))),
            }
        }
    }
}

static IS_IN_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.');
        byte += 1;
    }
    table
};

#[inline(always)]
fn is_space(byte: u8) -> bool {
    byte <= b' ' && matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
}

/// JSON's own, and what C++ and Python print for a float that is no number.
fn is_constant(word: &[u8]) -> bool {
    let unsigned = word.strip_prefix(b"-").unwrap_or(word);
    matches!(word, b"true" | b"false" | b"null")
        || ["nan", "inf", "infinity"].iter().any(|it| unsigned.eq_ignore_ascii_case(it.as_bytes()))
}

/// Most strings are too short to repay a call of `memchr`, so their first bytes are searched here.
#[inline(always)]
fn find_quote_or_backslash(text: &[u8]) -> Option<usize> {
    const ONES: u128 = u128::MAX / 255;
    if let Some(first) = text.first_chunk() {
        let first = u128::from_le_bytes(*first);
        let zeros = |word: u128| word.wrapping_sub(ONES) & !word & (ONES << 7);
        let equal = |byte: u8| zeros(first ^ (ONES * u128::from(byte)));
        if let found @ 1.. = equal(b'"') | equal(b'\\') {
            return Some(found.trailing_zeros() as usize / 8);
        }
    }
    memchr::memchr2(b'"', b'\\', text)
}

/// A backslash that starts no escape stands for itself, as in a Windows path.
#[cold]
fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    out.clear();
    while let Some(at) = memchr::memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        text = &text[at..];
        let units: Vec<_> = std::iter::from_fn(|| take_code_unit(&mut text)).collect();
        if !units.is_empty() {
            out.extend_from_slice(String::from_utf16_lossy(&units).as_bytes());
            continue;
        }
        let (byte, length) = match text.get(1) {
            Some(b'b') => (8, 2),
            Some(b'f') => (12, 2),
            Some(b'n') => (b'\n', 2),
            Some(b'r') => (b'\r', 2),
            Some(b't') => (b'\t', 2),
            Some(&byte @ (b'"' | b'\\' | b'/')) => (byte, 2),
            _ => (b'\\', 1),
        };
        out.push(byte);
        text = &text[length..];
    }
    out.extend_from_slice(text);
}

fn take_code_unit(text: &mut &[u8]) -> Option<u16> {
    let (digits, rest) = text.strip_prefix(b"\\u")?.split_first_chunk::<4>()?;
    let add = |unit: u16, &digit: &u8| Some(unit << 4 | char::from(digit).to_digit(16)? as u16);
    let unit = digits.iter().try_fold(0, add)?;
    *text = rest;
    Some(unit)
}
