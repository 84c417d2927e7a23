//! The numbers that a timeline shows beside a kernel, and their names.

use roctap_analysis::{Dispatch, Launch};

pub const LAUNCH_KEYS: [&str; 3] = ["correlation_id", "dispatch_id", "kernel_id"];
pub const SHAPE_KEYS: [&str; 8] = [
    "grid_x",
    "grid_y",
    "grid_z",
    "workgroup_x",
    "workgroup_y",
    "workgroup_z",
    "lds_bytes",
    "scratch_bytes",
];

/// The values of [`SHAPE_KEYS`].
pub fn shape(kernel: &Dispatch) -> [u64; 8] {
    let Dispatch { grid: [gx, gy, gz], workgroup: [wx, wy, wz], .. } = *kernel;
    [gx, gy, gz, wx, wy, wz, kernel.lds_bytes, kernel.scratch_bytes].map(u64::from)
}

/// Those of [`LAUNCH_KEYS`].
pub fn launch_ids(launch: &Launch) -> [u64; 3] {
    [launch.correlation_id, launch.dispatch_id, launch.kernel_id]
}
