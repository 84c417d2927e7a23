//! The questions that the plugin puts to HIP itself, from inside a callback.
//!
//! Before HIP 7 every call replaces the thread's last error. So these are asked only just before a
//! call of the program's or after one that succeeded, and only where they succeed too.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;
use std::sync::OnceLock;

use roctap_plugin_common::host::bytes_of;
use roctap_support::link_map::{self, Object};
use roctap_support::say;

/// A stream, a graph, a node, a function or an address.
pub type Handle = u64;

macro_rules! functions {
    ($($field:ident $name:literal ($($argument:ty),*) -> $result:ty;)*) => {
        pub struct Runtime {
            $($field: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        impl Runtime {
            fn find_in(object: &Object) -> Option<Self> {
                // SAFETY: HIP gives each name the type of its field.
                unsafe { Some(Self { $($field: object.function($name)?,)* }) }
            }
        }
    };
}

functions! {
    device_of c"hipGetStreamDeviceId" (Handle) -> c_int;
    capture_status c"hipStreamIsCapturing" (Handle, &mut u32) -> u32;
    version c"hipRuntimeGetVersion" (&mut c_int) -> u32;
    attributes c"hipPointerGetAttributes" (&mut [u32; 16], Handle) -> u32;
    range c"hipMemGetAddressRange" (&mut Handle, &mut usize, Handle) -> u32;
    nodes c"hipGraphGetNodes" (Handle, *mut Handle, &mut usize) -> u32;
    edges c"hipGraphGetEdges" (Handle, *mut Handle, *mut Handle, &mut usize) -> u32;
    node_type c"hipGraphNodeGetType" (Handle, &mut u32) -> u32;
    child c"hipGraphChildGraphNodeGetGraph" (Handle, &mut Handle) -> u32;
    kernel c"hipGraphKernelNodeGetParams" (Handle, &mut [u64; 16]) -> u32;
    name_of_host_function c"hipKernelNameRefByPtr" (Handle, Handle) -> *const c_char;
    name_of_function c"hipKernelNameRef" (Handle) -> *const c_char;
}

/// Where a kernel's function is in `hipKernelNodeParams`.
pub const FUNCTION_IN_PARAMETERS: usize = 24;

/// What an address leads to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Pageable,
    /// Pinned or managed, with the device that was current when it was made.
    Host(u32),
    Device(u32),
}

/// `None` if the tables are not a real runtime's. It is first asked for once they are in use.
pub fn get() -> Option<&'static Runtime> {
    static FOUND: OnceLock<Option<Runtime>> = OnceLock::new();
    let find =
        || link_map::find_map(|it| if it.is_preload() { None } else { Runtime::find_in(it) });
    let complain = || {
        say!(
            "critical-trace records no streams: no loaded library has the functions of HIP 5 or later"
        );
        None
    };
    FOUND.get_or_init(|| find().or_else(complain)).as_ref()
}

impl Runtime {
    pub fn current_device(&self) -> u32 {
        // SAFETY: the null stream stands for the current device.
        unsafe { (self.device_of)(0) }.max(0) as u32
    }

    /// # Safety
    /// A call has just accepted `stream`, which is not the null stream.
    pub unsafe fn is_capturing(&self, stream: Handle) -> bool {
        let mut status = 0;
        // SAFETY: the caller vouches for the stream.
        unsafe { (self.capture_status)(stream, &mut status) == 0 && status != 0 }
    }

    /// `None` before HIP 6, where the question is an error for pageable memory.
    pub fn memory_at(&self, address: Handle) -> Option<Memory> {
        static CAN_TELL: OnceLock<bool> = OnceLock::new();
        let (mut version, mut attributes) = (0, [0; _]);
        // SAFETY: both places are large enough, and the address is only looked up.
        unsafe {
            let ask = || (self.version)(&mut version) == 0 && version >= 60_000_000;
            let can_tell = address != 0 && *CAN_TELL.get_or_init(ask);
            (can_tell && (self.attributes)(&mut attributes, address) == 0).then_some(())?;
        }
        Some(match attributes {
            [0, ..] => Memory::Pageable,
            [2, device, ..] => Memory::Device(device),
            [_, device, ..] => Memory::Host(device),
        })
    }

    /// For an address that is known to be on a device.
    pub fn starts_allocation(&self, address: Handle) -> bool {
        let mut base = 0;
        // SAFETY: the address is only looked up.
        unsafe { (self.range)(&mut base, &mut 0, address) == 0 && base == address }
    }

    /// # Safety
    /// `graph` is a live graph.
    pub unsafe fn nodes(&self, graph: Handle) -> Vec<Handle> {
        let mut count = 0;
        // SAFETY: the list has the length that is given.
        unsafe {
            (self.nodes)(graph, ptr::null_mut(), &mut count);
            let mut nodes = vec![0; count];
            (self.nodes)(graph, nodes.as_mut_ptr(), &mut count);
            nodes
        }
    }

    /// # Safety
    /// `graph` is a live graph.
    pub unsafe fn edges(&self, graph: Handle) -> impl Iterator<Item = (Handle, Handle)> {
        let mut count = 0;
        // SAFETY: the lists have the length that is given.
        unsafe {
            (self.edges)(graph, ptr::null_mut(), ptr::null_mut(), &mut count);
            let (mut from, mut to) = (vec![0; count], vec![0; count]);
            (self.edges)(graph, from.as_mut_ptr(), to.as_mut_ptr(), &mut count);
            from.into_iter().zip(to)
        }
    }

    /// A `hipGraphNodeType`.
    pub fn node_type(&self, node: Handle) -> Option<u32> {
        let mut kind = 0;
        // SAFETY: the runtime checks a node against its list of them.
        (unsafe { (self.node_type)(node, &mut kind) } == 0).then_some(kind)
    }

    pub fn child_graph(&self, node: Handle) -> Option<Handle> {
        let mut graph = 0;
        // SAFETY: as above.
        (unsafe { (self.child)(node, &mut graph) } == 0).then_some(graph)
    }

    pub fn kernel_function(&self, node: Handle) -> Handle {
        let mut parameters = [0; _];
        // SAFETY: as above, and the place is large enough.
        unsafe { (self.kernel)(node, &mut parameters) };
        parameters[FUNCTION_IN_PARAMETERS / 8]
    }

    /// As in the kernel's own record. It is empty if it is not known.
    ///
    /// # Safety
    /// `function` is zero or a kernel node's: a host function, or else a module's.
    pub unsafe fn symbol(&self, function: Handle) -> Vec<u8> {
        const SUFFIX: &CStr = c".kd";
        // SAFETY: the caller vouches for it, and the name is copied at once.
        let name = unsafe {
            match bytes_of((self.name_of_host_function)(function, 0)) {
                [] => bytes_of((self.name_of_function)(function)),
                name => name,
            }
        };
        if name.is_empty() { Vec::new() } else { [name, SUFFIX.to_bytes()].concat() }
    }
}
