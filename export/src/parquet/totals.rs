//! The row of an image, and those of its threads' functions.

use roctap_analysis::trees::{Functions, Totals};
use roctap_analysis::{Image, Process};

use super::cell::{Cell, row};
use super::origin::Origin;
use super::part::Part;
use super::schema::Name;

pub fn write(part: &mut Part, origin: &Origin, image: &Image) {
    let Process {
        ref host, ref boot_id, ref program, pid, parent_pid, start_ns, simulated, ..
    } = image.process;
    let label = image.tracer.as_ref().and_then(|tracer| tracer.label.as_deref());
    let (end_ns, placement) = (image.end_ns, image.catalog.membership.placement.as_ref());
    part.add(
        Name::Processes,
        &[
            row![origin.id, &**host, &**boot_id, pid, parent_pid, &**program, label],
            row![origin.unix_ns(start_ns), end_ns.map(|ns| origin.unix_ns(ns)), start_ns],
            row![image.complete, simulated, image.lost_events, image.damaged_chunks],
            row![placement.map(|it| &*it.cpus), placement.map(|it| &*it.visible_gpus)],
        ],
    );
    for tree in &image.trees {
        let mut functions = Functions::default();
        functions.add(tree);
        for (callee, totals) in functions.rows() {
            let Totals { calls, timed_calls, open_calls, total_ns, self_ns, ended, .. } = *totals;
            let place = callee.place.as_ref().map(|(path, at)| (path.to_string_lossy(), *at));
            let (module, offset) = place.unzip();
            let extremes = [ended.min_ns, ended.max_ns].map(|ns| (ended.calls > 0).then_some(ns));
            let measured = totals.measurements.iter().map(|it| (it.name.clone(), it.total));
            part.add(
                Name::Functions,
                &[
                    row![origin.id, tree.thread, &*tree.thread_name, &*callee.name],
                    row![callee.kind.name(), module.as_deref(), offset, calls, timed_calls],
                    row![open_calls, total_ns, self_ns, totals.estimated_ns],
                    row![extremes[0], extremes[1], totals.throttled],
                    &[Cell::Amounts(&Vec::from_iter(measured))],
                ],
            );
        }
    }
}
