//! Drives a plugin from `cargo test`, with no GPU, no ROCm and no host.
//!
//! The [`Harness`] passes on only the events that the plugin subscribed to, as a host does. It lets
//! a panic through, so that the test fails. Several harnesses can run at once, and several threads
//! can share one.
//!
//! ```
//! use roctap_plugin_api::testing::{Harness, Settings};
//! use roctap_plugin_api::{Address, Call, Plugin, Ptr, Result, Setup, Size, calls::hipMalloc, say};
//!
//! struct Large(Size);
//!
//! impl Plugin for Large {
//!     fn new(setup: &mut Setup) -> Result<Self> {
//!         Ok(Self(setup.operation::<hipMalloc>().setting("above", Size(1 << 30))))
//!     }
//!
//!     fn exit(&self, call: &Call) {
//!         if let Some(hipMalloc { ptr, size }) = call.args()
//!             && call.status() == Some(0)
//!             && let Some(address) = ptr.read().filter(|_| size > self.0.0)
//!         {
//!             say!("{size} bytes at {address}");
//!         }
//!     }
//! }
//!
//! let harness = Harness::<Large>::with(Settings::new().set("above", Size(100)))?;
//! let allocated = Address(0x7000);
//! harness.call(hipMalloc { ptr: Ptr::from(&allocated), size: 101 }, 0);
//! harness.call(hipMalloc { ptr: Ptr::default(), size: 102 }, 1);
//! assert_eq!(harness.finish(), ["101 bytes at 0x7000"]);
//! # Result::<()>::Ok(())
//! ```

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{ptr, slice};

use crate::calls::Operation;
use crate::event::Bytes;
use crate::operations::TABLES;
use crate::runtime::output::Transcript;
use crate::runtime::sys;
use crate::setting::Value;
use crate::setup::Subscriptions;
use crate::{Call, Kernel, MemoryCopy, Plain, Plugin, Result, Setting, Setup};

/// A plugin's table of the profile.
#[derive(Clone, Debug, Default)]
pub struct Settings(BTreeMap<String, Value>);

impl Settings {
    /// An empty table, which gives every default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets `key`, which is without the table's name. `None` unsets it.
    #[must_use]
    pub fn set(mut self, key: &str, value: impl Setting) -> Self {
        self.0.remove(key);
        self.0.extend(value.into_value().map(|value| (key.into(), value)));
        self
    }
}

/// Stands in for the host and the program.
pub struct Harness<P> {
    plugin: P,
    subscriptions: Subscriptions,
    transcript: Transcript,
    calls: AtomicU64,
}

impl<P: Plugin> Harness<P> {
    /// Starts the plugin with its default settings.
    pub fn new() -> Result<Self> {
        Self::with(Settings::new())
    }

    /// Starts the plugin. Fails as it does, or if it does not read a setting as the type given.
    pub fn with(settings: Settings) -> Result<Self> {
        let (look_up, transcript) =
            (|key: &str, _| settings.0.get(key).cloned(), Transcript::new());
        let mut setup = Setup::new(&look_up);
        let plugin = transcript.collect(|| P::new(&mut setup))?;
        for (key, value) in &settings.0 {
            if !setup.keys.contains(&(key.clone(), value.kind())) {
                let known = setup.keys.iter().map(|(key, kind)| format!("{key} ({kind:?})"));
                let (kind, known) = (value.kind(), Vec::from_iter(known).join(", "));
                return Err(format!("the plugin reads no {key} ({kind:?}), only [{known}]").into());
            }
        }
        Ok(Self { plugin, subscriptions: setup.subscriptions, transcript, calls: 0.into() })
    }

    /// The plugin, for a look at its state.
    pub fn plugin(&self) -> &P {
        &self.plugin
    }

    /// Makes a whole call, which returns `result`.
    pub fn call<O: Operation>(&self, args: O, result: O::Output) {
        self.enter(args).exit(result);
    }

    /// Begins a call. Before its exit, a test can set out-parameters and make other events.
    pub fn enter<O: Operation>(&self, args: O) -> OpenCall<'_, P, O> {
        let correlation_id = self.calls.fetch_add(1, Relaxed) + 1;
        let call = OpenCall { harness: self, args, correlation_id, user_data: Cell::new(0) };
        call.report(None, P::enter);
        call
    }

    /// Finishes a kernel.
    pub fn kernel(&self, kernel: &Kernel) {
        if self.subscriptions.kernels {
            self.transcript.collect(|| self.plugin.kernel(kernel));
        }
    }

    /// Finishes a copy.
    pub fn copy(&self, copy: &MemoryCopy) {
        if self.subscriptions.copies {
            self.transcript.collect(|| self.plugin.copy(copy));
        }
    }

    /// The lines that the plugin's hooks have given [`say!`](crate::say) so far.
    pub fn said(&self) -> Vec<String> {
        self.transcript.lines()
    }

    /// Finishes and drops the plugin, and returns all that it [`said`](Self::said).
    pub fn finish(self) -> Vec<String> {
        let Self { mut plugin, transcript, .. } = self;
        transcript.collect(move || plugin.finish());
        transcript.lines()
    }
}

/// A call that has been entered.
#[must_use = "a call ends with `exit`"]
pub struct OpenCall<'a, P, O> {
    harness: &'a Harness<P>,
    args: O,
    correlation_id: u64,
    user_data: Cell<u64>,
}

impl<P: Plugin, O: Operation> OpenCall<'_, P, O> {
    /// The call's id, to give to the kernels and copies that it queues.
    pub fn correlation_id(&self) -> u64 {
        self.correlation_id
    }

    /// Ends the call, which returns `result`.
    pub fn exit(self, result: O::Output) {
        self.report(Some(&result), P::exit);
    }

    fn report(&self, result: Option<&O::Output>, hook: fn(&P, &Call)) {
        let Harness { plugin, subscriptions, transcript, .. } = self.harness;
        let call = Call {
            table: &TABLES[TABLES.partition_point(|table| table.first <= O::INDEX) - 1],
            index: O::INDEX,
            args: bytes_of(&self.args),
            result: result.map(bytes_of),
            thread_id: sys::thread_id(),
            correlation_id: self.correlation_id,
            user_data: &self.user_data,
        };
        if subscriptions.operations[O::INDEX] {
            transcript.collect(|| hook(plugin, &call));
        }
    }
}

fn bytes_of<T: Plain>(value: &T) -> Bytes<'_> {
    // SAFETY: these are the value's own bytes, and its padding may stay uninitialized.
    unsafe { slice::from_raw_parts(ptr::from_ref(value).cast(), size_of::<T>()) }
}
