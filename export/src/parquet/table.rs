//! One file, written a row group at a time under a name that no engine reads.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use parquet::errors::ParquetError;
use parquet::file::writer::SerializedFileWriter;
use tempfile::TempPath;

use super::cell::Cell;
use super::column::Column;
use super::schema::Schema;
use crate::output;

pub struct Table {
    schema: &'static Schema,
    path: PathBuf,
    columns: Vec<Column>,
    held_bytes: usize,
    /// None until the first row group. An error stays, and later rows are dropped.
    draft: io::Result<Option<(SerializedFileWriter<File>, TempPath)>>,
}

/// A whole file that is not yet in its place, or the lack of one.
pub struct Finished {
    draft: Option<TempPath>,
    path: PathBuf,
}

impl Table {
    pub fn new(schema: &'static Schema, path: PathBuf) -> Self {
        Self { schema, path, columns: schema.buffers(), held_bytes: 0, draft: Ok(None) }
    }

    /// Gives about how many more bytes are held.
    pub fn add(&mut self, row: &[&[Cell]]) -> usize {
        if self.draft.is_err() {
            return 0;
        }
        let (mut columns, mut bytes) = (self.columns.iter_mut(), 0);
        for &cell in row.iter().copied().flatten() {
            let mut next = || columns.next().expect("the row is no longer than its schema");
            bytes += match cell {
                Cell::Stack(frames) => {
                    next().push_all(frames.iter().map(|(name, _)| Cell::Text(name)))
                        + next().push_all(frames.iter().map(|(_, module)| Cell::Text(module)))
                }
                Cell::Amounts(pairs) => {
                    next().push_all(pairs.iter().map(|(name, _)| Cell::Text(name)))
                        + next().push_all(pairs.iter().map(|&(_, value)| value.into()))
                }
                _ => next().push(cell),
            };
        }
        bytes += columns.map(|column| column.push(Cell::Null)).sum::<usize>();
        self.held_bytes += bytes;
        bytes
    }

    /// About how much memory the rows take that are not yet written.
    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    pub fn finish(mut self) -> io::Result<Finished> {
        if self.held_bytes > 0 {
            self.flush();
        }
        let close = |(writer, draft): (SerializedFileWriter<_>, _)| writer.close().map(|_| draft);
        Ok(Finished { draft: self.draft?.map(close).transpose().map_err(cause)?, path: self.path })
    }

    pub fn finish_even_if_empty(mut self) -> io::Result<Finished> {
        self.open()?;
        self.finish()
    }

    /// Writes the rows that are held as one row group.
    pub fn flush(&mut self) {
        if self.draft.is_ok()
            && let Err(error) = self.open().and_then(|()| self.write_group().map_err(cause))
        {
            self.draft = Err(error);
        }
        self.held_bytes = 0;
    }

    fn open(&mut self) -> io::Result<()> {
        if let Ok(place @ None) = &mut self.draft {
            refuse_links(&self.path)?;
            fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
            let (file, draft) = output::draft_for(&self.path)?.into_parts();
            *place = Some((self.schema.writer(file).map_err(cause)?, draft));
        }
        Ok(())
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let Ok(Some((writer, _))) = &mut self.draft else { return Ok(()) };
        let mut group = writer.next_row_group()?;
        for column in &mut self.columns {
            let mut out = group.next_column()?.expect("the schema has a column for each buffer");
            column.drain(&mut out)?;
            out.close()?;
        }
        group.close().map(drop)
    }
}

impl Finished {
    /// Replaces an earlier export's file or, with no rows, removes it.
    pub fn publish(self) -> io::Result<()> {
        match self.draft {
            Some(draft) => Ok(draft.persist(&self.path)?),
            None => match refuse_links(&self.path).and_then(|()| fs::remove_file(&self.path)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                removed => removed,
            },
        }
    }
}

/// Checks the two directories of `TABLE/rank=N/PART.parquet`.
fn refuse_links(file: &Path) -> io::Result<()> {
    file.ancestors().skip(1).take(2).try_for_each(output::refuse_link)
}

/// The system's own error, if there is one, which says that the disk is full in its usual words.
fn cause(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(inner) => inner.downcast().map_or_else(io::Error::other, |it| *it),
        other => io::Error::other(other),
    }
}
