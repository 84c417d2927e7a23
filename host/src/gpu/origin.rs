//! The origin of each packet of a queue, noted when its slot is reserved.
//!
//! The thread that later shows a packet to the interceptor is often another one: streams share
//! queues, and the runtime's own thread takes over when a queue is full.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::tracing::listeners::Listeners;
use crate::tracing::origin::Origin;

/// Each slot is a packed origin, with a tag beside its thread's id. That of a packet which is not
/// to be traced has no correlation id.
pub struct Origins(Box<[[AtomicU64; 3]]>);

impl Origins {
    pub fn new(queue_packets: u32) -> Self {
        // Producers reserve slots of a full queue and then wait, so they can be a lap ahead.
        let slots =
            Box::new_zeroed_slice(2 * (queue_packets.max(1024) as usize).next_power_of_two());
        // SAFETY: zero is a valid atomic. The pages cost nothing until the queue reaches them.
        Self(unsafe { slots.assume_init() })
    }

    /// Notes the calling thread's open call as the origin of these packets.
    pub fn note(&self, first: u64, count: u64, listeners: &Listeners) {
        for index in (0..count.min(self.0.len() as u64)).map(|offset| first.wrapping_add(offset)) {
            let [id, thread_id, owned] =
                Origin::here().map_or([0; 3], |origin| origin.pack(listeners));
            let [correlation_id, tagged_thread, parcel] = self.slot(index);
            correlation_id.store(id, Relaxed);
            drop(Self::unpack(0, 0, parcel, owned));
            tagged_thread.store(Self::tag(index) << 32 | thread_id, Release);
        }
    }

    /// Gives a packet's origin once. `None` if its slot was reserved in some other way, as by the
    /// GPU itself, and `Some(None)` if a tool reserved it.
    pub fn take(&self, index: u64) -> Option<Option<Origin>> {
        let [correlation_id, tagged_thread, parcel] = self.slot(index);
        let tagged_thread = tagged_thread.load(Acquire);
        (tagged_thread >> 32 == Self::tag(index)).then(|| {
            let id = correlation_id.load(Relaxed);
            Some(Self::unpack(id, tagged_thread as u32 as u64, parcel, 0)).filter(|_| id != 0)
        })
    }

    /// Takes what a slot owns, and leaves it `replacement`.
    fn unpack(id: u64, thread_id: u64, parcel: &AtomicU64, replacement: u64) -> Origin {
        let is_unused = replacement == 0 && parcel.load(Relaxed) == 0;
        let owned = if is_unused { 0 } else { parcel.swap(replacement, AcqRel) };
        // SAFETY: the slot holds zero or a word from `pack`, which the swap gives to one thread.
        unsafe { Origin::unpack([id, thread_id, owned]) }
    }

    fn slot(&self, index: u64) -> &[AtomicU64; 3] {
        &self.0[index as usize & (self.0.len() - 1)]
    }

    /// Never zero, so that an untouched slot matches no packet.
    fn tag(index: u64) -> u64 {
        u64::from(index as u32 | 1 << 31)
    }
}
