//! The host's functions, as safe calls.
//!
//! They are looked up, not linked, so that the plugin runs under whichever host loaded it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::{ptr, slice};

use roctap_plugin_api::abi::*;
use roctap_plugin_api::dependencies::{
    roctap_dependency_listener_t, roctap_listen_to_dependencies,
};
use roctap_plugin_api::mpi::ROCTAP_CALLBACK_TRACING_MPI_API;
use roctap_plugin_api::program::{roctap_listen_to_program, roctap_program_listener_t};
use roctap_support::link_map::{self, Object};

/// A callback of the tracing service.
pub type Callback = unsafe extern "C" fn(
    rocprofiler_callback_tracing_record_t,
    *mut rocprofiler_user_data_t,
    *mut c_void,
);

/// `roctap_get_setting`, with the value's union as one word.
type GetSetting = unsafe extern "C" fn(*const c_char, u32, *mut u64) -> rocprofiler_status_t;

/// The host that loaded this plugin.
pub struct Host {
    create_context: functions::rocprofiler_create_context,
    start_context: functions::rocprofiler_start_context,
    stop_context: functions::rocprofiler_stop_context,
    configure_callback: functions::rocprofiler_configure_callback_tracing_service,
    operation_name: functions::rocprofiler_query_callback_tracing_kind_operation_name,
    query_agents: functions::rocprofiler_query_available_agents,
    push_external_id: Option<functions::rocprofiler_push_external_correlation_id>,
    pop_external_id: Option<functions::rocprofiler_pop_external_correlation_id>,
    /// AMD's host lacks this, so a process that ends through `_exit` is left incomplete there.
    at_immediate_exit: Option<extern "C" fn(extern "C" fn()) -> rocprofiler_status_t>,
    /// AMD's host lacks the rest too.
    pub(crate) at_exec: Option<extern "C" fn(extern "C" fn(c_int)) -> rocprofiler_status_t>,
    pub(crate) at_ending:
        Option<extern "C" fn(extern "C" fn(c_int, c_int)) -> rocprofiler_status_t>,
    pub(crate) get_setting: Option<GetSetting>,
    pub(crate) setting_is_given: Option<unsafe extern "C" fn(*const c_char) -> c_int>,
    listen_to_program: Option<roctap_listen_to_program>,
    listen_to_dependencies: Option<roctap_listen_to_dependencies>,
}

const OTHER_HOST: &str = "only roctap's librocprofiler-sdk reports them";

static HOST: OnceLock<Host> = OnceLock::new();

/// `None` only before the plugin has been initialized.
pub fn get() -> Option<&'static Host> {
    HOST.get()
}

/// Finds the host that has a function at `address`. A process may hold more than one.
pub(crate) fn connect(address: usize) -> Result<&'static Host, String> {
    // SAFETY: the ABI gives each of a host's symbols the type of its field.
    let found = link_map::in_object_at(address, |object| unsafe { Host::find_in(object) });
    let host = found
        .ok_or("its host lacks functions of rocprofiler-sdk 1.0; use roctap's or a newer one")?;
    Ok(HOST.get_or_init(|| host))
}

/// Whether the plugin of that name is loaded. All are by the time that any is initialized.
pub fn has_plugin(name: &CStr) -> bool {
    link_map::find_map(|object| (object.plugin_name()? == name).then_some(())).is_some()
}

fn check(what: &str, status: rocprofiler_status_t) -> Result<(), String> {
    let name = STATUS_NAMES.get(status as usize).unwrap_or(&c"an unknown status");
    if status == ROCPROFILER_STATUS_SUCCESS {
        Ok(())
    } else {
        Err(format!("{what} gave {}", name.to_string_lossy()))
    }
}

impl Host {
    /// # Safety
    /// `object` is a host.
    unsafe fn find_in(object: &Object) -> Option<Self> {
        // SAFETY: each field has the type of the function that it is filled with.
        unsafe {
            Some(Self {
                create_context: object.function(c"rocprofiler_create_context")?,
                start_context: object.function(c"rocprofiler_start_context")?,
                stop_context: object.function(c"rocprofiler_stop_context")?,
                configure_callback: object
                    .function(c"rocprofiler_configure_callback_tracing_service")?,
                operation_name: object
                    .function(c"rocprofiler_query_callback_tracing_kind_operation_name")?,
                query_agents: object.function(c"rocprofiler_query_available_agents")?,
                push_external_id: object.function(c"rocprofiler_push_external_correlation_id"),
                pop_external_id: object.function(c"rocprofiler_pop_external_correlation_id"),
                at_immediate_exit: object.function(c"roctap_at_immediate_exit"),
                at_exec: object.function(c"roctap_at_exec"),
                at_ending: object.function(c"roctap_at_ending"),
                get_setting: object.function(c"roctap_get_setting"),
                setting_is_given: object.function(c"roctap_setting_is_given"),
                listen_to_program: object.function(c"roctap_listen_to_program"),
                listen_to_dependencies: object.function(c"roctap_listen_to_dependencies"),
            })
        }
    }

    /// Asks to hear the program's functions and regions.
    pub fn listen_to_program(&self, listener: &roctap_program_listener_t) -> Result<(), String> {
        let listen = self.listen_to_program.ok_or(OTHER_HOST)?;
        // SAFETY: the host copies the listener.
        check("listening", unsafe { listen(listener) })
    }

    /// Asks to hear the program's waits and the queues' packets.
    pub fn listen_to_dependencies(
        &self,
        listener: &roctap_dependency_listener_t,
    ) -> Result<(), String> {
        let listen = self.listen_to_dependencies.ok_or(OTHER_HOST)?;
        // SAFETY: the host copies the listener.
        check("listening", unsafe { listen(listener) })
    }

    /// Whether it has the kinds of `roctap/mpi.h`. AMD's is not asked about a kind that it lacks.
    pub(crate) fn has_mpi(&self) -> bool {
        self.get_setting.is_some()
            && self.operation_name(ROCTAP_CALLBACK_TRACING_MPI_API, 0).is_some()
    }

    /// Has `callback` run at `_exit`, if the host can.
    pub fn at_immediate_exit(&self, callback: extern "C" fn()) {
        self.at_immediate_exit.map(|register| register(callback));
    }

    /// A context that is not started.
    pub fn create_context(&self) -> Result<rocprofiler_context_id_t, String> {
        let mut context = Default::default();
        // SAFETY: the pointer is valid for writing.
        check("creating a context", unsafe { (self.create_context)(&mut context) })
            .map(|()| context)
    }

    /// Has its subscriptions take effect.
    pub fn start_context(&self, context: rocprofiler_context_id_t) -> Result<(), String> {
        // SAFETY: takes no pointer.
        check("starting the context", unsafe { (self.start_context)(context) })
    }

    pub(crate) fn stop_context(&self, context: rocprofiler_context_id_t) -> Result<(), String> {
        // SAFETY: takes no pointer.
        check("stopping the context", unsafe { (self.stop_context)(context) })
    }

    /// Subscribes to these operations of a kind, or to all if none is listed. The callback gets
    /// `data` as its last argument.
    pub fn subscribe(
        &self,
        context: rocprofiler_context_id_t,
        kind: u32,
        operations: &[i32],
        callback: Callback,
        data: usize,
    ) -> Result<(), String> {
        let (first, count) =
            (operations.first().map_or(ptr::null(), |_| operations.as_ptr()), operations.len());
        // SAFETY: there are that many operations, and the host does not follow the data.
        let status = unsafe {
            (self.configure_callback)(context, kind, first, count, Some(callback), data as _)
        };
        check("subscribing", status)
    }

    /// Tags the thread's events in that context until the pop, if this gives `true`.
    pub(crate) fn push_external_id(
        &self,
        context: rocprofiler_context_id_t,
        thread: u64,
        value: u64,
    ) -> bool {
        let id = rocprofiler_user_data_t { value };
        // SAFETY: takes no pointer.
        let status = self.push_external_id.map(|push| unsafe { push(context, thread, id) });
        status == Some(ROCPROFILER_STATUS_SUCCESS)
    }

    pub(crate) fn pop_external_id(&self, context: rocprofiler_context_id_t, thread: u64) {
        // SAFETY: the place for the id is valid for writing.
        self.pop_external_id.map(|pop| unsafe { pop(context, thread, &mut Default::default()) });
    }

    /// `None` past the last of its kind.
    pub fn operation_name(&self, kind: u32, operation: i32) -> Option<&'static CStr> {
        let mut name = ptr::null();
        // SAFETY: on success the name is a string that the host never frees.
        unsafe {
            let status = (self.operation_name)(kind, operation, &mut name, ptr::null_mut());
            (status == ROCPROFILER_STATUS_SUCCESS && !name.is_null()).then(|| CStr::from_ptr(name))
        }
    }

    pub(crate) fn for_each_agent(&self, mut visit: impl FnMut(&rocprofiler_agent_v0_t)) {
        type Agent = rocprofiler_agent_v0_t;
        unsafe extern "C" fn collect(
            _: u32,
            agents: *mut *const c_void,
            count: usize,
            all: *mut c_void,
        ) -> u32 {
            if count > 0 {
                // SAFETY: the host passes that many agents, and `all` is the vector below.
                unsafe {
                    (*all.cast::<Vec<*const c_void>>()).extend(slice::from_raw_parts(agents, count))
                };
            }
            ROCPROFILER_STATUS_SUCCESS
        }
        let mut agents: Vec<*const c_void> = Vec::new();
        // SAFETY: the callback matches its data, and a host never frees its agents.
        unsafe {
            (self.query_agents)(
                ROCPROFILER_AGENT_INFO_VERSION_0,
                Some(collect),
                size_of::<Agent>(),
                (&raw mut agents).cast(),
            );
            agents.into_iter().for_each(|agent| visit(&*agent.cast::<Agent>()));
        }
    }
}

/// The bytes of a string from the host or the program.
///
/// # Safety
/// `text` is null or NUL-terminated, and outlives the result.
pub unsafe fn bytes_of<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller vouches for it.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}
