//! The tables of ranks and processes, and of what they left unfinished.

use roctap_analysis::Summary;
use roctap_analysis::job::{Job, Rank};
use roctap_analysis::summary::Open;
use roctap_export::html::Unit::{Bytes, Count, Id, Name, Ns, Text};
use roctap_export::html::{Cell, Table};

use crate::report::{endings, job};

pub fn ranks(job: &Job) -> Table {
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

pub fn transfers(job: &Job) -> Table {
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

pub fn unfinished(summary: &Summary) -> Table {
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

pub fn each(summary: &Summary) -> Table {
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
