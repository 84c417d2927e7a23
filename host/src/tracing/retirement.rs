//! Tells tools when a correlation id will not be seen again.
//!
//! A call and each piece of GPU work that it starts hold a [`Ticket`] for its id. The last to go
//! appends the retirement record. There are tickets only while some tool wants those records.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use roctap_plugin_api::abi::*;
use roctap_support::clock;

use super::event;
use super::kind::Kind;
use crate::sync::{Pool, Pooled};

#[derive(Default)]
struct Count {
    id: u64,
    /// The loan that this count is part of.
    word: u64,
    holders: AtomicUsize,
    /// An id that no tool has seen is not retired.
    is_known: AtomicBool,
}

static COUNTS: Pool<Count> = Pool::new();

pub struct Ticket(NonNull<Count>);

// SAFETY: holders share only the count's atomics and what was written before it was shared.
unsafe impl Send for Ticket {}

impl Ticket {
    /// `None` if nobody listens.
    pub fn new(id: u64) -> Option<Self> {
        let loan = Kind::Retirements.listeners().and_then(|_| COUNTS.take())?;
        let (count, word) = (NonNull::new(loan.as_ptr())?, loan.into_word());
        // SAFETY: the count stays on loan until the last ticket is dropped, and this is the first.
        unsafe { count.write(Count { id, word, holders: 1.into(), is_known: false.into() }) };
        Some(Self(count))
    }

    pub fn make_known(&self) {
        self.count().is_known.store(true, Relaxed);
    }

    fn count(&self) -> &Count {
        // SAFETY: it is on loan for as long as any ticket lives.
        unsafe { self.0.as_ref() }
    }
}

impl Clone for Ticket {
    fn clone(&self) -> Self {
        self.count().holders.fetch_add(1, Relaxed);
        Self(self.0)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if self.count().holders.fetch_sub(1, AcqRel) != 1 {
            return;
        }
        let &Count { id, word, ref is_known, .. } = self.count();
        if is_known.load(Relaxed) {
            type Record = rocprofiler_buffer_tracing_correlation_id_retirement_record_t;
            let record = Record {
                size: size_of::<Record>() as u64,
                kind: ROCPROFILER_BUFFER_TRACING_CORRELATION_ID_RETIREMENT,
                timestamp: clock::now_ns(),
                internal_correlation_id: id,
            };
            event::append_uncorrelated(Kind::Retirements, 0, &record);
        }
        // SAFETY: this was the last ticket, and the word is that of its loan.
        drop(unsafe { Pooled::<Count>::from_word(word) });
    }
}

/// The tickets of the calls and ranges that are open on one thread, innermost last.
#[derive(Default)]
pub struct OpenTickets(Vec<Ticket>);

impl OpenTickets {
    pub fn hold(&mut self, ticket: &Option<Ticket>) {
        self.0.extend(ticket.clone());
    }

    /// `None` if the call began before anyone listened.
    pub fn share(&self, id: u64) -> Option<Ticket> {
        self.0.iter().rfind(|ticket| ticket.count().id == id).cloned()
    }

    /// The caller's own ticket outlives this, so nothing retires here.
    pub fn release(&mut self, ticket: &Option<Ticket>) {
        let position = |ticket: &Ticket| self.0.iter().rposition(|held| held.0 == ticket.0);
        ticket.as_ref().and_then(position).map(|at| self.0.remove(at));
    }
}
