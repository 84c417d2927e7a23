//! The kernels that took the most time, in more detail.

pub mod json;
pub mod sites;

use std::io;

use roctap_analysis::Summary;
use roctap_analysis::kernel::{Detail, LaunchSites, Registers, Shape, Share};

use super::grid::{Page, duration};
use super::notes;

/// Unless all are asked for.
const MAX_KERNELS: usize = 10;
const MAX_SHAPES: usize = 3;

const UNKNOWN: &str = "-";

pub fn write(page: &mut Page, summary: &Summary) -> io::Result<()> {
    let rows = summary.kernels.rows().into_iter();
    let all = rows.filter_map(|(name, _)| Some((name, summary.kernel_details.get(name)?)));
    let all = Vec::from_iter(all);
    let shown = &all[..page.limit(MAX_KERNELS).min(all.len())];

    let durations = shown.iter().map(|&(name, detail)| {
        let cells = [0, 50, 90, 99, 100].map(|it| duration(detail.percentile_ns(it) as f64));
        [&cells[..], std::slice::from_ref(name)].concat()
    });
    let headings = ["Min", "p50", "p90", "p99", "Max", "Name"];
    page.table(&title(page, "Kernel durations", all.len()), &headings, durations)?;

    let most = page.limit(MAX_SHAPES);
    let shapes = shown.iter().flat_map(|&(name, detail)| shape_rows(name, detail, most));
    let headings =
        ["Calls", "Grid", "Group", "Occupancy", "VGPR", "LDS", "Scratch", "SGPR", "Name"];
    page.table(&title(page, "Kernel shapes", all.len()), &headings, shapes)?;
    sites::write(page, summary)
}

fn title(page: &Page, what: &str, kernels: usize) -> String {
    match kernels > page.limit(MAX_KERNELS) {
        true => format!("{what} (of the first {MAX_KERNELS} kernels; --all shows all)"),
        false => what.into(),
    }
}

/// What keeps launch sites from having names and lines.
pub fn notes(summary: &Summary) -> Vec<String> {
    let LaunchSites { by_kernel, troubles } = &summary.launch_sites;
    let mut notes = Vec::from_iter(troubles.iter().map(|(path, why)| notes::no_names(path, why)));
    let frames = by_kernel.values().flatten().filter_map(|site| site.frame.as_ref());
    let mut lacking = frames.filter(|it| it.line.is_none()).filter_map(|it| it.module.as_ref());
    if let Some(path) = lacking.find(|&path| troubles.iter().all(|(other, _)| other != path)) {
        notes.push(format!("launch sites in {} have no lines; build it with -g", path.display()));
    }
    notes
}

/// The first so many shapes, and the launches of the others. A kernel of which a trace tells nothing
/// has neither.
pub fn listed_shapes(detail: &Detail, most: usize) -> (Vec<(&Shape, Share)>, Option<Share>) {
    let mut shapes = detail.shapes();
    shapes.retain(|(shape, _)| shape.grid.is_some() || shape.registers.is_some());
    shapes.truncate(most);
    let rest = detail.rest(shapes.iter().map(|&(_, share)| share));
    let rest = (rest.calls > 0 && !shapes.is_empty()).then_some(rest);
    (shapes, rest)
}

fn shape_rows(name: &str, detail: &Detail, most: usize) -> Vec<Vec<String>> {
    let (shapes, rest) = listed_shapes(detail, most);
    let mut others = <[String; 7]>::default();
    others[0] = "others".into();
    let others = rest.map(|rest| (rest.calls, others));
    let rows = shapes.into_iter().map(|(shape, share)| (share.calls, cells(shape))).chain(others);
    rows.map(|(calls, cells)| [&[calls.to_string()], &cells[..], &[name.into()]].concat()).collect()
}

/// A narrow terminal loses the last ones.
fn cells(shape: &Shape) -> [String; 7] {
    let vgprs = |Registers { vector, accumulation, .. }| match accumulation {
        0 => vector.to_string(),
        _ => format!("{vector}+{accumulation}"),
    };
    let occupancy = shape.occupancy().map(|it| match it.limit {
        Some(limit) => format!("{} {:.0}%", limit.name(), it.percent()),
        None => "100%".into(),
    });
    let cells = [
        shape.grid.map(sides),
        shape.workgroup.map(sides),
        occupancy,
        shape.registers.map(vgprs),
        shape.lds_bytes.map(|bytes| bytes.to_string()),
        shape.scratch_bytes.map(|bytes| bytes.to_string()),
        shape.registers.map(|it| it.scalar.to_string()),
    ];
    cells.map(|cell| cell.unwrap_or_else(|| UNKNOWN.into()))
}

/// Such as `256` or `16x16`.
pub fn sides(sides: [u32; 3]) -> String {
    match sides {
        [x, 1, 1] => x.to_string(),
        [x, y, 1] => format!("{x}x{y}"),
        [x, y, z] => format!("{x}x{y}x{z}"),
    }
}
