//! Joins a thread's probes and tests to the call that then completes a transfer.

use roctap_recording::job::Exchange;

use crate::statistics::grow;
use crate::{Call, polls};

/// An MPI call, with the polls that came straight before it.
#[derive(Clone, Copy)]
struct Latest {
    thread: u32,
    correlation_id: u64,
    span: (u64, u64),
    /// Whether it is a poll that has completed nothing.
    is_fruitless: bool,
    first_ns: u64,
    /// From here on the thread did nothing else.
    waiting_ns: u64,
}

#[derive(Default)]
pub(super) struct Polling {
    latest: Option<Latest>,
    /// The polling before completions, as far as it had pauses, which may be work or sleep.
    pub unexplained_ns: u64,
}

impl Polling {
    pub fn enter(&mut self, call: &Call, is_poll: bool) {
        let &Call { thread, correlation_id, start_ns, .. } = call;
        let before = self.latest.filter(|it| it.is_fruitless && it.thread == thread);
        let joined = before.filter(|it| polls::leads_to(it.span, start_ns));
        self.latest = Some(Latest {
            thread,
            correlation_id,
            span: (start_ns, start_ns),
            is_fruitless: is_poll,
            first_ns: before.map_or(start_ns, |it| it.first_ns),
            waiting_ns: joined.map_or(start_ns, |it| it.waiting_ns),
        });
    }

    pub fn has_seen_a_call(&self) -> bool {
        self.latest.is_some()
    }

    pub fn exit(&mut self, end_ns: u64) {
        self.latest.iter_mut().for_each(|it| it.span.1 = end_ns);
    }

    /// When the wait began that ended with this exchange.
    pub fn wait_begin_ns(&mut self, by: &Exchange) -> u64 {
        let call = self.latest.as_mut().filter(|it| it.correlation_id == by.correlation_id);
        let Some(call) = call else { return by.begin_ns };
        grow(&mut self.unexplained_ns, call.waiting_ns.saturating_sub(call.first_ns));
        (call.is_fruitless, call.first_ns) = (false, call.waiting_ns);
        if call.waiting_ns < call.span.0 { call.waiting_ns } else { by.begin_ns }
    }
}
