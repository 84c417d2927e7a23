//! Reports the kernel driver's page migrations, faults, unmappings and queue evictions.
//!
//! The driver queues only a few KiB, so a thread reads them while the HSA runtime is up. The
//! runtime has a thread of its own for just as long, so ours keeps no process alive. A flush or a
//! finalizer reads too. One thread reads at a time.

mod descriptor;
mod event;
mod lines;
mod pairs;

use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::time::Duration;
use std::{mem, ptr};

use roctap_plugin_api::abi::*;
use roctap_support::{Job, Worker, say, wait_until};

use super::runtime::IS_RUNTIME_UP;
use super::{agents, try_turn};
use crate::tracing::event::append_uncorrelated;
use crate::tracing::kind::Kind;
use descriptor::Descriptor;
use event::Event;
use lines::Lines;
use pairs::Pairs;

/// How often the thread looks whether the runtime is still up.
const POLL_LIMIT_MS: i32 = 200;

/// How long to wait for another reader, which a full lossless buffer may be holding up.
pub const PATIENT: Duration = Duration::from_secs(30);
pub const BRIEF: Duration = Duration::from_secs(1);

/// Far more than the driver queues. It ends a turn while events keep coming.
const TURN_BYTES: usize = 1 << 20;

struct Source {
    descriptors: Vec<Descriptor>,
    reading: Mutex<Reading>,
    turns_ended: AtomicU64,
}

struct Reading {
    /// One for each descriptor.
    lines: Vec<Lines>,
    pairs: Pairs,
    has_skipped: bool,
    has_lost: bool,
}

static IS_WANTED: AtomicBool = AtomicBool::new(false);
static IS_TRIED: AtomicBool = AtomicBool::new(false);
/// Never freed, and replaced in the child of `fork`.
static SOURCE: AtomicPtr<Source> = AtomicPtr::new(ptr::null_mut());
static READER: Reader = Reader(Worker::new());

fn source() -> Option<&'static Source> {
    // SAFETY: the pointer is null or leaked.
    unsafe { SOURCE.load(SeqCst).as_ref() }
}

pub fn enable() {
    IS_WANTED.store(true, SeqCst);
    resume();
}

/// Connects to the driver, if a tool wants that, and has it read while the runtime is up.
pub fn resume() {
    if IS_WANTED.load(SeqCst) && !IS_TRIED.swap(true, AcqRel) {
        let gpus = agents::all().filter(|agent| agent.r#type == ROCPROFILER_AGENT_TYPE_GPU);
        match descriptor::open_all(&gpus.map(|gpu| gpu.gpu_id as u32).collect::<Vec<_>>()) {
            Ok(descriptors) => SOURCE.store(Box::leak(Box::new(Source::new(descriptors))), SeqCst),
            Err(why) => say!("the kernel driver's page and queue events are not traced: {why}"),
        }
    }
    if IS_RUNTIME_UP.load(SeqCst) {
        start_thread();
    }
}

pub fn start_thread() {
    source().inspect(|_| _ = READER.wake());
}

/// Puts in the buffers all that the driver has queued.
pub fn catch_up(limit: Duration) {
    let Some(source) = source() else { return };
    // The turn after the one now under way does as well as our own.
    let enough = source.turns_ended.load(Acquire) + 2;
    wait_until(limit, || source.turns_ended.load(Acquire) >= enough || source.try_read());
}

/// The descriptors would give the child its parent's events. It gets its own if it starts HSA.
pub fn after_fork() {
    source().inspect(|source| source.descriptors.iter().for_each(Descriptor::close));
    SOURCE.store(ptr::null_mut(), Release);
    IS_TRIED.store(false, Relaxed);
    READER.0.forget_thread();
}

struct Reader(Worker);

impl Job for Reader {
    const NAME: &'static CStr = c"roctap-driver";

    fn worker(&self) -> &Worker {
        &self.0
    }

    fn run(&self) {
        let Some(source) = source() else { return };
        let mut watched = Vec::with_capacity(source.descriptors.len());
        while IS_RUNTIME_UP.load(SeqCst) {
            let watch = |fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
            watched.clear();
            watched.extend(source.descriptors.iter().filter_map(Descriptor::get).map(watch));
            // SAFETY: the pointer and length are those of `watched`.
            unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as _, POLL_LIMIT_MS) };
            wait_until(PATIENT, || source.try_read());
        }
    }
}

impl Source {
    fn new(descriptors: Vec<Descriptor>) -> Self {
        let lines = descriptors.iter().map(|_| Lines::new()).collect();
        let reading = Reading { lines, pairs: Pairs::new(), has_skipped: false, has_lost: false };
        Self { descriptors, reading: Mutex::new(reading), turns_ended: AtomicU64::new(0) }
    }

    /// Gives `false` if it is another thread's turn.
    fn try_read(&self) -> bool {
        let Some(mut reading) = try_turn(&self.reading) else { return false };
        let Reading { lines, pairs, has_skipped, has_lost } = &mut *reading;
        for (descriptor, lines) in self.descriptors.iter().zip(lines) {
            let on_line = |line: Result<&[u8], &[u8]>| match line
                .ok()
                .and_then(|line| event::parse(line, agent_of))
            {
                Some(event) => report(event, pairs),
                None if mem::replace(has_skipped, true) => {}
                None => {
                    let line = line.unwrap_or_else(|start| start).escape_ascii();
                    say!("skipping driver events that cannot be read, such as \"{line}\"");
                }
            };
            if drain(descriptor, lines, on_line).is_none() && !mem::replace(has_lost, true) {
                say!(
                    "the program closed a descriptor of the driver's events, so later ones are lost"
                );
            }
        }
        self.turns_ended.fetch_add(1, Release);
        true
    }
}

/// `None` if the descriptor is lost.
fn drain(
    descriptor: &Descriptor,
    lines: &mut Lines,
    mut on_line: impl FnMut(Result<&[u8], &[u8]>),
) -> Option<()> {
    let (mut buffer, mut total) = ([0; 2048], 0);
    loop {
        let bytes = descriptor.read(&mut buffer)?;
        lines.feed(bytes, &mut on_line);
        total += bytes.len();
        if bytes.is_empty() || total >= TURN_BYTES {
            return Some(());
        }
    }
}

/// Zero for a GPU that is hidden from this process, and where the driver names no place.
fn agent_of(gpu_id: u64) -> rocprofiler_agent_id_t {
    agents::all().find(|agent| agent.gpu_id == gpu_id).map(|agent| agent.id).unwrap_or_default()
}

fn report(event: Event, pairs: &mut Pairs) {
    macro_rules! append {
        ($kind:ident, $record:ident $(, $whole_kind:ident, $pair:ident)?) => {{
            append_uncorrelated(Kind::$kind, $record.operation as u32, &$record);
            $(if let Some(whole) = pairs.$pair($record) {
                append!($whole_kind, whole)
            })?
        }};
    }
    match event {
        Event::Migration(record) => append!(MigrationEvents, record, Migrations, migration),
        Event::Fault(record) => append!(FaultEvents, record, Faults, fault),
        Event::Queue(record) => append!(QueueEvents, record, Evictions, eviction),
        Event::Unmap(record) => append!(UnmapEvents, record),
        Event::Dropped(record) => append!(DroppedEvents, record),
    }
}
