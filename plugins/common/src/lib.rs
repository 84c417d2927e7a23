//! What the bundled plugins that record have in common: reaching the host, the settings, the output,
//! pauses, and the records of GPU work.
//!
//! Each plugin links its own copy, so the state here is one plugin's. It uses only the public ABI.

pub mod allocations;
pub mod calls;
pub mod careful;
pub mod direct;
pub mod gpu;
pub mod host;
mod image;
pub mod maps;
pub mod memory;
pub mod meter;
pub mod mpi;
pub mod output;
pub mod pause;
pub mod quota;
pub mod rccl;
pub mod sanitizers;
pub mod settings;
pub mod slot;
pub mod streams;
pub mod timeline;
pub mod unwind;

use roctap_plugin_api::abi::*;
use roctap_support::{guard, say};

pub use host::Host;

/// A plugin's two contexts.
#[derive(Clone, Copy)]
pub struct Contexts {
    /// For ROCTx and the names of kernels.
    pub lasting: rocprofiler_context_id_t,
    /// For all else. It is stopped during a pause.
    pub pausable: rocprofiler_context_id_t,
}

impl Contexts {
    /// Creates both.
    pub fn new(host: &Host) -> Result<Self, String> {
        pause::prepare(host)?;
        Ok(Self { lasting: host.create_context()?, pausable: host.create_context()? })
    }

    /// Starts them, unless the process is paused.
    pub fn start(self, host: &Host) -> Result<(), String> {
        pause::control(host, self.pausable)?;
        image::follow(host)?;
        host.start_context(self.lasting)
    }
}

/// The body of a tool's `initialize`: runs `start` under a guard, and says why it failed.
pub fn initialize(
    plugin: &str,
    finalize_self: rocprofiler_client_finalize_t,
    start: fn(&'static Host) -> Result<(), String>,
) -> i32 {
    let address = finalize_self.map_or(0, |function| function as usize);
    let complain = |problem: &String| say!("{plugin} cannot start: {problem}");
    let outcome = guard(|| host::connect(address).and_then(start).inspect_err(complain));
    if matches!(outcome, Some(Ok(()))) { 0 } else { -1 }
}

/// Exports what a host looks for. `$start` is given the host, and `$finish` runs under a guard.
#[macro_export]
macro_rules! export_tool {
    ($name:literal, $start:path, $finish:path) => {
        const _: () = {
            use ::roctap_plugin_api::abi::*;
            use ::std::ffi::{c_char, c_void};

            /// Has roctap's host start this plugin before `main`, and after other tools in priority.
            #[unsafe(export_name = "roctap_plugin_info")]
            static INFO: [u8; $name.len() + 1] =
                *concat!($name, "\0").as_bytes().first_chunk().unwrap();

            unsafe extern "C" fn initialize(
                end: rocprofiler_client_finalize_t,
                _: *mut c_void,
            ) -> i32 {
                $crate::initialize($name, end, $start)
            }

            unsafe extern "C" fn finalize(_: *mut c_void) {
                ::roctap_support::guard($crate::pause::end);
                ::roctap_support::stack::with_room(|| ::roctap_support::guard($finish));
            }

            #[unsafe(no_mangle)]
            extern "C" fn roctap_private_pause_1(message: &$crate::pause::Message) -> u64 {
                ::roctap_support::guard(|| $crate::pause::receive(message)).unwrap_or(0)
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn rocprofiler_configure(
                _version: u32,
                _version_text: *const c_char,
                _priority: u32,
                id: Option<&mut rocprofiler_client_id_t>,
            ) -> *mut rocprofiler_tool_configure_result_t {
                if let Some(id) = id {
                    id.name = INFO.as_ptr().cast();
                }
                static mut RESULT: rocprofiler_tool_configure_result_t =
                    rocprofiler_tool_configure_result_t {
                        size: size_of::<rocprofiler_tool_configure_result_t>(),
                        initialize: Some(initialize),
                        finalize: Some(finalize),
                        tool_data: ::std::ptr::null_mut(),
                    };
                &raw mut RESULT
            }
        };
    };
}
