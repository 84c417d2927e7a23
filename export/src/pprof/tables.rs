//! A profile's strings, mappings, functions and locations, each written when it is first used.

use std::collections::HashMap;
use std::sync::Arc;

use roctap_analysis::samples::{FrameId, FunctionId, StackId, Stacks};
use roctap_analysis::symbols::Module;

use super::in_order;
use crate::protobuf::Message;

/// The fields of `Profile`.
const MAPPING: u64 = 3;
const LOCATION: u64 = 4;
const FUNCTION: u64 = 5;
const STRING_TABLE: u64 = 6;

/// Processes load a file at different addresses, so each file is given this many of its own.
const MAPPING_BYTES: u64 = 1 << 40;

#[derive(Default)]
pub(super) struct Tables {
    /// What is yet to be written out.
    pub message: Message,
    strings: HashMap<String, u64>,
    mappings: HashMap<Arc<Module>, u64>,
    functions: HashMap<(FunctionId, Option<Arc<str>>), u64>,
    /// By the frames at one address, innermost first.
    locations: HashMap<Vec<FrameId>, u64>,
}

impl Tables {
    pub fn new() -> Self {
        let mut tables = Self::default();
        tables.string("");
        tables
    }

    pub fn string(&mut self, text: &str) -> u64 {
        if let Some(&index) = self.strings.get(text) {
            return index;
        }
        let index = self.strings.len() as u64;
        self.strings.insert(text.into(), index);
        self.message.bytes(STRING_TABLE, text.as_bytes());
        index
    }

    /// The ids of a stack's locations, innermost first.
    pub fn locations(&mut self, stacks: &Stacks, stack: StackId) -> Vec<u64> {
        let frames: Vec<_> = stacks.ancestry(stack).map(|stack| stacks.leaf(stack)).collect();
        let addresses = frames.split_inclusive(|&frame| !stacks[frame].is_inlined);
        // From the root, since pprof takes the first mapping for the program.
        let mut ids: Vec<_> = addresses.rev().map(|frames| self.location(stacks, frames)).collect();
        ids.reverse();
        ids
    }

    fn location(&mut self, stacks: &Stacks, frames: &[FrameId]) -> u64 {
        const LINE: u64 = 4;
        if let Some(&id) = self.locations.get(frames) {
            return id;
        }
        let id = self.locations.len() as u64 + 1;
        self.locations.insert(frames.into(), id);
        let frame = &stacks[frames[0]];
        let (mapping, address) = frame.module.as_ref().map_or((0, frame.offset), |module| {
            let mapping = self.mapping(module);
            (mapping, mapping * MAPPING_BYTES + frame.offset % MAPPING_BYTES)
        });
        let line = |&frame| [self.function(stacks, frame), stacks[frame].line.unwrap_or(0).into()];
        let lines: Vec<_> = frames.iter().map(line).collect();
        self.message.nested(LOCATION, |message| {
            in_order(message, &[id, mapping, address]);
            lines.iter().for_each(|line| message.nested(LINE, |message| in_order(message, line)));
        });
        id
    }

    fn mapping(&mut self, module: &Arc<Module>) -> u64 {
        if let Some(&id) = self.mappings.get(module) {
            return id;
        }
        let id = self.mappings.len() as u64 + 1;
        self.mappings.insert(module.clone(), id);
        let (path, build_id) =
            (self.string(&module.path.to_string_lossy()), self.string(&module.build_id_text()));
        // The last byte is left out, or pprof might join two mappings.
        let (start, limit, offset) = (id * MAPPING_BYTES, (id + 1) * MAPPING_BYTES - 1, 0);
        // It has functions, files, lines and inlined frames, so pprof need not look for the file.
        let numbers = [id, start, limit, offset, path, build_id, 1, 1, 1, 1];
        self.message.nested(MAPPING, |message| in_order(message, &numbers));
        id
    }

    fn function(&mut self, stacks: &Stacks, frame: FrameId) -> u64 {
        let key = (stacks[frame].function, stacks[frame].file.clone());
        if let Some(&id) = self.functions.get(&key) {
            return id;
        }
        let id = self.functions.len() as u64 + 1;
        let (name, file) =
            (self.string(stacks.name(frame)), self.string(key.1.as_deref().unwrap_or("")));
        // With no symbol beside it, pprof leaves a name as it is.
        self.message.nested(FUNCTION, |message| in_order(message, &[id, name, 0, file]));
        self.functions.insert(key, id);
        id
    }
}
