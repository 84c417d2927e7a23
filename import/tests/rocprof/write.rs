//! Writes a [`Program`] as rocprofv3 of ROCm 7 would: one CPU, two GPUs, and a queue for each stream.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::program::{Event, Program, What, domain};

pub type Writer = fn(&Program, &Path) -> PathBuf;

pub const FORMATS: [(&str, Writer); 3] = [("csv", csv), ("json", json), ("rocpd", rocpd)];

pub const API_HEADER: &str = r#""Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp""#;
const KERNEL_HEADER: &str = concat!(
    r#""Kind","Agent_Id","Queue_Id","Stream_Id","Thread_Id","Dispatch_Id","Kernel_Id","Kernel_Name","#,
    r#""Correlation_Id","Start_Timestamp","End_Timestamp","LDS_Block_Size","Scratch_Size","#,
    r#""VGPR_Count","Accum_VGPR_Count","SGPR_Count","Workgroup_Size_X","Workgroup_Size_Y","#,
    r#""Workgroup_Size_Z","Grid_Size_X","Grid_Size_Y","Grid_Size_Z""#
);
const COPY_HEADER: &str = concat!(
    r#""Kind","Direction","Stream_Id","Source_Agent_Id","Destination_Agent_Id","Correlation_Id","#,
    r#""Start_Timestamp","End_Timestamp""#
);
const AGENTS: [(&str, &str, u32); 3] =
    [("CPU", "EPYC", 0), ("GPU", "gfx942", 0), ("GPU", "gfx942", 1)];
const RANGES: &str = "MARKER_CORE_RANGE_API";
const TO_DEVICE: &str = "MEMORY_COPY_HOST_TO_DEVICE";

/// rocprofv3 writes events as they end. The number counts them from 1 as they began.
fn by_end(program: &Program) -> Vec<(u64, &Event)> {
    let mut events: Vec<_> = (1..).zip(&program.events).collect();
    events.sort_by_key(|(_, event)| event.end_ns);
    events
}

/// Gives the table of kernels.
pub fn csv(program: &Program, directory: &Path) -> PathBuf {
    let pid = program.pid;
    let path = |name: &str| directory.join(format!("{pid}_{name}.csv"));
    let mut tables = ["hip_api", "hsa_api", "rccl_api", "marker_api", "kernel", "memory_copy"]
        .map(|topic| (topic, format!("{API_HEADER}\n")));
    (tables[4].1, tables[5].1) = (format!("{KERNEL_HEADER}\n"), format!("{COPY_HEADER}\n"));
    for (number, Event { id, begin_ns, end_ns, what }) in by_end(program) {
        let stamp = format!("{id},{begin_ns},{end_ns}");
        let (table, row) = match what {
            What::Call { name, .. } => {
                let table =
                    ["hip", "hsa", "ncc"].iter().position(|it| name.starts_with(it)).unwrap();
                (table, format!(r#""{}","{name}",{pid},{pid},{stamp}"#, domain(name)))
            }
            What::Marker(text) => (3, format!(r#""{RANGES}","{text}",{pid},{pid},{stamp}"#)),
            What::Kernel { name, stream, gpu } => {
                let place = format!(r#""Agent {}",{},{stream}"#, gpu + 1, stream + 1);
                let (ids, sizes) =
                    (format!("{pid},{number},{number}"), "512,16,8,4,32,64,2,1,1024,4,1");
                (4, format!(r#""KERNEL_DISPATCH",{place},{ids},"{name}",{stamp},{sizes}"#))
            }
            What::Copy { stream } => {
                (5, format!(r#""MEMORY_COPY","{TO_DEVICE}",{stream},"Agent 0","Agent 1",{stamp}"#))
            }
        };
        writeln!(tables[table].1, "{row}").unwrap();
    }
    for (topic, text) in tables {
        fs::write(path(&format!("{topic}_trace")), text).unwrap();
    }
    let mut agents =
        String::from("\"Node_Id\",\"Logical_Node_Id\",\"Agent_Type\",\"Domain\",\"Name\"\n");
    for (node, (kind, name, _)) in AGENTS.iter().enumerate() {
        writeln!(agents, r#"{node},{node},"{kind}",0,"{name}""#).unwrap();
    }
    fs::write(path("agent_info"), agents).unwrap();
    path("kernel_trace")
}

/// The keys of the process are in rocprofv3's order.
pub fn json(program: &Program, directory: &Path) -> PathBuf {
    let parts: Vec<_> =
        json_parts(program).iter().map(|(key, it)| format!(r#""{key}":{it}"#)).collect();
    let path = directory.join(format!("{}_results.json", program.pid));
    fs::write(&path, format!(r#"{{"rocprofiler-sdk-tool":[{{{}}}]}}"#, parts.join(","))).unwrap();
    path
}

pub fn json_parts(program: &Program) -> [(&'static str, Value); 5] {
    let handle = |number: u64| json!({ "handle": number });
    let (mut kinds, mut messages, mut symbols) = (Vec::new(), Vec::new(), Vec::new());
    let mut lists = json!({ "kernel_dispatch": [], "hip_api": [], "hsa_api": [], "marker_api": [],
        "rccl_api": [], "memory_copy": [], "scratch_memory": [{ "start_timestamp": 1 }] });
    for (number, Event { id, begin_ns, end_ns, what }) in by_end(program) {
        let mut record = json!({ "size": 72, "kind": kinds.len(), "operation": 1,
            "thread_id": program.pid, "correlation_id": { "internal": id, "external": 99 },
            "start_timestamp": begin_ns, "end_timestamp": end_ns });
        let (list, kind, operation) = match what {
            What::Call { name, arguments, error } => {
                let is_hip = name.starts_with("hip");
                if is_hip {
                    let argument =
                        |(name, value): &_| json!({ "type": "i", "name": name, "value": value });
                    record["args"] = arguments.iter().map(argument).collect();
                    record["retval"] = json!({ "uint64_t_retval": error });
                }
                let other = if name.starts_with("hsa") { "hsa_api" } else { "rccl_api" };
                (if is_hip { "hip_api" } else { other }, domain(name), *name)
            }
            What::Marker(text) => {
                messages.push(json!({ "key": id, "value": text }));
                ("marker_api", RANGES, "roctxThreadRangeA")
            }
            What::Kernel { name, stream, gpu } => {
                symbols.push(
                    json!({ "kernel_id": number, "kernel_name": "_Z1kv.kd", "sgpr_count": 32,
                    "arch_vgpr_count": 8, "accum_vgpr_count": 4, "formatted_kernel_name": name }),
                );
                record["stream_id"] = handle(*stream);
                record["dispatch_info"] = json!({ "agent_id": handle(501 + gpu),
                    "queue_id": handle(stream + 1), "kernel_id": number, "dispatch_id": number,
                    "private_segment_size": 16, "group_segment_size": 512,
                    "workgroup_size": { "x": 64, "y": 2, "z": 1 },
                    "grid_size": { "x": 1024, "y": 4, "z": 1 } });
                ("kernel_dispatch", "KERNEL_DISPATCH", "KERNEL_DISPATCH_COMPLETE")
            }
            What::Copy { stream } => {
                (record["src_agent_id"], record["dst_agent_id"]) = (handle(500), handle(501));
                (record["stream_id"], record["bytes"]) = (handle(*stream), json!(4096));
                ("memory_copy", "MEMORY_COPY", TO_DEVICE)
            }
        };
        kinds.push(json!({ "kind": kind, "operations": ["NONE", operation] }));
        lists[list].as_array_mut().unwrap().push(record);
    }
    let agent = |(node, (kind, name, _)): (u64, (&str, _, _))| {
        let kind = if kind == "GPU" { 2 } else { 1 };
        json!({ "id": handle(500 + node), "type": kind, "name": name, "logical_node_id": node })
    };
    // Otherwise the order would depend on which of serde_json's features another crate asks for.
    lists.sort_all_objects();
    let node = json!({ "hostname": "node7" });
    [
        ("metadata", json!({ "node": node, "pid": program.pid, "command": ["./app", "-v"] })),
        ("agents", (0..).zip(AGENTS).map(agent).collect()),
        ("strings", json!({ "buffer_records": kinds, "marker_api": messages })),
        ("kernel_symbols", symbols.into()),
        ("buffer_records", lists),
    ]
}

/// The columns of schema 3 that have a value below, and an `id` each.
const TABLES: [(&str, &str); 13] = [
    ("string", "string"),
    ("info_node", "hostname"),
    ("info_process", "pid, command"),
    ("info_thread", "tid, name"),
    ("info_agent", "type, logical_index, type_index, name"),
    (
        "info_kernel_symbol",
        "kernel_name, display_name, sgpr_count, arch_vgpr_count, accum_vgpr_count",
    ),
    ("track", "tid"),
    ("event", "category_id, stack_id, correlation_id, extdata"),
    ("arg", "event_id, name, value"),
    ("sample", "track_id, timestamp, event_id"),
    ("region", "tid, start, end, name_id, event_id"),
    (
        "memory_copy",
        "tid, start, end, name_id, event_id, src_agent_id, dst_agent_id, size, stream_id",
    ),
    (
        "kernel_dispatch",
        "tid, start, end, event_id, agent_id, kernel_id, dispatch_id, queue_id, stream_id, \
         private_segment_size, group_segment_size, workgroup_size_x, workgroup_size_y, \
         workgroup_size_z, grid_size_x, grid_size_y, grid_size_z",
    ),
];

/// Adds to the database that is there, as `rocpd merge` would. The names of tables end in `_PID`.
pub fn rocpd(program: &Program, directory: &Path) -> PathBuf {
    let (path, pid) = (directory.join("out_results.db"), program.pid);
    let database = Connection::open(&path).unwrap();
    database.execute_batch("PRAGMA synchronous = OFF; BEGIN").unwrap();
    for (table, columns) in TABLES {
        let sql = format!("CREATE TABLE rocpd_{table}_{pid} (id INTEGER PRIMARY KEY, {columns})");
        database.execute_batch(&sql).unwrap();
    }
    let insert = |table: &str, values: &str, texts: &[&dyn rusqlite::ToSql]| {
        database
            .execute(&format!("INSERT INTO rocpd_{table}_{pid} VALUES ({values})"), texts)
            .unwrap();
        database.last_insert_rowid()
    };
    let string = |text: &str| insert("string", "NULL, ?", params![text]);
    insert("info_node", "1, 'node7'", &[]);
    insert("info_process", &format!("{pid}, {pid}, './app -v'"), &[]);
    insert("info_thread", &format!("1, {pid}, NULL"), &[]);
    insert("track", "5, 1", &[]);
    for (node, (kind, name, index)) in AGENTS.iter().enumerate() {
        insert("info_agent", &format!("{node}, '{kind}', {node}, {index}, '{name}'"), &[]);
    }
    for (number, Event { id, begin_ns, end_ns, what }) in by_end(program) {
        let event = |category, extdata: Value| {
            insert(
                "event",
                &format!("NULL, {}, {id}, 99, ?", string(category)),
                params![extdata.to_string()],
            )
        };
        let head = format!("NULL, 1, {begin_ns}, {end_ns}");
        match what {
            What::Call { name, arguments, .. } => {
                let event = event(domain(name), json!({}));
                for (name, value) in arguments {
                    insert("arg", "NULL, ?, ?, ?", params![event, name, value]);
                }
                insert("region", &format!("{head}, {}, {event}", string(name)), &[])
            }
            What::Marker(text) => {
                let (event, name) =
                    (event(RANGES, json!({ "message": text })), string("roctxThreadRangeA"));
                match begin_ns == end_ns {
                    true => insert("sample", &format!("NULL, 5, {begin_ns}, {event}"), &[]),
                    false => insert("region", &format!("{head}, {name}, {event}"), &[]),
                }
            }
            What::Kernel { name, stream, gpu } => {
                insert(
                    "info_kernel_symbol",
                    &format!("{number}, '_Z1kv.kd', ?, 32, 8, 4"),
                    params![name],
                );
                let ids = format!("{}, {number}, {number}, {}, {stream}", gpu + 1, stream + 1);
                let event = event("KERNEL_DISPATCH", json!({}));
                insert(
                    "kernel_dispatch",
                    &format!("{head}, {event}, {ids}, 16, 512, 64, 2, 1, 1024, 4, 1"),
                    &[],
                )
            }
            What::Copy { stream } => {
                let (name, event) = (string(TO_DEVICE), event("MEMORY_COPY", json!({})));
                insert(
                    "memory_copy",
                    &format!("{head}, {name}, {event}, 0, 1, 4096, {stream}"),
                    &[],
                )
            }
        };
    }
    database.execute_batch("COMMIT").unwrap();
    path
}
