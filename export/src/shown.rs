//! The ids and names under which a timeline shows processes, queues, routes of copies and memory.

use std::collections::{HashMap, HashSet};

use roctap_analysis::{Catalog, Copy, Launch, Process};

use crate::FIRST_SUBSTITUTE_PID;

/// A viewer knows a process only by its id, so one that repeats, as across hosts, gets another.
pub struct ShownProcesses {
    /// By what the images of one process have in common.
    pids: HashMap<(u32, u64, String, String), u32>,
    real_pids: HashSet<u32>,
    substitutes: u32,
    names_hosts: bool,
}

#[derive(Clone, Copy)]
pub struct ShownIds {
    pub pid: u32,
    real_pid: u32,
}

impl ShownIds {
    /// The main thread keeps the id of its process.
    pub fn thread(self, thread: u32) -> u32 {
        if thread == self.real_pid { self.pid } else { thread }
    }
}

impl ShownProcesses {
    pub fn new(names_hosts: bool) -> Self {
        Self { pids: HashMap::new(), real_pids: HashSet::new(), substitutes: 0, names_hosts }
    }

    /// The images of one process get the same ids.
    pub fn of(&mut self, process: &Process) -> (ShownIds, String) {
        let key = (process.pid, process.start_ticks, process.host.clone(), process.boot_id.clone());
        let pid = *self.pids.entry(key).or_insert_with(|| {
            if self.real_pids.insert(process.pid) {
                return process.pid;
            }
            self.substitutes += 1;
            FIRST_SUBSTITUTE_PID + self.substitutes - 1
        });
        (ShownIds { pid, real_pid: process.pid }, name(process, pid, self.names_hosts))
    }
}

fn name(process: &Process, shown_pid: u32, names_host: bool) -> String {
    let program = process.program_name();
    let remarks = [
        process.rank.map(|rank| format!("rank {rank}")),
        match shown_pid == process.pid {
            true => names_host.then(|| format!("on {}", process.host)),
            false => Some(format!("pid {} on {}", process.pid, process.host)),
        },
        process.simulated.then(|| "simulated".into()),
    ];
    match remarks.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        remarks if remarks.is_empty() => program.into(),
        remarks => format!("{program} ({remarks})"),
    }
}

pub fn queue_name(catalog: &Catalog, launch: &Launch) -> String {
    format!("{} queue {}", agent_name(catalog, launch.agent_id), launch.queue_id)
}

pub fn route_name(catalog: &Catalog, copy: &Copy) -> String {
    let [from, to] =
        [copy.source_agent_id, copy.destination_agent_id].map(|id| agent_name(catalog, id));
    format!("Copies {from} to {to}")
}

pub fn memory_name(gpu: u32) -> String {
    format!("GPU {gpu} allocated memory")
}

fn agent_name(catalog: &Catalog, id: u64) -> String {
    match catalog.agent(id) {
        Some(agent) => format!("{} {}", if agent.is_gpu { "GPU" } else { "CPU" }, agent.index),
        None => format!("unknown agent {id}"),
    }
}
