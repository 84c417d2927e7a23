//! Shares a thread's measured time out among its samples, so that none is counted twice or left out.

/// Reading the CPU clock takes as long as all the rest of a sample.
const MAX_UNREAD_TICKS: u32 = 7;

/// What one sample stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub count: u64,
    pub cpu_ns: u64,
    pub wall_ns: u64,
}

/// The readings of a thread's two clocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clocks {
    pub wall_ns: u64,
    pub cpu_ns: u64,
}

#[derive(Default)]
pub struct Ledger {
    period_ns: u64,
    /// How far the samples so far have covered each clock. Blocked samples stand for whole periods,
    /// so the wall clock's may be ahead.
    covered: Clocks,
    /// The wall time of the last tick.
    ticked_ns: u64,
    /// How many more ticks may go without a reading of the CPU clock.
    unread_ticks: u32,
}

impl Ledger {
    /// Starts `phase_ns` into a period. If that is chosen at random, a thread that lives for a tenth
    /// of a period is sampled one time in ten, and then stands for all ten.
    pub fn new(period_ns: u64, now: Clocks, phase_ns: u64) -> Self {
        let wall_ns = now.wall_ns.saturating_sub(phase_ns);
        Self {
            period_ns,
            covered: Clocks { wall_ns, cpu_ns: now.cpu_ns.wrapping_sub(phase_ns) },
            ..Self::default()
        }
    }

    /// Leaves out the wall time before `time_ns`.
    pub fn skip_to(&mut self, time_ns: u64) {
        self.covered.wall_ns = self.covered.wall_ns.max(time_ns);
    }

    /// The CPU time at a tick, where that needs no system call. The event has measured one period, and
    /// there was no time for a second.
    pub fn cpu_ns_at_tick(&self, wall_ns: u64) -> Option<u64> {
        let is_next = wall_ns.wrapping_sub(self.ticked_ns) < self.period_ns + self.period_ns / 2;
        (is_next && self.unread_ticks > 0).then(|| self.covered.cpu_ns.wrapping_add(self.period_ns))
    }

    /// For a tick of a perf event: the ticks before it that fell in the kernel, and then its own.
    pub fn tick(&mut self, now: Clocks) -> [Share; 2] {
        let cpu_ns = self.uncovered_cpu_ns(now);
        let missed = ((cpu_ns + self.period_ns / 2) / self.period_ns).saturating_sub(1);
        self.ticked_ns = now.wall_ns;
        self.unread_ticks = match self.unread_ticks {
            // The event also counts time that a hypervisor takes, so it may run ahead of the clock.
            _ if cpu_ns < self.period_ns / 2 => 0,
            0 => MAX_UNREAD_TICKS,
            left => left - 1,
        };
        let whole = self.take(now, 1, cpu_ns);
        if missed == 0 {
            return [Share::default(), whole];
        }
        let kernel_ns = missed * self.period_ns;
        let wall_ns =
            (u128::from(whole.wall_ns) * u128::from(kernel_ns) / u128::from(cpu_ns)) as u64;
        [
            Share { count: missed, cpu_ns: kernel_ns, wall_ns },
            Share { count: 1, cpu_ns: cpu_ns - kernel_ns, wall_ns: whole.wall_ns - wall_ns },
        ]
    }

    /// Between ticks: those that have fallen in the kernel. One that is just due may yet come.
    pub fn missed(&mut self, now: Clocks) -> Share {
        self.missed_before(now, self.period_ns / 8)
    }

    /// The same, where none can come any more.
    pub fn settle(&mut self, now: Clocks) -> Share {
        self.missed_before(now, 0)
    }

    fn missed_before(&mut self, now: Clocks, margin_ns: u64) -> Share {
        match self.uncovered_cpu_ns(now).saturating_sub(margin_ns) / self.period_ns {
            0 => Share::default(),
            missed => self.take(now, missed, missed * self.period_ns),
        }
    }

    /// For a timer, which misses nothing. A thread's first sample also stands for the short threads that
    /// had none, and so for `least_ns`.
    pub fn all(&mut self, now: Clocks, least_ns: u64) -> Share {
        let share = self.take(now, 1, self.uncovered_cpu_ns(now).max(least_ns));
        self.covered.cpu_ns = now.cpu_ns;
        share
    }

    /// A busy core is given to the monitor just when a thread blocks, so that is seen too often. The
    /// total may be ahead of the clock only by `slack_ns`, which leaves room for chance.
    pub fn blocked(&mut self, now: Clocks, wall_ns: u64, slack_ns: u64) -> Option<Share> {
        let taken_ns = self.covered.wall_ns + self.uncovered_cpu_ns(now);
        let wall_ns = wall_ns.min((now.wall_ns + slack_ns).saturating_sub(taken_ns));
        self.covered.wall_ns += wall_ns;
        (wall_ns > 0).then_some(Share { count: 1, cpu_ns: 0, wall_ns })
    }

    fn uncovered_cpu_ns(&self, now: Clocks) -> u64 {
        now.cpu_ns.wrapping_sub(self.covered.cpu_ns).cast_signed().max(0) as u64
    }

    fn take(&mut self, now: Clocks, count: u64, cpu_ns: u64) -> Share {
        let wall_ns = now.wall_ns.saturating_sub(self.covered.wall_ns).max(cpu_ns);
        self.covered.wall_ns += wall_ns;
        self.covered.cpu_ns = self.covered.cpu_ns.wrapping_add(cpu_ns);
        Share { count, cpu_ns, wall_ns }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn at(wall_ns: u64, cpu_ns: u64) -> Clocks {
        Clocks { wall_ns, cpu_ns }
    }

    fn share(count: u64, cpu_ns: u64, wall_ns: u64) -> Share {
        Share { count, cpu_ns, wall_ns }
    }

    #[test]
    fn missed_ticks_are_the_kernels_and_waiting_is_counted_once() {
        let mut ledger = Ledger::new(100, at(1000, 0), 70);
        assert_eq!(ledger.tick(at(1030, 30)), [share(0, 0, 0), share(1, 100, 100)]);
        assert_eq!(ledger.tick(at(1830, 430)), [share(3, 300, 600), share(1, 100, 200)]);
        assert_eq!(ledger.missed(at(1935, 535)), share(0, 0, 0));
        assert_eq!(ledger.missed(at(2080, 680)), share(2, 200, 250));
        assert_eq!(ledger.blocked(at(3000, 680), 1000, 200), Some(share(1, 0, 1000)));
        assert_eq!(ledger.tick(at(3100, 735)), [share(0, 0, 0), share(1, 105, 105)]);
        ledger.skip_to(9000);
        assert_eq!(ledger.all(at(9500, 835), 0), share(1, 100, 500));
        assert_eq!(ledger.blocked(at(9800, 935), 1000, 50), Some(share(1, 0, 250)));
        assert_eq!(ledger.blocked(at(9800, 935), 1000, 50), None);
        assert_eq!(ledger.all(at(9800, 935), 400), share(1, 400, 400));
    }

    #[test]
    fn the_clock_is_seldom_read_and_still_holds_the_total() {
        for (tick_cpu_ns, readings) in [(100, 100..101), (70, 200..800)] {
            let (mut ledger, mut read, mut total_ns) = (Ledger::new(100, at(0, 0), 0), 0, 0);
            for tick in 1..=800 {
                let known = ledger.cpu_ns_at_tick(100 * tick);
                read += u32::from(known.is_none());
                let [kernel, own] =
                    ledger.tick(at(100 * tick, known.unwrap_or(tick_cpu_ns * tick)));
                assert_eq!((kernel.count, own.count), (0, 1));
                total_ns += own.cpu_ns;
            }
            assert!(readings.contains(&read), "{read}");
            assert!(total_ns.abs_diff(800 * tick_cpu_ns) <= 7 * (100 - tick_cpu_ns), "{total_ns}");
            assert_eq!(ledger.cpu_ns_at_tick(80_150), None);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_tick_and_all_cpu_time_are_counted_once(
            ticks in prop::collection::vec((any::<bool>(), 0..10_u64, prop::option::of(10..100_u64)), 0..50),
        ) {
            let (mut ledger, mut shares) = (Ledger::new(100, at(0, 0), 0), Vec::new());
            let last = [(true, 0, None)];
            for (&(is_in_user_code, late_ns, look_ns), tick) in ticks.iter().chain(&last).zip(1..) {
                let now = |after_ns| at(2 * (100 * tick + after_ns), 100 * tick + after_ns);
                if is_in_user_code {
                    shares.extend(ledger.tick(now(late_ns)));
                }
                shares.extend(look_ns.map(|after_ns| ledger.missed(now(after_ns))));
            }
            let count = ticks.len() as u64 + 1;
            prop_assert_eq!(shares.iter().map(|it| it.count).sum::<u64>(), count);
            prop_assert_eq!(shares.iter().map(|it| it.cpu_ns).sum::<u64>(), 100 * count);
            prop_assert!(shares.iter().all(|it| it.wall_ns >= it.cpu_ns));
        }
    }
}
