//! A made-up training job of any size, whose critical path is known.
//!
//! A step copies its batch in on one stream, computes on a second, reduces gradients on a third and
//! reads the loss back. Kernels are about as long as launches, so the path moves between the thread
//! and all three streams.

use anyhow::Result;
use xtask::script::Random;

pub const PID: u32 = 4242;
pub const KERNEL_NAMES: u64 = 300;
pub const STREAMS: [u64; 3] = [INPUT, COMPUTE, REDUCE];
pub const START_NS: u64 = 1_000_000_000_000;

const INPUT: u64 = 20;
const COMPUTE: u64 = 24;
const REDUCE: u64 = 28;
const LAYERS: usize = 30;
/// Times are whole microseconds, to which HolisticTraceAnalysis would round them.
const US: u64 = 1000;

/// An event's latest record.
#[derive(Clone, Copy)]
pub struct Recorded {
    pub stream: u64,
    pub correlation_id: u64,
}

#[derive(Clone, Copy)]
pub enum Effect {
    Kernel { name: u64, span: [u64; 2] },
    Copy { is_to_device: bool, span: [u64; 2] },
    Record,
    Wait(Recorded),
    Sync,
}

/// One call to the runtime. Each stream has one event, which has its number.
pub struct Call {
    pub effect: Effect,
    pub stream: u64,
    pub correlation_id: u64,
    pub span: [u64; 2],
}

/// A format in which the job is written.
pub trait Sink {
    fn call(&mut self, call: &Call) -> Result<()>;
    /// A step's range opens. It may use the correlation id.
    fn begin_step(&mut self, correlation_id: u64, time_ns: u64);
    fn end_step(&mut self, correlation_id: u64, time_ns: u64) -> Result<()>;
}

/// When something ends, and the GPU's time on the chain that leads there.
#[derive(Clone, Copy, Default)]
struct Chain {
    end_ns: u64,
    gpu_ns: u64,
}

/// What a correct analysis finds.
pub struct Truth {
    /// Calls, kernels and copies.
    pub events: u64,
    pub gpu_events: u64,
    pub gpu_on_path_ns: u64,
    pub end_ns: u64,
}

struct Job<'a, S> {
    sink: &'a mut S,
    random: Random,
    thread: Chain,
    streams: [Chain; 3],
    calls: u64,
    gpu_events: u64,
}

/// Writes whole steps until there are at least this many calls, kernels and copies.
pub fn write(sink: &mut impl Sink, events: u64) -> Result<Truth> {
    let (thread, streams) = (Chain { end_ns: START_NS, gpu_ns: 0 }, Default::default());
    let mut job = Job { sink, random: Random(1), thread, streams, calls: 0, gpu_events: 0 };
    while job.calls + job.gpu_events < events {
        job.step()?;
    }
    let Job { calls, gpu_events, thread: Chain { end_ns, gpu_ns }, .. } = job;
    Ok(Truth { events: calls + gpu_events, gpu_events, gpu_on_path_ns: gpu_ns, end_ns })
}

pub fn kernel_name(number: u64) -> String {
    let (family, tile) = (["gemm", "softmax", "layer_norm"][number as usize % 3], number / 3);
    format!(
        "void model::{family}_kernel<float, {tile}, model::Layout::RowMajor>(float const*, int)"
    )
}

impl<S: Sink> Job<'_, S> {
    fn step(&mut self) -> Result<()> {
        self.calls += 1;
        self.thread.end_ns += 50 * US;
        self.sink.begin_step(self.calls, self.thread.end_ns);
        self.submit(INPUT, 200, |span| Effect::Copy { is_to_device: true, span })?;
        self.follow(COMPUTE, INPUT)?;
        for layer in 0..2 * LAYERS {
            let longest_us = if layer % 10 < 7 { 6 } else { 60 };
            (0..6).try_for_each(|_| self.kernel(COMPUTE, longest_us))?;
            if layer >= LAYERS && layer % 3 == 2 {
                self.follow(REDUCE, COMPUTE)?;
                self.kernel(REDUCE, 400)?;
            }
        }
        self.follow(COMPUTE, REDUCE)?;
        (0..10).try_for_each(|_| self.kernel(COMPUTE, 40))?;
        self.submit(COMPUTE, 4, |span| Effect::Copy { is_to_device: false, span })?;

        let begin_ns = self.enter();
        let awaited = *self.stream(COMPUTE);
        self.thread = later(self.thread, awaited);
        self.thread.end_ns += 6 * US;
        self.emit(Effect::Sync, COMPUTE, begin_ns)?;
        self.calls += 1;
        self.thread.end_ns += 4 * US;
        self.sink.end_step(self.calls, self.thread.end_ns)
    }

    fn kernel(&mut self, stream: u64, longest_us: u64) -> Result<()> {
        let name = self.random.below(KERNEL_NAMES);
        self.submit(stream, longest_us, |span| Effect::Kernel { name, span })
    }

    fn submit(&mut self, stream: u64, us: u64, effect: impl Fn([u64; 2]) -> Effect) -> Result<()> {
        let begin_ns = self.enter();
        self.thread.end_ns += 4 * US;
        // The thread's times are even and the GPU's odd, so no kernel has two causes at once.
        let ready = later(self.thread, *self.stream(stream));
        let start_ns = ready.end_ns + 2 * US;
        let mut end_ns = start_ns + (1 + self.random.below(us)) * US;
        let is_odd = |ns| ns / US % 2 == 1;
        while !is_odd(end_ns) || self.streams.iter().any(|it| it.end_ns == end_ns) {
            end_ns += US;
        }
        *self.stream(stream) = Chain { end_ns, gpu_ns: ready.gpu_ns + end_ns - start_ns };
        self.gpu_events += 1;
        self.emit(effect([start_ns, end_ns]), stream, begin_ns)
    }

    /// Makes one stream wait for what is on another.
    fn follow(&mut self, stream: u64, leader: u64) -> Result<()> {
        let recorded = Recorded { stream: leader, correlation_id: self.calls + 1 };
        for (effect, stream) in [(Effect::Record, leader), (Effect::Wait(recorded), stream)] {
            let begin_ns = self.enter();
            self.thread.end_ns += 2 * US;
            self.emit(effect, stream, begin_ns)?;
        }
        *self.stream(stream) = later(*self.stream(stream), *self.stream(leader));
        Ok(())
    }

    /// The thread does a little of its own work, and gets to its next call at an even time.
    fn enter(&mut self) -> u64 {
        let time_ns = self.thread.end_ns + (4 + self.random.below(6)) * US;
        self.thread.end_ns = time_ns.next_multiple_of(2 * US);
        self.thread.end_ns
    }

    fn emit(&mut self, effect: Effect, stream: u64, begin_ns: u64) -> Result<()> {
        self.calls += 1;
        let span = [begin_ns, self.thread.end_ns];
        self.sink.call(&Call { effect, stream, correlation_id: self.calls, span })
    }

    fn stream(&mut self, stream: u64) -> &mut Chain {
        &mut self.streams[STREAMS.iter().position(|&it| it == stream).expect("it is one of them")]
    }
}

fn later(one: Chain, other: Chain) -> Chain {
    if other.end_ns > one.end_ns { other } else { one }
}
