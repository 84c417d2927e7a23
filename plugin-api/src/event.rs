//! What a plugin's hooks are told: a call, a kernel or a copy.
//!
//! Times are `CLOCK_BOOTTIME` nanoseconds. A kernel or a copy has the correlation id of the traced
//! call that queued it.

use std::cell::Cell;
use std::fmt;
use std::mem::MaybeUninit;
use std::time::Duration;

use crate::Plain;
use crate::calls::{NAMES, Operation, RETURNS_STATUS};
use crate::operations::Table;

/// The time now, on the clock of kernels and copies.
pub fn now_ns() -> u64 {
    crate::runtime::sys::boot_time_ns()
}

/// Values as a payload holds them: initialized, but for padding and what follows them.
pub(crate) type Bytes<'a> = &'a [MaybeUninit<u8>];

/// One call of a runtime's function, at its entry or its exit.
pub struct Call<'a> {
    pub(crate) table: &'static Table,
    pub(crate) index: usize,
    /// Starts with the arguments of the operation at `index`.
    pub(crate) args: Bytes<'a>,
    /// `None` at the entry. At the exit it starts with that operation's result.
    pub(crate) result: Option<Bytes<'a>>,
    pub(crate) thread_id: u64,
    pub(crate) correlation_id: u64,
    pub(crate) user_data: &'a Cell<u64>,
}

impl Call<'_> {
    /// The function's name, such as `hipMalloc`.
    #[inline]
    pub fn name(&self) -> &'static str {
        NAMES[self.index]
    }

    /// The function's index in [`OPERATIONS`](crate::operations::OPERATIONS), for tables with an
    /// entry for each.
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// The dispatch table that the function is in.
    #[inline]
    pub fn domain(&self) -> Table {
        *self.table
    }

    /// The kernel's id of the calling thread.
    #[inline]
    pub fn thread_id(&self) -> u64 {
        self.thread_id
    }

    /// A number that only this call, and the kernels and copies that it queues, have.
    #[inline]
    pub fn correlation_id(&self) -> u64 {
        self.correlation_id
    }

    /// The arguments, if this is a call of `O`.
    ///
    /// ```
    /// # use roctap_plugin_api::{Call, calls::hipMalloc, say};
    /// # fn exit(call: &Call) {
    /// if let Some(hipMalloc { ptr, size }) = call.args() {
    ///     say!("{size} bytes at {:?}", ptr.read());
    /// }
    /// # }
    /// ```
    #[inline]
    pub fn args<O: Operation>(&self) -> Option<O> {
        // SAFETY: they start with the arguments of that operation.
        (self.index == O::INDEX).then(|| unsafe { first(self.args) })?
    }

    /// The result, if this is the exit of a call of `O`.
    #[inline]
    pub fn result<O: Operation>(&self) -> Option<O::Output> {
        // SAFETY: they start with the result of that operation.
        unsafe { first(self.result.filter(|_| self.index == O::INDEX)?) }
    }

    /// The result, if this is the exit of a function that returns `hipError_t`, `hsa_status_t` or
    /// `ncclResult_t`. Zero is success.
    #[inline]
    pub fn status(&self) -> Option<u32> {
        // SAFETY: they start with a status, which is a `u32`.
        unsafe { first(self.result.filter(|_| RETURNS_STATUS[self.index])?) }
    }

    /// A word that this plugin keeps from the call's entry, where it is zero, to its exit.
    #[inline]
    pub fn user_data(&self) -> &Cell<u64> {
        self.user_data
    }
}

/// # Safety
/// If `bytes` are as many as a `T` has, they start with one.
#[inline]
unsafe fn first<T: Plain>(bytes: Bytes) -> Option<T> {
    // SAFETY: the caller vouches for it.
    (bytes.len() >= size_of::<T>()).then(|| unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        (out.debug_struct(self.name()))
            .field("thread_id", &self.thread_id)
            .field("correlation_id", &self.correlation_id)
            .finish_non_exhaustive()
    }
}

/// One finished run of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel<'a> {
    /// Its symbol without `.kd`, which is mangled for C++. Empty if the host did not see it load.
    pub name: &'a str,
    /// When the GPU started it.
    pub start_ns: u64,
    /// When the GPU finished it.
    pub end_ns: u64,
    /// The grid's size in work-items, not in workgroups.
    pub grid: [u32; 3],
    /// A workgroup's size in work-items.
    pub workgroup: [u32; 3],
    /// The host's handle of the GPU.
    pub agent_id: u64,
    /// The host's handle of the HSA queue.
    pub queue_id: u64,
    /// The thread that launched it.
    pub thread_id: u64,
    /// That of the call that launched it.
    pub correlation_id: u64,
}

impl<'a> Kernel<'a> {
    /// A kernel for a test, which starts at zero. Set its other fields as needed.
    pub fn new(name: &'a str, duration: Duration) -> Self {
        Self { name, end_ns: nanoseconds(duration), ..Self::default() }
    }

    /// How long it ran.
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.end_ns.saturating_sub(self.start_ns))
    }
}

/// Between which kinds of memory a copy went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Direction {
    #[default]
    Unknown,
    HostToHost,
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
}

/// One finished asynchronous HSA copy. HIP makes some copies with a kernel or the CPU instead.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryCopy {
    /// Which way it went.
    pub direction: Direction,
    /// How much it moved.
    pub bytes: u64,
    /// When it started.
    pub start_ns: u64,
    /// When it finished.
    pub end_ns: u64,
    /// The host's handle of the CPU or GPU that it read from.
    pub source_agent_id: u64,
    /// The host's handle of the CPU or GPU that it wrote to.
    pub destination_agent_id: u64,
    /// The thread that queued it.
    pub thread_id: u64,
    /// That of the call that queued it.
    pub correlation_id: u64,
}

impl MemoryCopy {
    /// A copy for a test, which starts at zero. Set its other fields as needed.
    pub fn new(direction: Direction, bytes: u64, duration: Duration) -> Self {
        Self { direction, bytes, end_ns: nanoseconds(duration), ..Self::default() }
    }

    /// How long it took.
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.end_ns.saturating_sub(self.start_ns))
    }
}

fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::calls::{self, hipFree};
    use crate::operations::{COUNT, OPERATIONS, TABLES};
    use crate::runtime::events::split_payload;

    pub trait Visitor {
        fn visit<O: Operation>(&mut self, name: &str);
    }

    /// Counts the operations whose arguments and result are found in a payload of their table's.
    struct Fits(usize);

    impl Visitor for Fits {
        fn visit<O: Operation>(&mut self, name: &str) {
            assert_eq!((O::INDEX, OPERATIONS[self.0].name.to_str()), (self.0, Ok(name)));
            let table = TABLES.iter().rfind(|table| table.first <= O::INDEX).unwrap();
            let mut payload = [0; 32];
            payload[0] = match table.name.split('_').next().unwrap() {
                "hip" => 120u64,
                "hsa" => 208,
                "marker" => 32,
                _ => 168,
            };
            // SAFETY: the payload is as large as it says.
            let (args, result) = unsafe { split_payload(table, payload.as_ptr().cast()) };
            let (index, result, user_data) = (O::INDEX, Some(result), &Cell::new(0));
            let call =
                Call { table, index, args, result, thread_id: 0, correlation_id: 0, user_data };
            assert!(call.args::<O>().is_some() && call.result::<O>().is_some(), "{name}");
            assert_eq!(call.args::<hipFree>().is_some(), call.name() == "hipFree");
            self.0 += 1;
        }
    }

    #[test]
    fn every_operation_has_typed_arguments_and_a_result() {
        let mut fits = Fits(0);
        calls::visit_all(&mut fits);
        assert_eq!(fits.0, COUNT);
    }
}
