//! The settings that the tracer follows, as the host gives them.

use std::env;
use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use roctap_config::PROFILE_VARIABLE;
use roctap_config::filter::Filter;
use roctap_config::schema::{
    self, DOMAIN_NAMES, DOMAINS, EXCLUDE, INCLUDE, OUTPUT, QUIET, START_PAUSED,
};
use roctap_plugin_api::abi::*;
use roctap_recording::{OUTPUT_VARIABLE, QUIET_VARIABLE};
use roctap_support::say;

use crate::host::{GetSetting, Host, bytes_of};

// From `roctap_setting_type_t`.
const SWITCH: u32 = 1;
const LIST: u32 = 7;
const PATH: u32 = 8;

/// The keys that choose what is recorded.
const CHOICES: [&str; 4] = [DOMAINS.name, INCLUDE.name, EXCLUDE.name, START_PAUSED.name];

pub struct Settings {
    pub output: Option<PathBuf>,
    pub is_quiet: bool,
    pub filter: Filter,
    pub starts_paused: bool,
}

impl Settings {
    pub fn read(host: &Host) -> Result<Self, String> {
        let Some(get) = host.get_setting else { return Self::without_the_extension() };
        let is_on = |key| word(get, key, SWITCH) == Some(1);
        let list = |key| {
            let items = word(get, key, LIST).map(|address| address as *const *const c_char);
            // SAFETY: a list is an array of C strings that ends with null, and is never freed.
            let item = |at| unsafe { Some(CStr::from_ptr((*items?.add(at)).as_ref()?)) };
            (0..).map_while(item).map(|text| text.to_string_lossy().into()).collect::<Vec<_>>()
        };
        // SAFETY: a path is a C string that is never freed.
        let path = |address| OsStr::from_bytes(unsafe { bytes_of(address as _) }).into();
        Ok(Self {
            output: word(get, OUTPUT.name, PATH).map(path),
            is_quiet: is_on(QUIET.name),
            filter: Filter::new(&list(DOMAINS.name), &list(INCLUDE.name), &list(EXCLUDE.name))?,
            starts_paused: is_on(START_PAUSED.name),
        })
    }

    /// Whether an empty trace may be the settings' doing.
    pub fn leaves_events_out(&self) -> bool {
        self.starts_paused || !self.filter.keeps_everything()
    }

    /// Under AMD's host, only the two variables that need no parsing are followed.
    fn without_the_extension() -> Result<Self, String> {
        let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
        let mut others = CHOICES.map(schema::variable).into_iter().chain([PROFILE_VARIABLE.into()]);
        if let Some(name) = others.find(|name| variable(name).is_some()) {
            say!("api-trace ignores {name}, as only roctap's librocprofiler-sdk reads settings");
        }
        Ok(Self {
            output: variable(OUTPUT_VARIABLE).map(PathBuf::from),
            is_quiet: variable(QUIET_VARIABLE).is_some_and(|value| value != "0"),
            filter: Filter::new(&DOMAIN_NAMES.map(String::from), &[], &[])?,
            starts_paused: false,
        })
    }
}

/// The value's union, each of whose members is one word.
fn word(get: GetSetting, key: &str, kind: u32) -> Option<u64> {
    let (key, mut value) = (CString::new(key).ok()?, 0);
    // SAFETY: the key is a C string, and the value is valid for writing.
    (unsafe { get(key.as_ptr(), kind, &mut value) } == ROCPROFILER_STATUS_SUCCESS).then_some(value)
}
