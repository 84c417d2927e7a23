//! Reads through pointers that may be wild, stale or meant for a GPU.
//!
//! The kernel does the copying, so a bad address is an error and never a fault, even if another
//! thread unmaps it meanwhile. Each read is a system call, and may change `errno`.

use std::io;

const PAGE: usize = 4096;

/// Fills `bytes` from `address`, or fails if any of it cannot be read.
pub fn read(address: usize, bytes: &mut [u8]) -> bool {
    let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
    // The process id stops working here once the main thread has ended. A thread's own does not.
    let thread = roctap_support::thread_id() as libc::pid_t;
    // SAFETY: only `bytes` is written.
    let copied = unsafe { libc::process_vm_readv(thread, &local, 1, &remote, 1, 0) };
    if copied < 0 && io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT) {
        return read_through_pipe(address, bytes);
    }
    copied == bytes.len() as isize
}

/// For sandboxes that refuse `process_vm_readv`. `bytes` is at most a page, which any pipe holds.
fn read_through_pipe(address: usize, bytes: &mut [u8]) -> bool {
    let (mut ends, length) = ([0; 2], bytes.len());
    // SAFETY: the kernel checks `address`, only `bytes` is written, and the pipe is ours to close.
    unsafe {
        if libc::pipe2(ends.as_mut_ptr(), libc::O_CLOEXEC | libc::O_NONBLOCK) != 0 {
            return false;
        }
        let copied = libc::write(ends[1], address as *const _, length) == length as isize
            && libc::read(ends[0], bytes.as_mut_ptr().cast(), length) == length as isize;
        libc::close(ends[0]);
        libc::close(ends[1]);
        copied
    }
}

/// Gives `take` a C string in pieces. Fails if there is no NUL in reach, or within `limit` bytes.
pub fn read_string(start: usize, limit: usize, mut take: impl FnMut(&[u8])) -> bool {
    let (mut piece, mut length) = ([0; 512], 0);
    while length <= limit {
        // The string may end just before a page that is not there.
        let address = start.wrapping_add(length);
        let count = piece.len().min(PAGE - address % PAGE);
        if !read(address, &mut piece[..count]) {
            return false;
        }
        let end = piece[..count].iter().position(|&byte| byte == 0);
        take(&piece[..end.unwrap_or(count)]);
        if let Some(end) = end {
            return length + end <= limit;
        }
        length += count;
    }
    false
}
