//! Values that any thread can borrow and give back, with no lock and no `malloc`.
//!
//! A pool maps more memory only when more values are out than ever before, and never unmaps any.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::atomics::{AtomicPtr, AtomicU64};

pub(super) const SLAB_BYTES: usize = 64 << 10;

/// User addresses have 47 bits, and a slot's lowest six are zero. The other 23 bits of a pool's
/// word count its changes, so that a slot which left and came back is noticed.
const ALIGNMENT_BITS: u32 = 6;
const ADDRESS_BITS: u32 = 47 - ALIGNMENT_BITS;

#[repr(C, align(64))]
struct Slot<T: 'static> {
    next: AtomicPtr<Slot<T>>,
    home: &'static Pool<T>,
    value: UnsafeCell<T>,
}

pub struct Pool<T>(AtomicU64, PhantomData<fn() -> T>);

/// A value on loan, as its last borrower left it. Dropping this gives it back.
#[repr(transparent)]
pub struct Pooled<T: 'static>(NonNull<Slot<T>>);

// SAFETY: it is the only way to its value, like a box.
unsafe impl<T: Send> Send for Pooled<T> {}

impl<T> Pool<T> {
    pub const fn new() -> Self {
        Self(AtomicU64::new(0), PhantomData)
    }

    /// `None` if memory has run out.
    pub fn take(&'static self) -> Option<Pooled<T>>
    where
        T: Default + Send,
    {
        let without_top = |word| {
            // SAFETY: slots are never unmapped. If this one was taken meanwhile, the update fails.
            let next = unsafe { &(*Self::top(word)?.as_ptr()).next };
            Some(Self::with_top(word, next.load(Relaxed)))
        };
        match self.0.fetch_update(Acquire, Acquire, without_top) {
            Ok(word) => Self::top(word).map(Pooled),
            Err(_) => self.grow(),
        }
    }

    #[cold]
    fn grow(&'static self) -> Option<Pooled<T>>
    where
        T: Default,
    {
        const { assert!(size_of::<Slot<T>>() <= SLAB_BYTES) };
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the kernel chooses the address.
        let slab = unsafe { libc::mmap(ptr::null_mut(), SLAB_BYTES, access, flags, -1, 0) };
        let slab = NonNull::new(slab.cast::<Slot<T>>()).filter(|_| slab != libc::MAP_FAILED)?;
        // Each but the last is dropped at once, and so joins the pool.
        let slots = (0..SLAB_BYTES / size_of::<Slot<T>>()).map(|index| {
            // SAFETY: the slot is inside the new mapping, whose zeroes are a null link.
            unsafe {
                let slot = slab.add(index);
                (&raw mut (*slot.as_ptr()).home).write(self);
                (&raw mut (*slot.as_ptr()).value).cast::<T>().write(T::default());
                Pooled(slot)
            }
        });
        slots.reduce(|_, later| later)
    }

    fn top(word: u64) -> Option<NonNull<Slot<T>>> {
        let address = (word & ((1 << ADDRESS_BITS) - 1)) << ALIGNMENT_BITS;
        NonNull::new(ptr::with_exposed_provenance_mut(address as usize))
    }

    fn with_top(word: u64, top: *mut Slot<T>) -> u64 {
        ((word >> ADDRESS_BITS) + 1) << ADDRESS_BITS
            | top.expose_provenance() as u64 >> ALIGNMENT_BITS
    }
}

impl<T> Pooled<T> {
    /// Never zero. The value stays on loan until [`Self::from_word`] is given this.
    pub fn into_word(self) -> u64 {
        std::mem::ManuallyDrop::new(self).0.as_ptr().expose_provenance() as u64
    }

    /// # Safety
    /// `word` is zero, or came from [`Self::into_word`] of the same type and is used only once.
    pub unsafe fn from_word(word: u64) -> Option<Self> {
        NonNull::new(ptr::with_exposed_provenance_mut(word as usize)).map(Self)
    }

    /// The value's address, which stays valid for ever.
    pub fn as_ptr(&self) -> *mut T {
        self.slot().value.get()
    }

    fn slot(&self) -> &Slot<T> {
        // SAFETY: slots are never unmapped, and are whole before they are lent.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Deref for Pooled<T> {
    type Target = T;
    fn deref(&self) -> &T {
        // SAFETY: the value is on loan to this owner alone.
        unsafe { &*self.as_ptr() }
    }
}

impl<T> DerefMut for Pooled<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { &mut *self.as_ptr() }
    }
}

impl<T> Drop for Pooled<T> {
    fn drop(&mut self) {
        let Slot { next, home, .. } = self.slot();
        let _ = home.0.fetch_update(Release, Relaxed, |word| {
            next.store(Pool::top(word).map_or(ptr::null_mut(), NonNull::as_ptr), Relaxed);
            Some(Pool::with_top(word, self.0.as_ptr()))
        });
    }
}
