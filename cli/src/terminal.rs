//! Puts text that came from a program, a file name or a recording safely in front of a person.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

/// Writes one line to stderr, in one piece. A failure has nowhere to be reported.
pub fn say(message: impl Display) {
    let line = format!("roctap: {}\n", escape(&message.to_string()));
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Spells out the characters that would move the cursor, restyle the terminal or reorder a line.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Makes one word for a POSIX shell out of any bytes.
pub fn shell_word(text: &OsStr) -> Vec<u8> {
    let bytes = text.as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+./:,@".contains(byte);
    if !bytes.is_empty() && bytes.iter().all(is_plain) {
        return bytes.into();
    }
    let pieces: Vec<_> = bytes.split(|&byte| byte == b'\'').collect();
    [b"'", &*pieces.join(&br"'\''"[..]), b"'"].concat()
}

/// Such as `1 kernel` or `2 kernels`.
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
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
        assert_eq!(quoted, ["/a/b.so:c", "''", "'$x y'", r"'it'\''s'"].map(str::as_bytes));
    }
}
