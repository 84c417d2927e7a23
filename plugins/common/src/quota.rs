//! Keeps a plugin to an eighth of the mappings that a process may have.
//!
//! Each thread that a plugin follows takes a few. The program needs two to make a thread, and would
//! fail to where it does not without roctap.

use std::fs::File;
use std::io::Read;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use roctap_support::say_once;

const SHARE: u32 = 8;
const USUAL_LIMIT: u32 = 65_530;

/// So many are taken without asking for the limit.
const FEW: u32 = 64;

static TAKEN: AtomicU32 = AtomicU32::new(0);

/// The mappings of one thread, until this is dropped.
pub struct Mappings(u32);

impl Mappings {
    /// `None` if the plugin has had its share, which the user is told once.
    pub fn take(count: u32) -> Option<Self> {
        let add = |taken| Some(taken + count).filter(|&all| all <= FEW || all <= limit() / SHARE);
        let outcome = TAKEN.fetch_update(Relaxed, Relaxed, add);
        if let Err(taken) = outcome {
            say_once!(
                "a plugin can follow only {} threads at once; raise vm.max_map_count",
                taken / count
            );
        }
        outcome.ok().map(|_| Self(count))
    }
}

impl Drop for Mappings {
    fn drop(&mut self) {
        TAKEN.fetch_sub(self.0, Relaxed);
    }
}

fn limit() -> u32 {
    static LIMIT: AtomicU32 = AtomicU32::new(0);
    let read = || {
        let mut text = [0; 32];
        let length = File::open("/proc/sys/vm/max_map_count").ok()?.read(&mut text).ok()?;
        str::from_utf8(&text[..length]).ok()?.trim().parse().ok()
    };
    if LIMIT.load(Relaxed) == 0 {
        LIMIT.store(read().unwrap_or(USUAL_LIMIT), Relaxed);
    }
    LIMIT.load(Relaxed)
}
