//! Reads the arguments and the result of a call.

use roctap_plugin_api::abi::*;
use roctap_plugin_common::calls::CallRecord;

/// One phase of a HIP or HSA call.
#[derive(Clone, Copy)]
pub struct Payload {
    arguments: *const u8,
    result: *const u8,
}

macro_rules! payload {
    ($name:ident $type:ty) => {
        /// # Safety
        /// `record` is the host's, for a call to that runtime.
        pub unsafe fn $name(record: &CallRecord) -> Self {
            let payload = record.payload.cast::<$type>();
            // SAFETY: the caller vouches for it.
            unsafe {
                let (arguments, result) =
                    (&raw const (*payload).args, &raw const (*payload).retval);
                Self { arguments: arguments.cast(), result: result.cast() }
            }
        }
    };
}

impl Payload {
    payload!(of_hip rocprofiler_callback_tracing_hip_api_data_t);
    payload!(of_hsa rocprofiler_callback_tracing_hsa_api_data_t);

    /// # Safety
    /// The operation's arguments start as `T` does.
    pub unsafe fn arguments<T>(self) -> T {
        // SAFETY: the caller vouches for it.
        unsafe { self.at(0) }
    }

    /// # Safety
    /// The operation has a `T` at this offset of its arguments.
    pub unsafe fn at<T>(self, offset: usize) -> T {
        // SAFETY: the caller vouches for it.
        unsafe { self.arguments.add(offset).cast::<T>().read() }
    }

    /// # Safety
    /// The call has returned a `T`.
    pub unsafe fn result<T>(self) -> T {
        // SAFETY: the caller vouches for it.
        unsafe { self.result.cast::<T>().read() }
    }
}

/// The word at `offset` in what an argument points to.
///
/// # Safety
/// `address` is null, or the runtime reads or has written that word.
pub unsafe fn word_at(address: usize, offset: usize) -> Option<u64> {
    // SAFETY: the caller vouches for it.
    (address != 0).then(|| unsafe { ((address + offset) as *const u64).read_unaligned() })
}
