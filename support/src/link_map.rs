//! Looks at the dynamic symbols of the loaded objects, in memory.
//!
//! This reads the hash tables that the loader itself uses, so a library of any size costs a few
//! loads. Unlike `dlopen` and `dlsym` it runs no constructor, leaves `dlerror` alone, and sees
//! objects that were opened `RTLD_LOCAL`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{ptr, slice};

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};

const DT_NEEDED: i64 = 1;
const DT_HASH: i64 = 4;
const DT_STRTAB: i64 = 5;
const DT_SYMTAB: i64 = 6;
const DT_RELA: i64 = 7;
const DT_RELASZ: i64 = 8;
const DT_RELACOUNT: i64 = 0x6fff_fff9;
const DT_GNU_HASH: i64 = 0x6fff_fef5;
const DT_VERSYM: i64 = 0x6fff_fff0;
const STT_GNU_IFUNC: u8 = 10;
const VERSION_HIDDEN: u16 = 0x8000;

#[repr(C)]
struct DynamicEntry {
    tag: i64,
    value: usize,
}

/// A loaded object. The loader keeps it mapped for as long as this borrow lasts.
pub struct Object<'a> {
    /// The path it was loaded from. The main program's is empty.
    pub path: &'a CStr,
    base: usize,
    segments: &'a [Elf64_Phdr],
    dynamic: &'a [DynamicEntry],
}

/// Visits the loaded objects in load order. `visit` must not call `dlopen` or `dlclose`.
pub fn for_each(mut visit: impl FnMut(&Object)) {
    unsafe extern "C" fn step(info: *mut dl_phdr_info, _: usize, data: *mut c_void) -> c_int {
        // SAFETY: the loader describes a mapped object, and `data` is the visitor passed below.
        let (object, visit) =
            unsafe { (Object::new(&*info), &mut *data.cast::<&mut dyn FnMut(&Object)>()) };
        c_int::from(crate::guard(|| visit(&object)).is_none())
    }
    let mut visit: &mut dyn FnMut(&Object) = &mut visit;
    // SAFETY: `step` gets the pointer only while `visit` is alive.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
}

/// A count that rises whenever an object is unloaded.
pub fn unloads() -> u64 {
    loads_and_unloads()[1]
}

/// A count that rises whenever an object is loaded, and [`unloads`].
pub fn loads_and_unloads() -> [u64; 2] {
    unsafe extern "C" fn first(info: *mut dl_phdr_info, _: usize, count: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object, and `count` is the variable below.
        unsafe { *count.cast() = [(*info).dlpi_adds, (*info).dlpi_subs] };
        1
    }
    let mut count = [0u64; 2];
    // SAFETY: `first` gets the pointer only while the variable is alive.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut count).cast()) };
    count
}

/// The first answer that `ask` gives, in load order. It must not call `dlopen` or `dlclose`.
pub fn find_map<R>(mut ask: impl FnMut(&Object) -> Option<R>) -> Option<R> {
    let mut found = None;
    for_each(|object| found = found.take().or_else(|| ask(object)));
    found
}

/// What `ask` says of the object that holds `address`.
pub fn in_object_at<R>(address: usize, mut ask: impl FnMut(&Object) -> Option<R>) -> Option<R> {
    find_map(|object| if object.contains(address) { ask(object) } else { None })
}

/// The address of `name` in the first loaded object that defines it.
pub fn find(name: &CStr) -> Option<usize> {
    find_map(|object| object.symbol(name))
}

/// Keeps a loaded object mapped for good, and runs its constructors if the loader has yet to.
pub fn pin(path: &CStr) {
    if path.is_empty() {
        return;
    }
    // SAFETY: the path is NUL-terminated, and `RTLD_NOLOAD` brings in no new code.
    unsafe {
        if libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE)
            .is_null()
        {
            libc::dlerror();
        }
    }
}

impl<'a> Object<'a> {
    /// # Safety
    /// `info` comes from `dl_iterate_phdr`, whose callback is still running.
    unsafe fn new(info: &'a dl_phdr_info) -> Self {
        let base = info.dlpi_addr as usize;
        // SAFETY: the loader gives a name and program headers, and a dynamic segment ends with
        // a zero tag.
        unsafe {
            let segments = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let dynamic = segments.iter().find(|segment| segment.p_type == libc::PT_DYNAMIC);
            let dynamic = dynamic.map_or(&[][..], |segment| {
                let first = base.wrapping_add(segment.p_vaddr as usize) as *const DynamicEntry;
                slice::from_raw_parts(
                    first,
                    (0..).take_while(|&i| (*first.add(i)).tag != 0).count(),
                )
            });
            let path = if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) };
            Self { path, base, segments, dynamic }
        }
    }

    /// Whether `address` is in one of its segments.
    pub fn contains(&self, address: usize) -> bool {
        let offset = address.wrapping_sub(self.base) as u64;
        let mut loaded = self.segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
        loaded.any(|segment| offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz)
    }

    /// The addresses from its first segment to the end of its last.
    pub fn span(&self) -> std::ops::Range<usize> {
        let loaded = || self.segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
        let start = loaded().map(|segment| segment.p_vaddr).min();
        let end = loaded().map(|segment| segment.p_vaddr + segment.p_memsz).max();
        let address = |offset: Option<u64>| self.base.wrapping_add(offset.unwrap_or(0) as usize);
        address(start)..address(end)
    }

    /// The most that each thread needs for its thread-local variables.
    pub fn thread_local_bytes(&self) -> usize {
        let segments = self.segments.iter().filter(|segment| segment.p_type == libc::PT_TLS);
        segments.map(|segment| (segment.p_memsz + segment.p_align) as usize).sum()
    }

    /// What it calls itself, if it is a roctap plugin.
    pub fn plugin_name(&self) -> Option<&'a CStr> {
        // SAFETY: the ABI makes the symbol a C string, which lasts as long as the object.
        self.symbol(c"roctap_plugin_info").map(|name| unsafe { CStr::from_ptr(name as _) })
    }

    /// Whether it was linked against a library whose name starts with `prefix`.
    pub fn needs(&self, prefix: &str) -> bool {
        let Some(strings) = self.table::<c_char>(DT_STRTAB) else { return false };
        self.dynamic.iter().filter(|entry| entry.tag == DT_NEEDED).any(|entry| {
            // SAFETY: the entry's value is the offset of a name in the string table.
            let name = unsafe { CStr::from_ptr(strings.add(entry.value)) };
            name.to_bytes().starts_with(prefix.as_bytes())
        })
    }

    /// The address of the default version of `name`, if this object itself defines it.
    pub fn symbol(&self, name: &CStr) -> Option<usize> {
        let strings = self.table::<c_char>(DT_STRTAB)?;
        let symbols = self.table::<Elf64_Sym>(DT_SYMTAB)?;
        let versions = self.table::<u16>(DT_VERSYM);
        let definition = |index: u32| {
            // SAFETY: the index comes from the object's hash table, so it is in both arrays.
            let (symbol, version) = unsafe {
                let version = versions.map_or(0, |versions| *versions.add(index as usize));
                (&*symbols.add(index as usize), version)
            };
            // SAFETY: `st_name` is the offset of a name in the string table.
            let found = unsafe { CStr::from_ptr(strings.add(symbol.st_name as usize)) };
            if symbol.st_shndx == 0 || version & VERSION_HIDDEN != 0 || found != name {
                return None;
            }
            let address = self.base.wrapping_add(symbol.st_value as usize);
            if symbol.st_info & 0xf != STT_GNU_IFUNC {
                return Some(address);
            }
            // SAFETY: an indirect function's symbol is a resolver that takes no argument.
            Some(unsafe { std::mem::transmute::<usize, extern "C" fn() -> usize>(address) }())
        };
        // SAFETY: each tag leads to a table of its own format.
        unsafe {
            match self.table(DT_GNU_HASH) {
                Some(table) => search_gnu_hash(table, name.to_bytes(), definition),
                None => search_sysv_hash(self.table(DT_HASH)?, name.to_bytes(), definition),
            }
        }
    }

    /// Visits the name of each undefined weak symbol, with a word that the loader fills for it.
    pub fn for_each_weak_import(&self, mut visit: impl FnMut(&CStr, *const usize)) -> Option<()> {
        const WORD_RELOCATIONS: [u32; 2] = [1, 6];
        const STB_WEAK: u8 = 2;
        let value = |tag| self.dynamic.iter().find(|it| it.tag == tag).map_or(0, |it| it.value);
        let strings = self.table::<c_char>(DT_STRTAB)?;
        let symbols = self.table::<Elf64_Sym>(DT_SYMTAB)?;
        let (first, count) = (self.table::<[u64; 3]>(DT_RELA)?, value(DT_RELASZ) / 24);
        // SAFETY: the table has that many entries, each with an index into the symbols.
        unsafe {
            // Those that name no symbol come first.
            for &[offset, info, _] in
                slice::from_raw_parts(first, count).get(value(DT_RELACOUNT)..)?
            {
                let symbol = &*symbols.add((info >> 32) as usize);
                let is_weak = symbol.st_info >> 4 == STB_WEAK && symbol.st_shndx == 0;
                if is_weak && WORD_RELOCATIONS.contains(&(info as u32)) {
                    let name = CStr::from_ptr(strings.add(symbol.st_name as usize));
                    visit(name, self.base.wrapping_add(offset as usize) as *const usize);
                }
            }
        }
        Some(())
    }

    fn table<T>(&self, tag: i64) -> Option<*const T> {
        let value = self.dynamic.iter().find(|entry| entry.tag == tag)?.value;
        // The loader relocates these entries, except where they are read-only, as in the vDSO.
        let address = if self.contains(value) { value } else { self.base.wrapping_add(value) };
        self.contains(address).then(|| ptr::with_exposed_provenance(address))
    }
}

/// # Safety
/// `table` is a mapped `DT_GNU_HASH` table.
unsafe fn search_gnu_hash(
    table: *const u32,
    name: &[u8],
    definition: impl Fn(u32) -> Option<usize>,
) -> Option<usize> {
    // SAFETY: every position below follows from the table's own counts and end marks.
    let word = |position: u32| unsafe { *table.add(position as usize) };
    let hash =
        name.iter().fold(5381u32, |sum, &byte| sum.wrapping_mul(33).wrapping_add(byte.into()));
    let (bucket_count, first_hashed, buckets) = (word(0), word(1), 4 + 2 * word(2));
    let mut index = word(buckets + hash.checked_rem(bucket_count)?);
    while index != 0 {
        let link = word(buckets + bucket_count + index.checked_sub(first_hashed)?);
        if let Some(address) = (link | 1 == hash | 1).then(|| definition(index)).flatten() {
            return Some(address);
        }
        index = if link & 1 == 0 { index + 1 } else { 0 };
    }
    None
}

/// # Safety
/// `table` is a mapped `DT_HASH` table.
unsafe fn search_sysv_hash(
    table: *const u32,
    name: &[u8],
    definition: impl Fn(u32) -> Option<usize>,
) -> Option<usize> {
    // SAFETY: every position below follows from the table's own counts and links.
    let word = |position: u32| unsafe { *table.add(position as usize) };
    let hash = name.iter().fold(0u32, |sum, &byte| {
        let sum = (sum << 4).wrapping_add(byte.into());
        (sum ^ (sum >> 24 & 0xf0)) & 0x0fff_ffff
    });
    let bucket_count = word(0);
    let first = word(2 + hash.checked_rem(bucket_count)?);
    let chain = std::iter::successors(Some(first), |index| Some(word(2 + bucket_count + index)));
    chain.take_while(|&index| index != 0).find_map(definition)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_loader() {
        // A plain function, an indirect one, one with several versions, and data.
        for name in [c"getpid", c"strlen", c"pthread_cond_wait", c"stderr", c"no_such_symbol"] {
            // SAFETY: the name is NUL-terminated.
            let expected = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
            assert_eq!(find(name).unwrap_or(0), expected as usize, "{name:?}");
        }
    }

    #[test]
    fn the_program_comes_first_and_needs_libc() {
        let mut seen = Vec::new();
        let here = find as *const () as usize;
        for_each(|object| {
            seen.push((object.contains(here), object.needs("libc.so"), object.needs("libabsent")))
        });
        assert_eq!(seen[0], (true, true, false));
        assert_eq!(seen.iter().filter(|found| found.0).count(), 1);
    }
}
