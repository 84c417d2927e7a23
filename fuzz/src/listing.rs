//! A recording as text, in which a changed number leaves the records around it well-formed.
//!
//! Any text is a listing. The numbers and kinds are those of `docs/reference/recording-format.md`.
//!
//! | Line | Is |
//! | --- | --- |
//! | `file NUMBERS:HOST` | A new process file, with the numbers of its process record |
//! | `head OFFSET VALUE` | A word of its header |
//! | `chunk STREAM POSITION THREAD:TAG` | A new chunk |
//! | `> OPERATION TIME`, `< TIME` | A call's entry and exit |
//! | `( SITE TIME`, `) TIME` | A frame's. With square brackets it is continued or suspended |
//! | `KIND NUMBERS + NUMBERS = WORDS:TEXT` | A long record. Its text is the last three parts, if any |

use std::fs;
use std::path::Path;

use crate::PAGE_BYTES;

/// The others are left out, since each costs system calls.
const MAX_FILES: usize = 8;

#[derive(Default)]
struct File {
    page: Vec<u8>,
    /// The header's words after the magic and the size, and the records.
    chunks: Vec<([u32; 4], Vec<u8>)>,
    words: Vec<(usize, u64)>,
}

/// Writes the process files, as `0.roctap` and so on.
pub fn write(listing: &[u8], directory: &Path) {
    for (number, bytes) in assemble(listing).into_iter().enumerate() {
        fs::write(directory.join(format!("{number}.roctap")), bytes).unwrap();
    }
}

/// The bytes of the process files.
pub fn assemble(listing: &[u8]) -> Vec<Vec<u8>> {
    let mut files = Vec::<File>::new();
    for line in listing.split(|&byte| byte == b'\n') {
        let (head, text) = split(line.trim_ascii_start(), b':');
        let (head, words) = split(head, b'=');
        let (head, more) = split(head, b'+');
        let (verb, rest) = split(head, b' ');
        let given = numbers(rest);
        let [a, b, c] = [0, 1, 2].map(|at| given.get(at).copied().unwrap_or(0));
        match (verb, files.last_mut()) {
            (b"file", _) => {
                let mut page = b"ROCTAP\0\n\x01".to_vec();
                page.resize(128, 0);
                page.extend(long(0, &given, &[text, b"\0", text, b"\0app"].concat()));
                files.push(File { page, ..File::default() });
            }
            (b"head", Some(file)) => file.words.push((a as usize % (PAGE_BYTES - 7), b)),
            (b"chunk", Some(file)) => {
                let tag = text.first_chunk().map_or(0, |&tag| u32::from_le_bytes(tag));
                file.chunks.push(([a as u32, b as u32, c as u32, tag], Vec::new()));
            }
            (_, Some(File { chunks, .. })) if !chunks.is_empty() => {
                let frame = |tag: u64, rest: u64| (rest << 8 | tag).to_le_bytes().to_vec();
                let record = match (verb, &numbers(verb)[..]) {
                    (b">", _) => [&[1][..], &(a as u16).to_le_bytes(), &encoded(&[b])].concat(),
                    (b"<", _) => [vec![2], encoded(&[a])].concat(),
                    (b"(", _) => frame(4, b << 24 | a & 0xff_ffff),
                    (b"[", _) => frame(5, b << 24 | a & 0xff_ffff),
                    (b")", _) => frame(6, a),
                    (b"]", _) => frame(7, a),
                    (_, &[kind]) => {
                        let words = numbers(words).into_iter().flat_map(u64::to_le_bytes).collect();
                        let text = [encoded(&numbers(more)), text.into(), words].concat();
                        [vec![3], long(kind as u8, &given, &text)].concat()
                    }
                    _ => continue,
                };
                chunks.last_mut().unwrap().1.extend(record);
            }
            _ => {}
        }
    }
    files.into_iter().take(MAX_FILES).map(File::finish).collect()
}

impl File {
    fn finish(self) -> Vec<u8> {
        let Self { page: mut bytes, chunks, words } = self;
        bytes.resize(PAGE_BYTES, 0);
        let mut usual = vec![(56, chunks.len() as u64)];
        for (index, (header, records)) in chunks.into_iter().enumerate() {
            let size = (24 + records.len()).next_multiple_of(PAGE_BYTES);
            let end = bytes.len() + size;
            bytes.extend(b"RTCK");
            bytes.extend([size as u32].into_iter().chain(header).flat_map(u32::to_le_bytes));
            bytes.extend(records);
            bytes.resize(end, 0);
            usual.extend([(16, end as u64), (72 + 8 * (index % 7), header[3].into())]);
        }
        for (at, word) in usual.into_iter().chain(words) {
            bytes[at..][..8].copy_from_slice(&word.to_le_bytes());
        }
        bytes
    }
}

fn split(text: &[u8], mark: u8) -> (&[u8], &[u8]) {
    text.iter().position(|&it| it == mark).map_or((text, &[]), |at| (&text[..at], &text[at + 1..]))
}

/// One that is too long wraps.
fn numbers(text: &[u8]) -> Vec<u64> {
    let add = |sum: u64, digit: &u8| sum.wrapping_mul(10).wrapping_add((digit - b'0').into());
    let runs = text.split(|byte| !byte.is_ascii_digit()).filter(|run| !run.is_empty());
    runs.take(255).map(|run| run.iter().fold(0, add)).collect()
}

fn encoded(numbers: &[u64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for &(mut number) in numbers {
        while number >= 0x80 {
            bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        bytes.push(number as u8);
    }
    bytes
}

fn long(kind: u8, numbers: &[u64], text: &[u8]) -> Vec<u8> {
    let body = [&[numbers.len() as u8][..], &encoded(numbers), text].concat();
    [vec![kind], encoded(&[body.len() as u64]), body].concat()
}
