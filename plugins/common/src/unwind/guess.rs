//! Finds what the unwinding tables leave open, by looking at the code.
//!
//! The kernel tells only a blocked thread's stack and instruction pointers. If the innermost function
//! that needs `rbp` has not had it saved by a callee, its frame has to be searched for.

use super::memory::{Stack, array, copy};
use super::regions;
use super::rule::{Rule, UNCHANGED};

/// How far above its expected place a frame is searched for, as after `alloca`.
const SEARCH_BYTES: u64 = 256 << 10;

/// How many frames are tried.
const TRIALS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Call {
    To(u64),
    Indirect,
}

/// Why a word may be a function's return address.
#[derive(Clone, Copy)]
enum Fit {
    Sure,
    Named,
    Indirect,
    TailCall,
}

/// The size of a frame that is about to end with `add rsp, N; ret`, as Python's trampolines do.
pub fn frame_ending_at(address: u64) -> Option<i32> {
    let [0x48, 0x83, 0xc4, bytes @ ..0x80, 0xc3] = array(address)? else { return None };
    Some(bytes.into())
}

/// Whether `address` follows a call, in code that is known.
pub fn is_return_address(address: u64) -> bool {
    call_before(address).is_some()
}

fn call_before(address: u64) -> Option<Call> {
    regions::may_hold(address).then_some(())?;
    Some(match decode_call(array(address - 7)?, address)? {
        Call::To(target) => Call::To(through_stub(target).unwrap_or(target)),
        Call::Indirect => Call::Indirect,
    })
}

fn decode_call(code: [u8; 7], end: u64) -> Option<Call> {
    if let [_, _, 0xe8, distance @ ..] = code {
        let target = end.wrapping_add_signed(i32::from_le_bytes(distance).into());
        if regions::may_hold(target) {
            return Some(Call::To(target));
        }
    }
    let is_indirect = |length: usize| {
        let (opcode, operand) = (code[7 - length], code[8 - length]);
        let (mode, base) = (operand >> 6, operand & 7);
        let has_index = mode != 3 && base == 4;
        let base = if has_index { code.get(9 - length).map_or(0, |it| it & 7) } else { base };
        let displacement = [if base == 5 { 4 } else { 0 }, 1, 4, 0][usize::from(mode)];
        opcode == 0xff
            && operand >> 3 & 7 == 2
            && length == 2 + usize::from(has_index) + displacement
    };
    (2..=7).any(is_indirect).then_some(Call::Indirect)
}

/// Where an entry of the procedure linkage table leads.
fn through_stub(stub: u64) -> Option<u64> {
    let whole = array::<11>(stub)?;
    let code = whole.strip_prefix(b"\xf3\x0f\x1e\xfa").unwrap_or(&whole);
    let code = code.strip_prefix(b"\xf2").unwrap_or(code).strip_prefix(b"\xff\x25")?;
    let (distance, rest) = code.split_first_chunk()?;
    let end = stub + (whole.len() - rest.len()) as u64;
    array(end.wrapping_add_signed(i32::from_le_bytes(*distance).into())).map(u64::from_le_bytes)
}

/// By how much the first `sub rsp` of a function lowers the stack.
fn reserved_bytes(prologue: &[u8]) -> u64 {
    let found = (0..prologue.len()).find_map(|at| match prologue[at..] {
        [0x48, 0x83, 0xec, bytes @ ..0x80, ..] => Some(bytes.into()),
        [0x48, 0x83, 0xc4, 0x80, ..] => Some(0x80),
        [0x48, 0x81, 0xec, a, b, c, d, ..] => Some(u32::from_le_bytes([a, b, c, d]).into()),
        _ => None,
    });
    found.unwrap_or(0)
}

/// Whether a function subtracts a register from `rsp`, moves one there or aligns it.
fn has_varying_frame(code: &[u8]) -> bool {
    code.windows(3).any(|three| match *three {
        [0x48, 0x89, 0xec] => false,
        [0x48 | 0x4c, 0x29 | 0x89, operand] => operand & 0xc7 == 0xc4,
        [0x48, 0x81 | 0x83, 0xe4] => true,
        _ => false,
    })
}

/// Offers `accept` the likely values of `rbp`, best first, until it takes one. The function spans
/// `function`, and is at `address` with `rule`.
pub fn frame_pointer<T>(
    stack: &mut Stack,
    (address, stack_pointer): (u64, u64),
    (rule, function): (Rule, (u64, u64)),
    mut accept: impl FnMut(&mut Stack, u64) -> Option<T>,
) -> Option<T> {
    let mut code = [0; 8192];
    let length = code.len().min(function.1.saturating_sub(function.0) as usize);
    let code = &*copy(function.0, &mut code[..length]);
    let prologue = &code[..code.len().min(address.saturating_sub(function.0) as usize).min(96)];
    let pushed = rule.saved.iter().filter(|&&place| place != UNCHANGED).count().saturating_sub(1);
    let lowest = stack_pointer + 8 * pushed as u64;
    let expected = lowest + reserved_bytes(prologue);
    let mut trials = TRIALS;
    // Frames of calls that have returned lie about, so unless the place is sure, a call that names this
    // function comes first.
    let passes = [
        (expected, if has_varying_frame(code) { 0 } else { 8 }, Fit::Sure),
        (expected, SEARCH_BYTES, Fit::Named),
        (expected, SEARCH_BYTES, Fit::Indirect),
        (lowest, SEARCH_BYTES, Fit::TailCall),
    ];
    for (start, bytes, fit) in passes {
        for frame in (start..start + bytes).step_by(8) {
            let Some(caller) = stack.word(frame + 8) else { break };
            let is_other = !(function.0..function.1).contains(&caller);
            let is_likely = match fit {
                Fit::Sure => regions::may_hold(caller),
                Fit::Named => call_before(caller) == Some(Call::To(function.0)),
                Fit::Indirect => is_other && call_before(caller) == Some(Call::Indirect),
                Fit::TailCall => is_other && is_return_address(caller),
            };
            if is_likely {
                trials = trials.checked_sub(1)?;
                if let Some(accepted) = accept(stack, frame) {
                    return Some(accepted);
                }
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_indirect_call_is_known_and_no_jump_is() {
        let ends_with_call = |code: &[u8]| {
            let mut padded = [0x90; 7];
            padded[7 - code.len()..].copy_from_slice(code);
            decode_call(padded, 0) == Some(Call::Indirect)
        };
        let calls: [&[u8]; 8] = [
            b"\xff\xd0",
            b"\x41\xff\xd4",
            b"\xff\x10",
            b"\xff\x50\x08",
            b"\xff\x14\xc3",
            b"\xff\x54\x24\x08",
            b"\xff\x15\x01\x02\x03\x04",
            b"\xff\x14\xc5\x01\x02\x03\x04",
        ];
        assert_eq!(calls.map(ends_with_call), [true; 8]);
        let others: [&[u8]; 4] = [b"\xff\xe0", b"\xff\x50", b"\xff\xd0\x90", b"\xff\x25\0\0\0\0"];
        assert_eq!(others.map(ends_with_call), [false; 4]);
    }

    #[test]
    fn a_prologue_gives_the_size_of_its_frame() {
        let prologues: [&[u8]; 4] = [
            b"\x55\x48\x89\xe5\x53\x48\x83\xec\x18\x48\x83\xec\x08",
            b"\x55\x48\x89\xe5\x48\x81\xec\x10\x20\0\0",
            b"\x55\x48\x89\xe5\x48\x83\xc4\x80",
            b"\x55\x48\x89\xe5\x48\x81\xec\x10",
        ];
        assert_eq!(prologues.map(reserved_bytes), [0x18, 0x2010, 0x80, 0]);
        let moves: [&[u8]; 5] =
            [b"\x48\x29\xc4", b"\x4c\x89\xf4", b"\x48\x83\xe4\xe0", b"\x48\x89\xec", prologues[0]];
        assert_eq!(moves.map(has_varying_frame), [true, true, true, false, false]);
    }
}
