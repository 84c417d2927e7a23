//! A thread's ways into the buffers that it has written to.

use std::cell::Cell;
use std::{iter, ptr};

use super::buffer::Buffer;
use super::store::Inlet;

/// A thread's inlets, one for each buffer that it has written to.
#[derive(Default)]
pub struct Inlets(Cell<Option<&'static Link>>);

struct Link {
    inlet: Inlet,
    buffer: *const Buffer,
    next: Option<&'static Link>,
}

impl Inlets {
    /// For the child of `fork`, whose buffers have new stores.
    pub fn forget(&self) {
        self.0.set(None);
    }

    #[inline(always)]
    pub(super) fn find(&self, buffer: &Buffer) -> Option<&'static Inlet> {
        let mut links = iter::successors(self.0.get(), |link| link.next);
        links.find(|link| ptr::eq(link.buffer, buffer)).map(|link| &link.inlet)
    }

    pub(super) fn open(&self, buffer: &Buffer, inlet: Inlet) -> &'static Inlet {
        let link = &*Box::leak(Box::new(Link { inlet, buffer, next: self.0.get() }));
        self.0.set(Some(link));
        &link.inlet
    }
}
