//! Where a plugin's lines go: to stderr under a host, and to a transcript under the harness.

use std::cell::RefCell;
use std::fmt::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use super::{entry, sys};

thread_local! {
    static COLLECTING: RefCell<Option<Transcript>> = const { RefCell::new(None) };
}

/// The body of [`say!`](crate::say).
pub fn say(message: fmt::Arguments) {
    match entry::name() {
        Some(name) => write_line(format_args!("{name}: {message}")),
        None => match COLLECTING.try_with(|transcript| transcript.borrow().clone()) {
            Ok(Some(Transcript(lines))) => {
                let line = escape(message);
                lines.lock().unwrap_or_else(PoisonError::into_inner).push(line);
            }
            _ => write_line(message),
        },
    }
}

/// Says what has become of the plugin.
pub fn report(news: fmt::Arguments) {
    write_line(format_args!("roctap: plugin {} {news}", entry::name().unwrap_or_default()));
}

fn write_line(message: fmt::Arguments) {
    sys::write_to_stderr((escape(message) + "\n").as_bytes());
}

/// Whether it would move the cursor, restyle the terminal, break a line or reorder one.
fn is_disruptive(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(message: fmt::Arguments) -> String {
    struct Escaped(String);
    impl Write for Escaped {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            text.chars().try_for_each(|character| match character {
                _ if character == '\t' || !is_disruptive(character) => self.0.write_char(character),
                _ => write!(self.0, "{}", character.escape_default()),
            })
        }
    }
    let mut line = Escaped(String::new());
    // If a value cannot be shown, what came before it is still worth saying.
    let _ = line.write_fmt(message);
    line.0
}

/// The lines that a plugin under test has said.
#[derive(Clone)]
pub struct Transcript(Arc<Mutex<Vec<String>>>);

impl Transcript {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    /// Takes what this thread says during `body`.
    pub fn collect<R>(&self, body: impl FnOnce() -> R) -> R {
        struct Restore(Option<Transcript>);
        impl Drop for Restore {
            fn drop(&mut self) {
                COLLECTING.set(self.0.take());
            }
        }
        let _restore = Restore(COLLECTING.replace(Some(self.clone())));
        body()
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
