//! The same as JSON. Scripts rely on these fields: add to them, and never rename one.

use roctap_analysis::Kind;
use roctap_analysis::job::{Clock, Job, Library, Name, Rank, Route, Spread, Spreads, Times};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::gb_per_s;

type Figure = (&'static str, fn(&Times) -> u64);

const FIGURES: [Figure; 9] = [
    ("elapsed_ns", |it| it.elapsed_ns),
    ("compute_ns", |it| it.compute_ns),
    ("gpu_ns", |it| it.gpu_ns),
    ("setup_ns", |it| it.setup_ns),
    ("communication_ns", |it| it.communication_ns),
    ("in_flight_ns", |it| it.in_flight_ns),
    ("exposed_ns", |it| it.exposed_ns),
    ("under_kernels_ns", |it| it.under_kernels_ns),
    ("under_host_ns", |it| it.under_host_ns),
];

#[derive(Serialize)]
pub struct TransferRow<'a> {
    library: &'static str,
    name: &'a str,
    transfers: u64,
    sent_bytes: u64,
    received_bytes: u64,
    timed_bytes: u64,
    total_ns: u64,
    gb_per_s: Option<f64>,
}

#[derive(Serialize)]
pub struct JobRows<'a> {
    size: u64,
    straggler: Option<StragglerRow<'a>>,
    times: ByFigure<SpreadRow>,
    overlap_percent: Option<f64>,
    ranks: Vec<RankRow<'a>>,
    api: Vec<NameRow<'a>>,
    kernels: Vec<NameRow<'a>>,
    copies: Vec<NameRow<'a>>,
    ranges: Vec<NameRow<'a>>,
    functions: Vec<NameRow<'a>>,
    #[serde(serialize_with = "route_rows")]
    matrix: &'a [Route],
    stray_messages: u64,
    clocks: Vec<ClockRow<'a>>,
    clock_error_ns: Option<u64>,
}

/// One value for each of [`FIGURES`].
struct ByFigure<T>([T; FIGURES.len()]);

impl<T: Serialize> Serialize for ByFigure<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        FIGURES.iter().zip(&self.0).try_for_each(|(it, value)| map.serialize_entry(it.0, value))?;
        map.end()
    }
}

#[derive(Serialize)]
struct SpreadRow {
    min: u64,
    min_rank: u32,
    mean: u64,
    max: u64,
    max_rank: u32,
}

#[derive(Serialize)]
struct RankRow<'a> {
    rank: u32,
    host: &'a str,
    pid: u32,
    images: u32,
    complete: bool,
    cpus: Option<&'a str>,
    visible_gpus: Option<&'a str>,
    gpus: Vec<u32>,
    #[serde(flatten)]
    times: ByFigure<u64>,
    overlap_percent: Option<f64>,
    estimated: bool,
    sent_bytes: u64,
    received_bytes: u64,
    waits: WaitsRow,
}

#[derive(Serialize)]
struct WaitsRow {
    delay_ns: u64,
    collectives: u64,
    last_arrivals: u64,
    caused_in_collectives_ns: u64,
    waited_in_collectives_ns: u64,
    caused_in_messages_ns: u64,
    waited_in_messages_ns: u64,
    polled_ns: u64,
    estimated: bool,
}

#[derive(Serialize)]
struct StragglerRow<'a> {
    rank: u32,
    host: &'a str,
    #[serde(flatten)]
    waits: WaitsRow,
    causes: Vec<NameRow<'a>>,
    rivals: &'a [u32],
}

#[derive(Serialize)]
struct NameRow<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    domain: &'a str,
    name: &'a str,
    kind: &'static str,
    ranks: u64,
    calls: CallsRow,
    total_ns: SpreadRow,
    estimated: bool,
}

#[derive(Serialize)]
struct CallsRow {
    min: u64,
    min_rank: u32,
    mean: f64,
    max: u64,
    max_rank: u32,
}

#[derive(Serialize)]
struct RouteRow {
    from: u32,
    to: u32,
    library: &'static str,
    messages: u64,
    bytes: u64,
}

#[derive(Serialize)]
struct ClockRow<'a> {
    host: &'a str,
    ranks: &'a [u32],
    basis: &'static str,
    offset_ns: i64,
    drift_ns: i64,
    correction_ns: i64,
    collectives: u64,
    error_ns: Option<u64>,
}

pub fn transfers(job: &Job) -> Vec<TransferRow<'_>> {
    let rows = job.transfers.iter().map(|((library, name), it)| TransferRow {
        library: library_name(*library),
        name,
        transfers: it.count,
        sent_bytes: it.sent_bytes,
        received_bytes: it.received_bytes,
        timed_bytes: it.timed_bytes,
        total_ns: it.total_ns,
        gb_per_s: gb_per_s(it.timed_bytes, it.total_ns),
    });
    rows.collect()
}

pub fn job(job: &Job) -> Option<JobRows<'_>> {
    let clocks = job.clocks.several();
    let names = |kinds: &[Kind]| {
        job.names.iter().filter(|it| kinds.contains(&it.0.kind)).map(name_row).collect()
    };
    let straggler = job.straggler.as_ref().and_then(|it| {
        let rank = job.rank(it.rank)?;
        let causes = job.causes(rank).into_iter().map(name_row).collect();
        Some(StragglerRow {
            rank: it.rank,
            host: &rank.host,
            waits: waits_row(rank),
            causes,
            rivals: &it.rivals,
        })
    });
    (!job.ranks.is_empty() || !clocks.is_empty()).then(|| JobRows {
        size: job.size,
        straggler,
        times: ByFigure(FIGURES.map(|it| spread_row(&job.spread(|rank| it.1(&rank.times))))),
        overlap_percent: job.times().overlap_percent(),
        ranks: job.ranks.iter().map(rank_row).collect(),
        api: names(&[Kind::Api]),
        kernels: names(&[Kind::Kernel]),
        copies: names(&[Kind::Copy]),
        ranges: names(&[Kind::Range]),
        functions: names(&[Kind::Function, Kind::Region]),
        matrix: &job.routes,
        stray_messages: job.stray_messages,
        clocks: clocks.into_iter().map(clock_row).collect(),
        clock_error_ns: job.clocks.error_ns(),
    })
}

fn library_name(library: Library) -> &'static str {
    match library {
        Library::Mpi => "mpi",
        Library::Rccl => "rccl",
    }
}

fn spread_row(it @ &Spread { min, min_rank, max, max_rank, .. }: &Spread) -> SpreadRow {
    SpreadRow { min, min_rank, mean: it.mean().round() as u64, max, max_rank }
}

fn rank_row(it: &Rank) -> RankRow<'_> {
    RankRow {
        rank: it.rank,
        host: &it.host,
        pid: it.pid,
        images: it.images,
        complete: it.complete,
        cpus: it.placement.as_ref().map(|it| &*it.cpus),
        visible_gpus: it.placement.as_ref().map(|it| &*it.visible_gpus),
        gpus: it.gpus.iter().copied().collect(),
        times: ByFigure(FIGURES.map(|figure| figure.1(&it.times))),
        overlap_percent: it.times.overlap_percent(),
        estimated: it.times.is_estimated,
        sent_bytes: it.transfers.sent_bytes,
        received_bytes: it.transfers.received_bytes,
        waits: waits_row(it),
    }
}

fn waits_row(Rank { waits, .. }: &Rank) -> WaitsRow {
    WaitsRow {
        delay_ns: waits.delay_ns(),
        collectives: waits.collectives,
        last_arrivals: waits.last_arrivals,
        caused_in_collectives_ns: waits.caused_in_collectives_ns,
        waited_in_collectives_ns: waits.waited_in_collectives_ns,
        caused_in_messages_ns: waits.caused_in_messages_ns,
        waited_in_messages_ns: waits.waited_in_messages_ns,
        polled_ns: waits.polled_ns,
        estimated: waits.is_estimated,
    }
}

fn name_row((Name { kind, domain, name }, it): &(Name, Spreads)) -> NameRow<'_> {
    let Spread { min, min_rank, max, max_rank, .. } = it.calls;
    NameRow {
        domain,
        name,
        kind: kind.name(),
        ranks: it.ranks,
        calls: CallsRow { min, min_rank, mean: it.calls.mean(), max, max_rank },
        total_ns: spread_row(&it.total_ns),
        estimated: it.is_estimated,
    }
}

/// Made one at a time, as a job may have millions.
fn route_rows<S: Serializer>(routes: &[Route], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(routes.iter().map(|&Route { from, to, library, flow }| RouteRow {
        from,
        to,
        library: library_name(library),
        messages: flow.messages,
        bytes: flow.bytes,
    }))
}

fn clock_row(it: &Clock) -> ClockRow<'_> {
    ClockRow {
        host: &it.host,
        ranks: &it.ranks,
        basis: it.basis.name(),
        offset_ns: it.offset_ns,
        drift_ns: it.drift_ns,
        correction_ns: it.correction_ns,
        collectives: it.collectives,
        error_ns: it.alignment.error_ns(),
    }
}
