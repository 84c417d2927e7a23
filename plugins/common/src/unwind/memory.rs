//! Reads this process's memory at addresses that may be wrong, and never faults.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{io, ptr};

use roctap_support::thread_id;

pub const PAGE: u64 = 4096;

/// A leaf function may keep this much below its stack pointer.
const RED_ZONE: u64 = 128;

/// A stack pointer further than this below the known part of the stack is taken for another stack's.
const LONGEST_STEP: u64 = 1 << 20;

/// Fills `bytes` from `address` up to the first page that cannot be read, and gives that part.
pub fn copy(address: u64, bytes: &mut [u8]) -> &mut [u8] {
    static IS_FORBIDDEN: AtomicBool = AtomicBool::new(false);
    if is_beyond_first_stack(address) {
        return &mut [];
    }
    if !IS_FORBIDDEN.load(Relaxed) {
        let to = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        let from = libc::iovec { iov_base: address as _, ..to };
        // The process's own id no longer serves once its first thread has ended.
        let (call, thread) = (libc::SYS_process_vm_readv, u64::from(thread_id()));
        // SAFETY: `to` describes `bytes`, and the kernel checks `from`.
        let copied = unsafe { libc::syscall(call, thread, &to, 1_u64, &from, 1_u64, 0_u64) };
        if copied >= 0 || io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT) {
            return &mut bytes[..copied.max(0) as usize];
        }
        IS_FORBIDDEN.store(true, Relaxed);
    }
    copy_after_asking(address, bytes)
}

/// Whether the first thread's stack has yet to grow to `address`. A copy from just there would have the
/// kernel log a warning with a stack dump.
fn is_beyond_first_stack(address: u64) -> bool {
    const REACH: u64 = 1 << 30;
    let (page, nothing) = (address & !(PAGE - 1), libc::MS_ASYNC as u64);
    first_stack_pointer().wrapping_sub(page) < REACH
        // SAFETY: with this flag the call only checks that the page is mapped.
        && unsafe { libc::syscall(libc::SYS_msync, page, PAGE, nothing) } != 0
        && io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM)
}

/// For sandboxes that forbid the other way. Only a page that is unmapped in mid-copy can fault.
fn copy_after_asking(address: u64, bytes: &mut [u8]) -> &mut [u8] {
    let mut copied = 0;
    while copied < bytes.len() {
        let from = address.wrapping_add(copied as u64);
        let (page, no_such_action) = (from & !(PAGE - 1), -1_i64);
        // SAFETY: the kernel reads the mask, and then refuses the action and changes nothing.
        unsafe { libc::syscall(libc::SYS_rt_sigprocmask, no_such_action, page, 0_u64, 8_u64) };
        if io::Error::last_os_error().raw_os_error() != Some(libc::EINVAL) || page == 0 {
            break;
        }
        let length = (bytes.len() - copied).min((PAGE - from % PAGE) as usize);
        for (at, byte) in bytes[copied..copied + length].iter_mut().enumerate() {
            // SAFETY: the kernel has just read this page.
            *byte = unsafe { ptr::read_volatile((from as *const u8).add(at)) };
        }
        copied += length;
    }
    &mut bytes[..copied]
}

/// The `N` bytes at `address`.
pub fn array<const N: usize>(address: u64) -> Option<[u8; N]> {
    Lasting::default().array(address)
}

/// Memory that is never unmapped, and so is read with no system call. All else is read through the kernel.
#[derive(Default)]
pub struct Lasting(Range<u64>);

impl Lasting {
    /// # Safety
    /// These addresses can be read for as long as the process lives.
    pub unsafe fn new(addresses: Range<u64>) -> Self {
        Self(addresses)
    }

    /// As [`copy`].
    pub fn copy<'a>(&self, address: u64, bytes: &'a mut [u8]) -> &'a mut [u8] {
        if !self.0.contains(&address) || self.0.end - address < bytes.len() as u64 {
            return copy(address, bytes);
        }
        // SAFETY: all the bytes are in the range.
        unsafe { bytes.as_mut_ptr().copy_from(address as *const u8, bytes.len()) };
        bytes
    }

    /// As [`array`].
    pub fn array<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        (self.copy(address, &mut bytes).len() == N).then_some(bytes)
    }
}

/// Reads one thread's stacks: directly where that is known to be safe, and otherwise through copies.
pub struct Stack {
    /// Pages of the thread's own stack, which stay mapped while it lives.
    known: Range<u64>,
    /// The highest stack pointer that was found not to belong to them.
    foreign: u64,
    /// The words that may be read directly in this walk.
    direct: Range<u64>,
    page_at: Option<u64>,
    page: Vec<u8>,
}

impl Stack {
    pub fn new() -> Self {
        let page = vec![0; PAGE as usize];
        Self { known: 0..0, foreign: 0, direct: 0..0, page_at: None, page }
    }

    /// Forgets the last thread.
    pub fn reset(&mut self) {
        (self.known, self.foreign) = (0..0, 0);
    }

    /// Begins a walk on behalf of another thread, which may end at any moment.
    pub fn begin_other(&mut self) {
        (self.direct, self.page_at) = (0..0, None);
    }

    /// Begins a walk of the calling thread, which was interrupted at `stack_pointer`.
    pub fn begin_own(&mut self, stack_pointer: u64) {
        let low = stack_pointer.saturating_sub(RED_ZONE);
        if low < self.known.start || self.known.end == 0 {
            self.extend(low);
        }
        (self.direct, self.page_at) = (self.known.start..self.known.end.saturating_sub(7), None);
    }

    #[cold]
    fn extend(&mut self, low: u64) {
        if self.known.end == 0 {
            // glibc keeps a thread's descriptor at the top of its stack, except for the first's.
            // SAFETY: takes no argument.
            let descriptor = unsafe { libc::pthread_self() };
            let top = if low < descriptor { descriptor } else { first_stack_pointer() };
            self.known = top..top;
        }
        let page = low & !(PAGE - 1);
        if low > self.foreign && page < self.known.start && self.known.start - page <= LONGEST_STEP
        {
            let mut pages = (page..self.known.start).step_by(PAGE as usize);
            match pages.all(|page| array::<1>(page).is_some()) {
                true => self.known.start = page,
                false => self.foreign = low,
            }
        }
    }

    #[inline(always)]
    pub fn word(&mut self, address: u64) -> Option<u64> {
        if self.direct.contains(&address) {
            // SAFETY: these pages have been read before, and reach to the top of the caller's stack.
            return Some(unsafe { ptr::read_unaligned(address as *const u64) });
        }
        self.copied_word(address)
    }

    #[cold]
    fn copied_word(&mut self, address: u64) -> Option<u64> {
        let page = address & !(PAGE - 1);
        if self.page_at != Some(page) {
            self.page_at = (copy(page, &mut self.page).len() == PAGE as usize).then_some(page);
        }
        let bytes = self.page[(address - self.page_at?) as usize..].first_chunk().copied();
        bytes.or_else(|| array(address)).map(u64::from_le_bytes)
    }
}

/// Where the first thread's stack began. Nothing above it is a frame.
pub fn first_stack_pointer() -> u64 {
    unsafe extern "C" {
        static __libc_stack_end: u64;
    }
    // SAFETY: the loader sets it once, before any other code runs.
    unsafe { __libc_stack_end }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pages_just_below_the_first_stack_are_not_asked_for() {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let line = maps.lines().find(|line| line.ends_with("[stack]")).unwrap();
        let start = u64::from_str_radix(line.split_once('-').unwrap().0, 16).unwrap();
        let places = [start - 16 * PAGE, start - 1, start, first_stack_pointer()];
        assert_eq!(places.map(is_beyond_first_stack), [true, true, false, false]);
        assert_eq!(places.map(|place| array::<1>(place).is_none()), [true, true, false, false]);
    }

    #[test]
    fn a_copy_stops_at_the_first_page_that_cannot_be_read() {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE);
        // SAFETY: the two pages are new, and are never unmapped.
        let end = unsafe {
            let pages = libc::mmap(ptr::null_mut(), 8192, access, flags | libc::MAP_ANON, -1, 0);
            pages.write_bytes(7, 4096);
            libc::mprotect(pages.add(4096), 4096, libc::PROT_NONE);
            pages as u64 + PAGE
        };
        // SAFETY: it is the first page.
        let lasting = unsafe { Lasting::new(end - PAGE..end) };
        type Copier<'a> = &'a dyn Fn(u64, &mut [u8]) -> &mut [u8];
        let copiers: [Copier; 3] =
            [&copy, &copy_after_asking, &|address, bytes| lasting.copy(address, bytes)];
        for copy in copiers {
            assert_eq!(copy(end - 16, &mut [0; 16]), [7; 16]);
            assert_eq!(copy(end - 3, &mut [0; 16]), [7; 3]);
            for address in [end, 0, 8, 1 << 63, u64::MAX - 3] {
                assert_eq!(copy(address, &mut [0; 16]), [0_u8; 0], "{address:x}");
            }
        }
        let mut stack = Stack::new();
        stack.begin_own(end - 64);
        let words = [end - 8, end - 7, end, u64::MAX].map(|address| stack.word(address));
        assert_eq!(words, [Some(0x0707_0707_0707_0707), None, None, None]);
    }
}
