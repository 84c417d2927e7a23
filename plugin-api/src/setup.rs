//! What a plugin asks for as it starts: its settings, and the events that it wants.

use crate::calls::{NAMES, Operation};
use crate::operations::{COUNT, Table};
use crate::setting::{Kind, Value};
use crate::{Result, Setting};

/// The events that a plugin has asked for.
pub(crate) struct Subscriptions {
    pub operations: [bool; COUNT],
    pub kernels: bool,
    pub copies: bool,
}

/// Given to [`Plugin::new`](crate::Plugin::new). What is not subscribed to costs nothing.
pub struct Setup<'a> {
    look_up: &'a dyn Fn(&str, Kind) -> Option<Value>,
    /// Each setting that was asked for. Any other in the plugin's table is a mistake.
    pub(crate) keys: Vec<(String, Kind)>,
    pub(crate) subscriptions: Subscriptions,
}

impl<'a> Setup<'a> {
    pub(crate) fn new(look_up: &'a dyn Fn(&str, Kind) -> Option<Value>) -> Self {
        let operations = [false; COUNT];
        let subscriptions = Subscriptions { operations, kernels: false, copies: false };
        Self { look_up, keys: Vec::new(), subscriptions }
    }

    /// The value of `key` in the plugin's table, or else `default`.
    ///
    /// The host reports a value of the wrong type, which gives the default too. It also reports
    /// keys that were set but never asked for, so read every setting, even one that goes unused.
    /// AMD's host has no settings.
    pub fn setting<T: Setting>(&mut self, key: &str, default: T) -> T {
        self.keys.push((key.into(), T::KIND));
        (self.look_up)(key, T::KIND).and_then(T::from_value).unwrap_or(default)
    }

    /// Subscribes to the calls of one function, such as [`hipMalloc`](crate::calls::hipMalloc).
    pub fn operation<O: Operation>(&mut self) -> &mut Self {
        self.subscriptions.operations[O::INDEX] = true;
        self
    }

    /// Like [`operation`](Self::operation), for a name that a setting gave. Fails if no function
    /// has that name.
    pub fn operation_named(&mut self, name: &str) -> Result<&mut Self> {
        let index = NAMES.iter().position(|&known| known == name).ok_or_else(|| {
            format!("`{name}` is not a HIP, HSA, ROCTx or RCCL function; check its spelling")
        })?;
        self.subscriptions.operations[index] = true;
        Ok(self)
    }

    /// Subscribes to the calls of every function in a table, such as
    /// [`HIP_RUNTIME`](crate::operations::HIP_RUNTIME).
    pub fn domain(&mut self, table: Table) -> &mut Self {
        self.subscriptions.operations[table.first..][..table.count].fill(true);
        self
    }

    /// Subscribes to finished kernels.
    pub fn kernels(&mut self) -> &mut Self {
        self.subscriptions.kernels = true;
        self
    }

    /// Subscribes to finished copies.
    pub fn copies(&mut self) -> &mut Self {
        self.subscriptions.copies = true;
        self
    }
}
