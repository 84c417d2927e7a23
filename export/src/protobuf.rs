//! Appends protobuf fields to a buffer, with no allocation of its own.

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const LENGTH_DELIMITED: u64 = 2;

/// The bytes of a message so far.
#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    #[inline(always)]
    pub fn uint(&mut self, field: u64, value: u64) {
        match field << 3 | VARINT {
            key @ ..0x80 => self.varint_after([key as u8], value),
            key => [key, value].into_iter().for_each(|it| self.varint(it)),
        }
    }

    /// A nested message of two numbers, each with its field. It is quick if all but the last are small.
    #[inline(always)]
    pub fn pair(&mut self, field: u64, first: (u64, u64), second: (u64, u64)) {
        let head = [field << 3 | LENGTH_DELIMITED, 0, first.0 << 3, first.1, second.0 << 3];
        if head.iter().all(|&it| it < 0x80) {
            let start = self.0.len() + 2;
            self.varint_after(head.map(|it| it as u8), second.1);
            let length = self.0.len() - start;
            self.0[start - 1] = length as u8;
        } else {
            self.any_pair(field, [first, second]);
        }
    }

    #[cold]
    fn any_pair(&mut self, field: u64, numbers: [(u64, u64); 2]) {
        self.nested(field, |pair| numbers.into_iter().for_each(|(at, value)| pair.uint(at, value)));
    }

    #[inline(always)]
    pub fn fixed64(&mut self, field: u64, value: u64) {
        self.varint(field << 3 | FIXED64);
        self.0.extend_from_slice(&value.to_le_bytes());
    }

    pub fn bytes(&mut self, field: u64, value: &[u8]) {
        self.varint(field << 3 | LENGTH_DELIMITED);
        self.varint(value.len() as u64);
        self.0.extend_from_slice(value);
    }

    /// Nearly every nested message is short, so one byte is kept for its length.
    #[inline(always)]
    pub fn nested(&mut self, field: u64, fill: impl FnOnce(&mut Self)) {
        match field << 3 | LENGTH_DELIMITED {
            key @ ..0x80 => self.0.extend_from_slice(&[key as u8, 0]),
            key => [key, 0].into_iter().for_each(|it| self.varint(it)),
        }
        let start = self.0.len();
        fill(self);
        match self.0.len() - start {
            length @ ..0x80 => self.0[start - 1] = length as u8,
            length => self.widen_length(start, length),
        }
    }

    #[cold]
    fn widen_length(&mut self, start: usize, length: usize) {
        let mut encoded = Self::default();
        encoded.varint(length as u64);
        self.0.splice(start - 1..start, encoded.0);
    }

    #[inline(always)]
    fn varint(&mut self, value: u64) {
        self.varint_after([], value);
    }

    /// Appends both at one go. Up to eight bytes are made in one word, with no branch on their count.
    #[inline(always)]
    fn varint_after<const HEAD: usize>(&mut self, head: [u8; HEAD], value: u64) {
        if value < 0x80 {
            return self.append(head, value, 1);
        } else if value < 1 << 28 {
            let half = value as u32;
            let half = half & 0x3fff | (half & 0x0fff_c000) << 2;
            let half = half & 0x007f_007f | (half & 0x3f80_3f80) << 1;
            let last = (half | 1).ilog2() / 8;
            let goes_on = 0x0080_8080 >> (24 - 8 * last);
            return self.append(head, (half | goes_on).into(), last as usize + 1);
        } else if value >> 56 != 0 {
            self.0.extend_from_slice(&head);
            return self.long_varint(value);
        }
        let word = value & 0x0fff_ffff | (value & 0x00ff_ffff_f000_0000) << 4;
        let word = word & 0x0000_3fff_0000_3fff | (word & 0x0fff_c000_0fff_c000) << 2;
        let word = word & 0x007f_007f_007f_007f | (word & 0x3f80_3f80_3f80_3f80) << 1;
        let last = (word | 1).ilog2() as usize / 8;
        self.append(head, word | 0x8080_8080_8080_8080 & ((1 << (8 * last)) - 1), last + 1);
    }

    /// Only so many bytes of the word count.
    #[inline(always)]
    fn append<const HEAD: usize>(&mut self, head: [u8; HEAD], word: u64, bytes: usize) {
        let (before, mut all) = (self.0.len(), [0; 16]);
        all[..HEAD].copy_from_slice(&head);
        all[HEAD..][..8].copy_from_slice(&word.to_le_bytes());
        self.0.extend_from_slice(&all[..HEAD + 8]);
        self.0.truncate(before + HEAD + bytes);
    }

    #[cold]
    fn long_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_is_a_nested_message_of_its_numbers() {
        let (mut quick, mut plain) = (Message::default(), Message::default());
        for first in [0, 127, 128] {
            for second in [0, 127, 128, (1 << 56) - 1, u64::MAX] {
                quick.pair(4, (1, first), (3, second));
                plain.any_pair(4, [(1, first), (3, second)]);
            }
        }
        assert_eq!(quick.0, plain.0);
    }

    #[test]
    fn a_number_of_any_length_has_the_bytes_of_the_plain_encoding() {
        let (mut quick, mut plain) = (Message::default(), Message::default());
        for bits in 0..64 {
            for value in [1 << bits, u64::MAX >> bits, 0x9e37_79b9_7f4a_7c15 >> bits] {
                quick.uint(bits, value);
                [bits << 3, value].into_iter().for_each(|it| plain.long_varint(it));
            }
        }
        assert_eq!(quick.0, plain.0);
    }

    #[test]
    fn a_nested_length_takes_as_many_bytes_as_it_needs() {
        for (text_bytes, prefix) in
            [(125, &[0x0a, 0x7f, 0x12, 125][..]), (126, &[0x0a, 0x80, 0x01, 0x12, 126])]
        {
            let text = vec![b'x'; text_bytes];
            let mut message = Message::default();
            message.nested(1, |inner| inner.bytes(2, &text));
            message.uint(3, 300);
            assert_eq!(message.0, [prefix, &text, &[0x18, 0xac, 0x02]].concat());
        }
    }
}
