//! Checks the spelling of a key, and finds what a mistyped name was meant to be.

use crate::problem::quote;
use crate::profile::EXTENDS;
use crate::schema::{self, KEYS, Key, MAX_KEY_BYTES, MAX_NESTING, table_of};

/// A key with underscores for hyphens.
pub fn normalize(key: &str) -> Result<String, String> {
    let is_word = |part: &str| {
        !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b))
    };
    if key.len() > MAX_KEY_BYTES || key.split('.').count() > MAX_NESTING {
        let limits = format!("{MAX_KEY_BYTES} characters and {MAX_NESTING} parts");
        Err(format!("the key {} is too long; a key has up to {limits}", quote(key)))
    } else if !key.split('.').all(is_word) {
        Err(format!("{} is not a key; use letters, digits and underscores", quote(key)))
    } else {
        Ok(key.replace('-', "_"))
    }
}

/// The schema's key of that name, or `None` if the key may be a plugin's.
pub fn own_key(key: &str) -> Result<Option<&'static Key>, String> {
    let is_ours = table_of(key).is_none_or(|table| {
        schema::tables().any(|own| own == table) || schema::find(table).is_some()
    });
    match schema::find(key) {
        None if key == EXTENDS => Err(format!("only a profile has `{EXTENDS}`; use --profile")),
        None if is_ours => Err(unknown_key(key)),
        found => Ok(found),
    }
}

/// The candidate that takes the fewest slips to reach.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    candidates.into_iter().min_by_key(|candidate| {
        let (word, candidate) = (word.to_ascii_lowercase(), candidate.to_ascii_lowercase());
        let slips = distance(&word, &candidate);
        let overlaps = word.contains(&candidate) || candidate.contains(&word);
        (!(overlaps || is_slip(&word, &candidate)), slips)
    })
}

/// Whether a word is a slip away from a candidate, or one is a telling part of the other.
pub fn resembles(word: &str, candidate: &str) -> bool {
    let (word, candidate) = (word.to_ascii_lowercase(), candidate.to_ascii_lowercase());
    let is_part = |part: &str, whole: &str| part.len() >= 3 && whole.contains(part);
    is_slip(&word, &candidate) || is_part(&word, &candidate) || is_part(&candidate, &word)
}

pub(crate) fn distance(word: &str, candidate: &str) -> usize {
    let word = &word[..word.floor_char_boundary(MAX_KEY_BYTES)];
    strsim::osa_distance(&word.to_ascii_lowercase(), &candidate.to_ascii_lowercase())
}

pub(crate) fn is_slip(word: &str, candidate: &str) -> bool {
    distance(word, candidate) <= if candidate.len() <= 5 { 1 } else { 2 }
}

pub(crate) fn last_part(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}

pub(crate) fn unknown_key(key: &str) -> String {
    let names = || KEYS.iter().map(|key| key.name).chain([EXTENDS]);
    // A key is often right but in the wrong table, as is any that follows a table's heading.
    let moved = names().filter(|name| is_slip(last_part(key), last_part(name)));
    let within = names().filter(|name| table_of(key).is_some() && table_of(name) == table_of(key));
    let meant =
        nearest(key, within.clone().filter(|name| is_slip(last_part(key), last_part(name))));
    let meant = meant.or_else(|| nearest(last_part(key), moved)).or_else(|| nearest(key, within));
    let meant = meant.or_else(|| nearest(key, names())).unwrap_or_default();
    let place = match (table_of(key), table_of(meant)) {
        (Some(_), None) => ", which goes above the first table",
        _ => "",
    };
    format!("there is no key `{key}`; the nearest valid key is `{meant}`{place}")
}
