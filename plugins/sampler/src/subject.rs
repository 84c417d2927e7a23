//! One sampled thread: what interrupts it, and what becomes of each interruption.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use libc::{REG_RCX, REG_RIP, ucontext_t};
use roctap_plugin_common::meter::{self, Meter};
use roctap_plugin_common::{output, pause};
use roctap_recording::samples::*;
use roctap_support::clock;

use crate::journal::Journal;
use crate::ledger::{Clocks, Ledger, Share};
use crate::plan::Plan;
use crate::signal::Cause;
use crate::timer::{self, Timer};
use crate::unwind::Registers;
use crate::{perf, procfs, random_below};

/// When the last pause ended.
static RESUMED_NS: AtomicU64 = AtomicU64::new(0);

pub fn note_resumption() {
    RESUMED_NS.store(clock::now_ns(), Relaxed);
}

#[derive(Default)]
struct Triggers {
    event: Option<perf::Event>,
    /// If the event is the one for the first, shorter period, the CPU time by which it should have fired.
    first_by_ns: Option<u64>,
    /// With an event, it only looks for system calls.
    _timer: Option<Timer>,
}

/// It serves one thread after another.
pub struct Subject {
    plan: &'static Plan,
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
        self.triggers = None;
        self.journal.flush();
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
        let period_ns = self.plan.sampling.cpu_period_ns;
        if let Some(triggers) = &self.triggers {
            if triggers.event.is_some() && perf::error() != 0 {
                self.use_timer(period_ns);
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
        self.ledger = Ledger::new(period_ns, Clocks { wall_ns: clock::now_ns(), cpu_ns }, phase_ns);
        let Some(event) = event.flatten() else { return self.use_timer(period_ns - phase_ns) };
        let first_ns = random_below(SYSTEM_CALL_PERIOD_NS);
        let start = || Timer::start(thread, first_ns, SYSTEM_CALL_PERIOD_NS);
        let timer = timer::spares_system_calls().then(start).flatten();
        let first_by_ns = Some(cpu_ns + 2 * period_ns - phase_ns);
        self.triggers = Some(Triggers { event: Some(event), first_by_ns, _timer: timer });
    }

    fn use_timer(&mut self, first_ns: u64) {
        self.triggers = None;
        let timer = Timer::start(self.thread, first_ns, self.plan.sampling.cpu_period_ns);
        if timer.is_none() && timer::cpu_ns(self.thread).is_some() {
            output::count_lost();
        }
        self.journal.set_source(Source::Timer);
        self.triggers = Some(Triggers { _timer: timer, ..Triggers::default() });
    }

    /// The body of the signal handler.
    pub fn interrupt(&mut self, cause: Cause, context: &ucontext_t) -> Option<()> {
        let period_ns = self.plan.sampling.cpu_period_ns;
        let triggers = self.triggers.as_ref()?;
        let (has_event, is_first) = (triggers.event.is_some(), triggers.first_by_ns.is_some());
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
            Cause::Perf => self.ledger.tick(now),
            Cause::Timer if has_event => [Share::default(), self.ledger.missed(now)],
            Cause::Timer => [Share::default(), self.ledger.all(now)],
        };
        let measurements = if own.count > 0 { self.measure() } else { Default::default() };
        if !pause::is_paused() {
            self.follow_name(wall_ns, procfs::own_name);
            self.blocked_at_ns = None;
            self.journal.unwind(Registers::interrupted(context), true);
            if kernel.count > 0 {
                self.journal.write(sample(wall_ns, State::Kernel, kernel));
            }
            self.journal.write(Sample { measurements, ..sample(wall_ns, state, own) });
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

    #[cold]
    fn start_whole_periods(&mut self) {
        let period_ns = self.plan.sampling.cpu_period_ns;
        match (perf::Event::start(self.thread, period_ns, false), &mut self.triggers) {
            (Some(event), Some(triggers)) => {
                (triggers.event, triggers.first_by_ns) = (Some(event), None)
            }
            _ => self.use_timer(period_ns),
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
            name().inspect(|&name| self.journal.set_name(name));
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
            let cut = self.journal.unwind(registers, false);
            // If it has woken meanwhile, the stack may have changed under the walk.
            (cut != Cut::Unwinding || timer::cpu_ns(thread) == Some(cpu_ns)).then_some(())?;
        }
        self.blocked_at_ns = Some(cpu_ns);
        self.ledger.skip_to(RESUMED_NS.load(Relaxed));
        let sample = sample(now_ns, State::Blocked, self.ledger.blocked(wall_ns));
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
