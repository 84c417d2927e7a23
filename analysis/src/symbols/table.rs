//! A symbol table, searched by address.

use object::LittleEndian as LE;
use object::elf::{self, Sym64};

use super::bytes::Bytes;
use super::demangle;
use super::elf::Elf;

/// The symbols of one section. Their names are read when they are asked for.
pub(super) struct Table {
    /// By address, and the longest first.
    defined: Vec<Sym64<LE>>,
    names: Bytes,
    /// Whether it still has the functions that are private to their files.
    pub is_whole: bool,
}

/// A symbol, as it is spelled in its table.
pub(super) struct Found {
    pub name: String,
    pub address: u64,
    /// Hand-written assembly often gives none.
    pub has_size: bool,
}

/// All the symbols of a section of this kind, in their order, and their names.
pub(super) fn read(elf: &Elf, kind: u32) -> Option<(Vec<Sym64<LE>>, Bytes)> {
    let section = elf.section_of_kind(kind)?;
    let bytes = elf.contents(section)?.to_vec()?;
    let symbols = object::pod::slice_from_all_bytes(&bytes).ok()?.to_vec();
    Some((symbols, elf.contents(elf.sections.get(section.link)?)?))
}

impl Table {
    pub fn of(elf: &Elf, kind: u32) -> Option<Self> {
        let (mut defined, names) = read(elf, kind)?;
        defined.retain(|symbol| {
            let may_be_code =
                matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE);
            may_be_code && ![elf::SHN_UNDEF, elf::SHN_ABS].contains(&symbol.st_shndx.get(LE))
        });
        defined.sort_unstable_by_key(|it| (it.st_value.get(LE), !it.st_size.get(LE)));
        let is_private =
            |it: &Sym64<LE>| (it.st_bind(), it.st_type()) == (elf::STB_LOCAL, elf::STT_FUNC);
        Some(Self { is_whole: defined.iter().any(is_private), defined, names })
    }

    /// The symbol that covers `address` or, failing that, one of no size that is the last before it.
    pub fn find(&self, address: u64) -> Option<Found> {
        // Labels and further entry points may lie between a function's start and the address.
        const MAX_INNER_SYMBOLS: usize = 64;
        let start = |symbol: &Sym64<LE>| symbol.st_value.get(LE);
        let size = |symbol: &Sym64<LE>| symbol.st_size.get(LE);
        let before = &self.defined[..self.defined.partition_point(|it| start(it) <= address)];
        let covers = |symbol: &Sym64<LE>| address - start(symbol) < size(symbol);
        let mut places = before.chunk_by(|a, b| start(a) == start(b)).rev();
        let last = places.next()?;
        let mut near = [last].into_iter().chain(places.take(MAX_INNER_SYMBOLS));
        match near.find(|place| covers(&place[0])) {
            Some(place) => self.best_known(place.iter().filter(|symbol| covers(symbol))),
            None => self.best_known(last.iter().filter(|_| size(&last[0]) == 0)),
        }
    }

    /// The function whose resolver, which chooses among its versions, is at `address`.
    pub fn resolved_at(&self, address: u64) -> Option<Found> {
        let from =
            &self.defined[self.defined.partition_point(|it| it.st_value.get(LE) < address)..];
        let there = from.iter().take_while(|symbol| symbol.st_value.get(LE) == address);
        self.best_known(there.filter(|symbol| symbol.st_type() == elf::STT_GNU_IFUNC))
    }

    /// Where the functions start.
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        self.defined.iter().map(|symbol| symbol.st_value.get(LE))
    }

    /// Of `read`, `__read` and `__GI___libc_read`, the first.
    fn best_known<'a>(&self, aliases: impl Iterator<Item = &'a Sym64<LE>>) -> Option<Found> {
        // A linker that folds identical functions can give one address thousands of names.
        const MAX_ALIASES: usize = 64;
        let named = aliases.take(MAX_ALIASES).filter_map(|symbol| {
            let name = self.names.text_at(symbol.st_name.get(LE) as usize)?;
            (!name.is_empty()).then_some((name, symbol))
        });
        let (name, symbol) = named.min_by_key(|(name, symbol)| {
            let (stem, suffix) = demangle::split(name);
            let is_mangled = stem.starts_with("_Z") || stem.starts_with("_R");
            let underscores = stem.bytes().take_while(|&byte| byte == b'_' && !is_mangled).count();
            let is_local = symbol.st_bind() == elf::STB_LOCAL;
            let is_label = symbol.st_type() == elf::STT_NOTYPE;
            (
                stem != "main",
                is_label,
                underscores,
                is_local,
                suffix.len(),
                stem.len(),
                name.clone(),
            )
        })?;
        Some(Found { name, address: symbol.st_value.get(LE), has_size: symbol.st_size.get(LE) > 0 })
    }
}
