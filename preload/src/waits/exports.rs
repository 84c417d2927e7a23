//! Every function that waits or wakes, as one jump.
//!
//! None takes more than four arguments, so the jump passes the return address and the hook as a
//! fifth and a sixth, which the next definition ignores.

use std::arch::naked_asm;
use std::ffi::c_int;
use std::mem::transmute;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Relaxed, Release};

use roctap_support::c_name;

use super::calls::{self, Dialect};
use super::older;
use crate::originals::Next;

pub type Target = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, &Hook) -> c_int;

/// Where a lock or a semaphore is given the end of its wait.
#[derive(Clone, Copy)]
pub enum Deadline {
    Never,
    /// The second argument.
    Timed,
    /// The third, after its clock.
    Clocked,
}

#[repr(C)]
pub struct Hook {
    target: AtomicPtr<()>,
    /// The target once anyone listens, unless there is nothing to tell.
    traced: Option<Target>,
    next: Next,
    /// The function that does the same if it need not block.
    attempt: Option<Next>,
    pub dialect: Dialect,
    pub deadline: Deadline,
}

impl Hook {
    /// Finds the next definitions. A library's constructor may have called the hook before ours ran.
    pub fn open(&self) {
        self.attempt.iter().chain([&self.next]).for_each(|next| _ = next.address());
        let (first, next) = (first as *mut (), function(&self.next) as *mut ());
        let _ = self.target.compare_exchange(first, next, Release, Relaxed);
    }

    /// Comes after [`Self::open`].
    pub fn trace(&self) {
        self.traced.inspect(|&traced| self.target.store(traced as *mut (), Release));
    }

    /// # Safety
    /// The arguments are the program's own.
    #[inline(always)]
    pub unsafe fn proceed(&self, [a, b, c, d]: [usize; 4]) -> c_int {
        // SAFETY: the caller vouches for them.
        unsafe { function(&self.next)(a, b, c, d, 0, self) }
    }

    /// # Safety
    /// The object is the program's own argument.
    #[inline(always)]
    pub unsafe fn attempt(&self, object: usize) -> Option<c_int> {
        // SAFETY: the caller vouches for it.
        self.attempt.as_ref().map(|attempt| unsafe { function(attempt)(object, 0, 0, 0, 0, self) })
    }
}

/// Its hook has been opened.
#[inline(always)]
fn function(next: &Next) -> Target {
    // SAFETY: the address is zero or a function that takes the first of these arguments.
    unsafe { transmute::<usize, Option<Target>>(next.known()) }.unwrap_or(missing)
}

/// Stands for a function that an older glibc lacks.
unsafe extern "C-unwind" fn missing(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    _: usize,
    hook: &Hook,
) -> c_int {
    let substitutes = [
        (&pthread_mutex_clocklock::HOOK, &pthread_mutex_timedlock::HOOK),
        (&pthread_rwlock_clockrdlock::HOOK, &pthread_rwlock_timedrdlock::HOOK),
        (&pthread_rwlock_clockwrlock::HOOK, &pthread_rwlock_timedwrlock::HOOK),
        (&pthread_cond_clockwait::HOOK, &pthread_cond_timedwait::HOOK),
        (&sem_clockwait::HOOK, &sem_timedwait::HOOK),
        (&pthread_clockjoin_np::HOOK, &pthread_timedjoin_np::HOOK),
    ];
    let is_condition = ptr::eq(hook, &pthread_cond_clockwait::HOOK);
    match substitutes.into_iter().find(|pair| ptr::eq(pair.0, hook)) {
        // SAFETY: the arguments are the program's own.
        Some((_, timed)) => unsafe { older::wait(hook, timed, is_condition, [a, b, c, d]) },
        None => older::failure(hook, libc::ENOSYS),
    }
}

unsafe extern "C-unwind" fn first(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    _: usize,
    hook: &Hook,
) -> c_int {
    hook.open();
    // SAFETY: the arguments are the program's own.
    unsafe { hook.proceed([a, b, c, d]) }
}

macro_rules! hooks {
    ($($name:ident $dialect:ident $($traced:ident $(after $attempt:ident $deadline:ident)?)?;)*) => {
        $(mod $name {
            use super::*;

            pub static HOOK: Hook = Hook {
                target: AtomicPtr::new(first as *mut ()),
                traced: hooks!(@first $(Some(calls::$traced),)? None,),
                next: Next::new(c_name!($name)),
                attempt: hooks!(@first $($(Some(Next::new(c_name!($attempt))),)?)? None,),
                dialect: Dialect::$dialect,
                deadline: hooks!(@first $($(Deadline::$deadline,)?)? Deadline::Never,),
            };

            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                naked_asm!(
                    ".cfi_startproc",
                    "mov r8, [rsp]",
                    "lea r9, [rip + {hook}]",
                    "jmp [r9]",
                    ".cfi_endproc",
                    hook = sym HOOK,
                )
            }
        })*

        pub static ALL: &[&Hook] = &[$(&$name::HOOK),*];
    };
    (@first $first:expr, $($rest:expr,)*) => { $first };
}

hooks! {
    pthread_mutex_lock Posix lock_plainly after pthread_mutex_trylock Never;
    pthread_mutex_timedlock Posix lock_mutex after pthread_mutex_trylock Timed;
    pthread_mutex_clocklock Posix lock_mutex after pthread_mutex_trylock Clocked;
    pthread_mutex_unlock Posix unlock;
    mtx_lock C11 lock after mtx_trylock Never;
    mtx_timedlock C11 lock after mtx_trylock Timed;
    mtx_unlock C11 unlock;

    pthread_rwlock_rdlock Posix lock after pthread_rwlock_tryrdlock Never;
    pthread_rwlock_timedrdlock Posix lock after pthread_rwlock_tryrdlock Timed;
    pthread_rwlock_clockrdlock Posix lock after pthread_rwlock_tryrdlock Clocked;
    pthread_rwlock_wrlock Posix lock after pthread_rwlock_trywrlock Never;
    pthread_rwlock_timedwrlock Posix lock after pthread_rwlock_trywrlock Timed;
    pthread_rwlock_clockwrlock Posix lock after pthread_rwlock_trywrlock Clocked;
    pthread_rwlock_unlock Posix unlock;

    // glibc has two versions of these, which lay the object out differently. Ours stand for both and
    // lead to the newer, so an object must be made and destroyed through us too.
    pthread_cond_init Posix;
    pthread_cond_destroy Posix;
    pthread_cond_wait Posix sleep;
    pthread_cond_timedwait Posix sleep;
    pthread_cond_signal Posix signal;
    pthread_cond_broadcast Posix broadcast;

    pthread_cond_clockwait Posix sleep;
    cnd_wait C11 sleep;
    cnd_timedwait C11 sleep;
    cnd_signal C11 signal;
    cnd_broadcast C11 broadcast;

    sem_wait Errno take after sem_trywait Never;
    sem_timedwait Errno take after sem_trywait Timed;
    sem_clockwait Errno take after sem_trywait Clocked;
    sem_post Errno give;

    pthread_barrier_wait Posix arrive;

    pthread_join Posix join;
    pthread_tryjoin_np Posix join;
    pthread_timedjoin_np Posix join;
    pthread_clockjoin_np Posix join;
    thrd_join C11 join;
}
