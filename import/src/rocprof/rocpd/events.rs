//! Turns the tables of one process into its events.

use foldhash::HashMap;
use roctap_recording::{Agent, Copy, Dispatch, Kernel, Launch};

use super::tables::{Cells, Tables};
use crate::json::{self, Json};
use crate::rocprof::links::Arguments;
use crate::rocprof::run::{NO_AGENT, Run, Stamp};

/// rocprofv3's correlation id is an event's `stack_id`. Its `correlation_id` is the external one.
const STAMP: [&str; 4] = ["tid", "event.stack_id", "start", "end"];
const SPAN: [&str; 2] = ["start", "end"];
const INSTANT: [&str; 2] = ["timestamp"; 2];

type Texts = HashMap<u64, Vec<u8>>;

struct Reader<'a, 'b> {
    tables: &'a mut Tables<'b>,
    run: Run,
    strings: Texts,
    threads: HashMap<u64, u32>,
}

pub fn read(tables: &mut Tables) -> Run {
    let strings = texts(tables, "string", "string");
    let mut reader = Reader { tables, run: Run::new(0), strings, threads: HashMap::default() };
    reader.process();
    reader.devices();
    reader.regions();
    reader.kernels();
    reader.copies();
    reader.run
}

impl Reader<'_, '_> {
    fn process(&mut self) {
        let trace = &mut self.run.trace;
        self.tables.each("info_node", &["hostname"], |row| {
            trace.process.host = String::from_utf8_lossy(row.text("hostname")).into();
            Ok(())
        });
        self.tables.each("info_process", &["pid", "command"], |row| {
            let command = String::from_utf8_lossy(row.text("command"));
            trace.process.program = command.split(' ').next().unwrap_or_default().into();
            trace.process.pid = row.number("pid");
            Ok(())
        });
        self.tables.each("info_thread", &["id", "tid", "name"], |row| {
            self.threads.insert(row.number("id"), row.number("tid"));
            if !row.text("name").is_empty() {
                trace.thread_name(row.number("tid"), row.text("name"));
            }
            Ok(())
        });
    }

    fn devices(&mut self) {
        let columns = ["id", "type", "logical_index", "type_index", "name"];
        self.tables.each("info_agent", &columns, |row| {
            let (id, is_gpu) = (row.number("id"), row.text("type") == b"GPU");
            let (node, index) = (row.number("logical_index"), row.number("type_index"));
            self.run.agent(Agent { id, node, index, is_gpu }, row.text("name"));
            Ok(())
        });
        let columns = [
            "id",
            "display_name",
            "kernel_name",
            "sgpr_count",
            "arch_vgpr_count",
            "accum_vgpr_count",
        ];
        self.tables.each("info_kernel_symbol", &columns, |row| {
            let kernel = Kernel {
                id: row.number("id"),
                sgprs: row.number("sgpr_count"),
                vgprs: row.number("arch_vgpr_count"),
                accum_vgprs: row.number("accum_vgpr_count"),
            };
            let shown = row.text("display_name");
            self.run.symbol(kernel, if shown.is_empty() { row.text("kernel_name") } else { shown });
            Ok(())
        });
    }

    fn regions(&mut self) {
        let mut arguments = HashMap::<u64, Arguments>::default();
        self.tables.each("arg", &["event_id", "name", "value"], |row| {
            let name = row.text("name");
            if Arguments::NAMES.iter().any(|it| it.as_bytes() == name) {
                arguments.entry(row.number("event_id")).or_default().set(name, row.text("value"));
            }
            Ok(())
        });
        let own =
            self.tables.has("info_category").then(|| texts(self.tables, "info_category", "name"));
        let categories = own.as_ref().unwrap_or(&self.strings);
        let names = ["name_id", "event_id", "event.category_id", "event.extdata"];
        let mut add = |row: &Cells, times: [&str; 2]| {
            let domain = text(categories, row, "event.category_id")?;
            let is_marker = domain.starts_with(b"MARKER_CORE");
            // Other samples are readings of counters.
            if !is_marker && times == INSTANT {
                return Ok(());
            }
            let message = is_marker.then(|| message(row.text("event.extdata"))).flatten();
            let name =
                message.as_deref().map_or_else(|| text(&self.strings, row, "name_id"), Ok)?;
            let arguments = row.optional("event_id").and_then(|id| arguments.get(&id)).copied();
            let stamp = stamp(row, &self.threads, times)?;
            self.run.region(domain, name, stamp, arguments.unwrap_or_default());
            Ok(())
        };
        self.tables.each("region", &[STAMP, names].concat(), |row| add(row, SPAN));
        let columns = [&STAMP[..2], &INSTANT[..1], &names].concat();
        self.tables.each("sample", &columns, |row| add(row, INSTANT));
    }

    fn kernels(&mut self) {
        let grid = ["grid_size_x", "grid_size_y", "grid_size_z"];
        let workgroup = ["workgroup_size_x", "workgroup_size_y", "workgroup_size_z"];
        let ids = ["dispatch_id", "kernel_id", "agent_id", "queue_id", "stream_id"];
        let sizes = ["group_segment_size", "private_segment_size"];
        let columns = [&STAMP[..], &ids, &grid, &workgroup, &sizes].concat();
        self.tables.each("kernel_dispatch", &columns, |row| {
            let stamp = stamp(row, &self.threads, SPAN)?;
            let launch = Launch {
                dispatch_id: row.number("dispatch_id"),
                kernel_id: row.number("kernel_id"),
                agent_id: row.optional("agent_id").unwrap_or(NO_AGENT),
                queue_id: row.number("queue_id"),
                ..Launch::default()
            };
            let [grid, workgroup] = [grid, workgroup].map(|it| it.map(|axis| row.number(axis)));
            let [lds_bytes, scratch_bytes] = sizes.map(|size| row.number(size));
            let end_ns = stamp.end_ns;
            let dispatch = Dispatch { launch, end_ns, grid, workgroup, lds_bytes, scratch_bytes };
            self.run.kernel(stamp, dispatch, row.optional("stream_id"));
            Ok(())
        });
    }

    fn copies(&mut self) {
        let agents = ["src_agent_id", "dst_agent_id"];
        let columns = [&STAMP[..], &agents, &["name_id", "size", "stream_id"]].concat();
        self.tables.each("memory_copy", &columns, |row| {
            let stamp = stamp(row, &self.threads, SPAN)?;
            let [source_agent_id, destination_agent_id] =
                agents.map(|it| row.optional(it).unwrap_or(NO_AGENT));
            let bytes = row.number("size");
            let copy = Copy { source_agent_id, destination_agent_id, bytes, ..Copy::default() };
            self.run.copy(
                stamp,
                text(&self.strings, row, "name_id")?,
                copy,
                row.optional("stream_id"),
            );
            Ok(())
        });
    }
}

fn stamp(
    row: &Cells,
    threads: &HashMap<u64, u32>,
    [start, end]: [&str; 2],
) -> Result<Stamp, String> {
    let thread = threads.get(&row.number("tid")).copied().unwrap_or(row.number("tid"));
    let correlation_id = row.number("event.stack_id");
    Stamp { thread, correlation_id, begin_ns: row.time(start)?, end_ns: row.time(end)? }.checked()
}

fn texts(tables: &mut Tables, table: &str, column: &str) -> Texts {
    let mut texts = Texts::default();
    tables.each(table, &["id", column], |row| {
        texts.insert(row.number("id"), row.text(column).into());
        Ok(())
    });
    texts
}

/// Empty if the column is null.
fn text<'a>(texts: &'a Texts, row: &Cells, column: &str) -> Result<&'a [u8], String> {
    let Some(id) = row.optional(column) else { return Ok(&[]) };
    texts.get(&id).map(Vec::as_slice).ok_or_else(|| format!("its `{column}` {id} has no text"))
}

/// The text in `{"message": "step"}`.
fn message(extdata: &[u8]) -> Option<Vec<u8>> {
    let mut message = None;
    let mut read = |json: &mut Json| -> json::Result<()> {
        let is_object = json.object()?;
        while is_object && let Some(key) = json.key()? {
            match key {
                b"message" => message = Some(json.bytes()?.into()),
                _ => json.skip()?,
            }
        }
        Ok(())
    };
    read(&mut Json::new(extdata)).ok().and(message)
}
