//! Tells valgrind what it cannot know. On a real processor a request is five instructions that do nothing.

const REGISTER_STACK: usize = 0x1501;
const FORGET_STACK: usize = 0x1502;
const CHANGE_ERROR_REPORTING: usize = 0x1801;

/// Gives valgrind's answer, or zero.
#[inline(always)]
fn request(kind: usize, first: usize, second: usize) -> usize {
    let (words, mut answer) = ([kind, first, second, 0, 0, 0], 0);
    // SAFETY: the rotations add up to two whole turns. valgrind knows them, and reads the words.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") &words, inout("rdx") answer, out("rdi") _, options(nostack),
        );
    }
    answer
}

/// Runs `body`, which changes to `stack` and back. Otherwise memcheck would take a stack near the thread's
/// own for a huge frame, and all that lies between for dead.
#[inline(always)]
pub(crate) fn with_stack(stack: std::ops::Range<usize>, body: impl FnOnce()) {
    let id = request(REGISTER_STACK, stack.start, stack.end);
    body();
    request(FORGET_STACK, id, 0);
}

/// Runs a search of the program's stack, which passes over words that were never written.
#[inline(always)]
pub fn unchecked<R>(search: impl FnOnce() -> R) -> R {
    request(CHANGE_ERROR_REPORTING, 1, 0);
    let found = search();
    request(CHANGE_ERROR_REPORTING, usize::MAX, 0);
    found
}
