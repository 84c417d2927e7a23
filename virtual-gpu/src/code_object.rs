//! Finds a kernel's name in the code object that the runtime loaded into device memory.
//!
//! A loaded code object starts with its ELF header, on a page boundary below its kernel
//! descriptors, and keeps its dynamic symbol table.

use std::mem::offset_of;

use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Sym};

use crate::memory::{Fault, Memory, View};

const PAGE_BYTES: u64 = 4096;

const DT_NULL: u64 = 0;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;

/// Reads one field of an ELF structure that starts at `$start`.
macro_rules! field {
    ($view:expr, $start:expr, $type:ident . $field:ident) => {
        $view.read($start.wrapping_add(offset_of!($type, $field) as u64)).ok()
    };
}

/// The symbol of a kernel descriptor, or `None` if it is in no code object, as ROCr's own are not.
pub fn kernel_name(memory: &Memory, descriptor: u64) -> Result<Option<String>, Fault> {
    let view = memory.view(descriptor)?;
    let pages = (0..=descriptor / PAGE_BYTES).rev().map(|page| page * PAGE_BYTES);
    let mut starts = pages.map_while(|page| Some((page, view.read::<[u8; 4]>(page).ok()?)));
    let header = starts.find(|(_, magic)| magic == b"\x7fELF");
    Ok(header.map(|(base, _)| symbol(&view, base, descriptor).unwrap_or_else(|| "unknown".into())))
}

fn symbol(view: &View, base: u64, address: u64) -> Option<String> {
    let dynamic = dynamic_section(view, base)?;
    let table = |wanted| {
        let entries = (dynamic..).step_by(16).map_while(|entry| view.read::<[u64; 2]>(entry).ok());
        let mut entries = entries.take_while(|&[tag, _]| tag != DT_NULL);
        base.checked_add(entries.find(|&[tag, _]| tag == wanted)?[1])
    };
    let [_buckets, count] = view.read::<[u32; 2]>(table(DT_HASH)?).ok()?;
    let mut symbols = (table(DT_SYMTAB)?..).step_by(size_of::<Elf64_Sym>()).take(count as usize);
    let found = symbols.find(|at| field!(view, at, Elf64_Sym.st_value) == Some(address - base))?;

    let name_offset: u32 = field!(view, found, Elf64_Sym.st_name)?;
    let name = table(DT_STRTAB)?.checked_add(name_offset.into())?;
    let bytes = (name..).map_while(|at| view.read::<u8>(at).ok()).take_while(|&byte| byte != 0);
    // The name ends a line of the log, so it must not hold a line break.
    Some(String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).replace(char::is_control, "?"))
}

fn dynamic_section(view: &View, base: u64) -> Option<u64> {
    let first = base.checked_add(field!(view, base, Elf64_Ehdr.e_phoff)?)?;
    let count: u16 = field!(view, base, Elf64_Ehdr.e_phnum)?;
    let mut headers = (first..).step_by(size_of::<Elf64_Phdr>()).take(count.into());
    let found = headers.find(|at| field!(view, at, Elf64_Phdr.p_type) == Some(libc::PT_DYNAMIC))?;
    base.checked_add(field!(view, found, Elf64_Phdr.p_vaddr)?)
}
