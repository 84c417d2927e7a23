//! Answers the runtime's requests to the driver.
//!
//! The topology advertises neither shared virtual memory nor debug firmware, so the runtime never
//! sends those requests.

use std::ffi::c_void;
use std::slice;
use std::time::Duration;

use crate::clock::{self, Time};
use crate::device::Device;
use crate::kfd::{self, Errno, request::*};
use crate::memory::Buffer;
use crate::settings;

/// Serves one request.
///
/// # Safety
/// `argument` must be null or point to the request's structure, whose own pointers are valid.
pub unsafe fn serve(
    device: &'static Device,
    number: u8,
    argument: *mut c_void,
) -> Result<(), Errno> {
    if !device.is_ours() {
        // The real driver also refuses a descriptor that was inherited through `fork`.
        return Err(libc::EBADF);
    }
    macro_rules! args {
        ($type:ty) => {
            // SAFETY: the caller promises the structure that goes with the request number.
            unsafe { argument.cast::<$type>().as_mut() }.ok_or(libc::EFAULT)?
        };
    }
    match number {
        GET_VERSION => *args!([u32; 2]) = [1, settings::minor_version()?],
        GET_CLOCK_COUNTERS => read_clocks(device, args!(kfd::ClockCounters))?,
        GET_PROCESS_APERTURES_NEW => {
            let args = args!(kfd::GetApertures);
            // SAFETY: the caller's array has `num_of_nodes` entries.
            describe_apertures(device, unsafe { array(args.apertures, args.num_of_nodes) });
            args.num_of_nodes = device.gpus().len() as u32;
        }

        ALLOC_MEMORY_OF_GPU => {
            let args = args!(kfd::AllocMemory);
            // SAFETY: the caller owns the ranges that it names.
            unsafe { allocate(device, args) }?;
            device.publish_memory();
        }
        FREE_MEMORY_OF_GPU => {
            device.free(*args!(u64))?;
            device.publish_memory();
        }
        MAP_MEMORY_TO_GPU | UNMAP_MEMORY_FROM_GPU => {
            let args = args!(kfd::MapMemory);
            args.n_success = args.n_devices;
        }
        AVAILABLE_MEMORY => {
            let args = args!(kfd::AvailableMemory);
            args.available = device.memory.free_vram(device.gpu(args.gpu_id)?);
        }

        CREATE_EVENT => {
            let args = args!(kfd::CreateEvent);
            let id = device.events.create(args.event_type, args.auto_reset != 0)?;
            (args.event_id, args.event_slot_index, args.event_trigger_data) = (id, id, id);
            // With zero, a signal gets no mailbox and never interrupts.
            args.event_page_offset = 1;
        }
        DESTROY_EVENT => device.events.destroy(*args!(u32))?,
        SET_EVENT => device.events.set(*args!(u32))?,
        RESET_EVENT => device.events.reset(*args!(u32))?,
        WAIT_EVENTS => {
            let args = args!(kfd::WaitEvents);
            // SAFETY: the caller's array has `num_events` entries.
            let waiters = unsafe { array(args.events, args.num_events) };
            let timeout = Duration::from_millis(args.timeout_ms.into());
            let fired = device.events.wait(waiters, args.wait_for_all != 0, timeout)?;
            args.wait_result = if fired { kfd::WAIT_COMPLETE } else { kfd::WAIT_TIMEOUT };
        }

        SMI_EVENTS => {
            let args = args!(kfd::SmiEvents);
            args.fd = device.readers.open(device.gpu(args.gpu_id)?)?;
        }

        CREATE_QUEUE => {
            let args = args!(kfd::CreateQueue);
            args.queue_id = device.queues.create(device, device.gpu(args.gpu_id)?, args)?;
            // The low 13 bits select the doorbell. The rest, here 0, is the page's `mmap` offset.
            args.doorbell_offset = 8 * u64::from(args.queue_id);
        }
        DESTROY_QUEUE => device.queues.destroy(*args!(u32))?,

        // A negative mode is a query.
        SET_XNACK_MODE => match args!(i32) {
            1.. => return Err(libc::EPERM),
            mode => *mode = 0,
        },
        // Images are never used, but a ROCr with assertions on insists on an answer.
        GET_TILE_CONFIG => {
            let args = args!(kfd::TileConfig);
            (args.num_tile_configs, args.num_macro_tile_configs) = (0, 0);
        }
        // Nothing to do, but a failure hides the device or crashes the runtime.
        ACQUIRE_VM | SET_MEMORY_POLICY | SET_SCRATCH_BACKING_VA => {}
        SET_TRAP_HANDLER | SET_CU_MASK | ALLOC_QUEUE_GWS | UPDATE_QUEUE => {}
        _ => return Err(libc::ENOTTY),
    }
    Ok(())
}

/// # Safety
/// `first` must be null or point to `count` values that nothing else uses meanwhile.
unsafe fn array<'a, T>(first: *mut T, count: u32) -> &'a mut [T] {
    if first.is_null() {
        return &mut [];
    }
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts_mut(first, count as usize) }
}

/// All counters come from one reading, which makes the runtime's conversion between them exact.
/// Like the real driver's, they know nothing of a time namespace.
fn read_clocks(device: &Device, args: &mut kfd::ClockCounters) -> Result<(), Errno> {
    let offset_ns = settings::clock_error_ns()?.wrapping_sub(device.namespace_offset_ns);
    let now = Time::now();
    // The runtime asks the CPU's node too.
    args.gpu_clock_counter = device.gpu(args.gpu_id).map_or(0, |gpu| now.ticks(gpu));
    let system_ns = now.ns().wrapping_add_signed(offset_ns);
    (args.cpu_clock_counter, args.system_clock_counter) = (system_ns, system_ns);
    args.system_clock_freq = clock::SYSTEM_HZ;
    Ok(())
}

fn describe_apertures(device: &Device, entries: &mut [kfd::Apertures]) {
    let four_gib_at = |base: u64| [base, base + u64::from(u32::MAX)];
    for (entry, gpu) in entries.iter_mut().zip(device.gpus()) {
        *entry = kfd::Apertures {
            lds: four_gib_at(1 << 48),
            scratch: four_gib_at(2 << 48),
            // With this limit the runtime picks addresses by plain `mmap`, and reserves no aperture.
            gpuvm: [0x10000, (1 << 47) - 1],
            gpu_id: gpu.kfd_id(),
        };
    }
}

/// The runtime reserves a range, names it here, and may then map the device file over it. The range
/// is backed at once. Device memory that the host may not touch is backed elsewhere, so that its
/// range stays inaccessible.
/// Device memory with no address, which is behind a virtual-memory handle, is only counted.
///
/// # Safety
/// The range at `va_addr` must be reserved, and for pinned memory that at `mmap_offset` be valid.
unsafe fn allocate(device: &Device, args: &mut kfd::AllocMemory) -> Result<(), Errno> {
    let (gpu, address, bytes) = (device.gpu(args.gpu_id)?, args.va_addr, args.size);
    let vram_of = (args.flags & kfd::ALLOC_VRAM != 0).then_some(gpu);
    let mut host_address = args.mmap_offset;
    if address == 0 {
        vram_of.ok_or(libc::EINVAL)?;
    } else if args.flags & kfd::ALLOC_USERPTR == 0 {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let is_hidden = vram_of.is_some() && args.flags & kfd::ALLOC_HOST_ACCESS == 0;
        let (at, placement) = if is_hidden { (0, 0) } else { (address, libc::MAP_FIXED) };
        let flags = placement | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the range is reserved for this buffer, or the kernel chooses a free one.
        let mapped = unsafe { libc::mmap(at as _, bytes as usize, access, flags, -1, 0) };
        if mapped == libc::MAP_FAILED {
            return Err(libc::ENOMEM);
        }
        (args.mmap_offset, host_address) = (address, mapped as u64);
    }
    let buffer = Buffer { address, bytes, host_address, vram_of };
    // SAFETY: the host range was mapped above or is the caller's, until it frees the buffer.
    args.handle = unsafe { device.memory.add(buffer) }.inspect_err(|_| device.unback(buffer))?;
    Ok(())
}
