//! The typed arguments of the safe plugin layer: `plugin-api/src/generated/calls.rs`.
//!
//! A pointer becomes `Text` if it leads to characters, `Ptr<T>` if the data gives the layout of
//! what it leads to, and otherwise `Address`.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Context, Result};

use super::data::{Abi, Class, Value};
use super::join;
use super::rust::ident;
use super::types::Type;

/// The results that are zero for success.
const STATUSES: [&str; 3] = ["hipError_t", "hsa_status_t", "ncclResult_t"];

/// Enums that no operation passes by value, so that the data does not give their class.
const ENUMS_BEHIND_POINTERS: [&str; 7] = [
    "hipDriverProcAddressQueryResult",
    "hipGraphExecUpdateResult",
    "hipGraphNodeType",
    "hipJitOption",
    "hipMemAccessFlags",
    "hipStreamCaptureStatus",
    "hsa_round_method_t",
];

pub fn calls(abi: &Abi) -> Result<String> {
    let values = abi.operations().flat_map(|op| op.args.iter().map(|arg| &arg.value));
    let types = Types { abi, by_value: values.map(|value| (bare(&value.r#type), value)).collect() };

    let mut out = String::from("structs! {\n");
    for name in abi.by_value.keys() {
        writeln!(out, "    {name}")?;
    }
    out += "}\n\ncalls! {\n";
    for operation in abi.operations() {
        let fields = join(&operation.args, |arg| {
            Ok(format!("{} {}: {}", arg.payload_offset, ident(&arg.name), types.of(&arg.value)?))
        })?;
        let is_status = STATUSES.contains(&&*operation.returns.r#type);
        let result = types.of(&operation.returns)?;
        writeln!(out, "    {}({fields}) -> {result}, {is_status};", operation.name)?;
    }
    Ok(out + "}\n")
}

struct Types<'a> {
    abi: &'a Abi,
    /// Every type that some operation takes, by its bare spelling.
    by_value: BTreeMap<&'a str, &'a Value>,
}

impl Types<'_> {
    fn of(&self, value: &Value) -> Result<String> {
        let (spelling, bits) = (bare(&value.r#type), value.size * 8);
        Ok(match value.class {
            Class::Void => "()".into(),
            Class::Enum | Class::Unsigned => format!("u{bits}"),
            Class::Signed => format!("i{bits}"),
            Class::Float => format!("f{bits}"),
            Class::Struct => {
                self.named(spelling).with_context(|| format!("no struct {spelling}"))?
            }
            Class::Pointer => self.pointer(spelling),
        })
    }

    fn pointer(&self, spelling: &str) -> String {
        let target = match spelling.strip_suffix('*').or(spelling.strip_suffix("[]")).map(bare) {
            Some("char") => return "Text".into(),
            Some(target) if target.ends_with('*') => Some(self.pointer(target)),
            Some(target) if ENUMS_BEHIND_POINTERS.contains(&target) => Some("u32".into()),
            Some(target) => match self.by_value.get(target) {
                Some(value) => self.of(value).ok(),
                None => self.named(target),
            },
            None => None,
        };
        target.map_or("Address".into(), |target| format!("Ptr<{target}>"))
    }

    /// A number, or one of the runtimes' structs.
    fn named(&self, spelling: &str) -> Option<String> {
        match self.abi.resolve(spelling).ok()? {
            Type::Scalar(_, rust) if rust != "c_void" => Some(rust.into()),
            Type::Named(name) if self.abi.by_value.contains_key(&name) => Some(name),
            _ => None,
        }
    }
}

/// A spelling without the words in front that do not change its layout.
fn bare(spelling: &str) -> &str {
    let words = ["const ", "volatile ", "struct ", "enum "];
    words.iter().fold(spelling.trim(), |rest, word| rest.trim_start_matches(word))
}
