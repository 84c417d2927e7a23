//! One value of a row. Every integer is a signed 64-bit one, which all engines read alike.

use std::borrow::Cow;
use std::sync::Arc;

#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Flag(bool),
    Text(&'a str),
    /// The name and the module of each frame.
    Stack(&'a [(&'a str, Cow<'a, str>)]),
    Amounts(&'a [(Arc<str>, u64)]),
}

/// A row, from anything that converts to a [`Cell`].
macro_rules! row {
    ($($value:expr),* $(,)?) => { &[$($crate::parquet::cell::Cell::from($value)),*] };
}
pub(super) use row;

/// An id or a handle keeps its 64 bits, and so may be negative.
pub fn id(bits: u64) -> i64 {
    bits.cast_signed()
}

/// A count, a size or a time stops at the greatest value.
pub fn amount(value: u64) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

impl From<i64> for Cell<'_> {
    fn from(value: i64) -> Self {
        Self::Integer(value)
    }
}

impl From<u64> for Cell<'_> {
    fn from(value: u64) -> Self {
        Self::Integer(amount(value))
    }
}

impl From<u32> for Cell<'_> {
    fn from(value: u32) -> Self {
        Self::Integer(value.into())
    }
}

impl From<bool> for Cell<'_> {
    fn from(value: bool) -> Self {
        Self::Flag(value)
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(value: &'a str) -> Self {
        Self::Text(value)
    }
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, T::into)
    }
}
