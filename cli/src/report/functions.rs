//! The function tracer's flat tables, and the cells that its trees share with them.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::io;

use roctap_analysis::trees::{Measured, Totals};
use roctap_analysis::{Callee, Kind, Statistics, Summary};

use super::grid::{Page, duration, quantity, total};

/// A list of hints, which the flat table also has.
const MAX_NEAR_ROWS: usize = 10;

const THROTTLED: &str = "What is throttled is tiny and hot, so all its calls are counted and only \
    some are timed: ~ marks an estimate.";

/// How to be rid of what throttled calls still cost.
const CURES: [(Kind, &str); 4] = [
    (Kind::Function, "--exclude-list helps to build without such functions"),
    (Kind::Region, "to spare a region's cost, move its push and pop out of the loop"),
    (
        Kind::Range,
        "to spare a range's cost, move it out of the loop, or take roctx out of `domains`",
    ),
    (Kind::Api, "to spare an API call's cost, record with --set exclude=NAME"),
];

pub const HEADINGS: [&str; 10] =
    ["Calls", "Timed", "Total", "Self", "Mean", "Min", "Max", "Deviation", "State", "Kind"];

/// Tells apart the functions that have one name, by where they are.
pub struct Names<'a>(HashMap<&'a str, usize>);

impl<'a> Names<'a> {
    pub fn new(rows: &[(&'a Callee, &Totals)]) -> Self {
        let mut counts = HashMap::new();
        for (callee, _) in rows.iter().filter(|(callee, _)| callee.place.is_some()) {
            *counts.entry(&*callee.name).or_default() += 1;
        }
        Self(counts)
    }

    pub fn of(&self, Callee { name, place, .. }: &Callee) -> String {
        match place.as_ref().filter(|_| self.0.get(&**name) > Some(&1)) {
            Some((path, offset)) => {
                format!("{name} [{}+{offset:#x}]", path.file_name().unwrap_or_default().display())
            }
            None => name.clone(),
        }
    }
}

pub fn write(page: &mut Page, summary: &Summary) -> io::Result<()> {
    let rows = summary.functions.rows();
    let names = Names::new(&rows);
    let lines = rows
        .iter()
        .map(|(callee, totals)| [&cells(callee, totals)[..], &[names.of(callee)]].concat());
    page.table("Functions", &[&HEADINGS[..], &["Name"]].concat(), lines)?;
    explain_throttling(page, &rows)?;

    let mut near: Vec<_> = rows.iter().filter(|(_, totals)| totals.is_near_threshold()).collect();
    near.sort_by_key(|(_, totals)| Reverse(totals.calls));
    let lines = near.into_iter().map(|(callee, totals)| {
        [totals.calls.to_string(), duration(totals.ended.mean_ns()), names.of(callee)]
    });
    let title = "Near the threshold: often called and not throttled, with a mean under ten times tracer.throttle_ns";
    page.table_of(MAX_NEAR_ROWS, title, &["Calls", "Mean", "Name"], lines)?;

    for name in measurement_names(rows.iter().map(|(_, totals)| *totals)) {
        measurement(page, name, &rows, &names)?;
    }
    Ok(())
}

pub fn explain_throttling(page: &mut Page, rows: &[(&Callee, &Totals)]) -> io::Result<()> {
    if rows.iter().any(|(_, totals)| totals.throttled) {
        writeln!(page.out, "{THROTTLED}")?;
        cures(rows).try_for_each(|(_, cure)| writeln!(page.out, "  {cure}"))?;
        writeln!(page.out)?;
    }
    Ok(())
}

/// One for each kind of which something is throttled.
pub fn cures(rows: &[(&Callee, &Totals)]) -> impl Iterator<Item = (Kind, &'static str)> {
    let has = |kind| rows.iter().any(|(callee, totals)| totals.throttled && callee.kind == kind);
    CURES.into_iter().filter(move |&(kind, _)| has(kind))
}

/// One for each of [`HEADINGS`].
pub fn cells(callee: &Callee, totals: &Totals) -> [String; 10] {
    let states = [
        (totals.throttled, "throttled"),
        (totals.is_near_threshold(), "near"),
        (totals.open_calls > 0, "open"),
        (totals.continued > 0, "continued"),
    ];
    let states: Vec<_> = states.iter().filter(|(holds, _)| *holds).map(|(_, it)| *it).collect();
    let [mean, min, max, deviation] = spread(&totals.ended, duration);
    [
        totals.calls.to_string(),
        totals.timed_calls.to_string(),
        total(totals.total_ns, totals.estimated_ns > 0),
        total(totals.self_ns, totals.self_is_estimated),
        mean,
        min,
        max,
        deviation,
        states.join(","),
        callee.kind.name().into(),
    ]
}

pub fn measurement_names<'a>(all: impl Iterator<Item = &'a Totals>) -> BTreeSet<&'a str> {
    all.flat_map(|totals| &totals.measurements).map(|measured| &*measured.name).collect()
}

/// The total of a measurement, after a `>` if it lacks some of the calls.
pub fn measured_total(totals: &Totals, measured: &Measured) -> String {
    let mark = if measured.values.calls < totals.calls { ">" } else { "" };
    format!("{mark}{}", quantity(measured.unit(), measured.total as f64))
}

fn measurement(
    page: &mut Page,
    name: &str,
    rows: &[(&Callee, &Totals)],
    names: &Names,
) -> io::Result<()> {
    let rows = rows.iter().filter_map(|&(callee, all)| Some((callee, all, all.measured(name)?)));
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|(.., measured)| Reverse(measured.total));
    let lines = rows.into_iter().map(|(callee, totals, measured)| {
        let show = |value| quantity(measured.unit(), value);
        let [mean, min, max, deviation] = spread(&measured.values, show);
        let (calls, total) = (measured.values.calls.to_string(), measured_total(totals, measured));
        [calls, total, show(measured.own as f64), mean, min, max, deviation, names.of(callee)]
    });
    let title = format!("{name}, in timed calls (> marks a total that lacks others)");
    let headings = ["Measured", "Total", "Self", "Mean", "Min", "Max", "Deviation", "Name"];
    page.table(&title, &headings, lines)
}

/// The mean, least, greatest and deviation.
fn spread(values: &Statistics, show: impl Fn(f64) -> String) -> [String; 4] {
    let all = [values.mean_ns(), values.min_ns as f64, values.max_ns as f64, values.deviation_ns()];
    all.map(|value| if values.calls == 0 { "-".into() } else { show(value) })
}
