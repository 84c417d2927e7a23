//! A frame's registers, and the steps from them to its caller's.

use super::guess;
use super::memory::Stack;
use super::rule::{Form, JUMP_TARGET, KEPT, LOST, RBP, RDI, RIP, RSP, Rule, UNCHANGED};

/// The registers of one frame, by DWARF's numbers.
#[derive(Clone, Copy)]
pub struct Registers {
    values: [u64; RIP as usize + 1],
    known: u32,
    /// Whether `rip` is an instruction that was interrupted, and not a return address.
    pub(super) is_exact: bool,
}

/// Where each is among the registers of a `ucontext_t`.
const IN_CONTEXT: [usize; RIP as usize + 1] =
    [13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16];

/// A register's offset in a `ucontext_t`.
pub(super) fn place_in_context(register: u8) -> i64 {
    let first = std::mem::offset_of!(libc::ucontext_t, uc_mcontext);
    (first + 8 * IN_CONTEXT[usize::from(register)]) as i64
}

impl Registers {
    /// Those of the function that this is inlined into. They hold until it returns.
    #[inline(always)]
    pub(super) fn here() -> Self {
        let mut values = [0; RIP as usize + 1];
        // SAFETY: this stores each register that calls preserve in its element.
        unsafe {
            std::arch::asm!(
                "mov [rdi + 8 * 3], rbx",
                "mov [rdi + 8 * 6], rbp",
                "mov [rdi + 8 * 7], rsp",
                "mov [rdi + 8 * 12], r12",
                "mov [rdi + 8 * 13], r13",
                "mov [rdi + 8 * 14], r14",
                "mov [rdi + 8 * 15], r15",
                "lea rax, [rip]",
                "mov [rdi + 8 * 16], rax",
                in("rdi") values.as_mut_ptr(),
                out("rax") _,
                options(nostack, preserves_flags),
            );
        }
        let known = KEPT.into_iter().chain([RSP, RIP]).fold(0, |mask, it| mask | 1 << it);
        Self { values, known, is_exact: true }
    }

    /// Those that a signal's handler is given.
    pub fn interrupted(context: &libc::ucontext_t) -> Self {
        let values = IN_CONTEXT.map(|at| context.uc_mcontext.gregs[at] as u64);
        Self { values, known: u32::MAX, is_exact: true }
    }

    /// `argument` is the first of a system call, where `vfork` keeps its return address.
    pub fn blocked(stack_pointer: u64, address: u64, argument: Option<u64>) -> Self {
        let mut new = Self { values: [0; _], known: 0, is_exact: true };
        new.set(RSP, Some(stack_pointer));
        new.set(RIP, Some(address));
        new.set(RDI, argument);
        new
    }

    #[inline(always)]
    pub(super) fn get(&self, register: u8) -> Option<u64> {
        self.values.get(usize::from(register)).copied().filter(|_| self.known >> register & 1 == 1)
    }

    #[inline(always)]
    pub(super) fn set(&mut self, register: u8, value: Option<u64>) {
        self.values[usize::from(register)] = value.unwrap_or(0);
        self.known = self.known & !(1 << register) | u32::from(value.is_some()) << register;
    }

    pub(super) fn stack_pointer(&self) -> u64 {
        self.values[usize::from(RSP)]
    }

    /// An address inside the instruction that the frame is at.
    pub(super) fn address(&self) -> u64 {
        self.values[usize::from(RIP)].wrapping_sub((!self.is_exact).into())
    }

    /// Becomes the caller's frame.
    pub(super) fn follow(&mut self, rule: Rule, stack: &mut Stack) -> Option<()> {
        let sum = self.get(rule.register)?.wrapping_add_signed(rule.offset.into());
        let extra = u64::from(rule.extra);
        let cfa = match rule.form {
            Form::Stored => stack.word(sum)?.wrapping_add(8 * extra),
            Form::Linkage if self.address() % 16 >= extra => sum.wrapping_add(8),
            Form::Jump => return self.jump(rule, sum, stack),
            Form::Context => return self.resume(sum, stack),
            _ => sum,
        };
        let return_address = match rule.form {
            Form::ReturnInRegister => self.get(rule.extra)?,
            _ => stack.word(cfa.wrapping_sub(8)).filter(|_| cfa != self.stack_pointer())?,
        };
        let base = if rule.is_saved_from_rbp { self.get(RBP)? } else { cfa };
        self.restore_kept(rule, base, stack);
        self.set(RSP, Some(cfa));
        self.set(RIP, Some(return_address));
        self.is_exact = false;
        Some(())
    }

    fn restore_kept(&mut self, rule: Rule, base: u64, stack: &mut Stack) {
        for (register, place) in KEPT.into_iter().zip(rule.saved) {
            match place {
                UNCHANGED => {}
                LOST => self.set(register, None),
                _ => self.set(register, stack.word(base.wrapping_add_signed(8 * i64::from(place)))),
            }
        }
    }

    /// Becomes the frame that `longjmp` is about to land in.
    #[cold]
    fn jump(&mut self, rule: Rule, buffer: u64, stack: &mut Stack) -> Option<()> {
        self.restore_kept(rule, buffer, stack);
        for (register, holder) in JUMP_TARGET {
            self.set(register, Some(self.get(holder)?));
        }
        self.is_exact = false;
        Some(())
    }

    /// Becomes the frame in a `ucontext_t`: one that a signal interrupted, or that `setcontext` resumes.
    #[cold]
    pub(super) fn resume(&mut self, context: u64, stack: &mut Stack) -> Option<()> {
        for (register, value) in (0..).zip(&mut self.values) {
            *value = stack.word(context.wrapping_add_signed(place_in_context(register)))?;
        }
        (self.known, self.is_exact) = (u32::MAX, true);
        Some(())
    }

    /// Follows code that has no table: a trampoline, a stub that has pushed nothing, or a frame pointer.
    #[cold]
    pub(super) fn guess(&mut self, stack: &mut Stack) -> Option<()> {
        const LARGEST_FRAME: u64 = 1 << 24;
        if let Some(bytes) = guess::frame_ending_at(self.values[usize::from(RIP)]) {
            return self.follow(Rule { offset: bytes + 8, ..Rule::AT_ENTRY }, stack);
        }
        let frame = self.get(RBP).filter(|frame| {
            frame % 8 == 0 && frame.wrapping_sub(self.stack_pointer()) < LARGEST_FRAME
        });
        let is_stub =
            self.is_exact && stack.word(self.stack_pointer()).is_some_and(guess::is_return_address);
        match is_stub {
            true => self.follow(Rule::AT_ENTRY, stack),
            false => frame.and_then(|_| self.follow(Rule::FRAME_POINTER, stack)),
        }
    }
}
