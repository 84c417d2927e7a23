//! Tells the plugins that the image is about to be replaced, and then if it was not after all.
//!
//! glibc's forms of `exec` do not reach one another through the loader, so each is defined here.
//! Once [`prepare`] has run, nothing allocates or takes a lock, so a child of `vfork` may call them.

use std::arch::naked_asm;
use std::ffi::{c_char, c_int};
use std::sync::OnceLock;

use roctap_support::link_map;

use crate::wrap::wrap;

type Text = *const c_char;
type Texts = *const Text;

/// Its argument is whether the call has failed.
static NOTIFY: OnceLock<extern "C" fn(c_int)> = OnceLock::new();

wrap! {
    execv(path: Text, arguments: Texts) => replacing;
    execve(path: Text, arguments: Texts, variables: Texts) => replacing;
    execvp(file: Text, arguments: Texts) => replacing;
    execvpe(file: Text, arguments: Texts, variables: Texts) => replacing;
    fexecve(file: c_int, arguments: Texts, variables: Texts) => replacing;
    execveat(directory: c_int, path: Text, arguments: Texts, variables: Texts, flags: c_int) => replacing;
}

/// Looks up the host's function, and the next definitions.
pub fn follow() {
    prepare();
    // SAFETY: the host's function has this type.
    if let Some(notify) = unsafe { link_map::function(c"roctap_private_exec") } {
        NOTIFY.get_or_init(|| notify);
    }
}

fn replacing(call: impl FnOnce() -> c_int) -> c_int {
    NOTIFY.get().inspect(|notify| notify(0));
    let result = call();
    NOTIFY.get().inspect(|notify| notify(1));
    result
}

unsafe extern "C-unwind" fn execv_of_list(path: Text, arguments: Texts) -> c_int {
    // SAFETY: the arguments are the program's own.
    replacing(|| unsafe { next::execv::call(path, arguments) })
}

unsafe extern "C-unwind" fn execvp_of_list(file: Text, arguments: Texts) -> c_int {
    // SAFETY: the arguments are the program's own.
    replacing(|| unsafe { next::execvp::call(file, arguments) })
}

unsafe extern "C-unwind" fn execve_of_list(path: Text, arguments: Texts) -> c_int {
    // SAFETY: the list that `execle` is given goes on past its null with the environment.
    replacing(|| unsafe {
        let count = (0..).take_while(|&at| !(*arguments.add(at)).is_null()).count();
        next::execve::call(path, arguments, (*arguments.add(count + 1)).cast())
    })
}

/// Defines a variadic form. The five arguments that came in registers are put just below those on the
/// stack, where the return address was, which makes them all one array.
macro_rules! with_list {
    ($($name:ident => $with_array:ident;)*) => {
        $(#[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            naked_asm!(
                ".cfi_startproc",
                "sub rsp, 40",
                ".cfi_adjust_cfa_offset 40",
                "mov rax, [rsp + 40]",
                "mov [rsp], rax",
                ".cfi_offset rip, -48",
                "mov [rsp + 8], rsi",
                "mov [rsp + 16], rdx",
                "mov [rsp + 24], rcx",
                "mov [rsp + 32], r8",
                "mov [rsp + 40], r9",
                "lea rsi, [rsp + 8]",
                "call {with_array}",
                "mov rcx, [rsp]",
                "mov [rsp + 40], rcx",
                ".cfi_offset rip, -8",
                "add rsp, 40",
                ".cfi_adjust_cfa_offset -40",
                "ret",
                ".cfi_endproc",
                with_array = sym $with_array,
            )
        })*
    };
}

with_list! {
    execl => execv_of_list;
    execlp => execvp_of_list;
    execle => execve_of_list;
}
