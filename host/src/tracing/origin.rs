//! Which call, on which thread, an event comes from.

use super::listeners::Listeners;
use super::retirement::Ticket;
use super::tags::Tags;
use crate::sync::{Pool, Pooled};
use crate::thread::{self, Frame, Thread};

/// While it lives, its correlation id is not retired.
pub struct Origin {
    pub correlation_id: u64,
    pub ancestor_id: u64,
    pub thread_id: u64,
    pub ticket: Option<Ticket>,
    /// The external ids that were pushed at the time, if the event was to begin later.
    pub(super) tags: Option<Pooled<Parcel>>,
}

/// The parts of an origin that most have no need of.
#[derive(Default)]
pub(super) struct Parcel {
    pub tags: Tags,
    ticket: Option<Ticket>,
}

static PARCELS: Pool<Parcel> = Pool::new();

impl Origin {
    /// The calling thread and its open call. Outside any traced call, the event gets a new id.
    ///
    /// `None` inside a tool, whose own work is not traced.
    pub fn here() -> Option<Self> {
        let thread = Some(thread::current()).filter(|thread| !thread.is_in_tool())?;
        // A signal handler that made a traced call could otherwise take the same id.
        let _in_tool = thread.leave_program();
        let Frame { correlation_id, launcher_id, .. } = thread.frame.get();
        Some(match if launcher_id == 0 { correlation_id } else { launcher_id } {
            0 => Self::new(thread),
            id => Self::with_id(thread, id, thread.tickets.borrow().share(id)),
        })
    }

    /// A new id, under the thread's open call. The thread must be marked as in a tool.
    pub fn new(thread: &Thread) -> Self {
        let id = thread.new_correlation_id();
        let ancestor_id = thread.frame.get().correlation_id;
        Self { ancestor_id, ..Self::with_id(thread, id, Ticket::new(id)) }
    }

    /// The calling thread's open call, whose id is known. `None` inside a tool.
    pub fn of_call(correlation_id: u64) -> Option<Self> {
        let thread = Some(thread::current()).filter(|thread| !thread.is_in_tool())?;
        Some(Self::with_id(thread, correlation_id, None))
    }

    /// The calling thread, for the kinds of event whose correlation id is zero.
    pub fn uncorrelated() -> Self {
        Self::with_id(thread::current(), 0, None)
    }

    fn with_id(thread: &Thread, correlation_id: u64, ticket: Option<Ticket>) -> Self {
        Self { correlation_id, ancestor_id: 0, thread_id: thread.id.get(), ticket, tags: None }
    }

    /// Packs it, with the external ids of this moment, for an event that another thread may begin.
    ///
    /// Gives the correlation id, the thread's id, and a word that may own memory.
    pub fn pack(self, listeners: &Listeners) -> [u64; 3] {
        let needs_parcel = self.ticket.is_some() || listeners.is_elaborate;
        let parcel = needs_parcel.then(|| PARCELS.take()).flatten().map_or(0, |mut parcel| {
            *parcel = Parcel { tags: Tags::default(), ticket: self.ticket };
            parcel.tags.note(listeners.contexts(u32::MAX), self.thread_id);
            parcel.into_word()
        });
        [self.correlation_id, self.thread_id, parcel]
    }

    /// # Safety
    /// The last word is zero, or came from [`Self::pack`] and is unpacked only once.
    pub unsafe fn unpack([correlation_id, thread_id, parcel]: [u64; 3]) -> Self {
        // SAFETY: the caller vouches for it.
        let mut tags = unsafe { Pooled::<Parcel>::from_word(parcel) };
        let ticket = tags.as_mut().and_then(|parcel| parcel.ticket.take());
        Self { correlation_id, ancestor_id: 0, thread_id, ticket, tags }
    }
}
