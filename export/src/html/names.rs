//! Holds each name once, within a limit on their size in the page.
//!
//! Names are kept whole until they have taken [`WHOLE_BYTES`], then only in their short form, and
//! then not at all. So the first to ask are served best.

use roctap_analysis::names::{shorten, shorten_all};
use roctap_support::text::is_disruptive;
use rustc_hash::FxHashMap;
use serde::Serialize;

const WHOLE_BYTES: usize = 5_000_000;
const ALL_BYTES: usize = 7_000_000;
/// One name alone is shortened to this.
const MAX_COLUMNS: usize = 8192;
/// What a table's cell or a label has room for.
const SHORT_COLUMNS: usize = 64;
/// Of the names that are shortened, so many of the first are kept from looking alike.
const MAX_TOLD_APART: usize = 2000;
/// The most that a character takes once it is spelled out.
const ESCAPE_BYTES: usize = 10;
/// The quotes and commas of a name and of its short form.
const FRAME_BYTES: usize = 6;

pub type NameId = u32;

const LEFT_OUT: (NameId, &str) = (0, "[name left out]");

#[derive(Serialize)]
pub struct Names {
    whole: Vec<String>,
    /// Empty where it would be the whole name.
    short: Vec<String>,
    #[serde(skip)]
    ids: FxHashMap<String, NameId>,
    #[serde(skip)]
    bytes: usize,
}

impl Names {
    pub fn new() -> Self {
        let (whole, short) = (vec![LEFT_OUT.1.into()], vec![String::new()]);
        Self { whole, short, ids: FxHashMap::default(), bytes: 0 }
    }

    pub fn id(&mut self, name: &str) -> NameId {
        match self.ids.get(name) {
            Some(&id) => id,
            None if self.bytes > ALL_BYTES => LEFT_OUT.0,
            None => self.add(name),
        }
    }

    fn add(&mut self, name: &str) -> NameId {
        let short = shorten(name, SHORT_COLUMNS);
        let whole = match self.bytes {
            ..WHOLE_BYTES => shorten(name, MAX_COLUMNS),
            _ => short.clone(),
        };
        let short = if short == whole { String::new() } else { short };
        let bytes = |c: char| match is_disruptive(c) || matches!(c, '<' | '"' | '\\') {
            true => ESCAPE_BYTES,
            false => c.len_utf8(),
        };
        self.bytes += FRAME_BYTES + whole.chars().chain(short.chars()).map(bytes).sum::<usize>();
        let id = self.whole.len() as NameId;
        self.whole.push(whole);
        self.short.push(short);
        self.ids.insert(name.into(), id);
        id
    }

    /// Brings back, into short forms that look alike, the words in which their names differ.
    pub fn tell_apart(&mut self) {
        let pairs = self.whole.iter().zip(&mut self.short).filter(|(_, short)| !short.is_empty());
        let (whole, short): (Vec<_>, Vec<_>) = pairs.take(MAX_TOLD_APART).unzip();
        let better = shorten_all(whole.into_iter().map(|name| (&**name, SHORT_COLUMNS)));
        short.into_iter().zip(better).for_each(|(short, better)| *short = better);
    }

    pub fn note(&self) -> Option<String> {
        let left_out = format!(", and others as {}", LEFT_OUT.1);
        let others = if self.bytes > ALL_BYTES { &left_out } else { "" };
        (self.bytes >= WHOLE_BYTES).then(|| {
            format!(
                "the names are too many for one page, so some show only in short{others}; \
                 `roctap report --json` has them whole"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_their_room_names_are_shortened_and_then_left_out() {
        let mut names = Names::new();
        let name = |number: usize| format!("{number} {}", "\"".repeat(70));
        assert_eq!((names.id(&name(0)), names.note()), (1, None));
        let kept = (1..).take_while(|&number| names.id(&name(number)) != LEFT_OUT.0).count();
        assert_eq!((names.id(&name(0)), &names.whole[1]), (1, &name(0)));
        assert_eq!(names.whole[kept + 1].chars().count(), SHORT_COLUMNS);
        assert!(names.note().unwrap().contains(LEFT_OUT.1));
    }
}
