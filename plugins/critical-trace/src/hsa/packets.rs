//! Records the barrier packets of the queues, and the signals that kernels complete.

use roctap_plugin_api::dependencies::roctap_packet_event_t;
use roctap_plugin_common::pause;
use roctap_recording::links::{Act, Link};

use crate::journal::{self, instant, now_ns};

/// The types of AQL packet, which are in the first byte.
const VENDOR: u8 = 0;
const KERNEL_DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;

/// In the third byte of AMD's own packet: it waits until one signal has some value.
const BARRIER_VALUE: u8 = 2;
/// There too: it is a kernel whose workgroups form clusters.
const EXTENDED_DISPATCH: u8 = 3;

pub unsafe extern "C" fn on_packet(event: *const roctap_packet_event_t) {
    // SAFETY: the host passes an event, whose packet has 64 bytes.
    let (event, words) = unsafe { (&*event, (*event).packet.cast::<[u64; 8]>().read_unaligned()) };
    if let Some(act) = act_of(event, words).filter(|_| !pause::is_paused())
        && let Some(journal) = journal::current()
    {
        journal.write(Link { correlation_id: event.correlation_id, ..instant(act, now_ns()) });
    }
}

fn act_of(event: &roctap_packet_event_t, words: [u64; 8]) -> Option<Act> {
    let [head, after @ .., _, signal] = words;
    let (queue, dispatch_id) = (event.queue_id, event.dispatch_id);
    let barrier =
        |is_any, after| Act::Barrier { queue, after_dispatch: dispatch_id, is_any, signal, after };
    match head.to_le_bytes() {
        [KERNEL_DISPATCH, ..] | [VENDOR, _, EXTENDED_DISPATCH, ..] => {
            (signal != 0).then_some(Act::KernelSignal { dispatch_id, signal })
        }
        [BARRIER_AND, ..] => Some(barrier(false, after)),
        [BARRIER_OR, ..] => Some(barrier(true, after)),
        [VENDOR, _, BARRIER_VALUE, ..] => Some(barrier(false, [after[0], 0, 0, 0, 0])),
        _ => None,
    }
}
