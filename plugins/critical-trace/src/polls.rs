//! Makes one wait of a run of polls: queries that say "not ready", and waits that time out.

use roctap_recording::links::{Act, Link, Object};
use roctap_support::clock_ns;

use crate::journal::{Journal, instant};

/// A thread that uses less CPU time than this between two polls is only waiting. A run that is given
/// up sooner is only a question.
const BRIEF_NS: u64 = 200_000;

/// Nor does one part in this many of a run's length end it: an interrupt or a page fault is charged
/// to the thread too.
const HICCUP_PARTS: u64 = 16;

/// A run of polls that has found nothing so far.
#[derive(Clone, Copy)]
pub struct Polls {
    begin_ns: u64,
    end_ns: u64,
    /// The thread's CPU time at that end.
    cpu_ns: u64,
}

fn cpu_ns() -> u64 {
    clock_ns(libc::CLOCK_THREAD_CPUTIME_ID)
}

impl Journal {
    /// Comes before each poll, and ends the run if the thread has worked since the last.
    pub fn review_polls(&self) {
        let has_worked = |polls: Polls| {
            let share_ns = polls.end_ns.saturating_sub(polls.begin_ns) / HICCUP_PARTS;
            cpu_ns().saturating_sub(polls.cpu_ns) >= share_ns.max(BRIEF_NS)
        };
        if self.polls.get().is_some_and(has_worked) {
            self.end_polls();
        }
    }

    /// Notes a poll that has found nothing.
    pub fn note_poll(&self, begin_ns: u64, end_ns: u64) {
        let begin_ns = self.polling_since(begin_ns);
        self.polls.set(Some(Polls { begin_ns, end_ns, cpu_ns: cpu_ns() }));
    }

    /// Takes the run that a poll has ended, and gives the time at which it began, or else `begin_ns`.
    pub fn polling_since(&self, begin_ns: u64) -> u64 {
        self.polls.take().map_or(begin_ns, |polls| polls.begin_ns)
    }

    /// Gives the run up, as a wait with no waker. What the runtime does inside a poll does not end it.
    pub fn end_polls(&self) {
        if self.open_syncs.get() == 0
            && let Some(Polls { begin_ns, end_ns, .. }) = self.polls.take()
            && end_ns.saturating_sub(begin_ns) >= BRIEF_NS
        {
            self.write(Link {
                end_ns,
                ..instant(Act::Wait { on: Object::Signal, object: 0 }, begin_ns)
            });
        }
    }
}
