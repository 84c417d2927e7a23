//! One element of `traceEvents`.

use crate::json::{Json, Result};

/// What an event is, by the category that any release of Kineto gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Category {
    /// An operator, a Python function or an annotation. The oldest traces have no categories.
    #[default]
    Range,
    Runtime,
    Driver,
    Kernel,
    Copy,
    Sync,
    /// The profiler's own, or a restatement of other events.
    Redundant,
    Unknown,
}

impl Category {
    fn named(name: &[u8]) -> Self {
        match name {
            b"cpu_op" | b"python_function" | b"user_annotation" | b"Operator" | b"Python" => {
                Self::Range
            }
            b"cuda_runtime" | b"Runtime" => Self::Runtime,
            b"cuda_driver" | b"Driver" => Self::Driver,
            b"kernel" | b"Kernel" => Self::Kernel,
            b"gpu_memcpy" | b"gpu_memset" | b"Memcpy" | b"Memset" => Self::Copy,
            b"cuda_sync" => Self::Sync,
            b"gpu_user_annotation" | b"cuda_event" | b"Trace" | b"overhead" => Self::Redundant,
            _ => Self::Unknown,
        }
    }
}

/// Its buffers are used again for the next.
#[derive(Debug, Default)]
pub(super) struct Event {
    pub name: Vec<u8>,
    pub category_name: Vec<u8>,
    /// A number, or in old traces a text such as `stream 7`.
    pub tid: Vec<u8>,
    /// `args.name`, which metadata has.
    pub label: Vec<u8>,
    pub fields: Fields,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fields {
    pub phase: u8,
    pub category: Category,
    pub pid: Option<u32>,
    pub time_ns: Option<u64>,
    pub duration_ns: Option<u64>,
    pub correlation_id: u64,
    pub device: Option<u32>,
    /// The GPU's number for it or, on a HIP call, the program's handle.
    pub stream: Option<u64>,
    pub awaited_stream: Option<u64>,
    /// The correlation id of the call that recorded the awaited event.
    pub awaited_record: Option<u64>,
    pub bytes: u64,
    pub blocks: [u32; 3],
    pub block: [u32; 3],
    pub registers: u32,
    pub shared_bytes: u32,
}

impl Event {
    /// Reads the rest of an object that has been entered.
    pub fn read(&mut self, json: &mut Json) -> Result<()> {
        let Self { name, category_name, tid, label, fields } = self;
        [&mut *name, category_name, tid, label].into_iter().for_each(Vec::clear);
        *fields = Fields::default();
        while let Some(key) = json.key()? {
            match key {
                // A third of the events are arrows, which only repeat the correlation ids.
                _ if matches!(fields.phase, b's' | b'f') => json.skip()?,
                b"ph" => fields.phase = json.bytes()?.first().copied().unwrap_or(0),
                b"cat" => {
                    json.bytes()?.clone_into(category_name);
                    fields.category = Category::named(category_name);
                }
                b"name" => json.bytes()?.clone_into(name),
                b"pid" => fields.pid = json.integer()?,
                b"tid" => json.bytes()?.clone_into(tid),
                b"ts" => fields.time_ns = json.scaled(3)?,
                b"dur" => fields.duration_ns = json.scaled(3)?,
                b"args" => fields.read_arguments(json, label)?,
                _ => json.skip()?,
            }
        }
        if name.is_empty() {
            name.extend_from_slice(b"unnamed event");
        }
        Ok(())
    }
}

impl Fields {
    /// Its begin and end, if it has both and they are in range.
    pub fn times(&self) -> Option<(u64, u64)> {
        let end_ns = self.time_ns?.checked_add(self.duration_ns?)?;
        self.time_ns.zip(i64::try_from(end_ns).is_ok().then_some(end_ns))
    }

    fn read_arguments(&mut self, json: &mut Json, label: &mut Vec<u8>) -> Result<()> {
        if !json.object()? {
            return Ok(());
        }
        while let Some(key) = json.key()? {
            match key {
                b"correlation" => self.correlation_id = json.integer()?.unwrap_or(0),
                b"device" => self.device = json.integer()?,
                b"stream" => self.stream = id(json)?,
                b"wait_on_stream" => self.awaited_stream = id(json)?,
                b"wait_on_cuda_event_record_corr_id" => self.awaited_record = id(json)?,
                b"bytes" | b"size" => self.bytes = json.integer()?.unwrap_or(0),
                b"grid" => self.blocks = triple(json)?,
                b"block" => self.block = triple(json)?,
                b"registers per thread" => self.registers = json.integer()?.unwrap_or(0),
                b"shared memory" => self.shared_bytes = json.integer()?.unwrap_or(0),
                b"name" => json.bytes()?.clone_into(label),
                _ => json.skip()?,
            }
        }
        Ok(())
    }
}

/// None is written as -1, with or without its sign.
fn id(json: &mut Json) -> Result<Option<u64>> {
    Ok(json.integer()?.filter(|&id| id != u64::from(u32::MAX)))
}

fn triple(json: &mut Json) -> Result<[u32; 3]> {
    let mut sizes = [0; 3];
    if json.array()? {
        let mut places = sizes.iter_mut();
        while json.element()? {
            let size = json.integer()?.unwrap_or(0);
            places.next().into_iter().for_each(|place| *place = size);
        }
    }
    Ok(sizes)
}
