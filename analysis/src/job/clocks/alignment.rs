//! What is known of one clock, once it is aligned.

use std::sync::Arc;

use super::curve::Curve;
use super::pairs;
use crate::Image;

/// One of the several clocks of a recording.
#[derive(Clone, Debug)]
pub struct Clock {
    /// Whose it is. A host has several if it has time namespaces or was restarted.
    pub host: String,
    /// The ranks that told its time, in order.
    pub ranks: Vec<u32>,
    /// Whether any image with events did.
    pub has_events: bool,
    /// What its alignment rests on.
    pub basis: Basis,
    /// What is added to its times, when its first image began.
    pub offset_ns: i64,
    /// How much that had grown when its last image ended.
    pub drift_ns: i64,
    /// How much of `offset_ns` is not explained by the Unix times.
    pub correction_ns: i64,
    /// How many collectives it was checked against.
    pub collectives: u64,
    /// How its times go onto the common clock.
    pub alignment: Alignment,
}

/// What an alignment rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The others are aligned with this clock.
    Reference,
    /// The Unix times, which no collective contradicts.
    Pairs,
    /// Collectives, which the Unix times did not fit.
    Collectives,
    /// Collectives that contradict each other.
    Contradiction,
    /// Nothing, since it has no Unix time.
    Nothing,
}

impl Basis {
    /// What reports call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reference => "reference",
            Self::Pairs => "clock_pairs",
            Self::Collectives => "collectives",
            Self::Contradiction => "contradiction",
            Self::Nothing => "none",
        }
    }
}

/// How one image's times go onto the common clock. The default leaves them as they are.
#[derive(Clone, Debug)]
pub struct Alignment {
    pub(super) curve: Option<Arc<Curve>>,
    pub(super) error_ns: Option<u64>,
}

impl Default for Alignment {
    fn default() -> Self {
        Self { curve: None, error_ns: Some(0) }
    }
}

impl Alignment {
    /// Onto the Unix time as an image's own host has it. No other image changes the result.
    pub fn to_own_unix_time(image: &Image) -> Self {
        let pairs = pairs::of_image(&image.process, &image.catalog.membership.clock_pairs);
        Self { curve: pairs::to_unix(pairs).map(Arc::new), error_ns: None }
    }

    /// A later time never gives an earlier one. Durations may change by the clocks' drift.
    #[inline]
    pub fn apply(&self, own_ns: u64) -> u64 {
        match &self.curve {
            Some(curve) => curve.added_to(own_ns),
            None => own_ns,
        }
    }

    /// How far a result can be from the common clock's true time, if that is known.
    pub fn error_ns(&self) -> Option<u64> {
        self.error_ns
    }
}
