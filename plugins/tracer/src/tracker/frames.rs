//! The calls that are open on a thread.

use std::slice;

use crate::tree::Path;

const FIRST_CAPACITY: usize = 64;

/// One open call. The quick path writes the fields up to `run`, and takes only frames with no flag.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Frame {
    pub path: &'static Path,
    /// A function's address, that of a region's name, or a call's correlation id.
    pub key: usize,
    /// These four are those of its entry's [`Hook`](crate::event::Hook).
    pub call_site: usize,
    pub caller: usize,
    pub stack: usize,
    pub slot: usize,
    /// When it began or was last continued. Zero if it is not timed.
    pub start_ns: u64,
    pub flags: u32,
    /// See [`Timing::run`](crate::throttle::Timing::run).
    pub run: u32,
    /// With `CONTINUED`: the path that counted it, unless that is another process's, and its time
    /// on earlier paths.
    pub home: Option<&'static Path>,
    pub earlier_ns: u64,
}

impl Frame {
    /// A frame with none of these three is a function's.
    pub const REGION: u32 = 1 << 0;
    pub const RANGE: u32 = 1 << 1;
    pub const CALL: u32 = 1 << 2;
    pub const KINDS: u32 = Self::REGION | Self::RANGE | Self::CALL;
    /// The kinds that end only when they are popped.
    pub const OPEN_ENDED: u32 = Self::REGION | Self::RANGE;
    /// Its path is not exact.
    pub const FOLDED: u32 = 1 << 3;
    /// It began on another path.
    pub const CONTINUED: u32 = 1 << 4;
    /// It has readings of the meter.
    pub const MEASURED: u32 = 1 << 5;
    /// It is timed, and the timeline does not have its entry.
    pub const UNDRAWN: u32 = 1 << 6;
    /// It is drawn at its end, if it turns out to be long enough.
    pub const WAITS: u32 = 1 << 7;
    /// To be long enough, it must also be slow.
    pub const PROBE: u32 = 1 << 8;

    /// An untimed frame on `path`, whose addresses are those of the root.
    pub fn new(path: &'static Path, flags: u32, key: usize) -> Self {
        let (call_site, caller, start_ns, run, home, earlier_ns) = Default::default();
        let (stack, slot) = (usize::MAX, usize::MAX);
        Self { path, key, call_site, caller, stack, slot, start_ns, flags, run, home, earlier_ns }
    }

    pub fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    pub fn is_function(&self) -> bool {
        !self.has(Self::KINDS)
    }

    pub fn is_timed(&self) -> bool {
        self.start_ns != 0
    }

    /// The path that counted its call, unless that is another process's.
    pub fn counted_on(&self) -> Option<&'static Path> {
        if self.has(Self::CONTINUED) { self.home } else { Some(self.path) }
    }

    pub fn is_drawn(&self) -> bool {
        self.is_timed() && !self.has(Self::UNDRAWN)
    }
}

/// A stack that starts with a root frame, which stays. All its storage holds valid frames.
pub struct Frames {
    top: *mut Frame,
    last: *mut Frame,
    first: *mut Frame,
    storage: Vec<Frame>,
}

impl Frames {
    pub fn new(root: &'static Path) -> Option<Self> {
        let mut storage = Vec::new();
        storage.try_reserve_exact(FIRST_CAPACITY).ok()?;
        // Its flag keeps the quick path from taking it.
        storage.resize(FIRST_CAPACITY, Frame::new(root, Frame::CALL, 0));
        let first = storage.as_mut_ptr();
        Some(Self { top: first, last: first.wrapping_add(FIRST_CAPACITY - 1), first, storage })
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.top == self.last
    }

    /// Doubles the room.
    pub fn grow(&mut self) -> Option<()> {
        let (len, capacity) = (self.len(), self.storage.len());
        self.storage.try_reserve_exact(capacity).ok()?;
        self.storage.resize(2 * capacity, *self.storage.first()?);
        self.first = self.storage.as_mut_ptr();
        self.top = self.first.wrapping_add(len - 1);
        self.last = self.first.wrapping_add(2 * capacity - 1);
        Some(())
    }

    #[inline(always)]
    pub fn top(&self) -> &Frame {
        // SAFETY: the pointer is inside the storage.
        unsafe { &*self.top }
    }

    /// The top frame and the one below it, unless the top has flags, as the root does.
    #[inline(always)]
    pub fn plain_top(&self) -> Option<(&Frame, &Frame)> {
        // SAFETY: a frame that is not the root has one below it.
        (self.top().flags == 0).then(|| (self.top(), unsafe { &*self.top.sub(1) }))
    }

    /// Has `fill` write over the next frame, and makes that the top. The stack must not be full.
    #[inline(always)]
    pub fn push_with(&mut self, fill: impl FnOnce(&mut Frame)) {
        if !self.is_full() {
            let next = self.top.wrapping_add(1);
            // SAFETY: it is inside the storage.
            fill(unsafe { &mut *next });
            self.top = next;
        }
    }

    /// Removes the top frame, unless it has flags.
    #[inline(always)]
    pub fn pop_plain(&mut self) {
        if self.top().flags == 0 {
            self.top = self.top.wrapping_sub(1);
        }
    }

    /// Keeps that many frames, and the root. Those removed stay where they are, for [`Self::left_at`].
    pub fn truncate(&mut self, len: usize) {
        self.top = self.first.wrapping_add(len.clamp(1, self.len()) - 1);
    }

    /// The frame that was last at `index`.
    pub fn left_at(&self, index: usize) -> Frame {
        // SAFETY: it is inside the storage.
        unsafe { *self.first.add(index.min(self.storage.len() - 1)) }
    }
}

impl std::ops::Deref for Frames {
    type Target = [Frame];

    fn deref(&self) -> &[Frame] {
        // SAFETY: the top is inside the storage, at or after its start.
        unsafe { slice::from_raw_parts(self.first, self.top.offset_from_unsigned(self.first) + 1) }
    }
}

impl std::ops::DerefMut for Frames {
    fn deref_mut(&mut self) -> &mut [Frame] {
        // SAFETY: as above, and the storage is not otherwise borrowed.
        unsafe { slice::from_raw_parts_mut(self.first, self.len()) }
    }
}
