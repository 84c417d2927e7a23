//! Describes the running process image.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;
use std::{env, fs};

use roctap_support::launch::{Launch, is_launcher};
use roctap_support::{link_map, thread_id};

use super::whereabouts::clock_pair;
use crate::{Process, VIRTUAL_GPU_VARIABLE};

/// Describes the caller's process. What `/proc` does not reveal is left empty.
pub fn current_process() -> Process {
    // Asked once, since the child of a `fork` may find the loader's lock held.
    static IS_PRELOADED: OnceLock<bool> = OnceLock::new();
    let text = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).trim().into();
    let stat: String = text("/proc/self/stat");
    // The second field is the program's name, which may hold spaces and parentheses.
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let start_ticks = after_name.split_whitespace().nth(19).and_then(|ticks| ticks.parse().ok());
    let program = env::current_exe().unwrap_or_default();
    let launch = Launch::current().filter(|_| !is_launcher(&program));
    let (start_ns, start_unix_ns) = clock_pair();
    Process {
        host: text("/proc/sys/kernel/hostname"),
        boot_id: text("/proc/sys/kernel/random/boot_id"),
        program: program.to_string_lossy().into(),
        pid: std::process::id(),
        pid_namespace: fs::metadata("/proc/self/ns/pid").map_or(0, |namespace| namespace.ino()),
        parent_pid: std::os::unix::process::parent_id(),
        start_ticks: start_ticks.unwrap_or(0),
        exec_count: 0,
        image_id: image_id(),
        rank: launch.as_ref().map(|launch| launch.rank),
        rank_count: launch.and_then(|launch| launch.size),
        start_ns,
        start_unix_ns,
        simulated: env::var_os(VIRTUAL_GPU_VARIABLE).is_some_and(|root| !root.is_empty()),
        preloaded: *IS_PRELOADED.get_or_init(link_map::has_preload),
        filtered: false,
    }
}

/// The kernel gives each image 16 random bytes. They seed the stack protector, so only a digest
/// may reach the disk.
fn image_id() -> u64 {
    // SAFETY: `AT_RANDOM` is zero or the address of 16 bytes that live as long as the image.
    let random = unsafe { (libc::getauxval(libc::AT_RANDOM) as *const [u8; 16]).as_ref() };
    let mut hasher = DefaultHasher::new();
    random.hash(&mut hasher);
    hasher.finish()
}

/// A thread's name, padded with NULs.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ThreadName([u8; 16]);

impl ThreadName {
    pub fn as_bytes(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

/// The calling thread's id and name.
pub(super) fn current_thread() -> (u32, ThreadName) {
    let mut name = [0; 16];
    // SAFETY: `PR_GET_NAME` writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    (thread_id(), ThreadName(name))
}
