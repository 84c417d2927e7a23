//! A library's own, hidden definitions of libc's functions for files and memory.
//!
//! Darshan, UCX and some allocators replace or patch those with code that locks and allocates, which
//! a signal handler or a lock's hook must not reach. They would also take our descriptors for the
//! program's. Only `open` is left, for the sampler's series; the rest of the code uses `open64`.

use std::ffi::c_long;

/// Has everything that is linked into this library, the standard library too, go straight to the kernel.
#[macro_export]
macro_rules! direct_system_calls {
    () => {
        $crate::direct_system_calls! {
            close SYS_close,
            fcntl SYS_fcntl,
            fstat64 SYS_fstat,
            linkat SYS_linkat,
            lseek64 SYS_lseek,
            lstat64 SYS_lstat,
            madvise SYS_madvise,
            mkdir SYS_mkdir,
            mmap SYS_mmap,
            mmap64 SYS_mmap,
            mprotect SYS_mprotect,
            munmap SYS_munmap,
            open64 SYS_open,
            pread64 SYS_pread64,
            pwrite SYS_pwrite64,
            pwrite64 SYS_pwrite64,
            read SYS_read,
            readlink SYS_readlink,
            stat64 SYS_stat,
            statx SYS_statx,
            unlink SYS_unlink,
            write SYS_write,
        }
    };
    ($($name:ident $number:ident,)+) => {
        $(::std::arch::global_asm!(
            ".pushsection .text.direct, \"ax\", @progbits",
            concat!(".globl ", stringify!($name)),
            concat!(".hidden ", stringify!($name)),
            concat!(".type ", stringify!($name), ", @function"),
            concat!(stringify!($name), ":"),
            ".cfi_startproc",
            "mov eax, {number}",
            "mov r10, rcx",
            "syscall",
            "mov rdi, rax",
            "jmp {finish}",
            ".cfi_endproc",
            ".popsection",
            number = const ::libc::$number,
            finish = sym $crate::direct::finish,
        );)+
    };
}

/// Turns the kernel's result into libc's.
pub extern "C" fn finish(result: c_long) -> c_long {
    if !(-4095..0).contains(&result) {
        return result;
    }
    // SAFETY: the address is the calling thread's `errno`.
    unsafe { *libc::__errno_location() = -result as _ };
    -1
}
