//! Opens the file of a module, checks that it is the one that ran, and finds its symbol table.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use blazesym::helper::ElfResolver;
use blazesym::symbolize::{FindSymOpts, Symbolize, TranslateFileOffset};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, ReadCache};

use super::{Module, Trouble};

/// The symbols of one module.
pub(super) struct SymbolFile {
    own: ElfResolver,
    debug: Option<ElfResolver>,
    /// By address, the library functions for which a PLT entry of this program stands.
    imports: HashMap<u64, String>,
}

/// What `blazesym` does not tell of a file.
struct Headers {
    build_id: Vec<u8>,
    has_symbol_table: bool,
    /// The name and checksum of the debug file.
    debug_link: Option<(PathBuf, u32)>,
    imports: HashMap<u64, String>,
}

impl SymbolFile {
    pub fn open(module: &Module, debug_directories: &[PathBuf]) -> Result<Self, Trouble> {
        let unreadable = |error: &dyn std::error::Error| Trouble::Unreadable(error.to_string());
        let file = open_regular(&module.path).map_err(|error| unreadable(&error))?;
        let metadata = file.metadata().map_err(|error| unreadable(&error))?;
        let headers = Headers::read(file).ok_or(Trouble::Changed)?;
        let modified_ns =
            metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec());
        let is_same = headers.build_id == module.build_id
            && (!module.build_id.is_empty()
                || (metadata.len(), modified_ns as u64) == (module.bytes, module.modified_ns));
        if !is_same {
            return Err(Trouble::Changed);
        }
        let debug = (!headers.has_symbol_table)
            .then(|| headers.debug_file(&module.path, debug_directories))
            .flatten();
        Ok(Self {
            own: ElfResolver::open(&module.path).map_err(|error| unreadable(&error))?,
            debug: debug.and_then(|path| ElfResolver::open(path).ok()),
            imports: headers.imports,
        })
    }

    /// The symbol that covers a file offset, and the file offset where it starts.
    pub fn find(&self, offset: u64) -> Option<(&str, u64)> {
        // A debug file has the module's addresses, and none of its offsets.
        let address = self.own.file_offset_to_virt_offset(offset).ok()??;
        if let Some(symbol) = self.imports.get(&address) {
            return Some((symbol, offset));
        }
        let found = self.debug.iter().chain([&self.own]).find_map(|resolver| {
            let found = resolver.find_sym(address, &FindSymOpts::Basic).ok()?.ok()?;
            // One of no size would take the stripped functions that follow it for its own.
            (found.size.is_some() || found.addr == address).then_some(found)
        })?;
        let start = offset.checked_sub(address.checked_sub(found.addr)?)?;
        (!found.name.is_empty()).then_some((found.name, start))
    }
}

impl Headers {
    fn read(file: File) -> Option<Self> {
        let cache = ReadCache::new(file);
        let elf = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
        let imports = elf.dynamic_symbols().filter(|s| s.is_undefined() && s.address() != 0);
        let debug_link = elf.gnu_debuglink().ok().flatten();
        Some(Self {
            build_id: elf.build_id().ok().flatten().unwrap_or_default().into(),
            has_symbol_table: !elf.elf_symbol_table().is_empty(),
            debug_link: debug_link.map(|(name, sum)| (OsStr::from_bytes(name).into(), sum)),
            imports: imports.filter_map(|s| Some((s.address(), s.name().ok()?.into()))).collect(),
        })
    }

    /// Looks where gdb does, and takes only a file that was made from this very build.
    fn debug_file(&self, module: &Path, directories: &[PathBuf]) -> Option<PathBuf> {
        let mut candidates = Vec::new();
        if let Some((first, rest)) = self.build_id.split_first() {
            let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
            let name = format!(".build-id/{first:02x}/{rest}.debug");
            candidates.extend(directories.iter().map(|directory| directory.join(&name)));
        }
        let module = module.canonicalize().ok()?;
        if let (Some((name, _)), Some(home)) = (&self.debug_link, module.parent()) {
            candidates.extend([home.join(name), home.join(".debug").join(name)]);
            let below = home.strip_prefix("/").unwrap_or(home).join(name);
            candidates.extend(directories.iter().map(|directory| directory.join(&below)));
        }
        candidates.into_iter().find(|path| self.is_debug_file(path).unwrap_or(false))
    }

    fn is_debug_file(&self, path: &Path) -> Option<bool> {
        let other = Self::read(open_regular(path).ok()?)?;
        let is_same = if self.build_id.is_empty() {
            checksum(path).ok()? == self.debug_link.as_ref()?.1
        } else {
            other.build_id == self.build_id
        };
        Some(is_same && other.has_symbol_table)
    }
}

/// Asks first, since opening a pipe or a device may block or act on it.
fn open_regular(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path)
}

fn checksum(path: &Path) -> io::Result<u32> {
    let (mut file, mut hasher) = (open_regular(path)?, crc32fast::Hasher::new());
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize()),
            length => hasher.update(&buffer[..length]),
        }
    }
}
