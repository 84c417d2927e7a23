//! The views that queries are written for, with the names and columns of rocpd's.
//!
//! Those of events join each image's own tables by their row ids, and only then put the images
//! together, so a query needs no index however many there are.

use rusqlite::{Connection, Result};

use super::schema;

/// SQLite allows 500 in one `UNION`.
const MAX_TERMS: usize = 256;

const HOST: &str = "n.id nid, machine_id, system_name, hostname, n.release system_release, \
    n.version system_version, p.guid, p.ppid, p.pid";
const CATEGORY: &str = "(SELECT string FROM rocpd_string@ WHERE id = e.category_id) category";
const TIMES: &str = "x.start, x.end, x.end - x.start duration";
const IDS: &str = "e.stack_id, e.parent_stack_id, e.correlation_id corr_id";
const WITH_EVENT: &str = "x JOIN rocpd_event@ e ON e.id = x.event_id";

/// `@` stands for an image's suffix. A thread's row has the thread's id, and a process's its own.
fn of_each_image() -> [(&'static str, String); 8] {
    let agent = |table: &str, prefix: &str| {
        format!(
            "{table}.absolute_index {prefix}_abs_index, {table}.logical_index {prefix}_log_index, \
             {table}.type_index {prefix}_type_index, {table}.type {prefix}_type"
        )
    };
    let (own, to, from) = (agent("a", "agent"), agent("d", "dst_agent"), agent("s", "src_agent"));
    let rest = format!("x.event_id, {IDS}, e.extdata, e.call_stack, e.line_info");
    let data = |keys: &str| {
        let cells = keys.split(' ').map(|key| format!("json_extract(extdata, '$.{key}') {key}"));
        Vec::from_iter(cells).join(", ")
    };
    [
        (
            "processes",
            format!(
                "{HOST}, init, p.start, p.end, fini, command \
                 FROM rocpd_info_process@ p, rocpd_info_node@ n"
            ),
        ),
        (
            "threads",
            format!(
                "{HOST}, tid, t.start, t.end, name \
                 FROM rocpd_info_thread@ t, rocpd_info_process@ p, rocpd_info_node@ n"
            ),
        ),
        (
            "code_objects",
            format!(
                "id, guid, nid, pid, agent_id agent_abs_index, uri, load_base, load_size, \
                 load_delta, storage_type storage_type_str, {} FROM rocpd_info_code_object@",
                data("code_object_size storage_type memory_base memory_size")
            ),
        ),
        (
            "kernel_symbols",
            format!(
                "id, guid, nid, pid, code_object_id, kernel_name, display_name, kernel_object, \
                 kernarg_segment_size, kernarg_segment_alignment, group_segment_size, \
                 private_segment_size, sgpr_count, arch_vgpr_count, accum_vgpr_count, {} \
                 FROM rocpd_info_kernel_symbol@",
                data(
                    "kernel_symbol_size kernel_id kernel_code_entry_byte_offset \
                     formatted_kernel_name demangled_kernel_name truncated_kernel_name kernel_address"
                )
            ),
        ),
        (
            "regions",
            format!(
                "x.id, x.guid, {CATEGORY}, s.string name, x.nid, x.pid, x.tid, {TIMES}, {rest} \
                 FROM rocpd_region@ {WITH_EVENT} JOIN rocpd_string@ s ON s.id = x.name_id"
            ),
        ),
        (
            "samples",
            format!(
                "x.id, x.guid, {CATEGORY}, s.string name, t.nid, t.pid, t.tid, x.timestamp, {rest} \
                 FROM rocpd_sample@ {WITH_EVENT} JOIN rocpd_track@ t ON t.id = x.track_id \
                 JOIN rocpd_string@ s ON s.id = t.name_id"
            ),
        ),
        (
            "kernels",
            format!(
                "x.id, x.guid, x.tid, {CATEGORY}, '' region, k.display_name name, x.nid, x.pid, \
                 {own}, k.code_object_id, x.kernel_id, x.dispatch_id, x.stream_id, x.queue_id, \
                 q.name queue, st.name stream, {TIMES}, grid_size_x grid_x, grid_size_y grid_y, \
                 grid_size_z grid_z, workgroup_size_x workgroup_x, workgroup_size_y workgroup_y, \
                 workgroup_size_z workgroup_z, x.group_segment_size lds_size, \
                 x.private_segment_size scratch_size, k.arch_vgpr_count vgpr_count, \
                 k.accum_vgpr_count, k.sgpr_count, k.group_segment_size static_lds_size, \
                 k.private_segment_size static_scratch_size, {IDS} \
                 FROM rocpd_kernel_dispatch@ {WITH_EVENT} \
                 JOIN rocpd_info_kernel_symbol@ k ON k.id = x.kernel_id \
                 JOIN rocpd_info_agent@ a ON a.id = x.agent_id \
                 JOIN rocpd_info_queue@ q ON q.id = x.queue_id \
                 JOIN rocpd_info_stream@ st ON st.id = x.stream_id"
            ),
        ),
        (
            "memory_copies",
            format!(
                "x.id, x.guid, {CATEGORY}, x.nid, x.pid, x.tid, {TIMES}, n.string name, \
                 NULL region_name, x.stream_id, x.queue_id, st.name stream_name, NULL queue_name, \
                 x.size, d.name dst_device, {to}, x.dst_address, s.name src_device, {from}, \
                 x.src_address, {IDS} \
                 FROM rocpd_memory_copy@ {WITH_EVENT} JOIN rocpd_string@ n ON n.id = x.name_id \
                 JOIN rocpd_info_agent@ d ON d.id = x.dst_agent_id \
                 JOIN rocpd_info_agent@ s ON s.id = x.src_agent_id \
                 JOIN rocpd_info_stream@ st ON st.id = x.stream_id"
            ),
        ),
    ]
}

pub fn create(database: &Connection, suffixes: &[String]) -> Result<()> {
    let create = |name: &str, selected: &str, suffixes: &[String]| {
        let terms = suffixes.iter().map(|it| format!("SELECT {}", selected.replace('@', it)));
        database.execute_batch(&format!("CREATE VIEW {name} AS {}", union(terms.collect())))
    };
    for (table, is_in_all) in schema::names() {
        let suffixes = if is_in_all { suffixes } else { &suffixes[..1] };
        create(&format!("rocpd_{table}"), &format!("* FROM rocpd_{table}@"), suffixes)?;
    }
    for (name, selected) in of_each_image() {
        create(name, &selected, suffixes)?;
    }
    database.execute_batch(include_str!("derived.sql"))
}

fn union(terms: Vec<String>) -> String {
    const BETWEEN: &str = " UNION ALL ";
    if terms.len() <= MAX_TERMS {
        return terms.join(BETWEEN);
    }
    let nest = |terms: &[String]| format!("SELECT * FROM ({})", terms.join(BETWEEN));
    union(terms.chunks(MAX_TERMS).map(nest).collect())
}
