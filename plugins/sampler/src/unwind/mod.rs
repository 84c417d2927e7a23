//! Walks a thread's stack by the `.eh_frame` tables, so that no frame pointers are needed.
//!
//! It may run in a signal handler at any instruction of the program. It takes no lock, never asks the
//! loader, and cannot fault. A frame whose rule is in the cache costs a few loads.

mod cfi;
mod guess;
mod memory;
pub mod regions;
mod rule;

use roctap_recording::samples::{CodeFrame, Cut};

use memory::Stack;
use regions::{Region, View};
use rule::{Form, KEPT, LOST, RBP, RDI, RIP, RSP, Rule, UNCHANGED};

/// The registers of one frame, by DWARF's numbers.
#[derive(Clone, Copy)]
pub struct Registers {
    values: [u64; RIP as usize + 1],
    known: u32,
    /// Whether `rip` is an instruction that was interrupted, and not a return address.
    is_exact: bool,
}

/// Where each is among the registers of a `ucontext_t`.
const IN_CONTEXT: [usize; RIP as usize + 1] =
    [13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16];

impl Registers {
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
    fn get(&self, register: u8) -> Option<u64> {
        self.values.get(usize::from(register)).copied().filter(|_| self.known >> register & 1 == 1)
    }

    #[inline(always)]
    fn set(&mut self, register: u8, value: Option<u64>) {
        self.values[usize::from(register)] = value.unwrap_or(0);
        self.known = self.known & !(1 << register) | u32::from(value.is_some()) << register;
    }

    fn stack_pointer(&self) -> u64 {
        self.values[usize::from(RSP)]
    }

    /// An address inside the instruction that the frame is at.
    fn address(&self) -> u64 {
        self.values[usize::from(RIP)].wrapping_sub((!self.is_exact).into())
    }

    /// Becomes the caller's frame.
    #[inline(always)]
    fn follow(&mut self, rule: Rule, stack: &mut Stack) -> Option<()> {
        let sum = self.get(rule.register)?.wrapping_add_signed(rule.offset.into());
        let extra = u64::from(rule.extra);
        let cfa = match rule.form {
            Form::Stored => stack.word(sum)?.wrapping_add(8 * extra),
            Form::Linkage if self.address() % 16 >= extra => sum.wrapping_add(8),
            _ => sum,
        };
        let return_address = match rule.form {
            Form::ReturnInRegister => self.get(rule.extra)?,
            _ => stack.word(cfa.wrapping_sub(8)).filter(|_| cfa != self.stack_pointer())?,
        };
        let base = if rule.is_saved_from_rbp { self.get(RBP)? } else { cfa };
        for (register, place) in KEPT.into_iter().zip(rule.saved) {
            match place {
                UNCHANGED => {}
                LOST => self.set(register, None),
                _ => self.set(register, stack.word(base.wrapping_add_signed(8 * i64::from(place)))),
            }
        }
        self.set(RSP, Some(cfa));
        self.set(RIP, Some(return_address));
        self.is_exact = false;
        Some(())
    }

    /// Becomes the frame that a signal interrupted.
    #[cold]
    fn return_from_signal(&mut self, stack: &mut Stack) -> Option<()> {
        let offset = std::mem::offset_of!(libc::ucontext_t, uc_mcontext) as u64;
        let saved = self.stack_pointer().wrapping_add(offset);
        for (value, at) in self.values.iter_mut().zip(IN_CONTEXT) {
            *value = stack.word(saved.wrapping_add(8 * at as u64))?;
        }
        (self.known, self.is_exact) = (u32::MAX, true);
        Some(())
    }

    /// Follows code that has no table: a stub that has pushed nothing, or a frame pointer.
    #[cold]
    fn guess(&mut self, stack: &mut Stack) -> Option<()> {
        const LARGEST_FRAME: u64 = 1 << 24;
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

/// What one thread's walks need. It allocates only when it is made.
pub struct Unwinder {
    stack: Stack,
    frames: Vec<CodeFrame>,
    max_depth: usize,
}

impl Unwinder {
    pub fn new(max_depth: usize) -> Self {
        Self { stack: Stack::new(), frames: Vec::with_capacity(max_depth), max_depth }
    }

    /// Forgets the last thread.
    pub fn reset(&mut self) {
        self.stack.reset();
    }

    /// Those of the last walk, outermost first.
    pub fn frames(&self) -> &[CodeFrame] {
        &self.frames
    }

    /// `is_own` says whether the registers are those of the calling thread.
    pub fn unwind(&mut self, registers: Registers, is_own: bool) -> Cut {
        match is_own {
            true => self.stack.begin_own(registers.stack_pointer()),
            false => self.stack.begin_other(),
        }
        self.frames.clear();
        let mut walk = Walk {
            frames: &mut self.frames,
            max_depth: self.max_depth,
            view: View::new(),
            may_search: true,
        };
        let cut = walk.run(registers, &mut self.stack);
        self.frames.reverse();
        cut
    }
}

struct Walk<'a> {
    frames: &'a mut Vec<CodeFrame>,
    max_depth: usize,
    view: View,
    /// Only one frame of a walk is searched for.
    may_search: bool,
}

impl Walk<'_> {
    fn run(&mut self, mut registers: Registers, stack: &mut Stack) -> Cut {
        while self.frames.len() < self.max_depth {
            let address = registers.address();
            let (rule, region) = self.rule_at(address);
            // Nothing has called the return from a handler, so its address is right as it is.
            let shown =
                address.wrapping_add((rule.form == Form::Signal && !registers.is_exact).into());
            self.frames
                .push(region.map_or(CodeFrame { module: 0, offset: shown }, |it| it.frame(shown)));
            let stepped = match rule.form {
                Form::Root => return Cut::Whole,
                Form::Signal => registers.return_from_signal(stack),
                // The loader's entry point has no table.
                Form::Unknown
                    if registers.stack_pointer().abs_diff(memory::first_stack_pointer()) < 16 =>
                {
                    return Cut::Whole;
                }
                Form::Unknown => registers.guess(stack),
                _ if rule.register == RBP && registers.get(RBP).is_none() => {
                    return self.search(registers, stack, rule, region).unwrap_or(Cut::Unwinding);
                }
                _ => registers.follow(rule, stack),
            };
            match (stepped, registers.get(RIP)) {
                (Some(()), Some(memory::PAGE..)) => {}
                (Some(()), Some(0)) if rule.form != Form::Unknown => return Cut::Whole,
                _ => return Cut::Unwinding,
            }
        }
        Cut::Depth
    }

    #[inline(always)]
    fn rule_at(&mut self, address: u64) -> (Rule, Option<&'static Region>) {
        if let Some((rule, index)) = rule::recall(address) {
            if let Some(region) = self.view.loaded(index) {
                return (rule, Some(region));
            }
            rule::forget(address);
        }
        self.learn(address)
    }

    #[cold]
    fn learn(&mut self, address: u64) -> (Rule, Option<&'static Region>) {
        let Some((index, region)) = self.view.find(address) else {
            return (Rule::of(Form::Unknown), None);
        };
        let found = region.table.and_then(|table| cfi::find(table, address));
        let (rule, span) = found.map_or((Rule::of(Form::Unknown), (0, 0)), |it| (it.rule, it.span));
        rule::keep(address, span, rule, index);
        (rule, Some(region))
    }

    /// Goes on from the first likely frame that leads to the root.
    #[cold]
    fn search(
        &mut self,
        registers: Registers,
        stack: &mut Stack,
        rule: Rule,
        region: Option<&Region>,
    ) -> Option<Cut> {
        std::mem::take(&mut self.may_search).then_some(())?;
        let (address, depth) = (registers.address(), self.frames.len());
        let function = cfi::find(region?.table?, address)?.function;
        let place = (address, registers.stack_pointer());
        guess::frame_pointer(stack, place, (rule, function), |stack, frame| {
            let mut caller = registers;
            caller.set(RBP, Some(frame));
            caller.follow(rule, stack)?;
            let cut = self.run(caller, stack);
            if cut == Cut::Unwinding {
                self.frames.truncate(depth);
            }
            Some(cut).filter(|&cut| cut != Cut::Unwinding)
        })
    }
}
