//! Checks the host's publication protocol under every interleaving and memory ordering.
//!
//! The protocol's own source is compiled twice against `loom`: with the two fences as the full
//! fences that they amount to, and with the light one left out, to show that the check can fail.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use loom::sync::atomic::{AtomicPtr, AtomicUsize, fence};
use loom::thread;

use crate::Plain;

/// How often a finalizer had to wait for a callback, over all interleavings.
static WAITS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);

/// Gives up, as the host's own wait does, so that every interleaving ends.
fn poll(is_done: &dyn Fn() -> bool) -> bool {
    let polls = (0..3).position(|_| {
        thread::yield_now();
        is_done()
    });
    WAITS.fetch_add(usize::from(polls > Some(0)), Relaxed);
    polls.is_some()
}

macro_rules! protocol {
    ($name:ident, $light_fence:expr) => {
        #[path = "../../src/sync"]
        #[allow(dead_code, clippy::duplicate_mod)]
        mod $name {
            use super::*;

            mod atomics {
                pub use loom::sync::atomic::{AtomicPtr, AtomicU8};

                use super::{SeqCst, fence};

                pub fn light_fence() {
                    $light_fence
                }

                pub fn heavy_fence() {
                    fence(SeqCst);
                }
            }
            mod publication;
            pub use publication::*;

            /// A set of listeners: its tool's gate, and what was written to make it.
            #[derive(Default)]
            pub struct Set {
                pub gate: Gate,
                pub(crate) contents: Plain,
                pub(crate) tool_state: Plain,
                pub callbacks: AtomicUsize,
            }

            pub struct Host {
                pub current: Published<Set>,
                pub threads: [Presence; 2],
            }

            impl Host {
                pub fn new() -> Arc<Self> {
                    let current = Published(AtomicPtr::new(std::ptr::null_mut()));
                    Arc::new(Self { current, threads: Default::default() })
                }

                /// What starting a context does.
                pub fn start(&self) -> &'static Set {
                    let set: &Set = Box::leak(Box::default());
                    set.contents.set(7);
                    self.current.set(Some(set));
                    set
                }

                /// What a traced call does, on the thread with this number.
                pub fn call(&self, me: usize) {
                    let Some(set) = self.current.get() else { return };
                    assert_eq!(set.contents.get(), 7);
                    for _phase in ["enter", "exit"] {
                        self.threads[me].enter();
                        if set.gate.is_clear() || !set.gate.is_closed() {
                            assert_eq!(set.tool_state.get(), 0, "called after its finalizer");
                            set.callbacks.fetch_add(1, Relaxed);
                        }
                        self.threads[me].leave();
                    }
                }

                /// What finalizing a tool does.
                pub fn finalize(&self, set: &Set) {
                    set.gate.close();
                    self.current.set(None);
                    if wait_for_all(self.threads.iter(), poll) {
                        set.tool_state.set(1);
                    }
                }

                pub fn spawn_call(this: &Arc<Self>, me: usize) -> thread::JoinHandle<()> {
                    let host = this.clone();
                    thread::spawn(move || host.call(me))
                }
            }

            pub fn finalize_during_calls(callers: usize) {
                let mut model = loom::model::Builder::new();
                model.preemption_bound = (callers > 1).then_some(2);
                model.check(move || {
                    let host = Host::new();
                    let set = host.start();
                    let calls: Vec<_> =
                        (0..callers).map(|me| Host::spawn_call(&host, me)).collect();
                    host.finalize(set);
                    calls.into_iter().for_each(|call| call.join().unwrap());
                });
            }
        }
    };
}

protocol!(sound, fence(SeqCst));
protocol!(unfenced, {});

#[test]
fn a_call_sees_a_whole_set_and_pairs_its_phases_however_contexts_change() {
    static OUTCOMES: std::sync::Mutex<std::collections::BTreeSet<[usize; 2]>> =
        std::sync::Mutex::new(std::collections::BTreeSet::new());
    loom::model(|| {
        let host = sound::Host::new();
        let call = sound::Host::spawn_call(&host, 0);
        let first = host.start();
        first.gate.detour();
        host.current.set(None);
        let second = host.start();
        call.join().unwrap();
        OUTCOMES.lock().unwrap().insert([first, second].map(|set| set.callbacks.load(Relaxed)));
    });
    assert_eq!(Vec::from_iter(OUTCOMES.lock().unwrap().clone()), [[0, 0], [0, 2], [2, 0]]);
}

#[test]
fn no_callback_overlaps_or_follows_the_finalizer() {
    sound::finalize_during_calls(1);
    sound::finalize_during_calls(2);
    assert!(WAITS.load(Relaxed) > 0);
}

#[test]
#[should_panic(expected = "Causality violation")]
fn without_the_light_fence_one_can() {
    unfenced::finalize_during_calls(1);
}
