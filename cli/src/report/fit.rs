//! Makes a table fit a width: wide cells are cut, then lesser columns are left out, and the names
//! in the last column get what remains.

use roctap_analysis::names::{shorten_all, width};

use super::grid::{GAP, MAX_INDENT};

/// Columns are left out until the names have this much, or two fifths of a narrower screen.
const NAME_COLUMNS: usize = 28;

/// What a column of text, such as a module's name, is cut to when room is short.
const TEXT_COLUMNS: usize = 18;

/// The first to go. After them it is the rightmost, but never the first column or the names.
const LESSER: [&str; 11] = [
    "Deviation",
    "Timed",
    "Min",
    "Max",
    "Correlation",
    "Module",
    "Mean",
    "Kind",
    "Count",
    "After",
    "Self change",
];

/// Shortens the escaped `lines`, of which the first has the headings, and returns the columns that
/// have no room.
pub fn fit(lines: &mut [Vec<String>], columns: usize) -> Vec<usize> {
    let last = lines[0].len() - 1;
    let widest = |lines: &[Vec<String>], at: usize| {
        lines.iter().map(|line| width(&line[at])).max().unwrap_or(0)
    };
    let mut widths = Vec::from_iter((0..last).map(|at| widest(lines, at)));
    let room = |widths: &[usize]| {
        let taken: usize = widths.iter().filter(|&&it| it > 0).map(|it| it + GAP.len()).sum();
        columns.saturating_sub(taken + GAP.len())
    };
    let needed = widest(lines, last).min(NAME_COLUMNS).min(columns * 2 / 5);
    if room(&widths) < needed {
        for (at, taken) in widths.iter_mut().enumerate().filter(|it| *it.1 > TEXT_COLUMNS) {
            shorten_column(lines, at, TEXT_COLUMNS);
            *taken = widest(lines, at);
        }
    }
    let is_blank = |&at: &usize| lines[1..].iter().all(|line| line[at].is_empty());
    let lesser = LESSER.iter().filter_map(|name| lines[0].iter().position(|it| it == name));
    let mut left_out = Vec::new();
    for at in (1..last).filter(is_blank).chain(lesser).chain((1..last).rev()) {
        if room(&widths) < needed && (1..last).contains(&at) && widths[at] > 0 {
            widths[at] = 0;
            left_out.push(at);
        }
    }
    shorten_column(lines, last, room(&widths));
    left_out.sort_unstable();
    left_out
}

fn shorten_column(lines: &mut [Vec<String>], at: usize, columns: usize) {
    let cells = Vec::from_iter(lines.iter().map(|line| split_indent(&line[at], columns)));
    let short = shorten_all(cells.iter().map(|(indent, name)| (*name, columns - indent.len())));
    let short = Vec::from_iter(cells.into_iter().zip(short).map(|((indent, _), it)| indent + &it));
    lines.iter_mut().zip(short).for_each(|(line, cell)| line[at] = cell);
}

/// A tree's indent gets half of the room at most. From there on, the depth is a number.
fn split_indent(cell: &str, columns: usize) -> (String, &str) {
    let name = cell.trim_start_matches(' ');
    let (spaces, most) = (cell.len() - name.len(), columns / 4 * 2);
    let is_numbered = spaces == 2 * MAX_INDENT && name.starts_with('[');
    let number = format!("[{}] ", spaces / 2);
    let number = if spaces > most && !is_numbered && number.len() < most { &number } else { "" };
    (" ".repeat(spaces.min(most)) + number, name)
}
