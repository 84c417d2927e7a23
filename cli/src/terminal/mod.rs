//! Puts text that came from a program, a file name or a recording safely in front of a person.

pub mod bar;
mod screen;

use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, Write};
use std::mem;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result};
use roctap_support::text::is_disruptive;
pub use roctap_support::text::{counted, escape};
pub use screen::{Screen, Tone};

/// Writes the whole of a short result to stdout.
pub fn print(result: impl AsRef<[u8]>) -> Result<()> {
    let mut out = bar::stdout().lock();
    out.write_all(result.as_ref()).and_then(|()| out.flush()).context("cannot write the output")
}

/// Writes one line to stderr, in one piece. A failure has nowhere to be reported.
pub fn say(message: impl Display) {
    say_in(Tone::Plain, message);
}

/// The same, with its `roctap:` in that tone.
pub fn say_in(tone: Tone, message: impl Display) {
    let speaker = Screen::stderr().paint(tone, "roctap:");
    let line = format!("{speaker} {}\n", escape(&message.to_string()));
    let _ = bar::aside(|| io::stderr().write_all(line.as_bytes()));
}

/// Spells out, as JSON and TOML do, what [`escape`] would and `serde_json` does not. Such a
/// character can only be in a string. Each write must be of whole characters.
pub struct Json<W>(pub W);

impl<W: Write> Write for Json<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        match bytes.iter().all(|&byte| byte < DELETE) {
            true => self.0.write_all(bytes),
            false => self.0.write_all(escape_json(&String::from_utf8_lossy(bytes)).as_bytes()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// The one control character of ASCII that JSON allows in a string.
const DELETE: u8 = 0x7f;

/// Does to a whole text what [`Json`] does.
pub fn escape_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c >= DELETE.into() && is_disruptive(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Makes one word for a POSIX shell out of any bytes. It has nothing to
/// [escape] but line feeds, which no command substitution can give.
pub fn shell_word(text: &OsStr) -> String {
    let bytes = text.as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+./:,@".contains(byte);
    if !bytes.is_empty() && bytes.iter().all(is_plain) {
        return text.to_string_lossy().into();
    }
    let (mut word, mut octal) = (String::from("'"), String::new());
    let mut add = |bytes: &[u8], plain: Option<&str>| match plain {
        None => octal.extend(bytes.iter().map(|byte| format!("\\{byte:03o}"))),
        Some(plain) if octal.is_empty() => word += plain,
        Some(plain) => word += &format!(r#"'"$(printf '{}')"'{plain}"#, mem::take(&mut octal)),
    };
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            let text = if c == '\'' { r"'\''".into() } else { c.to_string() };
            add(text.as_bytes(), (c == '\n' || !is_disruptive(c)).then_some(&text));
        }
        add(chunk.invalid(), None);
    }
    add(&[], Some("'"));
    word
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unsafe_characters_are_escaped() {
        assert_eq!(escape("é \"a\"\n\x1b[2J\u{9b}\u{202e}"), r#"é "a"\n\u{1b}[2J\u{9b}\u{202e}"#);
    }

    #[test]
    fn words_are_quoted_only_when_they_need_it() {
        let quoted = ["/a/b.so:c", "", "$x y", "it's"].map(|text| shell_word(text.as_ref()));
        assert_eq!(quoted, ["/a/b.so:c", "''", "'$x y'", r"'it'\''s'"]);
    }
}
