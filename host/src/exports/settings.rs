//! Settings, for plugins. `roctap/settings.h` declares these functions.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsString, c_char, c_int};
use std::os::unix::ffi::OsStringExt;

use roctap_config::template::Process;
use roctap_config::{Kind, Origin, Value};
use roctap_plugin_api::abi::*;

use super::{INVALID_ARGUMENT, Out, status_of};
use crate::Result;
use crate::settings::{for_plugin, say_problems};
use crate::sync::Shared;

/// In the order of `roctap_setting_type_t`, which starts at 1.
const KINDS: [Kind; 8] = {
    use Kind::*;
    [Switch, Integer, Number, Duration, Size, Text, List, Path]
};

/// `value` is the union, each of whose members is one word.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctap_get_setting(
    key: *const c_char,
    kind: u32,
    value: *mut u64,
) -> rocprofiler_status_t {
    status_of(|| {
        // SAFETY: the module's contract.
        let (key, value) = unsafe { (text(key)?, Out::required(value)?) };
        let &kind = KINDS.get(kind.wrapping_sub(1) as usize).ok_or(INVALID_ARGUMENT)?;
        let program = (kind == Kind::Path).then(|| std::env::current_exe().ok()).flatten();
        let found = for_plugin().get(&key, kind, &Process::of(&program.unwrap_or_default()));
        let found =
            found.map_err(|problem| say_problems(&[problem])).map_err(|()| INVALID_ARGUMENT)?;
        value.set(match found.ok_or(ROCPROFILER_STATUS_ERROR_NOT_AVAILABLE)? {
            Value::Switch(switch) => switch.into(),
            Value::Integer(integer) => integer as u64,
            Value::Number(number) => number.to_bits(),
            Value::Nanoseconds(count) | Value::Bytes(count) => count,
            Value::Text(text) => keep(vec![text])[0] as u64,
            Value::List(items) => keep(items).as_ptr() as u64,
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctap_setting_is_given(key: *const c_char) -> c_int {
    let is_given = || {
        // SAFETY: the module's contract.
        let key = unsafe { text(key) }.ok()?.replace('-', "_");
        Some(for_plugin().raw(&key)?.1 != Origin::Default)
    };
    (roctap_support::guard(is_given).flatten() == Some(true)).into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctap_check_settings(
    table: *const c_char,
    names: *const *const c_char,
) -> rocprofiler_status_t {
    status_of(|| {
        if names.is_null() {
            return Err(INVALID_ARGUMENT);
        }
        // SAFETY: the module's contract, by which the array ends with null.
        let (table, names): (_, Vec<_>) =
            unsafe { (text(table)?, (0..).map_while(|at| text(*names.add(at)).ok()).collect()) };
        let names: Vec<_> = names.iter().map(|name| &**name).collect();
        let problems = for_plugin().check_table(&table, &names);
        say_problems(&problems);
        if problems.is_empty() { Ok(()) } else { Err(INVALID_ARGUMENT) }
    })
}

/// # Safety
/// `pointer` is null or a C string that outlives the result.
unsafe fn text<'a>(pointer: *const c_char) -> Result<Cow<'a, str>> {
    // SAFETY: the caller vouches for it.
    let string = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) });
    string.map(CStr::to_string_lossy).ok_or(INVALID_ARGUMENT)
}

/// The addresses of lasting copies of `texts`, and then null. Asking again costs no more memory.
fn keep(texts: Vec<OsString>) -> &'static [usize] {
    static KEPT: Shared<BTreeMap<Vec<OsString>, &[usize]>> = Shared::new(BTreeMap::new());
    let copy = |text: &OsString| {
        CString::new(text.clone().into_vec()).unwrap_or_default().into_raw() as usize
    };
    KEPT.with(|kept| {
        *kept.entry(texts).or_insert_with_key(|texts| {
            texts.iter().map(copy).chain([0]).collect::<Vec<_>>().leak()
        })
    })
}
