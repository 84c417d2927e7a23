//! One pointer for each thread, for paths that count their instructions.
//!
//! In a shared library `thread_local!` calls `__tls_get_addr`, and the faster initial-exec model
//! can make `dlopen` fail. A TLS descriptor is nearly as fast as the one and as safe as the other,
//! but stable Rust emits it only through assembly. There is no destructor, so the pointer can be
//! used while the thread's other storage is being torn down.

/// Declares a module with `get` and `set` for a thread-local `*mut $type` that starts as null.
#[macro_export]
macro_rules! thread_word {
    ($(#[$doc:meta])* mod $name:ident: $type:ty) => {
        $(#[$doc])*
        mod $name {
            use super::*;

            ::std::arch::global_asm!(
                ".pushsection .tbss, \"awT\", @nobits",
                ".balign 8",
                concat!(".globl roctap_", stringify!($name)),
                concat!(".hidden roctap_", stringify!($name)),
                concat!("roctap_", stringify!($name), ": .zero 8"),
                ".popsection",
            );

            /// The word's offset from the thread pointer.
            #[inline(always)]
            fn offset() -> isize {
                let offset;
                // SAFETY: this is the x86-64 ABI's sequence, which keeps all other registers.
                // glibc before 2.40 fails to keep the vector ones when it has to allocate.
                unsafe {
                    ::std::arch::asm!(
                        concat!("lea rax, [rip + roctap_", stringify!($name), "@TLSDESC]"),
                        concat!("call [rax + roctap_", stringify!($name), "@TLSCALL]"),
                        out("rax") offset,
                        out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
                        out("xmm4") _, out("xmm5") _, out("xmm6") _, out("xmm7") _,
                        out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
                        out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
                    );
                }
                offset
            }

            #[inline(always)]
            pub fn get() -> *mut $type {
                let value: *mut u8;
                // SAFETY: reads this thread's copy of the word.
                unsafe {
                    ::std::arch::asm!(
                        "mov {}, fs:[{}]", lateout(reg) value, in(reg) offset(),
                        options(nostack, readonly, preserves_flags),
                    );
                }
                value.cast()
            }

            pub fn set(value: *mut $type) {
                // SAFETY: writes this thread's copy of the word.
                unsafe {
                    ::std::arch::asm!(
                        "mov fs:[{}], {}", in(reg) offset(), in(reg) value.cast::<u8>(),
                        options(nostack, preserves_flags),
                    );
                }
            }
        }
    };
}

#[cfg(test)]
mod tests {
    struct Value;

    thread_word!(mod example: Value);

    #[test]
    fn each_thread_has_its_own() {
        let mine = std::ptr::without_provenance_mut(8);
        example::set(mine);
        std::thread::spawn(|| {
            assert!(example::get().is_null());
            example::set(std::ptr::without_provenance_mut(16));
        })
        .join()
        .unwrap();
        assert_eq!(example::get(), mine);
    }
}
