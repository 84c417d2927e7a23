//! Checks a library on disk before the loader sees it.
//!
//! The loader reports a library of another architecture as missing, and dies of `SIGBUS` on a
//! truncated one. Only the headers and the dynamic symbols are read.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use object::LittleEndian;
use object::elf::{self, FileHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::read::{ReadCache, ReadRef};

type Header = FileHeader64<LittleEndian>;

/// A larger table is taken for damage, and not read into the program's memory.
const MAX_TABLE_BYTES: u64 = 256 << 20;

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
            // The loader does not know the longer counts that a section header can give.
            (header.e_phnum(LittleEndian) != elf::PN_XNUM).then_some(())?;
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
        let search = || {
            let header = Header::parse(&self.0).ok()?;
            let count = header.shnum(LittleEndian, &self.0).ok()?;
            (count as u64 <= MAX_TABLE_BYTES / 64).then_some(())?;
            let sections = header.section_headers(LittleEndian, &self.0).ok()?;
            let table = sections.iter().find(|it| it.sh_type(LittleEndian) == elf::SHT_DYNSYM)?;
            let names = sections.get(table.sh_link(LittleEndian) as usize)?;
            let is_small = |it: &&SectionHeader64<_>| it.sh_size(LittleEndian) <= MAX_TABLE_BYTES;
            [table, names].iter().all(is_small).then_some(())?;
            let symbols: &[Sym64<LittleEndian>] =
                table.data_as_array(LittleEndian, &self.0).ok()?;
            let names = names.data(LittleEndian, &self.0).ok()?;
            Some(symbols.iter().any(|symbol| {
                let rest = names.get(symbol.st_name.get(LittleEndian) as usize..);
                symbol.st_shndx.get(LittleEndian) != elf::SHN_UNDEF
                    && rest.is_some_and(|rest| rest.starts_with(name.to_bytes_with_nul()))
            }))
        };
        search().unwrap_or(false)
    }
}
