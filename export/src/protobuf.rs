//! Appends protobuf fields to a buffer, with no allocation of its own.

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const LENGTH_DELIMITED: u64 = 2;

/// The bytes of a message so far.
#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    #[inline]
    pub fn uint(&mut self, field: u64, value: u64) {
        self.varint(field << 3 | VARINT);
        self.varint(value);
    }

    pub fn fixed64(&mut self, field: u64, value: u64) {
        self.varint(field << 3 | FIXED64);
        self.0.extend(value.to_le_bytes());
    }

    pub fn bytes(&mut self, field: u64, value: &[u8]) {
        self.varint(field << 3 | LENGTH_DELIMITED);
        self.varint(value.len() as u64);
        self.0.extend_from_slice(value);
    }

    /// Nearly every nested message is short, so one byte is kept for its length.
    #[inline]
    pub fn nested(&mut self, field: u64, fill: impl FnOnce(&mut Self)) {
        self.varint(field << 3 | LENGTH_DELIMITED);
        self.0.push(0);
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

    #[inline]
    fn varint(&mut self, mut value: u64) {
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
