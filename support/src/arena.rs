//! Memory that comes straight from the kernel, for code that may not call `malloc`.
//!
//! Nothing here takes a lock or changes `errno`, so it works in a signal handler, inside the
//! program's allocator and in the child of a `fork`.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use crate::fallback::{is_reserved, or_reserve};

const PAGE: usize = 4096;
const CHUNK: usize = 256 << 10;
/// A larger block gets a mapping of its own.
const MAX_SMALL: usize = 32 << 10;
const MIN_BLOCK: usize = 16;

/// The chunk that is being handed out. It starts with the number of its bytes that are in use.
static CURRENT: AtomicPtr<AtomicUsize> = AtomicPtr::new(ptr::null_mut());

/// Zeroed memory that is never freed. `None` if the kernel has none to give.
pub fn allocate(layout: Layout) -> Option<NonNull<u8>> {
    if !is_small(layout) {
        return map_aligned(layout);
    }
    let start = |used: usize| used.next_multiple_of(layout.align());
    let take = |used| Some(start(used) + layout.size().max(1)).filter(|&end| end <= CHUNK);
    loop {
        let chunk = CURRENT.load(Acquire);
        // SAFETY: the pointer is null or a chunk, and those stay mapped.
        if let Some(used) = unsafe { chunk.as_ref() }
            && let Ok(before) = used.fetch_update(Relaxed, Relaxed, take)
        {
            return NonNull::new(chunk.cast::<u8>().wrapping_add(start(before)));
        }
        if !renew(chunk) && !use_reserve(chunk) {
            return None;
        }
    }
}

/// Whether the arena has more than its reserve. Work that allocates in ways that cannot fail is
/// safe to begin if so.
pub fn has_room() -> bool {
    let chunk = CURRENT.load(Acquire);
    chunk != reserve() || renew(chunk)
}

/// Whether the kernel would give a block of this size. Work that can do without asks first, so as to
/// leave the allocators' reserve to work that cannot.
pub fn could_give(bytes: usize) -> bool {
    // SAFETY: nothing else has seen the mapping.
    bytes <= MAX_SMALL || map(bytes).map(|it| unsafe { unmap(it.as_ptr(), bytes) }).is_some()
}

fn renew(full: *mut AtomicUsize) -> bool {
    let Some(fresh) = map(CHUNK).map(NonNull::cast::<AtomicUsize>) else { return false };
    // SAFETY: the mapping is ours alone.
    unsafe { fresh.write(AtomicUsize::new(size_of::<AtomicUsize>())) };
    if CURRENT.compare_exchange(full, fresh.as_ptr(), AcqRel, Acquire).is_err() {
        // SAFETY: nothing else has seen it.
        unsafe { unmap(fresh.as_ptr().cast(), CHUNK) };
    }
    true
}

/// A chunk for when the kernel has no more to give. It costs nothing until then.
fn reserve() -> *mut AtomicUsize {
    #[repr(align(4096))]
    struct Chunk([AtomicUsize; CHUNK / size_of::<usize>()]);
    static RESERVE: Chunk = Chunk([const { AtomicUsize::new(0) }; _]);
    RESERVE.0.as_ptr().cast_mut()
}

fn use_reserve(full: *mut AtomicUsize) -> bool {
    // SAFETY: it is a static.
    unsafe { &*reserve() }.fetch_max(size_of::<AtomicUsize>(), Relaxed);
    let _ = CURRENT.compare_exchange(full, reserve(), AcqRel, Acquire);
    full != reserve()
}

/// Moves `value` into the arena. It is never dropped.
pub fn keep<T>(value: T) -> Option<&'static mut T> {
    let mut place = allocate(Layout::new::<T>())?.cast::<T>();
    // SAFETY: the memory is fresh, fits a `T` and is never freed.
    unsafe {
        place.write(value);
        Some(place.as_mut())
    }
}

/// A lasting copy of `text`. A NUL follows it.
pub fn keep_text(text: &[u8]) -> Option<&'static [u8]> {
    let copy = allocate(Layout::array::<u8>(text.len() + 1).ok()?)?.as_ptr();
    // SAFETY: the memory is fresh, long enough and never freed.
    unsafe {
        copy.copy_from_nonoverlapping(text.as_ptr(), text.len());
        Some(std::slice::from_raw_parts(copy, text.len()))
    }
}

/// A global allocator on the arena. Small blocks are reused, and large ones go back to the kernel.
pub struct Allocator;

// SAFETY: a block is at least as large and as aligned as its layout, and has one owner at a time.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = match class_of(layout) {
            Some((list, whole)) => list.pop().or_else(|| allocate(whole)),
            None => map_aligned(layout),
        };
        or_reserve(block.map_or(ptr::null_mut(), NonNull::as_ptr), layout)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller vouches for the layout, which the block then fits.
        unsafe {
            let block = self.alloc(layout);
            if is_small(layout) && !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives up a block that `alloc` made for this layout.
        unsafe {
            match class_of(layout) {
                _ if is_reserved(block) => {}
                Some((list, _)) => list.push(block),
                None => unmap(block, layout.size()),
            }
        }
    }
}

fn is_small(layout: Layout) -> bool {
    layout.size() <= MAX_SMALL && layout.align() <= PAGE
}

/// The list that serves a small layout, and the layout of its blocks: a power of two in size.
fn class_of(layout: Layout) -> Option<(&'static FreeList, Layout)> {
    static LISTS: [FreeList; MAX_SMALL.ilog2() as usize + 1] =
        [const { FreeList(AtomicUsize::new(0)) }; _];
    let size = is_small(layout).then(|| layout.size().max(layout.align()).max(MIN_BLOCK))?;
    let size = size.next_power_of_two();
    Some((&LISTS[size.ilog2() as usize], Layout::from_size_align(size, size.min(PAGE)).ok()?))
}

/// A stack of freed blocks, each of which starts with the address of the next.
///
/// The word holds the top's address and a count of changes, so that a pop which was overtaken
/// fails even if the same block is on top again.
struct FreeList(AtomicUsize);

impl FreeList {
    /// An address has 47 bits, of which the low four are zero.
    const COUNT_BITS: u32 = 64 - 47 + MIN_BLOCK.ilog2();

    fn top(word: usize) -> usize {
        (word >> Self::COUNT_BITS) * MIN_BLOCK
    }

    fn with_top(word: usize, top: usize) -> usize {
        (top / MIN_BLOCK) << Self::COUNT_BITS | word.wrapping_add(1) & ((1 << Self::COUNT_BITS) - 1)
    }

    /// # Safety
    /// The block is of this list's size, in a chunk, and no longer used.
    unsafe fn push(&self, block: *mut u8) {
        // SAFETY: the caller vouches for it.
        let link = unsafe { AtomicUsize::from_ptr(block.cast()) };
        let _ = self.0.fetch_update(Release, Relaxed, |word| {
            link.store(Self::top(word), Relaxed);
            Some(Self::with_top(word, block as usize))
        });
    }

    fn pop(&self) -> Option<NonNull<u8>> {
        let popped = self.0.fetch_update(Acquire, Acquire, |word| {
            // SAFETY: chunks stay mapped. If the block has been taken, what is read is not used.
            let link = unsafe { (Self::top(word) as *const AtomicUsize).as_ref() }?;
            Some(Self::with_top(word, link.load(Relaxed)))
        });
        NonNull::new(Self::top(popped.ok()?) as *mut u8)
    }
}

fn map_aligned(layout: Layout) -> Option<NonNull<u8>> {
    let (size, slack) =
        (layout.size().max(1).next_multiple_of(PAGE), layout.align().max(PAGE) - PAGE);
    let start = map(size.checked_add(slack)?)?.as_ptr();
    let before = start.addr().next_multiple_of(layout.align()) - start.addr();
    // SAFETY: both ends are whole pages of the new mapping.
    unsafe {
        unmap(start, before);
        unmap(start.add(before + size), slack - before);
        NonNull::new(start.add(before))
    }
}

pub(crate) fn map(size: usize) -> Option<NonNull<u8>> {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping disturbs no other.
    let result = unsafe { system_call(libc::SYS_mmap, [0, size, access as _, flags as _, !0, 0]) };
    NonNull::new(usize::try_from(result).ok()? as *mut u8)
}

/// # Safety
/// The pages are ours, and no longer used.
pub(crate) unsafe fn unmap(start: *mut u8, size: usize) {
    if size != 0 {
        // SAFETY: the caller vouches for it.
        unsafe { system_call(libc::SYS_munmap, [start as usize, size, 0, 0, 0, 0]) };
    }
}

/// Bypasses glibc, whose wrappers set `errno` and are hooked by MPI libraries and sanitizers.
///
/// # Safety
/// As for the system call.
unsafe fn system_call(number: libc::c_long, arguments: [usize; 6]) -> isize {
    let result;
    // SAFETY: this is the kernel's calling convention.
    unsafe {
        std::arch::asm!(
            "syscall",
            inlateout("rax") number as isize => result,
            in("rdi") arguments[0], in("rsi") arguments[1], in("rdx") arguments[2],
            in("r10") arguments[3], in("r8") arguments[4], in("r9") arguments[5],
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn layouts() -> impl Iterator<Item = Layout> {
        let sizes = [1, 16, 17, 1000, MAX_SMALL, MAX_SMALL + 1, CHUNK + 1].into_iter();
        sizes.flat_map(|size| {
            [1, 64, PAGE, 16 * PAGE].map(|align| Layout::from_size_align(size, align).unwrap())
        })
    }

    /// Checks that a block is aligned and zeroed, and fills it.
    fn claim(block: *mut u8, layout: Layout, mark: u8) -> &'static [u8] {
        assert!(!block.is_null() && block.addr().is_multiple_of(layout.align()));
        // SAFETY: the block was just allocated for the layout.
        let bytes = unsafe { std::slice::from_raw_parts_mut(block, layout.size()) };
        assert!(bytes.iter().all(|&byte| byte == 0));
        bytes.fill(mark);
        bytes
    }

    #[test]
    fn threads_get_aligned_zeroed_blocks_of_their_own() {
        let work = |mark| {
            for _ in 0..10 {
                let kept: Vec<_> =
                    layouts().map(|it| claim(allocate(it).unwrap().as_ptr(), it, mark)).collect();
                // SAFETY: no layout is empty.
                let lend = |it| (claim(unsafe { Allocator.alloc_zeroed(it) }, it, mark), it);
                for (bytes, layout) in layouts().map(lend).collect::<Vec<_>>() {
                    assert!(bytes.iter().all(|&byte| byte == mark));
                    // SAFETY: it was allocated above.
                    unsafe { Allocator.dealloc(bytes.as_ptr().cast_mut(), layout) };
                }
                assert!(kept.concat().iter().all(|&byte| byte == mark));
            }
        };
        std::thread::scope(|scope| (1..5).for_each(|mark| _ = scope.spawn(move || work(mark))));
    }

    #[test]
    fn freed_blocks_are_used_again() {
        let layout = Layout::new::<[u8; 200]>();
        let round = |_| {
            // SAFETY: the layout is not empty, and each block is freed once.
            unsafe {
                let blocks = [(); 3].map(|()| Allocator.alloc(layout));
                blocks.iter().for_each(|&block| Allocator.dealloc(block, layout));
                blocks
            }
        };
        assert_eq!((0..1000).flat_map(round).collect::<BTreeSet<_>>().len(), 3);
    }

    #[test]
    fn too_much_is_refused_and_errno_is_kept() {
        assert!(std::fs::metadata("/proc/self/absent").is_err());
        assert_eq!(allocate(Layout::array::<u8>(1 << 60).unwrap()), None);
        assert_eq!(std::io::Error::last_os_error().raw_os_error(), Some(libc::ENOENT));
    }
}
