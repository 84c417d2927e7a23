//! Checks a library on disk before the loader sees it.
//!
//! The loader reports a library of another architecture as missing, and dies of `SIGBUS` on a
//! truncated one. Only the headers and the dynamic symbols are read.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use object::LittleEndian;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::read::{ReadCache, ReadRef, StringTable};

type Header = FileHeader64<LittleEndian>;

/// A file that is safe to pass to `dlopen`.
pub struct Library(ReadCache<File>);

impl Library {
    /// The error says what is wrong with the file and what to do about it.
    pub fn check(path: &Path) -> Result<Self, String> {
        let unreadable = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => "there is no such file; check the path".to_string(),
            _ => format!("it cannot be read: {error}; check its permissions"),
        };
        // Asked before opening, which would block on a pipe.
        let metadata = fs::metadata(path).map_err(unreadable)?;
        if !metadata.is_file() {
            return Err("it is not a regular file; name the tool's .so file".into());
        }
        let data = ReadCache::new(File::open(path).map_err(unreadable)?);
        let Some([.., class, order, _, _, _, _, _, _, _, _, _, _, _, _, machine_low, machine_high]) =
            (&data).read_at::<[u8; 20]>(0).ok().filter(|start| start.starts_with(&elf::ELFMAG))
        else {
            return Err("it is not an ELF file; name the tool's .so file".into());
        };
        let machine = u16::from_le_bytes([*machine_low, *machine_high]);
        if (*class, *order, machine) != (elf::ELFCLASS64, elf::ELFDATA2LSB, elf::EM_X86_64) {
            return Err("it is built for another architecture; rebuild it for x86-64".into());
        }
        let is_whole = |header: &Header| {
            let segments = header.program_headers(LittleEndian, &data).ok()?;
            let mut ranges = segments.iter().map(|segment| segment.file_range(LittleEndian));
            Some(ranges.all(|(offset, bytes)| offset.saturating_add(bytes) <= metadata.len()))
        };
        match Header::parse(&data).ok().and_then(is_whole) {
            Some(true) => Ok(Self(data)),
            _ => Err("it is truncated or damaged; copy or build it again".into()),
        }
    }

    /// Whether its dynamic symbols define `name`. A file stripped of its sections gives `false`.
    pub fn defines(&self, name: &CStr) -> bool {
        let search = || -> object::Result<bool> {
            let sections = Header::parse(&self.0)?.sections(LittleEndian, &self.0)?;
            let symbols = sections.symbols(LittleEndian, &self.0, elf::SHT_DYNSYM)?;
            // One read for all the names, where the table's own accessor would make one each.

            let strings =
                sections.section(symbols.string_section())?.data(LittleEndian, &self.0)?;
            let strings = StringTable::new(strings, 0, strings.len() as u64);
            Ok(symbols.iter().any(|symbol| {
                symbol.st_shndx.get(LittleEndian) != elf::SHN_UNDEF
                    && strings.get(symbol.st_name.get(LittleEndian)) == Ok(name.to_bytes())
            }))
        };
        search().unwrap_or(false)
    }
}
