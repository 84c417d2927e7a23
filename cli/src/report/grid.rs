//! Lays out tables of text.

use std::io::{self, Write};

use crate::terminal::escape;

/// Unless all are asked for, the rest are counted in a last line.
const MAX_ROWS: usize = 100;

/// From here on the depth is a number, so that the output does not grow with its square.
const MAX_INDENT: usize = 40;

/// A wider cell, such as an imported thread's name, does not widen the other rows.
const MAX_WIDTH: usize = 60;

/// Where the tables go.
pub struct Page<'a> {
    pub out: &'a mut dyn Write,
    /// Whether nothing is to be cut short.
    pub shows_all: bool,
}

impl Page<'_> {
    /// Writes nothing if there are no rows. Columns align right, except the last, which takes names
    /// of any length.
    pub fn table<Row: AsRef<[String]>>(
        &mut self,
        title: &str,
        headings: &[impl AsRef<str>],
        rows: impl IntoIterator<Item = Row>,
    ) -> io::Result<()> {
        self.table_of(MAX_ROWS, title, headings, rows)
    }

    /// Like [`Self::table`], with another limit.
    pub fn table_of<Row: AsRef<[String]>>(
        &mut self,
        max_rows: usize,
        title: &str,
        headings: &[impl AsRef<str>],
        rows: impl IntoIterator<Item = Row>,
    ) -> io::Result<()> {
        let mut rows = rows.into_iter();
        let shown = rows.by_ref().take(self.limit(max_rows));
        let shown: Vec<_> = shown.collect();
        let last_line = match rows.count() {
            0 => String::new(),
            more => format!("  and {more} more; --all or --json lists them\n"),
        };
        self.lay_out(title, headings, || shown.iter(), &last_line)
    }

    /// Like [`Self::table`], with no limit. The rows are made twice and never held.
    pub fn whole_table<Rows: Iterator<Item: AsRef<[String]>>>(
        &mut self,
        title: &str,
        headings: &[impl AsRef<str>],
        rows: impl Fn() -> Rows,
    ) -> io::Result<()> {
        self.lay_out(title, headings, rows, "")
    }

    fn lay_out<Rows: Iterator<Item: AsRef<[String]>>>(
        &mut self,
        title: &str,
        headings: &[impl AsRef<str>],
        rows: impl Fn() -> Rows,
        last_line: &str,
    ) -> io::Result<()> {
        if rows().next().is_none() {
            return Ok(());
        }
        let headings: Vec<String> = headings.iter().map(|cell| cell.as_ref().into()).collect();
        let width_of = |cell: &String| escape(cell).chars().count();
        let mut widths: Vec<_> = headings[..headings.len() - 1].iter().map(width_of).collect();
        for row in rows() {
            for (width, cell) in widths.iter_mut().zip(row.as_ref()) {
                *width = width_of(cell).max(*width);
            }
        }
        writeln!(self.out, "{}", escape(title))?;
        let mut line = |cells: &[String]| {
            for (cell, width) in cells.iter().zip(&widths) {
                write!(self.out, "  {:>width$}", escape(cell), width = MAX_WIDTH.min(*width))?;
            }
            writeln!(self.out, "  {}", escape(&cells[widths.len()]))
        };
        line(&headings)?;
        rows().try_for_each(|row| line(row.as_ref()))?;
        writeln!(self.out, "{last_line}")
    }

    /// How many to show of something that is usually cut to `usual`.
    pub fn limit(&self, usual: usize) -> usize {
        if self.shows_all { usize::MAX } else { usual }
    }
}

pub fn duration(ns: f64) -> String {
    match ns {
        ..1e3 => format!("{ns:.0} ns"),
        ..1e6 => format!("{:.2} us", ns / 1e3),
        ..1e9 => format!("{:.2} ms", ns / 1e6),
        _ => format!("{:.2} s ", ns / 1e9),
    }
}

/// A duration, after a `~` if any of it is an estimate.
pub fn total(ns: u64, is_estimated: bool) -> String {
    format!("{}{}", if is_estimated { "~" } else { "" }, duration(ns as f64))
}

/// A duration in a sentence.
pub fn time(ns: u64) -> String {
    duration(ns as f64).trim_end().into()
}

pub fn quantity(unit: &str, value: f64) -> String {
    match (unit, value) {
        ("ns", _) => duration(value),
        ("bytes", ..1024.0) => format!("{value:.0} B"),
        ("bytes", ..1_048_576.0) => format!("{:.2} KiB", value / 1024.0),
        ("bytes", _) => format!("{:.2} MiB", value / 1_048_576.0),
        ("percent", _) => format!("{value:.1}%"),
        ("watts", _) => format!("{value:.1} W"),
        ("celsius", _) => format!("{value:.1} C"),
        _ if value.fract() == 0.0 => format!("{value:.0}"),
        _ => format!("{value:.2}"),
    }
}

/// A name at its depth in a tree.
pub fn indented(depth: usize, name: &str) -> String {
    let number = if depth > MAX_INDENT { format!("[{depth}] ") } else { String::new() };
    format!("{}{number}{name}", "  ".repeat(depth.min(MAX_INDENT)))
}
