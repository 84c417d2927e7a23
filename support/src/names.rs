//! Gives each text one lasting address, so that names can be compared and looked up as pointers.
//!
//! This takes no lock and never calls `malloc`. Each library has a table of its own.

use std::ffi::c_char;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::arena;
use crate::trie::{Trie, mix};

/// A longer text is cut.
pub const MAX_NAME_BYTES: usize = 64 << 10;
/// Past this many names, each new text gives [`OTHER`].
pub const MAX_NAMES: usize = 1 << 16;
/// So it does past this much text.
const MAX_TOTAL_BYTES: usize = 64 << 20;

/// Stands for every text that came after the table was full.
pub static OTHER: Name = Name { text: c"[other regions]".as_ptr(), length: 15 };

static NAMES: Names = Names::new();

/// A text that is never freed, with a NUL after it. Its layout is that of `roctap_name_t`.
#[repr(C)]
#[derive(Debug)]
pub struct Name {
    text: *const c_char,
    length: usize,
}

// SAFETY: the text never changes.
unsafe impl Sync for Name {}

impl Name {
    /// The text, without its NUL.
    #[inline]
    pub fn bytes(&self) -> &'static [u8] {
        // SAFETY: the fields describe a text that is never freed.
        unsafe { std::slice::from_raw_parts(self.text.cast(), self.length) }
    }
}

/// The name with that text.
#[inline]
pub fn intern(text: &[u8]) -> &'static Name {
    NAMES.intern(text)
}

/// What [`intern`] would give, unless it would add a name.
#[inline]
pub fn find(text: &[u8]) -> Option<&'static Name> {
    NAMES.find(text)
}

/// The start of `text` that a name keeps. It does not end inside a UTF-8 character.
#[inline]
pub fn cut(text: &[u8]) -> &[u8] {
    if text.len() <= MAX_NAME_BYTES {
        return text;
    }
    let end = (MAX_NAME_BYTES - 3..=MAX_NAME_BYTES).rev().find(|&at| text[at] & 0xc0 != 0x80);
    &text[..end.unwrap_or(MAX_NAME_BYTES)]
}

struct Names {
    trie: Trie<Name>,
    count: AtomicUsize,
    bytes: AtomicUsize,
}

impl Names {
    const fn new() -> Self {
        Self { trie: Trie::new(), count: AtomicUsize::new(0), bytes: AtomicUsize::new(0) }
    }

    fn is_full(&self) -> bool {
        self.count.load(Relaxed) >= MAX_NAMES || self.bytes.load(Relaxed) >= MAX_TOTAL_BYTES
    }

    #[inline]
    fn find(&self, text: &[u8]) -> Option<&'static Name> {
        let text = cut(text);
        let found = self.trie.find(hash(text), |name| name.bytes() == text);
        found.or_else(|| self.is_full().then_some(&OTHER))
    }

    #[inline]
    fn intern(&self, text: &[u8]) -> &'static Name {
        self.find(text).unwrap_or_else(|| self.add(cut(text)))
    }

    #[cold]
    fn add(&self, text: &[u8]) -> &'static Name {
        let make =
            || Some(Name { text: arena::keep_text(text)?.as_ptr().cast(), length: text.len() });
        let name = self.trie.find_or_add(hash(text), |name| name.bytes() == text, make);
        self.count.fetch_add(1, Relaxed);
        self.bytes.fetch_add(text.len(), Relaxed);
        name.unwrap_or(&OTHER)
    }
}

#[inline]
fn hash(text: &[u8]) -> u64 {
    let (words, rest) = text.as_chunks();
    let last = match text.last_chunk() {
        Some(&last) => u64::from_le_bytes(last),
        None => rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    let start = mix(text.len() as u64);
    mix(words.iter().fold(start, |state, &word| mix(state ^ u64::from_le_bytes(word))) ^ last)
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;
    use std::ptr;

    use super::*;

    #[test]
    fn racing_threads_agree_on_each_address() {
        let all = || (0..5000).map(|n| intern(format!("name {n}").as_bytes())).collect::<Vec<_>>();
        let [ours, theirs] = [(); 2].map(|()| std::thread::spawn(all)).map(|it| it.join().unwrap());
        for (n, (ours, theirs)) in ours.into_iter().zip(theirs).enumerate() {
            assert!(ptr::eq(ours, theirs));
            // SAFETY: a name's text is a C string.
            assert_eq!(unsafe { CStr::from_ptr(ours.text) }.to_str(), Ok(&*format!("name {n}")));
        }
    }

    #[test]
    fn finding_adds_nothing() {
        assert!(find(b"").is_none() && find(b"").is_none());
        assert!(ptr::eq(intern(b""), find(b"").unwrap()));
    }

    #[test]
    fn a_long_text_is_cut_between_characters() {
        let text = "€".repeat(MAX_NAME_BYTES);
        let name = intern(text.as_bytes());
        assert_eq!(name.bytes(), "€".repeat(MAX_NAME_BYTES / 3).as_bytes());
        assert!(ptr::eq(name, find(text.as_bytes()).unwrap()));
    }

    #[test]
    fn a_full_table_keeps_its_names_and_shares_one_for_the_rest() {
        static TABLES: [Names; 2] = [const { Names::new() }; 2];
        for (names, width) in TABLES.iter().zip([8, MAX_NAME_BYTES / 2]) {
            let intern = |n: usize| {
                let mut text = n.to_le_bytes().to_vec();
                text.extend(vec![b' '; width - 8]);
                names.intern(&text)
            };
            let first = intern(0);
            let kept = (0..).take_while(|&n| !ptr::eq(intern(n), &OTHER)).count();
            assert_eq!(kept, MAX_NAMES.min(MAX_TOTAL_BYTES / width));
            assert!(ptr::eq(first, intern(0)));
        }
        assert_eq!(OTHER.bytes(), b"[other regions]");
    }
}
