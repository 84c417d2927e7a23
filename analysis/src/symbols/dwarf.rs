//! Inlined functions, files and lines, from DWARF. Damaged information counts as none.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::{Context, LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{Dwarf, DwarfPackage, Reader, SectionId, UnitOffset, UnitRef};

use super::bytes::Bytes;
use super::elf::Elf;
use super::scopes::{self, Scopes};
use super::{Location, demangle, search};

pub(super) struct DebugInfo {
    context: Context<Bytes>,
    /// Where the module is, and then the debug directories: split units may have been moved there.
    places: Vec<PathBuf>,
    package: Option<DwarfPackage<Bytes>>,
    scopes: RefCell<Scopes>,
}

/// The name of a function for which the information has only lines.
pub(super) const NO_NAME: &str = "";

fn sections(
    elf: &Elf,
    name: fn(SectionId) -> Option<&'static str>,
) -> impl FnMut(SectionId) -> Result<Bytes, gimli::Error> {
    move |id| Ok(name(id).and_then(|name| elf.contents_of(name)).unwrap_or_default())
}

impl DebugInfo {
    /// That in `elf`, for the module at `module`.
    pub fn of(elf: &Elf, module: &Path, directories: &[PathBuf]) -> Option<Self> {
        let mut dwarf = Dwarf::load(sections(elf, |id| Some(id.name()))).ok()?;
        if let Some(shared) = search::supplement(elf, directories) {
            dwarf.load_sup(sections(&shared, |id| Some(id.name()))).ok()?;
        }
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        let places = [&[module.with_file_name("")], directories].concat();
        let name = Path::new(module.file_name()?).with_added_extension("dwp");
        let package = search::open(places.iter().map(|place| place.join(&name)).collect())
            .find_map(|elf| {
                DwarfPackage::load(sections(&elf, SectionId::dwo_name), Bytes::default()).ok()
            });
        let context = Context::from_dwarf(dwarf).ok()?;
        Some(Self { context, places, package, scopes: RefCell::default() })
    }

    /// The functions at `address`, outermost first.
    pub fn locations(&self, address: u64) -> Option<Vec<Location>> {
        let mut frames = self.complete(self.context.find_frames(address)).ok()?;
        let unit = self.complete(self.context.find_dwarf_and_unit(address))?;
        let (mut locations, mut outermost) = (Vec::<Location>::new(), None);
        while let Some(frame) = frames.next().ok()? {
            let callee = std::mem::replace(&mut outermost, frame.dw_die_offset);
            let symbol = frame.function.as_ref().and_then(|it| it.raw_name().ok());
            let name = symbol.map_or(NO_NAME.into(), |symbol| {
                let mut scopes = self.scopes.borrow_mut();
                let qualified =
                    frame.dw_die_offset.and_then(|at| scopes.qualify(unit, at, &symbol));
                qualified.unwrap_or_else(|| demangle::source_function(&symbol))
            });
            let (file, line, column) =
                frame.location.map_or((None, None, None), |it| (it.file, it.line, it.column));
            let calls_itself = locations.last().is_some_and(|callee| *callee.name == *name);
            if !(calls_itself && callee.is_some_and(|at| is_piece(unit, at, line, column))) {
                let (file, line) = (file.map(Into::into), line.filter(|&line| line > 0));
                locations.push(Location { name: name.into(), file, line, is_inlined: true });
            }
        }
        if outermost.is_some_and(|at| is_discarded(unit, at)) {
            return None;
        }
        locations.reverse();
        locations.first_mut()?.is_inlined = false;
        Some(locations)
    }

    fn complete<L: LookupContinuation<Buf = Bytes>>(
        &self,
        mut result: LookupResult<L>,
    ) -> L::Output {
        loop {
            result = match result {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => {
                    continuation.resume(self.split_unit(&load).map(Arc::new))
                }
            };
        }
    }

    /// What `-gsplit-dwarf` has left in a package or a `.dwo` file, if it is of this build.
    fn split_unit(&self, load: &SplitDwarfLoad<Bytes>) -> Option<Dwarf<Bytes>> {
        if let Some(Ok(Some(dwarf))) =
            self.package.as_ref().map(|it| it.find_cu(load.dwo_id, &load.parent))
        {
            return Some(dwarf);
        }
        let path = |bytes: &Bytes| Some(search::as_path(&bytes.to_slice().ok()?).to_owned());
        let name = path(load.path.as_ref()?)?;
        let mut candidates =
            vec![load.comp_dir.as_ref().and_then(path).unwrap_or_default().join(&name)];
        let file_name = name.file_name()?;
        candidates.extend(self.places.iter().map(|place| place.join(file_name)));
        search::open(candidates).find_map(|elf| {
            let mut dwarf = Dwarf::load(sections(&elf, SectionId::dwo_name)).ok()?;
            dwarf.make_dwo(&load.parent);
            let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
            (unit.dwo_id == Some(load.dwo_id)).then_some(dwarf)
        })
    }
}

/// Whether what looks like recursion is a piece that gcc has split off and then inlined again. It
/// is said to be called from where the function is declared, or from nowhere.
fn is_piece(
    unit: UnitRef<Bytes>,
    inlined: UnitOffset,
    line: Option<u32>,
    column: Option<u32>,
) -> bool {
    let differs = |attribute, call: Option<u32>| {
        let mut entries = scopes::origins(unit, inlined);
        let declared = entries.find_map(|entry| entry.attr(attribute)?.udata_value());
        declared.zip(call).is_some_and(|(declared, call)| call > 0 && declared != u64::from(call))
    };
    !differs(gimli::DW_AT_decl_line, line) && !differs(gimli::DW_AT_decl_column, column)
}

/// A function that the linker has dropped seems to be at address zero, and so on top of others.
fn is_discarded(unit: UnitRef<Bytes>, function: UnitOffset) -> bool {
    let start =
        || unit.attr_address(unit.entry(function).ok()?.attr_value(gimli::DW_AT_low_pc)?).ok()?;
    start() == Some(0)
}
