//! Reports the HIP streams that calls create, use and destroy.

use roctap_plugin_api::abi::*;

pub fn sources(_is_started: bool) -> impl Iterator<Item = usize> {
    std::iter::empty()
}

/// # Safety
/// `payload` is that of the call, which is the operation with this index.
pub unsafe fn around(
    _operation: usize,
    _payload: *mut rocprofiler_callback_tracing_hip_api_data_t,
    call: impl FnOnce(),
) {
    call();
}
