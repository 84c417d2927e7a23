//! Reads what the dynamic loader would of a program or library on disk.
//!
//! Only the headers, the dynamic section and the dynamic symbols are read, so size costs nothing.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::LittleEndian as LE;
use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, Sym64};
use object::read::elf::{
    Dyn, FileHeader, GnuHashTable, HashTable, ProgramHeader, SectionHeader, Sym,
};
use object::read::{ReadCache, ReadRef};

type Header = FileHeader64<LE>;

/// A larger table is taken for damage.
const MAX_TABLE_BYTES: u64 = 256 << 20;
/// So are more dependencies than this. Each has its own copy of its name.
const MAX_NEEDED: usize = 4096;
/// A longer name is cut. Damaged names may all run to the end of their table.
const MAX_NAME_BYTES: usize = 64 << 10;

/// Why a file cannot be loaded. The words are those of the host.
#[derive(Debug)]
pub enum Flaw {
    Unreadable(io::Error),
    NotAFile,
    NotElf,
    Foreign,
    Damaged,
}

impl Flaw {
    pub fn cause(&self) -> String {
        match self {
            Self::Unreadable(error) if error.kind() == io::ErrorKind::NotFound => {
                "there is no such file".into()
            }
            Self::Unreadable(error) => format!("it cannot be read: {error}"),
            Self::NotAFile => "it is not a regular file".into(),
            Self::NotElf => "it is not an ELF file".into(),
            Self::Foreign => "it is built for another architecture".into(),
            Self::Damaged => "it is truncated or damaged".into(),
        }
    }

    /// `wanted` is what the user should have named.
    pub fn cure(&self, wanted: &str) -> String {
        match self {
            Self::Unreadable(error) if error.kind() == io::ErrorKind::NotFound => {
                "check the path".into()
            }
            Self::Unreadable(_) => "check its permissions".into(),
            Self::NotAFile | Self::NotElf => format!("name {wanted}"),
            Self::Foreign => "rebuild it for x86-64".into(),
            Self::Damaged => "copy or build it again".into(),
        }
    }
}

/// An x86-64 ELF file.
#[derive(Clone, Default)]
pub struct Image {
    pub path: PathBuf,
    /// The device and inode, by which the loader tells one file from another.
    pub identity: (u64, u64),
    pub has_interpreter: bool,
    /// A program, which `dlopen` refuses.
    pub is_program: bool,
    /// Whether the loader resolves all its functions when it is opened.
    pub binds_now: bool,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// `DT_RPATH`, which a program lends to the libraries that it opens.
    pub rpath: Option<String>,
    pub has_runpath: bool,
    /// Whether it names a library that the loader runs even to list its dependencies.
    pub has_auditor: bool,
    symbols: Vec<Sym64<LE>>,
    strings: Vec<u8>,
}

impl Image {
    pub fn read(path: &Path) -> Result<Self, Flaw> {
        // Asked before opening, which would block on a pipe.
        let metadata = fs::metadata(path).map_err(Flaw::Unreadable)?;
        if !metadata.is_file() {
            return Err(Flaw::NotAFile);
        }
        let data = &ReadCache::new(File::open(path).map_err(Flaw::Unreadable)?);
        let start = data.read_at::<[u8; 20]>(0).ok();
        let start = start.filter(|start| start.starts_with(&elf::ELFMAG)).ok_or(Flaw::NotElf)?;
        if start[4..6] != [elf::ELFCLASS64, elf::ELFDATA2LSB]
            || start[18..] != elf::EM_X86_64.to_le_bytes()
        {
            return Err(Flaw::Foreign);
        }
        let identity = (metadata.dev(), metadata.ino());
        let mut image = Self { path: path.into(), identity, ..Self::default() };
        image.fill(data).map(|()| image).ok_or(Flaw::Damaged)
    }

    /// The identity of a file that need not be read.
    pub fn identity(path: &Path) -> Option<(u64, u64)> {
        fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()))
    }

    /// Whether it exports `name`.
    pub fn defines(&self, name: &str) -> bool {
        self.named(name).any(|symbol| !symbol.is_undefined(LE))
    }

    /// Whether it refers to `name` in another library.
    pub fn imports(&self, name: &str) -> bool {
        self.named(name).any(|symbol| symbol.is_undefined(LE))
    }

    pub fn exports(&self) -> impl Iterator<Item = &[u8]> {
        self.names(|symbol| !symbol.is_undefined(LE))
    }

    /// The names that some other library must define.
    pub fn requirements(&self) -> impl Iterator<Item = &[u8]> {
        self.names(|symbol| symbol.is_undefined(LE) && !symbol.is_weak())
    }

    /// Whether it was linked against a library whose name starts with `prefix`.
    pub fn needs(&self, prefix: &str) -> bool {
        self.needed.iter().any(|name| name.starts_with(prefix))
    }

    fn names(&self, keep: fn(&Sym64<LE>) -> bool) -> impl Iterator<Item = &[u8]> {
        let kept = self.symbols.iter().filter(move |symbol| keep(symbol));
        kept.map(|symbol| self.string(symbol.st_name(LE).into()))
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Sym64<LE>> {
        self.symbols.iter().filter(move |symbol| {
            let rest = self.strings.get(symbol.st_name(LE) as usize..).unwrap_or_default();
            matches!(rest.strip_prefix(name.as_bytes()), Some([0, ..]))
        })
    }

    fn string(&self, offset: u64) -> &[u8] {
        let rest = self.strings.get(offset as usize..).unwrap_or_default();
        let rest = &rest[..rest.len().min(MAX_NAME_BYTES)];
        CStr::from_bytes_until_nul(rest).map_or(rest, CStr::to_bytes)
    }

    fn fill<'a>(&mut self, data: impl ReadRef<'a>) -> Option<()> {
        let header = Header::parse(data).ok()?;
        // The loader does not know the longer counts that a section header can give.
        (header.e_phnum(LE) != elf::PN_XNUM).then_some(())?;
        let (segments, size) = (header.program_headers(LE, data).ok()?, data.len().ok()?);
        let mut ranges = segments.iter().map(|segment| segment.file_range(LE));
        ranges.all(|(offset, bytes)| offset.saturating_add(bytes) <= size).then_some(())?;
        let find = |kind| segments.iter().find(|segment| segment.p_type(LE) == kind);
        self.has_interpreter = find(elf::PT_INTERP).is_some();
        self.is_program = header.e_type(LE) == elf::ET_EXEC;
        let Some(dynamic) = find(elf::PT_DYNAMIC) else { return Some(()) };
        (dynamic.p_filesz(LE) <= MAX_TABLE_BYTES).then_some(())?;
        let entries = dynamic.dynamic(LE, data).ok()??;
        let end = entries.iter().position(|entry| entry.d_tag(LE) == u64::from(elf::DT_NULL));
        let tables = Tables { data, segments, entries: &entries[..end.unwrap_or(entries.len())] };

        self.strings = tables.bytes(elf::DT_STRTAB, tables.value(elf::DT_STRSZ)?)?.into();
        (tables.values(elf::DT_NEEDED).count() <= MAX_NEEDED).then_some(())?;
        let is_small = header.shnum(LE, data).is_ok_and(|it| it as u64 <= MAX_TABLE_BYTES / 64);
        let sections = is_small.then(|| header.section_headers(LE, data).ok());
        let sections = sections.flatten().unwrap_or_default();
        let symbol_bytes = match sections.iter().find(|it| it.sh_type(LE) == elf::SHT_DYNSYM) {
            Some(section) => section.sh_size(LE),
            None => u64::from(tables.hashed_symbols()?) * size_of::<Sym64<LE>>() as u64,
        };
        let symbols = tables.bytes(elf::DT_SYMTAB, symbol_bytes)?;
        self.symbols = object::slice_from_all_bytes(symbols).ok()?.into();
        self.symbols.retain(|symbol| !symbol.is_local());

        let text = |offset| String::from_utf8_lossy(self.string(offset)).into_owned();
        let has_flag = |tag, flag: u32| tables.value(tag).unwrap_or(0) & u64::from(flag) != 0;
        (self.soname, self.rpath, self.needed) = (
            tables.value(elf::DT_SONAME).map(text),
            tables.value(elf::DT_RPATH).map(text),
            tables.values(elf::DT_NEEDED).map(text).collect(),
        );
        self.has_runpath = tables.value(elf::DT_RUNPATH).is_some();
        self.has_auditor = tables.value(elf::DT_AUDIT).or(tables.value(elf::DT_DEPAUDIT)).is_some();
        self.is_program |= has_flag(elf::DT_FLAGS_1, elf::DF_1_PIE);
        self.binds_now =
            has_flag(elf::DT_FLAGS, elf::DF_BIND_NOW) || has_flag(elf::DT_FLAGS_1, elf::DF_1_NOW);
        Some(())
    }
}

/// The dynamic section, and the tables that it points to.
struct Tables<'a, R> {
    data: R,
    segments: &'a [ProgramHeader64<LE>],
    entries: &'a [Dyn64<LE>],
}

impl<'a, R: ReadRef<'a>> Tables<'a, R> {
    fn values(&self, tag: u32) -> impl Iterator<Item = u64> {
        let tagged = self.entries.iter().filter(move |entry| entry.d_tag(LE) == u64::from(tag));
        tagged.map(|entry| entry.d_val(LE))
    }

    fn value(&self, tag: u32) -> Option<u64> {
        self.values(tag).next()
    }

    /// A table's offset in the file, and the bytes from there to the end of its segment.
    fn place(&self, tag: u32) -> Option<(u64, u64)> {
        let address = self.value(tag)?;
        self.segments.iter().filter(|it| it.p_type(LE) == elf::PT_LOAD).find_map(|segment| {
            let inside = address.checked_sub(segment.p_vaddr(LE))?;
            let left = segment.p_filesz(LE).checked_sub(inside).filter(|&left| left > 0)?;
            Some((segment.p_offset(LE) + inside, left))
        })
    }

    fn bytes(&self, tag: u32, length: u64) -> Option<&'a [u8]> {
        let (offset, left) = self.place(tag)?;
        (length <= left.min(MAX_TABLE_BYTES)).then_some(())?;
        self.data.read_bytes_at(offset, length).ok()
    }

    /// Counts the symbols of a file that was stripped of its sections.
    fn hashed_symbols(&self) -> Option<u32> {
        const MAX_HASH_BYTES: u64 = 16 << 20;
        let table = |tag| self.bytes(tag, self.place(tag)?.1.min(MAX_HASH_BYTES));
        match table(elf::DT_HASH) {
            Some(table) => Some(HashTable::<Header>::parse(LE, table).ok()?.symbol_table_length()),
            None => {
                let table = GnuHashTable::<Header>::parse(LE, table(elf::DT_GNU_HASH)?).ok()?;
                Some(table.symbol_table_length(LE).unwrap_or(table.symbol_base()))
            }
        }
    }
}
