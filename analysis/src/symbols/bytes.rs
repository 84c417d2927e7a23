//! Reads parts of a file only when they are looked at, since a library may run to gigabytes.
//!
//! What was read stays in memory. A page that cannot be read gives errors.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;
use std::io::Read;
use std::rc::Rc;

use gimli::{Error, LittleEndian, Reader, ReaderOffsetId};

use super::source::Source;

const PAGE_SHIFT: u32 = 15;

/// The most that a compressed section may expand to.
pub(super) const MAX_EXPANDED_BYTES: usize = 1 << 32;
/// Nor may it expand by more than this factor, unless it stays small.
const MAX_EXPANSION: u64 = 250;
const SMALL_BYTES: u64 = 8 << 20;

/// What so many compressed bytes may expand to.
pub(super) fn most_expanded(stored: u64) -> u64 {
    stored.saturating_mul(MAX_EXPANSION).clamp(SMALL_BYTES, MAX_EXPANDED_BYTES as u64)
}

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Zlib,
    Zstd,
}

/// A range of a section's contents.
#[derive(Clone)]
pub(super) struct Bytes {
    section: Rc<Section>,
    start: usize,
    end: usize,
}

struct Section {
    source: Source,
    offset: u64,
    length: usize,
    /// With its length in the file. Such a section is one page.
    compressed: Option<(Compression, usize)>,
    page_shift: u32,
    /// One that could not be read is empty.
    pages: Box<[OnceCell<Box<[u8]>>]>,
}

impl Section {
    #[cold]
    fn load(&self, page: usize) -> Option<Vec<u8>> {
        let Some((compression, stored)) = self.compressed else {
            let start = page << self.page_shift;
            let length = (self.length - start).min(1 << self.page_shift);
            return self.source.read(self.offset + start as u64, length);
        };
        let (stored, mut bytes) = (self.source.read(self.offset, stored)?, Vec::new());
        let mut rest = &stored[..];
        // A linker that compresses in parallel writes several frames.
        while bytes.len() < self.length && !rest.is_empty() {
            let decoder: Box<dyn Read> = match compression {
                Compression::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(&mut rest)),
                Compression::Zstd => {
                    Box::new(ruzstd::decoding::StreamingDecoder::new(&mut rest).ok()?)
                }
            };
            let wanted = (self.length - bytes.len()) as u64;
            decoder.take(wanted).read_to_end(&mut bytes).ok().filter(|&read| read > 0)?;
        }
        Some(bytes)
    }
}

impl Bytes {
    /// The `stored` bytes at `offset`, which `expanded` may say are compressed, and from what size.
    pub fn new(
        source: &Source,
        offset: u64,
        stored: u64,
        expanded: Option<(Compression, u64)>,
    ) -> Option<Self> {
        offset.checked_add(stored).filter(|&end| end <= source.length())?;
        let (length, page_shift) = match expanded {
            Some((_, length)) if length > most_expanded(stored) => return None,
            Some((_, length)) => (length as usize, MAX_EXPANDED_BYTES.ilog2()),
            None => (stored as usize, PAGE_SHIFT),
        };
        let pages = vec![OnceCell::new(); length.div_ceil(1 << page_shift)].into();
        let compressed = expanded.map(|(compression, _)| (compression, stored as usize));
        let section =
            Section { source: source.clone(), offset, length, compressed, page_shift, pages };
        Some(Self { section: section.into(), start: 0, end: length })
    }

    /// All of it, if it can be read.
    pub fn to_vec(&self) -> Option<Vec<u8>> {
        let Section { source, offset, compressed, .. } = &*self.section;
        match compressed {
            None => source.read(offset + self.start as u64, self.len()),
            Some(_) => self.to_slice().ok().map(Cow::into_owned),
        }
    }

    /// The text from `offset` to the next zero byte.
    pub fn text_at(&self, offset: usize) -> Option<String> {
        let mut rest = self.clone();
        rest.skip(offset).ok()?;
        Some(rest.read_null_terminated_slice().ok()?.to_string_lossy().ok()?.into())
    }

    /// From `at`, which is before the end, to the end of its page or of this range.
    #[inline]
    fn run(&self, at: usize) -> gimli::Result<&[u8]> {
        let section = &*self.section;
        let (index, within) = (at >> section.page_shift, at & ((1 << section.page_shift) - 1));
        let page =
            section.pages[index].get_or_init(|| section.load(index).unwrap_or_default().into());
        match page.get(within..) {
            Some(run @ [_, ..]) => Ok(&run[..run.len().min(self.end - at)]),
            _ => Err(self.ended()),
        }
    }

    #[inline]
    fn require(&self, length: usize) -> gimli::Result<()> {
        if length <= self.len() { Ok(()) } else { Err(self.ended()) }
    }

    fn ended(&self) -> Error {
        Error::UnexpectedEof(self.offset_id())
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Self::new(&Source::Memory(Rc::default()), 0, 0, None).expect("nothing fits anywhere")
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        (self.start..self.end).fmt(f)
    }
}

impl Reader for Bytes {
    type Endian = LittleEndian;
    type Offset = usize;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    #[inline]
    fn len(&self) -> usize {
        self.end - self.start
    }

    fn empty(&mut self) {
        self.start = self.end;
    }

    fn truncate(&mut self, length: usize) -> gimli::Result<()> {
        self.require(length).map(|()| self.end = self.start + length)
    }

    fn offset_from(&self, base: &Self) -> usize {
        self.start.wrapping_sub(base.start)
    }

    /// Only the texts of errors use these ids, and none is shown.
    fn offset_id(&self) -> ReaderOffsetId {
        ReaderOffsetId(self.start as u64)
    }

    fn lookup_offset_id(&self, _: ReaderOffsetId) -> Option<usize> {
        None
    }

    fn find(&self, byte: u8) -> gimli::Result<usize> {
        let mut at = self.start;
        while at < self.end {
            let run = self.run(at)?;
            if let Some(found) = run.iter().position(|&other| other == byte) {
                return Ok(at + found - self.start);
            }
            at += run.len();
        }
        Err(self.ended())
    }

    #[inline]
    fn skip(&mut self, length: usize) -> gimli::Result<()> {
        self.require(length).map(|()| self.start += length)
    }

    fn split(&mut self, length: usize) -> gimli::Result<Self> {
        let start = self.start;
        self.skip(length)?;
        Ok(Self { section: self.section.clone(), start, end: self.start })
    }

    fn to_slice(&self) -> gimli::Result<Cow<'_, [u8]>> {
        let mut bytes = Vec::new();
        while bytes.len() < self.len() {
            bytes.extend_from_slice(self.run(self.start + bytes.len())?);
        }
        Ok(bytes.into())
    }

    fn to_string(&self) -> gimli::Result<Cow<'_, str>> {
        String::from_utf8(self.to_slice()?.into()).map(Cow::Owned).map_err(|_| Error::BadUtf8)
    }

    fn to_string_lossy(&self) -> gimli::Result<Cow<'_, str>> {
        Ok(String::from_utf8_lossy(&self.to_slice()?).into_owned().into())
    }

    #[inline]
    fn read_slice(&mut self, mut buffer: &mut [u8]) -> gimli::Result<()> {
        self.require(buffer.len())?;
        while !buffer.is_empty() {
            let run = self.run(self.start)?;
            let (now, later) = buffer.split_at_mut(run.len().min(buffer.len()));
            now.copy_from_slice(&run[..now.len()]);
            self.start += now.len();
            buffer = later;
        }
        Ok(())
    }

    #[inline]
    fn read_u8(&mut self) -> gimli::Result<u8> {
        self.require(1)?;
        let byte = self.run(self.start)?[0];
        self.start += 1;
        Ok(byte)
    }
}
