//! Counts the calls of each HIP function, and lists the most frequent at the end.

#![forbid(unsafe_code)]

use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use roctap_plugin_api::operations::{COUNT, HIP_RUNTIME, OPERATIONS};
use roctap_plugin_api::{Call, Plugin, Result, Setup, export_plugin, say};

struct CallCounter {
    counts: [AtomicU64; COUNT],
    top: usize,
}

impl Plugin for CallCounter {
    fn new(setup: &mut Setup) -> Result<Self> {
        setup.domain(HIP_RUNTIME);
        let top = setup.setting("top", 10i64).try_into().or(Err("`top` must be 0 or more"))?;
        Ok(Self { counts: [const { AtomicU64::new(0) }; COUNT], top })
    }

    fn enter(&self, call: &Call) {
        self.counts[call.index()].fetch_add(1, Relaxed);
    }

    fn finish(&mut self) {
        let counts = self.counts.iter().map(|count| count.load(Relaxed));
        let mut rows: Vec<_> = counts.zip(&OPERATIONS).filter(|(count, _)| *count > 0).collect();
        rows.sort_by_key(|&(count, operation)| (Reverse(count), operation.name));
        for (count, operation) in rows.into_iter().take(self.top) {
            say!("{count:>8} {}", operation.name.to_string_lossy());
        }
    }
}

export_plugin!("call-counter", CallCounter);

#[cfg(test)]
mod tests {
    use roctap_plugin_api::calls::{hipDeviceSynchronize, hipFree, hipMalloc, hsa_init};
    use roctap_plugin_api::testing::{Harness, Settings};

    use super::*;

    #[test]
    fn the_most_frequent_hip_calls_come_first() -> Result<()> {
        let harness = Harness::<CallCounter>::with(Settings::new().set("top", 2))?;
        for _ in 0..3 {
            harness.call(hipMalloc::default(), 0);
            harness.call(hsa_init {}, 0);
        }
        harness.call(hipFree::default(), 0);
        harness.call(hipDeviceSynchronize {}, 0);
        assert_eq!(harness.finish(), ["       3 hipMalloc", "       1 hipDeviceSynchronize"]);
        Ok(())
    }
}
