//! The tables of what MPI and RCCL moved.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io;

use roctap_analysis::job::{Job, Library, Route};

use super::gb_per_s;
use crate::report::grid::{Page, duration};

/// A matrix of more ranks than this is a list of its largest cells.
const MAX_SIDE: usize = 12;
const MAX_ROUTES: usize = 20;

const LIBRARIES: [(Library, &str); 2] = [(Library::Mpi, "MPI"), (Library::Rccl, "RCCL")];

/// In powers of ten, as rates are.
pub fn bytes(count: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|unit| count as f64 >= unit.0) {
        Some((size, unit)) => format!("{:.2} {unit}", count as f64 / size),
        None => format!("{count} B "),
    }
}

pub fn rate(bytes: u64, ns: u64) -> String {
    match gb_per_s(bytes, ns) {
        Some(..0.001) => "<0.001".into(),
        Some(rate) => format!("{rate:.3}"),
        None => "-".into(),
    }
}

pub fn transfers(page: &mut Page, job: &Job) -> io::Result<()> {
    LIBRARIES.into_iter().try_for_each(|(library, title)| {
        let rows = job.transfers.iter().filter(|it| it.0.0 == library).map(|((_, name), it)| {
            [
                it.count.to_string(),
                bytes(it.sent_bytes),
                bytes(it.received_bytes),
                if it.total_ns == 0 { "-".into() } else { duration(it.total_ns as f64) },
                rate(it.timed_bytes, it.total_ns),
                name.clone(),
            ]
        });
        let headings = ["Transfers", "Sent", "Received", "Total", "GB/s", "Name"];
        page.table(&format!("{title} transfers"), &headings, rows)
    })
}

pub fn matrix(page: &mut Page, job: &Job) -> io::Result<()> {
    for (library, name) in LIBRARIES {
        let routes = Vec::from_iter(job.routes.iter().filter(|it| it.library == library));
        let ranks = BTreeSet::from_iter(routes.iter().flat_map(|it| [it.from, it.to]));
        match ranks.len() {
            ..=MAX_SIDE => grid(page, name, &routes, &ranks)?,
            _ => list(page, name, routes)?,
        }
    }
    match job.stray_messages {
        0 => Ok(()),
        count => writeln!(page.out, "Sends and receives whose other end is not known: {count}\n"),
    }
}

fn grid(
    page: &mut Page,
    library: &str,
    routes: &[&Route],
    ranks: &BTreeSet<u32>,
) -> io::Result<()> {
    let mut headings = vec!["From".to_owned()];
    headings.extend(ranks.iter().map(|to| format!("To {to}")).chain(["Messages".into()]));
    let rows = routes.chunk_by(|a, b| a.from == b.from).map(|sent| {
        let cell =
            |&to| sent.iter().find(|it| it.to == to).map_or("-".into(), |it| bytes(it.flow.bytes));
        let messages = sent.iter().map(|it| it.flow.messages).fold(0, u64::saturating_add);
        let cells = [sent[0].from.to_string()].into_iter().chain(ranks.iter().map(cell));
        Vec::from_iter(cells.chain([messages.to_string()]))
    });
    page.table(&format!("{library} messages between ranks"), &headings, rows)
}

fn list(page: &mut Page, library: &str, mut routes: Vec<&Route>) -> io::Result<()> {
    routes.sort_by_key(|it| Reverse(it.flow.bytes));
    let rows = routes.into_iter().map(|Route { from, to, flow, .. }| {
        [from.to_string(), to.to_string(), bytes(flow.bytes), flow.messages.to_string()]
    });
    let title = format!("{library} messages between ranks, the most bytes first");
    page.table_of(MAX_ROUTES, &title, &["From", "To", "Bytes", "Messages"], rows)
}
