//! Follows an image's MPI transfers from their start to their completion.

use std::collections::BTreeMap;

use roctap_recording::job::{Exchange, Library, Message, Step};

use super::books::{Books, COMMUNICATING, IN_FLIGHT};
use super::polling::Polling;
use super::traffic::{Peer, Transfers, unnamed};
use crate::statistics::grow;

/// How many requests may wait for their other half. It takes a program that frees its requests, or
/// completes them on another thread, to have more. Their bytes then count, but not their times.
const MAX_UNPAIRED: usize = 1 << 16;

struct Started {
    step: Step,
    begin_ns: u64,
    row: usize,
}

#[derive(Default)]
pub(super) struct Mpi {
    /// By request, time and serial number, since handles are used again.
    started: BTreeMap<(u64, u64, u64), Started>,
    serial: u64,
    /// Their requests may have started on a thread that is read later. If none did, they count for
    /// their own calls' rows, but not in a pause, when they are written without their calls.
    early_completions: Vec<(Exchange, Option<usize>)>,
    /// The times of the latest wait, and the peers that it received from and sent to.
    call: (u64, u64),
    awaited: [Vec<Peer>; 2],
    pub polling: Polling,
}

impl Mpi {
    /// `name` is that of its call, if that was recorded.
    pub fn add(&mut self, exchange: &Exchange, name: Option<&str>, books: &mut Books) {
        let Exchange { step, begin_ns, end_ns, .. } = *exchange;
        let (Step::Send { request, .. }
        | Step::Receive { request, .. }
        | Step::Collective { request, .. }) = step
        else {
            if !self.complete(exchange, books) {
                let row = name.map(|name| books.traffic.row(Library::Mpi, name));
                self.early_completions.push((*exchange, row));
            }
            if self.early_completions.len() > MAX_UNPAIRED {
                self.settle(books);
            }
            return;
        };
        books.cover.add(COMMUNICATING, begin_ns, end_ns);
        let row = books.traffic.row(Library::Mpi, name.unwrap_or(unnamed(&step)));
        // What a posted receive asks for is not what it gets.
        let received = match step {
            Step::Receive { message, .. } => Some(message),
            _ => {
                books.traffic.add(row, &Transfers::of(&step));
                None
            }
        };
        if let Step::Send { communicator, message, .. } = step {
            books.traffic.message(books.peer(communicator, &message), true, message.bytes);
        }
        let started = Started { step, begin_ns, row };
        if request == 0 {
            return self.end(started, received, exchange, books);
        }
        if self.started.len() == MAX_UNPAIRED {
            self.settle(books);
            self.started.clear();
        }
        self.serial += 1;
        self.started.insert((request, begin_ns, self.serial), started);
    }

    /// Whether its start was found.
    fn complete(&mut self, exchange: &Exchange, books: &mut Books) -> bool {
        let Step::Complete { request, message } = exchange.step else { return true };
        let mut before = self.started.range((request, 0, 0)..=(request, exchange.end_ns, u64::MAX));
        let latest = before.next_back().map(|(&key, _)| key);
        let Some(started) = latest.and_then(|key| self.started.remove(&key)) else { return false };
        books.cover.add(COMMUNICATING, exchange.begin_ns, exchange.end_ns);
        books.cover.add(IN_FLIGHT, started.begin_ns, exchange.end_ns);
        self.end(started, message, exchange, books);
        true
    }

    fn end(
        &mut self,
        started: Started,
        received: Option<Message>,
        by: &Exchange,
        books: &mut Books,
    ) {
        let Started { step, begin_ns, row } = started;
        let wait = (self.polling.wait_begin_ns(by), by.end_ns);
        if self.call != wait {
            self.blame(books);
            self.call = wait;
        }
        let mut timed =
            Transfers { timed_bytes: Transfers::of(&step).bytes(), ..Transfers::default() };
        match step {
            Step::Send { communicator, message, .. } => {
                self.awaited[1].extend(books.peer(communicator, &message));
            }
            Step::Receive { communicator, .. } => {
                let Some(message @ Message { bytes, .. }) = received else { return };
                let peer = books.peer(communicator, &message);
                books.traffic.message(peer, false, bytes);
                self.awaited[0].extend(peer);
                timed = Transfers { timed_bytes: bytes, ..one_receive(bytes) };
            }
            _ => {
                if let Some(it) = books.attendance(&step) {
                    let (blocked_ns, end_ns) = self.call;
                    books.sampler.offer(it.timed([begin_ns, blocked_ns, end_ns]), Vec::new());
                }
            }
        }
        books
            .traffic
            .add(row, &Transfers { total_ns: by.end_ns.saturating_sub(begin_ns), ..timed });
    }

    /// Shares the latest call's time among its peers, as nothing tells which of them came last.
    fn blame(&mut self, books: &mut Books) {
        if let Some(peers) = self.awaited.iter().find(|peers| !peers.is_empty()) {
            let share_ns = self.call.1.saturating_sub(self.call.0) / peers.len() as u64;
            for &peer in peers {
                grow(&mut books.traffic.peers.entry(peer).or_default().waited_ns, share_ns);
            }
        }
        self.awaited.iter_mut().for_each(Vec::clear);
    }

    /// Pairs the completions that came early, as far as it now can.
    pub fn settle(&mut self, books: &mut Books) {
        let mut completions = std::mem::take(&mut self.early_completions);
        completions.sort_by_key(|(exchange, _)| exchange.end_ns);
        for (exchange, row) in completions {
            if !self.complete(&exchange, books)
                && let Some(row) = row
                && let Step::Complete { message: Some(message), .. } = exchange.step
            {
                books.traffic.add(row, &one_receive(message.bytes));
                books.traffic.message(None, false, message.bytes);
            }
        }
        self.blame(books);
    }
}

fn one_receive(received_bytes: u64) -> Transfers {
    Transfers { count: 1, received_bytes, ..Transfers::default() }
}
