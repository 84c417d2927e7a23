//! The changes as tables for a person. Warnings come last, where a terminal leaves them in view.

use std::io;

use roctap_analysis::diff::{Amount, Diff, Row, Section};

use super::Inputs;
use crate::report::grid::{Page, duration, total};
use crate::report::notes::SIMULATED;
use crate::terminal::Tone;

const MAX_ROWS: usize = 20;

/// A smaller change gets no colour.
const NOTABLE_PERCENT: f64 = 1.0;

/// The places of `Change` and `Percent`.
const TONED_COLUMNS: [usize; 2] = [3, 4];

pub fn write(page: &mut Page, diff: &Diff, inputs: &Inputs, notes: &[String]) -> io::Result<()> {
    if diff.sides.iter().any(|side| side.setting.is_simulated) {
        page.banner(SIMULATED)?;
    }
    page.remark(Tone::Heading, "Before", &inputs[0])?;
    page.remark(Tone::Heading, "After", &inputs[1])?;
    writeln!(page.out)?;
    let clock = if diff.weighs_wall_time { "wall" } else { "CPU" };
    let overall = Vec::from_iter(diff.overall());
    for section in Section::ALL {
        let title = match section {
            Section::Run => "Overall",
            Section::Kernels => "Kernels",
            Section::Copies => "Copies and memsets",
            Section::Api => "API calls",
            Section::Ranges => "ROCTx ranges and marks",
            Section::Functions => "Functions, with their callees",
            Section::Samples => &format!("Sampled functions, by their own {clock} time"),
        };
        let rows = match section {
            Section::Run => Vec::from_iter(&overall),
            _ => Vec::from_iter(diff.rows(section)),
        };
        table(page, title, section, &rows)?;
    }
    notes.iter().try_for_each(|note| page.remark(Tone::Warning, "Note", note))
}

fn table(page: &mut Page, title: &str, section: Section, rows: &[&Row]) -> io::Result<()> {
    let has_self = section == Section::Functions;
    let count = if section == Section::Samples { "Samples" } else { "Calls" };
    let headings = [count, "Before", "After", "Change", "Percent"].into_iter();
    let headings =
        Vec::from_iter(headings.chain(has_self.then_some("Self change")).chain(["Name"]));
    let lines = rows.iter().map(|row| {
        let [before, after] = row.amounts();
        let mut line = vec![calls(row), time(row.before), time(row.after)];
        line.extend([signed(row.change_ns()), percent(row)]);
        line.extend(
            has_self.then(|| signed(i128::from(after.self_ns) - i128::from(before.self_ns))),
        );
        line.push(row.key.name.clone());
        line
    });
    let tones = |at: usize, column| match rows[at].percent() {
        _ if !TONED_COLUMNS.contains(&column) || rows[at].change_ns() == 0 => Tone::Plain,
        Some(percent) if percent.abs() < NOTABLE_PERCENT => Tone::Plain,
        _ if rows[at].change_ns() > 0 => Tone::Bad,
        _ => Tone::Good,
    };
    page.toned_table(MAX_ROWS, title, &headings, lines, &tones)
}

fn calls(row: &Row) -> String {
    match row.amounts().map(|amount| amount.calls) {
        _ if row.key.section == Section::Run => "-".into(),
        [before, after] if before == after => after.to_string(),
        [before, after] => format!("{before} -> {after}"),
    }
}

fn time(amount: Option<Amount>) -> String {
    amount.map_or("-".into(), |it| total(it.total_ns, it.is_estimated))
}

fn signed(ns: i128) -> String {
    let sign = ["-", "", "+"][(ns.signum() + 1) as usize];
    format!("{sign}{}", duration(ns.unsigned_abs() as f64))
}

pub fn percent(row: &Row) -> String {
    match (row.before, row.after, row.percent()) {
        (None, ..) => "new".into(),
        (_, None, _) => "gone".into(),
        (.., Some(0.0)) => "0.0%".into(),
        (.., Some(percent)) => format!("{percent:+.1}%"),
        (.., None) => "-".into(),
    }
}
