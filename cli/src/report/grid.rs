//! Lays out tables of text.

use std::io::{self, Write};
use std::iter;

use roctap_analysis::names::width;

use super::fit::fit;
use crate::terminal::{Screen, Tone, escape};

/// What comes before each cell.
pub const GAP: &str = "  ";

/// Unless all are asked for, the rest are counted in a last line.
const MAX_ROWS: usize = 100;

/// From here on the depth is a number, so that the output does not grow with its square.
pub const MAX_INDENT: usize = 40;

/// A wider cell, such as an imported thread's name, does not widen the other rows.
const MAX_WIDTH: usize = 60;

/// From a row and a column.
type Tones<'a> = &'a dyn Fn(usize, usize) -> Tone;

/// Where the tables go.
pub struct Page<'a> {
    pub out: &'a mut dyn Write,
    /// Whether nothing is to be cut short.
    pub shows_all: bool,
    pub screen: Screen,
}

impl<'a> Page<'a> {
    /// For a writer that leads to stdout.
    pub fn new(out: &'a mut dyn Write, shows_all: bool) -> Self {
        Self { out, shows_all, screen: Screen::stdout() }
    }

    /// A paragraph after a label such as `Note`. The terminal breaks its lines, so that a command in
    /// it can be copied.
    pub fn remark(&mut self, tone: Tone, label: &str, text: &str) -> io::Result<()> {
        writeln!(self.out, "{} {}", self.screen.paint(tone, &format!("{label}:")), escape(text))
    }

    /// A warning that goes above everything.
    pub fn banner(&mut self, text: &str) -> io::Result<()> {
        writeln!(self.out, "{}\n", self.screen.paint(Tone::Warning, &format!("*** {text} ***")))
    }

    /// Writes nothing if there are no rows. Columns align right, except the last, which takes names
    /// of any length. They are shortened to the screen's width, unless all is to be shown.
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
        self.toned_table(max_rows, title, headings, rows, &|_, _| Tone::Plain)
    }

    /// Like [`Self::table_of`], with a tone for each row and column.
    pub fn toned_table<Row: AsRef<[String]>>(
        &mut self,
        max_rows: usize,
        title: &str,
        headings: &[impl AsRef<str>],
        rows: impl IntoIterator<Item = Row>,
        tones: Tones,
    ) -> io::Result<()> {
        let mut rows = rows.into_iter();
        let shown = Vec::from_iter(rows.by_ref().take(self.limit(max_rows)));
        self.lay_out(title, headings, || shown.iter(), rows.count(), tones)
    }

    /// Like [`Self::table`], with no limit. With no width to fit, the rows are made twice and never held.
    pub fn whole_table<Rows: Iterator<Item: AsRef<[String]>>>(
        &mut self,
        title: &str,
        headings: &[impl AsRef<str>],
        rows: impl Fn() -> Rows,
    ) -> io::Result<()> {
        self.lay_out(title, headings, rows, 0, &|_, _| Tone::Plain)
    }

    fn lay_out<Rows: Iterator<Item: AsRef<[String]>>>(
        &mut self,
        title: &str,
        headings: &[impl AsRef<str>],
        rows: impl Fn() -> Rows,
        more_rows: usize,
        tones: Tones,
    ) -> io::Result<()> {
        if rows().next().is_none() {
            return Ok(());
        }
        let screen =
            Screen { columns: self.screen.columns.filter(|_| !self.shows_all), ..self.screen };
        let headings = Vec::from_iter(headings.iter().map(|cell| escape(cell.as_ref())));
        let lines = || {
            let rows = rows().map(|row| row.as_ref().iter().map(|cell| escape(cell)).collect());
            iter::once(headings.clone()).chain(rows)
        };
        writeln!(self.out, "{}", screen.paint(Tone::Heading, &screen.wrap("", &escape(title))))?;
        let mut remarks = Vec::new();
        if more_rows > 0 {
            remarks.push(format!("and {more_rows} more; --all or --json lists them"));
        }
        if let Some(columns) = screen.columns {
            let mut lines = Vec::from_iter(lines());
            let left_out = fit(&mut lines, columns);
            self.write_lines(|| lines.iter(), &left_out, tones)?;
            let has_text = |&&at: &&usize| lines[1..].iter().any(|line| !line[at].is_empty());
            let missed = Vec::from_iter(left_out.iter().filter(has_text).map(|&at| &*headings[at]));
            if !missed.is_empty() {
                remarks.push(format!("a wider terminal also shows {}", missed.join(", ")));
            }
        } else {
            self.write_lines(lines, &[], tones)?;
        }
        remarks.iter().try_for_each(|text| writeln!(self.out, "{}", screen.wrap(GAP, text)))?;
        writeln!(self.out)
    }

    /// The first line has the headings.
    fn write_lines<Lines: Iterator<Item: AsRef<[String]>>>(
        &mut self,
        lines: impl Fn() -> Lines,
        left_out: &[usize],
        tones: Tones,
    ) -> io::Result<()> {
        let mut widths = Vec::new();
        for line in lines() {
            widths.resize(line.as_ref().len() - 1, 0);
            for (widest, cell) in widths.iter_mut().zip(line.as_ref()) {
                *widest = width(cell).min(MAX_WIDTH).max(*widest);
            }
        }
        for (number, line) in lines().enumerate() {
            for (at, cell) in
                line.as_ref().iter().enumerate().filter(|it| !left_out.contains(&it.0))
            {
                let padding = widths.get(at).map_or(0, |widest| widest.saturating_sub(width(cell)));
                match number.checked_sub(1).map_or(Tone::Plain, |row| tones(row, at)) {
                    Tone::Plain => write!(self.out, "{GAP}{:padding$}{cell}", "")?,
                    tone => {
                        write!(self.out, "{GAP}{:padding$}{}", "", self.screen.paint(tone, cell))?
                    }
                }
            }
            writeln!(self.out)?;
        }
        Ok(())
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

/// It is 0 of a whole of nothing.
pub fn percent_of(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// A cell for a number that may not be known.
pub fn optional(number: Option<u32>) -> String {
    number.map_or("-".into(), |number| number.to_string())
}

pub fn quantity(unit: &str, value: f64) -> String {
    match (unit, value) {
        ("ns", _) => duration(value),
        ("bytes", ..1024.0) => format!("{value:.0} B"),
        ("bytes", ..1_048_576.0) => format!("{:.2} KiB", value / 1024.0),
        ("bytes", ..1_073_741_824.0) => format!("{:.2} MiB", value / 1_048_576.0),
        ("bytes", _) => format!("{:.2} GiB", value / 1_073_741_824.0),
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
