//! Recovers a struct's unions from its flat list of fields and offsets.

use super::data::Field;

/// Fields that share storage. Each element is one way to read it, as a run of adjacent fields; a
/// plain field is a group with one run. Bit fields of one integer form one run.
pub type Group<'a> = Vec<&'a [Field]>;

pub fn groups(fields: &[Field]) -> Vec<Group<'_>> {
    let mut groups = Vec::new();
    let mut rest = fields;
    while !rest.is_empty() {
        // A group ends where nothing that follows reaches back into it.
        let length = (1..rest.len())
            .find(|&split| rest[split..].iter().all(|field| field.offset >= end(&rest[..split])))
            .unwrap_or(rest.len());
        let (group, tail) = rest.split_at(length);
        groups.push(group.chunk_by(|a, b| start_bit(b) > start_bit(a)).collect());
        rest = tail;
    }
    groups
}

/// The offset just past the fields.
pub fn end(fields: &[Field]) -> usize {
    fields.iter().map(|field| field.offset + field.size).max().unwrap_or(0)
}

fn start_bit(field: &Field) -> usize {
    field.offset * 8 + field.bit_offset
}
