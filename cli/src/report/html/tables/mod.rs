//! The page's tables, which have every process whether or not the timeline has.

macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$(Cell::from($cell)),*] };
}

mod device;
mod processes;

use std::collections::BTreeMap;

use roctap_analysis::critical::Answer;
use roctap_analysis::{Api, Statistics, Summary};
use roctap_export::html::Unit::{Count, Name, Ns, Percent, Text};
use roctap_export::html::{Cell, Table, Unit};

use crate::report::functions;
use crate::report::grid::percent_of;
use crate::report::samples::Sampled;

type Column = (&'static str, Unit);

const TOTALS: [Column; 7] = [
    ("Name", Name),
    ("Calls", Count),
    ("Total", Ns),
    ("Share", Percent),
    ("Mean", Ns),
    ("Min", Ns),
    ("Max", Ns),
];

pub fn all(summary: &Summary, sampled: Option<&Sampled>, path: Option<&Answer>) -> Vec<Table> {
    let tables = [
        Some(device::kernels(summary)),
        Some(device::shapes(summary)),
        Some(device::launch_sites(summary)),
        path.map(critical_path),
        sampled.and_then(samples),
        Some(traced(summary)),
        Some(api(summary)),
        Some(device::copies(summary)),
        Some(totals("Ranges", &summary.ranges, &[], |_, _| Vec::new())),
        Some(device::gpus(summary)),
        Some(device::live_at_peak(summary)),
        (summary.job.ranks.len() > 1).then(|| processes::ranks(&summary.job)),
        Some(processes::transfers(&summary.job)),
        Some(processes::unfinished(summary)),
        Some(processes::each(summary)),
    ];
    tables.into_iter().flatten().collect()
}

/// One for each of [`TOTALS`].
fn total_cells(name: &str, row: &Statistics, whole_ns: u64) -> Vec<Cell> {
    let (total, share) =
        (Cell::total(row.total_ns, row.estimated_ns > 0), percent_of(row.total_ns, whole_ns));
    let timed = |ns: u64| (row.timed_calls() > 0).then_some(ns);
    row![name, row.calls, total, share, row.mean_ns(), timed(row.min_ns), timed(row.max_ns)]
}

fn totals(
    title: &str,
    table: &roctap_analysis::Table,
    more_columns: &[Column],
    more_cells: impl Fn(&str, &Statistics) -> Vec<Cell>,
) -> Table {
    let whole_ns = table.total().total_ns;
    let rows = table.rows().into_iter();
    let rows =
        rows.map(|(name, row)| [total_cells(name, row, whole_ns), more_cells(name, row)].concat());
    Table::new(title, &[&TOTALS, more_columns].concat(), rows)
}

/// HSA's calls nest inside HIP's, so a share is of its own library's total.
fn api(summary: &Summary) -> Table {
    let mut wholes_ns = BTreeMap::<_, u64>::new();
    for ((domain, _), row) in summary.api.iter() {
        let whole_ns = wholes_ns.entry(Api::of_domain(domain)).or_default();
        *whole_ns = whole_ns.saturating_add(row.total_ns);
    }
    let rows = summary.api.rows().into_iter().map(|((domain, name), row)| {
        let whole_ns = wholes_ns[&Api::of_domain(domain)];
        [total_cells(name, row, whole_ns), row![&**domain]].concat()
    });
    let mut columns = [&TOTALS[..], &[("Domain", Text)]].concat();
    columns[3].0 = "Share of its library";
    Table::new("API calls", &columns, rows)
}

fn critical_path(path: &Answer) -> Table {
    let columns = [
        ("Name", Name),
        ("Kind", Text),
        ("On the path", Ns),
        ("Share", Percent),
        ("Least slack", Ns),
        ("Count", Count),
        ("Total", Ns),
    ];
    let rows = path.by_name.iter().map(|it| {
        let share = percent_of(it.on_path_ns, path.length_ns());
        row![&*it.name, it.work.as_str(), it.on_path_ns, share, it.slack_ns, it.count, it.total_ns]
    });
    Table::new("Critical path", &columns, rows)
}

fn samples(sampled: &Sampled) -> Option<Table> {
    let group = sampled.profile.groups.first()?;
    let (tree, whole, unit) = (sampled.tree(group), sampled.whole(group), sampled.weight.unit());
    let rows = tree.flat().into_iter().map(|it| {
        let [own, total] = [&it.own, &it.total].map(|it| it.get(&sampled.weight).unwrap_or(0));
        let name = sampled.samples.stacks().label(it.site);
        row![&*name, it.own.samples, own, percent_of(own, whole), total, percent_of(total, whole)]
    });
    let columns = [
        ("Function", Name),
        ("Samples", Count),
        ("Self", Unit::named(unit)),
        ("Share", Percent),
        ("With callees", Unit::named(unit)),
        ("Share", Percent),
    ];
    Some(Table::new("Samples", &columns, rows))
}

fn traced(summary: &Summary) -> Table {
    let all = summary.functions.rows();
    let names = functions::Names::new(&all);
    let rows = all.iter().map(|(callee, it)| {
        let total = Cell::total(it.total_ns, it.estimated_ns > 0);
        let own = Cell::total(it.self_ns, it.self_is_estimated);
        let (mean_ns, max_ns) =
            (it.ended.calls > 0).then(|| (it.ended.mean_ns(), it.ended.max_ns)).unzip();
        row![
            &*names.of(callee),
            callee.kind.name(),
            it.calls,
            it.timed_calls,
            total,
            own,
            mean_ns,
            max_ns
        ]
    });
    let columns = [
        ("Name", Name),
        ("Kind", Text),
        ("Calls", Count),
        ("Timed", Count),
        ("Total", Ns),
        ("Self", Ns),
        ("Mean", Ns),
        ("Max", Ns),
    ];
    Table::new("Functions", &columns, rows)
}
