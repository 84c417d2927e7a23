//! Fills the tables that events refer to, each row when it is first needed.

use roctap_analysis::job::Alignment;
use roctap_analysis::{Catalog, Image, Process};
use rusqlite::{Result, params};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;

use super::schema::TableSet;

/// The one row for the agents whose records were lost. rocpd's views drop work that has no agent.
const UNKNOWN_AGENT: i64 = -1;

/// Each method gives the id of a row.
pub struct Known<'a> {
    set: &'a TableSet<'a>,
    catalog: &'a Catalog,
    parent_pid: u32,
    strings: FxHashMap<String, i64>,
    /// The rows of the other tables.
    rows: FxHashSet<(&'static str, i64)>,
}

impl<'a> Known<'a> {
    /// Describes the host, the process and its agents.
    pub fn new(set: &'a TableSet<'a>, image: &'a Image, clock: &Alignment) -> Result<Self> {
        let Process { host, program, pid, parent_pid, rank, simulated, .. } = &image.process;
        set.insert(
            "info_node",
            "id hash machine_id hostname system_name",
            params![set.node_id, set.node_id, host, host, "Linux"],
        )?;
        let start_ns = clock.apply(image.process.start_ns) as i64;
        let end_ns = image.end_ns.map(|ns| clock.apply(ns) as i64);
        let data = json!({"rank": rank, "simulated": simulated}).to_string();
        set.insert(
            "info_process",
            "id ppid init start fini end command extdata",
            params![pid, parent_pid, start_ns, start_ns, end_ns, end_ns, program, data],
        )?;
        for (agent, name) in image.catalog.agents() {
            let kind = if agent.is_gpu { "GPU" } else { "CPU" };
            set.insert(
                "info_agent",
                "id type absolute_index logical_index type_index name",
                params![agent.node, kind, agent.node, agent.node, agent.index, name],
            )?;
        }
        let (strings, rows) = Default::default();
        Ok(Self { set, catalog: &image.catalog, parent_pid: *parent_pid, strings, rows })
    }

    /// For the names of functions and categories, of which there are few.
    pub fn string(&mut self, text: &str) -> Result<i64> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        let id = self.strings.len() as i64 + 1;
        self.strings.insert(text.into(), id);
        self.set.insert("string", "id string", (id, text)).map(|()| id)
    }

    pub fn thread(&mut self, thread: u32) -> Result<i64> {
        self.once("info_thread", thread.into(), |known, table, id| {
            let name = known.catalog.thread_name(thread);
            known.set.insert(table, "id tid ppid name", (id, id, known.parent_pid, name))
        })
    }

    /// That of a thread's marks.
    pub fn track(&mut self, thread: i64, name: i64) -> Result<i64> {
        self.once("track", thread, |it, table, id| {
            it.set.insert(table, "id tid name_id", [id, thread, name])
        })
    }

    pub fn queue(&mut self, queue_id: u64) -> Result<i64> {
        self.once("info_queue", queue_id as i64, |known, table, id| {
            known.set.insert(table, "id name", (id, format!("Queue {queue_id}")))
        })
    }

    pub fn stream(&mut self, number: u64) -> Result<i64> {
        self.once("info_stream", number as i64, |known, table, id| {
            let name = if id == 0 { "Default Stream".into() } else { format!("Stream {id}") };
            known.set.insert(table, "id name", (id, name))
        })
    }

    pub fn agent(&mut self, agent_id: u64) -> Result<i64> {
        match self.catalog.agent(agent_id) {
            Some(agent) => Ok(agent.node.into()),
            None => self.once("info_agent", UNKNOWN_AGENT, |known, table, id| {
                known.set.insert(table, "id name", (id, "unknown agent"))
            }),
        }
    }

    /// A recording has no code objects, so one for each agent holds all its kernels.
    pub fn kernel(&mut self, kernel_id: u64, agent: i64) -> Result<i64> {
        self.once("info_kernel_symbol", kernel_id as i64, |known, table, id| {
            known.set.insert("info_code_object", "id agent_id", [agent, agent])?;
            let symbol = known.catalog.kernel(kernel_id);
            let (kernel, name) = (symbol.kernel, symbol.name());
            let data = json!({"kernel_id": id, "formatted_kernel_name": name}).to_string();
            known.set.insert(
                table,
                "id code_object_id kernel_name display_name sgpr_count arch_vgpr_count \
                 accum_vgpr_count extdata",
                (
                    id,
                    agent,
                    symbol.symbol(),
                    name,
                    kernel.sgprs,
                    kernel.vgprs,
                    kernel.accum_vgprs,
                    data,
                ),
            )
        })
    }

    fn once(
        &mut self,
        table: &'static str,
        id: i64,
        insert: impl FnOnce(&Self, &str, i64) -> Result<()>,
    ) -> Result<i64> {
        if self.rows.insert((table, id)) {
            insert(self, table, id)?;
        }
        Ok(id)
    }
}
