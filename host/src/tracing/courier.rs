//! The threads that run tools' buffer callbacks.

use std::ffi::CStr;
use std::ptr;

use roctap_plugin_api::abi::*;
use roctap_support::{Job, Worker};

use super::buffer;
use crate::Result;
use crate::sync::Shared;
use crate::tools::thread_hooks;

/// Each tool has one for the buffers that it assigns to no other, so a slow tool holds up only itself.
#[derive(Default)]
pub struct Courier(Worker);

static CREATED: Shared<Vec<&'static Courier>> = Shared::new(Vec::new());

pub fn create() -> Result<rocprofiler_callback_thread_t> {
    let courier = &*Box::leak(Box::<Courier>::default());
    if thread_hooks::are_in_use() && !courier.wake() {
        return Err(ROCPROFILER_STATUS_ERROR);
    }
    CREATED.with(|created| {
        created.push(courier);
        Ok(rocprofiler_callback_thread_t { handle: created.len() as u64 })
    })
}

/// Starts the thread of each courier that has a buffer.
pub fn start_all() {
    buffer::all().for_each(|buffer| _ = buffer.courier().wake());
}

/// Handle zero stands for the tool's own.
pub fn find(id: rocprofiler_callback_thread_t) -> Result<Option<&'static Courier>> {
    let Some(position) = (id.handle as usize).checked_sub(1) else { return Ok(None) };
    let found = CREATED.with(|created| created.get(position).copied());
    found.map(Some).ok_or(ROCPROFILER_STATUS_ERROR_THREAD_NOT_FOUND)
}

/// Whether the caller is delivering a buffer.
pub fn is_current() -> bool {
    buffer::all().any(|buffer| buffer.courier().0.is_current())
}

pub fn after_fork() {
    CREATED.with(|created| created.iter().for_each(|courier| courier.0.forget_thread()));
    buffer::all().for_each(|buffer| buffer.courier().0.forget_thread());
}

impl Job for Courier {
    const NAME: &'static CStr = c"roctap-buffers";

    fn worker(&self) -> &Worker {
        &self.0
    }

    fn run(&self) {
        buffer::all()
            .filter(|buffer| ptr::eq(buffer.courier(), self))
            .for_each(buffer::Buffer::serve);
    }
}
