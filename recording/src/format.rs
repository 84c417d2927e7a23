//! The sizes, offsets and bit layouts that writer and reader share. All are little-endian.

/// The format version that this build writes, and the newest that it reads.
pub const VERSION: u32 = 1;

/// Operation ids are below this.
pub const MAX_OPERATIONS: usize = 1 << 11;

/// The writer cuts a name or message to this length.
pub const MAX_TEXT_BYTES: usize = 1 << 19;

/// The size of the file header. Chunks start at, and are, multiples of it.
pub const PAGE_BYTES: usize = 4096;

/// Byte offsets in the file header.
pub mod header {
    pub const MAGIC: [u8; 8] = *b"ROCTAP\0\n";
    pub const VERSION_AT: usize = 8;
    /// `u64`: where the next chunk may start.
    pub const CLAIMED_AT: usize = 16;
    /// `u64`: how many streams have been started.
    pub const STREAMS_AT: usize = 24;
    /// `u64`: how many writers have not finished. Zero means that the file is complete.
    pub const WRITERS_AT: usize = 32;
    /// `u64`: how many events could not be written.
    pub const LOST_AT: usize = 40;
    /// `u64`: when the last writer finished.
    pub const END_AT: usize = 48;
    /// `u64`: how many chunks have been started, so that a reader can tell when one is missing.
    pub const CHUNKS_AT: usize = 56;
    /// A long record that describes the process.
    pub const PROCESS_AT: usize = 128;
}

/// The words that start a chunk.
pub mod chunk {
    pub const MAGIC: u32 = u32::from_le_bytes(*b"RTCK");
    pub const HEADER_WORDS: usize = 6;
    pub const MAX_BYTES: usize = 1 << 20;

    /// What follows the magic.
    #[derive(Clone, Copy, Debug)]
    pub struct Header {
        pub bytes: u32,
        pub stream: u32,
        pub sequence: u32,
        pub thread: u32,
        pub plugin: u32,
    }

    impl Header {
        pub fn to_words(self) -> [u32; HEADER_WORDS] {
            [MAGIC, self.bytes, self.stream, self.sequence, self.thread, self.plugin]
        }

        pub fn from_words(words: [u32; HEADER_WORDS]) -> Option<Self> {
            let [magic, bytes, stream, sequence, thread, plugin] = words;
            let size = bytes as usize;
            let fits = (1..=MAX_BYTES).contains(&size) && size.is_multiple_of(super::PAGE_BYTES);
            (magic == MAGIC && fits).then_some(Self { bytes, stream, sequence, thread, plugin })
        }
    }
}

/// The first word of a record. Its low two bits are the tag, and a zero word ends the chunk.
pub mod word {
    pub const TAG_MASK: u32 = 3;
    pub const ENTER: u32 = 1;
    pub const EXIT: u32 = 2;
    pub const LONG: u32 = 3;

    /// Longer gaps need a sync record first.
    pub const ENTER_DELTA_LIMIT_NS: u64 = 1 << 19;
    pub const EXIT_DELTA_LIMIT_NS: u64 = 1 << 30;

    pub const fn enter(operation: usize, delta_ns: u64) -> u32 {
        ENTER | (operation as u32) << 2 | (delta_ns as u32) << 13
    }

    pub const fn enter_parts(word: u32) -> (u16, u64) {
        ((word >> 2 & 0x7ff) as u16, (word >> 13) as u64)
    }

    pub const fn exit(delta_ns: u64) -> u32 {
        EXIT | (delta_ns as u32) << 2
    }

    pub const fn exit_delta_ns(word: u32) -> u64 {
        (word >> 2) as u64
    }

    pub const fn long(kind: u8, body_bytes: usize) -> u32 {
        LONG | (kind as u32) << 2 | (body_bytes as u32) << 10
    }

    pub const fn long_parts(word: u32) -> (u8, usize) {
        ((word >> 2) as u8, (word >> 10) as usize)
    }
}

/// The kinds of long record.
pub mod kind {
    pub const PROCESS: u8 = 0;
    pub const SYNC: u8 = 1;
    pub const OPERATION: u8 = 2;
    pub const THREAD_NAME: u8 = 3;
    pub const MESSAGE: u8 = 4;
    pub const RANGE_ID: u8 = 5;
    pub const AGENT: u8 = 6;
    pub const KERNEL: u8 = 7;
    pub const LAUNCH: u8 = 8;
    pub const DISPATCH: u8 = 9;
    pub const COPY: u8 = 10;
}

const MAX_NUMBERS: usize = 24;

/// The body of a long record: a count, that many LEB128 numbers, then text up to its end.
///
/// A reader takes absent numbers as zero and skips extra ones, so a kind can gain fields.
pub struct Body<'a> {
    pub kind: u8,
    encoded: [u8; 1 + MAX_NUMBERS * 10],
    encoded_bytes: usize,
    text: &'a [u8],
}

impl<'a> Body<'a> {
    pub fn new<const N: usize>(kind: u8, numbers: [u64; N], text: &'a [u8]) -> Self {
        const { assert!(N <= MAX_NUMBERS) };
        let mut encoded = [0; 1 + MAX_NUMBERS * 10];
        encoded[0] = N as u8;
        let mut at = 1;
        for mut number in numbers {
            while number >= 0x80 {
                encoded[at] = number as u8 | 0x80;
                number >>= 7;
                at += 1;
            }
            encoded[at] = number as u8;
            at += 1;
        }
        Self { kind, encoded, encoded_bytes: at, text: &text[..text.len().min(MAX_TEXT_BYTES)] }
    }

    pub fn parts(&self) -> [&[u8]; 2] {
        [&self.encoded[..self.encoded_bytes], self.text]
    }

    pub fn first_word(&self) -> u32 {
        word::long(self.kind, self.encoded_bytes + self.text.len())
    }

    /// The size of the whole record, with its first word and padding.
    pub fn words(&self) -> usize {
        1 + (self.encoded_bytes + self.text.len()).div_ceil(4)
    }
}

/// Splits the body of a long record into its first `N` numbers and its text.
pub fn parse_body<const N: usize>(body: &[u8]) -> Option<([u64; N], &[u8])> {
    let (&count, mut rest) = body.split_first()?;
    let mut numbers = [0; N];
    for index in 0..usize::from(count) {
        let length = rest.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
        let (digits, after) = rest.split_at(length);
        if let Some(number) = numbers.get_mut(index) {
            *number = digits.iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f));
        }
        rest = after;
    }
    Some((numbers, rest))
}

/// Splits off the long record that starts `bytes`: its kind, its body and what follows it.
pub fn split_long(bytes: &[u8]) -> Option<(u8, &[u8], &[u8])> {
    let (first, rest) = bytes.split_first_chunk()?;
    let (kind, body_bytes) = word::long_parts(u32::from_le_bytes(*first));
    let (padded, rest) = rest.split_at_checked(body_bytes.next_multiple_of(4))?;
    Some((kind, &padded[..body_bytes], rest))
}
