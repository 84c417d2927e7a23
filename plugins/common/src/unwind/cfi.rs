//! Works out the rule at an address from its library's `.eh_frame`.
//!
//! The one entry that is needed is copied out first, so a library that is unloaded meanwhile cannot
//! cause a fault. Nothing is allocated.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameOffset, EndianSlice, LittleEndian, Reader, Register,
    RegisterRule, UnwindContext, UnwindContextStorage, UnwindExpression, UnwindSection,
    UnwindTableRow, constants::*,
};

use super::memory::Lasting;
use super::registers::place_in_context;
use super::rule::{Form, JUMP_TARGET, KEPT, LOST, RBP, RIP, RSP, Rule, UNCHANGED};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// The common part of an entry is put at the start of a buffer, and the function's own part here.
const FUNCTION_AT: usize = 256;
const USUAL_BYTES: usize = 512;
const MOST_BYTES: usize = 16 << 10;

struct Inline;

impl UnwindContextStorage<usize> for Inline {
    type Rules = [(Register, RegisterRule<usize>); 40];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

/// What a library says of an address.
pub struct Found {
    pub rule: Rule,
    /// The addresses that share the rule.
    pub span: (u64, u64),
    pub function: (u64, u64),
}

/// `index` is the address of the library's `.eh_frame_hdr`.
#[inline(never)]
pub fn find(memory: &Lasting, index: u64, address: u64) -> Option<Found> {
    let entry = search(memory, index, address)?;
    let mut buffer = [0; FUNCTION_AT + MOST_BYTES];
    let mut section = EhFrame::new(gather(memory, entry, &mut buffer)?, LittleEndian);
    section.set_address_size(8);
    let bases = BaseAddresses::default().set_eh_frame(entry.wrapping_sub(FUNCTION_AT as u64));
    let offset = EhFrameOffset(FUNCTION_AT);
    let entry = section.fde_from_offset(&bases, offset, EhFrame::cie_from_offset).ok()?;
    let function = (entry.initial_address(), entry.end_address());
    if entry.is_signal_trampoline() && entry.contains(address) {
        return Some(Found { rule: Rule::of(Form::Signal), span: function, function });
    }
    let mut context = UnwindContext::<usize, Inline>::new_in();
    let row = entry.unwind_info_for_address(&section, &bases, &mut context, address).ok()?;
    let rule = translate(row, &section).unwrap_or(Rule::of(Form::Unknown));
    Some(Found { rule, span: (row.start_address(), row.end_address()), function })
}

/// The address of the last entry that starts at or before `address`.
fn search(memory: &Lasting, index: u64, address: u64) -> Option<u64> {
    /// Version 1, a 32-bit count, and pairs of 32-bit offsets: what every linker writes.
    const LAYOUT: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
    const PAIRS_AT_ONCE: usize = 256;
    let [layout, _, count] = *memory.array::<12>(index)?.as_chunks().0 else { return None };
    let (mut first, mut count) = (index + 12, u64::from(u32::from_le_bytes(count)));
    let place = |offset| index.wrapping_add_signed(i32::from_le_bytes(offset).into());
    (layout == LAYOUT).then_some(())?;
    while count > PAIRS_AT_ONCE as u64 {
        let half = count / 2;
        match place(memory.array(first + 8 * half)?) <= address {
            true => (first, count) = (first + 8 * half, count - half),
            false => count = half,
        }
    }
    let mut bytes = [0; 8 * PAIRS_AT_ONCE];
    let pairs = memory.copy(first, &mut bytes[..8 * count as usize]).as_chunks().0.as_chunks().0;
    let after = pairs.partition_point(|&[start, _]| place(start) <= address);
    Some(place(pairs[after.checked_sub(1)?][1]))
}

/// Makes a section of the entry and its common part. A very long entry is cut.
fn gather<'a>(memory: &Lasting, entry: u64, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let (common, own) = buffer.split_at_mut(FUNCTION_AT);
    let (head, _) = memory.copy(entry, &mut own[..USUAL_BYTES]).as_chunks::<4>();
    let [length, distance] = head.first_chunk()?.map(u32::from_le_bytes);
    let bytes = (4 + length as usize).min(MOST_BYTES);
    if bytes > USUAL_BYTES {
        memory.copy(entry, &mut own[..bytes]);
    }
    memory.copy((entry + 4).wrapping_sub(distance.into()), common);
    own[..4].copy_from_slice(&(bytes as u32 - 4).to_le_bytes());
    own[4..8].copy_from_slice(&(FUNCTION_AT as u32 + 4).to_le_bytes());
    Some(&buffer[..FUNCTION_AT + bytes])
}

fn translate(row: &UnwindTableRow<usize, Inline>, section: &EhFrame<Bytes>) -> Option<Rule> {
    let code = |expression: &UnwindExpression<usize>| expression.get(section).ok().map(|it| it.0);
    let rule_for = |register: u8| row.register(Register(register.into()));
    let return_address = rule_for(RIP)?;
    if return_address == RegisterRule::Undefined {
        return Some(Rule::of(Form::Root));
    }
    let mut rule = match row.cfa() {
        &CfaRule::RegisterAndOffset { register, offset } => Rule {
            register: register.0.try_into().ok()?,
            offset: offset.try_into().ok()?,
            ..Rule::of(Form::Direct)
        },
        CfaRule::Expression(expression) => computed(code(expression)?)?,
    };
    let is_held = |(it, holder): (u8, u8)| {
        rule_for(it) == Some(RegisterRule::Register(Register(holder.into())))
    };
    let is_in_context = |it| rule_for(it) == Some(RegisterRule::Offset(place_in_context(it)));
    match return_address {
        RegisterRule::Offset(-8) => {}
        _ if rule.form != Form::Direct => return None,
        _ if JUMP_TARGET.into_iter().all(is_held) => rule.form = Form::Jump,
        _ if [RIP, RSP].into_iter().all(is_in_context) => rule.form = Form::Context,
        RegisterRule::Register(register) if rule_for(RSP).is_none() => {
            (rule.form, rule.extra) = (Form::ReturnInRegister, register.0.try_into().ok()?);
        }
        _ => return None,
    }
    let rules = KEPT.map(rule_for);
    let is_computed = |it: &_| matches!(it, Some(RegisterRule::Expression(_)));
    rule.is_saved_from_rbp = rules.iter().any(is_computed);
    rule.saved = rules.map(|saved| {
        let offset = match saved {
            None | Some(RegisterRule::SameValue) => return UNCHANGED,
            Some(RegisterRule::Offset(offset)) if !rule.is_saved_from_rbp => Some(offset),
            Some(RegisterRule::Expression(expression)) => code(&expression).and_then(|mut code| {
                let (register, offset) = take_sum(&mut code)?;
                (register == RBP && code.is_empty()).then_some(offset.into())
            }),
            _ => None,
        };
        let words = offset.filter(|offset| offset % 8 == 0).map(|offset| offset / 8);
        words.and_then(|it| i8::try_from(it).ok()).filter(|&it| it != UNCHANGED).unwrap_or(LOST)
    });
    Some(rule)
}

/// The expressions that compilers, linkers and OpenSSL's assembly give for a CFA.
fn computed(mut code: Bytes) -> Option<Rule> {
    let (register, offset) = take_sum(&mut code)?;
    let rule = |form, extra| Some(Rule { register, offset, extra, ..Rule::of(form) });
    match *code.slice() {
        [] => rule(Form::Direct, 0),
        [load] if load == DW_OP_deref.0 => rule(Form::Stored, 0),
        [load, add, bytes] if [load, add] == [DW_OP_deref.0, DW_OP_plus_uconst.0] => {
            rule(Form::Stored, bytes / 8)
        }
        // Eight more where `rip & 15` has reached a threshold.
        [0x80, 0, 0x3f, 0x1a, threshold, 0x2a, 0x33, 0x24, 0x22] if register == RSP => {
            rule(Form::Linkage, threshold.checked_sub(DW_OP_lit0.0)?)
        }
        _ => None,
    }
}

/// Takes a register and an offset off the front of an expression.
fn take_sum(code: &mut Bytes) -> Option<(u8, i32)> {
    let register = code.read_u8().ok()?.checked_sub(DW_OP_breg0.0).filter(|&it| it < RIP)?;
    Some((register, code.read_sleb128().ok()?.try_into().ok()?))
}
