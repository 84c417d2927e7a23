//! Reads a value as people type it.
//!
//! A value stays text until it is asked for, because only a plugin knows the types of its keys,
//! and a variable has none.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use crate::document;
use crate::problem::quote;

/// How a value is to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "`Kind::example` describes each")]
pub enum Kind {
    Switch,
    Integer,
    Number,
    Duration,
    Size,
    Text,
    List,
    Path,
}

impl Kind {
    /// What to write, to end the sentence "write ...".
    pub fn example(self) -> &'static str {
        match self {
            Self::Switch => "true or false",
            Self::Integer => "a whole number such as 1000",
            Self::Number => "a number such as 0.5",
            Self::Duration => "a duration with its unit, such as \"500ms\" or \"1h 30m\"",
            Self::Size => "a size such as \"64 MiB\"",
            Self::Text => "one text",
            Self::List => "a list such as [\"a\", \"b\"]",
            Self::Path => "one path",
        }
    }
}

/// A value as it was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Raw {
    /// A variable's text, or a TOML value other than an array.
    One(OsString),
    /// The items of an array.
    Many(Vec<OsString>),
    /// A path whose templates have been filled in, so that any braces left are its own.
    Settled(PathBuf),
}

/// A value that has been read.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A [`Kind::Switch`].
    Switch(bool),
    /// A [`Kind::Integer`].
    Integer(i64),
    /// A [`Kind::Number`], which is finite.
    Number(f64),
    /// A [`Kind::Duration`].
    Nanoseconds(u64),
    /// A [`Kind::Size`].
    Bytes(u64),
    /// A [`Kind::Text`] or a [`Kind::Path`].
    Text(OsString),
    /// A [`Kind::List`].
    List(Vec<OsString>),
}

impl Raw {
    /// Reads the value of `key`. A path is left as it was written.
    pub fn read(&self, key: &str, kind: Kind) -> Result<Value, String> {
        let cure = kind.example();
        let given = match self {
            Self::One(text) => text.as_os_str(),
            Self::Settled(path) => path.as_os_str(),
            Self::Many(items) if kind == Kind::List => return Ok(Value::List(items.clone())),
            Self::Many(_) => return Err(format!("`{key}` cannot be a list; write {cure}")),
        };
        let text = given.to_string_lossy();
        let word = || text.trim().replace(['\u{a0}', '\u{202f}'], " ").to_ascii_lowercase();
        let value = match kind {
            Kind::Switch => switch(&word()).map(Value::Switch),
            Kind::Integer => integer(&word().replace('_', "")).map(Value::Integer),
            Kind::Number => number(&word().replace('_', "")).map(Value::Number),
            Kind::Duration => nanoseconds(key, word().replace('_', "")).map(Value::Nanoseconds),
            Kind::Size => bytes(word()).map(Value::Bytes),
            Kind::Text => Some(Value::Text(given.into())),
            Kind::Path => (!given.is_empty()).then(|| Value::Text(given.into())),
            Kind::List => list(given).map(Value::List),
        };
        value.ok_or_else(|| match &*text {
            "" => format!("`{key}` cannot be empty; write {cure}"),
            text => format!("`{key}` cannot be {}; write {cure}", quote(text)),
        })
    }
}

impl Value {
    /// The items of a list, or a text or a number alone.
    pub fn texts(&self) -> Vec<String> {
        let items = match self {
            Self::Integer(integer) => return vec![integer.to_string()],
            // Adding zero drops the sign of -0, and this form keeps 1e300 short.
            Self::Number(number) => {
                return vec![format!("{:?}", number + 0.0).trim_end_matches(".0").into()];
            }
            Self::List(items) => &items[..],
            Self::Text(text) => std::slice::from_ref(text),
            _ => &[],
        };
        items.iter().map(|item| item.to_string_lossy().into()).collect()
    }
}

fn switch(text: &str) -> Option<bool> {
    match text {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

fn integer(text: &str) -> Option<i64> {
    /// Past this, a float may not be the integer that was written.
    const MAX_EXACT: f64 = (1u64 << 53) as f64;
    if let Some(digits) = text.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok()?.try_into().ok();
    }
    let whole = || number(text).filter(|n| n.fract() == 0.0 && n.abs() < MAX_EXACT);
    text.parse().ok().or_else(|| whole().map(|n| n as i64))
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// A bare number takes the unit that the key's name ends with, as in `delay_s`.
fn nanoseconds(key: &str, text: String) -> Option<u64> {
    if let Some(count) = number(&text) {
        let unit = key.rsplit_once('_').map(|(_, unit)| unit);
        let scale = match unit {
            Some("ns") => 1.0,
            Some("us") => 1e3,
            Some("ms") => 1e6,
            Some("s") => 1e9,
            _ => return (count == 0.0).then_some(0),
        };
        let ns = (count * scale).round();
        return (0.0..u64::MAX as f64).contains(&ns).then_some(ns as u64);
    }
    let zero = if text.starts_with('.') { "0" } else { "" };
    let text = format!("{zero}{}", text.replace(['\u{b5}', '\u{3bc}'], "u"));
    humantime::parse_duration(&text).ok()?.as_nanos().try_into().ok()
}

/// A lone `K`, `M`, `G` or `T` is binary, as it is to Slurm and `dd`.
fn bytes(text: String) -> Option<u64> {
    let text = text.strip_suffix("bytes").unwrap_or(&text).trim_end();
    let rest = if text.ends_with(['k', 'm', 'g', 't']) { "ib" } else { "" };
    parse_size::parse_size(format!("{text}{rest}")).ok()
}

/// A TOML array, or items between commas. A shell may have taken the quotes from an array.
fn list(text: &OsStr) -> Option<Vec<OsString>> {
    let mut bytes = text.as_bytes().trim_ascii();
    if let [b'[', inside @ ..] = bytes {
        if let [b'"' | b'\'', ..] = inside.trim_ascii() {
            return match document::value(str::from_utf8(bytes).ok()?)? {
                Raw::Many(items) => Some(items),
                _ => None,
            };
        }
        if let [items @ .., b']'] = inside
            && items.iter().find(|byte| b"[]".contains(byte)) != Some(&b']')
        {
            bytes = items;
        }
    }
    // A comma within brackets, as in `a{1,2}`, belongs to a pattern.
    let (mut depth, mut is_escaped) = (0usize, false);
    let is_separator = |&byte: &u8| {
        let was_escaped = std::mem::take(&mut is_escaped);
        match byte {
            _ if was_escaped => {}
            b'\\' => is_escaped = true,
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => return byte == b',' && depth == 0,
        }
        false
    };
    let items = bytes.split(is_separator).map(<[u8]>::trim_ascii).filter(|item| !item.is_empty());
    Some(items.map(|item| OsString::from_vec(item.into())).collect())
}
