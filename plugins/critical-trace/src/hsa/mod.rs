//! Records what threads, packets and copies do to HSA signals, whether HIP or the program asks.

mod packets;
mod roles;

use std::ffi::c_void;
use std::mem::offset_of;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use roctap_plugin_api::abi::*;
use roctap_plugin_api::args;
use roctap_plugin_api::operations::{COUNT, HSA_AMD_EXT, HSA_CORE};
use roctap_plugin_common::calls::CallRecord;
use roctap_plugin_common::{Host, pause};
use roctap_recording::links::{Act, Link, Object};
use roctap_support::{guard, link_map};

use crate::journal::{self, Journal, instant, now_ns};
use crate::payload::{Payload, word_at};
pub use packets::on_packet;
use roles::Does;

type UserData = *mut rocprofiler_user_data_t;

/// By index among all operations.
static ROLES: OnceLock<Vec<Option<Does>>> = OnceLock::new();

/// Following copies changes their signals, so that is left alone unless they are traced anyway.
pub fn subscribe(
    host: &Host,
    context: rocprofiler_context_id_t,
    has_copies: bool,
) -> Result<(), String> {
    let roles = ROLES.get_or_init(|| (0..COUNT).map(roles::of).collect());
    for table in [HSA_CORE, HSA_AMD_EXT] {
        let has_role = |&id: &i32| roles[table.first + id as usize].is_some();
        let operations: Vec<_> = (0..table.count as i32).filter(has_role).collect();
        host.subscribe(context, table.callback_kind, &operations, on_call, table.first)?;
    }
    if has_copies {
        host.subscribe(context, ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY, &[], on_copy, 0)?;
    }
    Ok(())
}

/// Whether the tables are a runtime's, whose handles and lists can be followed.
fn is_real() -> bool {
    static IS_REAL: OnceLock<bool> = OnceLock::new();
    let find = || guard(|| link_map::find(c"hsa_amd_signal_value_pointer")).flatten();
    *IS_REAL.get_or_init(|| find().is_some())
}

unsafe extern "C" fn on_call(record: CallRecord, data: UserData, first: *mut c_void) {
    let follow = || {
        let does = (*ROLES.get()?.get(first.addr() + record.operation as usize)?)?;
        // SAFETY: the record is the host's, for an HSA call, and it keeps the word for us.
        let (payload, begin_ns) = unsafe { (Payload::of_hsa(&record), &mut (*data).value) };
        let call = Call { does, payload, correlation_id: record.correlation_id.internal };
        match record.phase {
            ROCPROFILER_CALLBACK_PHASE_ENTER if !pause::is_paused() && is_real() => {
                *begin_ns = call.enter()?;
            }
            _ if *begin_ns != 0 => call.exit(journal::current()?, *begin_ns)?,
            _ => {}
        }
        Some(())
    };
    follow();
}

/// A copy begins inside the call that submits it, and only here has the id that it is recorded with.
unsafe extern "C" fn on_copy(record: CallRecord, _: UserData, _: *mut c_void) {
    if record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER
        && let Some(journal) = journal::current()
        && let Some(link) = journal.copy.take()
    {
        journal.write(Link { correlation_id: record.correlation_id.internal, ..link });
    }
}

/// The value of an ordinary signal. A doorbell has none.
///
/// # Safety
/// `signal` is zero or live.
unsafe fn value_of(signal: u64) -> Option<i64> {
    const USER: i64 = 1;
    // SAFETY: a handle is the address of an `amd_signal_t`, which starts with its kind and value.
    let [kind, value] = unsafe { (signal as *const [AtomicI64; 2]).as_ref() }?;
    (kind.load(Relaxed) == USER).then(|| value.load(Relaxed))
}

/// Whether a wait's `hsa_signal_condition_t` holds.
fn holds(value: i64, condition: u32, other: i64) -> bool {
    match condition {
        0 => value == other,
        1 => value != other,
        2 => value < other,
        _ => value >= other,
    }
}

struct Call {
    does: Does,
    payload: Payload,
    correlation_id: u64,
}

impl Call {
    /// An argument. Each caller passes an offset at which its role has one of that type.
    fn at<T>(&self, offset: usize) -> T {
        // SAFETY: see above.
        unsafe { self.payload.at(offset) }
    }

    /// An item of the list of signals that an argument leads to.
    fn listed(&self, list_at: usize, item: u32) -> Option<u64> {
        // SAFETY: callers keep within the count that the runtime is given.
        unsafe { word_at(self.at(list_at), 8 * item as usize) }
    }

    fn link(&self, act: Act, time_ns: u64) -> Link {
        Link { correlation_id: self.correlation_id, ..instant(act, time_ns) }
    }

    /// Gives the time if the exit has something to do.
    fn enter(&self) -> Option<u64> {
        match self.does {
            Does::Store | Does::CompareAndStore | Does::Combine(_) => {
                let (act, journal) = (self.change()?, journal::current()?);
                journal.write_step(self.link(act, now_ns()));
                return None;
            }
            Does::Create { .. } => {}
            Does::Copy { count_at, list_at } => {
                // Of a longer list, the last are the likeliest to hold the copy up.
                let (count, mut after) = (self.at::<u32>(count_at), [0; _]);
                for (place, item) in after.iter_mut().zip(count.saturating_sub(5)..count) {
                    *place = self.listed(list_at, item)?;
                }
                let act = Act::CopySignals { signal: self.at(list_at + 8), after };
                journal::current()?.copy.set(Some(self.link(act, now_ns())));
            }
            _ => journal::current().filter(|it| self.holds_thread_up(it))?.review_polls(),
        }
        Some(now_ns())
    }

    /// Whether a wait is a dependency of its own. HIP spins briefly on earlier work in the hope of
    /// saving a barrier packet, and goes on either way.
    fn holds_thread_up(&self, journal: &Journal) -> bool {
        const SPIN_TICKS: u64 = 10_000;
        let is_spin = matches!(self.does, Does::Wait)
            && journal.open_calls.get() > 0
            && self.at::<u64>(offset_of!(args::hsa_signal_wait_scacquire, timeout_hint))
                <= SPIN_TICKS;
        journal.open_syncs.get() == 0 && !is_spin
    }

    /// A step down counts as a post even above zero, since a wait needs every one of them.
    fn change(&self) -> Option<Act> {
        let signal = self.at(0);
        // SAFETY: the runtime is about to use the signal.
        let (old, operand) = (unsafe { value_of(signal) }?, self.at::<i64>(8));
        let is_armed = match self.does {
            Does::Combine(combine) => match combine(old, operand) {
                new if new < old => false,
                new => (old <= 0 && new > 0).then_some(true)?,
            },
            Does::CompareAndStore => (old == operand).then(|| self.at::<i64>(16) > 0)?,
            _ => operand > 0,
        };
        Some(if is_armed {
            Act::Arm { signal }
        } else {
            Act::Post { on: Object::Signal, object: signal }
        })
    }

    fn exit(&self, journal: &Journal, begin_ns: u64) -> Option<()> {
        let end_ns = now_ns();
        let waited = |object, begin_ns| {
            journal.write(Link {
                end_ns,
                ..self.link(Act::Wait { on: Object::Signal, object }, begin_ns)
            })
        };
        // SAFETY: each arm reads its function's result, and what that has written on success.
        let satisfied = unsafe {
            let status = || self.payload.result::<u32>();
            let written = |at| (status() == 0).then(|| word_at(self.at(at), 0)).flatten();
            match self.does {
                Does::Create { signal_at } => {
                    journal.write(self.link(Act::Arm { signal: written(signal_at)? }, end_ns));
                    return Some(());
                }
                Does::Wait => {
                    holds(self.payload.result(), self.at(8), self.at(16)).then(|| self.at(0))
                }
                Does::WaitForAny => {
                    (status() < self.at(0)).then(|| self.listed(8, status())).flatten()
                }
                Does::WaitForAll => {
                    (status() == 0 && self.at::<u32>(0) > 0).then(|| self.listed(8, 0)).flatten()
                }
                Does::WaitForGroup => Some(written(32)?),
                _ => return journal.copy.take().map(drop),
            }
        };
        let Some(signal) = satisfied else {
            // A wait's timeout is a hint, so programs ask again until it is satisfied.
            journal.note_poll(begin_ns, end_ns);
            return Some(());
        };
        waited(signal, journal.polling_since(begin_ns));
        if let Does::WaitForAll = self.does {
            let others = (1..self.at(0)).filter_map(|item| self.listed(8, item));
            others.filter(|&signal| signal != 0).for_each(|signal| waited(signal, end_ns));
        }
        Some(())
    }
}
