//! What one plugin does for all: it follows the window's settings and the orders of `roctap ctl`.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use roctap_plugin_api::abi::*;
use roctap_plugin_api::program::*;
use roctap_recording::window::{Hearing, Order, Reasons};
use roctap_support::{clock, guard};

use super::peers::{self, Message};
use super::plan::Plan;
use super::{orders, ranges, watcher};
use crate::calls::CallRecord;
use crate::host::{self, Host};
use crate::output;

const NEVER: u64 = u64::MAX;

static PLAN: OnceLock<Plan> = OnceLock::new();

/// When the delay and the duration end. A child of `fork` inherits both, and the last order.
static OPENS_NS: AtomicU64 = AtomicU64::new(NEVER);
static CLOSES_NS: AtomicU64 = AtomicU64::new(NEVER);
static OBEYED: AtomicU64 = AtomicU64::new(0);

/// When to look for orders next, or zero if that is yet to be chosen.
static LOOK_NS: AtomicU64 = AtomicU64::new(0);

/// Whether the sampler's thread stands in for the watcher.
static HAS_BORROWED: AtomicBool = AtomicBool::new(false);
static HAS_RUNTIME: AtomicBool = AtomicBool::new(false);

/// Only the keeper has one.
pub(super) fn plan() -> Option<&'static Plan> {
    PLAN.get()
}

/// Becomes the keeper if there is none. Its context comes before any other, and so do its callbacks.
pub fn prepare(host: &Host) -> Result<(), String> {
    peers::find();
    if peers::tell(Message::Keeper) != 0 {
        return Ok(());
    }
    let plan = Plan::read(host)?;
    let plan = PLAN.get_or_init(|| plan);
    watcher::prepare();
    if plan.delay_ns > 0 {
        OPENS_NS.store(clock::now_ns().saturating_add(plan.delay_ns).min(NEVER - 1), SeqCst);
    }
    let context = host.create_context()?;
    if let Some(range) = &plan.range {
        ranges::follow(host, context, range.clone())?;
        listen_to_program();
    }
    peers::change(plan.first_reasons(), Reasons::NONE);
    peers::tell(Message::Hearing(hearing(Hearing::Dormant), 0));
    obey();
    host.subscribe(
        context,
        ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION,
        &[],
        on_runtime,
        0,
    )?;
    host.start_context(context)
}

/// Most processes of a job are shells and helpers, which get no thread unless they must be woken.
pub(super) fn begin() {
    if !super::is_paused() {
        note_recording();
    }
    let always_listens = plan().is_some_and(|plan| plan.always_listens);
    if always_listens || super::is_paused() || CLOSES_NS.load(SeqCst) != NEVER {
        listen();
    }
}

/// Catches up, and has the watcher run from now on.
pub(super) fn listen() {
    let is_needed = |it: &&Plan| it.takes_orders || it.duration_ns > 0 || next_ns() != NEVER;
    let Some(plan) = plan().filter(is_needed).filter(|_| !is_listening()) else { return };
    if !plan.has_tracer {
        listen_to_program();
    }
    obey();
    watcher::start();
    // It may be the first that other hosts hear of this.
    orders::is_shared().then(|| peers::tell(Message::Send));
}

fn is_listening() -> bool {
    HAS_BORROWED.load(SeqCst) || watcher::is_wanted()
}

pub(super) fn note_busy() {
    if plan().is_some() && !is_listening() {
        peers::tell(Message::Hearing(Hearing::Deaf, 0));
    }
}

/// The watcher has ended for good.
pub(super) fn note_deaf() {
    if !HAS_BORROWED.load(SeqCst) {
        peers::tell(Message::Hearing(Hearing::Deaf, 0));
    }
}

pub(super) fn borrow_thread() {
    if plan().is_some() {
        HAS_BORROWED.store(true, SeqCst);
        watcher::dismiss();
        peers::tell(Message::Hearing(hearing(Hearing::Listening), poll_ns()));
    }
}

/// Does what is due, and gives the time when more will be.
pub(super) fn tick() -> u64 {
    follow_clock();
    let (now_ns, look_ns) = (clock::now_ns(), LOOK_NS.load(SeqCst));
    if look_ns == 0 {
        // The processes of a job start together, and are not to look together.
        LOOK_NS.store(now_ns + now_ns.wrapping_mul(0x9e37_79b9_7f4a_7c15) % poll_ns(), SeqCst);
    } else if now_ns >= look_ns {
        if obey() {
            show_if_held();
            orders::is_shared().then(|| peers::tell(Message::Send));
        }
        LOOK_NS.store(clock::now_ns() + poll_ns(), SeqCst);
    }
    LOOK_NS.load(SeqCst).min(next_ns())
}

/// The duration counts from the first moment of recording.
pub(super) fn note_recording() {
    if let Some(plan) = plan().filter(|plan| plan.duration_ns > 0) {
        let closes_ns = clock::now_ns().saturating_add(plan.duration_ns).min(NEVER - 1);
        if CLOSES_NS.compare_exchange(NEVER, closes_ns, SeqCst, SeqCst).is_ok() {
            watcher::nudge();
        }
    }
}

/// What the header is to say while the watcher is in that state.
pub(super) fn hearing(state: Hearing) -> Hearing {
    if plan().is_some_and(|plan| plan.takes_orders) { state } else { Hearing::Deaf }
}

/// How often to look for orders.
pub(super) fn poll_ns() -> u64 {
    plan().map(|plan| plan.poll_ns).filter(|&ns| ns > 0).unwrap_or_else(orders::usual_poll_ns)
}

/// When the clock next changes anything.
fn next_ns() -> u64 {
    OPENS_NS.load(SeqCst).min(CLOSES_NS.load(SeqCst))
}

fn follow_clock() {
    let is_due = |time_ns: &AtomicU64| {
        let take = |ns| (ns <= clock::now_ns()).then_some(NEVER);
        time_ns.fetch_update(SeqCst, SeqCst, take).is_ok()
    };
    if is_due(&OPENS_NS) {
        peers::change(Reasons::NONE, Reasons::DELAY);
    }
    if is_due(&CLOSES_NS) {
        peers::change(Reasons::DURATION, Reasons::NONE);
    }
}

/// Carries out the standing order, if it is new, and says whether it was.
fn obey() -> bool {
    let takes_orders = plan().is_some_and(|plan| plan.takes_orders);
    let Some(order) = takes_orders.then(|| orders::newer(Order(OBEYED.load(SeqCst)))).flatten()
    else {
        return false;
    };
    if OBEYED.swap(order.0, SeqCst) == order.0 {
        return false;
    }
    match order.starts() {
        Some(true) => {
            [&OPENS_NS, &CLOSES_NS].into_iter().for_each(|time_ns| time_ns.store(NEVER, SeqCst));
            peers::change(Reasons::NONE, Reasons::ALL);
            note_recording();
        }
        Some(false) => peers::change(Reasons::CTL, Reasons::NONE),
        None => {}
    }
    peers::tell(Message::Obeyed(order.0));
    true
}

/// A child of `fork` gets its file at its first event. One that is kept from having any gets it now,
/// so that `roctap ctl` knows to wait for it.
pub(super) fn show_if_held() {
    // The sampler makes the file by itself.
    let is_held = super::reasons().0 & !Reasons::PROGRAM.0 != 0 && !HAS_BORROWED.load(SeqCst);
    if is_held && HAS_RUNTIME.load(SeqCst) {
        output::join_parents_directory();
    }
}

fn listen_to_program() {
    static IS_LISTENING: AtomicBool = AtomicBool::new(false);
    let size = size_of::<roctap_program_listener_t>();
    let listener =
        roctap_program_listener_t { size, enter: None, exit: None, event: Some(on_event) };
    if !IS_LISTENING.swap(true, SeqCst) {
        // AMD's host has no such events.
        let _ = host::get().map(|host| host.listen_to_program(&listener));
    }
}

unsafe extern "C-unwind" fn on_event(event: *const roctap_program_event_t) -> c_int {
    // SAFETY: the host passes an event.
    let event = unsafe { &*event };
    match event.kind {
        // It only counts them. If nobody records regions, Kokkos's labels must become ranges.
        ROCTAP_PROGRAM_IGNORES_REGIONS => return 1,
        // SAFETY: as above.
        ROCTAP_PROGRAM_PUSH | ROCTAP_PROGRAM_PARALLEL | ROCTAP_PROGRAM_POP => unsafe {
            ranges::follow_region(event)
        },
        kind => super::follow_program(kind),
    }
    0
}

unsafe extern "C" fn on_runtime(_: CallRecord, _: *mut rocprofiler_user_data_t, _: *mut c_void) {
    HAS_RUNTIME.store(true, SeqCst);
    guard(listen);
}
