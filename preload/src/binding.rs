//! Builds a runtime's tables at the first call into it, and registers them with the host.
//!
//! Calls keep arriving here until the host has wrapped the tables, so that a thread which races
//! the first one is traced too.

use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::Duration;

use roctap_plugin_api::operations::{OPERATIONS, TABLES, Table};
use roctap_support::{guard, link_map, thread_id, wait_until};

use crate::exports::{CURRENT, symbols, unbound};
use crate::{absent, host, originals, roctx};

/// A thread that cannot wait longer for another to register the tables makes its call untraced.
const BIND_LIMIT: Duration = Duration::from_secs(3);

struct Runtime {
    name: &'static CStr,
    /// Positions in [`TABLES`].
    tables: Range<usize>,
    /// The thread that is binding it, if any.
    binder: AtomicU32,
    /// Set once a wait for that thread has timed out, so that only one call pays for it.
    is_overdue: AtomicBool,
    providers: OnceLock<Vec<Provider>>,
    bound: OnceLock<Vec<&'static [AtomicUsize]>>,
}

/// A library that defines some of a runtime's functions.
struct Provider {
    path: CString,
    /// Whether it gives the host its own table, through rocprofiler-register.
    registers_itself: bool,
}

const fn runtime(name: &'static CStr, tables: Range<usize>) -> Runtime {
    Runtime {
        name,
        tables,
        binder: AtomicU32::new(0),
        is_overdue: AtomicBool::new(false),
        providers: OnceLock::new(),
        bound: OnceLock::new(),
    }
}

static RUNTIMES: [Runtime; 4] = [
    runtime(c"hip", 0..1),
    runtime(c"hip_compiler", 1..2),
    runtime(c"roctx", 6..9),
    runtime(c"rccl", 9..10),
];

/// The function that a call to an unbound slot is to continue in.
pub extern "C" fn resolve(index: usize) -> usize {
    guard(|| traced(index).or_else(|| direct(index)).unwrap_or_else(|| absent::report(index)))
        .unwrap_or_else(|| absent::stand_in(index))
}

/// Keeps the libraries that the tables point into from being unloaded.
pub fn pin_runtimes() {
    let providers = RUNTIMES.iter().filter_map(|runtime| runtime.providers.get()).flatten();
    providers.for_each(|provider| link_map::pin(&provider.path));
}

fn direct(index: usize) -> Option<usize> {
    symbols(index).find_map(originals::address).or_else(|| roctx::built_in(index))
}

fn traced(index: usize) -> Option<usize> {
    let position = TABLES.iter().rposition(|table| table.first <= index)?;
    let runtime = RUNTIMES.iter().find(|runtime| runtime.tables.contains(&position))?;
    if runtime.bound.get().is_none() {
        // A program may probe for a runtime before it loads one, so there may be nothing to bind.
        direct(index)?;
        runtime.bind();
    }
    let table = runtime.bound.get()?[position - runtime.tables.start];
    Some(table[OPERATIONS[index].table_offset / 8].load(Acquire))
        .filter(|&at| at != unbound as *const () as usize)
}

impl Runtime {
    fn bind(&self) {
        let me = thread_id();
        match self.binder.compare_exchange(0, me, Acquire, Relaxed) {
            Ok(_) => {}
            // A tool is calling the runtime from its initializer.
            Err(binder) if binder == me => return,
            Err(_) => {
                let is_over = || self.bound.get().is_some() || self.is_overdue.load(Relaxed);
                self.is_overdue.fetch_or(!wait_until(BIND_LIMIT, is_over), Relaxed);
                return;
            }
        }
        let mut providers = Vec::new();
        let tables: Vec<_> =
            TABLES[self.tables.clone()].iter().map(|table| build(table, &mut providers)).collect();
        let providers = self.providers.get_or_init(|| providers);
        // Where only some do, the host reports a call that passes through two tables once.
        if providers.is_empty() || !providers.iter().all(|provider| provider.registers_itself) {
            let mut addresses: Vec<_> =
                tables.iter().map(|table| table.as_ptr().cast_mut().cast()).collect();
            // The files of RCCL and ROCTx are not named for their versions.
            let hip = providers.first().filter(|_| self.name.to_bytes().starts_with(b"hip"));
            let version = hip.map_or(0, |provider| host::version_of(&provider.path));
            // SAFETY: the tables have the ABI's layouts and order, and are leaked.
            unsafe { host::register(self.name, version, &mut addresses) };
        }
        for (position, table) in self.tables.clone().zip(&tables) {
            // The host leaves empty slots alone. A call to one looks for its function afresh.
            let empty = table.iter().filter(|slot| slot.load(Relaxed) == 0);
            empty.for_each(|slot| slot.store(unbound as *const () as usize, Relaxed));
            CURRENT[position].store(table.as_ptr().cast_mut().cast(), Release);
        }
        self.bound.get_or_init(|| tables);
    }
}

/// A table of the originals, which starts with its size. Notes the libraries that they are in.
fn build(table: &Table, providers: &mut Vec<Provider>) -> &'static [AtomicUsize] {
    let mut words = vec![0; table.size / 8];
    words[0] = table.size;
    originals::for_each_later(|object| {
        let mut provides = false;
        for (index, operation) in (table.first..).zip(table.operations()) {
            let word = &mut words[operation.table_offset / 8];
            if *word == 0
                && let Some(address) = symbols(index).find_map(|name| object.symbol(name))
            {
                (*word, provides) = (address, true);
            }
        }
        if provides {
            let registers_itself = object.needs("librocprofiler-register.so");
            providers.push(Provider { path: object.path.into(), registers_itself });
        }
    });
    for (index, operation) in (table.first..).zip(table.operations()) {
        let word = &mut words[operation.table_offset / 8];
        if *word == 0 {
            *word = roctx::built_in(index).unwrap_or(0);
        }
    }
    words.into_iter().map(AtomicUsize::new).collect::<Vec<_>>().leak()
}
