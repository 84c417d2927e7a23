//! Looks at the dynamic symbols of the loaded objects, in memory.
//!
//! This reads the hash tables that the loader itself uses, so a library of any size costs a few
//! loads. Unlike `dlopen` and `dlsym` it runs no constructor, leaves `dlerror` alone, and sees
//! objects that were opened `RTLD_LOCAL`.

mod table;

use std::cell::OnceCell;
use std::ffi::{CStr, c_int, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::slice;

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};
use table::Table;

const DT_NEEDED: u64 = 1;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_RELACOUNT: u64 = 0x6fff_fff9;
const DT_GNU_HASH: u64 = 0x6fff_fef5;
const DT_VERSYM: u64 = 0x6fff_fff0;
const STT_GNU_IFUNC: u8 = 10;
const VERSION_HIDDEN: u16 = 0x8000;

const PRELOAD_MARK: &CStr = c"roctap_preload_present";

/// A loaded object. The loader keeps it mapped for as long as this borrow lasts.
pub struct Object<'a> {
    /// The path it was loaded from. The main program's is empty.
    pub path: &'a CStr,
    base: usize,
    segments: &'a [Elf64_Phdr],
    dynamic: Option<Table<'a>>,
    /// Kept, as most names that are looked for need nothing else.
    gnu_hash: OnceCell<Option<Table<'a>>>,
}

/// Visits the loaded objects in load order. `visit` must not call `dlopen` or `dlclose`.
pub fn for_each(mut visit: impl FnMut(&Object)) {
    until(&mut |object| {
        visit(object);
        false
    });
}

/// The same, up to the first for which `visit` gives `true`.
fn until(mut visit: &mut dyn FnMut(&Object) -> bool) {
    unsafe extern "C" fn step(info: *mut dl_phdr_info, _: usize, data: *mut c_void) -> c_int {
        // SAFETY: the loader describes a mapped object, and `data` is the visitor passed below.
        let (object, visit) =
            unsafe { (Object::new(&*info), &mut *data.cast::<&mut dyn FnMut(&Object) -> bool>()) };
        panic::catch_unwind(AssertUnwindSafe(|| visit(&object))).unwrap_or(true).into()
    }
    // SAFETY: `step` gets the pointer only while `visit` is alive.
    crate::guard(|| unsafe { iterate(step, (&raw mut visit).cast()) });
}

type Step = unsafe extern "C" fn(*mut dl_phdr_info, usize, *mut c_void) -> c_int;

/// A signal handler that came here while its thread was taking the loader's lock would wait for ever.
///
/// # Safety
/// `step` may be called with `data`.
unsafe fn iterate(step: Step, data: *mut c_void) {
    // SAFETY: the caller vouches for them.
    crate::with_signals_blocked(|| unsafe { libc::dl_iterate_phdr(Some(step), data) });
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
    unsafe { iterate(first, (&raw mut count).cast()) };
    count
}

/// The first answer that `ask` gives, in load order. It must not call `dlopen` or `dlclose`.
pub fn find_map<R>(mut ask: impl FnMut(&Object) -> Option<R>) -> Option<R> {
    let mut found = None;
    until(&mut |object| {
        found = ask(object);
        found.is_some()
    });
    found
}

/// What `ask` says of the object that holds `address`.
pub fn in_object_at<R>(address: usize, mut ask: impl FnMut(&Object) -> Option<R>) -> Option<R> {
    find_map(|object| object.contains(address).then(|| ask(object)))?
}

/// The address of `name` in the first loaded object that defines it.
pub fn find(name: &CStr) -> Option<usize> {
    find_map(|object| object.symbol(name))
}

/// [`find`], for a function.
///
/// # Safety
/// `F` is the type of a pointer to the function `name`.
pub unsafe fn function<F>(name: &CStr) -> Option<F> {
    // SAFETY: the caller vouches for the type.
    find(name).map(|address| unsafe { as_function(address) })
}

/// # Safety
/// `F` is the type of a pointer to the function at `address`.
pub unsafe fn as_function<F>(address: usize) -> F {
    const { assert!(size_of::<F>() == size_of::<usize>()) };
    // SAFETY: the caller vouches for the type, which has that size.
    unsafe { std::mem::transmute_copy(&address) }
}

/// Whether `libroctap_preload.so` is loaded.
pub fn has_preload() -> bool {
    find(PRELOAD_MARK).is_some()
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
    /// `info` describes an object whose loadable segments are mapped for as long as it is borrowed, as
    /// in a callback of `dl_iterate_phdr`.
    pub unsafe fn new(info: &'a dl_phdr_info) -> Self {
        // SAFETY: the loader gives a name and program headers.
        let (path, segments) = unsafe {
            let path = if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) };
            (path, slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()))
        };
        let base = info.dlpi_addr as usize;
        let mut new = Self { path, base, segments, dynamic: None, gnu_hash: OnceCell::new() };
        let dynamic = segments.iter().find(|segment| segment.p_type == libc::PT_DYNAMIC);
        new.dynamic = dynamic.and_then(|it| new.table_at(new.base.wrapping_add(it.p_vaddr as _)));
        new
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
        let end = loaded().map(|segment| segment.p_vaddr.saturating_add(segment.p_memsz)).max();
        let address = |offset: Option<u64>| self.base.wrapping_add(offset.unwrap_or(0) as usize);
        address(start)..address(end)
    }

    /// The most that each thread needs for its thread-local variables.
    pub fn thread_local_bytes(&self) -> usize {
        let segments = self.segments.iter().filter(|segment| segment.p_type == libc::PT_TLS);
        let bytes = segments.flat_map(|segment| [segment.p_memsz, segment.p_align]);
        bytes.fold(0, u64::saturating_add) as usize
    }

    /// Whether it is `libroctap_preload.so`.
    pub fn is_preload(&self) -> bool {
        self.defines(PRELOAD_MARK)
    }

    /// What it calls itself, if it is a roctap plugin.
    pub fn plugin_name(&self) -> Option<&'a CStr> {
        self.table_at(self.definition(c"roctap_plugin_info")?.0)?.text_at(0)
    }

    /// Whether it was linked against a library whose name starts with `prefix`.
    pub fn needs(&self, prefix: &str) -> bool {
        let Some(strings) = self.table(DT_STRTAB) else { return false };
        self.values(DT_NEEDED).any(|offset| strings.has_at(offset, prefix.as_bytes()))
    }

    /// The address of the default version of `name`, if this object itself defines it.
    pub fn symbol(&self, name: &CStr) -> Option<usize> {
        match self.definition(name)? {
            (address, false) => Some(address),
            (resolver, true) => {
                // SAFETY: an indirect function's symbol is a resolver that takes no argument.
                Some(unsafe { std::mem::transmute::<usize, extern "C" fn() -> usize>(resolver) }())
            }
        }
    }

    /// [`symbol`](Self::symbol), for a function.
    ///
    /// # Safety
    /// `F` is the type of a pointer to the function `name`.
    pub unsafe fn function<F>(&self, name: &CStr) -> Option<F> {
        // SAFETY: the caller vouches for the type.
        self.symbol(name).map(|address| unsafe { as_function(address) })
    }

    /// Whether [`symbol`](Self::symbol) would find it. This runs none of the object's code.
    pub fn defines(&self, name: &CStr) -> bool {
        self.definition(name).is_some()
    }

    /// Visits the name of each undefined weak symbol that `is_wanted`, with a word that the loader fills for it.
    pub fn for_each_weak_import(
        &self,
        is_wanted: impl Fn(&CStr) -> bool,
        mut visit: impl FnMut(&CStr, *const usize),
    ) -> Option<()> {
        const WORD_RELOCATIONS: [u32; 2] = [1, 6];
        const STB_WEAK: u8 = 2;
        let value = |tag| self.values(tag).next().unwrap_or(0);
        let (strings, symbols) = (self.table(DT_STRTAB)?, self.table(DT_SYMTAB)?);
        let wanted_name = |index| {
            let is_weak = |it: &Elf64_Sym| it.st_info >> 4 == STB_WEAK && it.st_shndx == 0;
            let symbol = symbols.get(index).filter(is_weak)?;
            strings.text_at(symbol.st_name as usize).filter(|name| is_wanted(name))
        };
        // Imports come before the hashed symbols, and a large library has far fewer of them than relocations.
        if let Some(unhashed) = self.gnu_hash().and_then(Table::first_hashed) {
            (0..unhashed.min(symbols.count::<Elf64_Sym>())).find_map(wanted_name)?;
        }
        let relocations = self.table(DT_RELA)?;
        // Those that name no symbol come first.
        for index in value(DT_RELACOUNT)..value(DT_RELASZ) / 24 {
            let [offset, info, _] = relocations.get::<[u64; 3]>(index)?;
            if WORD_RELOCATIONS.contains(&(info as u32))
                && let Some(name) = wanted_name((info >> 32) as usize)
            {
                let word = self.base.wrapping_add(offset as usize);
                self.table_at(word)?.get::<[u64; 1]>(0)?;
                visit(name, word as *const usize);
            }
        }
        Some(())
    }

    /// An address, and whether it is that of an indirect function's resolver.
    fn definition(&self, name: &CStr) -> Option<(usize, bool)> {
        let at_index = |index| {
            let (strings, symbols) = (self.table(DT_STRTAB)?, self.table(DT_SYMTAB)?);
            let symbol = symbols.get::<Elf64_Sym>(index)?;
            let is_named = strings.has_at(symbol.st_name as usize, name.to_bytes_with_nul());
            (is_named && symbol.st_shndx != 0).then_some(())?;
            let version = self.table(DT_VERSYM).map_or(Some(0), |it| it.get::<u16>(index))?;
            let address = self.base.wrapping_add(symbol.st_value as usize);
            let is_indirect = symbol.st_info & 0xf == STT_GNU_IFUNC;
            (version & VERSION_HIDDEN == 0).then_some((address, is_indirect))
        };
        match self.gnu_hash() {
            Some(table) => table.search_gnu(name.to_bytes(), at_index),
            None => self.table(DT_HASH)?.search_sysv(name.to_bytes(), at_index),
        }
    }

    fn gnu_hash(&self) -> Option<Table<'a>> {
        *self.gnu_hash.get_or_init(|| self.table(DT_GNU_HASH))
    }

    fn values(&self, tag: u64) -> impl Iterator<Item = usize> {
        let entries = self.dynamic.into_iter().flat_map(Table::iter::<[u64; 2]>);
        let tagged = entries.take_while(|it| it[0] != 0).filter(move |it| it[0] == tag);
        tagged.map(|[_, value]| value as usize)
    }

    fn table(&self, tag: u64) -> Option<Table<'a>> {
        let value = self.values(tag).next()?;
        // The loader relocates these entries, except where they are read-only, as in the vDSO.
        self.table_at(value).or_else(|| self.table_at(self.base.wrapping_add(value)))
    }

    fn table_at(&self, address: usize) -> Option<Table<'a>> {
        let offset = address.wrapping_sub(self.base) as u64;
        let is_readable =
            |it: &&Elf64_Phdr| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_R != 0;
        let left = |it: &Elf64_Phdr| it.p_memsz.checked_sub(offset.wrapping_sub(it.p_vaddr));
        let bytes = self.segments.iter().filter(is_readable).filter_map(left).find(|&it| it > 0)?;
        // SAFETY: these bytes are in a readable segment, which is mapped as long as the object.
        Some(unsafe { Table::new(address, bytes as usize) })
    }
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
