//! The threads of the process, from their start to their end.
//!
//! A thread that the preload announces enrols itself. The monitor enrols the others. Each has a slot,
//! which the handler finds by the thread's id, since thread-local storage may allocate. Slots are never
//! freed, and pass to later threads.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{iter, ptr};

use roctap_plugin_common::output;
use roctap_plugin_common::quota::Mappings;
use roctap_support::{arena, stack, thread_id, wait_until};

use crate::plan::Plan;
use crate::session;
use crate::signal::{Cause, Stacks};
use crate::subject::Subject;

/// Linux's thread ids are below the square of this.
const ROW: usize = 2048;

/// A prime, since the addresses in a mark are aligned.
const MARKS: usize = 1021;

/// Two for a slot's stacks and their guard, one for its chunk, and one for its perf event.
const MAPPINGS_PER_SLOT: u32 = 4;

/// The monitor may be holding a slot while it waits for the disk.
const HOLD_LIMIT: Duration = Duration::from_secs(1);

pub struct Slot {
    /// Zero while it is free.
    thread: AtomicU32,
    /// Whether the thread will say when it ends.
    is_announced: AtomicBool,
    is_held: AtomicBool,
    /// Whether a perf event's signal has found it held.
    has_missed_tick: AtomicBool,
    /// See [`Threads::interrupted`].
    mark: AtomicU64,
    stacks: Stacks,
    _mappings: Mappings,
    subject: UnsafeCell<Subject>,
    earlier: Option<&'static Slot>,
}

// SAFETY: the subject is reached only by whoever has set `is_held`.
unsafe impl Sync for Slot {}

impl Slot {
    /// The thread, if it has one.
    pub fn thread(&self) -> Option<u32> {
        Some(self.thread.load(Acquire)).filter(|&thread| thread != 0)
    }

    pub fn is_announced(&self) -> bool {
        self.is_announced.load(Relaxed)
    }

    /// Gives `None` at once if it is in use or has no thread. After a panic it stays in use.
    #[inline(always)]
    pub fn try_with<R>(&self, body: impl FnOnce(&mut Subject) -> R) -> Option<R> {
        self.try_hold(|subject| self.thread().map(|_| body(subject)))?
    }

    #[inline(always)]
    fn try_hold<R>(&self, body: impl FnOnce(&mut Subject) -> R) -> Option<R> {
        (!self.is_held.swap(true, Acquire)).then_some(())?;
        // SAFETY: the flag has made this the only user.
        let result = body(unsafe { &mut *self.subject.get() });
        self.is_held.store(false, Release);
        Some(result)
    }

    /// Keeps the ticks coming if the one that was missed was the first, which is not repeated.
    pub fn mend_ticks(&self) {
        if self.has_missed_tick.swap(false, Relaxed) {
            self.try_with(Subject::replace_first_event);
        }
    }

    /// Waits for it, up to a limit.
    fn hold(&self, mut body: impl FnMut(&mut Subject)) -> bool {
        wait_until(HOLD_LIMIT, || self.try_hold(&mut body).is_some())
    }
}

type Row = [AtomicPtr<Slot>; ROW];

pub struct Threads {
    plan: &'static Plan,
    by_id: Vec<AtomicPtr<Row>>,
    by_mark: Vec<AtomicPtr<Slot>>,
    latest: AtomicPtr<Slot>,
    /// Its lock also orders all changes to the other fields.
    spare: Mutex<Spare>,
}

#[derive(Default)]
struct Spare {
    slots: Vec<&'static Slot>,
    made: u32,
    serial: u32,
}

impl Threads {
    pub fn new(plan: &'static Plan) -> Self {
        let by_id = iter::repeat_with(AtomicPtr::default).take(ROW).collect();
        let by_mark = iter::repeat_with(AtomicPtr::default).take(MARKS).collect();
        Self { plan, by_id, by_mark, latest: AtomicPtr::default(), spare: Mutex::default() }
    }

    /// The slots that have a thread, and that thread.
    pub fn all(&self) -> impl Iterator<Item = (u32, &'static Slot)> {
        // SAFETY: the pointer is null or in the arena.
        let slots =
            iter::successors(unsafe { self.latest.load(Acquire).as_ref() }, |it| it.earlier);
        slots.filter_map(|slot| Some((slot.thread()?, slot)))
    }

    #[inline(always)]
    fn place(&self, thread: u32) -> Option<&'static AtomicPtr<Slot>> {
        // SAFETY: the pointer is null or in the arena.
        let row = unsafe { self.by_id.get(thread as usize / ROW)?.load(Acquire).as_ref() }?;
        Some(&row[thread as usize % ROW])
    }

    #[inline(always)]
    pub fn find(&self, thread: u32) -> Option<&'static Slot> {
        // SAFETY: the pointer is null or in the arena.
        unsafe { self.place(thread)?.load(Acquire).as_ref() }
    }

    /// The calling thread's slot. Asking for the id is a system call, so a thread that will say when it
    /// ends is recognised by its descriptor and its alternate stack, which no other live one shares.
    #[inline(always)]
    fn interrupted(&self, context: &libc::ucontext_t) -> Option<&'static Slot> {
        // SAFETY: takes no argument.
        let mark =
            unsafe { libc::pthread_self() } ^ (context.uc_stack.ss_sp as u64).rotate_left(32);
        let place = &self.by_mark[(mark % MARKS as u64) as usize];
        // SAFETY: the pointer is null or in the arena.
        let known = unsafe { place.load(Acquire).as_ref() };
        known.filter(|slot| slot.mark.load(Relaxed) == mark).or_else(|| {
            let slot = self.find(thread_id())?;
            if slot.is_announced() && !context.uc_stack.ss_sp.is_null() {
                slot.mark.store(mark, Relaxed);
                place.store(ptr::from_ref(slot).cast_mut(), Release);
            }
            Some(slot)
        })
    }

    /// Enrols the calling thread, which must call [`Self::leave`] as it ends.
    pub fn enter(&self) -> Option<&'static Slot> {
        // The monitor may have been quicker, or have yet to see that an earlier thread with this id has gone.
        let attempt = |_| {
            self.leave();
            self.enrol(thread_id(), true)
        };
        let slot = (0..2).find_map(attempt);
        slot.map_or_else(output::count_lost, |slot| slot.stacks.offer());
        slot
    }

    pub fn leave(&self) {
        let thread = thread_id();
        if let Some(slot) = self.find(thread) {
            self.release(thread, slot, true);
        }
    }

    /// Gives `None` if the thread has a slot, or there is no room for one.
    pub fn enrol(&self, thread: u32, is_own: bool) -> Option<&'static Slot> {
        let mut spare = self.spare.lock().unwrap_or_else(PoisonError::into_inner);
        self.find(thread).is_none().then_some(())?;
        let place = self.make_place(thread)?;
        let slot = spare.slots.pop().or_else(|| self.make_slot(&mut spare))?;
        spare.serial = spare.serial.wrapping_add(1);
        slot.hold(|subject| {
            subject.begin(spare.serial, thread);
            slot.is_announced.store(is_own, Relaxed);
            slot.has_missed_tick.store(false, Relaxed);
            slot.thread.store(thread, Release);
            place.store(ptr::from_ref(slot).cast_mut(), Release);
        })
        .then_some(slot)
    }

    /// Unless `is_own`, the thread has ended.
    pub fn release(&self, thread: u32, slot: &'static Slot, is_own: bool) {
        let mut is_free = false;
        slot.hold(|subject| {
            // Another thread may have released it meanwhile.
            if slot.thread() == Some(thread)
                && (is_own || !slot.is_announced() || session::is_gone(thread))
            {
                subject.end(is_own);
                self.place(thread).inspect(|place| place.store(ptr::null_mut(), Release));
                slot.mark.store(0, Relaxed);
                slot.thread.store(0, Release);
                is_free = !is_own || slot.stacks.withdraw();
            }
        });
        if is_free {
            self.spare.lock().unwrap_or_else(PoisonError::into_inner).slots.push(slot);
        }
    }

    fn make_place(&self, thread: u32) -> Option<&'static AtomicPtr<Slot>> {
        self.place(thread).or_else(|| {
            let row = arena::allocate(std::alloc::Layout::new::<Row>())?;
            self.by_id.get(thread as usize / ROW)?.store(row.as_ptr().cast(), Release);
            self.place(thread)
        })
    }

    fn make_slot(&self, spare: &mut Spare) -> Option<&'static Slot> {
        arena::has_room().then_some(())?;
        // So that giving a slot back never allocates.
        spare.slots.try_reserve(spare.made as usize + 1).ok()?;
        let slot = arena::keep(Slot {
            _mappings: Mappings::take(MAPPINGS_PER_SLOT)?,
            thread: AtomicU32::new(0),
            is_announced: AtomicBool::new(false),
            is_held: AtomicBool::new(false),
            has_missed_tick: AtomicBool::new(false),
            mark: AtomicU64::new(0),
            stacks: Stacks::new()?,
            subject: UnsafeCell::new(Subject::new(self.plan)),
            // SAFETY: the pointer is null or in the arena.
            earlier: unsafe { self.latest.load(Acquire).as_ref() },
        })?;
        spare.made += 1;
        self.latest.store(slot, Release);
        Some(slot)
    }
}

/// Passes a signal to the calling thread's subject. If that is in use, the next sample has its time.
#[inline(always)]
pub fn interrupt(cause: Cause, context: &mut libc::ucontext_t) -> Option<()> {
    let slot = session::running()?.threads.interrupted(context)?;
    let outcome = slot.try_with(|subject| {
        slot.stacks.offer_in(context);
        // SAFETY: holding the slot makes this the stack's only user, and it is several times too large.
        unsafe { stack::run_on(slot.stacks.work(), || subject.interrupt(cause, context)) }
    });
    if outcome.is_none() && cause == Cause::Perf {
        slot.has_missed_tick.store(true, Relaxed);
    }
    outcome?
}
