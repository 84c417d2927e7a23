//! pprof's `profile.proto`, gzipped: one sample for each thread, state and stack, with every weight.
//!
//! Memory grows with the distinct stacks of one image, and with the distinct frames of all.

mod tables;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use roctap_analysis::samples::{Samples, Thread, Weight, Weights};
use roctap_analysis::{Process, Summary};
use tables::Tables;

use crate::protobuf::Message;
use crate::{Error, output, state_name};

/// The fields of `Profile`.
const SAMPLE_TYPE: u64 = 1;
const SAMPLE: u64 = 2;
const TIME_NANOS: u64 = 9;
const DURATION_NANOS: u64 = 10;
const PERIOD_TYPE: u64 = 11;
const PERIOD: u64 = 12;
const DEFAULT_SAMPLE_TYPE: u64 = 14;

/// Writes the file `path`, in which `shown` is the weight that pprof starts with.
pub fn write(
    samples: &mut Samples,
    summary: &Summary,
    shown: &Weight,
    path: &Path,
) -> Result<(), Error> {
    output::replace_file(path, |out| {
        let mut out = GzEncoder::new(out, Compression::default());
        let (weights, mut tables) = (Weight::all(summary), Tables::new());
        weights.iter().for_each(|weight| value_type(&mut tables, SAMPLE_TYPE, weight));
        let shown = tables.string(shown.name());
        tables.message.uint(DEFAULT_SAMPLE_TYPE, shown);
        if let Some((_, overview)) = summary.sampled().next() {
            value_type(&mut tables, PERIOD_TYPE, &Weight::Cpu);
            tables.message.uint(PERIOD, signed(overview.settings.cpu_period_ns));
        }

        let (mut first_ns, mut last_ns) = (u64::MAX, 0);
        for image in samples.images() {
            let clock = summary.job.clocks.unix_alignment(&image.process);
            let mut sums = BTreeMap::<_, Weights>::new();
            samples.visit(&image, |sample, _| {
                let key = (sample.thread.serial, state_name(sample.state), sample.stack);
                sums.entry(key).or_default().add(&sample.weights);
                let end_ns = clock.apply(sample.time_ns);
                first_ns = first_ns.min(end_ns.saturating_sub(sample.weights.wall_ns));
                last_ns = last_ns.max(end_ns);
            })?;
            let Some(overview) = &image.sampler else { continue };
            for ((serial, state, stack), sum) in sums {
                let locations = tables.locations(samples.stacks(), stack);
                let labels = labels(&image.process, &overview.threads[&serial], state);
                let values = weights.iter().map(|weight| signed(sum.get(weight).unwrap_or(0)));
                sample(&mut tables, &locations, values, &labels);
                out.write_all(&tables.message.0)?;
                tables.message.0.clear();
            }
        }
        if let Some(duration_ns) = last_ns.checked_sub(first_ns) {
            tables.message.uint(TIME_NANOS, signed(first_ns));
            tables.message.uint(DURATION_NANOS, signed(duration_ns));
        }
        out.write_all(&tables.message.0)?;
        Ok(out.finish()?.flush()?)
    })
}

fn value_type(tables: &mut Tables, field: u64, weight: &Weight) {
    let unit = if weight.unit() == "ns" { "nanoseconds" } else { weight.unit() };
    let numbers = [tables.string(weight.name()), tables.string(unit)];
    tables.message.nested(field, |message| in_order(message, &numbers));
}

fn sample(
    tables: &mut Tables,
    locations: &[u64],
    values: impl Iterator<Item = u64>,
    labels: &[(&str, String)],
) {
    const LOCATION_ID: u64 = 1;
    const VALUE: u64 = 2;
    const LABEL: u64 = 3;
    let labels: Vec<_> =
        labels.iter().map(|(key, text)| [tables.string(key), tables.string(text)]).collect();
    tables.message.nested(SAMPLE, |message| {
        locations.iter().for_each(|&id| message.uint(LOCATION_ID, id));
        values.for_each(|value| message.uint(VALUE, value));
        labels.iter().for_each(|label| message.nested(LABEL, |message| in_order(message, label)));
    });
}

/// Ids are text too, since pprof takes a number for a quantity, and drops one that is zero.
fn labels(process: &Process, thread: &Thread, state: &str) -> Vec<(&'static str, String)> {
    let mut labels = vec![
        ("host", process.host.clone()),
        ("process", process.program_name().into()),
        ("pid", process.pid.to_string()),
        ("thread", thread.name.clone()),
        ("tid", thread.id.to_string()),
        ("state", state.into()),
    ];
    labels.extend(process.rank.map(|rank| ("rank", rank.to_string())));
    labels
}

/// Writes the fields 1, 2 and so on.
fn in_order(message: &mut Message, numbers: &[u64]) {
    (1..).zip(numbers).for_each(|(field, &number)| message.uint(field, number));
}

/// The format's numbers are signed.
fn signed(number: u64) -> u64 {
    number.min(i64::MAX as u64)
}
