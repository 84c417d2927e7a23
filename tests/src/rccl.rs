//! Programs that use the stand-in for RCCL, whose kernels wait for each other on the virtual GPU.
//!
//! `tests/programs/rccl/stand_in.h` declares it, and says how long its kernels take.

use xtask::Build;

use crate::program;

/// Links a program to the stand-in, which is built if need be.
pub fn link(build: Build) -> Build {
    let library = program("rccl/rccl.hip").shared().compile().unwrap();
    build.flags(["-Xlinker".as_ref(), library.as_os_str()])
}
