//! A stand-in for the amdgpu kernel driver (KFD), so that the unmodified ROCr and HIP runtimes run
//! on a machine without a GPU. It is loaded with `LD_PRELOAD`; `docs/reference/virtual-gpu.md` is its manual.
//!
//! Device memory is anonymous host memory, and a thread serves each queue. No GPU machine code
//! runs: a dispatch only takes time, except for the runtimes' own copy and fill kernels, whose
//! effect is reproduced on the CPU.
//!
//! Calls enter through `exports`. Those that concern the driver go on to `sysfs` or `ioctl`, and
//! all others pass through untouched.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("the virtual GPU supports only x86-64 Linux");

mod aql;
mod clock;
mod code_object;
mod device;
mod drm;
mod events;
mod exports;
mod gpu;
mod ioctl;
mod kernels;
mod kfd;
mod log;
mod memory;
mod queue;
mod running;
mod scratch;
mod sdma;
mod settings;
mod signal;
mod smi;
mod sysfs;
mod topology;
mod usage;
