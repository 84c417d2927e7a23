//! The values of one column of a row group, until it is written.

use std::mem::take;

use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::writer::SerializedColumnWriter;
use rustc_hash::FxHashMap;

use super::cell::Cell;

/// What a distinct text takes besides its bytes.
const TEXT_OVERHEAD_BYTES: usize = 96;

/// How many texts are expanded from their numbers at a time, or up to the end of a list.
const TEXTS_PER_BATCH: usize = 1024;

/// What Parquet stores as one column. A map or a stack has two.
pub struct Column {
    values: Values,
    /// For each entry: 1 if it has a value, and 0 for a null or an empty list.
    definitions: Vec<i16>,
    /// For each entry of a list or a map: 0 if it begins a row.
    repetitions: Option<Vec<i16>>,
}

pub enum Values {
    Integers(Vec<i64>),
    Reals(Vec<f64>),
    Flags(Vec<bool>),
    Texts(Texts),
}

/// Each distinct text is held once, since a kernel's name may have kilobytes.
#[derive(Default)]
pub struct Texts {
    numbers: Vec<u32>,
    distinct: Vec<ByteArray>,
    known: FxHashMap<Box<str>, u32>,
}

impl Column {
    pub fn new(values: Values, is_repeated: bool) -> Self {
        Self { values, definitions: Vec::new(), repetitions: is_repeated.then(Vec::new) }
    }

    /// Gives about how many bytes the entry takes here.
    pub fn push(&mut self, cell: Cell) -> usize {
        self.definitions.push((!matches!(cell, Cell::Null)).into());
        match (&mut self.values, cell) {
            (_, Cell::Null) => {}
            (Values::Integers(values), Cell::Integer(value)) => values.push(value),
            (Values::Reals(values), Cell::Real(value)) => values.push(value),
            (Values::Flags(values), Cell::Flag(value)) => values.push(value),
            (Values::Texts(texts), Cell::Text(text)) => return 6 + texts.push(text),
            _ => unreachable!("{cell:?} is not of its column's type"),
        }
        10
    }

    /// Adds one row's list.
    pub fn push_all<'a>(&mut self, cells: impl ExactSizeIterator<Item = Cell<'a>>) -> usize {
        let repetitions = self.repetitions.as_mut().expect("the column is repeated");
        repetitions.extend((0..cells.len().max(1)).map(|place| i16::from(place > 0)));
        match cells.len() {
            0 => self.push(Cell::Null),
            _ => cells.map(|cell| 2 + self.push(cell)).sum(),
        }
    }

    /// Writes the entries, and gives their memory back.
    pub fn drain(&mut self, out: &mut SerializedColumnWriter) -> Result<()> {
        let (definitions, repetitions) =
            (take(&mut self.definitions), self.repetitions.as_mut().map(take));
        let levels = (&definitions[..], repetitions.as_deref());
        match &mut self.values {
            Values::Integers(values) => write::<Int64Type>(out, &take(values), levels),
            Values::Reals(values) => write::<DoubleType>(out, &take(values), levels),
            Values::Flags(values) => write::<BoolType>(out, &take(values), levels),
            Values::Texts(texts) => take(texts).write(out, levels),
        }
    }
}

type Levels<'a> = (&'a [i16], Option<&'a [i16]>);

fn write<T: DataType>(
    out: &mut SerializedColumnWriter,
    values: &[T::T],
    (definitions, repetitions): Levels,
) -> Result<()> {
    out.typed::<T>().write_batch(values, Some(definitions), repetitions).map(drop)
}

impl Texts {
    /// Gives how many more bytes are held.
    fn push(&mut self, text: &str) -> usize {
        if let Some(&number) = self.known.get(text) {
            self.numbers.push(number);
            return 0;
        }
        let number = self.distinct.len() as u32;
        self.known.insert(text.into(), number);
        self.distinct.push(text.into());
        self.numbers.push(number);
        2 * text.len() + TEXT_OVERHEAD_BYTES
    }

    fn write(self, out: &mut SerializedColumnWriter, (all, repetitions): Levels) -> Result<()> {
        let (mut numbers, mut batch, mut start) = (self.numbers.iter(), Vec::new(), 0);
        while start < all.len() {
            let begins_row = |&at: &usize| repetitions.is_none_or(|levels| levels[at] == 0);
            let end = (start + TEXTS_PER_BATCH..all.len()).find(begins_row).unwrap_or(all.len());
            let present = all[start..end].iter().filter(|&&level| level > 0).zip(&mut numbers);
            batch.extend(present.map(|(_, &number)| self.distinct[number as usize].clone()));
            let levels = (&all[start..end], repetitions.map(|levels| &levels[start..end]));
            write::<ByteArrayType>(out, &batch, levels)?;
            batch.clear();
            start = end;
        }
        Ok(())
    }
}
