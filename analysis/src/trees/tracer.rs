//! The settings that the function tracer followed in one image.

use std::fmt;

use roctap_config::filter::Patterns;
use roctap_recording::tree::{Tracing, TracingText};

/// A function with fewer calls costs next to nothing, however short they are.
const NEAR_CALLS: u64 = 100;

/// The settings of the highest revision, as they are read.
#[derive(Default)]
pub(super) struct Recorded {
    pub tracing: Tracing,
    pub texts: Vec<(TracingText, String)>,
}

/// What the analysis needs of those settings.
pub struct Tracer {
    /// The mean below which a function is throttled.
    pub throttle_ns: u64,
    /// How many calls a function needs to be near that threshold.
    pub near_calls: u64,
    /// Whether the API calls, ranges, kernels and copies are the tracer's. Otherwise the API tracer
    /// has recorded them whole.
    pub owns_api: bool,
    /// Whether there is no timeline.
    pub is_summary_only: bool,
    /// What the program calls itself.
    pub label: Option<String>,
    /// Whether `tracer.include` or `tracer.exclude` has left anything out of a tree.
    pub has_left_out: bool,
    include: Option<Patterns>,
    exclude: Option<Patterns>,
}

impl Tracer {
    pub(super) fn new(Recorded { tracing, texts }: Recorded) -> Self {
        let all = |wanted| -> Vec<_> {
            let found = texts.iter().filter(|(what, _)| *what == wanted);
            found.map(|(_, text)| text.clone()).collect()
        };
        // The tracer's patterns were checked, so one that does not compile is damage.
        let patterns = |what| Patterns::new(&all(what)).ok();
        Self {
            throttle_ns: tracing.throttle_ns,
            near_calls: match tracing.throttle_count {
                0 => NEAR_CALLS,
                count => count.min(NEAR_CALLS),
            },
            owns_api: tracing.owns_api,
            is_summary_only: tracing.is_summary_only,
            label: all(TracingText::Label).pop(),
            has_left_out: false,
            include: patterns(TracingText::Include),
            exclude: patterns(TracingText::Exclude),
        }
    }

    /// Whether the patterns keep a function, region or range of this name.
    pub(crate) fn keeps(&self, name: &str) -> bool {
        let matches = |list: &Option<Patterns>| list.as_ref()?.matches(name);
        matches(&self.include) != Some(false) && matches(&self.exclude) != Some(true)
    }
}

impl fmt::Debug for Tracer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Tracer").field("owns_api", &self.owns_api).finish_non_exhaustive()
    }
}
