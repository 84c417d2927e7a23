//! The executable mappings of ELF files, as the kernel lists them.
//!
//! The list is read again when an address is in none that is known. A region is never forgotten, but
//! it is only used while its file's first bytes are still where they were, so a library may be closed
//! and another opened in its place.

use std::hash::{DefaultHasher, Hasher};
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

use libc::Elf64_Phdr;
use roctap_recording::samples::{CodeFrame, VDSO_PATH};
use roctap_recording::tree::Module;
use roctap_support::{arena, clock};

use super::cfi::{self, Found};
use super::memory::{Lasting, PAGE, array, copy};
use crate::maps::{self, Line, MappedFile};

/// Code in any further region is recorded by its address alone.
pub const MAX_REGIONS: usize = 1 << 14;

pub(super) struct Region {
    addresses: Range<u64>,
    offset: u64,
    /// Its id is one more than the index of its first region.
    module: Module<'static>,
    /// The address of its `.eh_frame_hdr`.
    table: Option<u64>,
    /// The segment that holds the table, if the region is permanent.
    lasting: Lasting,
    header: u64,
    fingerprint: u64,
    is_permanent: bool,
    /// Twice the generation in which it was last looked for, plus one if it was there.
    checked: AtomicU64,
}

static REGIONS: [AtomicPtr<Region>; MAX_REGIONS] = [const { AtomicPtr::new(ptr::null_mut()) }; _];
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// All known code is between these.
static LOWEST: AtomicU64 = AtomicU64::new(u64::MAX);
static HIGHEST: AtomicU64 = AtomicU64::new(0);

static GENERATION: AtomicU64 = AtomicU64::new(1);
static HEARS_UNLOADS: AtomicBool = AtomicBool::new(false);

/// Reads the list for the first time. Unless every `dlclose` is passed to [`doubt`], each walk has to
/// check the libraries that it meets.
pub fn prepare(hears_unloads: bool) {
    HEARS_UNLOADS.store(hears_unloads, Relaxed);
    View::new().read_list();
    super::rule::prepare();
}

/// Notes that a library may have gone.
pub fn doubt() {
    GENERATION.fetch_add(1, Release);
}

/// The module that frames know by this id.
pub fn module(id: u32) -> Option<Module<'static>> {
    region(id.checked_sub(1)? as usize).map(|region| region.module)
}

/// Whether `address` is in code that is known, or once was.
pub(super) fn may_hold(address: u64) -> bool {
    (LOWEST.load(Relaxed)..HIGHEST.load(Relaxed)).contains(&address)
        && newest_first().any(|(_, region)| region.addresses.contains(&address))
}

#[inline(always)]
fn region(index: usize) -> Option<&'static Region> {
    // SAFETY: the pointer is null or in the arena.
    unsafe { REGIONS.get(index)?.load(Acquire).as_ref() }
}

fn newest_first() -> impl Iterator<Item = (u16, &'static Region)> {
    let indices = (0..COUNT.load(Acquire).min(MAX_REGIONS)).rev();
    indices.filter_map(|index| Some((index as u16, region(index)?)))
}

impl Region {
    #[inline(always)]
    pub fn frame(&self, address: u64) -> CodeFrame {
        let offset = address.wrapping_sub(self.addresses.start).wrapping_add(self.offset);
        CodeFrame { module: self.module.id, offset }
    }

    /// What its unwinding table says of an address.
    pub fn look_up(&self, address: u64) -> Option<Found> {
        cfi::find(&self.lasting, self.table?, address)
    }

    /// `header` is where the start of the line's file is mapped.
    fn describe(line: &Line, header: u64) -> Option<Self> {
        let mut page = [0; PAGE as usize];
        let bytes = &*copy(header, &mut page);
        let addresses = line.addresses.start as u64..line.addresses.end as u64;
        let code = maps::segments(bytes).find(|it| {
            let in_file = it.p_offset & !(PAGE - 1)..it.p_offset.saturating_add(it.p_filesz);
            it.p_type == libc::PT_LOAD
                && it.p_flags & libc::PF_X != 0
                && in_file.contains(&line.offset)
        })?;
        let file_start = addresses.start.wrapping_sub(line.offset);
        let bias = file_start.wrapping_add(code.p_offset).wrapping_sub(code.p_vaddr);
        let table = maps::segments(bytes).find(|it| it.p_type == libc::PT_GNU_EH_FRAME);
        let table = table.map(|segment| bias.wrapping_add(segment.p_vaddr));

        let file = MappedFile::new(line.path, bytes);
        let mut modules = newest_first().map(|(_, region)| region.module);
        let known = modules.find(|&known| Module { id: 0, ..known } == file.module());
        // SAFETY: takes no pointer.
        let entry = unsafe { libc::getauxval(libc::AT_ENTRY) };
        let lasting = [entry, libc::sched_getcpu as *const () as u64];
        let is_permanent =
            line.path == VDSO_PATH || lasting.iter().any(|it| addresses.contains(it));
        let is_readable =
            |it: &Elf64_Phdr| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_R != 0;
        let around_table = maps::segments(bytes).filter(is_readable).find_map(|segment| {
            let start = bias.wrapping_add(segment.p_vaddr);
            let place = start..start.checked_add(segment.p_filesz.min(segment.p_memsz))?;
            // The last byte is missing from a file that is cut short.
            let is_sure =
                is_permanent && place.contains(&table?) && array::<1>(place.end - 1).is_some();
            // SAFETY: the program, the C library and the vDSO are never unloaded.
            is_sure.then(|| unsafe { Lasting::new(place) })
        });
        Some(Self {
            is_permanent,
            lasting: around_table.unwrap_or_default(),
            addresses,
            offset: line.offset,
            module: known.or_else(|| file.keep().copied())?,
            table,
            header,
            fingerprint: fingerprint(header, table),
            checked: AtomicU64::new(0),
        })
    }

    fn publish(mut self) -> Option<()> {
        let index = COUNT.fetch_add(1, Release);
        let place = REGIONS.get(index)?;
        if self.module.id == 0 {
            self.module.id = index as u32 + 1;
        }
        LOWEST.fetch_min(self.addresses.start, Relaxed);
        HIGHEST.fetch_max(self.addresses.end, Relaxed);
        place.store(arena::keep(self)?, Release);
        Some(())
    }
}

/// The first bytes have the layout and the build id. A file's first page may be mapped more than
/// once, so the table is what shows that it has not moved.
fn fingerprint(header: u64, table: Option<u64>) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(copy(header, &mut [0; 1024]));
    hasher.write(&table.and_then(array::<64>).unwrap_or([0; 64]));
    hasher.finish()
}

/// The regions as one walk sees them.
pub(super) struct View {
    generation: Option<u64>,
    /// Those that this walk has found loaded, where it cannot rely on an earlier one.
    recent: [u16; 8],
}

impl View {
    pub fn new() -> Self {
        let generation = HEARS_UNLOADS.load(Relaxed).then(|| GENERATION.load(Acquire));
        Self { generation, recent: [u16::MAX; _] }
    }

    #[inline(always)]
    pub fn loaded(&mut self, index: u16) -> Option<&'static Region> {
        let region = region(index.into())?;
        let is_sure = region.is_permanent
            || self.generation.is_some_and(|it| region.checked.load(Relaxed) == 2 * it + 1);
        (is_sure || self.check(index, region)).then_some(region)
    }

    #[cold]
    fn check(&mut self, index: u16, region: &Region) -> bool {
        if self.recent.contains(&index) {
            return true;
        }
        let is_loaded = fingerprint(region.header, region.table) == region.fingerprint;
        match self.generation {
            Some(generation) => {
                region.checked.store(2 * generation + u64::from(is_loaded), Relaxed)
            }
            None if is_loaded => {
                self.recent.rotate_right(1);
                self.recent[0] = index;
            }
            None => {}
        }
        is_loaded
    }

    /// The region that holds `address`, and its index.
    pub fn find(&mut self, address: u64) -> Option<(u16, &'static Region)> {
        /// Code that was made at run time is in none, however often the list is read.
        static RESTS_UNTIL_NS: AtomicU64 = AtomicU64::new(0);
        const LEAST_REST_NS: u64 = 10_000_000;
        self.find_known(address).or_else(|| {
            let start_ns =
                Some(clock::now_ns()).filter(|&it| it >= RESTS_UNTIL_NS.load(Relaxed))?;
            self.read_list();
            let (found, end_ns) = (self.find_known(address), clock::now_ns());
            if found.is_none() {
                let rest_ns = (100 * (end_ns - start_ns)).clamp(LEAST_REST_NS, 100 * LEAST_REST_NS);
                RESTS_UNTIL_NS.store(end_ns + rest_ns, Relaxed);
            }
            found
        })
    }

    fn find_known(&mut self, address: u64) -> Option<(u16, &'static Region)> {
        newest_first()
            .find(|&(index, it)| it.addresses.contains(&address) && self.loaded(index).is_some())
    }

    fn read_list(&mut self) -> Option<()> {
        (arena::has_room() && COUNT.load(Relaxed) < MAX_REGIONS).then_some(())?;
        let mut list = BufReader::new(maps::open().ok()?);
        let (mut text, mut file, mut header) = (Vec::new(), Vec::new(), None);
        while list.read_until(b'\n', &mut text).ok()? > 0 {
            let line = Line::parse(text.strip_suffix(b"\n")?)?;
            let start = line.addresses.start as u64;
            if line.path.starts_with(b"/") || line.path == VDSO_PATH {
                if file != line.path {
                    line.path.clone_into(&mut file);
                    header = None;
                }
                header = header.or((line.offset == 0 && line.is_readable).then_some(start));
                if let Some(header) = header.filter(|_| line.is_executable)
                    && self.find_known(line.addresses.end as u64 - 1).is_none()
                {
                    Region::describe(&line, header).and_then(Region::publish);
                }
            }
            text.clear();
        }
        Some(())
    }
}
