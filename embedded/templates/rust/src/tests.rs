use super::*;
use roctap_plugin_api::Ptr;
use roctap_plugin_api::testing::{Harness, Settings};

#[test]
fn only_large_allocations_are_reported() -> Result<()> {
    let harness = Harness::<Watcher>::with(Settings::new().set("at_least", Size(4096)))?;
    let ptr = Ptr::default();
    harness.call(hipMalloc { ptr, size: 4095 }, 0);
    harness.call(hipMalloc { ptr, size: 4096 }, 0);
    assert_eq!(harness.finish(), ["4096 bytes"]);
    Ok(())
}
