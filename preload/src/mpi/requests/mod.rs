//! Follows a step from the call that starts it to the one that finds it over.
//!
//! A library may give one handle to all requests that finish at once, and may give a handle to
//! another thread before the call that frees it has returned. So open requests are counted, and a
//! call that may end any looks at them beforehand.

mod waits;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use roctap_plugin_api::mpi::*;

pub use waits::complete;

use super::call::Call;
use super::messages::arrived;
use super::role::{Form, Kind};
use super::table::{Owned, Table};

type Step = roctap_mpi_step_t;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Send,
    /// The send of a call that also receives. Its events get a number of their own for the request.
    SendBeside,
    Receive,
    Collective,
}

/// No handle has this bit.
const BESIDE: u64 = 1 << 63;

#[derive(Default)]
struct Request {
    /// How many with this handle have been heard to start, and not to end.
    open: AtomicU32,
    /// Of the latest.
    is_receive: AtomicBool,
    sends_beside: AtomicBool,
    /// The peer, the tag and the bytes of a receive whose status will say nothing.
    asked: Owned<(u32, u32, u64)>,
    /// What each start of a persistent one does.
    plan: Owned<(Part, Step)>,
}

static REQUESTS: Table<Request> = Table::new();

/// Tells of a step or, if the call only prepares it, keeps it.
pub fn begin(call: &Call, part: Part, step: Step) -> Option<()> {
    let handle = || call.handle_in(call.last(), 0) as u64;
    match call.role.form {
        Form::Blocking => _ = call.tell_step(part.operation(), step),
        Form::Nonblocking => post(call, handle(), part, step)?,
        Form::Persistent => REQUESTS.get_or_add(handle())?.plan.set(Some((part, step))),
    }
    Some(())
}

fn post(call: &Call, handle: u64, part: Part, step: Step) -> Option<()> {
    let request = if part == Part::SendBeside { handle | BESIDE } else { handle };
    let known = REQUESTS.get_or_add(request)?;
    if call.tell_step(part.operation(), Step { request, ..step }) {
        known.is_receive.store(part == Part::Receive, Relaxed);
        if part == Part::Receive {
            let is_blind = matches!(call.role.kind, Kind::SendReceive { .. })
                && !call.library.abi.fills_every_status;
            known.asked.set(is_blind.then_some((step.peer, step.tag, step.received_bytes)));
        }
        known.open.fetch_add(1, Relaxed);
        if part == Part::SendBeside {
            REQUESTS.get_or_add(handle)?.sends_beside.store(true, Relaxed);
        }
    }
    Some(())
}

/// Starts the persistent requests in the array at `at`.
pub fn start(call: &Call, at: usize, count: usize) -> Option<()> {
    for handle in (0..count).map(|index| call.handle_in(at, index) as u64) {
        if let Some(known) = REQUESTS.get(handle)
            && let Some((part, step)) = known.plan.get()
        {
            known.open.store(0, Relaxed);
            post(call, handle, part, step)?;
            let number = step.number + u64::from(part == Part::Collective);
            known.plan.set(Some((part, Step { number, ..step })));
        }
    }
    Some(())
}

/// Comes before `MPI_Request_free`.
pub fn forget(call: &Call) {
    let known = REQUESTS.get(call.handle_in(0, 0) as u64);
    known.filter(|known| known.plan.get().is_some()).inspect(|known| known.plan.set(None));
}

/// Nothing more will be known of a request that is freed while it is open.
pub fn free(call: &mut Call) -> i32 {
    let watched = Watched::new(call.handle_in(0, 0));
    call.proceed(|call| watched.end(call, None))
}

impl Part {
    fn operation(self) -> u32 {
        match self {
            Self::Send | Self::SendBeside => ROCTAP_MPI_SEND,
            Self::Receive => ROCTAP_MPI_RECEIVE,
            Self::Collective => ROCTAP_MPI_COLLECTIVE,
        }
    }
}

/// A request as it was before a call that may end it.
#[derive(Clone, Copy)]
struct Watched {
    handle: u64,
    /// That of the handle and that of a send beside it, each if it was open.
    open: [Option<&'static Request>; 2],
    is_receive: bool,
    asked: Option<(u32, u32, u64)>,
}

impl Watched {
    #[inline]
    fn new(handle: usize) -> Self {
        let (handle, is_open) = (handle as u64, |it: &&Request| it.open.load(Relaxed) > 0);
        let known = REQUESTS.get(handle);
        let beside = known.filter(|it| it.sends_beside.load(Relaxed));
        let open = [known, beside.and_then(|_| REQUESTS.get(handle | BESIDE))];
        let open = open.map(|it| it.filter(is_open));
        let receive = open[0].filter(|it| it.is_receive.load(Relaxed));
        let asked = receive.and_then(|it| it.asked.get());
        Self { handle, open, is_receive: receive.is_some(), asked }
    }

    /// What came, if it is a receive that has succeeded with this one of the call's statuses.
    fn message(&self, call: &Call, status: usize) -> Option<Step> {
        let Some((peer, tag, received_bytes)) = self.asked else {
            return self.is_receive.then(|| arrived(call, status))?;
        };
        Some(Step { peer, tag, received_bytes, ..Step::default() })
    }

    fn is_open(&self) -> bool {
        self.open.iter().any(Option::is_some)
    }

    fn end(&self, call: &Call, message: Option<Step>) -> Option<()> {
        let message = message.map(|it| Step { has_message: 1, ..it });
        let parts = [(self.open[1], BESIDE, None), (self.open[0], 0, message)];
        for (known, bit, step) in parts {
            let close = |it: &Request| it.open.fetch_update(Relaxed, Relaxed, |n| n.checked_sub(1));
            if known.is_some_and(|known| close(known).is_ok()) {
                let step = Step { request: self.handle | bit, ..step.unwrap_or_default() };
                call.tell_step(ROCTAP_MPI_COMPLETE, step);
            }
        }
        Some(())
    }
}
