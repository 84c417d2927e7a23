//! The headers of a 64-bit ELF image, and lazy access to its sections.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use gimli::Reader;
use object::elf::{self, CompressionHeader64, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, ReadCache, ReadRef};

use super::bytes::{Bytes, Compression, MAX_EXPANDED_BYTES, most_expanded};
use super::source::{Source, open_regular};

/// A build id is looked for in so many notes of up to this size. Each is read whole, and they may overlap.
const MAX_NOTES: usize = 256;
const MAX_NOTE_BYTES: u64 = 1 << 20;

pub(super) struct Elf {
    pub source: Source,
    /// Empty if it has none.
    pub build_id: Vec<u8>,
    pub sections: Vec<Section>,
    segments: Vec<Segment>,
}

pub(super) struct Section {
    pub name: Box<[u8]>,
    pub kind: u32,
    pub link: usize,
    pub addresses: Range<u64>,
    flags: u64,
    offset: u64,
    bytes: u64,
}

struct Segment {
    offset: u64,
    address: u64,
    file_bytes: u64,
    memory_bytes: u64,
    alignment: u64,
    is_code: bool,
}

impl Elf {
    /// `Ok(None)` is a file of another kind.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        let (file, metadata) = open_regular(path)?;
        Ok(Self::parse(&ReadCache::new(file), Source::File((path.into(), metadata).into())))
    }

    pub fn of(bytes: Vec<u8>) -> Option<Self> {
        let bytes = Rc::<[u8]>::from(bytes);
        Self::parse(&*bytes, Source::Memory(bytes.clone()))
    }

    fn parse<'a>(data: impl ReadRef<'a>, source: Source) -> Option<Self> {
        let header = FileHeader64::<LE>::parse(data).ok()?;
        let programs = header.program_headers(LE, data).unwrap_or_default();
        let table = header.sections(LE, data).unwrap_or_default();
        let in_sections = table.iter().filter(|it| it.sh_size(LE) <= MAX_NOTE_BYTES);
        let in_sections = in_sections.map(|section| section.notes(LE, data));
        let in_segments = programs.iter().filter(|it| it.p_filesz(LE) <= MAX_NOTE_BYTES);
        let in_segments = in_segments.map(|segment| segment.notes(LE, data));
        let mut notes = in_sections
            .chain(in_segments)
            .flatten()
            .flatten()
            .take(MAX_NOTES)
            .flat_map(|notes| notes.map_while(Result::ok));
        let build_id = notes.find(|note| {
            note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID
        });
        let sections = table.iter().map(|section| Section {
            name: table.section_name(LE, section).unwrap_or_default().into(),
            kind: section.sh_type(LE),
            link: section.sh_link(LE) as usize,
            addresses: section.sh_addr(LE)..section.sh_addr(LE).saturating_add(section.sh_size(LE)),
            flags: section.sh_flags(LE),
            offset: section.sh_offset(LE),
            bytes: section.sh_size(LE),
        });
        let loaded = programs.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD);
        let segments = loaded.map(|segment| Segment {
            offset: segment.p_offset(LE),
            address: segment.p_vaddr(LE),
            file_bytes: segment.p_filesz(LE),
            memory_bytes: segment.p_memsz(LE),
            alignment: segment.p_align(LE),
            is_code: segment.p_flags(LE) & elf::PF_X != 0,
        });
        Some(Self {
            source,
            build_id: build_id.map_or(Vec::new(), |note| note.desc().into()),
            sections: sections.collect(),
            segments: segments.collect(),
        })
    }

    /// The address, as symbols and debug information give it, of an offset in the file.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        self.segments.iter().find_map(|segment| {
            let within =
                offset.checked_sub(segment.offset).filter(|&at| at < segment.file_bytes)?;
            segment.address.checked_add(within)
        })
    }

    /// Makes a debug file answer [`address_of`](Self::address_of) for the file that it was taken
    /// from. `objcopy` drops the offsets, but a linker puts each segment at the first that fits
    /// its address.
    pub fn restore_offsets(&mut self) {
        if self.segments.iter().all(|it| !it.is_code || it.file_bytes == it.memory_bytes) {
            return;
        }
        let mut end = 0u64;
        for segment in &mut self.segments {
            let padding = segment.address.wrapping_sub(end) % segment.alignment.max(1);
            (segment.offset, segment.file_bytes) =
                (end.wrapping_add(padding), segment.memory_bytes);
            end = segment.offset.wrapping_add(segment.file_bytes);
        }
    }

    /// The loaded bytes at `address`, up to `length` of them.
    pub fn code(&self, address: u64, length: u64) -> Option<Vec<u8>> {
        let section = self.code_section(address).filter(|it| it.kind != elf::SHT_NOBITS)?;
        let offset = section.offset.checked_add(address - section.addresses.start)?;
        self.source.read(offset, length.min(section.addresses.end - address) as usize)
    }

    pub fn code_section(&self, address: u64) -> Option<&Section> {
        let is_code = |section: &&Section| section.flags & u64::from(elf::SHF_EXECINSTR) != 0;
        self.sections.iter().filter(is_code).find(|section| section.addresses.contains(&address))
    }

    /// One that has contents here. `.debug_info` also finds the older `.zdebug_info`.
    pub fn section(&self, name: &str) -> Option<&Section> {
        let has_name = |section: &&Section| match section.name.strip_prefix(b".z") {
            Some(rest) => rest == &name.as_bytes()[1..],
            None => *section.name == *name.as_bytes(),
        };
        self.sections.iter().filter(|section| section.kind != elf::SHT_NOBITS).find(has_name)
    }

    pub fn section_of_kind(&self, kind: u32) -> Option<&Section> {
        self.sections.iter().find(|section| section.kind == kind && section.bytes > 0)
    }

    /// The contents of a section, expanded if it is compressed.
    pub fn contents(&self, section: &Section) -> Option<Bytes> {
        let (skipped, expanded) = self.packing(section)?;
        let stored = section.bytes.checked_sub(skipped)?;
        Bytes::new(&self.source, section.offset + skipped, stored, expanded)
    }

    /// Whether some compressed section is ignored for its size.
    pub fn has_swollen_section(&self) -> bool {
        self.sections.iter().any(|section| match self.packing(section) {
            Some((skipped, Some((_, length)))) => {
                length > most_expanded(section.bytes.saturating_sub(skipped))
            }
            _ => false,
        })
    }

    /// The length of a section's own header, and how and from what size the rest is compressed.
    fn packing(&self, section: &Section) -> Option<(u64, Option<(Compression, u64)>)> {
        let offset = section.offset;
        Some(if section.flags & u64::from(elf::SHF_COMPRESSED) != 0 {
            let head = self.source.read(offset, size_of::<CompressionHeader64<LE>>())?;
            let (header, _) = object::from_bytes::<CompressionHeader64<LE>>(&head).ok()?;
            let compression = match header.ch_type.get(LE) {
                elf::ELFCOMPRESS_ZLIB => Compression::Zlib,
                elf::ELFCOMPRESS_ZSTD => Compression::Zstd,
                _ => return None,
            };
            (head.len() as u64, Some((compression, header.ch_size.get(LE))))
        } else if section.name.starts_with(b".zdebug") {
            let head = self.source.read(offset, 12)?;
            let length = u64::from_be_bytes(head.strip_prefix(b"ZLIB")?.try_into().ok()?);
            (head.len() as u64, Some((Compression::Zlib, length)))
        } else {
            (0, None)
        })
    }

    pub fn contents_of(&self, name: &str) -> Option<Bytes> {
        self.contents(self.section(name)?)
    }

    /// The file that a section such as `.gnu_debuglink` names, and the bytes after the name.
    pub fn link(&self, name: &str) -> Option<(Vec<u8>, Vec<u8>)> {
        let mut rest = self.contents_of(name)?;
        Some((rest.read_null_terminated_slice().ok()?.to_vec()?, rest.to_vec()?))
    }

    /// MiniDebugInfo: the symbols that `.dynsym` lacks, as an image inside this one.
    pub fn embedded(&self) -> Option<Self> {
        let (stored, mut bytes) = (self.contents_of(".gnu_debugdata")?.to_vec()?, Vec::new());
        let limit = MAX_EXPANDED_BYTES / 16;
        let decoder = lzma_rust2::XzReader::new_mem_limit(&*stored, false, (limit >> 10) as u32);
        let most = (limit as u64).min(most_expanded(stored.len() as u64));
        decoder.take(most).read_to_end(&mut bytes).ok()?;
        Self::of(bytes)
    }
}
