//! The report's `sampling` object. Scripts rely on these fields: add to them, and never rename one.

use std::collections::BTreeMap;

use roctap_analysis::Process;
use roctap_analysis::samples::{Bucket, Group, Limits, Row, Site, Spread, Timeline, Weights};
use roctap_analysis::symbols::Trouble;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::Sampled;

#[derive(Serialize)]
pub struct Sampling<'a> {
    weight: &'a str,
    frequency_hz: Option<f64>,
    achieved_hz: Option<f64>,
    wall_frequency_hz: Option<f64>,
    wall_achieved_hz: Option<f64>,
    source: Option<&'static str>,
    perf_error: Option<String>,
    max_depth: u32,
    total: WeightsRow,
    user_samples: u64,
    kernel_samples: u64,
    blocked_samples: u64,
    truncated: Truncated,
    unnamed_files: Vec<FileRow>,
    #[serde(flatten)]
    merged: Option<Views<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    threads: Option<Vec<ThreadRow<'a>>>,
    series: Vec<SeriesRow<'a>>,
}

#[derive(Serialize)]
struct WeightsRow {
    samples: u64,
    cpu_ns: u64,
    wall_ns: u64,
    measurements: BTreeMap<String, u64>,
}

#[derive(Serialize)]
struct Truncated {
    depth: u64,
    unwinding: u64,
}

#[derive(Serialize)]
struct FileRow {
    path: String,
    reason: &'static str,
}

#[derive(Serialize)]
struct ProcessRow<'a> {
    pid: u32,
    rank: Option<u32>,
    host: &'a str,
}

#[derive(Serialize)]
struct ThreadRow<'a> {
    #[serde(flatten)]
    process: ProcessRow<'a>,
    thread: u32,
    thread_name: &'a str,
    total: WeightsRow,
    #[serde(flatten)]
    views: Views<'a>,
}

#[derive(Serialize)]
struct SiteRow<'a> {
    name: &'a str,
    module: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    self_percent: Option<f64>,
    #[serde(rename = "self")]
    own: WeightsRow,
}

#[derive(Serialize)]
struct FunctionRow<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    depth: Option<usize>,
    #[serde(flatten)]
    site: SiteRow<'a>,
    total_percent: Option<f64>,
    total: WeightsRow,
}

#[derive(Serialize)]
struct BucketRow<'a> {
    start_ns: u64,
    end_ns: u64,
    total: WeightsRow,
    functions: Vec<SiteRow<'a>>,
}

#[derive(Serialize)]
struct SeriesRow<'a> {
    #[serde(flatten)]
    process: ProcessRow<'a>,
    name: &'static str,
    gpu: Option<u32>,
    unit: &'static str,
    readings: u64,
    min: f64,
    mean: f64,
    max: f64,
}

/// One group's rows, which are made as they are written, since a job may have millions.
struct Views<'a> {
    sampled: &'a Sampled<'a>,
    group: &'a Group,
}

/// The items that a function makes.
struct Lazy<F>(F);

impl<'a> Sampling<'a> {
    pub fn of(sampled: &'a Sampled) -> Self {
        let (counts, groups) = (sampled.samples.counts(), &sampled.profile.groups);
        let [frequency_hz, wall_frequency_hz] = sampled.frequencies_hz();
        let threads = groups.iter().filter_map(|group| {
            let owner = group.owner.as_ref()?;
            let (process, thread, thread_name) =
                (process_row(&owner.process), owner.thread.id, &*owner.thread.name);
            let (total, views) = (weights_row(&group.total), Views { sampled, group });
            Some(ThreadRow { process, thread, thread_name, total, views })
        });
        let series = sampled.summary.sampled().flat_map(|(entry, overview)| {
            overview.series.iter().map(|(series, &Spread { readings, min, mean, max })| {
                let (process, name, unit) =
                    (process_row(&entry.process), series.name(), series.unit());
                SeriesRow { process, name, gpu: series.gpu, unit, readings, min, mean, max }
            })
        });
        let file_row = |(path, trouble): (std::path::PathBuf, _)| FileRow {
            path: path.display().to_string(),
            reason: match trouble {
                Trouble::Changed => "changed",
                Trouble::Unreadable(_) => "unreadable",
                Trouble::Stripped => "stripped",
                Trouble::Refused(_) => "refused",
                Trouble::Swollen => "swollen",
            },
        };
        Self {
            weight: sampled.weight.name(),
            frequency_hz,
            achieved_hz: counts.running().hertz(),
            wall_frequency_hz,
            wall_achieved_hz: counts.blocked_hertz(),
            source: match (counts.by_perf.samples, counts.by_timer.samples) {
                (0, 0) => None,
                (_, 0) => Some("perf"),
                (0, _) => Some("timer"),
                _ => Some("mixed"),
            },
            perf_error: sampled.perf_error().map(|error| error.to_string()),
            max_depth: sampled.settings().max_depth,
            total: weights_row(&sampled.total),
            user_samples: counts.running().samples,
            kernel_samples: counts.kernel,
            blocked_samples: counts.blocked,
            truncated: Truncated { depth: counts.cut_by_depth, unwinding: counts.cut_by_unwinding },
            unnamed_files: sampled.samples.symbol_troubles().into_iter().map(file_row).collect(),
            merged: groups
                .iter()
                .find(|it| it.owner.is_none())
                .map(|group| Views { sampled, group }),
            threads: sampled.views.per_thread.then(|| threads.collect()),
            series: series.collect(),
        }
    }
}

impl Serialize for Views<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Sampled { top_down, views, profile, .. } = self.sampled;
        let (tree, mut map) = (self.sampled.tree(self.group), serializer.serialize_map(None)?);
        let flat = |row| FunctionRow { depth: None, ..self.function(row) };
        map.serialize_entry("functions", &Lazy(|| tree.flat().into_iter().map(flat)))?;
        let nested = |row| self.function(row);
        if *top_down {
            map.serialize_entry("tree", &Lazy(|| tree.top_down(Limits::NONE).map(nested)))?;
        }
        if views.bottom_up {
            map.serialize_entry("bottom_up", &Lazy(|| tree.bottom_up(Limits::NONE).map(nested)))?;
        }
        if views.timeline.is_some() {
            let buckets = || profile.timeline.iter().flat_map(|timeline| self.buckets(timeline));
            map.serialize_entry("timeline", &Lazy(buckets))?;
        }
        map.end()
    }
}

impl<'a> Views<'a> {
    fn function(&self, row: Row) -> FunctionRow<'a> {
        FunctionRow {
            depth: Some(row.depth),
            site: self.site(row.site, &row.own, &self.group.total),
            total_percent: self.percent(&row.total, &self.group.total),
            total: weights_row(&row.total),
        }
    }

    fn buckets(&self, timeline: &Timeline) -> impl Iterator<Item = BucketRow<'a>> {
        let (Sampled { samples, choice, weight, .. }, empty) = (self.sampled, Bucket::default());
        let edge =
            |place| timeline.start_ns.saturating_add(timeline.bucket_ns.saturating_mul(place));
        (0..timeline.buckets).map(move |place| {
            let bucket = self.group.buckets.get(&place).unwrap_or(&empty);
            let leaves = bucket.leaves(samples.stacks(), choice.lines, weight).into_iter();
            BucketRow {
                start_ns: edge(place as u64),
                end_ns: edge(place as u64 + 1),
                total: weights_row(&bucket.total),
                functions: leaves
                    .map(|(site, own)| self.site(&site, &own, &bucket.total))
                    .collect(),
            }
        })
    }

    fn site(&self, site: &Site, own: &Weights, whole: &Weights) -> SiteRow<'a> {
        let function = &self.sampled.samples.stacks()[site.function];
        SiteRow {
            name: &function.name,
            module: function.module.as_ref().map(|module| module.path.display().to_string()),
            file: site.file.as_deref().map(String::from),
            line: site.line,
            self_percent: self.percent(own, whole),
            own: weights_row(own),
        }
    }

    fn percent(&self, part: &Weights, whole: &Weights) -> Option<f64> {
        let whole = whole.get(&self.sampled.weight).filter(|&whole| whole > 0)?;
        Some(100.0 * part.get(&self.sampled.weight)? as f64 / whole as f64)
    }
}

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Lazy<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

fn process_row(process: &Process) -> ProcessRow<'_> {
    ProcessRow { pid: process.pid, rank: process.rank, host: &process.host }
}

fn weights_row(weights: &Weights) -> WeightsRow {
    let Weights { samples, cpu_ns, wall_ns, ref measurements } = *weights;
    let measurements = measurements.iter().map(|(name, value)| (name.to_string(), *value));
    WeightsRow { samples, cpu_ns, wall_ns, measurements: measurements.collect() }
}
