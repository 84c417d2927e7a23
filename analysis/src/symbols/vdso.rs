//! The kernel's vDSO, which is in no file. This process has the same one if the kernel is the same.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use super::elf::Elf;
use super::table::{Found, Table};

const PREFIX: &str = "__vdso_";

pub(super) fn own() -> Option<Elf> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let line = maps.lines().find(|line| line.split_whitespace().nth(5) == Some("[vdso]"))?;
    let (start, end) = line.split_once(' ')?.0.split_once('-')?;
    let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).ok());
    let mut image = vec![0; end?.checked_sub(start?)? as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut image, start?).ok()?;
    Elf::of(image)
}

/// Keeps a function apart from libc's of the same name, which calls it.
pub(super) fn name(symbol: &str) -> String {
    format!("{PREFIX}{}", symbol.strip_prefix(PREFIX).unwrap_or(symbol))
}

/// The exported function that is no more than a jump to `start`, as most of the vDSO's are.
pub(super) fn entry_of(elf: &Elf, table: &Table, start: u64) -> Option<Found> {
    const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
    table.find(table.addresses().find(|&address| {
        let code = elf.code(address, 9).unwrap_or_default();
        let jump = code.strip_prefix(&ENDBR64).unwrap_or(&code);
        let (length, distance) = match *jump {
            [0xe9, a, b, c, d, ..] => (5, i32::from_le_bytes([a, b, c, d])),
            [0xeb, near, ..] => (2, (near as i8).into()),
            _ => return false,
        };
        let next = address + (code.len() - jump.len()) as u64 + length;
        next.wrapping_add_signed(distance.into()) == start
    })?)
}
