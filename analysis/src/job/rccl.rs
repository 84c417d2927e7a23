//! Ties an image's RCCL calls to the kernels that carry them out.
//!
//! A call only queues its work, so its times are those of its kernels. Those may be in any stream,
//! and are read afterwards.

use std::collections::BTreeSet;

use roctap_recording::job::{Exchange, Library, Step};
use rustc_hash::FxHashMap;

use super::attendance::Attendance;
use super::books::Books;
use super::traffic::{Peer, Transfers};

/// A program has one open group for each thread, so more than this are the remains of lost records.
const MAX_OPEN_GROUPS: usize = 4096;

/// Another thread may report a call's kernels. Past so many that wait for each other, they are not timed.
const MAX_HALVES: usize = 1 << 16;

const NO_ROW: u8 = u8::MAX;

/// A call that launches.
#[derive(Default)]
struct Launcher {
    /// Its row, its bytes and its first collective.
    work: Option<(usize, u64, Option<Attendance>)>,
    kernels: Vec<u64>,
}

/// What is launched together: one call, or a group of them.
#[derive(Default)]
struct Batch<'a> {
    names: BTreeSet<&'a str>,
    transfers: Transfers,
    /// The rest are left out, or one wait would count several times.
    first_collective: Option<Attendance>,
}

#[derive(Default)]
pub(super) struct Rccl<'a> {
    groups: FxHashMap<u64, Batch<'a>>,
    /// The latest call, with what it launched and the dispatch ids of its kernels.
    correlation_id: u64,
    launched: Batch<'a>,
    kernels: Vec<u64>,
    /// Those that lack their work or their kernels, by correlation id.
    halves: FxHashMap<u64, Launcher>,
    /// For each dispatch id, one more than the row that its time goes to. Ids are consecutive.
    rows: FxHashMap<u64, [u8; 32]>,
}

impl<'a> Rccl<'a> {
    pub fn takes(&self, step: &Step, books: &Books) -> bool {
        match *step {
            Step::Send { communicator, .. }
            | Step::Receive { communicator, .. }
            | Step::Collective { communicator, .. } => books.membership.is_rccls(communicator),
            Step::Complete { request, message } => {
                message.is_none() && self.groups.contains_key(&request)
            }
            Step::Carry { .. } => true,
        }
    }

    pub fn add(&mut self, exchange: &Exchange, name: &'a str, books: &mut Books) {
        if exchange.correlation_id != self.correlation_id {
            self.launch(books);
            self.correlation_id = exchange.correlation_id;
        }
        let step = &exchange.step;
        let request = match *step {
            Step::Carry { dispatch_id } => return self.kernels.push(dispatch_id),
            Step::Complete { request, .. } => {
                return self.launched = self.groups.remove(&request).unwrap_or_default();
            }
            Step::Collective { request, .. } => request,
            Step::Send { communicator, request, message }
            | Step::Receive { communicator, request, message } => {
                let is_sent = matches!(step, Step::Send { .. });
                books.traffic.message(books.peer(communicator, &message), is_sent, message.bytes);
                let own = books.communicator(communicator).map(|on| Peer::Rccl(on.key, on.rank));
                books.traffic.aliases.extend(own);
                request
            }
        };
        if self.groups.len() == MAX_OPEN_GROUPS {
            self.groups.clear();
        }
        let batch =
            if request == 0 { &mut self.launched } else { self.groups.entry(request).or_default() };
        batch.names.insert(name);
        batch.transfers.merge(&Transfers::of(step));
        let attendance = || Some(books.attendance(step)?.timed([exchange.end_ns; 3]));
        batch.first_collective = batch.first_collective.or_else(attendance);
    }

    /// Accounts for the latest call.
    pub fn launch(&mut self, books: &mut Books) {
        let Batch { names, transfers, first_collective } = std::mem::take(&mut self.launched);
        let mut call = self.halves.remove(&self.correlation_id).unwrap_or_default();
        call.kernels.append(&mut self.kernels);
        if !names.is_empty() {
            let row = books.traffic.row(Library::Rccl, &Vec::from_iter(names).join("+"));
            books.traffic.add(row, &Transfers { count: 1, ..transfers });
            call.work = Some((row, transfers.bytes(), first_collective));
        }
        let mark = call.work.and_then(|(row, ..)| u8::try_from(row + 1).ok()).unwrap_or(NO_ROW);
        for id in &call.kernels {
            self.rows.entry(id / 32).or_default()[(id % 32) as usize] = mark;
        }
        match (call.work, call.kernels.is_empty()) {
            (Some((row, timed_bytes, collective)), false) => {
                if mark != NO_ROW {
                    books.traffic.add(row, &Transfers { timed_bytes, ..Transfers::default() });
                }
                if let Some(attendance) = collective {
                    books.sampler.offer(attendance, call.kernels);
                }
            }
            (None, true) => {}
            _ if self.halves.len() == MAX_HALVES => {}
            _ => _ = self.halves.insert(self.correlation_id, call),
        }
    }

    /// Whether RCCL launched this kernel and, if so, for which row.
    pub fn row_of(&self, dispatch_id: u64) -> Option<Option<usize>> {
        let mark = self.rows.get(&(dispatch_id / 32))?[(dispatch_id % 32) as usize];
        Some((mark != NO_ROW).then_some(usize::from(mark).checked_sub(1)?))
    }
}

/// For the recordings that do not say which kernels RCCL launched, such as imported ones.
pub(super) fn has_rccls_name(kernel: &str) -> bool {
    let name = kernel.strip_prefix("void ").unwrap_or(kernel);
    let known = ["ncclKernel", "ncclDevKernel", "rcclGenericKernel", "mscclKernel"];
    known.iter().any(|prefix| name.starts_with(prefix))
}
