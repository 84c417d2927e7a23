//! Where functions start, from the unwinding tables that even a stripped file keeps.

use gimli::{BaseAddresses, CieOrFde, EhFrame, EhFrameHdr, ParsedEhFrameHdr, UnwindSection};

use super::bytes::Bytes;
use super::elf::Elf;

type Entry = gimli::FrameDescriptionEntry<Bytes>;

pub(super) struct Extents {
    frames: EhFrame<Bytes>,
    bases: BaseAddresses,
    index: Index,
}

enum Index {
    Linked(ParsedEhFrameHdr<Bytes>),
    /// A static program has none of its own. It is sorted by address.
    Built(Vec<Entry>),
}

impl Extents {
    pub fn of(elf: &Elf) -> Option<Self> {
        let section = elf.section(".eh_frame")?;
        let frames = EhFrame::from(elf.contents(section)?);
        let mut bases = BaseAddresses::default().set_eh_frame(section.addresses.start);
        let linked = elf.section(".eh_frame_hdr").and_then(|section| {
            bases = bases.clone().set_eh_frame_hdr(section.addresses.start);
            EhFrameHdr::from(elf.contents(section)?).parse(&bases, 8).ok()
        });
        let index = match linked.filter(|header| header.table().is_some()) {
            Some(header) => Index::Linked(header),
            None => {
                let (mut entries, mut all) = (frames.entries(&bases), Vec::new());
                while let Ok(Some(entry)) = entries.next() {
                    if let CieOrFde::Fde(partial) = entry {
                        all.extend(partial.parse(EhFrame::cie_from_offset));
                    }
                }
                all.sort_by_key(Entry::initial_address);
                Index::Built(all)
            }
        };
        Some(Self { frames, bases, index })
    }

    /// The start of the function that `address` is in.
    pub fn start(&self, address: u64) -> Option<u64> {
        let Self { frames, bases, index } = self;
        let entry = match index {
            Index::Linked(header) => {
                let table = header.table()?;
                table.fde_for_address(frames, bases, address, EhFrame::cie_from_offset).ok()?
            }
            Index::Built(all) => {
                all[..all.partition_point(|it| it.initial_address() <= address)].last()?.clone()
            }
        };
        // A signal's trampoline is described from one byte before it, for unwinders that subtract one.
        let start = entry.initial_address().checked_add(entry.is_signal_trampoline().into())?;
        entry.contains(address).then_some(start)
    }
}
