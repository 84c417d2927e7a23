//! Which instances of a range `window.range` chooses.

use std::ops::RangeInclusive;

use crate::problem::quote;

/// `NAME`, `NAME#N`, `NAME#N-M` or `NAME#N-`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instances {
    /// What a range's name starts with.
    pub prefix: String,
    /// Counted from 0. With none, each instance is a window of its own.
    pub numbers: Option<RangeInclusive<u64>>,
}

impl Instances {
    /// A `#` that no digit follows is part of the name.
    pub fn parse(text: &str) -> Result<Self, String> {
        let shown = quote(text);
        let is_choice = |(_, rest): &(_, &str)| rest.starts_with(|c: char| c.is_ascii_digit());
        let Some((prefix, choice)) = text.rsplit_once('#').filter(is_choice) else {
            return Ok(Self { prefix: text.into(), numbers: None });
        };
        let (first, last) = choice.split_once('-').unwrap_or((choice, choice));
        let last = if last.is_empty() { Ok(u64::MAX) } else { last.parse() };
        match (first.parse(), last) {
            (Ok(first), Ok(last)) if first <= last => {
                Ok(Self { prefix: prefix.into(), numbers: Some(first..=last) })
            }
            (Ok(_), Ok(_)) => {
                Err(format!("{shown} ends before it begins; put the lower number first"))
            }
            _ => {
                Err(format!("{shown} names no instances; write NAME, NAME#3, NAME#3-5 or NAME#3-"))
            }
        }
    }
}

pub(crate) fn check(texts: &[String]) -> Result<(), String> {
    texts.iter().try_for_each(|text| Instances::parse(text).map(drop))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_read_and_a_slip_is_refused() {
        let read = |text| Instances::parse(text).map(|it| (it.prefix, it.numbers));
        assert_eq!(read("step"), Ok(("step".into(), None)));
        assert_eq!(read("C#sharp"), Ok(("C#sharp".into(), None)));
        assert_eq!(read("a#1#3"), Ok(("a#1".into(), Some(3..=3))));
        assert_eq!(read("step#3-5"), Ok(("step".into(), Some(3..=5))));
        assert_eq!(read("step#3-"), Ok(("step".into(), Some(3..=u64::MAX))));
        for slip in ["step#5-3", "step#3..5", "step#3-x", "step#99999999999999999999"] {
            assert!(read(slip).is_err(), "{slip}");
        }
    }
}
