//! Splits a row into cells.
//!
//! rocprofv3 puts quotes around text but does not double those inside it, so a range's message can
//! break the rules of CSV. A table has only one such column, which is found from both ends.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

pub struct Cells {
    reader: Reader,
    pub delimiter: u8,
    /// Whether spaces follow the delimiters, and may come before a quote.
    pub is_padded: bool,
    text: Vec<u8>,
    ends: Vec<usize>,
    count: usize,
}

impl Cells {
    pub fn new(delimiter: u8) -> Self {
        let reader = ReaderBuilder::new().delimiter(delimiter).build();
        Self { reader, delimiter, is_padded: false, text: Vec::new(), ends: Vec::new(), count: 0 }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    /// Empty if there is no such cell.
    pub fn get(&self, index: usize) -> &[u8] {
        let ends = &self.ends[..self.count];
        let start = ends.get(index.wrapping_sub(1)).copied().unwrap_or(0);
        ends.get(index).map_or(&[], |&end| &self.text[start..end])
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.count).map(|index| self.get(index))
    }

    /// By the rules of CSV. Gives `false` if a quote is left open.
    pub fn split(&mut self, row: &[u8]) -> bool {
        if self.text.len() <= row.len() {
            self.text.resize(row.len() + 1, 0);
            self.ends.resize(row.len() + 2, 0);
        }
        let unpadded = self.is_padded.then(|| self.unpadded(row));
        let row = unpadded.as_deref().unwrap_or(row);
        self.reader.reset();
        let (mut written, mut result) = (0, ReadRecordResult::Record);
        self.count = 0;
        for input in [row, b"\n"].into_iter().filter(|_| !row.is_empty()) {
            let (text, ends) = (&mut self.text[written..], &mut self.ends[self.count..]);
            let (bytes, cells);
            (result, _, bytes, cells) = self.reader.read_record(input, text, ends);
            (written, self.count) = (written + bytes, self.count + cells);
        }
        result == ReadRecordResult::Record
    }

    fn unpadded(&self, row: &[u8]) -> Vec<u8> {
        let (mut is_quoted, mut is_at_start) = (false, true);
        let is_kept = |&byte: &u8| {
            let is_padding = is_at_start && byte == b' ';
            is_quoted ^= byte == b'"';
            is_at_start = is_padding || !is_quoted && byte == self.delimiter;
            !is_padding
        };
        row.iter().copied().filter(is_kept).collect()
    }

    /// Whether the last split may have been misled by quotes in the free column.
    pub fn is_doubtful(&self, width: usize, free_column: usize) -> bool {
        self.count != width || self.get(free_column).contains(&b'"')
    }

    /// Gives the free column all that is between the cells before it and the cells after it.
    ///
    /// That must be in quotes. If not it gives `false`, and changes nothing.
    pub fn split_around(&mut self, row: &[u8], width: usize, free_column: usize) -> bool {
        let is_delimiter = |byte: &u8| *byte == self.delimiter;
        let mut before: Vec<_> = row.splitn(free_column + 1, is_delimiter).collect();
        let rest = before.pop().unwrap_or_default();
        let mut after: Vec<_> = rest.rsplitn(width - free_column, is_delimiter).collect();
        let free = after.pop().and_then(unquoted);
        let is_plain = |cell: &&[u8]| !unquoted(cell).unwrap_or(cell).contains(&b'"');
        let fits =
            before.len() + after.len() + 1 == width && before.iter().chain(&after).all(is_plain);
        let Some(free) = free.filter(|_| fits) else { return false };
        let free = undoubled(free).unwrap_or_else(|| free.into());
        let plain = |cell| unquoted(cell).unwrap_or(cell);
        let (before, after) = (before.into_iter().map(plain), after.into_iter().rev().map(plain));
        let mut end = 0;
        for (index, cell) in before.chain([&free[..]]).chain(after).enumerate() {
            self.text[end..][..cell.len()].copy_from_slice(cell);
            end += cell.len();
            self.ends[index] = end;
        }
        self.count = width;
        true
    }
}

fn unquoted(cell: &[u8]) -> Option<&[u8]> {
    cell.trim_ascii().strip_prefix(b"\"")?.strip_suffix(b"\"")
}

/// `None` if some quote is single, which shows that the writer doubled none.
fn undoubled(text: &[u8]) -> Option<Vec<u8>> {
    let (mut bytes, mut plain) = (text.iter(), Vec::with_capacity(text.len()));
    while let Some(&byte) = bytes.next() {
        if byte == b'"' && bytes.next() != Some(&b'"') {
            return None;
        }
        plain.push(byte);
    }
    Some(plain)
}
