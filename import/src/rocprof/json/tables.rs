//! What a process says once: who it is, its agents, its kernels and the names of its records.

use foldhash::HashMap;
use roctap_recording::{Agent, Kernel, Process};

use super::records::{each_object, handle, number};
use crate::json::{Json, Result};
use crate::rocprof::Run;

/// `ROCPROFILER_AGENT_TYPE_GPU`.
const GPU: u32 = 2;

#[derive(Default)]
pub struct Strings {
    /// Each kind of record with its operations. A kind's number differs between versions.
    kinds: Vec<(Vec<u8>, Vec<Vec<u8>>)>,
    /// The messages of ranges and marks, by correlation id.
    pub messages: HashMap<u64, Vec<u8>>,
}

impl Strings {
    /// The domain and the function.
    pub fn name(&self, kind: Option<usize>, operation: Option<usize>) -> Option<(&[u8], &[u8])> {
        let (domain, operations) = self.kinds.get(kind?)?;
        Some((domain, operations.get(operation?)?))
    }

    pub fn read(&mut self, json: &mut Json) -> Result<()> {
        if json.object()? {
            while let Some(key) = json.key()? {
                match key {
                    b"buffer_records" => each_object(json, |json| self.read_kind(json))?,
                    b"marker_api" => each_object(json, |json| self.read_message(json))?,
                    _ => json.skip()?,
                }
            }
        }
        Ok(())
    }

    fn read_kind(&mut self, json: &mut Json) -> Result<()> {
        let (mut domain, mut operations) = (Vec::new(), Vec::new());
        while let Some(key) = json.key()? {
            match key {
                b"kind" => domain = json.bytes()?.into(),
                b"operations" => operations = texts(json)?,
                _ => json.skip()?,
            }
        }
        self.kinds.push((domain, operations));
        Ok(())
    }

    fn read_message(&mut self, json: &mut Json) -> Result<()> {
        let (mut id, mut message) = (0, Vec::new());
        while let Some(key) = json.key()? {
            match key {
                b"key" => id = number(json)?,
                b"value" => message = json.bytes()?.into(),
                _ => json.skip()?,
            }
        }
        self.messages.insert(id, message);
        Ok(())
    }
}

/// Also takes the object `node` inside it.
pub fn read_metadata(json: &mut Json, process: &mut Process) -> Result<()> {
    if json.object()? {
        while let Some(key) = json.key()? {
            match key {
                b"pid" => process.pid = number(json)?,
                b"node" => read_metadata(json, process)?,
                b"hostname" => process.host = json.text()?.into(),
                b"command" => {
                    let program = texts(json)?.into_iter().next().unwrap_or_default();
                    process.program = String::from_utf8_lossy(&program).into();
                }
                _ => json.skip()?,
            }
        }
    }
    Ok(())
}

pub fn read_agents(json: &mut Json, run: &mut Run) -> Result<()> {
    let mut counts = [0; 2];
    each_object(json, |json| {
        let (mut agent, mut name) = (Agent::default(), Vec::new());
        while let Some(key) = json.key()? {
            match key {
                b"id" => agent.id = handle(json)?.unwrap_or(0),
                b"type" => agent.is_gpu = number::<u32>(json)? == GPU,
                b"logical_node_id" => agent.node = number(json)?,
                b"name" => name = json.bytes()?.into(),
                _ => json.skip()?,
            }
        }
        let count = &mut counts[usize::from(agent.is_gpu)];
        run.agent(Agent { index: *count, ..agent }, &name);
        *count += 1;
        Ok(())
    })
}

pub fn read_symbols(json: &mut Json, run: &mut Run) -> Result<()> {
    each_object(json, |json| {
        let (mut kernel, mut symbol, mut shown) = (Kernel::default(), Vec::new(), Vec::new());
        while let Some(key) = json.key()? {
            match key {
                b"kernel_id" => kernel.id = number(json)?,
                b"kernel_name" => symbol = json.bytes()?.into(),
                b"formatted_kernel_name" => shown = json.bytes()?.into(),
                b"sgpr_count" => kernel.sgprs = number(json)?,
                b"arch_vgpr_count" => kernel.vgprs = number(json)?,
                b"accum_vgpr_count" => kernel.accum_vgprs = number(json)?,
                _ => json.skip()?,
            }
        }
        // The list has blanks, so that an id is a position in it.
        if !symbol.is_empty() || kernel.id != 0 {
            run.symbol(kernel, if shown.is_empty() { &symbol } else { &shown });
        }
        Ok(())
    })
}

fn texts(json: &mut Json) -> Result<Vec<Vec<u8>>> {
    let mut texts = Vec::new();
    if json.array()? {
        while json.element()? {
            texts.push(json.bytes()?.into());
        }
    }
    Ok(texts)
}
