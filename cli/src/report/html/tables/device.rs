//! The tables of what ran on the GPUs, and of their memory.

use roctap_analysis::Summary;
use roctap_analysis::kernel::Launches;
use roctap_export::html::Unit::{Bytes, Count, Name, Ns, Percent, Text};
use roctap_export::html::{Cell, Table};

use super::totals;
use crate::report::kernels::{listed_shapes, sides, sites};
use crate::report::{devices, job};

/// A kernel's other shapes share one row.
const MAX_SHAPES: usize = 16;

pub fn kernels(summary: &Summary) -> Table {
    totals("Kernels", &summary.kernels, &[("p50", Ns), ("p90", Ns), ("p99", Ns)], |name, _| {
        let detail = summary.kernel_details.get(name);
        [50, 90, 99].map(|percent| detail.map(|it| it.percentile_ns(percent)).into()).into()
    })
}

pub fn shapes(summary: &Summary) -> Table {
    let columns = [
        ("Name", Name),
        ("Calls", Count),
        ("Total", Ns),
        ("Grid", Text),
        ("Workgroup", Text),
        ("Occupancy", Percent),
        ("Limited by", Text),
        ("VGPR", Count),
        ("AGPR", Count),
        ("SGPR", Count),
        ("LDS", Bytes),
        ("Scratch", Bytes),
    ];
    let mut rows = Vec::new();
    for (name, _) in summary.kernels.rows() {
        let Some(detail) = summary.kernel_details.get(name) else { continue };
        let (shapes, rest) = listed_shapes(detail, MAX_SHAPES);
        for (shape, share) in &shapes {
            let [grid, workgroup] = [shape.grid, shape.workgroup].map(|it| it.map(sides));
            let (occupancy, registers) = (shape.occupancy(), shape.registers);
            rows.push(row![
                &**name,
                share.calls,
                share.total_ns,
                grid.as_deref(),
                workgroup.as_deref(),
                occupancy.map(|it| it.percent()),
                occupancy.and_then(|it| it.limit).map(|limit| limit.name()),
                registers.map(|it| it.vector),
                registers.map(|it| it.accumulation),
                registers.map(|it| it.scalar),
                shape.lds_bytes,
                shape.scratch_bytes,
            ]);
        }
        if let Some(rest) = rest {
            rows.push_mut(row![&**name, rest.calls, rest.total_ns, "others"])
                .resize(columns.len(), Cell::Unknown);
        }
    }
    Table::new("Kernel shapes", &columns, rows)
}

pub fn launch_sites(summary: &Summary) -> Table {
    let rows = sites::by_kernel(summary).into_iter().flat_map(|(name, _, sites)| {
        sites.iter().map(move |site| {
            let (label, Launches { finished, open }) = (sites::label(site), site.launches);
            row![name, &*label, finished.calls, finished.total_ns, open]
        })
    });
    let columns =
        [("Name", Name), ("Launched from", Name), ("Calls", Count), ("Total", Ns), ("Open", Count)];
    Table::new("Launch sites", &columns, rows)
}

pub fn copies(summary: &Summary) -> Table {
    totals("Copies", &summary.copies, &[("Size", Bytes), ("GB/s", Count)], |name, row| {
        let bytes = summary.copied_bytes.get(name).copied();
        row![bytes, bytes.and_then(|bytes| job::gb_per_s(bytes, row.total_ns))]
    })
}

pub fn gpus(summary: &Summary) -> Table {
    let rows = devices::uses(summary).map(|(entry, it)| {
        let memory = entry.diagnosis.memory.iter().find(|memory| memory.gpu == it.gpu);
        let peak = memory.map(|memory| Cell::total(memory.peak_bytes, memory.is_partial));
        let (place, busy) =
            (devices::place(&entry.process, it.gpu), Cell::total(it.busy_ns, it.is_estimated));
        row![&*place, busy, it.span_ns, it.percent(), peak]
    });
    let columns = [
        ("GPU", Text),
        ("Busy", Ns),
        ("First work to last", Ns),
        ("Share", Percent),
        ("Peak memory", Bytes),
    ];
    Table::new("GPUs", &columns, rows)
}

pub fn live_at_peak(summary: &Summary) -> Table {
    let rows = devices::memories(summary).into_iter().flat_map(|(entry, memory)| {
        let place = devices::place(&entry.process, memory.gpu);
        memory
            .live_at_peak
            .iter()
            .map(move |it| row![&*devices::maker(it), &*place, it.bytes(), it.count, it.each_bytes])
    });
    let columns =
        [("Made by", Text), ("GPU", Text), ("Size", Bytes), ("Blocks", Count), ("Each", Bytes)];
    Table::new("Memory at its peak", &columns, rows)
}
