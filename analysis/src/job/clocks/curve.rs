//! An offset between two clocks that changes with time.

/// Two clocks are taken to drift apart by at most one part in this many. It is the most by which
/// the kernel lets NTP correct a clock's rate, and several times a crystal's tolerance.
pub(super) const DRIFT: u64 = 2000;

/// `later - earlier`, as far as it fits.
pub(super) fn offset(later: u64, earlier: u64) -> i64 {
    later.checked_signed_diff(earlier).unwrap_or(if later > earlier { i64::MAX } else { i64::MIN })
}

/// Straight between its knots, and level beyond them. With none it is zero.
#[derive(Clone, Debug, Default)]
pub(super) struct Curve(Vec<(u64, i64)>);

impl Curve {
    /// A knot is raised if adding the curve to a time would otherwise turn that time back.
    pub fn through(mut knots: Vec<(u64, i64)>) -> Self {
        knots.sort_unstable();
        knots.dedup_by_key(|knot| knot.0);
        for at in 1..knots.len() {
            let ((before_ns, before), (time_ns, value)) = (knots[at - 1], knots[at]);
            knots[at].1 = value.max(before.saturating_sub_unsigned(time_ns - before_ns));
        }
        if knots.iter().all(|knot| knot.1 == knots[0].1) {
            knots.truncate(1);
        }
        Self(knots)
    }

    #[inline]
    pub fn at(&self, time_ns: u64) -> i64 {
        match self.0[..] {
            [(_, level)] => level,
            _ => self.between_knots(time_ns),
        }
    }

    fn between_knots(&self, time_ns: u64) -> i64 {
        let next = self.0.partition_point(|knot| knot.0 <= time_ns);
        match (self.0[..next].last(), self.0.get(next)) {
            (Some(&(from_ns, from)), Some(&(to_ns, to))) => {
                let scaled = u128::from(to.abs_diff(from)) * u128::from(time_ns - from_ns);
                let change = (scaled / u128::from(to_ns - from_ns)) as u64;
                match to < from {
                    true => from.saturating_sub_unsigned(change),
                    false => from.saturating_add_unsigned(change),
                }
            }
            (Some(only), None) | (None, Some(only)) => only.1,
            (None, None) => 0,
        }
    }

    #[inline]
    pub fn added_to(&self, time_ns: u64) -> u64 {
        time_ns.saturating_add_signed(self.at(time_ns))
    }

    pub fn times(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|knot| knot.0)
    }

    pub fn raised(&self, by: i64) -> Self {
        let knots = if self.0.is_empty() { &[(0, 0)] } else { &self.0[..] };
        Self(knots.iter().map(|&(ns, value)| (ns, value.saturating_add(by))).collect())
    }

    /// The curve that takes this one's sums back to their times.
    pub fn inverse(&self) -> Self {
        let back = |&(ns, by): &(u64, i64)| (ns.saturating_add_signed(by), by.saturating_neg());
        Self::through(self.0.iter().map(back).collect())
    }

    /// The curve that adds this one and then `next`.
    pub fn then(&self, next: &Self) -> Self {
        let back = self.inverse();
        let times = self.times().chain(next.times().map(|ns| back.added_to(ns)));
        let both = |ns| (ns, self.at(ns).saturating_add(next.at(self.added_to(ns))));
        Self::through(times.map(both).collect())
    }
}
