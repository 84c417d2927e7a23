//! Shortens names to a width in a terminal's columns, and keeps those of one table apart.
//!
//! A demangled name loses, in this order and only as far as it must: its return type, its
//! parameters, its template arguments from the inside out, its namespaces, and then its middle. Any
//! other text is cut in the middle. A name that fits is not changed. Escape control characters first.

mod outline;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use outline::Outline;
use unicode_width::UnicodeWidthStr;

/// How many words may be brought back to tell a name from its neighbours.
const MAX_KEPT_WORDS: usize = 6;

/// The columns that a text takes on a terminal.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

/// At most `columns` wide. No character is split, or parted from its accents.
pub fn shorten(name: &str, columns: usize) -> String {
    if width(name) <= columns { name.into() } else { Outline::new(name).fit(columns) }
}

/// Shortens each name to its own width, so that different names stay different.
///
/// Those that would look alike keep the first words in which they differ. Where there is no room
/// for that, each ends in a number such as `#2`, if there is room for the number.
pub fn shorten_all<'a>(names: impl IntoIterator<Item = (&'a str, usize)>) -> Vec<String> {
    let wanted = Vec::from_iter(names);
    let mut short: Short = wanted.iter().map(|&it| (it, shorten(it.0, it.1))).collect();
    let mut outlines = BTreeMap::new();
    for _ in 0..MAX_KEPT_WORDS {
        for alike in look_alikes(&short) {
            let take = |it: &Wanted<'a>| outlines.remove(it).unwrap_or_else(|| Outline::new(it.0));
            let mut group = Vec::from_iter(alike.iter().map(take));
            outline::keep_first_difference(&mut group);
            for (it, outline) in alike.into_iter().zip(group) {
                short.insert(it, outline.fit(it.1));
                outlines.insert(it, outline);
            }
        }
    }
    number_the_rest(&mut short);
    wanted.iter().map(|it| short[it].clone()).collect()
}

/// A name and its columns.
type Wanted<'a> = (&'a str, usize);
type Short<'a> = BTreeMap<Wanted<'a>, String>;

fn look_alikes<'a>(short: &Short<'a>) -> Vec<Vec<Wanted<'a>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    short.iter().for_each(|(&wanted, text)| groups.entry(text).or_default().push(wanted));
    groups.into_values().filter(|group| group.iter().any(|it| it.0 != group[0].0)).collect()
}

fn number_the_rest(short: &mut Short) {
    let mut taken = BTreeSet::from_iter(short.values().cloned());
    let mut suffixes = (1..).map(|number| format!(" #{number}"));
    for (name, columns) in look_alikes(short).concat() {
        if width(name) <= columns {
            continue;
        }
        let mut numbered = suffixes
            .by_ref()
            .map_while(|suffix| Some(shorten(name, columns.checked_sub(suffix.len())?) + &suffix));
        if let Some(text) = numbered.find(|text| taken.insert(text.clone())) {
            short.insert((name, columns), text);
        }
    }
}
