//! A plugin for `tests/plugins/`. It says all that it hears, and misbehaves as the variable
//! `PROBE` says. That is no setting, so that it also works under a host that has none.

#![forbid(unsafe_code)]

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Barrier, Mutex};
use std::time::Duration;
use std::{env, fs, panic, thread};

use roctap_plugin_api::calls::*;
use roctap_plugin_api::operations::MARKER_CORE;
use roctap_plugin_api::*;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/plugins.md")]
struct Guide;

struct Probe {
    mode: String,
    calls: AtomicU64,
    lock: Mutex<()>,
    four_threads: Barrier,
    last_correlation_id: AtomicU64,
    started_ns: u64,
}

/// A panic's payload that panics again when it is dropped.
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("from the payload");
    }
}

fn reach(place: &str, mode: &str) {
    // A cancellation point, which also sets `errno`.
    fs::File::open("").unwrap_err();
    assert!(mode != place, "asked to\nin {place}");
    match mode.strip_suffix(place) {
        Some("command from ") => run_commands(),
        Some("command from a thread of ") => thread::spawn(run_commands).join().unwrap(),
        Some("broken pipe in ") => _ = io::pipe().map(|ends| ends.1).unwrap().write(b"lost"),
        Some("signals in ") => {
            let status = thread::spawn(|| fs::read_to_string("/proc/thread-self/status"));
            let status = status.join().unwrap().unwrap();
            say!("{}", status.lines().find(|line| line.starts_with("SigBlk")).unwrap());
        }
        Some("with in ") => NAMES.with_borrow_mut(|names| names.push(place.into())),
        Some("try_with in ") => _ = NAMES.try_with(|names| names.borrow_mut().push(place.into())),
        _ => {}
    }
}

thread_local! {
    static NAMES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Runs a command by itself and through a shell. A fault here must not multiply processes for ever.
fn run_commands() {
    if env::var_os("PROBE_IN_COMMAND").is_some() {
        return say!("started in its own command");
    }
    let shell = ["sh", "-c", "grep SigBlk /proc/self/status | cat"];
    for words in [&["grep", "SigBlk", "/proc/self/status"], &shell] {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).env("PROBE_IN_COMMAND", "1").stderr(io::stderr());
        say!("{}", String::from_utf8_lossy(&command.output().unwrap().stdout).trim_end());
    }
}

impl Plugin for Probe {
    fn new(setup: &mut Setup) -> Result<Self> {
        let mode = env::var("PROBE").unwrap_or_default();
        match &*mode {
            "error" => _ = setup.operation_named("hipMaloc")?,
            "thread" => _ = thread::spawn(|| panic!("on its own thread")).join(),
            "sleeping thread" => {
                let (started, has_started) = std::sync::mpsc::channel();
                // Until a thread has started, glibc keeps its signals blocked anyway.
                thread::spawn(move || started.send(()).map(|()| thread::sleep(Duration::MAX)));
                has_started.recv()?;
            }
            "settings" => say_settings(setup),
            "kernel" | "copy" | "gpu" => {
                _ = setup.kernels().copies().operation::<hipLaunchKernel>()
            }
            _ => {}
        }
        setup.operation_named("hipMalloc")?.domain(MARKER_CORE);
        reach("new", &mode);
        Ok(Self {
            mode,
            calls: 0.into(),
            lock: Mutex::new(()),
            four_threads: Barrier::new(4),
            last_correlation_id: 0.into(),
            started_ns: now_ns(),
        })
    }

    fn enter(&self, call: &Call) {
        reach("enter", &self.mode);
        assert_eq!((call.status(), call.result::<hipMalloc>()), (None, None));
        assert_eq!(call.user_data().replace(self.calls.fetch_add(1, Relaxed) + 1), 0);
        self.last_correlation_id.store(call.correlation_id(), Relaxed);
        let size = call.args().map(|hipMalloc { size, .. }| size);
        match &*self.mode {
            "together" => {
                self.four_threads.wait();
                panic!("on four threads");
            }
            "bomb" => panic::resume_unwind(Box::new(Bomb)),
            "quiet" => {
                let _held = self.lock.lock();
                // Holds the lock until the program closes the pipe, if it ever does.
                if size == Some(0) {
                    fs::read("pipe").unwrap();
                }
            }
            _ => {}
        }
    }

    fn exit(&self, call: &Call) {
        reach("exit", &self.mode);
        let (number, status) = (call.user_data().get(), call.status());
        if self.mode == "quiet" || self.mode.contains(' ') {
            return;
        }
        if let Some(hipMalloc { ptr, size }) = call.args() {
            let found = ptr.read().filter(|_| self.mode.is_empty());
            say!("{number}: {}({size}) gave {status:?} and {found:?}", call.name());
        } else if let Some(roctxRangePushA { message }) = call.args() {
            let depth = call.result::<roctxRangePushA>();
            say!(
                "{number}: {} {:?} gave {status:?}, {depth:?}",
                call.domain().name,
                message.read()
            );
        }
    }

    fn kernel(&self, kernel: &Kernel) {
        reach("kernel", &self.mode);
        assert!(self.started_ns < kernel.start_ns && kernel.end_ns <= now_ns());
        assert_eq!(kernel.thread_id, u64::from(std::process::id()));
        assert_eq!(kernel.correlation_id, self.last_correlation_id.load(Relaxed));
        let Kernel { name, grid, workgroup, .. } = kernel;
        say!("{name} {grid:?} {workgroup:?} took {:?}", kernel.duration());
    }

    fn copy(&self, copy: &MemoryCopy) {
        reach("copy", &self.mode);
        assert!(self.started_ns < copy.start_ns && copy.start_ns <= copy.end_ns);
        assert_ne!(copy.source_agent_id, copy.destination_agent_id);
        say!("{:?} of {}", copy.direction, copy.bytes);
    }

    fn finish(&mut self) {
        reach("finish", &self.mode);
        let _free = self.lock.lock();
        say!("finished after {:?}", self.calls);
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        reach("drop", &self.mode);
        say!("dropped");
    }
}

fn say_settings(setup: &mut Setup) {
    let values = (
        setup.setting("switch", false),
        setup.setting("integer", 1i64),
        setup.setting("number", 1.5),
        setup.setting("duration", Duration::from_secs(1)),
        setup.setting("size", Size(1)),
        setup.setting("text", String::from("none")),
        setup.setting("list", Vec::<String>::new()),
        setup.setting("path", None::<PathBuf>),
    );
    say!("{values:?}");
}

export_plugin!("the-probe", Probe);
