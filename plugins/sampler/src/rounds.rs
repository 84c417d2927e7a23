//! What the monitor does, and when: it looks for threads, samples the blocked ones and reads the series.
//! It also keeps the time for the window, and looks for `roctap ctl`'s orders.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use roctap_plugin_common::unwind::regions;
use roctap_plugin_common::{output, pause};
use roctap_recording::Record;
use roctap_recording::samples::SamplerRecord;
use roctap_recording::write::SampleStream;
use roctap_support::{clock, has_main_thread_ended, thread_id};

use crate::plan::Plan;
use crate::series::Series;
use crate::session::{self, Session};
use crate::{journal, perf, procfs, random_below, timer};

/// How often it looks for threads, where the preload announces nearly all of them and where not.
const CENSUS_NS: u64 = 100_000_000;
const UNAIDED_CENSUS_NS: u64 = 10_000_000;

static HAS_RUNTIME: AtomicBool = AtomicBool::new(false);

pub fn note_runtime() {
    HAS_RUNTIME.store(true, Relaxed);
}

pub struct Rounds {
    begun_ns: u64,
    census_ns: u64,
    series_ns: u64,
    /// Blocked threads are looked at once in each period, at a moment that is chosen at random, so that
    /// a program cannot keep in step with it.
    look_ns: u64,
    /// The start of the period of the last look.
    looked_ns: u64,
    series: Series,
    stream: Option<SampleStream>,
}

impl Rounds {
    pub fn new() -> Self {
        let now_ns = clock::now_ns();
        Self {
            begun_ns: now_ns,
            census_ns: 0,
            series_ns: 0,
            look_ns: 0,
            looked_ns: now_ns,
            series: Series::default(),
            stream: None,
        }
    }

    /// When the first round is due. The child of a `fork` has no threads to find, and mostly calls
    /// `exec` before it is worth a file.
    pub fn first_ns(&mut self, plan: &Plan) -> u64 {
        let now_ns = clock::now_ns();
        self.census_ns = if output::has_recorder() { now_ns } else { now_ns + UNAIDED_CENSUS_NS };
        self.series_ns = after(now_ns, plan.series_period_ns);
        self.looked_ns = now_ns;
        self.look_ns = after(now_ns, plan.sampling.wall_period_ns);
        self.census_ns.min(self.series_ns).min(self.look_ns)
    }

    /// Does what is due, and gives the time of the next round, unless the program has no thread left.
    pub fn run(&mut self, session: &Session) -> Option<u64> {
        let (plan, now_ns, cpu_ns) = (session.plan, clock::now_ns(), timer::cpu_ns(0)?);
        if now_ns >= self.census_ns {
            census(session)?;
            let next_ns =
                now_ns + if session::has_preload() { CENSUS_NS } else { UNAIDED_CENSUS_NS };
            self.census_ns =
                if plan.start_ns > now_ns { next_ns.min(plan.start_ns) } else { next_ns };
        }
        if now_ns >= self.look_ns {
            self.look(session, now_ns);
        }
        if now_ns >= self.series_ns {
            self.read_series(plan);
            let late_ns = (now_ns - self.series_ns) % plan.series_period_ns;
            self.series_ns = now_ns - late_ns + plan.series_period_ns;
        }
        let tick_ns = pause::tick();
        // However many threads there are, it takes at most a quarter of a core.
        let rested_ns = now_ns + 4 * (timer::cpu_ns(0)? - cpu_ns);
        Some(self.census_ns.min(self.series_ns).min(self.look_ns).min(tick_ns).max(rested_ns))
    }

    fn look(&mut self, session: &Session, now_ns: u64) {
        let period_ns = session.plan.sampling.wall_period_ns;
        let wall_ns = (now_ns - self.looked_ns) / period_ns * period_ns;
        self.looked_ns += wall_ns;
        self.look_ns = self.looked_ns + period_ns + random_below(period_ns);
        for (_, slot) in session.threads.all() {
            slot.try_with(|subject| match pause::is_paused() {
                true => subject.flush(),
                false => drop(subject.look(wall_ns)),
            });
            slot.mend_ticks();
        }
    }

    pub fn read_series(&mut self, plan: &Plan) {
        if self.stream.is_none() {
            self.stream = journal::new_stream(plan);
        }
        let now_ns = clock::now_ns();
        if plan.series_period_ns == 0 || pause::is_paused() || now_ns < plan.start_ns {
            return;
        }
        let Some(stream) = &mut self.stream else { return };
        let with_gpus =
            HAS_RUNTIME.load(Relaxed) || now_ns - self.begun_ns >= plan.series_period_ns;
        self.series.read(with_gpus, |reading| {
            if !stream.write(&Record::Sampler(SamplerRecord::Reading(reading))) {
                output::count_lost();
            }
        });
    }
}

/// A period of zero never ends.
fn after(now_ns: u64, period_ns: u64) -> u64 {
    if period_ns == 0 { u64::MAX } else { now_ns + period_ns }
}

/// Enrols the threads that nobody announced and releases those that have gone. Gives `None` if that
/// leaves none.
fn census(session: &Session) -> Option<()> {
    let (threads, own) = (&session.threads, thread_id());
    let ended = has_main_thread_ended().then(std::process::id);
    let mut known = 1 + u64::from(ended.is_some());
    for (thread, slot) in threads.all() {
        match session::is_gone(thread) {
            true => threads.release(thread, slot, false),
            false => known += 1,
        }
    }
    if procfs::thread_count() != Some(known) {
        procfs::for_each_thread(|thread| {
            let is_new = thread != own && Some(thread) != ended && threads.find(thread).is_none();
            (is_new && !session::is_gone(thread)).then(|| threads.enrol(thread, false));
        });
    }
    // A perf event whose signal cannot be queued sends `SIGIO`, which would end the program.
    if perf::error() == 0 && procfs::queued_signals(own).is_some_and(|(now, most)| now > most / 2) {
        perf::give_up(libc::EAGAIN);
    }
    // glibc also unloads libraries by itself.
    regions::doubt();
    for (_, slot) in threads.all().filter(|_| session.is_due()) {
        slot.try_with(|subject| subject.arm(false));
    }
    threads.all().next().map(drop)
}
