//! Finds the file and the offset behind the address of a function.
//!
//! It reads `/proc` and not the loader's list, whose lock a hook cannot safely take. That also
//! gives each file's real path. It is done once for each mapping, and again after a `dlclose`.

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::{iter, slice};

use roctap_plugin_common::maps::{self, Line, MappedFile};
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

fn read_mapping(address: usize, unloads: u64) -> Option<Mapping> {
    let mut first_pages = (Vec::new(), 0..0);
    for text in BufReader::new(maps::open().ok()?).split(b'\n') {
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
    let file = MappedFile::new(shown, header);
    let mut known = all().filter_map(|mapping| mapping.module);
    known.find(|known| **known == file.module()).or_else(|| file.keep())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::ffi::OsStrExt;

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
        assert!(module.build_id.len() >= 8 && maps::build_id(&file) == Some(module.build_id));

        note_unload();
        assert!(std::ptr::eq(locate(address).unwrap().0, module));
        assert!(locate(std::ptr::from_ref(&file).addr()).is_none());
    }
}
