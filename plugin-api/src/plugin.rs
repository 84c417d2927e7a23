//! The trait that a plugin implements, and the macros that go with it.

use crate::{Call, Kernel, MemoryCopy, Setup};

/// Why a plugin cannot start.
pub type Error = Box<dyn std::error::Error>;

/// What [`Plugin::new`] returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Watches a program from inside it. [`export_plugin!`](crate::export_plugin) makes it loadable.
///
/// A hook hears only of what [`new`](Self::new) subscribed to. Hooks run on any number of threads
/// at once, and the program waits for them. What a hook itself asks of a runtime is not traced.
///
/// # Panics
///
/// Any panic in the plugin's library disables the plugin with one line on stderr. No hook starts
/// after that, the plugin is neither finished nor dropped, and the program goes on. Rust still
/// aborts if a destructor panics during another panic or in a thread-local, or if memory runs out.
///
/// # Threads and commands
///
/// Start them in [`new`](Self::new) or [`finish`](Self::finish), or from a thread that those
/// started. Such a thread takes none of the program's signals, and such a command runs without
/// Rust plugins. What another hook starts is like the program's own: a thread may take its
/// signals, and a command starts the plugin again.
///
/// Hooks and `finish` also run after their thread's thread-locals have been dropped, as for a
/// `hipFree` from `atexit`. Reach a `thread_local!` with
/// [`try_with`](std::thread::LocalKey::try_with), since `with` and `with_borrow` then panic.
///
/// # Processes
///
/// Each process has a plugin of its own. The child of `fork` never touches its parent's, whose
/// locks may be held and whose counts are the parent's to report. It calls `new` again at its
/// first event, and keeps the parent's subscriptions.
#[allow(unused_variables)]
pub trait Plugin: Sized + Send + Sync + 'static {
    /// Reads settings and subscribes to events, before `main` if roctap's preload is there.
    ///
    /// An error is said on stderr, and the program runs without the plugin.
    fn new(setup: &mut Setup) -> Result<Self>;

    /// A call is about to go to the runtime, on this thread.
    fn enter(&self, call: &Call) {}

    /// The runtime has returned from a call, and has set its result and out-parameters.
    fn exit(&self, call: &Call) {}

    /// A kernel has finished.
    fn kernel(&self, kernel: &Kernel) {}

    /// A copy has finished.
    fn copy(&self, copy: &MemoryCopy) {}

    /// The process is ending. No other hook is running or will run, and the plugin is dropped next.
    ///
    /// This does not run after `_exit` or a fatal signal, or if a hook is still running two
    /// seconds after the host has asked the plugin to finish.
    fn finish(&mut self) {}
}

/// Makes a `cdylib` crate loadable, given the plugin's name and its [`Plugin`] type.
///
/// The name `slow-kernels` gives the plugin the table `[slow_kernels]` of the profile, and the
/// variables `ROCTAP_SLOW_KERNELS_*`. A library holds one plugin.
///
/// ```
/// # use roctap_plugin_api::{Plugin, Result, Setup, export_plugin};
/// # struct Idle;
/// # impl Plugin for Idle { fn new(_: &mut Setup) -> Result<Self> { Ok(Self) } }
/// export_plugin!("idle-2", Idle);
/// ```
///
/// A name starts with a lower-case letter, and goes on with those, digits, `-` and `_`:
///
/// ```compile_fail
/// # use roctap_plugin_api::{Plugin, Result, Setup, export_plugin};
/// # struct Idle;
/// # impl Plugin for Idle { fn new(_: &mut Setup) -> Result<Self> { Ok(Self) } }
/// export_plugin!("idle.2", Idle);
/// ```
///
/// A build with `panic = "abort"` is refused, since a panic would then end the program.
#[macro_export]
macro_rules! export_plugin {
    ($name:expr, $plugin:ty $(,)?) => {
        #[cfg(not(panic = "unwind"))]
        ::core::compile_error!(
            "a plugin that aborts on a panic would end the profiled program; \
             set `panic = \"unwind\"` in the Cargo profile"
        );

        const _: () = {
            #[unsafe(export_name = "roctap_plugin_info")]
            static ROCTAP_PLUGIN_INFO: [u8; $name.len() + 1] = $crate::__private::c_name($name);

            #[unsafe(no_mangle)]
            unsafe extern "C" fn rocprofiler_configure(
                _: u32,
                _: *const ::core::ffi::c_char,
                _: u32,
                id: *mut $crate::abi::rocprofiler_client_id_t,
            ) -> *mut $crate::abi::rocprofiler_tool_configure_result_t {
                // The exported name is not read here: another plugin's may have taken its place.
                // SAFETY: only a host calls this, with an id that is null or valid for writing.
                unsafe { $crate::__private::configure::<$plugin>($name, id) }
            }
        };
    };
}

/// Writes `NAME: ` and a line to stderr. Takes the arguments of [`format!`].
///
/// Unlike [`eprintln!`] it writes the line in one piece, takes no lock, escapes control characters
/// and survives a closed pipe. The [harness](crate::testing::Harness) collects the lines instead.
#[macro_export]
macro_rules! say {
    ($($argument:tt)*) => { $crate::__private::say(::core::format_args!($($argument)*)) };
}
