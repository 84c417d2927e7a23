//! What AQL and SDMA queues share: a thread each, a ring, a doorbell, and ways to wait.
//!
//! Doorbells and signals are plain memory, so a queue's thread polls them. A queue that cannot go
//! on raises a memory fault, as hardware would, and leaves the verdict to the runtime.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::{collections::BTreeMap, convert::Infallible, panic};

use roctap_support::with_signals_blocked;

use crate::clock::Time;
use crate::device::Device;
use crate::gpu::Gpu;
use crate::kfd::{self, Errno};
use crate::log::warn;
use crate::memory::{Fault, Memory};
use crate::{aql, sdma};

/// The most queues that a process may have, over all GPUs.
pub const MAX_QUEUES: u32 = 256;

const NOT_RUNG: u64 = u64::MAX;

/// Why a queue's thread ends.
pub enum Halt {
    Destroyed,
    Fault(u64),
    /// Names what the queue met.
    Unsupported(String),
}

impl From<Fault> for Halt {
    fn from(Fault(address): Fault) -> Self {
        Self::Fault(address)
    }
}

type Engine = fn(&Queue) -> Result<Infallible, Halt>;

pub struct Queue {
    pub device: &'static Device,
    pub id: u32,
    pub gpu: Gpu,
    pub ring_address: u64,
    pub ring_bytes: u64,
    pub read_pointer_address: u64,
    write_pointer_address: u64,
    destroyed: AtomicBool,
}

impl Queue {
    pub fn memory(&self) -> &'static Memory {
        &self.device.memory
    }

    /// How far the device has come: in packets for AQL, in bytes for SDMA. It only grows.
    pub fn read_pointer(&self) -> Result<&'static AtomicU64, Fault> {
        self.memory().atomic_u64(self.read_pointer_address)
    }

    /// Whether the doorbell has rung since the last call. As on hardware, a producer that forgets
    /// to ring stalls.
    pub fn answer_doorbell(&self) -> bool {
        self.doorbell().swap(NOT_RUNG, AcqRel) != NOT_RUNG
    }

    pub fn write_pointer(&self) -> Result<u64, Fault> {
        Ok(self.memory().atomic_u64(self.write_pointer_address)?.load(Acquire))
    }

    /// Polls eagerly at first, then cheaply. A sleep can cost 20 µs of CPU time in a virtual machine,
    /// so a few queues that stayed eager would fill the cores and delay the busy ones.
    pub fn poll_until(&self, mut done: impl FnMut() -> Result<bool, Fault>) -> Result<(), Halt> {
        let mut waited_us = 0_u32;
        while !done()? {
            let pause_us = (waited_us / 8).clamp(10, 200);
            self.sleep_until(Time::now().plus_us(pause_us))?;
            waited_us = waited_us.saturating_add(pause_us);
        }
        Ok(())
    }

    /// Sleeps in slices, so that a long kernel does not hold up the queue's destruction.
    pub fn sleep_until(&self, end: Time) -> Result<(), Halt> {
        while !self.destroyed.load(Acquire) {
            let now = Time::now();
            if now >= end {
                return Ok(());
            }
            end.min(now.plus_us(50_000)).sleep_until();
        }
        Err(Halt::Destroyed)
    }

    /// Writes a line of `VKFD_LOG`.
    pub fn record(&self, kind: &str, start: Time, end: Time, name: &str) {
        self.device
            .log
            .record(format_args!("{kind} {} {} {start} {end} {name}", self.gpu.0, self.id));
    }

    fn doorbell(&self) -> &AtomicU64 {
        &self.device.doorbells[self.id as usize]
    }

    fn serve(&self, engine: Engine) {
        // SAFETY: no memory is involved. The default slack of 50 µs would dwarf a short kernel.
        unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1_u64) };
        let halt = match panic::catch_unwind(|| engine(self)) {
            Ok(Err(halt)) => halt,
            Err(_) => Halt::Unsupported("a malformed packet".into()),
        };
        let (address, why) = match halt {
            Halt::Destroyed => return,
            Halt::Fault(address) => (address, format!("address {address:#x} is not mapped")),
            Halt::Unsupported(what) => (self.ring_address, format!("{what} is not emulated")),
        };
        warn(format_args!("queue {} of GPU {} faulted: {why}", self.id, self.gpu.0));
        self.device.events.raise_fault(self.gpu, address);
    }
}

/// The live queues, by id.
#[derive(Default)]
pub struct Queues(Mutex<BTreeMap<u32, Served>>);

struct Served {
    queue: Arc<Queue>,
    thread: JoinHandle<()>,
}

impl Queues {
    /// Starts a queue and returns its id, which is also the index of its doorbell.
    pub fn create(
        &self,
        device: &'static Device,
        gpu: Gpu,
        args: &kfd::CreateQueue,
    ) -> Result<u32, Errno> {
        let engine: Engine = match args.queue_type {
            kfd::QUEUE_TYPE_AQL => aql::serve,
            kfd::QUEUE_TYPE_SDMA | kfd::QUEUE_TYPE_SDMA_XGMI => sdma::serve,
            _ => return Err(libc::EINVAL),
        };
        let mut queues = self.lock();
        let id = (0..MAX_QUEUES).find(|id| !queues.contains_key(id)).ok_or(libc::ENOMEM)?;
        let queue = Arc::new(Queue {
            device,
            id,
            gpu,
            ring_address: args.ring_base_address,
            ring_bytes: args.ring_size.into(),
            read_pointer_address: args.read_pointer_address,
            write_pointer_address: args.write_pointer_address,
            destroyed: AtomicBool::new(false),
        });
        queue.doorbell().store(NOT_RUNG, Relaxed);
        let served = Arc::clone(&queue);
        let builder = thread::Builder::new().name(format!("vkfd-queue-{id}"));
        // The thread inherits the mask, so the program's signal handlers never run on it.
        let thread = with_signals_blocked(|| builder.spawn(move || served.serve(engine)));
        queues.insert(id, Served { queue, thread: thread.map_err(|_| libc::ENOMEM)? });
        Ok(id)
    }

    /// Returns once the queue's thread has ended, so that the caller may free the ring.
    pub fn destroy(&self, id: u32) -> Result<(), Errno> {
        // The lock is held throughout: the id, and so the doorbell, must not be reused yet.
        let mut queues = self.lock();
        let Served { queue, thread } = queues.remove(&id).ok_or(libc::EINVAL)?;
        queue.destroyed.store(true, Release);
        thread.join().map_err(|_| libc::EIO)
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<u32, Served>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
