//! Seeded random GPU programs, as scripts for `tests/programs/critical/scripted.hip`.
//!
//! The tests check their critical paths, and the benchmark the predictions made from them.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;

use crate::Build;

/// The ROCTx range in which a script's calls run.
pub const RANGE: &str = "script";

/// Kernel N belongs to family N modulo this, which a what-if can name.
pub const FAMILIES: usize = 4;

/// The most streams that a script has.
pub const MAX_STREAMS: usize = 4;

/// The interpreter has one more, for [`Script::with_copies_in_turn`].
const EVENTS: u64 = 3;

/// How a stream stands to the null stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Stream {
    Null,
    Blocking,
    NonBlocking,
}

/// A `hipMemcpyKind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Direction {
    ToDevice = 1,
    ToHost = 2,
    /// HIP does this with a kernel.
    OnDevice = 3,
}

/// One step. A stream is a position in [`Script::streams`]. No two copies have the same size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Call {
    Kernel { stream: usize, number: usize, us: u64 },
    Copy { stream: usize, direction: Direction, bytes: u64, blocks: bool },
    RecordEvent { stream: usize, event: u64 },
    WaitEvent { stream: usize, event: u64 },
    SyncStream { stream: usize },
    SyncEvent { event: u64 },
    SyncDevice,
    Sleep { us: u64 },
    Kill,
}

/// A program. Its `Display` form is what the interpreter reads.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Script {
    pub streams: Vec<Stream>,
    pub calls: Vec<Call>,
}

/// SplitMix64. It is here so that no update of a dependency changes what a seed stands for.
pub struct Random(pub u64);

impl Random {
    /// A number from 0 up to, but not including, `limit`.
    pub fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) % limit
    }
}

impl Script {
    /// Builds the interpreter, whose argument is a script's file.
    pub fn interpreter() -> Result<PathBuf> {
        Build::new("tests/programs/critical/scripted.hip").compile()
    }

    /// From 10 to 200 kernels, of 1 to 15 times `unit_us`, and then a wait for the device.
    pub fn random(seed: u64, unit_us: u64) -> Self {
        let mut random = Random(seed);
        // Any 20 seeds in a row have both extremes.
        let kernels = 10 + 10 * (seed * 7 % 20) as usize;
        let count = [4, 3, 4, 2, 4, 3, 1][seed as usize % 7];
        let stream = |at| match (at, random.below(3)) {
            (0, 0 | 1) => Stream::Null,
            (_, 0 | 2) => Stream::Blocking,
            _ => Stream::NonBlocking,
        };
        let streams = Vec::from_iter((0..count).map(stream));

        let (mut calls, mut number) = (Vec::new(), 0);
        while number < kernels {
            let (stream, event) = (random.below(count) as usize, random.below(EVENTS));
            let us = unit_us + random.below(14 * unit_us);
            let direction = [Direction::ToDevice, Direction::ToHost, Direction::OnDevice];
            let bytes = (128 << 10) + 1024 * calls.len() as u64;
            let copy = |direction, blocks| Call::Copy { stream, direction, bytes, blocks };
            calls.push(match random.below(100) {
                0..56 => Call::Kernel { stream, number, us },
                56..62 => copy(direction[random.below(3) as usize], false),
                62..64 => copy(direction[random.below(2) as usize], true),
                64..77 => Call::RecordEvent { stream, event },
                77..90 => Call::WaitEvent { stream, event },
                90..92 => Call::SyncStream { stream },
                92..95 => Call::SyncEvent { event },
                95 => Call::SyncDevice,
                _ => Call::Sleep { us },
            });
            number += usize::from(matches!(calls.last(), Some(Call::Kernel { .. })));
        }
        calls.push(Call::SyncDevice);
        Self { streams, calls }
    }

    /// The same program, with each copy that needs an engine made to wait for the one before it.
    ///
    /// Otherwise copies may queue for one another, as the runtime happens to give out its engines.
    pub fn with_copies_in_turn(mut self) -> Self {
        let in_turn = |call| match call {
            Call::Copy { stream, direction, .. } if direction != Direction::OnDevice => {
                let event = EVENTS;
                vec![Call::WaitEvent { stream, event }, call, Call::RecordEvent { stream, event }]
            }
            _ => vec![call],
        };
        self.calls = self.calls.into_iter().flat_map(in_turn).collect();
        self
    }

    /// The same program, with the kernels of one family really taking `factor` times as long.
    pub fn scaled(mut self, family: usize, factor: f64) -> Self {
        for call in &mut self.calls {
            if let Call::Kernel { number, us, .. } = call
                && *number % FAMILIES == family
            {
                *us = (*us as f64 * factor).round() as u64;
            }
        }
        self
    }
}

/// What the demangled names of a family's kernels contain.
pub fn family_name(family: usize) -> String {
    format!("timed_work<{family}, ")
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (at, stream) in self.streams.iter().enumerate() {
            writeln!(f, "stream {at} {} 0", *stream as u8)?;
        }
        self.calls.iter().try_for_each(|call| match *call {
            Call::Kernel { stream, number, us } => writeln!(f, "kernel {stream} {number} {us}"),
            Call::Copy { stream, direction, bytes, blocks } => {
                let verb = if blocks { "blocking_copy" } else { "copy" };
                writeln!(f, "{verb} {stream} {} {bytes}", direction as u8)
            }
            Call::RecordEvent { stream, event } => writeln!(f, "record {stream} {event} 0"),
            Call::WaitEvent { stream, event } => writeln!(f, "wait {stream} {event} 0"),
            Call::SyncStream { stream } => writeln!(f, "sync_stream {stream} 0 0"),
            Call::SyncEvent { event } => writeln!(f, "sync_event 0 {event} 0"),
            Call::SyncDevice => writeln!(f, "sync_device 0 0 0"),
            Call::Sleep { us } => writeln!(f, "sleep 0 0 {us}"),
            Call::Kill => writeln!(f, "kill 0 0 0"),
        })
    }
}
