//! The tool's lifecycle, as the host drives it: configure, initialize and finalize.

use std::ffi::{CString, c_void};
use std::panic;
use std::ptr;
use std::sync::OnceLock;

use super::host::Host;
use super::{apart, events, instance, sys};
use crate::abi::*;
use crate::setup::Subscriptions;
use crate::{Plugin, Result, Setup};

static NAME: OnceLock<&str> = OnceLock::new();
static HOST: OnceLock<Host> = OnceLock::new();

/// The plugin's name, once a host has loaded it.
pub fn name() -> Option<&'static str> {
    NAME.get().copied()
}

/// Checks a plugin's name at compile time, and adds its NUL.
pub const fn c_name<const N: usize>(name: &str) -> [u8; N] {
    let (mut bytes, mut at) = ([0; N], 0);
    assert!(!name.is_empty(), "a plugin needs a name");
    while at < name.len() {
        bytes[at] = name.as_bytes()[at];
        assert!(
            matches!((at, bytes[at]), (_, b'a'..=b'z') | (1.., b'0'..=b'9' | b'-' | b'_')),
            "a plugin's name starts with a lower-case letter, then has those, digits, - and _"
        );
        at += 1;
    }
    bytes
}

/// The body of `rocprofiler_configure`. It declines any host but the first, which also makes `P`
/// the only type that the rest of this module is used with. It declines in a plugin's command too.
///
/// # Safety
/// `id` is null or valid for writing, and only a host gets the result.
pub unsafe fn configure<P: Plugin>(
    name: &'static str,
    id: *mut rocprofiler_client_id_t,
) -> *mut rocprofiler_tool_configure_result_t {
    if NAME.set(name).is_err() {
        return ptr::null_mut();
    }
    if apart::is_in_a_command() {
        apart::unblock_command();
        return ptr::null_mut();
    }
    if !id.is_null() {
        // SAFETY: the caller vouches for it.
        unsafe { (*id).name = CString::new(name).unwrap_or_default().into_raw() };
    }
    Box::leak(Box::new(rocprofiler_tool_configure_result_t {
        size: size_of::<rocprofiler_tool_configure_result_t>(),
        initialize: Some(initialize::<P>),
        finalize: Some(finalize::<P>),
        tool_data: ptr::null_mut(),
    }))
}

extern "C" fn initialize<P: Plugin>(in_host: rocprofiler_client_finalize_t, _: *mut c_void) -> i32 {
    let has_started = instance::guard(|| {
        take_over_panics(initialize::<P> as *const () as usize);
        sys::in_forked_child(instance::forget_parents);
        instance::start(|| {
            let host = Host::connect(in_host.map_or(0, |function| function as usize))?;
            let host = HOST.get_or_init(|| host);
            let (plugin, subscriptions) = create::<P>()?;
            host.start(&events::subscriptions::<P>(&subscriptions))?;
            Ok(plugin)
        })
    });
    if has_started == Some(true) { 0 } else { -1 }
}

extern "C" fn finalize<P: Plugin>(_: *mut c_void) {
    // SAFETY: this is the type that was configured.
    instance::guard(|| unsafe { instance::finish::<P>() });
}

/// Replaces Rust's own message, and also hears of panics on the threads that the plugin starts.
/// Where the plugin shares its standard library with the program, the hook is the program's.
fn take_over_panics(in_plugin: usize) {
    if sys::share_a_library(in_plugin, panic::set_hook as *const () as usize) {
        panic::set_hook(Box::new(|panic| instance::disable(panic.payload(), panic.location())));
    }
}

/// Runs the author's `new`, with the settings of the plugin's table.
pub(super) fn create<P: Plugin>() -> Result<(P, Subscriptions)> {
    let (host, name) = HOST.get().zip(name()).ok_or("it has no host")?;
    let table = name.replace('-', "_");
    let look_up = |key: &str, kind| host.setting(&table, key, kind);
    let mut setup = Setup::new(&look_up);
    // A plugin that failed may not have got as far as asking for all of its settings.
    let plugin = P::new(&mut setup)?;
    host.check_settings(&table, setup.keys.iter().map(|(key, _)| key.as_str()));
    Ok((plugin, setup.subscriptions))
}

/// Has the host send no more events.
pub(super) fn unsubscribe() {
    HOST.get().inspect(|host| host.stop());
}
