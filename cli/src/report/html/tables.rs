//! The page's tables, which have every process whether or not the timeline has.

use std::collections::BTreeMap;

use roctap_analysis::critical::Answer;
use roctap_analysis::job::{Job, Rank};
use roctap_analysis::summary::Open;
use roctap_analysis::{Api, Statistics, Summary};
use roctap_export::html::Unit::{Bytes, Count, Id, Name, Ns, Percent, Text};
use roctap_export::html::{Cell, Table, Unit};

use crate::report::samples::Sampled;
use crate::report::{endings, functions, job};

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

macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$(Cell::from($cell)),*] };
}

pub fn all(summary: &Summary, sampled: Option<&Sampled>, path: Option<&Answer>) -> Vec<Table> {
    let tables = [
        Some(totals("Kernels", &summary.kernels, &[], |_, _| Vec::new())),
        path.map(critical_path),
        sampled.and_then(samples),
        Some(traced(summary)),
        Some(api(summary)),
        Some(copies(summary)),
        Some(totals("Ranges", &summary.ranges, &[], |_, _| Vec::new())),
        (summary.job.ranks.len() > 1).then(|| ranks(&summary.job)),
        Some(transfers(&summary.job)),
        Some(unfinished(summary)),
        Some(processes(summary)),
    ];
    tables.into_iter().flatten().collect()
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// One for each of [`TOTALS`].
fn total_cells(name: &str, row: &Statistics, whole_ns: u64) -> Vec<Cell> {
    let (total, share) =
        (Cell::total(row.total_ns, row.estimated_ns > 0), percent(row.total_ns, whole_ns));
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

fn copies(summary: &Summary) -> Table {
    totals("Copies", &summary.copies, &[("Size", Bytes), ("GB/s", Count)], |name, row| {
        let bytes = summary.copied_bytes.get(name).copied();
        row![bytes, bytes.and_then(|bytes| job::gb_per_s(bytes, row.total_ns))]
    })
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
        let share = percent(it.on_path_ns, path.length_ns());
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
        row![&*name, it.own.samples, own, percent(own, whole), total, percent(total, whole)]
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

fn ranks(job: &Job) -> Table {
    let rows = job.ranks.iter().map(|Rank { rank, host, times, waits, transfers, .. }| {
        let spent = |ns| Cell::total(ns, times.is_estimated);
        row![
            *rank,
            &**host,
            times.elapsed_ns,
            spent(times.compute_ns),
            spent(times.gpu_ns),
            spent(times.communication_ns),
            Cell::total(waits.delay_ns(), waits.is_estimated),
            transfers.sent_bytes,
            transfers.received_bytes,
        ]
    });
    let columns = [
        ("Rank", Id),
        ("Host", Text),
        ("Elapsed", Ns),
        ("Compute", Ns),
        ("GPU", Ns),
        ("Communication", Ns),
        ("Delays others", Ns),
        ("Sent", Bytes),
        ("Received", Bytes),
    ];
    Table::new("Ranks", &columns, rows)
}

fn transfers(job: &Job) -> Table {
    let rows = job.transfers.iter().map(|((_, name), it)| {
        let (total_ns, rate) = (Some(it.total_ns), job::gb_per_s(it.timed_bytes, it.total_ns));
        row![
            &**name,
            it.count,
            it.sent_bytes,
            it.received_bytes,
            total_ns.filter(|&ns| ns > 0),
            rate
        ]
    });
    let columns = [
        ("Name", Name),
        ("Transfers", Count),
        ("Sent", Bytes),
        ("Received", Bytes),
        ("Total", Ns),
        ("GB/s", Count),
    ];
    Table::new("Transfers", &columns, rows)
}

fn unfinished(summary: &Summary) -> Table {
    let lists = [
        ("call", &summary.open_calls),
        ("kernel", &summary.open_kernels),
        ("range", &summary.open_ranges),
    ];
    let rows = lists.into_iter().flat_map(|(kind, list)| {
        list.iter().map(move |Open { name, pid, rank, thread, .. }| {
            row![&**name, kind, *pid, *rank, *thread]
        })
    });
    let columns = [("Name", Name), ("Kind", Text), ("Pid", Id), ("Rank", Id), ("Thread", Id)];
    Table::new("Unfinished", &columns, rows)
}

fn processes(summary: &Summary) -> Table {
    let (busy, idle): (Vec<_>, Vec<_>) = summary.processes.iter().partition(|it| it.has_events);
    let rows = busy.into_iter().chain(idle).map(|it| {
        let (process, calls) = (&it.process, it.calls.saturating_add(it.function_calls));
        let whose =
            row![&*it.title(), &*process.host, &*endings::state(it), process.pid, process.rank];
        [whose, row![calls, it.kernels, it.copies, it.samples(), it.lost_events]].concat()
    });
    let columns = [
        ("Program", Text),
        ("Host", Text),
        ("State", Text),
        ("Pid", Id),
        ("Rank", Id),
        ("Calls", Count),
        ("Kernels", Count),
        ("Copies", Count),
        ("Samples", Count),
        ("Lost", Count),
    ];
    Table::new("Processes", &columns, rows)
}
