//! The threads that run tools' buffer callbacks.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::thread::{self, Thread};

use roctap_plugin_api::abi::*;
use roctap_support::{guard, spawn};

use super::buffer;
use crate::Result;
use crate::sync::Shared;

#[derive(Default)]
pub struct Courier {
    is_started: AtomicBool,
    thread: AtomicPtr<Thread>,
}

/// Handle zero is the courier that buffers share until a tool assigns them another.
static SHARED: Courier =
    Courier { is_started: AtomicBool::new(false), thread: AtomicPtr::new(ptr::null_mut()) };
static CREATED: Shared<Vec<&'static Courier>> = Shared::new(Vec::new());

thread_local! {
    static CURRENT: Cell<*const Courier> = const { Cell::new(ptr::null()) };
}

pub fn shared() -> Result<&'static Courier> {
    SHARED.start().map(|()| &SHARED)
}

pub fn create() -> Result<rocprofiler_callback_thread_t> {
    crate::tools::starting_tool()?;
    let courier: &Courier = Box::leak(Box::default());
    courier.start()?;
    CREATED.with(|created| {
        created.push(courier);
        Ok(rocprofiler_callback_thread_t { handle: created.len() as u64 })
    })
}

pub fn find(id: rocprofiler_callback_thread_t) -> Result<&'static Courier> {
    let Some(position) = (id.handle as usize).checked_sub(1) else { return shared() };
    CREATED
        .with(|created| created.get(position).copied())
        .ok_or(ROCPROFILER_STATUS_ERROR_THREAD_NOT_FOUND)
}

/// The child has none of the threads. Each is started again when it is first needed.
pub fn after_fork() {
    CURRENT.set(ptr::null());
    CREATED.with(|created| {
        for courier in created.iter().chain([&&SHARED]) {
            courier.thread.store(ptr::null_mut(), Relaxed);
            courier.is_started.store(false, Relaxed);
        }
    });
}

impl Courier {
    pub fn is_current(&self) -> bool {
        ptr::eq(self, CURRENT.get())
    }

    pub fn wake(&'static self) {
        // SAFETY: the pointer is null or a leaked handle.
        match unsafe { self.thread.load(Acquire).as_ref() } {
            Some(thread) => thread.unpark(),
            // A courier looks at every buffer once it has published its handle.
            None => _ = self.start(),
        }
    }

    fn start(&'static self) -> Result {
        if !self.is_started.swap(true, Acquire) && spawn("roctap-buffers", || self.run()).is_err() {
            self.is_started.store(false, Release);
            return Err(ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES);
        }
        Ok(())
    }

    fn run(&'static self) {
        CURRENT.set(self);
        self.thread.swap(Box::into_raw(Box::new(thread::current())), Release);
        let mut headers = Vec::new();
        loop {
            for buffer in buffer::all().filter(|buffer| ptr::eq(buffer.courier(), self)) {
                guard(|| buffer.serve(&mut headers));
            }
            thread::park();
        }
    }
}
