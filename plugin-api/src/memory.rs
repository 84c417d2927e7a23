//! The program's pointers, as values that are safe to keep and to read through.
//!
//! A program may pass any pointer at all, so the kernel does the reading, and a bad address is an
//! error and no fault. A read costs a system call. Device memory is usually not readable.

use std::cell::Cell;
use std::ffi::CStr;
use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;

use crate::runtime::sys;

/// A type of which any bytes are a valid value: numbers, pointers, and arrays and structs of those.
pub trait Plain: Copy + Sealed + 'static {}

/// Out of other crates' reach, as reading relies on the promise of [`Plain`].
pub trait Sealed {}

macro_rules! plain {
    ($($ty:ty),*) => {$(
        impl $crate::memory::Sealed for $ty {}
        impl $crate::Plain for $ty {}
    )*};
}
pub(crate) use plain;

plain!((), u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64, Address, Text);
impl<T: Plain> Sealed for Ptr<T> {}
impl<T: Plain> Plain for Ptr<T> {}
impl<T: Plain, const N: usize> Sealed for [T; N] {}
impl<T: Plain, const N: usize> Plain for [T; N] {}

/// A handle, or a pointer to something whose layout this crate does not know. Shows in hex.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub usize);

impl Address {
    /// Whether it is zero.
    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    /// The same address, as that of a `T`.
    pub fn cast<T: Plain>(self) -> Ptr<T> {
        Ptr(self, PhantomData)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:#x}", self.0)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// A pointer to a `T`, or to the first of several. An out-parameter has its value at the exit of a
/// call that succeeded.
///
/// ```
/// use roctap_plugin_api::{Address, Ptr};
///
/// let devices = 2;
/// assert_eq!(Ptr::from(&devices).read(), Some(2));
/// assert_eq!(Address(0xbad).cast::<i32>().read(), None);
/// ```
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ptr<T>(Address, PhantomData<fn() -> T>);

impl<T: Plain> Ptr<T> {
    /// Where it points.
    pub fn address(self) -> Address {
        self.0
    }

    /// What is there now, or `None` if that is not readable memory.
    pub fn read(self) -> Option<T> {
        self.read_at(0)
    }

    /// Like [`read`](Self::read), for an element of an array.
    pub fn read_at(self, index: usize) -> Option<T> {
        let address = self.0.0.checked_add(index.checked_mul(size_of::<T>())?)?;
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the destination has that many bytes, and any bytes are a valid `T`.
        unsafe {
            sys::read_memory(address, value.as_mut_ptr().cast(), size_of::<T>())
                .then(|| value.assume_init())
        }
    }
}

impl<T> Default for Ptr<T> {
    fn default() -> Self {
        Self(Address(0), PhantomData)
    }
}

impl<T> fmt::Debug for Ptr<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl<T: Plain> From<&T> for Ptr<T> {
    fn from(value: &T) -> Self {
        Address(ptr::from_ref(value).expose_provenance()).cast()
    }
}

/// For a test's out-parameter that changes between the entry and the exit.
impl<T: Plain> From<&Cell<T>> for Ptr<T> {
    fn from(cell: &Cell<T>) -> Self {
        Address(cell.as_ptr().expose_provenance()).cast()
    }
}

/// A pointer to a C string.
///
/// ```
/// use roctap_plugin_api::Text;
///
/// assert_eq!(Text::from(c"step 1").read().unwrap(), "step 1");
/// assert_eq!(Text::default().read(), None);
/// ```
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Text(pub Address);

impl Text {
    /// A copy of the string, with invalid UTF-8 replaced and cut off after 1 MiB. `None` if
    /// readable memory ends before the string does.
    pub fn read(self) -> Option<String> {
        const MAX_BYTES: usize = 1 << 20;
        // Aligned pieces, so that none reaches into a page that the string is not in.
        const PIECE: usize = 512;
        let (mut bytes, mut start) = (Vec::new(), self.0.0 % PIECE);
        let pieces = Address(self.0.0 - start).cast::<[u8; PIECE]>();
        for index in 0.. {
            let piece = &pieces.read_at(index)?[std::mem::take(&mut start)..];
            let end = piece.iter().position(|&byte| byte == 0);
            bytes.extend(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() || bytes.len() >= MAX_BYTES {
                break;
            }
        }
        bytes.truncate(MAX_BYTES);
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

impl From<&CStr> for Text {
    fn from(text: &CStr) -> Self {
        Self(Address(text.as_ptr().expose_provenance()))
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::CString;

    use super::*;

    #[test]
    fn text_of_any_length_and_alignment_reads_back() {
        let whole = CString::new(Vec::from_iter((0..1300).map(|i| b'a' + (i % 26) as u8))).unwrap();
        for start in 0..=1300 {
            let tail = &whole.as_c_str()[start..];
            assert_eq!(Text::from(tail).read().as_deref(), tail.to_str().ok());
        }
    }

    #[test]
    fn odd_text_is_mended_and_endless_text_is_cut() {
        assert_eq!(Text::from(c"a\xffb").read().unwrap(), "a\u{fffd}b");
        let long = CString::new(vec![b'x'; 3 << 20]).unwrap();
        assert_eq!(Text::from(&*long).read().unwrap().len(), 1 << 20);
    }

    #[test]
    fn no_address_or_index_faults() {
        for address in [0, 1, 4095, 1 << 63, usize::MAX - 3, usize::MAX].map(Address) {
            assert_eq!((address.cast::<u64>().read(), Text(address).read()), (None, None));
        }
        let array = [5u64, 6, 7];
        let first = Ptr::from(&array).address().cast::<u64>();
        assert_eq!([2, 1 << 61, usize::MAX].map(|i| first.read_at(i)), [Some(7), None, None]);
    }
}
