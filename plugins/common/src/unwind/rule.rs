//! How to get from a frame to its caller, and a cache of that which all threads share.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// DWARF's numbers for the registers.
pub const RDX: u8 = 1;
pub const RDI: u8 = 5;
pub const RBP: u8 = 6;
pub const RSP: u8 = 7;
pub const R8: u8 = 8;
pub const R9: u8 = 9;
pub const RIP: u8 = 16;

/// The registers that a function keeps for its caller.
pub const KEPT: [u8; 6] = [3, RBP, 12, 13, 14, 15];

/// Pairs of a register and the one in which glibc's `longjmp` holds its next value.
pub const JUMP_TARGET: [(u8, u8); 3] = [(RIP, RDX), (RSP, R8), (RBP, R9)];

/// In [`Rule::saved`]: the register still has the caller's value.
pub const UNCHANGED: i8 = i8::MIN;
/// In [`Rule::saved`]: the caller's value cannot be found.
pub const LOST: i8 = i8::MAX;

/// The CFA is the caller's stack pointer. The return address is just below it, unless noted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The CFA is a register plus the offset.
    Direct,
    /// The CFA is stored there, less `extra` words. Functions that realign the stack do this.
    Stored,
    /// As [`Self::Direct`], and the return address is in register `extra`.
    ReturnInRegister,
    /// An entry of the procedure linkage table, which has pushed a word from its `extra`th byte on.
    Linkage,
    /// The return from a signal handler. The stack has all the interrupted registers.
    Signal,
    /// The end of `longjmp`. The CFA is its buffer, and the rest is as in [`JUMP_TARGET`].
    Jump,
    /// The end of `setcontext`. The CFA is the context that it resumes.
    Context,
    /// There is no caller.
    Root,
    /// There is no information that can be followed.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    pub form: Form,
    pub register: u8,
    pub offset: i32,
    pub extra: u8,
    /// Where each of [`KEPT`] is, in words from the CFA or from `rbp`.
    pub saved: [i8; KEPT.len()],
    pub is_saved_from_rbp: bool,
}

impl Rule {
    /// At a function's first instruction.
    pub const AT_ENTRY: Self = Self { register: RSP, offset: 8, ..Self::of(Form::Direct) };

    /// After `push rbp; mov rbp, rsp`.
    pub const FRAME_POINTER: Self = Self {
        register: RBP,
        offset: 16,
        saved: [LOST, -2, LOST, LOST, LOST, LOST],
        ..Self::of(Form::Direct)
    };

    pub const fn of(form: Form) -> Self {
        let saved = [UNCHANGED; KEPT.len()];
        Self { form, register: 0, offset: 0, extra: 0, saved, is_saved_from_rbp: false }
    }

    #[inline(always)]
    pub fn saved_rbp(&self) -> i8 {
        const { assert!(KEPT[1] == RBP) };
        self.saved[1]
    }

    fn pack(self, region: u16) -> [u64; 2] {
        let ([a, b, c, d], [e, f]) = (self.offset.to_le_bytes(), region.to_le_bytes());
        let [g, h, i, j, k, l] = self.saved.map(i8::cast_unsigned);
        [
            [a, b, c, d, e, f, self.form as u8, self.register],
            [g, h, i, j, k, l, self.extra, self.is_saved_from_rbp.into()],
        ]
        .map(u64::from_le_bytes)
    }

    #[inline(always)]
    fn unpack(words: [u64; 2]) -> Option<(Self, u16)> {
        use Form::*;
        let [[a, b, c, d, e, f, form, register], [saved @ .., extra, from_rbp]] =
            words.map(u64::to_le_bytes);
        let forms =
            [Direct, Stored, ReturnInRegister, Linkage, Signal, Jump, Context, Root, Unknown];
        let rule = Self {
            form: *forms.get(usize::from(form))?,
            register,
            offset: i32::from_le_bytes([a, b, c, d]),
            extra,
            saved: saved.map(u8::cast_signed),
            is_saved_from_rbp: from_rbp != 0,
        };
        Some((rule, u16::from_le_bytes([e, f])))
    }
}

/// A rule that holds for a whole block of this size is kept once for it. Samples land on any
/// instruction, and would otherwise seldom find their rule.
const BLOCK: u64 = 32;
const SETS: usize = 4096;

/// An entry is its two words, and their digest mixed with its key. So a reader that meets half of a
/// store sees a miss, and nobody locks. Two keys can share a set, which is one cache line.
#[repr(align(64))]
struct Set([[AtomicU64; 3]; 2]);

static CACHE: [Set; SETS] = [const { Set([const { [const { AtomicU64::new(0) }; 3] }; 2]) }; SETS];

/// Spares the first sample two page faults for each frame.
pub fn prepare() {
    const SETS_PER_PAGE: usize = 4096 / size_of::<Set>();
    CACHE.iter().step_by(SETS_PER_PAGE).for_each(|set| set.0[0][0].store(0, Relaxed));
}

const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;

fn set_of(address: u64) -> &'static Set {
    &CACHE[((address / BLOCK).wrapping_mul(SCATTER) >> (64 - SETS.ilog2())) as usize]
}

fn block_key(address: u64) -> u64 {
    !(address / BLOCK)
}

fn digest([first, second]: [u64; 2]) -> u64 {
    (first.wrapping_mul(SCATTER).rotate_left(32) ^ second).wrapping_mul(SCATTER)
}

/// The rules that one thread has used lately. The processor's caches are cold in a handler, and these
/// lie in two pages where the shared ones lie in one each.
pub struct Recent(Vec<Entry>);

#[derive(Clone, Copy)]
pub struct Entry {
    address: u64,
    pub rule: Rule,
    /// The region of code that it was read from.
    pub region: u16,
}

impl Recent {
    const ENTRIES: usize = 256;

    /// No frame is at this address.
    const EMPTY: Entry =
        Entry { address: u64::MAX, rule: Rule::of(Form::Unknown), region: u16::MAX };

    pub fn new() -> Self {
        Self(vec![Self::EMPTY; Self::ENTRIES])
    }

    #[inline(always)]
    pub fn recall(&mut self, address: u64) -> Option<&Entry> {
        let entry = self.entry(address);
        if entry.address != address {
            let (rule, region) = recall(address)?;
            *entry = Entry { address, rule, region };
        }
        Some(entry)
    }

    /// Forgets what is kept for `address`, here and for all threads.
    #[cold]
    pub fn forget(&mut self, address: u64) {
        *self.entry(address) = Self::EMPTY;
        forget(address);
    }

    #[inline(always)]
    fn entry(&mut self, address: u64) -> &mut Entry {
        &mut self.0[(address.wrapping_mul(SCATTER) >> (64 - Self::ENTRIES.ilog2())) as usize]
    }
}

#[inline(never)]
fn recall(address: u64) -> Option<(Rule, u16)> {
    let find = |set: &Set, keys: [u64; 2]| {
        set.0.iter().find_map(|entry| {
            let [check, words @ ..] = entry.each_ref().map(|word| word.load(Relaxed));
            keys.contains(&(check ^ digest(words))).then_some(words)
        })
    };
    let keys = [block_key(address), address];
    let words = find(set_of(address), keys).or_else(|| find(overflow_set_of(address), keys))?;
    Rule::unpack(words).filter(|_| address != 0)
}

/// A block may have more rules than its set has room for.
fn overflow_set_of(address: u64) -> &'static Set {
    set_of(address.wrapping_mul(BLOCK))
}

/// Keeps a rule that holds from `start` to `end`.
pub fn keep(address: u64, (start, end): (u64, u64), rule: Rule, region: u16) {
    let block = address - address % BLOCK;
    let (set, key) = match start <= block && block + BLOCK <= end {
        true => (set_of(address), block_key(address)),
        false => (overflow_set_of(address), address),
    };
    // The newer entry is looked at first, so it also hides one from a library that has gone.
    let (words, [newer, older]) = (rule.pack(region), &set.0);
    older.iter().zip(newer).for_each(|(to, from)| to.store(from.load(Relaxed), Relaxed));
    let entry = [key ^ digest(words), words[0], words[1]];
    newer.iter().zip(entry).for_each(|(to, from)| to.store(from, Relaxed));
}

fn forget(address: u64) {
    for set in [set_of(address), overflow_set_of(address)] {
        set.0.as_flattened().iter().for_each(|word| word.store(0, Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_recalled_only_where_it_holds() {
        let odd = Rule { offset: -24, extra: 1, is_saved_from_rbp: true, ..Rule::of(Form::Stored) };
        keep(0x1010, (0x1000, 0x1020), Rule::FRAME_POINTER, 7);
        (0x1020..0x1026).for_each(|at| keep(at, (at, at + 1), odd, at as u16));
        assert_eq!([0x1000, 0x101f].map(recall), [Some((Rule::FRAME_POINTER, 7)); 2]);
        (0x1020..0x1026).for_each(|at| assert_eq!(recall(at), Some((odd, at as u16))));
        forget(0x1021);
        assert_eq!([0, 0xfff, 0x1021, 0x1026].map(recall), [None; 4]);
    }
}
