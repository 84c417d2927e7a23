//! What a thread's tracker is told.

use std::hash::{Hash, Hasher};
use std::ptr;

use roctap_recording::tree::SiteKind;
use roctap_support::names;

#[derive(Clone, Copy)]
pub enum Event {
    Enter(Hook),
    Exit(Hook),
    /// A region of the C API or of timemory's.
    PushRegion {
        name: Name,
        may_throttle: bool,
    },
    /// A thread's part of the OpenMP parallel region at this address. It ends as a region does.
    PushParallel(Name, usize),
    /// Ends the latest push of that name.
    PopRegion(Name),
    /// The region API has been finalized.
    PopRegions,
    ResetThrottle(Name),
    PushRange(Name),
    PopRange,
    Call {
        operation: Operation,
        correlation_id: u64,
        drawing: Drawing,
    },
    Return {
        correlation_id: u64,
    },
    /// `longjmp` goes to this stack pointer.
    Jump(usize),
}

/// A call of one of the compiler's hooks.
#[derive(Clone, Copy, Default)]
pub struct Hook {
    pub function: usize,
    /// The return address of the function or, if it is inlined, of the one that it is part of.
    pub call_site: usize,
    /// The hook's own return address.
    pub caller: usize,
    /// The hook's stack pointer.
    pub stack: usize,
    /// Where the stack holds `call_site`, or a little below that. Known only at an entry.
    pub slot: usize,
}

/// When a timed call goes into the timeline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Drawing {
    /// Unless it is too short, or a probe that is fast.
    Usual,
    /// At its entry, where its text is at hand, unless it is a probe.
    AtEntry,
    /// At its entry, and it is timed even if its function is throttled.
    Always,
    Never,
}

/// An API function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Operation {
    /// In the recording.
    pub id: u16,
    /// In the tool ABI.
    pub kind: u32,
    pub number: i32,
}

/// An interned text, which is known by its address.
#[derive(Clone, Copy)]
pub struct Name(pub &'static names::Name);

impl Name {
    pub fn address(self) -> usize {
        ptr::from_ref(self.0).addr()
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}

/// What a site of a tree stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Callee {
    /// By its address.
    Function(usize),
    /// An OpenMP parallel region, likewise.
    Parallel(usize),
    Named(SiteKind, Name),
    Call(Operation),
    Numbered(SiteKind, u64),
}

impl Event {
    /// Whether a thread that has recorded nothing has anything to record now.
    pub fn begins_something(&self) -> bool {
        use Event::*;
        matches!(self, Enter(_) | PushRegion { .. } | PushParallel(..) | PushRange(_) | Call { .. })
    }
}
