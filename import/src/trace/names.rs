//! Texts that many events share, each held once.

use std::rc::Rc;

use foldhash::HashMap;

/// Stands for a text of one [`Names`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(u32);

impl Name {
    /// Names count from 0, in the order in which they were first seen.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A table of texts, which need not be UTF-8.
#[derive(Debug, Default)]
pub struct Names {
    texts: Vec<Rc<[u8]>>,
    names: HashMap<Rc<[u8]>, Name>,
}

impl Names {
    /// The same text always gives the same name.
    pub fn intern(&mut self, text: impl AsRef<[u8]>) -> Name {
        let text = text.as_ref();
        let text = &text[..text.len().min(roctap_recording::MAX_TEXT_BYTES)];
        if let Some(&name) = self.names.get(text) {
            return name;
        }
        let (name, text) = (Name(self.texts.len() as u32), Rc::<[u8]>::from(text));
        self.texts.push(text.clone());
        self.names.insert(text, name);
        name
    }

    /// All of them, each at the index of its name.
    pub fn texts(&self) -> impl Iterator<Item = &[u8]> {
        self.texts.iter().map(|text| &**text)
    }

    /// The text of a name.
    pub fn text(&self, name: Name) -> &[u8] {
        &self.texts[name.index()]
    }
}
