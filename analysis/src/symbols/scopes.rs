//! Qualifies the names of inlined C++ functions that have no symbol.
//!
//! gcc gives none to a lambda or to anything else that is private to its file. Without their
//! scopes, all the lambdas of a program would be one function, `operator()`.

use std::collections::HashMap;

use gimli::{AttributeValue, Reader, UnitOffset, UnitRef, UnitSectionOffset};

use super::bytes::Bytes;

type Entry = gimli::DebuggingInformationEntry<Bytes>;

/// How far references and nesting are followed.
const MAX_STEPS: usize = 32;

#[derive(Default)]
pub(super) struct Scopes {
    /// By unit.
    known: HashMap<(UnitSectionOffset, Option<gimli::DwoId>), Parents>,
}

/// For each function and type that is declared inside something that has a name, that thing.
type Parents = HashMap<UnitOffset, UnitOffset>;

impl Scopes {
    /// `None` unless `name`, which is what the entry at `at` is called, lacks its scopes.
    pub fn qualify(&mut self, unit: UnitRef<Bytes>, at: UnitOffset, name: &str) -> Option<String> {
        if name.starts_with("_Z") || !is_cpp(unit)? {
            return None;
        }
        let mut at = declaration(unit, at)?;
        if own_name(unit, at)? != name {
            return None;
        }
        let key = (unit.header.offset(), unit.dwo_id);
        let parents = self.known.entry(key).or_insert_with(|| parents(unit).unwrap_or_default());
        let mut name = name.to_owned();
        for _ in 0..MAX_STEPS {
            let Some(&parent) = parents.get(&at) else { break };
            at = declaration(unit, parent)?;
            let scope = own_name(unit, at).unwrap_or_else(|| match unit.entry(at) {
                Ok(entry) if entry.tag() == gimli::DW_TAG_namespace => {
                    "(anonymous namespace)".into()
                }
                _ if name.starts_with("operator()") => "{lambda}".into(),
                _ => "{unnamed type}".into(),
            });
            name = format!("{scope}::{name}");
        }
        Some(name)
    }
}

fn is_cpp(unit: UnitRef<Bytes>) -> Option<bool> {
    use gimli::constants::*;
    let root = unit.entry(unit.header.root_offset()).ok()?;
    let AttributeValue::Language(language) = root.attr_value(DW_AT_language)? else { return None };
    let all = [
        DW_LANG_C_plus_plus,
        DW_LANG_C_plus_plus_03,
        DW_LANG_C_plus_plus_11,
        DW_LANG_C_plus_plus_14,
        DW_LANG_C_plus_plus_17,
        DW_LANG_C_plus_plus_20,
    ];
    Some(all.contains(&language))
}

/// The entry at `at`, what it is a copy or the definition of, and so on, within the unit.
pub(super) fn origins(unit: UnitRef<Bytes>, at: UnitOffset) -> impl Iterator<Item = Entry> {
    let next = move |entry: &Entry| match origin(entry)? {
        AttributeValue::UnitRef(next) => unit.entry(next).ok(),
        _ => None,
    };
    std::iter::successors(unit.entry(at).ok(), next).take(MAX_STEPS)
}

fn origin(entry: &Entry) -> Option<AttributeValue<Bytes>> {
    entry
        .attr_value(gimli::DW_AT_abstract_origin)
        .or_else(|| entry.attr_value(gimli::DW_AT_specification))
}

fn declaration(unit: UnitRef<Bytes>, at: UnitOffset) -> Option<UnitOffset> {
    origins(unit, at).find(|entry| origin(entry).is_none()).map(|entry| entry.offset())
}

fn own_name(unit: UnitRef<Bytes>, at: UnitOffset) -> Option<String> {
    let name = unit.attr_string(unit.entry(at).ok()?.attr_value(gimli::DW_AT_name)?).ok()?;
    Some(name.to_string_lossy().ok()?.into())
}

fn parents(unit: UnitRef<Bytes>) -> gimli::Result<Parents> {
    use gimli::constants::*;
    const SCOPES: [DwTag; 5] = [
        DW_TAG_namespace,
        DW_TAG_class_type,
        DW_TAG_structure_type,
        DW_TAG_union_type,
        DW_TAG_subprogram,
    ];
    let (mut parents, mut open) = (Parents::new(), Vec::<(isize, UnitOffset)>::new());
    let mut entries = unit.entries_raw(None)?;
    while !entries.is_empty() {
        let (at, depth) = (entries.next_offset(), entries.next_depth());
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        entries.skip_attributes(abbreviation.attributes())?;
        while open.pop_if(|(outer, _)| *outer >= depth).is_some() {}
        if SCOPES.contains(&abbreviation.tag()) {
            parents.extend(open.last().map(|&(_, parent)| (at, parent)));
            open.push((depth, at));
        }
    }
    Ok(parents)
}
