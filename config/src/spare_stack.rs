//! Runs a parser on a stack of its own.
//!
//! The thread that first needs the settings may be one of the program's, with 16 KiB in all. Even
//! within the limits on nesting, the parsers of TOML and of patterns can use that much. A thread
//! cannot be started for them, since the caller may hold the dynamic loader's lock.

/// Several times what an unoptimized parser needs, and below the size that `malloc` maps: freeing
/// a mapped block would change its thresholds for the program.
const BYTES: usize = 120 << 10;

pub fn run<R>(body: impl FnOnce() -> R) -> R {
    let mut stack = Box::new_uninit_slice(BYTES / size_of::<u128>());
    // SAFETY: the limits on nesting keep the parsers within it.
    unsafe { roctap_support::stack::run_on(&mut stack, body) }
}

#[cfg(test)]
mod tests {
    use std::panic;

    use super::*;

    #[test]
    fn a_result_and_a_panic_both_come_back() {
        assert_eq!(run(|| run(|| vec![1, 2])), [1, 2]);
        let silent = || run(|| panic::resume_unwind(Box::new(7)));
        assert_eq!(panic::catch_unwind::<_, ()>(silent).unwrap_err().downcast_ref(), Some(&7));
    }
}
