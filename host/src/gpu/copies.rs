//! Times the runtime's asynchronous copies.
//!
//! A copy completes a signal of ours. The relay then has it reported and completes the program's
//! signal, so tools always hear of a copy before the program does.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use roctap_plugin_api::abi::*;
use roctap_support::guard;

use super::agents::{self, Agent};
use super::hsa::{self, Handle, PitchedPointer, SUCCESS, Span, Status, divert};
use super::progress::Progress;
use super::relay::RELAY;
use super::signal_times::{self, Claim, Work};
use super::{completion, times};
use crate::sync::{Node, Stack};
use crate::tracing::event::{Event, without_ancestor};
use crate::tracing::kind::Kind;
use crate::tracing::origin::Origin;

type Payload = rocprofiler_callback_tracing_memory_copy_data_t;

/// Each signal takes one of the driver's few thousand events, so only some are kept for reuse.
const MAX_SPARE: usize = 64;

pub static PROGRESS: Progress = Progress::new();
static SPARE: Stack<Copy> = Stack::new();
static SPARE_COUNT: AtomicUsize = AtomicUsize::new(0);
static TIMING_IS_ON: AtomicBool = AtomicBool::new(false);

/// What the program asked for.
struct Request {
    from: (&'static Agent, u64),
    to: (&'static Agent, u64),
    bytes: u64,
}

pub struct Copy {
    pub signal: Handle,
    /// Whether the relay has seen that signal complete.
    pub is_done: bool,
    submitted_ns: u64,
    number: u64,
    programs_signal: Handle,
    claim: Option<Claim>,
    /// `None` while this is a spare.
    event: Option<Event>,
    direction: rocprofiler_memory_copy_operation_t,
    payload: Payload,
}

pub fn enable() {
    signal_times::enable();
    divert! {
        hsa_amd_memory_async_copy => copy,
        hsa_amd_memory_async_copy_on_engine => copy_on_engine,
        hsa_amd_memory_async_copy_rect => copy_rectangle,
        hsa_amd_profiling_async_copy_enable => set_timing,
    }
}

pub fn forget_runtime() {
    RELAY.stop();
    TIMING_IS_ON.store(false, Release);
    while let Some(spare) = take_spare() {
        // SAFETY: the signal is ours and idle.
        unsafe { hsa::hsa_signal_destroy(spare.signal) };
    }
}

/// The program may not turn off the timestamps that tracing needs.
unsafe extern "C" fn set_timing(enable: u8) -> Status {
    // SAFETY: takes a flag.
    unsafe {
        hsa::hsa_amd_profiling_async_copy_enable(enable | u8::from(TIMING_IS_ON.load(Acquire)))
    }
}

macro_rules! linear_copy {
    ($name:ident => $runtime:ident($($extra:ident: $type:ty),*)) => {
        #[allow(clippy::too_many_arguments)]
        unsafe extern "C" fn $name(
            to: *mut c_void, to_agent: Handle, from: *mut c_void, from_agent: Handle, bytes: u64,
            wait_count: u32, wait_for: *const Handle, signal: Handle, $($extra: $type),*
        ) -> Status {
            // SAFETY: the arguments are the program's own, but for a signal of the same runtime.
            unsafe {
                let end = |agent, address: *mut c_void| Some((agents::of_hsa(agent)?, address as u64));
                let request = || Some(Request { from: end(from_agent, from)?, to: end(to_agent, to)?, bytes });
                trace(signal, request, |signal| {
                    hsa::$runtime(to, to_agent, from, from_agent, bytes, wait_count, wait_for, signal, $($extra),*)
                })
            }
        }
    };
}

linear_copy!(copy => hsa_amd_memory_async_copy());
linear_copy!(copy_on_engine => hsa_amd_memory_async_copy_on_engine(engine: u32, force_sdma: u8));

#[allow(clippy::too_many_arguments)]
unsafe extern "C" fn copy_rectangle(
    to: *const PitchedPointer,
    to_offset: *mut c_void,
    from: *const PitchedPointer,
    from_offset: *mut c_void,
    range: *const [u32; 3],
    agent: Handle,
    direction: u32,
    wait_count: u32,
    wait_for: *const Handle,
    signal: Handle,
) -> Status {
    // Bits of `hsa_amd_copy_direction_t`. Only the GPU that copies is named.
    const TO_DEVICE: u32 = 1;
    const FROM_DEVICE: u32 = 2;
    // SAFETY: the arguments are the program's own, but for a signal of the same runtime.
    unsafe {
        let side = |bit| match direction & bit {
            0 => agents::all().find(|agent| agent.r#type == ROCPROFILER_AGENT_TYPE_CPU),
            _ => agents::of_hsa(agent),
        };
        let request = || {
            Some(Request {
                from: (side(FROM_DEVICE)?, from.as_ref()?.base),
                to: (side(TO_DEVICE)?, to.as_ref()?.base),
                bytes: range
                    .as_ref()?
                    .iter()
                    .fold(1, |bytes: u64, &side| bytes.saturating_mul(side.into())),
            })
        };
        trace(signal, request, |signal| {
            hsa::hsa_amd_memory_async_copy_rect(
                to,
                to_offset,
                from,
                from_offset,
                range,
                agent,
                direction,
                wait_count,
                wait_for,
                signal,
            )
        })
    }
}

/// Runs `submit` with a signal of ours if anyone listens, and otherwise with the program's.
fn trace(
    programs_signal: Handle,
    request: impl FnOnce() -> Option<Request>,
    submit: impl FnOnce(Handle) -> Status,
) -> Status {
    let Some(mut copy) = guard(|| Copy::prepare(programs_signal, request)).flatten() else {
        signal_times::release(programs_signal);
        return submit(programs_signal);
    };
    let status = submit(copy.signal);
    if status != SUCCESS {
        give_back(copy);
        return status;
    }
    copy.number = PROGRESS.begin();
    completion::while_reporting(|| copy.notify(ROCPROFILER_CALLBACK_PHASE_ENTER));
    guard(|| RELAY.expect(copy));
    SUCCESS
}

/// Reports a copy that is done, and then tells the program.
pub fn finish(mut copy: Box<Node<Copy>>) {
    completion::while_reporting(|| copy.report_completion());
    let (programs_signal, number) = (copy.programs_signal, copy.number);
    give_back(copy);
    // SAFETY: this is what the device would have done to the program's signal.
    unsafe { hsa::hsa_signal_subtract_screlease(programs_signal, 1) };
    PROGRESS.end(number);
}

fn take_spare() -> Option<Box<Node<Copy>>> {
    SPARE.pop().inspect(|_| _ = SPARE_COUNT.fetch_sub(1, Relaxed))
}

fn give_back(mut copy: Box<Node<Copy>>) {
    copy.event = None;
    if SPARE_COUNT
        .fetch_update(Relaxed, Relaxed, |count| (count < MAX_SPARE).then_some(count + 1))
        .is_ok()
    {
        SPARE.push(copy);
    } else {
        // SAFETY: the signal is ours and idle.
        unsafe { hsa::hsa_signal_destroy(copy.signal) };
    }
}

impl Request {
    fn direction(&self) -> rocprofiler_memory_copy_operation_t {
        let is_gpu = |agent: &Agent| agent.r#type == ROCPROFILER_AGENT_TYPE_GPU;
        match (is_gpu(self.from.0), is_gpu(self.to.0)) {
            (false, false) => ROCPROFILER_MEMORY_COPY_HOST_TO_HOST,
            (false, true) => ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE,
            (true, false) => ROCPROFILER_MEMORY_COPY_DEVICE_TO_HOST,
            (true, true) => ROCPROFILER_MEMORY_COPY_DEVICE_TO_DEVICE,
        }
    }
}

impl Copy {
    fn prepare(
        programs_signal: Handle,
        request: impl FnOnce() -> Option<Request>,
    ) -> Option<Box<Node<Self>>> {
        Kind::Copies.listeners().filter(|_| programs_signal != 0)?;
        // The runtime accepts an empty copy and then never completes its signal.
        let request = request().filter(|request| request.bytes != 0)?;
        let direction = request.direction();
        let event =
            Event::begin(Kind::Copies, direction, Origin::here).filter(|_| RELAY.prepare())?;
        let spare = take_spare();
        let mut signal = spare.as_ref().map_or(0, |spare| spare.signal);
        // SAFETY: a spare's signal is ours and idle, and `signal` is valid for writing.
        unsafe {
            if spare.is_some() {
                hsa::hsa_signal_silent_store_relaxed(signal, 1);
            } else if hsa::hsa_signal_create(1, 0, ptr::null(), &mut signal) != SUCCESS {
                return None;
            }
            // Another thread may not copy until this has taken effect, so each that sees the flag
            // unset turns timing on itself.
            if !TIMING_IS_ON.load(Acquire) {
                hsa::hsa_amd_profiling_async_copy_enable(1);
                TIMING_IS_ON.store(true, Release);
            }
        }
        let payload = Payload {
            size: size_of::<Payload>() as u64,
            src_agent_id: request.from.0.id,
            dst_agent_id: request.to.0.id,
            src_address: rocprofiler_address_t { handle: request.from.1 },
            dst_address: rocprofiler_address_t { handle: request.to.1 },
            bytes: request.bytes,
            ..Default::default()
        };
        let copy = Self {
            signal,
            is_done: false,
            submitted_ns: times::now_ns(),
            number: 0,
            programs_signal,
            claim: Claim::new(programs_signal, Work::Copy),
            event: Some(event),
            direction,
            payload,
        };
        Some(match spare {
            Some(mut node) => {
                **node = copy;
                node
            }
            None => Stack::node(copy),
        })
    }

    /// Stops waiting for a copy that never finished.
    pub fn abandon(&self) {
        PROGRESS.end(self.number);
    }

    fn notify(&mut self, phase: rocprofiler_callback_phase_t) {
        let mut payload = self.payload;
        if let Some(event) = &mut self.event {
            event.notify(self.direction, phase, &mut payload);
        }
    }

    fn report_completion(&mut self) {
        let mut span = Span::default();
        // SAFETY: the signal is ours, and a copy has completed it.
        unsafe { hsa::hsa_amd_profiling_get_async_copy_time(self.signal, &mut span) };
        self.claim.inspect(|claim| claim.fulfil(span));
        [self.payload.start_timestamp, self.payload.end_timestamp] = match self.direction {
            ROCPROFILER_MEMORY_COPY_HOST_TO_HOST => times::of_cpu(span, self.submitted_ns),
            _ => times::of_gpu(span, self.submitted_ns),
        };
        self.notify(ROCPROFILER_CALLBACK_PHASE_EXIT);
        let Payload {
            start_timestamp,
            end_timestamp,
            dst_agent_id,
            src_agent_id,
            bytes,
            dst_address,
            src_address,
            ..
        } = self.payload;
        let Some(event) = &self.event else { return };
        event.append(self.direction, |ids| rocprofiler_buffer_tracing_memory_copy_record_t {
            size: size_of::<rocprofiler_buffer_tracing_memory_copy_record_t>() as u64,
            kind: ROCPROFILER_BUFFER_TRACING_MEMORY_COPY,
            operation: self.direction,
            correlation_id: without_ancestor(ids),
            thread_id: event.origin().thread_id,
            start_timestamp,
            end_timestamp,
            dst_agent_id,
            src_agent_id,
            bytes,
            dst_address,
            src_address,
        });
    }
}
