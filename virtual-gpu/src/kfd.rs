//! The part of the driver's interface, `linux/kfd_ioctl.h`, that the device implements.
//!
//! Argument structures grow between driver versions, so each is declared only up to the last field
//! that is used, and requests are matched by number alone.

/// An `errno` value.
pub type Errno = std::ffi::c_int;

/// The type byte of every request.
pub const IOCTL_TYPE: u8 = b'K';

/// 1.14 is the first version with event ages, and the last without virtual-memory handles.
pub const MINOR_VERSION: u32 = 14;

pub mod request {
    pub const GET_VERSION: u8 = 0x01;
    pub const CREATE_QUEUE: u8 = 0x02;
    pub const DESTROY_QUEUE: u8 = 0x03;
    pub const SET_MEMORY_POLICY: u8 = 0x04;
    pub const GET_CLOCK_COUNTERS: u8 = 0x05;
    pub const UPDATE_QUEUE: u8 = 0x07;
    pub const CREATE_EVENT: u8 = 0x08;
    pub const DESTROY_EVENT: u8 = 0x09;
    pub const SET_EVENT: u8 = 0x0a;
    pub const RESET_EVENT: u8 = 0x0b;
    pub const WAIT_EVENTS: u8 = 0x0c;
    pub const SET_SCRATCH_BACKING_VA: u8 = 0x11;
    pub const GET_TILE_CONFIG: u8 = 0x12;
    pub const SET_TRAP_HANDLER: u8 = 0x13;
    pub const GET_PROCESS_APERTURES_NEW: u8 = 0x14;
    pub const ACQUIRE_VM: u8 = 0x15;
    pub const ALLOC_MEMORY_OF_GPU: u8 = 0x16;
    pub const FREE_MEMORY_OF_GPU: u8 = 0x17;
    pub const MAP_MEMORY_TO_GPU: u8 = 0x18;
    pub const UNMAP_MEMORY_FROM_GPU: u8 = 0x19;
    pub const SET_CU_MASK: u8 = 0x1a;
    pub const ALLOC_QUEUE_GWS: u8 = 0x1e;
    pub const SMI_EVENTS: u8 = 0x1f;
    pub const SET_XNACK_MODE: u8 = 0x21;
    pub const AVAILABLE_MEMORY: u8 = 0x23;
}

pub const QUEUE_TYPE_SDMA: u32 = 1;
pub const QUEUE_TYPE_AQL: u32 = 2;
pub const QUEUE_TYPE_SDMA_XGMI: u32 = 3;

pub const ALLOC_VRAM: u32 = 1 << 0;
pub const ALLOC_USERPTR: u32 = 1 << 2;
pub const ALLOC_HOST_ACCESS: u32 = 1 << 29;

pub const EVENT_TYPE_SIGNAL: u32 = 0;
pub const EVENT_TYPE_MEMORY: u32 = 8;
pub const EVENT_LIMIT: u32 = 4096;

pub const WAIT_COMPLETE: u32 = 0;
pub const WAIT_TIMEOUT: u32 = 1;

#[repr(C)]
pub struct CreateQueue {
    pub ring_base_address: u64,
    pub write_pointer_address: u64,
    pub read_pointer_address: u64,
    pub doorbell_offset: u64,
    pub ring_size: u32,
    pub gpu_id: u32,
    pub queue_type: u32,
    pub queue_percentage: u32,
    pub queue_priority: u32,
    pub queue_id: u32,
}

#[repr(C)]
pub struct ClockCounters {
    pub gpu_clock_counter: u64,
    pub cpu_clock_counter: u64,
    pub system_clock_counter: u64,
    pub system_clock_freq: u64,
    pub gpu_id: u32,
}

#[repr(C)]
pub struct CreateEvent {
    pub event_page_offset: u64,
    pub event_trigger_data: u32,
    pub event_type: u32,
    pub auto_reset: u32,
    pub node_id: u32,
    pub event_id: u32,
    pub event_slot_index: u32,
}

#[repr(C)]
pub struct WaitEvents {
    pub events: *mut EventData,
    pub num_events: u32,
    pub wait_for_all: u32,
    pub timeout_ms: u32,
    pub wait_result: u32,
}

#[repr(C)]
pub struct EventData {
    /// A union. For a signal event, word 0 is its age. For a memory event, the words are two of
    /// reason flags, the address, and the GPU's id.
    pub payload: [u64; 4],
    pub extension: u64,
    pub event_id: u32,
}

#[repr(C)]
pub struct TileConfig {
    pub tile_config_ptr: u64,
    pub macro_tile_config_ptr: u64,
    pub num_tile_configs: u32,
    pub num_macro_tile_configs: u32,
}

#[repr(C)]
pub struct GetApertures {
    pub apertures: *mut Apertures,
    pub num_of_nodes: u32,
}

/// Each range is a first and a last address.
#[repr(C)]
pub struct Apertures {
    pub lds: [u64; 2],
    pub scratch: [u64; 2],
    pub gpuvm: [u64; 2],
    pub gpu_id: u32,
}

#[repr(C)]
pub struct AllocMemory {
    pub va_addr: u64,
    pub size: u64,
    pub handle: u64,
    pub mmap_offset: u64,
    pub gpu_id: u32,
    pub flags: u32,
}

#[repr(C)]
pub struct MapMemory {
    pub handle: u64,
    pub device_ids_array_ptr: u64,
    pub n_devices: u32,
    pub n_success: u32,
}

#[repr(C)]
pub struct AvailableMemory {
    pub available: u64,
    pub gpu_id: u32,
}

#[repr(C)]
pub struct SmiEvents {
    pub gpu_id: u32,
    pub fd: i32,
}

// These two are array elements, so their whole size matters.
const _: () = assert!(size_of::<EventData>() == 48 && size_of::<Apertures>() == 56);
