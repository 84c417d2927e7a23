//! Lists the memory that `hipMalloc` gave and that was never freed.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Mutex;

use roctap_plugin_api::calls::{hipFree, hipFreeAsync, hipMalloc};
use roctap_plugin_api::{Address, Call, Plugin, Result, Setup, export_plugin, say};

struct LeakFinder {
    /// The size of each block that is in use.
    blocks: Mutex<BTreeMap<Address, u64>>,
}

/// The block that a call frees, if it is such a call.
fn freed_by(call: &Call) -> Option<Address> {
    let at_once = call.args().map(|hipFree { ptr }| ptr);
    at_once.or(call.args().map(|hipFreeAsync { dev_ptr, .. }| dev_ptr))
}

impl Plugin for LeakFinder {
    fn new(setup: &mut Setup) -> Result<Self> {
        setup.operation::<hipMalloc>().operation::<hipFree>().operation::<hipFreeAsync>();
        Ok(Self { blocks: Mutex::default() })
    }

    /// A block is forgotten now: by the exit, another thread may have been given its address.
    fn enter(&self, call: &Call) {
        if let Some(address) = freed_by(call) {
            call.user_data().set(self.blocks.lock().unwrap().remove(&address).unwrap_or(0));
        }
    }

    fn exit(&self, call: &Call) {
        let (address, size) = match (call.args(), call.status()) {
            (Some(hipMalloc { ptr, size }), Some(0)) => (ptr.read(), size),
            // A free that failed has left its block in use.
            (None, Some(1..)) => (freed_by(call), call.user_data().get()),
            _ => return,
        };
        if let Some(address) = address.filter(|_| size > 0) {
            self.blocks.lock().unwrap().insert(address, size);
        }
    }

    fn finish(&mut self) {
        let mut leaks = Vec::from_iter(self.blocks.get_mut().unwrap().iter());
        leaks.sort_by_key(|&(_, size)| std::cmp::Reverse(size));
        for (address, size) in leaks {
            say!("{size} bytes at {address} were never freed");
        }
    }
}

export_plugin!("leak-finder", LeakFinder);

#[cfg(test)]
mod tests {
    use roctap_plugin_api::Ptr;
    use roctap_plugin_api::testing::Harness;

    use super::*;

    fn allocate(harness: &Harness<LeakFinder>, address: usize, size: u64, status: u32) {
        harness.call(hipMalloc { ptr: Ptr::from(&Address(address)), size }, status);
    }

    #[test]
    fn failed_calls_change_nothing() -> Result<()> {
        let harness = Harness::new()?;
        allocate(&harness, 0x1000, 10, 0);
        allocate(&harness, 0x2000, 20, 2);
        allocate(&harness, 0x3000, 30, 0);
        harness.call(hipFree { ptr: Address(0x1000) }, 1);
        harness.call(hipFree { ptr: Address(0x4000) }, 1);
        harness.call(hipFreeAsync { dev_ptr: Address(0x3000), ..Default::default() }, 0);
        assert_eq!(harness.finish(), ["10 bytes at 0x1000 were never freed"]);
        Ok(())
    }

    #[test]
    fn an_address_can_be_given_out_again_before_its_free_returns() -> Result<()> {
        let harness = Harness::new()?;
        allocate(&harness, 0x1000, 10, 0);
        let free = harness.enter(hipFree { ptr: Address(0x1000) });
        allocate(&harness, 0x1000, 20, 0);
        free.exit(0);
        assert_eq!(harness.finish(), ["20 bytes at 0x1000 were never freed"]);
        Ok(())
    }
}
