//! What each HSA function does to a signal.

use std::mem::offset_of;

use roctap_plugin_api::args;
use roctap_plugin_api::operations::{OPERATIONS, index};

/// A number is the offset of an argument.
#[derive(Clone, Copy)]
pub enum Does {
    Create {
        signal_at: usize,
    },
    Store,
    CompareAndStore,
    /// The new value is this function of the old one and the second argument.
    Combine(fn(i64, i64) -> i64),
    Wait,
    WaitForAny,
    WaitForAll,
    WaitForGroup,
    /// After the count come the list of signals to wait for, and the signal to complete.
    Copy {
        count_at: usize,
        list_at: usize,
    },
}

pub fn of(operation: usize) -> Option<Does> {
    macro_rules! copy {
        ($name:ident) => {
            Does::Copy {
                count_at: offset_of!(args::$name, num_dep_signals),
                list_at: offset_of!(args::$name, dep_signals),
            }
        };
    }
    Some(match operation {
        index::hsa_signal_create => {
            Does::Create { signal_at: offset_of!(args::hsa_signal_create, signal) }
        }
        index::hsa_amd_signal_create => {
            Does::Create { signal_at: offset_of!(args::hsa_amd_signal_create, signal) }
        }
        index::hsa_amd_signal_wait_any => Does::WaitForAny,
        index::hsa_amd_signal_wait_all => Does::WaitForAll,
        index::hsa_amd_memory_async_copy => copy!(hsa_amd_memory_async_copy),
        index::hsa_amd_memory_async_copy_on_engine => copy!(hsa_amd_memory_async_copy_on_engine),
        index::hsa_amd_memory_async_copy_rect => copy!(hsa_amd_memory_async_copy_rect),
        _ => return by_name(OPERATIONS[operation].name.to_str().ok()?),
    })
}

/// These come in several memory orders, which end their names.
fn by_name(name: &str) -> Option<Does> {
    let (verb, rest) = name.strip_prefix("hsa_signal_")?.split_once('_')?;
    Some(match verb {
        "store" | "silent" | "exchange" => Does::Store,
        "cas" => Does::CompareAndStore,
        "add" => Does::Combine(i64::wrapping_add),
        "subtract" => Does::Combine(i64::wrapping_sub),
        "and" => Does::Combine(|old, operand| old & operand),
        "or" => Does::Combine(|old, operand| old | operand),
        "xor" => Does::Combine(|old, operand| old ^ operand),
        "wait" => Does::Wait,
        "group" if rest.starts_with("wait_any") => Does::WaitForGroup,
        _ => return None,
    })
}
