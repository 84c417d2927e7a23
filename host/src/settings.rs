//! The settings in force in this process, which are loaded at their first use and never change.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{self, Path};
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use roctap_config::schema::{LATE_TOOLS, LOG, PROFILES};
use roctap_config::{Environment, PROFILE_VARIABLE, Problem, TOOL_LIBRARIES, list_entries, plugin};
use roctap_support::{link_map, say};

use crate::sync::Shared;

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

/// Says what is wrong with a plugin's settings, unless that has been said.
pub fn say_once(problem: &Problem) {
    static SAID: Shared<BTreeSet<String>> = Shared::new(BTreeSet::new());
    if SAID.with(|said| said.insert(problem.to_string())) {
        say!("{problem}");
    }
}

/// One line, however much is wrong: a job may have thousands of processes.
fn complain(all: &roctap_config::Settings) {
    let names = all.check_names(false);
    let mut problems = all.problems.iter().chain(&names).filter(|problem| !problem.is_doubt);
    let Some(first) = problems.next() else { return };
    match problems.count() {
        0 => say!("{first} (this is ignored)"),
        more => say!("{first} (this is ignored, with {more} more that `roctap config` lists)"),
    }
}

/// Makes a relative `ROCTAP_CONFIG` absolute, for children that change directory.
///
/// The entry is replaced in place. `setenv` may move the whole array under another thread, and a
/// shell that defines its own would ignore the change.
fn anchor_profile() -> Option<()> {
    unsafe extern "C" {
        static mut environ: *const AtomicPtr<libc::c_char>;
    }
    let name = std::env::var_os(PROFILE_VARIABLE)?;
    let is_file = Path::new(&name).is_relative() && Path::new(&name).is_file();
    if !is_file || PROFILES.iter().any(|&(shipped, _)| name == shipped) {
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
