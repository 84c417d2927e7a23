//! The background series as tracks.
//!
//! The viewer's counters can show only a growth of memory and a use of energy. Any other series is
//! a graph of markers, which gives each reading as it is.

use std::collections::HashMap;

use fxprof_processed_profile::{
    CategoryHandle, MarkerFieldFlags, MarkerFieldFormat, MarkerGraphType, MarkerLocations,
    MarkerTiming, Profile, StaticSchemaMarker, StaticSchemaMarkerField, StaticSchemaMarkerGraph,
    StringHandle,
};
use roctap_analysis::samples::{Quantity, Series};
use roctap_analysis::{Image, Unreadable};

use super::threads::Threads;

/// A watt for a nanosecond, in picowatt-hours.
const PWH_PER_WATT_NS: f64 = 1.0 / 3.6;

pub(super) fn add(threads: &mut Threads, image: &Image) -> Result<(), Unreadable> {
    let (mut counters, mut last) = (HashMap::new(), HashMap::new());
    image.visit_series(|series, time_ns, value| {
        // A counter also needs its process to have a thread.
        let main = threads.thread_at(image.process.pid, image.process.start_ns);
        let (last_ns, last_value) = last.insert(series, (time_ns, value)).unwrap_or((time_ns, 0.0));
        let time = threads.time(time_ns);
        let (category, change) = match series.quantity {
            Quantity::ResidentMemory => ("Memory", value - last_value),
            Quantity::GpuPower => {
                ("power", value * time_ns.saturating_sub(last_ns) as f64 * PWH_PER_WATT_NS)
            }
            _ => {
                let name = threads.profile.intern_string(&format!(
                    "{} ({})",
                    title(series),
                    series.unit()
                ));
                threads.profile.add_marker(
                    main,
                    MarkerTiming::Instant(time),
                    Reading { name, value },
                );
                return;
            }
        };
        let counter = *counters.entry(series).or_insert_with(|| {
            let (process, title) = (threads.process(), title(series));
            let counter = threads.profile.add_counter(process, &title, category, &title);
            // The viewer ignores a counter's first change.
            if change != 0.0 {
                threads.profile.add_counter_sample(counter, time, 0.0, 0);
            }
            counter
        });
        threads.profile.add_counter_sample(counter, time, change, 0);
    })
}

fn title(series: Series) -> String {
    series.gpu.map_or(series.name().into(), |gpu| format!("{} {gpu}", series.name()))
}

struct Reading {
    name: StringHandle,
    value: f64,
}

impl StaticSchemaMarker for Reading {
    const UNIQUE_MARKER_TYPE_NAME: &'static str = "Reading";
    const LOCATIONS: MarkerLocations = MarkerLocations::empty();
    const FIELDS: &'static [StaticSchemaMarkerField] = &[StaticSchemaMarkerField {
        key: "value",
        label: "Value",
        format: MarkerFieldFormat::Decimal,
        flags: MarkerFieldFlags::empty(),
    }];
    const GRAPHS: &'static [StaticSchemaMarkerGraph] =
        &[StaticSchemaMarkerGraph { key: "value", graph_type: MarkerGraphType::Line, color: None }];

    fn name(&self, _: &mut Profile) -> StringHandle {
        self.name
    }

    fn category(&self, _: &mut Profile) -> CategoryHandle {
        CategoryHandle::OTHER
    }

    fn string_field_value(&self, _: u32) -> StringHandle {
        self.name
    }

    fn number_field_value(&self, _: u32) -> f64 {
        self.value
    }
}
