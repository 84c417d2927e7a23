//! The functions of HIP and ROCTx that the workload calls, and the few of `libc`.
//!
//! They are looked up as a program that opens HIP would, so they are the traced ones. Every HIP
//! call is noted with readings of the system's clock.

#![allow(non_snake_case)]

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{ptr, slice};

use anyhow::{Result, bail, ensure};

use super::account::{BYTES, Made};

type Handle = *mut c_void;

macro_rules! functions {
    ($($name:ident($($type:ty),*);)*) => {
        pub struct Hip {
            $($name: unsafe extern "C" fn($($type),*) -> c_int,)*
        }

        impl Hip {
            pub fn open(path: &Path) -> Result<Self> {
                let path = CString::new(path.as_os_str().as_bytes())?;
                // SAFETY: the path is NUL-terminated, and each type is that of the function.
                unsafe {
                    let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY);
                    ensure!(!library.is_null(), "the HIP runtime cannot be loaded");
                    Ok(Self {$($name: {
                        let address = look_up(library, stringify!($name))?;
                        std::mem::transmute::<Handle, unsafe extern "C" fn($($type),*) -> c_int>(address)
                    },)*})
                }
            }
        }
    };
}

functions! {
    hipRuntimeGetVersion(&mut c_int);
    hipGetDeviceCount(&mut c_int);
    hipSetDevice(c_int);
    hipSetDeviceFlags(c_uint);
    hipStreamCreate(&mut Handle);
    hipStreamSynchronize(Handle);
    hipStreamDestroy(Handle);
    hipEventCreate(&mut Handle);
    hipEventRecord(Handle, Handle);
    hipEventElapsedTime(&mut f32, Handle, Handle);
    hipEventDestroy(Handle);
    hipMalloc(&mut Handle, usize);
    hipHostMalloc(&mut Handle, usize, c_uint);
    hipFree(Handle);
    hipHostFree(Handle);
    hipMemsetAsync(Handle, c_int, usize, Handle);
    hipMemcpyAsync(Handle, Handle, usize, c_int, Handle);
    roctxRangePushA(*const c_char);
    roctxRangePop();
}

/// # Safety
/// `library` is a handle from `dlopen`.
unsafe fn look_up(library: Handle, name: &str) -> Result<Handle> {
    let library = if name.starts_with("roctx") { libc::RTLD_DEFAULT } else { library };
    // SAFETY: the caller vouches for the handle, and the name is NUL-terminated.
    let address = unsafe { libc::dlsym(library, CString::new(name)?.as_ptr()) };
    ensure!(!address.is_null(), "there is no function {name}");
    Ok(address)
}

/// One thread's way to HIP.
pub struct Caller<'a> {
    hip: &'a Hip,
    pub made: Vec<Made>,
    gpu: u32,
}

/// A stream, with two events and [`BYTES`] bytes on the device and on the host.
pub struct Lane {
    stream: Handle,
    events: [Handle; 2],
    on_device: Handle,
    on_host: Handle,
}

macro_rules! call {
    ($caller:ident.$name:ident($($argument:expr),*)) => {{
        let before_ns = boot_ns();
        // SAFETY: each handle is null or one of a live `Lane`, and each size is that of its buffers.
        let status = unsafe { ($caller.hip.$name)($($argument),*) };
        $caller.note(stringify!($name), before_ns, status)?
    }};
}

impl<'a> Caller<'a> {
    pub fn new(hip: &'a Hip) -> Self {
        Self { hip, made: Vec::new(), gpu: 0 }
    }

    fn note(&mut self, name: &str, before_ns: u64, status: c_int) -> Result<()> {
        let after_ns = boot_ns();
        self.made.push(Made { name: name.into(), gpu: self.gpu, before_ns, after_ns });
        ensure!(status == 0, "{name} gave error {status} on GPU {}", self.gpu);
        Ok(())
    }

    /// The runtime's version, and how many GPUs it has.
    pub fn ask(&mut self) -> Result<[u32; 2]> {
        let (mut version, mut gpus) = (0, 0);
        call!(self.hipRuntimeGetVersion(&mut version));
        call!(self.hipGetDeviceCount(&mut gpus));
        Ok([version as u32, gpus as u32])
    }

    pub fn open(&mut self, gpu: u32) -> Result<Lane> {
        // Threads that spin as they wait would starve the others on a machine with few cores.
        const BLOCKING_SYNC: c_uint = 4;
        let none = ptr::null_mut();
        let mut lane = Lane { stream: none, events: [none; 2], on_device: none, on_host: none };
        self.gpu = gpu;
        call!(self.hipSetDevice(gpu as c_int));
        call!(self.hipSetDeviceFlags(BLOCKING_SYNC));
        call!(self.hipStreamCreate(&mut lane.stream));
        for event in &mut lane.events {
            call!(self.hipEventCreate(event));
        }
        call!(self.hipMalloc(&mut lane.on_device, BYTES));
        call!(self.hipHostMalloc(&mut lane.on_host, BYTES, 0));
        Ok(lane)
    }

    pub fn close(&mut self, lane: Lane) -> Result<()> {
        call!(self.hipHostFree(lane.on_host));
        call!(self.hipFree(lane.on_device));
        for event in lane.events {
            call!(self.hipEventDestroy(event));
        }
        call!(self.hipStreamDestroy(lane.stream));
        Ok(())
    }

    /// Sets the device's bytes to each value in turn between the two events, copies them to the
    /// host and back, and waits. Gives the milliseconds between the events.
    pub fn fill_and_copy(&mut self, lane: &Lane, values: &[u8]) -> Result<f32> {
        const TO_DEVICE: c_int = 1;
        const TO_HOST: c_int = 2;
        let &Lane { stream, events: [start, stop], on_device, on_host } = lane;
        call!(self.hipEventRecord(start, stream));
        for &value in values {
            call!(self.hipMemsetAsync(on_device, value.into(), BYTES, stream));
        }
        call!(self.hipEventRecord(stop, stream));
        call!(self.hipMemcpyAsync(on_host, on_device, BYTES, TO_HOST, stream));
        call!(self.hipMemcpyAsync(on_device, on_host, BYTES, TO_DEVICE, stream));
        call!(self.hipStreamSynchronize(stream));
        // SAFETY: the buffer has that length, and the stream that uses it is idle.
        let copied = unsafe { slice::from_raw_parts(on_host.cast::<u8>(), BYTES) };
        if let Some(wrong) = copied.iter().position(|byte| Some(byte) != values.last()) {
            bail!("byte {wrong} of a buffer came back wrong from GPU {}", self.gpu);
        }
        let mut elapsed_ms = 0.0;
        call!(self.hipEventElapsedTime(&mut elapsed_ms, start, stop));
        Ok(elapsed_ms)
    }

    /// Runs `body` inside a ROCTx range.
    pub fn in_range<R>(&mut self, name: &CStr, body: impl FnOnce(&mut Self) -> R) -> R {
        // SAFETY: the name is NUL-terminated.
        unsafe { (self.hip.roctxRangePushA)(name.as_ptr()) };
        let result = body(self);
        // SAFETY: takes no argument.
        unsafe { (self.hip.roctxRangePop)() };
        result
    }
}

/// From the system itself, since roctap's own clock is among what is tested.
fn boot_ns() -> u64 {
    roctap_support::clock_ns(libc::CLOCK_BOOTTIME)
}

/// Has `SIGALRM` end this process after so many seconds.
pub fn confine(seconds: u32) {
    // SAFETY: none of these takes a pointer.
    unsafe {
        libc::signal(libc::SIGALRM, libc::SIG_DFL);
        libc::alarm(seconds);
    }
}

pub fn kill_this_process() {
    // SAFETY: takes no pointer.
    unsafe { libc::raise(libc::SIGKILL) };
}
