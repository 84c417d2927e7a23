//! Finds the file and the offset behind the address of a function.
//!
//! It reads `/proc` and not the loader's list, whose lock a hook cannot safely take. That also
//! gives each file's real path. It is done once for each mapping, and again after a `dlclose`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::{iter, slice};

use libc::{Elf64_Ehdr, Elf64_Phdr};
use roctap_recording::tree::Module;
use roctap_support::arena;

struct Mapping {
    addresses: Range<usize>,
    offset: u64,
    /// Code made at run time has none.
    module: Option<&'static Module<'static>>,
    /// What [`unloads`] gave when it was read.
    unloads: u64,
    earlier: Option<&'static Mapping>,
}

static LATEST: AtomicPtr<Mapping> = AtomicPtr::new(std::ptr::null_mut());
static UNLOADS: AtomicU64 = AtomicU64::new(0);

/// Whether `address` is in this library's code.
pub fn is_own(address: usize) -> bool {
    unsafe extern "C" {
        /// The linker puts this before the code, and the data after it.
        static __ehdr_start: u8;
    }
    ((&raw const __ehdr_start).addr()..(&raw const UNLOADS).addr()).contains(&address)
}

/// Notes that any address may now stand for another function.
pub fn note_unload() {
    UNLOADS.fetch_add(1, Release);
}

pub fn unloads() -> u64 {
    UNLOADS.load(Acquire)
}

/// The file that holds `address`, with its id left at zero, and the offset in it.
pub fn locate(address: usize) -> Option<(&'static Module<'static>, u64)> {
    let unloads = unloads();
    let mut current = all().take_while(|mapping| mapping.unloads >= unloads);
    let known = current.find(|mapping| mapping.addresses.contains(&address));
    let mapping = known.or_else(|| publish(read_mapping(address, unloads)?))?;
    Some((mapping.module?, mapping.offset + (address - mapping.addresses.start) as u64))
}

fn all() -> impl Iterator<Item = &'static Mapping> {
    // SAFETY: the pointer is null or in the arena, and an entry does not change once published.
    iter::successors(unsafe { LATEST.load(Acquire).as_ref() }, |mapping| mapping.earlier)
}

fn publish(mapping: Mapping) -> Option<&'static Mapping> {
    let new = std::ptr::from_mut(arena::keep(mapping)?);
    // SAFETY: the entry is not shared until the update succeeds, and entries are never freed.
    unsafe {
        let _ = LATEST.fetch_update(Release, Acquire, |latest| {
            (*new).earlier = latest.as_ref();
            Some(new)
        });
        Some(&*new)
    }
}

/// A line of `/proc/PID/maps`.
struct Line<'a> {
    addresses: Range<usize>,
    is_readable: bool,
    offset: u64,
    inode: &'a [u8],
    path: &'a [u8],
}

impl<'a> Line<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let (range, access, offset, _, inode) = (text()?, text()?, text()?, text()?, text()?);
        let (start, end) = range.split_once('-')?;
        let hex = |digits| usize::from_str_radix(digits, 16).ok();
        Some(Self {
            addresses: hex(start)?..hex(end)?,
            is_readable: access.starts_with('r'),
            offset: hex(offset)? as u64,
            inode: inode.as_bytes(),
            path: fields.next().unwrap_or_default().trim_ascii_start(),
        })
    }
}

fn read_mapping(address: usize, unloads: u64) -> Option<Mapping> {
    // The process's own list is empty once its first thread has ended.
    let maps = File::open("/proc/thread-self/maps").or_else(|_| File::open("/proc/self/maps"));
    let mut first_pages = (Vec::new(), 0..0);
    for text in BufReader::new(maps.ok()?).split(b'\n') {
        let text = text.ok()?;
        let line = Line::parse(&text)?;
        if line.offset == 0 && line.is_readable && line.path.starts_with(b"/") {
            first_pages = (line.inode.into(), line.addresses.clone());
        }
        if line.addresses.contains(&address) {
            let (inode, pages) = first_pages;
            let header = match inode == line.inode {
                // SAFETY: they are readable pages of a file whose code this thread is running.
                true => unsafe { slice::from_raw_parts(pages.start as *const u8, pages.len()) },
                false => &[],
            };
            let module = line.path.starts_with(b"/").then(|| describe(line.path, header)).flatten();
            let Line { addresses, offset, .. } = line;
            return Some(Mapping { addresses, offset, module, unloads, earlier: None });
        }
    }
    None
}

/// A file that is loaded again gets the description that it had.
fn describe(shown: &[u8], header: &[u8]) -> Option<&'static Module<'static>> {
    let kept = shown.strip_suffix(b" (deleted)");
    let mut path = kept.unwrap_or(shown).to_vec();
    while let Some(at) = path.windows(4).position(|four| four == br"\012") {
        path.splice(at..at + 4, *b"\n");
    }
    let file = fs::metadata(OsStr::from_bytes(&path)).ok().filter(|_| kept.is_none());
    let changed = |file: &fs::Metadata| {
        (file.mtime() as u64).wrapping_mul(1_000_000_000).wrapping_add(file.mtime_nsec() as u64)
    };
    let module = Module {
        id: 0,
        file_bytes: file.as_ref().map_or(0, fs::Metadata::len),
        modified_ns: file.as_ref().map_or(0, changed),
        build_id: build_id(header).unwrap_or_default(),
        path: &path,
    };
    all().filter_map(|mapping| mapping.module).find(|known| **known == module).or_else(|| {
        let (build_id, path) = (arena::keep_text(module.build_id)?, arena::keep_text(&path)?);
        let Module { id, file_bytes, modified_ns, .. } = module;
        Some(&*arena::keep(Module { id, file_bytes, modified_ns, build_id, path })?)
    })
}

/// Looks in the start of an ELF file, where linkers put the note.
fn build_id(file: &[u8]) -> Option<&[u8]> {
    const GNU_BUILD_ID: u32 = 3;
    /// # Safety
    /// Any bytes are a valid `T`.
    unsafe fn read<T>(bytes: &[u8], at: usize) -> Option<T> {
        // SAFETY: that many bytes are there, and the caller vouches for the type.
        Some(unsafe {
            bytes.get(at..)?.get(..size_of::<T>())?.as_ptr().cast::<T>().read_unaligned()
        })
    }
    // SAFETY: here and below, the types hold only integers.
    let header: Elf64_Ehdr = unsafe { read(file, 0) }.filter(|_| file.starts_with(b"\x7fELF"))?;
    let segment_at = |index| (header.e_phoff as usize).checked_add(index * size_of::<Elf64_Phdr>());
    let segments = (0..header.e_phnum.into())
        // SAFETY: as above.
        .filter_map(|index| unsafe { read::<Elf64_Phdr>(file, segment_at(index)?) });
    segments.filter(|segment| segment.p_type == libc::PT_NOTE).find_map(|segment| {
        let mut notes = file.get(segment.p_offset as usize..)?.get(..segment.p_filesz as usize)?;
        let aligned = |at: usize| at.next_multiple_of(if segment.p_align == 8 { 8 } else { 4 });
        loop {
            // SAFETY: as above.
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
    fn an_address_leads_to_its_bytes_in_the_file_even_after_an_unload() {
        let address = locate as *const () as usize;
        let (module, offset) = locate(address).unwrap();
        let path = std::env::current_exe().unwrap();
        assert_eq!(module.path, path.as_os_str().as_bytes());
        let file = fs::read(path).unwrap();
        // SAFETY: the function's code is mapped, and longer than this.
        let code = unsafe { slice::from_raw_parts(address as *const u8, 16) };
        assert_eq!((&file[offset as usize..][..16], module.file_bytes), (code, file.len() as u64));
        assert!(module.build_id.len() >= 8 && build_id(&file) == Some(module.build_id));

        note_unload();
        assert!(std::ptr::eq(locate(address).unwrap().0, module));
        assert!(locate(std::ptr::from_ref(&file).addr()).is_none());
    }
}
