//! The sizes, offsets and bit layouts that writer and reader share. All are little-endian.

/// The format version of every file but a flight recorder's.
pub const VERSION: u32 = 1;

/// That of a flight recorder's file, which an earlier reader would take for a damaged one. It is the
/// newest that this build reads.
pub const RECYCLING_VERSION: u32 = 2;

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
    /// `u32`: the rank that MPI gave, plus one, or zero.
    pub const RANK_AT: usize = 12;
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
    /// `u64`: where the header lives in the writing process, if the file cannot be mapped.
    pub const SHADOW_AT: usize = 64;
    /// `u64`s: the tags of the first writers, and then zeros.
    pub const PLUGINS_AT: usize = 72;
    /// `u64`: the tag of the plugin that writes the windows.
    pub const WINDOWS_WRITER_AT: usize = 3456;
    /// `u64`s: the [`Windows`](crate::window::Windows).
    pub const WINDOWS_AT: usize = 3464;
    /// `u64`: how many bytes a flight recorder keeps, or zero.
    pub const LIMIT_AT: usize = WINDOWS_AT + 8 * crate::window::WORDS;
    /// `u64`s: how many chunks it has dropped, how many bytes were in them, and when the last closed.
    pub const DROPPED_CHUNKS_AT: usize = LIMIT_AT + 8;
    pub const DROPPED_BYTES_AT: usize = LIMIT_AT + 16;
    pub const DROPPED_UNTIL_AT: usize = LIMIT_AT + 24;
    /// `u64`: where its pool of chunks lives in the writing process.
    pub const POOL_AT: usize = LIMIT_AT + 32;
    /// `u64`: how the image says that it ended, or zero.
    pub const OWN_ENDING_AT: usize = POOL_AT + 8;
    /// There: the writers have finished, and other libraries' destructors have yet to.
    pub const EXITING: u64 = 5;
    /// `u64`s: how `roctap record` saw it end, or zero, and when.
    pub const SEEN_ENDING_AT: usize = OWN_ENDING_AT + 8;
    /// `u64`: one if the file says how any child ended.
    pub const HAS_CHILDREN_AT: usize = SEEN_ENDING_AT + 16;
    /// `u64`: the `errno` with which the system last refused a writer, or zero.
    pub const REFUSAL_AT: usize = HAS_CHILDREN_AT + 8;
    /// A long record without its tag, which describes the process.
    pub const PROCESS_AT: usize = 128;
    /// `u64`: how many streams of clock pairs have been started. For writers only.
    pub const PROCESS_STREAMS_AT: usize = super::PAGE_BYTES - 16;
    /// `u64`: when the next clock pair is due, or zero if none ever is. For writers only.
    pub const PAIR_DUE_AT: usize = super::PAGE_BYTES - 8;
}

/// The words that start a chunk.
pub mod chunk {
    pub const MAGIC: u32 = u32::from_le_bytes(*b"RTCK");
    pub const HEADER_WORDS: usize = 6;
    pub const MAX_BYTES: usize = 1 << 20;
    /// The thread of the streams that hold a flight recorder's definitions.
    pub const DEFINITIONS_THREAD: u32 = u32::MAX;

    /// What follows the magic.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// The first byte of a record.
///
/// Only very short calls can come fast enough for their bytes to cost time, as when a program
/// polls. Those get the one-byte forms.
pub mod tag {
    /// Ends the chunk.
    pub const END: u8 = 0;
    /// Then the operation as a `u16`, and the time since the last entry or exit as a number.
    pub const ENTER: u8 = 1;
    /// Then the time since the last entry or exit, as a number.
    pub const EXIT: u8 = 2;
    /// Then a kind, the length of the body as a number, and the body.
    pub const LONG: u8 = 3;
    /// The records of frames are one word, with the tag in its low byte. This is a `u64`, with the
    /// site in the next 24 bits and the time in the last 32.
    pub const FRAME_ENTER: u8 = 4;
    /// As [`FRAME_ENTER`], for a frame that began earlier.
    pub const FRAME_CONTINUE: u8 = 5;
    /// A `u64`, with the time in the other 56 bits.
    pub const FRAME_EXIT: u8 = 6;
    /// As [`FRAME_EXIT`], for a frame that is about to be continued.
    pub const FRAME_SUSPEND: u8 = 7;
    /// As [`FRAME_EXIT`], in a `u32`.
    pub const FRAME_QUICK_EXIT: u8 = 8;
    /// As [`FRAME_ENTER`], in a `u32` with 12 bits for each.
    pub const FRAME_QUICK_ENTER: u8 = 9;
    /// Plus the time: an exit. Where the sync says so, this and the next are for frames.
    pub const QUICK_EXIT: u8 = 16;
    /// Plus the time: an entry of the same operation as the last, or of the site in the next `u16`.
    pub const QUICK_REPEAT: u8 = QUICK_EXIT + QUICK_LIMIT_NS as u8;
    pub const QUICK_LIMIT_NS: u64 = 120;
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
    pub const TREE: u8 = 11;
    pub const MODULE: u8 = 12;
    pub const SITE: u8 = 13;
    pub const PATH: u8 = 14;
    pub const MEASUREMENT: u8 = 15;
    pub const TRACING: u8 = 16;
    pub const TRACING_TEXT: u8 = 17;
    pub const SAMPLING: u8 = 18;
    pub const SAMPLED_THREAD: u8 = 19;
    pub const SAMPLE: u8 = 20;
    pub const READING: u8 = 21;
    pub const LINK: u8 = 22;
    pub const RANGE_EDGE: u8 = 23;
    pub const COPIED: u8 = 24;
    pub const COMMUNICATOR: u8 = 25;
    pub const EXCHANGE: u8 = 26;
    pub const CLOCKS: u8 = 27;
    pub const PLACEMENT: u8 = 28;
    pub const CHILD: u8 = 29;
    pub const MEMORY: u8 = 30;
    pub const PREAMBLE: u8 = 31;
    pub const LAUNCH_STACK: u8 = 32;
    pub const QUEUED_FROM: u8 = 33;
    pub const FINISHED_FROM: u8 = 34;
}

/// The longest encoding of a number.
pub const NUMBER_BYTES: usize = 10;

/// The longest record that is not a long one: an entry.
pub const CALL_BYTES: usize = 3 + NUMBER_BYTES;
const TOP_BITS: u64 = 0x8080_8080_8080_8080;
const MAX_NUMBERS: usize = 24;

/// Encodes a number as LEB128: seven bits a byte, lowest first, with the top bit set but in the last.
#[inline(always)]
pub fn put_number(mut number: u64, mut put: impl FnMut(u8)) {
    while number >= 0x80 {
        put(number as u8 | 0x80);
        number >>= 7;
    }
    put(number as u8);
}

/// Takes a number off the front of `bytes`.
#[inline(always)]
pub fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    if let [byte @ ..0x80, ref rest @ ..] = **bytes {
        *bytes = rest;
        return Some(byte.into());
    }
    // Times and handles take five to eight bytes, which are read at once. The length of a shorter
    // number is better guessed than waited for.
    const FOUR_GO_ON: u64 = 0x8080_8080;
    let word = bytes.first_chunk().map_or(0, |&word| u64::from_le_bytes(word));
    let ends = !word & TOP_BITS;
    if word & FOUR_GO_ON == FOUR_GO_ON && ends != 0 {
        *bytes = &bytes[ends.trailing_zeros() as usize / 8 + 1..];
        return Some(squeeze(word));
    }
    let mut number = 0;
    for position in 0..NUMBER_BYTES {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << (7 * position);
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

/// The number that starts a word, and ends within it.
#[inline(always)]
pub fn squeeze(word: u64) -> u64 {
    let (half, ends) = (word as u32, !word & TOP_BITS);
    if let ends @ 1.. = ends as u32 {
        let half = half & (ends - 1);
        let half = half & 0x007f_007f | (half & 0x7f00_7f00) >> 1;
        return (half & 0x3fff | (half & 0x3fff_0000) >> 2).into();
    }
    let word = word & (ends ^ ends.wrapping_sub(1));
    let word = word & 0x007f_007f_007f_007f | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    let word = word & 0x0000_3fff_0000_3fff | (word & 0x3fff_0000_3fff_0000) >> 2;
    word & 0x0fff_ffff | (word & 0x0fff_ffff_0000_0000) >> 4
}

/// A long record. Its body is a count, that many numbers, then text up to its end.
///
/// A reader takes absent numbers as zero and skips extra ones, so a kind can gain fields.
pub struct Long<'a> {
    head: Bytes<{ 1 + NUMBER_BYTES }>,
    numbers: Bytes<{ 1 + MAX_NUMBERS * NUMBER_BYTES }>,
    texts: [&'a [u8]; 2],
    /// How many zeros end the text. They are not among its [`Self::parts`].
    pub zeros: usize,
}

struct Bytes<const CAPACITY: usize>([u8; CAPACITY], usize);

impl<const CAPACITY: usize> Bytes<CAPACITY> {
    fn new(first: u8, numbers: &[u64]) -> Self {
        let (mut bytes, mut length) = ([0; CAPACITY], 1);
        bytes[0] = first;
        for &number in numbers {
            put_number(number, |byte| {
                bytes[length] = byte;
                length += 1;
            });
        }
        Self(bytes, length)
    }
}

impl<'a> Long<'a> {
    pub fn new<const N: usize>(kind: u8, numbers: [u64; N], text: &'a [u8]) -> Self {
        Self::joining(kind, numbers, [text, &[]])
    }

    /// One whose text is in two pieces.
    pub fn joining<const N: usize>(kind: u8, numbers: [u64; N], texts: [&'a [u8]; 2]) -> Self {
        const { assert!(N <= MAX_NUMBERS) };
        let first = &texts[0][..texts[0].len().min(MAX_TEXT_BYTES)];
        let texts = [first, &texts[1][..texts[1].len().min(MAX_TEXT_BYTES - first.len())]];
        let (head, numbers) = (Bytes::new(kind, &[]), Bytes::new(N as u8, &numbers));
        let mut new = Self { head, numbers, texts, zeros: 0 };
        new.set_zeros(0);
        new
    }

    pub fn set_zeros(&mut self, zeros: usize) {
        self.zeros = zeros;
        self.head = Bytes::new(self.head.0[0], &[self.body_bytes() as u64]);
    }

    /// Shortens its text, if need be, so that the whole record has at most `bytes`.
    pub fn cut_to(&mut self, bytes: usize) {
        let mut excess = self.bytes().saturating_sub(bytes);
        for text in self.texts.iter_mut().rev() {
            let kept = text.len().saturating_sub(excess);
            excess -= text.len() - kept;
            *text = &text[..kept];
        }
        self.set_zeros(self.zeros);
    }

    /// What follows the tag.
    pub fn parts(&self) -> [&[u8]; 4] {
        let [first, second] = self.texts;
        [&self.head.0[..self.head.1], &self.numbers.0[..self.numbers.1], first, second]
    }

    /// The size of the whole record.
    pub fn bytes(&self) -> usize {
        1 + self.head.1 + self.body_bytes()
    }

    fn body_bytes(&self) -> usize {
        self.numbers.1 + self.texts[0].len() + self.texts[1].len() + self.zeros
    }
}

/// Takes the kind and the body of a long record off the front of what follows its tag.
#[inline(always)]
pub fn take_long<'a>(bytes: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let kind = *bytes.split_off_first()?;
    let length = usize::try_from(take_number(bytes)?).ok()?;
    Some((kind, bytes.split_off(..length)?))
}

/// Splits the body of a long record into its first `N` numbers and its text.
#[inline(always)]
pub fn parse_body<const N: usize>(mut body: &[u8]) -> Option<([u64; N], &[u8])> {
    let mut numbers = [0; N];
    for index in 0..usize::from(*body.split_off_first()?) {
        let number = take_number(&mut body)?;
        if let Some(place) = numbers.get_mut(index) {
            *place = number;
        }
    }
    Some((numbers, body))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_of_any_length_is_read_back_whatever_follows_it() {
        let numbers =
            (0..64).flat_map(|bits| [1 << bits, u64::MAX >> bits, 0x9e37_79b9_7f4a_7c15 >> bits]);
        for number in numbers {
            for rest in [&[][..], &[0; 9], &[0xff; 9]] {
                let mut bytes = Vec::new();
                put_number(number, |byte| bytes.push(byte));
                bytes.extend(rest);
                let mut left = &bytes[..];
                assert_eq!((take_number(&mut left), left), (Some(number), rest));
            }
        }
    }
}
