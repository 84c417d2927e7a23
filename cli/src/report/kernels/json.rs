//! The same as JSON. Scripts rely on these fields: add to them, and never rename one.

use roctap_analysis::Summary;
use roctap_analysis::kernel::{LaunchSite, Launches, Limit, Occupancy, Shape, Share, StackFrame};
use serde::Serialize;

/// What a row of `kernels` has besides its totals.
#[derive(Default, Serialize)]
pub struct Fields<'a> {
    p50_ns: Option<u64>,
    p90_ns: Option<u64>,
    p99_ns: Option<u64>,
    /// That of the first of `shapes`.
    #[serde(flatten)]
    usual: ShapeFields<'a>,
    shapes: Vec<ShapeRow<'a>>,
}

#[derive(Serialize)]
struct ShapeRow<'a> {
    calls: u64,
    total_ns: u64,
    #[serde(flatten)]
    shape: ShapeFields<'a>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct ShapeFields<'a> {
    grid: Option<[u32; 3]>,
    workgroup: Option<[u32; 3]>,
    vgprs: Option<u32>,
    agprs: Option<u32>,
    sgprs: Option<u32>,
    lds_bytes: Option<u32>,
    scratch_bytes: Option<u32>,
    architecture: Option<&'a str>,
    occupancy: Option<OccupancyFields>,
}

#[derive(Clone, Copy, Serialize)]
struct OccupancyFields {
    percent: f64,
    waves_per_simd: f64,
    workgroups_per_cu: u32,
    wave_size: u32,
    limited_by: Option<&'static str>,
}

pub fn fields<'a>(summary: &'a Summary, name: &str) -> Fields<'a> {
    let Some(detail) = summary.kernel_details.get(name) else { return Fields::default() };
    let [p50_ns, p90_ns, p99_ns] = [50, 90, 99].map(|it| Some(detail.percentile_ns(it)));
    let shapes = Vec::from_iter(detail.shapes().into_iter().map(shape_row));
    let usual = shapes.first().map(|row| row.shape).unwrap_or_default();
    Fields { p50_ns, p90_ns, p99_ns, usual, shapes }
}

fn shape_row((shape, Share { calls, total_ns }): (&Shape, Share)) -> ShapeRow<'_> {
    let shape = ShapeFields {
        grid: shape.grid,
        workgroup: shape.workgroup,
        vgprs: shape.registers.map(|it| it.vector),
        agprs: shape.registers.map(|it| it.accumulation),
        sgprs: shape.registers.map(|it| it.scalar),
        lds_bytes: shape.lds_bytes,
        scratch_bytes: shape.scratch_bytes,
        architecture: shape.architecture.as_deref(),
        occupancy: shape.occupancy().map(occupancy_fields),
    };
    ShapeRow { calls, total_ns, shape }
}

fn occupancy_fields(occupancy: Occupancy) -> OccupancyFields {
    OccupancyFields {
        percent: occupancy.percent(),
        waves_per_simd: occupancy.waves_per_simd(),
        workgroups_per_cu: occupancy.workgroups,
        wave_size: occupancy.wave_size,
        limited_by: occupancy.limit.map(Limit::name),
    }
}

/// A row of `launch_sites`.
#[derive(Serialize)]
pub struct SiteRow<'a> {
    kernel: &'a str,
    #[serde(flatten)]
    frame: FrameFields<'a>,
    #[serde(flatten)]
    launches: LaunchFields,
    stacks: Vec<StackRow<'a>>,
}

#[derive(Serialize)]
struct StackRow<'a> {
    #[serde(flatten)]
    launches: LaunchFields,
    frames: Vec<FrameFields<'a>>,
}

#[derive(Serialize)]
struct LaunchFields {
    calls: u64,
    total_ns: u64,
    open_calls: u64,
}

#[derive(Default, Serialize)]
struct FrameFields<'a> {
    function: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u32>,
    module: Option<String>,
    inlined: bool,
}

pub fn sites(summary: &Summary) -> Vec<SiteRow<'_>> {
    let kernels = super::sites::by_kernel(summary).into_iter();
    kernels.flat_map(|(name, _, sites)| sites.iter().map(move |it| site_row(name, it))).collect()
}

fn site_row<'a>(kernel: &'a str, site: &'a LaunchSite) -> SiteRow<'a> {
    let stacks = site.stacks.iter().map(|(frames, launches)| StackRow {
        launches: launch_fields(*launches),
        frames: frames.iter().map(|frame| frame_fields(frame)).collect(),
    });
    let frame = site.frame.as_ref().map(frame_fields).unwrap_or_default();
    SiteRow { kernel, frame, launches: launch_fields(site.launches), stacks: stacks.collect() }
}

fn launch_fields(Launches { finished, open }: Launches) -> LaunchFields {
    LaunchFields { calls: finished.calls, total_ns: finished.total_ns, open_calls: open }
}

fn frame_fields(frame: &StackFrame) -> FrameFields<'_> {
    FrameFields {
        function: Some(&frame.function),
        file: frame.file.as_deref(),
        line: frame.line,
        module: frame.module.as_ref().map(|path| path.display().to_string()),
        inlined: frame.is_inlined,
    }
}
