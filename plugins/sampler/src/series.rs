//! The background series: the process's memory and CPU use, and each GPU's state.

use roctap_recording::samples::Reading;

/// One process's readings. Its calls may come from different threads, one at a time, and those have
/// different descriptor tables, so it keeps no descriptor open.
#[derive(Default)]
pub struct Series;

impl Series {
    /// Takes one reading of everything. The GPUs are left alone unless `with_gpus`, which is set once
    /// the process has lived for a period or has started a GPU runtime.
    pub fn read(&mut self, _with_gpus: bool, _emit: impl FnMut(Reading)) {}
}
