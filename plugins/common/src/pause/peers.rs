//! How the bundled plugins of one process, which each have a copy of this module, agree.
//!
//! Each exports one function, and a message goes to all of them, the sender included.

use std::sync::OnceLock;

use roctap_recording::window::{Hearing, Order, Reasons};
use roctap_support::link_map;

use super::{keeper, log, watcher};

/// The symbol's name changes whenever this does.
#[derive(Clone, Copy)]
#[repr(C, u32)]
pub enum Message {
    /// Asks whether there is a keeper.
    Keeper,
    /// The reasons to add, and those to remove.
    Change(u32, u32),
    /// Every plugin has carried out this order.
    Obeyed(u64),
    /// Whether the keeper looks for orders, and how often.
    Hearing(Hearing, u64),
    /// Other hosts are to see the header now.
    Send,
    /// The keeper is to look for orders.
    Listen,
    /// The process records where no thread can be started.
    Busy,
    /// The sampler's thread will do the watcher's work.
    Lend,
    /// Has it done, and asks when it is next due.
    Tick,
    /// A call begins or ends that its thread would upset.
    Alone(bool),
}

type Receiver = extern "C" fn(&Message) -> u64;

static PEERS: OnceLock<Vec<Receiver>> = OnceLock::new();

/// All are loaded by the time that any is initialized.
pub(super) fn find() {
    let mut peers = Vec::new();
    link_map::for_each(|it| {
        // SAFETY: `export_tool` gives the symbol this type.
        peers.extend(unsafe { it.function::<Receiver>(c"roctap_private_pause_1") })
    });
    PEERS.get_or_init(|| peers);
}

/// Gives the keeper's answer, or zero.
pub(super) fn tell(message: Message) -> u64 {
    PEERS.get().into_iter().flatten().fold(0, |answer, peer| answer | peer(&message))
}

pub(super) fn change(added: Reasons, removed: Reasons) {
    tell(Message::Change(added.0, removed.0));
}

/// The body of the exported function. The plugin need not have started.
pub fn receive(message: &Message) -> u64 {
    match *message {
        Message::Keeper => return keeper::plan().is_some().into(),
        Message::Change(added, removed) => super::change(Reasons(added), Reasons(removed)),
        Message::Obeyed(order) => log::update(|windows| windows.order = Order(order)),
        Message::Hearing(hearing, poll_ns) => {
            log::update(|windows| (windows.hearing, windows.poll_ns) = (hearing, poll_ns));
        }
        Message::Send => log::send(),
        Message::Listen => keeper::listen(),
        Message::Busy => keeper::note_busy(),
        Message::Lend => keeper::borrow_thread(),
        Message::Tick => return keeper::plan().map_or(0, |_| keeper::tick()),
        Message::Alone(true) => watcher::step_aside(),
        Message::Alone(false) => watcher::come_back(),
    }
    0
}
