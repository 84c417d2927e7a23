//! All that is known of one module: its file, if that is the one that ran, and its debug files.
//!
//! Each part is read at the first lookup that needs it.

use std::cell::{Cell, OnceCell};
use std::path::PathBuf;
use std::rc::Rc;

use object::elf::{SHT_DYNSYM, SHT_SYMTAB};

use super::dwarf::{DebugInfo, NO_NAME};
use super::elf::Elf;
use super::extents::Extents;
use super::plt::{self, Plt, Target};
use super::source::{Source, modified_ns};
use super::table::{Found, Table};
use super::{Location, Module, Trouble, demangle, search, vdso};

pub(super) struct Binary {
    module: Module,
    directories: Rc<[PathBuf]>,
    /// The module or, where that has gone, a debug file of it.
    elf: Elf,
    /// Why some code may have no name.
    pub trouble: Trouble,
    /// Whether a lookup has met debug information that is ignored for its size.
    pub is_swollen: Cell<bool>,
    /// The fullest first.
    tables: Vec<Table>,
    plt: OnceCell<Plt>,
    extents: OnceCell<Option<Extents>>,
    debug_info: OnceCell<Option<DebugInfo>>,
}

impl Binary {
    pub fn open(module: &Module, directories: &Rc<[PathBuf]>) -> Result<Self, Trouble> {
        let with_symbols = |own| {
            let mut found = search::debug_files(&module.path, &module.build_id, own, directories);
            found.find(|elf| elf.section_of_kind(SHT_SYMTAB).is_some())
        };
        let own = open_unchanged(module);
        let debug = match &own {
            Ok(elf) if elf.section_of_kind(SHT_SYMTAB).is_some() => None,
            Ok(elf) => with_symbols(Some(elf)).or_else(|| elf.embedded()),
            Err(_) => with_symbols(None),
        };
        let mut tables = Vec::from_iter(debug.as_ref().and_then(|elf| Table::of(elf, SHT_SYMTAB)));
        let (elf, trouble) = match (own, debug) {
            (Ok(elf), _) => {
                tables.extend(Table::of(&elf, SHT_SYMTAB).or_else(|| Table::of(&elf, SHT_DYNSYM)));
                (elf, Trouble::Stripped)
            }
            (Err(trouble), Some(mut elf)) => {
                elf.restore_offsets();
                (elf, trouble)
            }
            (Err(trouble), None) => return Err(trouble),
        };
        let (module, directories) = (module.clone(), directories.clone());
        let (is_swollen, plt, extents, debug_info) = Default::default();
        Ok(Self { module, directories, elf, trouble, is_swollen, tables, plt, extents, debug_info })
    }

    /// The symbol that a pointer to a function is in, and the file offset where it starts.
    pub fn symbol(&self, offset: u64) -> Option<(String, u64)> {
        let address = self.elf.address_of(offset)?;
        if let Some(name) = self.plt(address).and_then(|plt| plt.stand_in(address)) {
            return Some((name, offset));
        }
        let found = self.covering(address)?;
        Some((found.name, offset.checked_sub(address - found.address)?))
    }

    /// The functions at a sampled offset, outermost first, and whether that one has a name.
    pub fn locations(&self, offset: u64) -> (Vec<Location>, bool) {
        let Some(address) = self.elf.address_of(offset) else {
            return (vec![Location::named(self.module.unnamed(offset))], false);
        };
        if plt::is_stub(&self.elf, address) {
            return (vec![Location::named(self.stub(address))], true);
        }
        let described = self.debug_info().and_then(|info| info.locations(address));
        let mut locations = described.unwrap_or_else(|| vec![Location::named(NO_NAME)]);
        locations.retain(|it| !it.is_inlined || *it.name != *NO_NAME);
        locations.pop_if(|last| last.is_inlined && self.calls_rest_of(&last.name, address));
        // A symbol has the signature that the debug information may lack.
        if let Some(name) = self.function(address) {
            locations[0].name = name.into();
        }
        let has_name = *locations[0].name != *NO_NAME;
        if !has_name {
            let within = self.start(address).map_or(0, |start| address.saturating_sub(start));
            locations[0].name = self.module.unnamed(offset.saturating_sub(within)).into();
        }
        (locations, has_name)
    }

    pub fn import_called_at(&self, offset: u64) -> Option<String> {
        let next = self.elf.address_of(offset)?.checked_add(1)?;
        match self.plt.get_or_init(|| Plt::of(&self.elf)).called_before(&self.elf, next)? {
            Target::Named(symbol) => Some(symbol),
            Target::Indirect(_) => None,
        }
    }

    /// gcc may inline a function's first lines and call the rest, whose frame then stands for both.
    fn calls_rest_of(&self, function: &str, address: u64) -> bool {
        let callee = plt::called_directly(&self.elf, address.wrapping_add(1));
        callee.and_then(|callee| self.covering(callee)).is_some_and(|Found { name, .. }| {
            // An inlined function may lack the parameters.
            let rest =
                || demangle::source_function(&name).strip_prefix(function).map(str::to_owned);
            name.contains(".part.")
                && rest().is_some_and(|rest| rest.is_empty() || rest.starts_with('('))
        })
    }

    fn function(&self, address: u64) -> Option<String> {
        let found = self.covering(address).or_else(|| self.without_size(address));
        if self.module.is_vdso() {
            let entry = || vdso::entry_of(&self.elf, self.tables.last()?, self.start(address)?);
            return Some(vdso::name(&demangle::source_function(&found.or_else(entry)?.name)));
        }
        Some(demangle::source_function(&found?.name))
    }

    fn covering(&self, address: u64) -> Option<Found> {
        let mut found = self.tables.iter().filter_map(|table| table.find(address));
        found.find(|found| found.has_size || found.address == address)
    }

    /// A symbol of no size must not take the stripped functions that follow it for its own.
    fn without_size(&self, address: u64) -> Option<Found> {
        let Some(start) = self.start(address) else {
            let found = self.tables.first().filter(|table| table.is_whole)?.find(address)?;
            let section = self.elf.code_section(address)?;
            return section.addresses.contains(&found.address).then_some(found);
        };
        self.covering(start).filter(|found| found.address == start && !found.has_size)
    }

    fn start(&self, address: u64) -> Option<u64> {
        self.extents.get_or_init(|| Extents::of(&self.elf)).as_ref()?.start(address)
    }

    fn plt(&self, address: u64) -> Option<&Plt> {
        plt::is_stub(&self.elf, address).then(|| self.plt.get_or_init(|| Plt::of(&self.elf)))
    }

    fn stub(&self, address: u64) -> String {
        let symbol = match self.plt(address).and_then(|plt| plt.target(&self.elf, address)) {
            Some(Target::Named(symbol)) => Some(symbol),
            Some(Target::Indirect(resolver)) => {
                self.tables.iter().find_map(|table| Some(table.resolved_at(resolver)?.name))
            }
            None => None,
        };
        symbol.map_or_else(|| self.module.file_name(), |it| demangle::source_function(&it)) + "@plt"
    }

    fn debug_info(&self) -> Option<&DebugInfo> {
        let Self { module: Module { path, build_id, .. }, directories, elf, .. } = self;
        let has_info = |elf: &Elf| elf.section(".debug_info").is_some();
        let read_in = |elf: &Elf| {
            self.is_swollen.set(elf.has_swollen_section());
            DebugInfo::of(elf, path, directories)
        };
        let read = || match has_info(elf) {
            true => read_in(elf),
            false => read_in(
                &search::debug_files(path, build_id, Some(elf), directories).find(has_info)?,
            ),
        };
        self.debug_info.get_or_init(read).as_ref()
    }
}

/// The module's own image, if it has the recorded build id or, with none, the size and time.
fn open_unchanged(module: &Module) -> Result<Elf, Trouble> {
    let elf = match module.is_vdso() {
        true => vdso::own(),
        false => Elf::open(&module.path).map_err(|error| Trouble::Unreadable(error.to_string()))?,
    };
    let is_untouched = |elf: &Elf| match &elf.source {
        Source::File(file) => {
            (file.1.len(), modified_ns(&file.1)) == (module.bytes, module.modified_ns)
        }
        Source::Memory(_) => false,
    };
    let is_same = |elf: &Elf| {
        elf.build_id == module.build_id && (!module.build_id.is_empty() || is_untouched(elf))
    };
    elf.filter(is_same).ok_or(Trouble::Changed)
}
