//! The window's settings, which do not change once the process has started.

use roctap_config::Value;
use roctap_config::instances::Instances;
use roctap_config::schema::*;
use roctap_recording::window::Reasons;

use crate::host::{Host, has_plugin};
use crate::{sanitizers, settings};

/// A time of zero stands for none.
pub(super) struct Plan {
    pub delay_ns: u64,
    pub duration_ns: u64,
    pub range: Option<Instances>,
    starts_paused: bool,
    pub takes_orders: bool,
    pub always_listens: bool,
    pub poll_ns: u64,
    /// The function tracer passes on the events that concern threads.
    pub has_tracer: bool,
}

impl Plan {
    /// Under AMD's host, every key has its default.
    pub fn read(host: &Host) -> Result<Self, String> {
        let value = |key| settings::value_or_default(host, key);
        let is_on = |key| value(key) == Some(Value::Switch(true));
        let ns = |key| match value(key) {
            Some(Value::Number(seconds)) => (seconds * 1e9) as u64,
            _ => 0,
        };
        let range = value(&WINDOW_RANGE).map(|it| it.texts().concat()).filter(|it| !it.is_empty());
        // Those sanitizers end a child that starts a thread, if its parent had one.
        let is_usual = || value(&WINDOW_CTL).is_none() && sanitizers::watchful().is_none();
        Ok(Self {
            delay_ns: ns(&WINDOW_DELAY),
            duration_ns: ns(&WINDOW_DURATION),
            range: range.map(|text| Instances::parse(&text)).transpose()?,
            starts_paused: is_on(&START_PAUSED),
            takes_orders: is_on(&WINDOW_CTL) || is_usual(),
            always_listens: is_on(&WINDOW_CTL),
            poll_ns: ns(&WINDOW_POLL),
            has_tracer: has_plugin(c"tracer"),
        })
    }

    /// Why the process starts paused. A delay or a range says what is to end that.
    pub fn first_reasons(&self) -> Reasons {
        let only_if = |holds, reason| if holds { reason } else { Reasons::NONE };
        match only_if(self.delay_ns > 0, Reasons::DELAY)
            | only_if(self.range.is_some(), Reasons::RANGE)
        {
            Reasons::NONE => only_if(self.starts_paused, Reasons::START),
            reasons => reasons,
        }
    }
}
