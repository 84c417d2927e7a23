//! Libraries whose tables lead in circles, out of the file, or to gigabytes.

use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use object::LittleEndian as LE;
use object::elf::{FileHeader64, SHF_COMPRESSED};
use object::read::elf::FileHeader;
use roctap_fuzz::{scan_library, seeds};

use crate::limits::{MIB, recorded};
use crate::roctap;
use crate::targets::target;

/// Where a section's header has these.
const FLAGS: usize = 8;
const OFFSET: usize = 24;
const SIZE: usize = 32;

fn section_header(library: &[u8], name: &str) -> usize {
    let header = FileHeader64::<LE>::parse(library).unwrap();
    let sections = header.sections(LE, library).unwrap();
    header.e_shoff(LE) as usize + 64 * sections.section_by_name(LE, name.as_bytes()).unwrap().0.0
}

fn put(library: &mut [u8], at: usize, value: usize) {
    library[at..][..8].copy_from_slice(&value.to_le_bytes());
}

/// How many names are found in memory, once the words of a section from `first` on are all `word`.
fn found_with(seed: usize, section: &str, first: usize, word: u32) -> u64 {
    let mut library = seeds::libraries().remove(seed);
    let header = section_header(&library, section);
    let [offset, size] = [OFFSET, SIZE]
        .map(|at| usize::from_le_bytes(*library[header + at..].first_chunk().unwrap()));
    library[offset..][..size].as_chunks_mut().0[first..].fill(word.to_le_bytes());
    (target("elf-loaded").run)(&library)
}

#[test]
fn a_lookup_in_memory_neither_loops_nor_leaves_its_segment() {
    // Every chain leads to symbol 1, and that to itself.
    assert!(found_with(1, ".hash", 2, 1) <= 1);
    for (seed, section) in [(1, ".hash"), (0, ".gnu.hash"), (0, ".dynsym"), (0, ".dynstr")] {
        for word in [0x4_0000, u32::MAX] {
            assert_eq!(found_with(seed, section, 1, word), 0, "{section}");
        }
    }
    assert_eq!(found_with(0, ".rela.dyn", 0, 0x4_0006), 3);
}

#[test]
fn a_table_past_the_limit_is_not_read() {
    // Only the host heeds the size that a section gives for the names.
    for (section, found) in [(".dynsym", 0), (".dynstr", 3)] {
        let (mut library, file) =
            (seeds::libraries().remove(0), tempfile::NamedTempFile::new().unwrap());
        let header = section_header(&library, section);
        put(&mut library, header + SIZE, 24 * 11 * MIB);
        fs::write(&file, library).unwrap();
        file.as_file().set_len(1 << 30).unwrap();
        assert_eq!(scan_library(file.path()), found, "{section}");
    }
}

#[test]
fn a_bomb_in_a_debug_section_costs_only_the_lines() {
    let mut zeros = ZlibEncoder::new(Vec::new(), Compression::best());
    zeros.write_all(&[0; MIB]).unwrap();
    let head = [1, 2048 * MIB, 1].map(usize::to_le_bytes).concat();
    let contents = [head, zeros.finish().unwrap().repeat(2048)].concat();
    let mut library = seeds::libraries().remove(0);
    let (header, end) = (section_header(&library, ".debug_info"), library.len());
    for (field, value) in [(FLAGS, SHF_COMPRESSED as usize), (OFFSET, end), (SIZE, contents.len())]
    {
        put(&mut library, header + field, value);
    }
    library.extend(contents);

    let id = String::from_utf8(seeds::BUILD_ID.into()).unwrap();
    let samples =
        (0x300..0x600).step_by(8).map(|offset| format!("20 1 0 0 1 1 1 0 + 0 1 {offset}\n"));
    let directory = recorded(&format!(
        "file 1:a\nchunk 0 0 0:smpl\n18 1 0 128\n12 1 0 0 4:{id}lib.so\n19 1 1 0\n{}",
        String::from_iter(samples)
    ));
    fs::write(directory.path().join("lib.so"), library).unwrap();
    let (status, stdout, stderr) = roctap(directory.path(), "report run --json");
    assert!(status == 0 && stdout.contains("rocprofiler_configure"), "{stdout}{stderr}");
    let note = "lib.so may be missing: a compressed debug section claims over 250 times its size";
    assert!(stderr.contains(note) && stderr.contains("--decompress-debug-sections"), "{stderr}");
}
