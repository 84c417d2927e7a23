//! One sampled thread: what interrupts it, and what becomes of each interruption.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use libc::{REG_RCX, REG_RIP, ucontext_t};
use roctap_plugin_common::meter::{self, Meter};
use roctap_plugin_common::unwind::Registers;
use roctap_plugin_common::{output, pause};
use roctap_recording::samples::*;
use roctap_support::clock;

use crate::journal::Journal;
use crate::ledger::{Clocks, Ledger, Share};
use crate::plan::Plan;
use crate::signal::Cause;
use crate::timer::{self, Timer};
use crate::{perf, procfs, random_below};

/// About the longest that a signal takes to arrive.
const DELIVERY_NS: u64 = 40_000;

/// When the last pause ended.
static RESUMED_NS: AtomicU64 = AtomicU64::new(0);

pub fn note_resumption() {
    RESUMED_NS.store(clock::now_ns(), Relaxed);
}

#[derive(Default)]
struct Triggers {
    event: Option<perf::Event>,
    /// If the event is the one for the first, shorter period, the CPU time by which it should have fired.
    /// After a tick in the kernel it tries again, sooner than a whole period.
    first_by_ns: Option<u64>,
    /// With an event, it only looks for system calls.
    _timer: Option<Timer>,
    /// The least that the timer's next sample stands for.
    least_ns: u64,
}

/// It serves one thread after another.
pub struct Subject {
    plan: &'static Plan,
    /// A little under the one asked for, so that it drifts through a program's own round periods.
    period_ns: u64,
    thread: u32,
    /// `None` until the thread is first sampled.
    triggers: Option<Triggers>,
    ledger: Ledger,
    journal: Journal,
    /// The meter and its last values. Its descriptors are the program's, so only the program's
    /// threads may open or drop it.
    meter: Option<(Meter, [u64; meter::MAX])>,
    is_meter_own: bool,
    begun_ns: u64,
    rename_ns: u64,
    /// When the handler last returned.
    handled_ns: u64,
    /// The thread's CPU time when it was found blocked with the journal's stack.
    blocked_at_ns: Option<u64>,
}

impl Subject {
    pub fn new(plan: &'static Plan) -> Self {
        Self {
            plan,
            period_ns: plan.sampling.cpu_period_ns - plan.sampling.cpu_period_ns / 127,
            thread: 0,
            triggers: None,
            ledger: Ledger::default(),
            journal: Journal::new(plan),
            meter: None,
            is_meter_own: false,
            begun_ns: 0,
            rename_ns: 0,
            handled_ns: 0,
            blocked_at_ns: None,
        }
    }

    pub fn begin(&mut self, serial: u32, thread: u32) {
        self.journal.begin(SampledThread { serial, id: thread, source: Source::Perf });
        (self.thread, self.begun_ns, self.rename_ns) = (thread, clock::now_ns(), 0);
        (self.is_meter_own, self.blocked_at_ns) = (false, None);
    }

    /// `is_own` says here and below whether the caller is the thread itself.
    pub fn end(&mut self, is_own: bool) {
        let has_event = self.triggers.as_ref().is_some_and(|it| it.event.is_some());
        let cpu_ns =
            (has_event && !pause::is_paused()).then(|| timer::cpu_ns(self.thread)).flatten();
        self.triggers = None;
        self.journal.flush();
        let is_renamed = is_own && procfs::own_name().is_some_and(|it| self.journal.set_name(it));
        let wall_ns = clock::now_ns();
        self.ledger.skip_to(RESUMED_NS.load(Relaxed));
        let kernel = cpu_ns.map(|cpu_ns| self.ledger.settle(Clocks { wall_ns, cpu_ns }));
        if let Some(kernel) = kernel.filter(|it| it.count > 0 && (is_own || output::has_recorder()))
        {
            self.journal.write(sample(wall_ns, State::Kernel, kernel));
        } else if is_renamed && self.journal.has_stack() {
            self.journal.write(sample(wall_ns, State::SystemCall, Share::default()));
        }
        if is_own {
            self.meter = None;
        }
    }

    pub fn flush(&mut self) {
        self.journal.flush();
    }

    /// Starts the interruptions if they have not begun, or moves them to a timer if perf events have
    /// been given up.
    pub fn arm(&mut self, is_own: bool) {
        let period_ns = self.period_ns;
        if let Some(triggers) = &self.triggers {
            if triggers.event.is_some() && perf::error() != 0 {
                self.use_timer();
            }
            return self.replace_overdue_event();
        }
        if is_own {
            self.open_meter();
        }
        let (thread, phase_ns) = (self.thread, random_below(period_ns));
        let event =
            self.plan.may_use_perf.then(|| perf::Event::start(thread, period_ns - phase_ns, true));
        let Some(cpu_ns) = timer::cpu_ns(thread) else { return };
        let (now, event) = (Clocks { wall_ns: clock::now_ns(), cpu_ns }, event.flatten());
        self.ledger = Ledger::new(period_ns, now, if event.is_some() { phase_ns } else { 0 });
        let Some(event) = event else { return self.use_timer() };
        let first_ns = random_below(SYSTEM_CALL_PERIOD_NS);
        let start = || Timer::start(thread, first_ns, SYSTEM_CALL_PERIOD_NS);
        let timer = timer::spares_system_calls().then(start).flatten();
        let first_by_ns = Some(cpu_ns + (period_ns - phase_ns) * 3 / 2 + DELIVERY_NS);
        self.triggers =
            Some(Triggers { event: Some(event), first_by_ns, _timer: timer, least_ns: 0 });
    }

    fn use_timer(&mut self) {
        self.triggers = None;
        // It fires at the first tick after it is due.
        let tick_ns = timer::tick_ns();
        let least_ns = self.period_ns.max(tick_ns);
        let first_ns = random_below(least_ns).saturating_sub(tick_ns);
        let timer = Timer::start(self.thread, first_ns, self.period_ns);
        if timer.is_none() && timer::cpu_ns(self.thread).is_some() {
            output::count_lost();
        }
        self.journal.set_source(Source::Timer);
        self.triggers = Some(Triggers { _timer: timer, least_ns, ..Triggers::default() });
    }

    /// The body of the signal handler.
    pub fn interrupt(&mut self, cause: Cause, context: &ucontext_t) -> Option<()> {
        let period_ns = self.period_ns;
        let triggers = self.triggers.as_ref()?;
        let (has_event, first_by_ns) = (triggers.event.is_some(), triggers.first_by_ns);
        let is_first = first_by_ns.is_some();
        if is_first && cause == Cause::Timer {
            self.replace_overdue_event();
        }
        // The `syscall` instruction leaves its end in `rcx`. One that is restarted has been gone back to.
        let registers = &context.uc_mcontext.gregs;
        let distance = registers[REG_RCX as usize].wrapping_sub(registers[REG_RIP as usize]);
        let is_in_call = matches!(distance, 0 | 2);
        let wall_ns = clock::now_ns();
        let is_wanted = match cause {
            Cause::Timer => is_in_call || !has_event,
            // Ticks that queued up behind a slow handler must not keep the program from running.
            Cause::Perf => {
                has_event && (is_first || wall_ns.wrapping_sub(self.handled_ns) > period_ns / 8)
            }
        };
        is_wanted.then_some(())?;

        let known_ns = self.ledger.cpu_ns_at_tick(wall_ns).filter(|_| cause == Cause::Perf);
        let now = Clocks { wall_ns, cpu_ns: known_ns.or_else(|| timer::cpu_ns(0))? };
        if cause == Cause::Perf && is_first {
            self.start_whole_periods();
        }
        self.ledger.skip_to(RESUMED_NS.load(Relaxed));
        let state =
            if is_in_call && cause == Cause::Timer { State::SystemCall } else { State::Running };
        let [kernel, own] = match cause {
            Cause::Perf if first_by_ns.is_some_and(|limit_ns| now.cpu_ns > limit_ns) => {
                [self.ledger.settle(now), Share::default()]
            }
            Cause::Perf => self.ledger.tick(now),
            Cause::Timer if has_event => [Share::default(), self.ledger.missed(now)],
            Cause::Timer => {
                let least_ns = std::mem::take(&mut self.triggers.as_mut()?.least_ns);
                [Share::default(), self.ledger.all(now, least_ns)]
            }
        };
        // A system call is no likelier than the code around it to have caused what is measured.
        let measurements = if own.count > 0 && (cause == Cause::Perf || !has_event) {
            self.measure()
        } else {
            Default::default()
        };
        if !pause::is_paused() {
            self.follow_name(wall_ns, procfs::own_name);
            self.blocked_at_ns = None;
            self.journal.unwind(Registers::interrupted(context), true);
            if kernel.count > 0 {
                self.journal.write(sample(wall_ns, State::Kernel, kernel));
            }
            if own.count > 0 || state == State::SystemCall {
                self.journal.write(Sample { measurements, ..sample(wall_ns, state, own) });
            }
        }
        if cause == Cause::Perf {
            self.handled_ns = clock::now_ns();
        }
        Some(())
    }

    /// The first event fires only once, and its signal may have found the monitor using this.
    fn replace_overdue_event(&mut self) {
        let limit_ns = self.triggers.as_ref().and_then(|it| it.first_by_ns);
        if limit_ns.is_some_and(|limit_ns| timer::cpu_ns(self.thread) > Some(limit_ns)) {
            self.start_whole_periods();
        }
    }

    pub fn replace_first_event(&mut self) {
        if self.triggers.as_ref().is_some_and(|it| it.first_by_ns.is_some()) {
            self.start_whole_periods();
        }
    }

    #[cold]
    fn start_whole_periods(&mut self) {
        let period_ns = self.period_ns;
        match (perf::Event::start(self.thread, period_ns, false), &mut self.triggers) {
            (Some(event), Some(triggers)) => {
                (triggers.event, triggers.first_by_ns) = (Some(event), None)
            }
            _ => self.use_timer(),
        }
    }

    fn open_meter(&mut self) {
        self.is_meter_own = true;
        self.meter = None;
        if !self.plan.measurements.is_empty() {
            let meter = Meter::open(&self.plan.measurements);
            let values = meter.read();
            self.meter = Some((meter, values));
        }
    }

    fn measure(&mut self) -> [Option<u64>; MAX_MEASUREMENTS] {
        match &mut self.meter {
            _ if !self.is_meter_own => self.open_meter(),
            Some((meter, last)) => {
                let before = std::mem::replace(last, meter.read());
                let growth = |at: usize| last[at].saturating_sub(before[at]);
                return std::array::from_fn(|at| meter.is_available(at).then(|| growth(at)));
            }
            None => {}
        }
        Default::default()
    }

    /// Threads are mostly named early, so it is asked for less often as the thread grows older.
    fn follow_name(&mut self, now_ns: u64, name: impl FnOnce() -> Option<[u8; 16]>) {
        const LONGEST_NS: u64 = 1_000_000_000;
        if now_ns >= self.rename_ns {
            self.rename_ns = now_ns + now_ns.saturating_sub(self.begun_ns).min(LONGEST_NS);
            name().map(|name| self.journal.set_name(name));
        }
    }

    /// Takes a sample that stands for `wall_ns`, from another thread, if this one is blocked.
    pub fn look(&mut self, wall_ns: u64) -> Option<()> {
        let thread = self.thread;
        let cpu_ns = timer::cpu_ns(thread).filter(|_| self.triggers.is_some())?;
        let is_unmoved = self.blocked_at_ns.take() == Some(cpu_ns);
        let registers = if is_unmoved { None } else { Some(procfs::blocked_registers(thread)?) };
        let now_ns = clock::now_ns();
        self.follow_name(now_ns, || procfs::name_of(thread));
        if let Some(registers) = registers {
            self.journal.unwind(registers, false);
            // If it has woken meanwhile, the stack may have changed under the walk.
            (timer::cpu_ns(thread) == Some(cpu_ns)).then_some(())?;
        }
        self.blocked_at_ns = Some(cpu_ns);
        self.ledger.skip_to(RESUMED_NS.load(Relaxed));
        let age_ns = now_ns.saturating_sub(self.begun_ns);
        let slack_ns = 2 * self.plan.sampling.wall_period_ns + age_ns / 32;
        let share = self.ledger.blocked(Clocks { wall_ns: now_ns, cpu_ns }, wall_ns, slack_ns)?;
        let sample = sample(now_ns, State::Blocked, share);
        match is_unmoved {
            true => self.journal.hold(sample),
            false => self.journal.write(sample),
        }
        Some(())
    }
}

fn sample(time_ns: u64, state: State, Share { count, cpu_ns, wall_ns }: Share) -> Sample {
    Sample { time_ns, state, count, cpu_ns, wall_ns, ..Sample::default() }
}
