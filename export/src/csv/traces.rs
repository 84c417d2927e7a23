//! The columns and rows of the `_trace.csv` files.

use roctap_analysis::{Catalog, Copy, Dispatch, copy_name};

use super::sheet::Sheet;
use crate::rocprof::Span;

pub const API_COLUMNS: &[&str] = &[
    "Domain",
    "Function",
    "Process_Id",
    "Thread_Id",
    "Correlation_Id",
    "Start_Timestamp",
    "End_Timestamp",
];

pub const KERNEL_COLUMNS: &[&str] = &[
    "Kind",
    "Agent_Id",
    "Queue_Id",
    "Stream_Id",
    "Thread_Id",
    "Dispatch_Id",
    "Kernel_Id",
    "Kernel_Name",
    "Correlation_Id",
    "Start_Timestamp",
    "End_Timestamp",
    "LDS_Block_Size",
    "Scratch_Size",
    "VGPR_Count",
    "Accum_VGPR_Count",
    "SGPR_Count",
    "Workgroup_Size_X",
    "Workgroup_Size_Y",
    "Workgroup_Size_Z",
    "Grid_Size_X",
    "Grid_Size_Y",
    "Grid_Size_Z",
];

pub const COPY_COLUMNS: &[&str] = &[
    "Kind",
    "Direction",
    "Stream_Id",
    "Source_Agent_Id",
    "Destination_Agent_Id",
    "Correlation_Id",
    "Start_Timestamp",
    "End_Timestamp",
];

pub fn call(sheet: &mut Sheet, domain: &str, name: &str, pid: u32, span: Span) {
    sheet.text(domain).text(name).integers([pid, span.thread]);
    sheet.integers([span.correlation_id, span.start_ns, span.end_ns]).end_row();
}

pub fn kernel(sheet: &mut Sheet, catalog: &Catalog, dispatch: &Dispatch, stream: u64, span: Span) {
    let Dispatch { launch, grid, workgroup, lds_bytes, scratch_bytes, .. } = *dispatch;
    let symbol = catalog.kernel(launch.kernel_id);
    let kernel = symbol.kernel;
    sheet.text("KERNEL_DISPATCH").text(&agent(catalog, launch.agent_id));
    sheet.integers([launch.queue_id, stream, span.thread.into()]);
    sheet.integers([launch.dispatch_id, launch.kernel_id]).text(symbol.name());
    sheet.integers([span.correlation_id, span.start_ns, span.end_ns]);
    sheet.integers([lds_bytes, scratch_bytes, kernel.vgprs, kernel.accum_vgprs, kernel.sgprs]);
    sheet.integers(workgroup).integers(grid).end_row();
}

pub fn copy(sheet: &mut Sheet, catalog: &Catalog, copy: &Copy, stream: u64, span: Span) {
    let [from, to] = [copy.source_agent_id, copy.destination_agent_id].map(|id| agent(catalog, id));
    sheet.text("MEMORY_COPY").text(copy_name(copy.direction)).integers([stream]);
    sheet.text(&from).text(&to);
    sheet.integers([span.correlation_id, span.start_ns, span.end_ns]).end_row();
}

fn agent(catalog: &Catalog, id: u64) -> String {
    catalog.agent(id).map_or(String::new(), |agent| format!("Agent {}", agent.node))
}
