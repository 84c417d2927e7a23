//! C type spellings, parsed and resolved against the ABI data.
//!
//! The grammar is only what the data uses: a name, `const`, stars, one array bound, and function
//! pointers. Foreign names are replaced by their stand-ins, so no output depends on another header.

use super::data::Abi;
use anyhow::{Context, Result, bail};

#[derive(Debug, PartialEq)]
pub enum Type {
    /// A type of the language, in its C and Rust spellings.
    Scalar(&'static str, &'static str),
    /// An enum, alias or struct that the data defines.
    Named(String),
    /// `struct NAME` from another library, usable only behind a pointer.
    Tag(String),
    Const(Box<Type>),
    Pointer(Box<Type>),
    Array(Box<Type>, usize),
    /// A pointer to a function, with its result and parameters.
    Callback(Box<Type>, Vec<Type>),
}

pub const VOID: Type = Type::Scalar("void", "c_void");

const SCALARS: [(&str, &str); 19] = [
    ("void", "c_void"),
    ("bool", "u8"),
    ("char", "c_char"),
    ("int", "i32"),
    ("long", "i64"),
    ("float", "f32"),
    ("double", "f64"),
    ("size_t", "usize"),
    ("int32_t", "i32"),
    ("int64_t", "i64"),
    ("uint8_t", "u8"),
    ("uint16_t", "u16"),
    ("uint32_t", "u32"),
    ("uint64_t", "u64"),
    ("unsigned char", "u8"),
    ("unsigned short", "u16"),
    ("unsigned int", "u32"),
    ("unsigned long", "u64"),
    ("unsigned long long", "u64"),
];

impl Abi {
    /// Fails if the spelling names, however indirectly, a type that the data leaves out.
    pub fn resolve(&self, spelling: &str) -> Result<Type> {
        let spelling = spelling.trim();
        let inner = |spelling| self.resolve(spelling).map(Box::new);
        if let Some((result, rest)) = spelling.split_once("(*)(") {
            let list = rest.strip_suffix(')').context("unclosed parameter list")?;
            let parameters = list.split(',').map(|one| self.resolve(one)).collect::<Result<_>>()?;
            Ok(Type::Callback(inner(result)?, parameters))
        } else if let Some(element) = spelling.strip_suffix("[]") {
            Ok(Type::Pointer(inner(element)?))
        } else if let Some((element, bound)) = spelling.split_once('[') {
            Ok(Type::Array(inner(element)?, bound.trim_end_matches(']').parse()?))
        } else if let Some(target) = spelling.strip_suffix("*const").or(spelling.strip_suffix('*'))
        {
            Ok(Type::Pointer(inner(target)?))
        } else if let Some(rest) = spelling.strip_prefix("const ") {
            Ok(Type::Const(inner(rest)?))
        } else if let Some(tag) = spelling.strip_prefix("struct ") {
            Ok(Type::Tag(tag.into()))
        } else {
            self.resolve_name(spelling.trim_start_matches("enum "))
        }
    }

    fn resolve_name(&self, name: &str) -> Result<Type> {
        let tool = &self.tool;
        if let Some((c, rust)) = SCALARS.iter().find(|(c, _)| *c == name) {
            Ok(Type::Scalar(c, rust))
        } else if let Some(stand_in) = tool.foreign.get(name) {
            self.resolve(stand_in)
        } else if let Some(target) = tool.aliases.get(name) {
            self.resolve(target).map(|_| Type::Named(name.into()))
        } else if tool.enums.contains_key(name)
            || tool.structs.contains_key(name)
            || self.by_value.contains_key(name)
        {
            Ok(Type::Named(name.into()))
        } else {
            bail!("unknown type `{name}`; define it in tool-api.json, or list it under \"foreign\"")
        }
    }

    /// The struct that an operation passes or returns by value.
    pub fn resolve_struct(&self, spelling: &str) -> Result<Type> {
        self.resolve(spelling.trim_start_matches("struct "))
    }

    /// The aliases whose types are all known.
    pub fn aliases(&self) -> impl Iterator<Item = (&str, Type)> {
        let aliases = self.tool.aliases.iter();
        aliases.filter_map(|(name, target)| Some((name.as_str(), self.resolve(target).ok()?)))
    }

    /// The functions whose types are all known.
    pub fn functions(&self) -> impl Iterator<Item = Signature<'_>> {
        self.tool.functions.iter().filter_map(|(name, function)| {
            let args = function.args.iter();
            let parameters = args
                .map(|arg| Some((arg.name.as_str(), self.resolve(&arg.r#type).ok()?)))
                .collect::<Option<_>>()?;
            Some(Signature { name, result: self.resolve(&function.returns).ok()?, parameters })
        })
    }
}

pub struct Signature<'a> {
    pub name: &'a str,
    pub result: Type,
    pub parameters: Vec<(&'a str, Type)>,
}
