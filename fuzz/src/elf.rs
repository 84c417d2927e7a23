//! The four readers of ELF files. Two are private to their programs, so their sources are included.

#[allow(dead_code)]
#[path = "../../cli/src/inspect/elf.rs"]
mod command;
#[path = "../../host/src/tools/elf.rs"]
mod host;

use std::ffi::CStr;
use std::hint::black_box;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, mem, ptr};

use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::FileHeader;
use roctap_analysis::symbols::{Module, Symbols};
use roctap_support::link_map::Object;
use tempfile::{NamedTempFile, tempdir};

use crate::PAGE_BYTES;
use crate::seeds::BUILD_ID;

/// The seeds define all but the last.
const NAMES: [&CStr; 4] = [c"rocprofiler_configure", c"roctap_plugin_info", c"step", c"absent"];

pub fn on_disk(input: &[u8]) -> u64 {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    scan_library(file.path())
}

/// The host's check before `dlopen`, and that of `roctap doctor`, which must not be the more lenient.
/// Each adds how many of the seeds' three names it finds.
pub fn scan_library(path: &Path) -> u64 {
    let (library, image) = (host::Library::check(path), command::Image::read(path));
    assert!(library.is_ok() || image.is_err());
    black_box(image.as_ref().map(|it| (it.exports().count(), it.requirements().count())).is_ok());
    let found = NAMES.map(|name| {
        let by_host = library.as_ref().is_ok_and(|it| it.defines(name));
        let by_command = image.as_ref().is_ok_and(|it| it.defines(name.to_str().unwrap()));
        u64::from(by_host) + u64::from(by_command)
    });
    found.iter().sum()
}

/// The lookups in a loaded object's own tables.
pub fn loaded(input: &[u8]) -> u64 {
    let look = |object: &Object| {
        black_box((object.span(), object.thread_local_bytes(), object.needs("libc.so")));
        black_box(object.plugin_name().map(CStr::to_owned));
        object.for_each_weak_import(
            |_| true,
            |name, word| {
                // SAFETY: the word is promised to be readable, which is what is tested.
                black_box((name.to_owned(), unsafe { word.read_unaligned() }));
            },
        );
        NAMES.iter().filter(|name| object.defines(name)).count() as u64
    };
    Loaded::new(input).map_or(0, |loaded| loaded.with(look))
}

/// Names and lines, from symbol tables, unwinding tables and DWARF.
pub fn symbols(input: &[u8]) -> u64 {
    let directory = tempdir().unwrap();
    let path = directory.path().join("library");
    fs::write(&path, input).unwrap();
    let metadata = fs::metadata(&path).unwrap();
    let modified_ns = (metadata.mtime() * 1_000_000_000 + metadata.mtime_nsec()) as u64;
    let (mut symbols, mut found) = (Symbols::new(Vec::new()), 0);
    for build_id in [BUILD_ID.into(), Vec::new()] {
        let module = Module { path: path.clone(), build_id, bytes: metadata.len(), modified_ns };
        // That is where the seeds have their code.
        for offset in (0x300..0x600).step_by(7) {
            found += u64::from(symbols.find(&module, offset).mangled.is_some());
            black_box((symbols.locate(&module, offset), symbols.import_called_at(&module, offset)));
        }
    }
    found
}

/// A library's segments as a loader would map them, with nothing readable around them. None of its
/// code can run.
struct Loaded {
    mapping: *mut u8,
    segments: Vec<libc::Elf64_Phdr>,
}

/// The segments lie in the middle one of three such parts.
const SPAN_BYTES: usize = 1 << 20;

impl Loaded {
    /// `None` if its segments are not in the file, or are too large.
    fn new(file: &[u8]) -> Option<Self> {
        let headers = FileHeader64::<LE>::parse(file).ok()?.program_headers(LE, file).ok()?;
        // SAFETY: both types are the same plain C struct.
        let segments = Vec::from_iter(headers.iter().map(|it| unsafe { mem::transmute_copy(it) }));
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the kernel chooses the address.
        let mapping = unsafe { libc::mmap(ptr::null_mut(), 3 * SPAN_BYTES, 0, flags, -1, 0) };
        assert_ne!(mapping, libc::MAP_FAILED);
        let new = Self { mapping: mapping.cast(), segments };
        for segment in new.segments.iter().filter(|it| it.p_type == libc::PT_LOAD) {
            let (start, bytes) = (segment.p_vaddr as usize, segment.p_memsz as usize);
            let stored = file.get(segment.p_offset as usize..)?.get(..segment.p_filesz as usize)?;
            (start.checked_add(bytes)? <= SPAN_BYTES && stored.len() <= bytes).then_some(())?;
            if segment.p_flags & libc::PF_R == 0 {
                continue;
            }
            let (before, access) = (start % PAGE_BYTES, libc::PROT_READ | libc::PROT_WRITE);
            // SAFETY: the segment is inside the mapping, and its pages are made writable first.
            unsafe {
                let at = new.mapping.add(SPAN_BYTES + start);
                assert_eq!(libc::mprotect(at.sub(before).cast(), before + bytes, access), 0);
                at.copy_from_nonoverlapping(stored.as_ptr(), stored.len());
            }
        }
        Some(new)
    }

    /// What `ask` says of it.
    fn with<R>(&self, ask: impl FnOnce(&Object) -> R) -> R {
        // SAFETY: zeros are a value of this C struct.
        let mut info: libc::dl_phdr_info = unsafe { mem::zeroed() };
        info.dlpi_addr = (self.mapping.expose_provenance() + SPAN_BYTES) as u64;
        (info.dlpi_phdr, info.dlpi_phnum) = (self.segments.as_ptr(), self.segments.len() as u16);
        // SAFETY: the segments are mapped as they are described until `self` is dropped.
        ask(&unsafe { Object::new(&info) })
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own.
        unsafe { libc::munmap(self.mapping.cast(), 3 * SPAN_BYTES) };
    }
}
