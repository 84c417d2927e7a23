//! Pulls values out of JSON of any size, in one pass and with one token in memory.
//!
//! ```
//! # use roctap_import::json::{Json, Result};
//! # fn main() -> Result<()> {
//! let mut json = Json::new(&br#"{"name": "a", "ts": 1712867402348256.001}"#[..]);
//! let mut time_ns = None;
//! if json.object()? {
//!     while let Some(key) = json.key()? {
//!         match key {
//!             b"ts" => time_ns = json.scaled(3)?,
//!             _ => json.skip()?,
//!         }
//!     }
//! }
//! assert_eq!(time_ns, Some(1712867402348256001));
//! # json.end() }
//! ```
//!
//! After each key or element, the caller takes exactly one value. One of another type than was
//! asked for is skipped, and reads as absent. It is not `serde_json` because times need their
//! decimal digits, and because profilers write trailing commas, `NaN`, raw control characters,
//! stray backslashes and text that is not UTF-8. All of those are accepted.

mod number;
mod window;

use std::io::{self, Read};
use std::path::Path;

pub use number::{integer, scaled};
pub use window::MAX_TOKEN_BYTES;
use window::Window;

use crate::{Position, Source, Stop};

/// How deep arrays and objects may nest.
pub const MAX_DEPTH: u32 = 128;

/// The error is boxed to keep results small.
pub type Result<T> = std::result::Result<T, Box<Stop>>;

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Object,
    Array,
    String,
    /// A number, `true`, `false` or `null`.
    Word,
}

/// A reader, at some place in its text.
pub struct Json<'a> {
    window: Window<'a>,
    depth: u32,
    /// Whether the innermost array or object has given nothing yet.
    is_first: bool,
    /// Whether a key was the last thing read.
    needs_colon: bool,
    lossy: String,
}

impl<'a> Json<'a> {
    /// Reads a file through a [`Source`].
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self::new(Source::open(path)?))
    }

    /// Reads UTF-8 text.
    pub fn new(text: impl Read + 'a) -> Self {
        let (window, lossy) = (Window::new(Box::new(text)), String::new());
        Self { window, depth: 0, is_first: false, needs_colon: false, lossy }
    }

    /// Where it is. This takes a pass over what is in memory, so it is not for every event.
    pub fn position(&self) -> Position {
        self.window.position()
    }

    /// The type of the next value, which is left to be taken.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<Kind> {
        if std::mem::take(&mut self.needs_colon) {
            self.expect(b':', "`:`")?;
        }
        Ok(match self.window.peek()? {
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b'"' => Kind::String,
            _ => Kind::Word,
        })
    }

    /// Enters an object, which [`Self::key`] must then read to its end.
    pub fn object(&mut self) -> Result<bool> {
        self.enter(Kind::Object)
    }

    /// Enters an array, which [`Self::element`] must then read to its end.
    pub fn array(&mut self) -> Result<bool> {
        self.enter(Kind::Array)
    }

    /// The object's next key, or `None` once it has ended.
    #[inline]
    pub fn key(&mut self) -> Result<Option<&[u8]>> {
        if !self.has_more(b'}', "`,` or `}`")? {
            return Ok(None);
        }
        if self.window.peek()? != b'"' {
            return Err(self.window.unexpected("a key in double quotes"));
        }
        self.needs_colon = true;
        self.window.string().map(Some)
    }

    /// Whether the array has another element.
    #[inline]
    pub fn element(&mut self) -> Result<bool> {
        self.has_more(b']', "`,` or `]`")
    }

    /// Calls `each` to take the value of every key of an object. It costs more than [`Self::key`].
    pub fn each_key(&mut self, mut each: impl FnMut(&mut Self, &[u8]) -> Result<()>) -> Result<()> {
        if self.object()? {
            while let Some(key) = self.key()?.map(Vec::from) {
                each(self, &key)?;
            }
        }
        Ok(())
    }

    /// Calls `each` to take every element of an array.
    pub fn each_element(&mut self, mut each: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.array()? {
            while self.element()? {
                each(self)?;
            }
        }
        Ok(())
    }

    /// A string's content or a word's spelling. Anything else, and `null`, is empty.
    #[inline]
    pub fn bytes(&mut self) -> Result<&[u8]> {
        match self.peek()? {
            Kind::String => self.window.string(),
            Kind::Word => Ok(self.window.word()?).map(|it| if it == b"null" { &[] } else { it }),
            Kind::Object | Kind::Array => self.skip().map(|()| &[][..]),
        }
    }

    /// The same, with U+FFFD for what is not UTF-8.
    pub fn text(&mut self) -> Result<&str> {
        let mut lossy = std::mem::take(&mut self.lossy);
        lossy.clear();
        lossy.push_str(&String::from_utf8_lossy(self.bytes()?));
        self.lossy = lossy;
        Ok(&self.lossy)
    }

    /// A whole number that fits `T`. It may be in quotes, and there also in hexadecimal after `0x`.
    #[inline]
    pub fn integer<T: TryFrom<i128>>(&mut self) -> Result<Option<T>> {
        Ok(integer(self.bytes()?))
    }

    /// A number times ten to the power of `digits`, rounded, if that fits. It may be in quotes.
    #[inline]
    pub fn scaled(&mut self, digits: u32) -> Result<Option<u64>> {
        Ok(scaled(self.bytes()?, digits))
    }

    /// Passes over a value, and checks it on the way.
    pub fn skip(&mut self) -> Result<()> {
        match self.peek()? {
            Kind::String => self.window.skip_string()?,
            Kind::Word => _ = self.window.word()?,
            Kind::Object => {
                self.object()?;
                while self.key()?.is_some() {
                    self.skip()?;
                }
            }
            Kind::Array => {
                self.array()?;
                while self.element()? {
                    self.skip()?;
                }
            }
        }
        Ok(())
    }

    /// Checks that nothing but white space is left, and with it a gzip stream's checksum.
    pub fn end(&mut self) -> Result<()> {
        match self.window.peek_or_end()? {
            None => Ok(()),
            Some(_) => Err(self.window.unexpected("the end of the file")),
        }
    }

    fn enter(&mut self, kind: Kind) -> Result<bool> {
        if self.peek()? != kind {
            return self.skip().map(|()| false);
        }
        if self.depth == MAX_DEPTH {
            return Err(self
                .window
                .malformed(format_args!("it nests deeper than {MAX_DEPTH} levels")));
        }
        self.window.advance();
        (self.depth, self.is_first) = (self.depth + 1, true);
        Ok(true)
    }

    #[inline(always)]
    fn has_more(&mut self, closer: u8, wanted: &str) -> Result<bool> {
        if !std::mem::take(&mut self.is_first) && self.window.peek()? != closer {
            self.expect(b',', wanted)?;
        }
        if self.window.peek()? != closer {
            return Ok(true);
        }
        self.window.advance();
        self.depth -= 1;
        Ok(false)
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8, wanted: &str) -> Result<()> {
        if self.window.peek()? != byte {
            return Err(self.window.unexpected(wanted));
        }
        self.window.advance();
        Ok(())
    }
}
