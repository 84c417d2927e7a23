//! What the kernel tells of this process's threads.

use roctap_plugin_common::unwind::Registers;
use std::fs::{self, File};
use std::io::{Cursor, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

const TASKS: &str = "/proc/self/task";

/// How many threads there are. This is much cheaper than listing them.
pub fn thread_count() -> Option<u64> {
    fs::metadata(TASKS).ok()?.nlink().checked_sub(2)
}

/// Their ids.
pub fn for_each_thread(mut visit: impl FnMut(u32)) -> Option<()> {
    for_each_name(&File::open(TASKS).ok()?, |name| _ = name.parse().map(&mut visit))
}

/// Leaves hidden names out. Unlike `read_dir`, it does not call the program's `malloc`.
pub fn for_each_name(directory: &File, mut visit: impl FnMut(&str)) -> Option<()> {
    /// Offsets in `struct linux_dirent64`.
    const LENGTH_AT: usize = 16;
    const NAME_AT: usize = 19;
    let (descriptor, mut buffer) = (directory.as_raw_fd(), [0_u8; 2048]);
    loop {
        // SAFETY: the pointer and the length describe `buffer`.
        let filled = unsafe {
            libc::syscall(libc::SYS_getdents64, descriptor, &raw mut buffer, buffer.len())
        };
        let mut entries = buffer.get(..usize::try_from(filled).ok().filter(|&bytes| bytes > 0)?)?;
        while let Some(&length) = entries.get(LENGTH_AT..).and_then(<[u8]>::first_chunk) {
            let entry = entries.split_off(..usize::from(u16::from_le_bytes(length)))?;
            let name = entry.get(NAME_AT..)?.split(|&byte| byte == 0).next()?;
            str::from_utf8(name).ok().filter(|name| !name.starts_with('.')).map(&mut visit);
        }
    }
}

/// The status with which the main thread has exited.
pub fn main_threads_status() -> i32 {
    /// Counted from the field after the name, which may hold spaces.
    const FIELD: usize = 49;
    let mut buffer = [0; 1024];
    let stat = read(std::process::id(), "stat", &mut buffer).unwrap_or_default();
    let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next().unwrap_or_default());
    let status = fields.ok().and_then(|it| it.split_whitespace().nth(FIELD)?.parse().ok());
    libc::WEXITSTATUS(status.unwrap_or(0))
}

fn read<'a>(thread: u32, file: &str, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let mut path = Cursor::new([0; 64]);
    write!(path, "{TASKS}/{thread}/{file}").ok()?;
    let path = str::from_utf8(&path.get_ref()[..path.position() as usize]).ok()?;
    let length = File::open(path).ok()?.read(buffer).ok()?;
    Some(&buffer[..length])
}

/// The calling thread's name, padded with NULs.
pub fn own_name() -> Option<[u8; 16]> {
    let mut name = [0; 16];
    // SAFETY: the request writes at most 16 bytes.
    (unsafe { libc::syscall(libc::SYS_prctl, libc::PR_GET_NAME, &raw mut name) } == 0)
        .then_some(name)
}

pub fn name_of(thread: u32) -> Option<[u8; 16]> {
    let mut name = [0; 16];
    let length = read(thread, "comm", &mut name)?.len();
    name[length.checked_sub(1)?] = 0;
    Some(name)
}

/// `None` if the thread is running or ready to.
pub fn blocked_registers(thread: u32) -> Option<Registers> {
    let mut buffer = [0; 256];
    // The call's number in decimal and six arguments, or -1 outside a call. Then the two pointers.
    let fields = str::from_utf8(read(thread, "syscall", &mut buffer)?).ok()?.split_whitespace();
    let mut numbers = fields.filter_map(|it| u64::from_str_radix(it.strip_prefix("0x")?, 16).ok());
    let (address, stack_pointer) = (numbers.next_back()?, numbers.next_back()?);
    // A worker that the kernel made has no user code.
    (address != 0).then(|| Registers::blocked(stack_pointer, address, numbers.next()))
}

/// How many signals the user has queued, and may have.
pub fn queued_signals(thread: u32) -> Option<(u64, u64)> {
    let mut buffer = [0; 8192];
    let mut lines = read(thread, "status", &mut buffer)?.split(|&byte| byte == b'\n');
    let line = lines.find_map(|line| line.strip_prefix(b"SigQ:"))?;
    let (queued, limit) = str::from_utf8(line).ok()?.trim().split_once('/')?;
    queued.parse().ok().zip(limit.parse().ok())
}
