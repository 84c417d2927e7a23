//! The settings in force in this process, which are loaded at their first use and never change.

mod complaints;

use std::ffi::{CStr, CString, OsString, c_char, c_int};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{self, Path};
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use roctap_config::schema::{LATE_TOOLS, LOG, shipped_profile};
use roctap_config::{Environment, PROFILE_VARIABLE, TOOL_LIBRARIES, list_entries, plugin};
use roctap_support::link_map;

pub use self::complaints::say_problems;
use self::complaints::{complain, doubts};

pub struct Settings {
    pub log: bool,
    pub late_tools: bool,
    pub all: roctap_config::Settings,
}

/// Threads may race to load them. A lock would be held while a file is read, and the child of a
/// `fork` could inherit it held.
pub fn settings() -> &'static Settings {
    static SETTINGS: AtomicPtr<Settings> = AtomicPtr::new(ptr::null_mut());
    #[cold]
    fn load() {
        let all = roctap_config::Settings::for_process(Environment::current());
        let (log, late_tools) = (all.is_on(&LOG), all.is_on(&LATE_TOOLS));
        let new = Box::into_raw(Box::new(Settings { log, late_tools, all }));
        if SETTINGS.compare_exchange(ptr::null_mut(), new, AcqRel, Acquire).is_ok() {
            complain(&settings().all);
            settings().all.has_own_profile().then(anchor_profile);
        } else {
            // SAFETY: it is the box above, which nothing else has seen.
            drop(unsafe { Box::from_raw(new) });
        }
    }
    loop {
        // SAFETY: the pointer is null or leaked.
        match unsafe { SETTINGS.load(Acquire).as_ref() } {
            Some(settings) => return settings,
            None => load(),
        }
    }
}

/// The libraries that this process's own profile names, in order.
pub fn plugins() -> Vec<OsString> {
    let all = &settings().all;
    if !all.asks_for_plugins() {
        return Vec::new();
    }
    let listed = std::env::var_os(TOOL_LIBRARIES).unwrap_or_default();
    let host = link_map::in_object_at(plugins as *const () as usize, |host| {
        Some(OsString::from_vec(host.path.to_bytes().into()))
    });
    let library = |item: OsString| match plugin::bundled_file(&item) {
        // A second copy would record everything twice.
        Some(file) if list_entries(&listed).any(|entry| Path::new(entry).ends_with(&file)) => None,
        Some(file) => Some(Path::new(host.as_ref()?).with_file_name(file).into()),
        None => Some(item),
    };
    all.plugins().into_iter().filter_map(library).collect()
}

/// Has rocprofiler-register hand over the runtimes' tables. It looks for tools only in
/// `ROCP_TOOL_LIBRARIES` and the global scope, and a profile's plugins are in neither.
pub fn wake_register() {
    type Setenv = unsafe extern "C" fn(*const c_char, *const c_char, c_int) -> c_int;
    // glibc's own: before `main`, the one that bash defines would hide every other variable.
    let in_glibc = libc::gnu_get_libc_version as *const () as usize;
    if settings().all.asks_for_plugins()
        && let Some(setenv) = link_map::in_object_at(in_glibc, |glibc| glibc.symbol(c"setenv"))
    {
        // SAFETY: the function has this type, and both strings are NUL-terminated.
        unsafe {
            let setenv = std::mem::transmute::<usize, Setenv>(setenv);
            setenv(c"ROCPROFILER_REGISTER_FORCE_LOAD".as_ptr(), c"1".as_ptr(), 0);
        }
    }
}

/// The settings, for a plugin. The first to ask has the doubts said that no command has: by then
/// the plugins are loaded, and so their real names are known.
pub fn for_plugin() -> &'static roctap_config::Settings {
    static IS_REVIEWED: AtomicBool = AtomicBool::new(false);
    let all = &settings().all;
    if !IS_REVIEWED.swap(true, Relaxed) {
        say_problems(&doubts(all));
    }
    all
}

/// Makes a relative `ROCTAP_CONFIG` absolute, for children that change directory.
///
/// The entry is replaced in place. `setenv` may move the whole array under another thread, and a
/// shell that defines its own would ignore the change.
fn anchor_profile() -> Option<()> {
    unsafe extern "C" {
        static mut environ: *const AtomicPtr<c_char>;
    }
    let name = std::env::var_os(PROFILE_VARIABLE)?;
    let is_file = Path::new(&name).is_relative() && Path::new(&name).is_file();
    if !is_file || shipped_profile(&name).is_some() {
        return None;
    }
    let entry = |value: &[u8]| CString::new([PROFILE_VARIABLE.as_bytes(), b"=", value].concat());
    let old = entry(name.as_bytes()).ok()?;
    let new = entry(path::absolute(&name).ok()?.as_os_str().as_bytes()).ok()?;
    // SAFETY: the environment is null or a writable array of C strings that ends with null.
    unsafe {
        let mut slot = environ;
        while CStr::from_ptr(slot.as_ref()?.load(Acquire).as_ref()?) != old.as_c_str() {
            slot = slot.add(1);
        }
        (*slot).store(new.into_raw(), Release);
    }
    Some(())
}
