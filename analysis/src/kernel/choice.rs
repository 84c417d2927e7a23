//! Which kernels a timeline shows, and what it calls them.

use std::fmt;
use std::sync::Arc;

use crate::KernelSymbol;

type Naming = dyn Fn(&KernelSymbol) -> Option<String> + Send + Sync;

/// For [`Recording::with_kernels`](crate::Recording::with_kernels).
#[derive(Clone)]
pub struct KernelChoice(Arc<Naming>);

impl KernelChoice {
    /// `name_of` is asked once for each kernel of an image, and gives `None` to leave it out.
    pub fn new(name_of: impl Fn(&KernelSymbol) -> Option<String> + Send + Sync + 'static) -> Self {
        Self(Arc::new(name_of))
    }

    pub(crate) fn name_of(&self, kernel: &KernelSymbol) -> Option<String> {
        self.0(kernel)
    }
}

impl fmt::Debug for KernelChoice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("KernelChoice")
    }
}
