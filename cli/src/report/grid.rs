//! Lays out one table of text.

use std::io::{self, Write};

use crate::terminal::escape;

/// The rest are counted in a last line.
const MAX_ROWS: usize = 100;

/// Writes nothing if there are no rows. Columns align right, except the last, which takes names
/// of any length.
pub fn write<const N: usize>(
    out: &mut impl Write,
    title: &str,
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut rows = rows.into_iter();
    let mut lines = vec![headings.map(String::from)];
    lines.extend(rows.by_ref().take(MAX_ROWS).map(|row| row.map(|cell| escape(&cell))));
    if lines.len() == 1 {
        return Ok(());
    }
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<_> = (0..N - 1).filter_map(width).collect();
    writeln!(out, "{title}")?;
    for line in &lines {
        for (cell, width) in line.iter().zip(&widths) {
            write!(out, "  {cell:>width$}")?;
        }
        writeln!(out, "  {}", line[N - 1])?;
    }
    match rows.count() {
        0 => writeln!(out),
        more => writeln!(out, "  and {more} more; --json lists them\n"),
    }
}
