//! The settings that every recording plugin follows, as the host gives them.

use std::env;
use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub use roctap_config::filter::Filter;
use roctap_config::schema::{
    self, DOMAIN_NAMES, DOMAINS, EXCLUDE, FLIGHT_MEGABYTES, INCLUDE, Key, OUTPUT, QUIET,
    START_PAUSED, WINDOW_DELAY, WINDOW_DURATION, WINDOW_RANGE,
};
use roctap_config::{Kind, PROFILE_VARIABLE, Raw, Value};
use roctap_plugin_api::abi::*;
use roctap_recording::{OUTPUT_VARIABLE, QUIET_VARIABLE};
use roctap_support::say;

use crate::host::{Host, bytes_of, has_plugin};

/// The keys that choose what is recorded.
const CHOICES: [&str; 8] = [
    DOMAINS.name,
    INCLUDE.name,
    EXCLUDE.name,
    START_PAUSED.name,
    WINDOW_DELAY.name,
    WINDOW_DURATION.name,
    WINDOW_RANGE.name,
    FLIGHT_MEGABYTES.name,
];

/// The values of the top-level keys.
#[allow(missing_docs)]
pub struct Settings {
    pub output: Option<PathBuf>,
    pub is_quiet: bool,
    pub filter: Filter,
    pub starts_paused: bool,
    /// How much a flight recorder keeps, or zero.
    pub kept_bytes: u64,
}

impl Settings {
    /// Asks the host, for the plugin of that name.
    pub fn read(host: &Host, plugin: &str) -> Result<Self, String> {
        /// Each records whenever those before it do, so the last that is loaded speaks for all.
        const SPEAKERS: [&CStr; 4] = [c"api-trace", c"tracer", c"critical-trace", c"sampler"];
        let mut later = SPEAKERS.iter().skip_while(|it| it.to_bytes() != plugin.as_bytes()).skip(1);
        let mut settings = match host.get_setting {
            Some(_) => Self::through_the_extension(host)?,
            None => Self::without_the_extension(plugin)?,
        };
        settings.is_quiet |= later.any(|name| has_plugin(name));
        Ok(settings)
    }

    fn through_the_extension(host: &Host) -> Result<Self, String> {
        let is_on = |key| value(host, key) == Some(Value::Switch(true));
        let list = |key| value(host, key).map(|list| list.texts()).unwrap_or_default();
        Ok(Self {
            output: match value(host, &OUTPUT) {
                Some(Value::Text(path)) => Some(path.into()),
                _ => None,
            },
            is_quiet: is_on(&QUIET),
            filter: Filter::new(&list(&DOMAINS), &list(&INCLUDE), &list(&EXCLUDE))?,
            starts_paused: is_on(&START_PAUSED),
            kept_bytes: match value(host, &FLIGHT_MEGABYTES) {
                Some(Value::Integer(megabytes)) => (megabytes as u64) << 20,
                _ => 0,
            },
        })
    }

    /// Whether an empty trace may be the settings' doing.
    pub fn leaves_events_out(&self) -> bool {
        self.starts_paused || !self.filter.keeps_everything()
    }

    /// Under AMD's host, only the two variables that need no parsing are followed.
    fn without_the_extension(plugin: &str) -> Result<Self, String> {
        let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
        let mut others = CHOICES.map(schema::variable).into_iter().chain([PROFILE_VARIABLE.into()]);
        if let Some(name) = others.find(|name| variable(name).is_some()) {
            say!("{plugin} ignores {name}, as only roctap's librocprofiler-sdk reads settings");
        }
        Ok(Self {
            output: variable(OUTPUT_VARIABLE).map(PathBuf::from),
            is_quiet: variable(QUIET_VARIABLE).is_some_and(|value| value != "0"),
            filter: Filter::new(&DOMAIN_NAMES.map(String::from), &[], &[])?,
            starts_paused: false,
            kept_bytes: 0,
        })
    }
}

/// The value that a profile, a variable or an option gave a key. A default is not one.
pub fn given(host: &Host, key: &Key) -> Option<Value> {
    let name = CString::new(key.name).ok()?;
    // SAFETY: the key is a C string.
    (unsafe { host.setting_is_given?(name.as_ptr()) } == 1).then(|| value(host, key))?
}

/// A key's value or, as always under AMD's host, its default.
pub fn value_or_default(host: &Host, key: &Key) -> Option<Value> {
    value(host, key).or_else(|| Raw::One(key.default?.into()).read(key.name, key.kind).ok())
}

fn value(host: &Host, key: &Key) -> Option<Value> {
    // `roctap_setting_type_t` has the kinds in the same order, from 1. Each member of the value's
    // union is one word.
    let (name, kind, mut word) = (CString::new(key.name).ok()?, key.kind as u32 + 1, 0);
    // SAFETY: the key is a C string, and the value is valid for writing.
    if unsafe { host.get_setting?(name.as_ptr(), kind, &mut word) } != ROCPROFILER_STATUS_SUCCESS {
        return None;
    }
    // SAFETY: the host's texts are C strings that are never freed.
    let text = |text: *const c_char| OsStr::from_bytes(unsafe { bytes_of(text) }).to_owned();
    // SAFETY: a list is an array of them that ends with null.
    let item = |at| Some(unsafe { *(word as *const *const c_char).add(at) });
    Some(match key.kind {
        Kind::Switch => Value::Switch(word == 1),
        Kind::Integer => Value::Integer(word as i64),
        Kind::Number => Value::Number(f64::from_bits(word)),
        Kind::Duration => Value::Nanoseconds(word),
        Kind::Size => Value::Bytes(word),
        Kind::Text | Kind::Path => Value::Text(text(word as _)),
        Kind::List => {
            let items = (0..).map_while(|at| item(at).filter(|item| !item.is_null()));
            Value::List(items.map(text).collect())
        }
    })
}
