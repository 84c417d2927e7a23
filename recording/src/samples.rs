//! The records of the call-stack sampler.
//!
//! A stream of samples serves one thread at a time, and passes to a later thread when that one ends,
//! so that short threads cost no chunk each. All of a thread's samples are in one stream, in time
//! order. [`SampleStream`] writes them and [`SampleReader`] gives them back. The sampler's settings
//! are in one of the streams, and its background readings have a stream of their own.
//!
//! [`SampleStream`]: crate::write::SampleStream
//! [`SampleReader`]: crate::read::SampleReader

use crate::format::{Long, kind, parse_body};
use crate::record::Malformed;

/// The tag of the sampler's chunks.
pub const SAMPLER_TAG: [u8; 4] = *b"smpl";

/// The most frames in a stack.
pub const MAX_FRAMES: usize = 4096;

/// How many frames get a number, after each [`SamplerRecord::Thread`].
pub(crate) const MAX_NUMBERED_FRAMES: usize = 512;

/// The most measurements in a sample, besides wall and CPU time.
pub const MAX_MEASUREMENTS: usize = 8;

/// The path of the module that stands for the kernel's vDSO.
pub const VDSO_PATH: &[u8] = b"[vdso]";

/// How much CPU time a sample in [`State::SystemCall`] is evidence for.
pub const SYSTEM_CALL_PERIOD_NS: u64 = 10_000_000;

/// Declares an enum whose numbers are in the file. Its first variant also stands for unknown ones.
macro_rules! numbered {
    ($(#[$doc:meta])* $name:ident { $($(#[$line:meta])* $variant:ident = $number:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            #[default]
            $($(#[$line])* $variant = $number,)+
        }

        impl $name {
            pub(crate) fn from_number(number: u64) -> Self {
                match number {
                    $($number => Self::$variant,)+
                    _ => Self::default(),
                }
            }
        }
    };
}

numbered! {
    /// What a thread was doing.
    State {
        /// Running the code at the top of the stack.
        Running = 0,
        /// In the kernel, for a system call that the top of the stack made. The count and the
        /// weights may be zero: the sample then only shows where later [`Self::Kernel`] time belongs.
        SystemCall = 1,
        /// In the kernel at some time since the last sample. The stack is only where it was found
        /// afterwards, which is right for page faults. So the time belongs to this stack if the next
        /// sample shows page faults. Otherwise it belongs to the thread's latest
        /// [`Self::SystemCall`] stack, unless that has been given four times
        /// [`SYSTEM_CALL_PERIOD_NS`], is ten times that old in CPU time, or lies outside the ranges
        /// that the reader chose.
        Kernel = 2,
        /// Asleep or waiting. It has no CPU time.
        Blocked = 3,
    }
}

numbered! {
    /// Why a stack lacks its outermost frames.
    Cut {
        /// It does not.
        Whole = 0,
        /// It is deeper than [`Sampling::max_depth`].
        Depth = 1,
        /// A frame's caller could not be found.
        Unwinding = 2,
    }
}

numbered! {
    /// What interrupts a running thread.
    Source {
        /// A perf event, which reaches the rate asked for.
        Perf = 0,
        /// A CPU-time timer, which is limited to the rate of the scheduler's tick.
        Timer = 1,
    }
}

numbered! {
    /// What a [`Reading`] is of, and its unit.
    Quantity {
        /// From a later release.
        Unknown = 0,
        /// The process's resident memory, in bytes.
        ResidentMemory = 1,
        /// The size of its address space, in bytes.
        VirtualMemory = 2,
        /// Its CPU use since the last reading, in thousandths of a core.
        CpuUse = 3,
        /// How busy a GPU is, in percent.
        GpuBusy = 4,
        /// Its memory in use by all processes, in bytes.
        GpuMemory = 5,
        /// Its power, in microwatts.
        GpuPower = 6,
        /// Its temperature, in thousandths of a degree Celsius.
        GpuTemperature = 7,
    }
}

/// The sampler's settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampling {
    /// The user time between two samples of a running thread, as asked for.
    pub cpu_period_ns: u64,
    /// The time between two samples of a blocked thread, or zero if there are none. A sample's wall
    /// time then includes all the waiting since the one before.
    pub wall_period_ns: u64,
    /// The most frames that were kept of a stack.
    pub max_depth: u32,
    /// Whether names are to keep the suffixes that instrumenters add.
    pub keeps_suffixes: bool,
    /// The `errno` with which the kernel refused perf events, or zero.
    pub perf_error: u32,
    /// How long after the start of the process sampling was to begin.
    pub delay_ns: u64,
}

/// Whose samples follow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SampledThread {
    /// Unique in the file, and rising in the order in which threads were found.
    pub serial: u32,
    /// The kernel's id, which a later thread may reuse.
    pub id: u32,
    /// It may change during a thread's life.
    pub source: Source,
}

/// One frame of a stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CodeFrame {
    /// The id of a [`Record::Module`](crate::Record::Module) earlier in this stream, or zero for code
    /// in no file. The sampler's ids mean the same in all its streams, and are not consecutive.
    pub module: u32,
    /// The offset in that file or, with no module, the address. For a caller it is one less than the
    /// return address, so it can be looked up as it is.
    pub offset: u64,
}

/// A sample, without its stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// When it was taken. With a count above one, this is when the last was.
    pub time_ns: u64,
    /// What the thread was doing.
    pub state: State,
    /// Whether the stack is whole.
    pub cut: Cut,
    /// How many samples it stands for.
    pub count: u64,
    /// The thread's measured CPU time that it stands for.
    pub cpu_ns: u64,
    /// The measured wall time that it stands for, which ends at about `time_ns`.
    pub wall_ns: u64,
    /// By how much each of the settings' measurements rose since the thread's last sample that had
    /// it. One that was not taken is `None`.
    pub measurements: [Option<u64>; MAX_MEASUREMENTS],
}

/// One point of the background series.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// What was read.
    pub quantity: Quantity,
    /// Which GPU, for a quantity of GPUs.
    pub gpu: u32,
    /// When.
    pub time_ns: u64,
    /// In the quantity's unit.
    pub value: u64,
}

/// What only the sampler writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SamplerRecord<'a> {
    /// The settings, and the names of the measurements with commas between.
    Sampling(Sampling, &'a [u8]),
    /// Whose samples follow, and its name. It is repeated in each chunk and when something in it
    /// changes, and starts times, stacks and the numbers of frames afresh.
    Thread(SampledThread, &'a [u8]),
    /// A sample as it is stored, for [`SampleReader`](crate::read::SampleReader).
    Sample(StoredSample<'a>),
    /// A point of the background series.
    Reading(Reading),
}

/// A sample as a difference from the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoredSample<'a>(pub(crate) &'a [u8]);

/// The numbers of a stored sample: seven, then a mask of its measurements and their values.
const SAMPLE_NUMBERS: usize = 8 + MAX_MEASUREMENTS;

impl Sample {
    /// `frames` are those after the `shared` outermost ones.
    pub(crate) fn encode<'a>(&self, last_ns: u64, shared: usize, frames: &'a [u8]) -> Long<'a> {
        let Self { time_ns, state, cut, count, cpu_ns, wall_ns, measurements } = *self;
        let elapsed_ns = time_ns.wrapping_sub(last_ns);
        let usual = [elapsed_ns, state as u64, cut as u64, count, cpu_ns, wall_ns, shared as u64];
        if measurements.iter().all(Option::is_none) {
            return Long::new(kind::SAMPLE, usual, frames);
        }
        let mut numbers = [0; SAMPLE_NUMBERS];
        numbers[..7].copy_from_slice(&usual);
        numbers[7] = measurements.iter().rfold(0, |mask, it| mask << 1 | u64::from(it.is_some()));
        numbers[8..].copy_from_slice(&measurements.map(Option::unwrap_or_default));
        Long::new(kind::SAMPLE, numbers, frames)
    }
}

impl<'a> StoredSample<'a> {
    /// The reverse of [`Sample::encode`].
    pub(crate) fn decode(self, last_ns: u64) -> Option<(Sample, u64, &'a [u8])> {
        let (numbers, frames) = parse_body::<SAMPLE_NUMBERS>(self.0)?;
        let [elapsed_ns, state, cut, count, cpu_ns, wall_ns, shared, mask, values @ ..] = numbers;
        let sample = Sample {
            time_ns: last_ns.wrapping_add(elapsed_ns),
            state: State::from_number(state),
            cut: Cut::from_number(cut),
            count,
            cpu_ns,
            wall_ns,
            measurements: std::array::from_fn(|at| (mask >> at & 1 == 1).then_some(values[at])),
        };
        Some((sample, shared, frames))
    }
}

impl<'a> SamplerRecord<'a> {
    pub(crate) fn encode(&self) -> Long<'a> {
        match *self {
            Self::Sampling(it, names) => {
                let numbers = [
                    it.cpu_period_ns,
                    it.wall_period_ns,
                    it.max_depth.into(),
                    it.keeps_suffixes.into(),
                    it.perf_error.into(),
                    it.delay_ns,
                ];
                Long::new(kind::SAMPLING, numbers, names)
            }
            Self::Thread(SampledThread { serial, id, source }, name) => {
                Long::new(kind::SAMPLED_THREAD, [serial.into(), id.into(), source as u64], name)
            }
            Self::Sample(stored) => {
                let (numbers, frames) = parse_body::<SAMPLE_NUMBERS>(stored.0).unwrap_or_default();
                Long::new(kind::SAMPLE, numbers, frames)
            }
            Self::Reading(Reading { quantity, gpu, time_ns, value }) => {
                Long::new(kind::READING, [quantity as u64, gpu.into(), time_ns, value], &[])
            }
        }
    }

    /// `Ok(None)` is a kind that is not the sampler's.
    pub(crate) fn decode(kind: u8, body: &'a [u8]) -> Result<Option<Self>, Malformed> {
        Ok(Some(match kind {
            kind::SAMPLING => {
                let ([cpu_period_ns, wall_period_ns, depth, keeps, error, delay_ns], names) =
                    parse_body(body).ok_or(Malformed)?;
                let sampling = Sampling {
                    cpu_period_ns,
                    wall_period_ns,
                    max_depth: depth as u32,
                    keeps_suffixes: keeps != 0,
                    perf_error: error as u32,
                    delay_ns,
                };
                Self::Sampling(sampling, names)
            }
            kind::SAMPLED_THREAD => {
                let ([serial, id, source], name) = parse_body(body).ok_or(Malformed)?;
                let source = Source::from_number(source);
                Self::Thread(SampledThread { serial: serial as u32, id: id as u32, source }, name)
            }
            kind::SAMPLE => Self::Sample(StoredSample(body)),
            kind::READING => {
                let ([quantity, gpu, time_ns, value], _) = parse_body(body).ok_or(Malformed)?;
                let quantity = Quantity::from_number(quantity);
                Self::Reading(Reading { quantity, gpu: gpu as u32, time_ns, value })
            }
            _ => return Ok(None),
        }))
    }
}
