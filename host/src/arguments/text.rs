//! A growing C string that allocates only if it gets long.

use std::ffi::c_char;
use std::fmt;

const SHORT: usize = 512;

pub struct Text {
    short: [u8; SHORT],
    length: usize,
    /// Holds all of the text once `short` has no room for it.
    long: Vec<u8>,
}

impl Text {
    pub fn new() -> Self {
        Self { short: [0; SHORT], length: 0, long: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.length = 0;
        self.long.clear();
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let end = self.length + bytes.len();
        if end < SHORT {
            self.short[self.length..end].copy_from_slice(bytes);
        } else {
            if self.length < SHORT {
                self.long.extend_from_slice(&self.short[..self.length]);
            }
            self.long.extend_from_slice(bytes);
        }
        self.length = end;
    }

    pub fn bytes(&self) -> &[u8] {
        if self.length < SHORT { &self.short[..self.length] } else { &self.long }
    }

    /// Ends the text. The pointer is valid until the next change.
    pub fn finish(&mut self) -> *const c_char {
        self.push(&[0]);
        self.bytes().as_ptr().cast()
    }
}

impl fmt::Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}
