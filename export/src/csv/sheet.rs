//! One CSV file, with text quoted and numbers bare.

use std::fs::File;
use std::io;
use std::path::Path;

use csv::{ByteRecord, QuoteStyle, Writer, WriterBuilder};

/// A spreadsheet takes a cell that starts with one of these for a formula, even in quotes.
const FORMULA_STARTS: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\n'];

/// After a failed write it discards every row, and [`Self::finish`] reports the failure.
pub struct Sheet {
    writer: Writer<File>,
    row: ByteRecord,
    failure: Option<csv::Error>,
}

impl Sheet {
    pub fn create(path: &Path, columns: &[&str]) -> io::Result<Self> {
        let mut builder = WriterBuilder::new();
        builder.quote_style(QuoteStyle::NonNumeric).buffer_capacity(128 << 10);
        let mut writer = builder.from_writer(File::create(path)?);
        writer.write_record(columns)?;
        Ok(Self { writer, row: ByteRecord::new(), failure: None })
    }

    /// An apostrophe goes before text that would be run as a formula.
    pub fn text(&mut self, text: &str) -> &mut Self {
        if text.trim_start_matches(' ').starts_with(FORMULA_STARTS) {
            self.row.push_field(format!("'{text}").as_bytes());
        } else {
            self.row.push_field(text.as_bytes());
        }
        self
    }

    pub fn integers(&mut self, values: impl IntoIterator<Item = impl Into<u64>>) -> &mut Self {
        for value in values {
            self.row.push_field(itoa::Buffer::new().format(value.into()).as_bytes());
        }
        self
    }

    /// Leaves the cell empty for `None`.
    pub fn optional(&mut self, value: Option<impl Into<u64>>) -> &mut Self {
        match value {
            Some(value) => self.integers([value]),
            None => self.text(""),
        }
    }

    pub fn real(&mut self, value: f64, decimals: usize) -> &mut Self {
        self.row.push_field(format!("{value:.decimals$}").as_bytes());
        self
    }

    pub fn end_row(&mut self) {
        if self.failure.is_none() {
            self.failure = self.writer.write_byte_record(&self.row).err();
        }
        self.row.clear();
    }

    pub fn finish(mut self) -> io::Result<()> {
        match self.failure {
            Some(failure) => Err(failure.into()),
            None => self.writer.flush(),
        }
    }
}
