//! Tells which function a stub of the procedure linkage table jumps to.

use std::collections::HashMap;

use object::LittleEndian as LE;
use object::elf::{self, Rela64, Sym64};

use super::bytes::Bytes;
use super::elf::Elf;
use super::table;

/// `jmp *OFFSET(%rip)`.
const JUMP: [u8; 2] = [0xff, 0x25];

/// The byte before the offset, in `call OFFSET` and in `call *OFFSET(%rip)`.
const CALL: u8 = 0xe8;
const CALL_THROUGH_SLOT: u8 = 0x15;

/// Where linkers put that jump: first, or after `bnd`, `endbr64` and mold's `mov`.
const JUMP_PLACES: [usize; 6] = [0, 1, 4, 5, 6, 10];

/// What a slot of the global offset table will point to.
pub(super) enum Target {
    Named(String),
    /// Whatever the resolver at this address chooses.
    Indirect(u64),
}

pub(super) struct Plt {
    symbols: Vec<Sym64<LE>>,
    names: Bytes,
    /// By the address of the slot.
    relocations: HashMap<u64, Rela64<LE>>,
}

pub(super) fn is_stub(elf: &Elf, address: u64) -> bool {
    elf.code_section(address)
        .is_some_and(|it| it.name.starts_with(b".plt") || *it.name == *b".iplt")
}

/// Where the direct call that ends just before `next` goes.
pub(super) fn called_directly(elf: &Elf, next: u64) -> Option<u64> {
    call_before(elf, next).filter(|&(opcode, _)| opcode == CALL).map(|(_, to)| to)
}

/// Reads the bytes before `next` as the end of a call: its opcode, and the address that it names.
fn call_before(elf: &Elf, next: u64) -> Option<(u8, u64)> {
    let call = elf.code(next.checked_sub(5)?, 5)?;
    let (&opcode, offset) = call.split_first()?;
    Some((opcode, next.wrapping_add_signed(i32::from_le_bytes(offset.try_into().ok()?).into())))
}

impl Plt {
    pub fn of(elf: &Elf) -> Self {
        let (symbols, names) = table::read(elf, elf::SHT_DYNSYM).unwrap_or_default();
        let mut relocations = HashMap::new();
        let tables = [".rela.plt", ".rela.iplt", ".rela.dyn"].map(|name| elf.contents_of(name));
        for bytes in tables.iter().flatten().filter_map(Bytes::to_vec) {
            let all: &[Rela64<LE>] = object::pod::slice_from_all_bytes(&bytes).unwrap_or_default();
            let kinds = [elf::R_X86_64_JUMP_SLOT, elf::R_X86_64_GLOB_DAT, elf::R_X86_64_IRELATIVE];
            let slots = all.iter().filter(|it| kinds.contains(&it.r_type(LE, false)));
            relocations.extend(slots.map(|it| (it.r_offset.get(LE), *it)));
        }
        Self { symbols, names, relocations }
    }

    /// The function for which the stub at `address` stands in a program that is not relocatable.
    pub fn stand_in(&self, address: u64) -> Option<String> {
        let mut imports = self.symbols.iter().filter(|it| it.st_shndx.get(LE) == elf::SHN_UNDEF);
        self.name(imports.find(|symbol| symbol.st_value.get(LE) == address)?)
    }

    /// The target of the stub that `address` is in.
    pub fn target(&self, elf: &Elf, address: u64) -> Option<Target> {
        let first = elf.code_section(address)?.addresses.start;
        // Section headers do not always say which of the two sizes a stub has.
        let relocation = [8, 16].into_iter().find_map(|size| {
            let start = address - (address - first) % size;
            let stub = elf.code(start, size)?;
            JUMP_PLACES.into_iter().find_map(|at| {
                let offset =
                    i32::from_le_bytes(*stub.get(at..)?.strip_prefix(&JUMP)?.first_chunk()?);
                self.relocations.get(&(start + at as u64 + 6).wrapping_add_signed(offset.into()))
            })
        })?;
        self.target_of(relocation)
    }

    /// The target of a call that ends just before `next` and goes through a stub or a slot.
    pub fn called_before(&self, elf: &Elf, next: u64) -> Option<Target> {
        match call_before(elf, next)? {
            (CALL, to) if is_stub(elf, to) => self.target(elf, to),
            (CALL_THROUGH_SLOT, to) => self.target_of(self.relocations.get(&to)?),
            _ => None,
        }
    }

    fn target_of(&self, relocation: &Rela64<LE>) -> Option<Target> {
        match relocation.r_sym(LE, false) {
            0 => Some(Target::Indirect(relocation.r_addend.get(LE) as u64)),
            index => self.name(self.symbols.get(index as usize)?).map(Target::Named),
        }
    }

    fn name(&self, symbol: &Sym64<LE>) -> Option<String> {
        self.names.text_at(symbol.st_name.get(LE) as usize).filter(|name| !name.is_empty())
    }
}
