//! One table, a row at a time.

use std::io::{self, Read};

use super::cells::Cells;
use super::header::{Column, Header};
use super::lines::{Lines, MAX_ROW_BYTES};
use super::number;

/// The header is among the first so many lines.
const MAX_TITLE_LINES: u64 = 32;
/// The most lines that one row may have.
const MAX_ROW_LINES: usize = 64;
/// roctap's export puts an apostrophe before these, so that a spreadsheet does not run the cell.
const FORMULA_STARTS: &[u8] = b"=+-@\t\r\n";

pub struct Sheet<R> {
    pub header: Header,
    pub lines: Lines<R>,
    /// Where the current row begins.
    pub line: u64,
    cells: Cells,
    row: Vec<u8>,
    is_whole: bool,
}

impl<R: Read> Sheet<R> {
    /// Reads up to the first row. `None` if it is not a table of rocprofv3's.
    pub fn open(text: R) -> io::Result<Option<Self>> {
        let (mut lines, mut row) = (Lines::new(text), Vec::new());
        while lines.number < MAX_TITLE_LINES && lines.next(&mut row)? {
            for delimiter in b",;\t|".iter().filter(|it| row.contains(it)) {
                let mut cells = Cells::new(*delimiter);
                cells.is_padded = row.windows(2).any(|pair| pair == [*delimiter, b' ']);
                cells.split(&row);
                if let Some(header) = Header::parse(&cells) {
                    return Ok(Some(Self { header, lines, line: 0, cells, row, is_whole: true }));
                }
            }
        }
        Ok(None)
    }

    /// Moves to the next row that is not blank or a comment. Gives whether there is one.
    pub fn next(&mut self) -> io::Result<bool> {
        while self.lines.next(&mut self.row)? {
            let is_filler = |it: &u8| b" \t\"\x1a".contains(it) || *it == self.cells.delimiter;
            if !self.row.iter().all(is_filler) && !self.row.starts_with(b"#") {
                self.line = self.lines.number;
                self.is_whole = self.split() || self.join_lines()?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Refuses a row whose cells are not those of the header.
    pub fn check(&self) -> Result<(), String> {
        let (count, width) = (self.cells.len(), self.header.width);
        let has_extra = self.cells.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty());
        match self.is_whole {
            false => Err("a quote is not closed".into()),
            true if has_extra => Err(format!("it has {count} cells, and the header has {width}")),
            true => Ok(()),
        }
    }

    /// Whether the row is a header, as where files were joined. If so, it is now the table's.
    pub fn take_header(&mut self) -> bool {
        Header::parse(&self.cells).map(|header| self.header = header).is_some()
    }

    /// The cell without the spaces around it, or nothing if there is no such column.
    pub fn word(&self, column: Column) -> &[u8] {
        self.cell(column).trim_ascii()
    }

    /// A name, whose spaces count.
    pub fn text(&self, column: Column) -> &[u8] {
        let cell = if self.cells.is_padded { self.word(column) } else { self.cell(column) };
        let is_formula = |it: &&[u8]| {
            it.iter().find(|&&byte| byte != b' ').is_some_and(|it| FORMULA_STARTS.contains(it))
        };
        cell.strip_prefix(b"'").filter(is_formula).unwrap_or(cell)
    }

    /// `None` for an empty cell, or where there is no such column.
    pub fn optional<T: TryFrom<u64>>(&self, column: Column) -> Result<Option<T>, String> {
        let cell = self.word(column);
        if cell.is_empty() {
            return match self.header.position(column).is_some_and(|it| it >= self.cells.len()) {
                true => Err(format!("it ends before its {}", column.name())),
                false => Ok(None),
            };
        }
        let number = number::whole(cell, self.cells.delimiter);
        let number = number.and_then(|it| T::try_from(it).map_err(|_| "is too large"));
        number.map(Some).map_err(|fault| self.fault(column, fault))
    }

    /// 0 for an empty cell.
    pub fn number<T: TryFrom<u64> + Default>(&self, column: Column) -> Result<T, String> {
        self.optional(column).map(Option::unwrap_or_default)
    }

    pub fn required(&self, column: Column) -> Result<u64, String> {
        self.optional(column)?.ok_or_else(|| format!("its {} is empty", column.name()))
    }

    /// A sentence about a cell.
    pub fn fault(&self, column: Column, fault: &str) -> String {
        let cell = self.word(column);
        let shown = String::from_utf8_lossy(&cell[..cell.len().min(40)]);
        format!("its {} `{}` {fault}", column.name(), shown.escape_debug())
    }

    fn cell(&self, column: Column) -> &[u8] {
        self.header.position(column).map_or(&[], |index| self.cells.get(index))
    }

    /// Gives whether the row is at its end.
    fn split(&mut self) -> bool {
        let (is_closed, width) = (self.cells.split(&self.row), self.header.width);
        match self.header.free_column() {
            Some(free) if !is_closed || self.cells.is_doubtful(width, free) => {
                self.cells.split_around(&self.row, width, free) || is_closed
            }
            _ => is_closed,
        }
    }

    /// A quote is open, so the row may go on. If no later line completes it, they are all put back.
    fn join_lines(&mut self) -> io::Result<bool> {
        let mut taken = Vec::new();
        while taken.len() < MAX_ROW_LINES && self.row.len() <= MAX_ROW_BYTES {
            let mut line = Vec::new();
            if !self.lines.next(&mut line)? {
                break;
            }
            self.row.push(b'\n');
            self.row.extend_from_slice(&line);
            taken.push(line);
            if self.cells.split(&self.row) {
                // A line that was torn inside a name closes on the next row's first quote.
                let quotes = memchr::memchr_iter(b'"', &self.row).count();
                if self.cells.len() == self.header.width && quotes.is_multiple_of(2) {
                    return Ok(true);
                }
                break;
            }
        }
        taken.into_iter().rev().for_each(|line| self.lines.give_back(line));
        Ok(false)
    }
}
