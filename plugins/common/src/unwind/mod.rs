//! Walks a thread's stack by the `.eh_frame` tables, so that no frame pointers are needed.
//!
//! It may run in a signal handler at any instruction of the program. It takes no lock, never asks the
//! loader, and cannot fault. A frame whose rule is in the cache costs a few loads.

mod cfi;
mod guess;
mod memory;
pub mod regions;
mod registers;
mod rule;

use roctap_recording::samples::{CodeFrame, Cut};

use memory::Stack;
use regions::{Region, View};
pub use registers::Registers;
use rule::{Entry, Form, LOST, RBP, RIP, RSP, Recent, Rule, UNCHANGED};

/// What one thread's walks need. It allocates only when it is made.
pub struct Unwinder {
    stack: Stack,
    rules: Recent,
    frames: Vec<CodeFrame>,
    max_depth: usize,
}

impl Unwinder {
    /// One that keeps the innermost so many frames.
    pub fn new(max_depth: usize) -> Self {
        Self {
            stack: Stack::new(),
            rules: Recent::new(),
            frames: Vec::with_capacity(max_depth),
            max_depth,
        }
    }

    /// Forgets the last thread.
    pub fn reset(&mut self) {
        self.stack.reset();
        self.frames.clear();
    }

    /// Those of the last walk, outermost first.
    pub fn frames(&self) -> &[CodeFrame] {
        &self.frames
    }

    /// Walks the calling thread from here.
    #[inline(never)]
    pub fn unwind_here(&mut self) -> Cut {
        // A tail call would give up the frame that the registers describe.
        std::hint::black_box(self.unwind(Registers::here(), true))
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
            rules: &mut self.rules,
            max_depth: self.max_depth,
            view: View::new(),
            may_search: true,
        };
        let cut = walk.run_quickly(registers, &mut self.stack).unwrap_or_else(|| {
            walk.frames.clear();
            walk.run(registers, &mut self.stack)
        });
        self.frames.reverse();
        cut
    }
}

struct Walk<'a> {
    frames: &'a mut Vec<CodeFrame>,
    rules: &'a mut Recent,
    max_depth: usize,
    view: View,
    /// Only one frame of a walk is searched for.
    may_search: bool,
}

impl Walk<'_> {
    /// Follows only `rsp` and `rbp`, by rules that are known already. That serves nearly every stack,
    /// and for the others it gives `None`.
    #[inline(always)]
    fn run_quickly(&mut self, first: Registers, stack: &mut Stack) -> Option<Cut> {
        let (mut address, mut rsp, mut rbp) = (first.address(), first.get(RSP)?, first.get(RBP)?);
        let (mut index, mut region) = (u16::MAX, None);
        while self.frames.len() < self.max_depth {
            let entry = self.rules.recall(address)?;
            if entry.region != index {
                (index, region) = (entry.region, self.view.loaded(entry.region));
            }
            self.frames.push(region?.frame(address));
            let rule = &entry.rule;
            let base = match (rule.form, rule.register) {
                (Form::Direct, RSP) => rsp,
                (Form::Direct, RBP) => rbp,
                (Form::Root, _) => return Some(Cut::Whole),
                _ => return None,
            };
            rsp = Some(base.wrapping_add_signed(rule.offset.into())).filter(|&cfa| cfa > rsp)?;
            match rule.saved_rbp() {
                UNCHANGED => {}
                _ if rule.is_saved_from_rbp => return None,
                LOST => return None,
                place => rbp = stack.word(rsp.wrapping_add_signed(8 * i64::from(place)))?,
            }
            address = stack.word(rsp.wrapping_sub(8))?.wrapping_sub(1);
        }
        Some(Cut::Depth)
    }

    #[cold]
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
                Form::Signal => registers.resume(registers.stack_pointer(), stack),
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

    fn rule_at(&mut self, address: u64) -> (Rule, Option<&'static Region>) {
        if let Some(&Entry { rule, region, .. }) = self.rules.recall(address) {
            if let Some(region) = self.view.loaded(region) {
                return (rule, Some(region));
            }
            self.rules.forget(address);
        }
        self.learn(address)
    }

    #[cold]
    fn learn(&mut self, address: u64) -> (Rule, Option<&'static Region>) {
        let Some((index, region)) = self.view.find(address) else {
            return (Rule::of(Form::Unknown), None);
        };
        let found = region.look_up(address);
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
        let function = region?.look_up(address)?.function;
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
