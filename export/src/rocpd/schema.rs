//! The tables of one image. Their names, and the names and order of their columns, are rocpd's.

use std::hash::{DefaultHasher, Hash, Hasher};

use roctap_analysis::Process;
use rusqlite::{Connection, Params, Result, Statement};

const VERSION: &str = "3";

/// Each name follows `rocpd_`. The columns follow `id`, and have the types that [`declare`] gives.
const TABLES: [(&str, &str); 16] = [
    ("metadata", "tag:text value:text"),
    ("string", "guid string:text"),
    (
        "info_node",
        "guid hash machine_id:text system_name:text hostname:text release:text version:text \
         hardware_name:text domain_name:text",
    ),
    (
        "info_process",
        "guid nid ppid pid init fini start end command:text environment:json extdata:json",
    ),
    ("info_thread", "guid nid ppid pid tid name:text start end extdata:json"),
    (
        "info_agent",
        "guid nid pid type:text absolute_index logical_index type_index uuid name:text \
         model_name:text vendor_name:text product_name:text user_name:text extdata:json",
    ),
    ("info_queue", "guid nid pid name:text extdata:json"),
    ("info_stream", "guid nid pid name:text extdata:json"),
    (
        "info_code_object",
        "guid nid pid agent_id uri:text load_base load_size load_delta storage_type:text \
         extdata:json",
    ),
    (
        "info_kernel_symbol",
        "guid nid pid code_object_id kernel_name:text display_name:text kernel_object \
         kernarg_segment_size kernarg_segment_alignment group_segment_size private_segment_size \
         sgpr_count arch_vgpr_count accum_vgpr_count extdata:json",
    ),
    ("track", "guid nid pid tid name_id extdata:json"),
    (
        "event",
        "guid category_id stack_id parent_stack_id correlation_id call_stack:json line_info:json \
         extdata:json",
    ),
    ("region", "guid nid pid tid start end name_id event_id extdata:json"),
    ("sample", "guid track_id timestamp event_id extdata:json"),
    (
        "kernel_dispatch",
        "guid nid pid tid agent_id kernel_id dispatch_id queue_id stream_id start end \
         private_segment_size group_segment_size workgroup_size_x workgroup_size_y \
         workgroup_size_z grid_size_x grid_size_y grid_size_z region_name_id event_id extdata:json",
    ),
    (
        "memory_copy",
        "guid nid pid tid start end name_id dst_agent_id dst_address src_agent_id src_address size \
         queue_id stream_id region_name_id event_id extdata:json",
    ),
];

/// These get no rows, so only the first image has them.
const EMPTY_TABLES: [(&str, &str); 4] = [
    ("arg", "guid event_id position type:text name:text value:text extdata:json"),
    (
        "info_pmc",
        "guid nid pid agent_id target_arch:text event_code instance_id name:text symbol:text \
         description:text long_description:text component:text units:text value_type:text \
         block:text expression:text is_constant is_derived extdata:json",
    ),
    ("pmc_event", "guid event_id pmc_id value:real extdata:json"),
    (
        "memory_allocate",
        "guid nid pid tid agent_id type:text level:text start end address size queue_id stream_id \
         event_id extdata:json",
    ),
];

/// The name of each table, and whether every image has one.
pub fn names() -> impl Iterator<Item = (&'static str, bool)> {
    let [full, empty] = [&TABLES[..], &EMPTY_TABLES];
    full.iter().map(|it| (it.0, true)).chain(empty.iter().map(|it| (it.0, false)))
}

pub struct TableSet<'a> {
    database: &'a Connection,
    /// What the names of its tables end with. It has only hexadecimal digits and `_`.
    pub suffix: String,
    /// The id of its host.
    pub node_id: u32,
}

impl<'a> TableSet<'a> {
    /// `position` counts the sets that the database has already.
    pub fn create(database: &'a Connection, process: &Process, position: usize) -> Result<Self> {
        let identity = digest((process.file_name(), process.start_unix_ns, process.image_id));
        let [a, b, c] = [identity >> 32, identity >> 16 & 0xffff, identity & 0xffff];
        let guid = format!("{a:08x}-{b:04x}-{c:04x}-0000-{position:012x}");
        let suffix = format!("_{}", guid.replace('-', "_"));
        // AMD's readers take it for a signed number.
        let set = Self { database, suffix, node_id: (digest(&process.host) >> 33) as u32 };
        for (name, columns) in TABLES.iter().chain(EMPTY_TABLES.iter().filter(|_| position == 0)) {
            let declared =
                columns.split(' ').map(|it| declare(it, &guid, set.node_id, process.pid));
            let (suffix, declared) = (&set.suffix, Vec::from_iter(declared).join(", "));
            database.execute_batch(&format!(
                "CREATE TABLE rocpd_{name}{suffix} (id INTEGER PRIMARY KEY, {declared})"
            ))?;
        }
        for fact in [("schema_version", VERSION), ("uuid", &set.suffix), ("guid", &guid)] {
            set.insert("metadata", "tag value", fact)?;
        }
        Ok(set)
    }

    /// A statement that inserts a row. `columns` has spaces between their names.
    pub fn prepare(&self, table: &str, columns: &str) -> Result<Statement<'a>> {
        let marks = vec!["?"; columns.split(' ').count()].join(", ");
        let (suffix, columns) = (&self.suffix, columns.replace(' ', "\", \""));
        self.database.prepare(&format!(
            "INSERT OR IGNORE INTO rocpd_{table}{suffix} (\"{columns}\") VALUES ({marks})"
        ))
    }

    /// For the rare rows. One whose id is taken is left out.
    pub fn insert(&self, table: &str, columns: &str, values: impl Params) -> Result<()> {
        self.prepare(table, columns)?.execute(values).map(drop)
    }
}

/// What is the same in all of an image's rows is their default.
fn declare(column: &str, guid: &str, node_id: u32, pid: u32) -> String {
    let (name, kind) = column.split_once(':').unwrap_or((column, "integer"));
    let kind = match (name, kind) {
        ("guid", _) => format!("TEXT DEFAULT '{guid}'"),
        ("nid", _) => format!("INTEGER DEFAULT {node_id}"),
        ("pid", _) => format!("INTEGER DEFAULT {pid}"),
        (_, "json") => "TEXT DEFAULT '{}'".into(),
        _ => kind.to_ascii_uppercase(),
    };
    format!("\"{name}\" {kind}")
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
