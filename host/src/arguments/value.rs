//! Puts one argument's value in words, in the forms that AMD's host uses.

use std::fmt::{self, Write};

use super::memory;
use super::tables::{LARGEST_TYPE, Type};
use super::text::Text;

/// Anything longer is shown as its address.
const LONGEST_STRING: usize = 1 << 20;

/// How far an argument's pointers may be trusted.
#[derive(Clone, Copy)]
pub enum Reach {
    /// The call is still open. At most this many pointers are followed, not counting a string.
    Live(i32),
    /// The call has returned, and what its pointers led to may be gone.
    Stale,
}

/// Replaces `text` with the value in `bytes`, and returns how many pointers that followed.
pub fn describe(ty: Type, bytes: &[u8], reach: Reach, text: &mut Text) -> i32 {
    text.clear();
    follow(ty, bytes, reach, text).unwrap_or(0)
}

fn follow(ty: Type, bytes: &[u8], reach: Reach, text: &mut Text) -> Result<i32, fmt::Error> {
    let target = match ty {
        Type::String | Type::Buffer => ty,
        Type::Pointer(to) if Type::at(to).size() > 0 => Type::at(to),
        _ => return show(ty, bytes, text).map(|()| 0),
    };
    let address = unsigned(&bytes[..8]) as usize;
    if address == 0 {
        return text.write_str("(null)").map(|()| 0);
    }
    match (ty, reach) {
        (Type::String | Type::Buffer, _) => {
            let is_text = matches!((ty, reach), (Type::String, Reach::Live(_)));
            if memory::read_string(address, LONGEST_STRING, |piece| text.push(piece))
                && (is_text || looks_like_text(text.bytes()))
            {
                return Ok(0);
            }
            text.clear();
        }
        // As in AMD's host, `void **` is left alone: it is often an array, or not yet written.
        _ if matches!(target, Type::Pointer(to) if matches!(Type::at(to), Type::Void)) => {}
        (_, Reach::Live(count @ 1..)) => {
            let copy = &mut [0; LARGEST_TYPE][..target.size()];
            if memory::read(address, copy) {
                return Ok(1 + follow(target, copy, Reach::Live(count - 1), text)?);
            }
        }
        _ => {}
    }
    show(ty, bytes, text).map(|()| 0)
}

fn looks_like_text(bytes: &[u8]) -> bool {
    let is_odd = |character: char| character.is_control() && !character.is_whitespace();
    str::from_utf8(bytes).is_ok_and(|text| !text.contains(is_odd))
}

/// Follows no pointer.
fn show(ty: Type, bytes: &[u8], text: &mut Text) -> fmt::Result {
    let bytes = &bytes[..ty.size()];
    match ty {
        Type::Void | Type::Opaque => Ok(()),
        Type::Bool => write!(text, "{}", bytes[0] != 0),
        Type::Signed(size) => {
            let spare_bits = 64 - 8 * size;
            write!(text, "{}", (unsigned(bytes) as i64) << spare_bits >> spare_bits)
        }
        Type::Unsigned(_) => write!(text, "{}", unsigned(bytes)),
        Type::Float => write!(text, "{}", f32::from_bits(unsigned(bytes) as u32)),
        Type::Enum(constants) => match constants.constant(unsigned(bytes) as u32) {
            Some(name) => {
                text.push(name.to_bytes());
                Ok(())
            }
            None => write!(text, "{}", unsigned(bytes)),
        },
        Type::String | Type::Buffer | Type::Pointer(_) => match unsigned(bytes) {
            0 => text.write_char('0'),
            address => write!(text, "{address:#x}"),
        },
        Type::Characters(_) => {
            let used = bytes.split(|&byte| byte == 0).next().unwrap_or(bytes);
            write!(text, "\"{}\"", used.escape_ascii())
        }
        Type::Array { element, .. } => {
            let element = Type::at(element);
            for (index, item) in bytes.chunks(element.size()).enumerate() {
                text.push(if index == 0 { b"[" } else { b", " });
                show(element, item, text)?;
            }
            text.write_char(']')
        }
        Type::Struct { fields, bare, .. } => {
            let (open, close) = if bare { ("", "") } else { ("{", "}") };
            // Last field first, as AMD's host has it: `{z=1, y=1, x=64}`.
            for (index, (name, offset, ty)) in fields.fields().rev().enumerate() {
                text.write_str(if index == 0 { open } else { ", " })?;
                text.push(name.to_bytes());
                text.push(b"=");
                show(ty, &bytes[offset..], text)?;
            }
            text.write_str(close)
        }
    }
}

fn unsigned(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}
