#![forbid(unsafe_code)]
use roctap_plugin_api::{Call, Plugin, Result, Setup, Size, calls::hipMalloc, export_plugin, say};

struct Watcher {
    at_least: Size,
}

impl Plugin for Watcher {
    fn new(setup: &mut Setup) -> Result<Self> {
        setup.operation::<hipMalloc>();
        let at_least = setup.setting("at_least", Size(0));
        Ok(Self { at_least })
    }

    fn enter(&self, call: &Call) {
        match call.args() {
            Some(hipMalloc { size, .. }) if size >= self.at_least.0 => say!("{size} bytes"),
            _ => {}
        }
    }
}

export_plugin!("my-plugin", Watcher);

#[cfg(test)]
mod tests;
