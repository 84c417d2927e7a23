//! Reads the kernel's list of this process's mappings, and describes the files in it.
//!
//! Nothing here takes the loader's lock. [`Line::parse`] and [`build_id`] do not allocate either.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use libc::{Elf64_Ehdr, Elf64_Phdr};
use roctap_recording::tree::Module;
use roctap_support::arena;

/// Opens the list.
pub fn open() -> io::Result<File> {
    // The process's own list is empty once its first thread has ended.
    File::open("/proc/thread-self/maps").or_else(|_| File::open("/proc/self/maps"))
}

/// A line of the list.
#[derive(Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Line<'a> {
    pub addresses: Range<usize>,
    pub is_readable: bool,
    pub is_executable: bool,
    /// Where the mapping starts in its file.
    pub offset: u64,
    /// In decimal digits.
    pub inode: &'a [u8],
    /// As the kernel shows it. That of a file starts with a slash.
    pub path: &'a [u8],
}

impl<'a> Line<'a> {
    /// Reads a line that has lost its newline.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let (range, access, offset, _, inode) = (text()?, text()?, text()?, text()?, text()?);
        let (start, end) = range.split_once('-')?;
        let hex = |digits| usize::from_str_radix(digits, 16).ok();
        Some(Self {
            addresses: hex(start)?..hex(end)?,
            is_readable: access.starts_with('r'),
            is_executable: access.contains('x'),
            offset: hex(offset)? as u64,
            inode: inode.as_bytes(),
            path: fields.next().unwrap_or_default().trim_ascii_start(),
        })
    }
}

/// What tells a mapped file from another, and from a later one at its path.
pub struct MappedFile<'a> {
    path: Vec<u8>,
    metadata: Option<fs::Metadata>,
    build_id: &'a [u8],
}

impl<'a> MappedFile<'a> {
    /// `shown` is a [`Line::path`], and `header` is the start of that file, or empty.
    pub fn new(shown: &[u8], header: &'a [u8]) -> Self {
        let kept = shown.strip_suffix(b" (deleted)");
        let mut path = kept.unwrap_or(shown).to_vec();
        while let Some(at) = path.windows(4).position(|four| four == br"\012") {
            path.splice(at..at + 4, *b"\n");
        }
        let metadata = fs::metadata(OsStr::from_bytes(&path)).ok().filter(|_| kept.is_none());
        Self { path, metadata, build_id: build_id(header).unwrap_or_default() }
    }

    /// Its record, with the id left at zero.
    pub fn module(&self) -> Module<'_> {
        let changed = |file: &fs::Metadata| {
            let seconds = file.mtime() as u64;
            seconds.wrapping_mul(1_000_000_000).wrapping_add(file.mtime_nsec() as u64)
        };
        Module {
            id: 0,
            file_bytes: self.metadata.as_ref().map_or(0, fs::Metadata::len),
            modified_ns: self.metadata.as_ref().map_or(0, changed),
            build_id: self.build_id,
            path: &self.path,
        }
    }

    /// A copy of [`Self::module`] in the arena, which is never freed.
    pub fn keep(&self) -> Option<&'static Module<'static>> {
        let Module { id, file_bytes, modified_ns, build_id, path } = self.module();
        let (build_id, path) = (arena::keep_text(build_id)?, arena::keep_text(path)?);
        Some(arena::keep(Module { id, file_bytes, modified_ns, build_id, path })?)
    }
}

/// # Safety
/// Any bytes are a valid `T`.
unsafe fn read<T>(bytes: &[u8], at: usize) -> Option<T> {
    // SAFETY: that many bytes are there, and the caller vouches for the type.
    Some(unsafe { bytes.get(at..)?.get(..size_of::<T>())?.as_ptr().cast::<T>().read_unaligned() })
}

/// The program headers in the start of a file. There are none if it is not ELF.
pub fn segments(file: &[u8]) -> impl Iterator<Item = Elf64_Phdr> {
    // SAFETY: here and below, the types hold only integers.
    let header = unsafe { read::<Elf64_Ehdr>(file, 0) }.filter(|_| file.starts_with(b"\x7fELF"));
    let (first, count) = header.map_or((0, 0), |it| (it.e_phoff as usize, it.e_phnum.into()));
    // SAFETY: as above.
    (0..count).filter_map(move |index| unsafe {
        read(file, first.checked_add(index * size_of::<Elf64_Phdr>())?)
    })
}

/// Looks in the start of an ELF file, where linkers put the note.
pub fn build_id(file: &[u8]) -> Option<&[u8]> {
    const GNU_BUILD_ID: u32 = 3;
    segments(file).filter(|segment| segment.p_type == libc::PT_NOTE).find_map(|segment| {
        let mut notes = file.get(segment.p_offset as usize..)?.get(..segment.p_filesz as usize)?;
        let aligned = |at: usize| at.next_multiple_of(if segment.p_align == 8 { 8 } else { 4 });
        loop {
            // SAFETY: they are integers.
            let [name_bytes, bytes, kind] = unsafe { read::<[u32; 3]>(notes, 0) }?;
            let start = aligned(12 + name_bytes as usize);
            if kind == GNU_BUILD_ID && notes.get(12..start)?.starts_with(b"GNU\0") {
                return notes.get(start..start + bytes as usize);
            }
            notes = notes.get(aligned(start + bytes as usize)..)?;
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_gives_its_access_and_the_real_path() {
        let line =
            Line::parse(br"1000-3000 r-xp 0000a000 08:01 77     /a b\012c (deleted)").unwrap();
        assert_eq!((line.addresses, line.offset, line.inode), (0x1000..0x3000, 0xa000, &b"77"[..]));
        assert!(line.is_readable && line.is_executable);
        assert_eq!(MappedFile::new(line.path, &[]).keep().unwrap().path, b"/a b\nc");
        let guard = Line::parse(b"1000-2000 ---p 00000000 00:00 0 ").unwrap();
        assert!(!guard.is_readable && !guard.is_executable && guard.path.is_empty());
    }
}
