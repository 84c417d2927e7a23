//! Small pieces of text: for C, and for a terminal, which some characters must not reach as they are.

/// An identifier as a `&'static CStr`, after a prefix if one is given.
#[macro_export]
macro_rules! c_name {
    ($($prefix:literal)? $name:ident) => {
        const {
            let text = concat!($($prefix,)? stringify!($name), "\0");
            match ::std::ffi::CStr::from_bytes_with_nul(text.as_bytes()) {
                Ok(name) => name,
                Err(_) => panic!("a name has no NUL"),
            }
        }
    };
}

/// Such as `1 kernel` or `2 kernels`.
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// Whether it would move the cursor, restyle the terminal, break a line or reorder one.
pub fn is_disruptive(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells those characters out.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_disruptive(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}
