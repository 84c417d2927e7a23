//! The host's functions, as safe calls.
//!
//! They are looked up, not linked, so that the plugin runs under whichever host loaded it.

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::time::Duration;

use super::events::Subscription;
use super::sys::Library;
use crate::Size;
use crate::abi::*;
use crate::setting::{Kind, Value};

/// `roctap_setting_value_t`.
#[repr(C)]
union RawValue {
    integer: i64,
    number: f64,
    unsigned: u64,
    text: *const c_char,
    list: *const *const c_char,
}

type GetSetting = unsafe extern "C" fn(*const c_char, Kind, &mut RawValue) -> u32;
type CheckSettings = unsafe extern "C" fn(*const c_char, *const *const c_char) -> u32;

pub struct Host {
    context: rocprofiler_context_id_t,
    start_context: functions::rocprofiler_start_context,
    stop_context: functions::rocprofiler_stop_context,
    configure_callback: functions::rocprofiler_configure_callback_tracing_service,
    /// AMD's host has no settings.
    get_setting: Option<GetSetting>,
    check_settings: Option<CheckSettings>,
}

fn check(what: &str, status: rocprofiler_status_t) -> Result<(), String> {
    let name = STATUS_NAMES.get(status as usize).unwrap_or(&c"an unknown status");
    match status {
        ROCPROFILER_STATUS_SUCCESS => Ok(()),
        _ => Err(format!("{what} gave {}", name.to_string_lossy())),
    }
}

impl Host {
    /// Makes a context in the host that has a function at `address`. A process may hold several.
    pub fn connect(address: usize) -> Result<Self, String> {
        let library = Library::at(address);
        let find = || {
            // SAFETY: the ABI gives each function the type that it is stored as.
            unsafe {
                let host = Self {
                    context: Default::default(),
                    start_context: library.function(c"rocprofiler_start_context")?,
                    stop_context: library.function(c"rocprofiler_stop_context")?,
                    configure_callback: library
                        .function(c"rocprofiler_configure_callback_tracing_service")?,
                    get_setting: library.function(c"roctap_get_setting"),
                    check_settings: library.function(c"roctap_check_settings"),
                };
                Some((host, library.function(c"rocprofiler_create_context")?))
            }
        };
        let (mut host, create_context): (Self, functions::rocprofiler_create_context) = find()
            .ok_or(
                "its host lacks functions of rocprofiler-sdk 1.0; use roctap's or a newer one",
            )?;
        // SAFETY: the pointer is valid for writing.
        check("creating a context", unsafe { create_context(&mut host.context) })?;
        Ok(host)
    }

    pub fn start(&self, subscriptions: &[Subscription]) -> Result<(), String> {
        for &Subscription { kind, ref operations, callback, data } in subscriptions {
            let (count, data) = (operations.len(), data.cast_mut());
            let list = if count == 0 { ptr::null() } else { operations.as_ptr() };
            // SAFETY: the list has that many ids, and a subscription's callback suits its data.
            let status = unsafe {
                (self.configure_callback)(self.context, kind, list, count, Some(callback), data)
            };
            let name = CALLBACK_TRACING_KIND_NAMES[kind as usize].to_string_lossy();
            check(&format!("subscribing to {name}"), status)?;
        }
        // SAFETY: takes no pointer.
        check("starting its context", unsafe { (self.start_context)(self.context) })
    }

    pub fn stop(&self) {
        // SAFETY: takes no pointer.
        unsafe { (self.stop_context)(self.context) };
    }

    pub fn setting(&self, table: &str, key: &str, kind: Kind) -> Option<Value> {
        let (key, mut raw) =
            (CString::new(format!("{table}.{key}")).ok()?, RawValue { integer: 0 });
        // SAFETY: on success the host has set the member for that kind. Its text is
        // NUL-terminated and never freed, and a list ends with a null pointer.
        unsafe {
            if self.get_setting?(key.as_ptr(), kind, &mut raw) != ROCPROFILER_STATUS_SUCCESS {
                return None;
            }
            let string = |text| CStr::from_ptr(text).to_string_lossy().into_owned();
            Some(match kind {
                Kind::Switch => Value::Switch(raw.integer != 0),
                Kind::Integer => Value::Integer(raw.integer),
                Kind::Number => Value::Number(raw.number),
                Kind::Duration => Value::Duration(Duration::from_nanos(raw.unsigned)),
                Kind::Size => Value::Size(Size(raw.unsigned)),
                Kind::Text => Value::Text(string(raw.text)),
                Kind::List => {
                    let items = (0..).map(|index| *raw.list.add(index));
                    Value::List(items.take_while(|item| !item.is_null()).map(string).collect())
                }
                Kind::Path => {
                    Value::Path(OsStr::from_bytes(CStr::from_ptr(raw.text).to_bytes()).into())
                }
            })
        }
    }

    /// Has the host report what is set in `table` but is not among `keys`.
    pub fn check_settings<'a>(&self, table: &str, keys: impl Iterator<Item = &'a str>) {
        let (Some(check), Ok(table)) = (self.check_settings, CString::new(table)) else { return };
        let keys: Vec<_> = keys.flat_map(CString::new).collect();
        let list: Vec<_> = keys.iter().map(|key| key.as_ptr()).chain([ptr::null()]).collect();
        // SAFETY: the strings are NUL-terminated, and the list ends with a null pointer.
        unsafe { check(table.as_ptr(), list.as_ptr()) };
    }
}
