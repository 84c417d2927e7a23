//! The self-test: a second roctap process that is traced as the program would be.
//!
//! It looks at the driver from inside, where the virtual GPU is in place too, and then makes a
//! ROCTx call and a HIP call. It loads our libraries and the HIP runtime, and no tool of the user's.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use roctap_analysis::{Recording, Summary};
use roctap_config::TOOL_LIBRARIES;
use roctap_recording::{OUTPUT_VARIABLE, QUIET_VARIABLE, VIRTUAL_GPU_VARIABLE};
use serde::{Deserialize, Serialize};

use super::environment::{LD_LIBRARY_PATH, LD_PRELOAD};
use super::topology::Node;
use super::{Inspection, system};
use crate::launch::libraries::API_TRACE;

pub const KFD: &str = "/dev/kfd";

/// A runtime can hang on a GPU that needs a reset.
pub const LIMIT: Duration = Duration::from_secs(60);

/// A device file that cannot be opened.
#[derive(Serialize, Deserialize)]
pub struct Closed {
    pub path: String,
    pub is_absent: bool,
    pub error: String,
}

/// What the child has seen. It is saved before each step that could kill the child.
#[derive(Default, Serialize, Deserialize)]
pub struct Seen {
    pub closed: Vec<Closed>,
    /// The unique id of each GPU that can be opened, in the runtime's order.
    pub gpus: Vec<u64>,
    /// The functions that it has called.
    pub calls: Vec<String>,
    /// HIP's count of GPUs, or why the runtime could not be opened.
    pub hip_devices: Option<Result<u32, String>>,
}

pub struct Outcome {
    /// Absent if the child did not get that far.
    pub seen: Option<Seen>,
    /// Absent if it had to be killed.
    pub status: Option<ExitStatus>,
    pub stderr: String,
    /// The functions that the recording holds.
    pub recorded: Vec<String>,
}

/// The child's part. It answers in the file `answer`, since a library may write to stdout.
pub fn act(answer: &Path, runtime: Option<&Path>) -> Result<()> {
    let save = |seen: &Seen| anyhow::Ok(fs::write(answer, serde_json::to_vec(seen)?)?);
    let mut seen = Seen::default();
    if seen.can_open(KFD.into()) {
        seen.find_gpus();
    }
    save(&seen)?;
    seen.calls.extend(system::call_roctx().then(|| "roctxMarkA".into()));
    seen.hip_devices = runtime.map(system::count_hip_devices);
    if let Some(Ok(_)) = seen.hip_devices {
        seen.calls.push("hipGetDeviceCount".into());
    }
    save(&seen)
}

impl Seen {
    fn can_open(&mut self, path: String) -> bool {
        let Err(error) = File::options().read(true).write(true).open(&path) else { return true };
        let is_absent = error.kind() == ErrorKind::NotFound;
        self.closed.push(Closed { path, is_absent, error: error.to_string() });
        false
    }

    fn find_gpus(&mut self) {
        for node in Node::all() {
            let render_node = format!("/dev/dri/renderD{}", node.get("drm_render_minor"));
            if node.get("simd_count") > 0 && self.can_open(render_node) {
                self.gpus.push(node.get("unique_id"));
            }
        }
    }
}

/// The parent's part.
pub fn run(inspection: &Inspection, runtime: Option<&Path>) -> Result<Outcome> {
    let scratch = crate::launch::directory::temporary()?;
    let [answer, log, recording] = ["answer", "log", "run"].map(|name| scratch.path().join(name));
    let environment = &inspection.environment;
    let mut command = environment.command(std::env::current_exe()?);
    // The user's settings may well leave these calls out.
    for name in environment.names().filter(|name| name.as_encoded_bytes().starts_with(b"ROCTAP_")) {
        command.env_remove(name);
    }
    command.args(["doctor", "--probe"]).arg(&answer).args(runtime);
    command.env(LD_PRELOAD, preloads(inspection).join(OsStr::new(":")));
    command.env(TOOL_LIBRARIES, inspection.libdir.join(API_TRACE)).env_remove("HSA_TOOLS_LIB");
    command.env(OUTPUT_VARIABLE, &recording).env(QUIET_VARIABLE, "1").env_remove("VKFD_LOG");
    if environment.has_virtual_gpu && environment.list(VIRTUAL_GPU_VARIABLE).is_empty() {
        command.env(VIRTUAL_GPU_VARIABLE, scratch.path().join("gpu"));
    }
    // The program's run path may be what finds the runtime's own libraries.
    let mut search = environment.list(LD_LIBRARY_PATH);
    search.extend(runtime.and_then(Path::parent).map(OsString::from));
    command.env(LD_LIBRARY_PATH, search.join(OsStr::new(":")));

    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
    let status = wait(command.spawn().context("cannot start a child process")?, LIMIT)?;
    let summary = Recording::open(&recording).map(|recording| Summary::totals(&recording));
    let names = |summary: Summary| summary.api.rows().iter().map(|row| row.0.1.clone()).collect();
    Ok(Outcome {
        seen: fs::read(answer).ok().and_then(|json| serde_json::from_slice(&json).ok()),
        status,
        stderr: String::from_utf8_lossy(&fs::read(log)?).into(),
        recorded: summary.map(names).unwrap_or_default(),
    })
}

/// The program's preloads without the tools, and any library of ours that it links instead.
fn preloads(inspection: &Inspection) -> Vec<OsString> {
    let Inspection { process, discovery, environment, .. } = inspection;
    let is_tool = |at: &usize| discovery.tools.iter().any(|tool| tool.object == *at);
    let mut entries = environment.preloads();
    entries
        .retain(|it| process.position(it).is_some_and(|at| !process.scope(at).iter().any(is_tool)));
    let linked = process.at_start().iter().enumerate().filter(|(at, object)| {
        (object.is_roctap_preload() || object.is_sdk() && *at <= inspection.host)
            && entries.iter().all(|entry| process.position(entry) != Some(*at))
    });
    let linked: Vec<PathBuf> = linked.map(|(_, object)| object.image.path.clone()).collect();
    entries.into_iter().chain(linked.into_iter().map(OsString::from)).collect()
}

/// Gives `None` if the child had to be killed.
pub fn wait(mut child: Child, limit: Duration) -> Result<Option<ExitStatus>> {
    let start = Instant::now();
    while start.elapsed() < limit {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    // Not waited for: a process that is stuck in the driver may never end.
    child.kill()?;
    Ok(None)
}
