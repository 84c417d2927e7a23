//! Reads the long records that come by the million, which hold nothing but a few short numbers.
//!
//! One mask shows where all the numbers end. So no branch depends on a length, and a number that the
//! caller does not use costs next to nothing. Any other record is left to `parse_body`.

use std::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8};

use crate::format::squeeze;

/// The kind, the length of the body and the count of its numbers.
const HEAD_BYTES: usize = 3;
const MOST_BYTES: usize = 63;
/// Each number is loaded as a whole word.
const WINDOW_BYTES: usize = HEAD_BYTES + MOST_BYTES + 8;

/// The second half of these are a kernel's sizes. Most take one byte, and the same ones each time.
const DISPATCH_NUMBERS: usize = 16;

type Text = [u8; WINDOW_BYTES - HEAD_BYTES];

/// Takes a record of exactly `N` numbers of up to eight bytes off the front of what follows its tag.
#[inline(always)]
pub(super) fn take_numbers<const N: usize>(bytes: &mut &[u8]) -> Option<[u64; N]> {
    let window = bytes.first_chunk::<WINDOW_BYTES>()?;
    let [_, body_bytes, count, text @ ..] = window;
    let length = usize::from(*body_bytes).wrapping_sub(1);
    if usize::from(*count) != N || !(1..=MOST_BYTES).contains(&length) {
        return None;
    }
    let (all, top_bits) = ((1 << length) - 1, top_bits(text));
    let (ends, goes_on) = (!top_bits & all, top_bits & all);
    let has_a_long_one = [1, 2, 4].into_iter().fold(goes_on, |run, by| run & run >> by) != 0;

    if has_a_long_one || ends.count_ones() != N as u32 || ends >> (length - 1) == 0 {
        return None;
    }
    // In halves, since one long loop would not be unrolled, and so would decode every number.
    let (mut numbers, mut cursor) = ([0; N], Cursor { text, start: 0, ends });
    cursor.fill(&mut numbers[..N / 2], false);
    cursor.fill(&mut numbers[N / 2..], N == DISPATCH_NUMBERS);
    *bytes = &bytes[HEAD_BYTES + length..];
    Some(numbers)
}

struct Cursor<'a> {
    text: &'a Text,
    start: usize,
    /// A bit for the last byte of each number that is left.
    ends: u64,
}

impl Cursor<'_> {
    #[inline(always)]
    fn fill(&mut self, numbers: &mut [u64], are_mostly_small: bool) {
        for number in numbers {
            let word = self.text[self.start % 64..].first_chunk();
            *number = match word.map_or(0, |&word| u64::from_le_bytes(word)) {
                word if are_mostly_small && word & 0x80 == 0 => word & 0x7f,
                word => squeeze(word),
            };
            self.start = self.ends.trailing_zeros() as usize + 1;
            self.ends &= self.ends.wrapping_sub(1);
        }
    }
}

/// Those of the first 64 bytes.
#[inline(always)]
#[allow(unsafe_code)]
fn top_bits(bytes: &Text) -> u64 {
    bytes.as_chunks::<16>().0.iter().rev().fold(0, |mask, part| {
        // SAFETY: the load is of the 16 bytes of `part`, and every x86-64 has SSE2.
        mask << 16 | unsafe { _mm_movemask_epi8(_mm_loadu_si128(part.as_ptr().cast())) } as u64
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::{Long, parse_body, take_long};

    fn encoded<const N: usize>(numbers: [u64; N], text: &[u8], filler: u8) -> Vec<u8> {
        [Long::new(8, numbers, text).parts().concat(), vec![filler; WINDOW_BYTES]].concat()
    }

    #[test]
    fn numbers_of_up_to_eight_bytes_are_taken_whatever_follows() {
        for (bits, filler) in (0..64).flat_map(|bits| [(bits, 0), (bits, 0xff)]) {
            let numbers = [1 << bits, 0, u64::MAX >> (63 - bits), 300, 1 << bits];
            let bytes = encoded(numbers, b"", filler);
            let mut rest = &bytes[..];
            let expected =
                if bits < 56 { (Some(numbers), WINDOW_BYTES) } else { (None, bytes.len()) };
            assert_eq!((take_numbers(&mut rest), rest.len()), expected);
        }
        assert_eq!(take_numbers::<2>(&mut &encoded([1, 2], b"text", 0)[..]), None);
        assert_eq!(take_numbers::<2>(&mut &encoded([1, 2, 3], b"", 0)[..]), None);
    }

    #[test]
    fn a_damaged_record_is_read_as_by_the_general_parser_or_not_at_all() {
        let whole = encoded(
            [1 << 55, 5, 1 << 48, 1 << 50, 1 << 20, 1 << 55, 1 << 55, 1 << 55, 1 << 55],
            b"",
            1,
        );
        let mut taken = 0;
        for (at, byte) in (1..WINDOW_BYTES).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut bytes = whole.clone();
            bytes[at] = byte;
            let (mut quick, mut general) = (&bytes[..], &bytes[..]);
            if let Some(numbers) = take_numbers::<9>(&mut quick) {
                let (_, body) = take_long(&mut general).unwrap();
                assert_eq!((parse_body(body), quick), (Some((numbers, &[][..])), general));
                taken += 1;
            }
        }
        assert!(taken > 128 * MOST_BYTES);
    }
}
