//! The tables of a loaded object, which are never read past the end of their segment.
//!
//! The loader accepts a library whose hash table or names are damaged, as long as it has no cause to
//! follow them. We look for other names than it does, so we can trust none of their numbers.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr;

/// The bytes from the start of a table to the end of its segment. It is not a slice, since the rest
/// of the segment may be the program's variables.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    start: usize,
    bytes: usize,
    object: PhantomData<&'a ()>,
}

/// # Safety
/// Any bytes are a value of the type.
pub(super) unsafe trait Plain: Copy {}
// SAFETY: each of these is made only of integers.
unsafe impl Plain for u8 {}
// SAFETY: as above.
unsafe impl Plain for u16 {}
// SAFETY: as above.
unsafe impl Plain for u32 {}
// SAFETY: as above.
unsafe impl<const N: usize> Plain for [u64; N] {}
// SAFETY: as above.
unsafe impl Plain for libc::Elf64_Sym {}

impl<'a> Table<'a> {
    /// # Safety
    /// The bytes can be read for as long as `'a` lasts.
    pub unsafe fn new(start: usize, bytes: usize) -> Self {
        Self { start, bytes, object: PhantomData }
    }

    /// The most elements that it can have.
    pub fn count<T>(self) -> usize {
        self.bytes / size_of::<T>()
    }

    pub fn get<T: Plain>(self, index: usize) -> Option<T> {
        let address = (index < self.count::<T>()).then(|| self.start + index * size_of::<T>())?;
        // SAFETY: the element is inside the bytes, and they are a value of its type.
        Some(unsafe { ptr::with_exposed_provenance::<T>(address).read_unaligned() })
    }

    pub fn iter<T: Plain>(self) -> impl Iterator<Item = T> {
        (0..).map_while(move |index| self.get(index))
    }

    pub fn has_at(self, offset: usize, text: &[u8]) -> bool {
        text.iter().zip(0..).all(|(&byte, at)| self.get(offset.saturating_add(at)) == Some(byte))
    }

    pub fn text_at(self, offset: usize) -> Option<&'a CStr> {
        (offset..self.bytes).find(|&at| self.get(at) == Some(0u8))?;
        // SAFETY: the text ends inside the bytes.
        Some(unsafe { CStr::from_ptr(ptr::with_exposed_provenance(self.start + offset)) })
    }

    /// The index of the first symbol that a `DT_GNU_HASH` table lists, unless it lists none.
    pub fn first_hashed(self) -> Option<usize> {
        let (bucket_count, buckets) = (self.word(0)?, 4 + 2 * self.word(2)?);
        // GNU ld then says 1, however many imports there are.
        (buckets..buckets + bucket_count).map_while(|at| self.word(at)).find(|&it| it != 0)?;
        self.word(1)
    }

    /// The first answer of `ask` for the symbols that a `DT_GNU_HASH` table lists under `name`.
    pub fn search_gnu<R>(self, name: &[u8], ask: impl Fn(usize) -> Option<R>) -> Option<R> {
        let hash =
            name.iter().fold(5381u32, |sum, &byte| sum.wrapping_mul(33).wrapping_add(byte.into()));
        let hash = hash as usize;
        let (bucket_count, first_hashed) = (self.word(0)?, self.word(1)?);
        let buckets = 4 + 2 * self.word(2)?;
        let mut index = self.word(buckets + hash.checked_rem(bucket_count)?)?;
        while index != 0 {
            let link = self.word(buckets + bucket_count + index.checked_sub(first_hashed)?)?;
            if let Some(found) = (link | 1 == hash | 1).then(|| ask(index)).flatten() {
                return Some(found);
            }
            index = if link & 1 == 0 { index + 1 } else { 0 };
        }
        None
    }

    /// The same for a `DT_HASH` table, whose chains may run in a circle.
    pub fn search_sysv<R>(self, name: &[u8], ask: impl Fn(usize) -> Option<R>) -> Option<R> {
        let hash = name.iter().fold(0u32, |sum, &byte| {
            let sum = (sum << 4).wrapping_add(byte.into());
            (sum ^ (sum >> 24 & 0xf0)) & 0x0fff_ffff
        });
        let (bucket_count, symbols) = (self.word(0)?, self.word(1)?.min(self.bytes / 4));
        let first = self.word(2 + (hash as usize).checked_rem(bucket_count)?);
        let chain = std::iter::successors(first, |index| self.word(2 + bucket_count + index));
        chain.take(symbols).take_while(|&index| index != 0).find_map(ask)
    }

    fn word(self, index: usize) -> Option<usize> {
        self.get::<u32>(index).map(|word| word as usize)
    }
}
