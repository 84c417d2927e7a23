//! Writes the C enums, aliases, structs and unions.
//!
//! No name from another library is defined: its structs get a prefix, and its enums become integers.
//! A macro from `detail/runtimes.h` picks the real type where that library's headers are present.

use super::data::{Abi, Class, Field, Operation, Struct, Table, Value};
use super::overlap;
use super::types::{Type, VOID};
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::fmt::Write;

pub fn enums(abi: &Abi) -> String {
    let enums = abi.tool.enums.iter().map(|(name, values)| enumeration(name, &values.0));
    format!("#pragma once\n{}", enums.collect::<String>())
}

pub fn operation_ids(abi: &Abi) -> String {
    let enums = abi.tables.iter().map(id_enum).map(|(name, values)| enumeration(&name, &values));
    format!("#pragma once\n{}", enums.collect::<String>())
}

/// The name and constants of the enum of a table's operations.
pub fn id_enum(table: &Table) -> (String, Vec<(String, i64)>) {
    let operations = table.operations.iter().map(|operation| operation.name.as_str());
    let names = ["NONE"].into_iter().chain(operations).chain(["LAST"]);
    let prefix = format!("ROCPROFILER_{}_API_ID_", table.upper());
    let values = names.map(|name| prefix.clone() + name).zip(-1..).collect();
    (format!("rocprofiler_{}_api_id_t", table.name), values)
}

pub fn enumeration(name: &str, values: &[(String, i64)]) -> String {
    let lines = values.iter().map(|(constant, value)| format!("    {constant} = {value},\n"));
    format!("\ntypedef enum {name} {{\n{}}} {name};\n", lines.collect::<String>())
}

pub fn types(abi: &Abi) -> Result<String> {
    let mut writer = Writer { abi, defined: BTreeSet::new(), out: String::new() };
    let aliases = abi.aliases().map(|(name, _)| name);
    for name in aliases.chain(abi.tool.structs.keys().map(String::as_str)) {
        writer.define(name)?;
    }
    for function in abi.functions() {
        writer.define_parts(&function.result)?;
    }
    let (mut hide, mut restore) = (String::new(), String::new());
    for Operation { name, .. } in abi.operations().filter(|operation| renamed(abi, operation)) {
        writeln!(hide, "#pragma push_macro(\"{name}\")\n#undef {name}")?;
        writeln!(restore, "#pragma pop_macro(\"{name}\")")?;
    }
    Ok(format!(
        "// A struct is spelled one way with a runtime's headers and another without. The layout is the same.\n\
         // cppcheck-suppress-file ctuOneDefinitionRuleViolation\n\n\
         #pragma once\n\n#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n\n\
         #include \"enums.h\"\n#include \"runtimes.h\"\n\n\
         // HIP's headers may define these as macros for other members of the same union.\n\
         {hide}{}\n{restore}",
        writer.out
    ))
}

/// Whether HIP's headers can turn the name into a versioned or a per-thread-stream one.
fn renamed(abi: &Abi, operation: &Operation) -> bool {
    let name = Some(operation.name.as_str());
    operation.symbol() != operation.name
        || abi.operations().any(|other| other.name.strip_suffix("_spt") == name)
}

/// Emits each definition once, after those that it uses.
struct Writer<'a> {
    abi: &'a Abi,
    defined: BTreeSet<String>,
    out: String,
}

impl Writer<'_> {
    fn define(&mut self, name: &str) -> Result<()> {
        let abi = self.abi;
        let c_name = c_name(name);
        if !self.defined.insert(c_name.clone()) {
            return Ok(());
        }
        if let Some(target) = abi.tool.aliases.get(name) {
            let declaration = self.declare(&abi.resolve(target)?, name)?;
            writeln!(self.out, "\ntypedef {declaration};")?;
        } else if let Some(layout) = abi.tool.structs.get(name).or(abi.by_value.get(name)) {
            let (keyword, body) = self.body(name, layout).with_context(|| format!("in {name}"))?;
            let definition = format!("typedef {keyword} {c_name} {{\n{body}}} {c_name};");
            match owner(name) {
                None => writeln!(self.out, "\n{definition}")?,
                Some(library) => {
                    let is_tag = !name.ends_with("_t") && library != "RCCL";
                    let real = format!("{}{name}", if is_tag { "struct " } else { "" });
                    writeln!(
                        self.out,
                        "\n#if ROCTAP_HAS_{library}\ntypedef {real} {c_name};\n\
                         #else\n{definition}\n#endif"
                    )?;
                }
            }
        }
        Ok(())
    }

    fn body(&mut self, name: &str, layout: &Struct) -> Result<(&'static str, String)> {
        let mut out = String::new();
        if layout.fields.is_empty() {
            for table in self.abi.tables.iter().filter(|table| table.payload_union == name) {
                out += &self.operations(table)?;
            }
            writeln!(out, "    uint64_t reserved_words[{}];", layout.size / 8)?;
            return Ok(("union", out));
        }
        let groups = overlap::groups(&layout.fields);
        if let [readings] = &groups[..]
            && readings.len() > 1
        {
            for run in readings {
                writeln!(out, "    {}", self.reading(run)?)?;
            }
            return Ok(("union", out));
        }
        for group in groups {
            if let [run] = group[..] {
                for field in run {
                    writeln!(out, "    {}", self.field(field)?)?;
                }
            } else {
                let readings = group.iter().map(|run| self.reading(run));
                let readings = readings.collect::<Result<Vec<_>>>()?.join(" ");
                writeln!(out, "    __extension__ union {{ {readings} }};")?;
            }
        }
        Ok(("struct", out))
    }

    /// One member of an argument union for each operation.
    fn operations(&mut self, table: &Table) -> Result<String> {
        let mut out = String::new();
        for operation in &table.operations {
            let mut members = String::new();
            for arg in &operation.args {
                let ty = value(self.abi, &arg.value)?;
                let real = self.abi.argument_type(&arg.value)?.real.as_ref();
                let real = real.map(|real| (real.needs.as_str(), real.c.as_str()));
                write!(members, "{}; ", self.declare_either(real, &ty, &arg.name)?)?;
            }
            if operation.args.is_empty() {
                let ty = Type::Named(format!("rocprofiler_{}_api_no_args", table.family()));
                write!(members, "{}; ", self.declare(&ty, "no_args")?)?;
            }
            write!(out, "    struct {{ {members}}} {}", operation.name)?;
            let symbol = Some(operation.symbol()).filter(|symbol| *symbol != operation.name);
            for other in symbol.into_iter().chain(operation.range.as_deref()) {
                write!(out, ", {other}")?;
            }
            out += ";\n";
        }
        Ok(out)
    }

    /// One member of a union.
    fn reading(&mut self, run: &[Field]) -> Result<String> {
        match run {
            [field] => self.field(field),
            _ => Ok(format!("{};", self.unnamed_struct(run)?)),
        }
    }

    fn unnamed_struct(&mut self, fields: &[Field]) -> Result<String> {
        let fields = fields.iter().map(|field| self.field(field)).collect::<Result<Vec<_>>>()?;
        Ok(format!("struct {{ {} }}", fields.join(" ")))
    }

    fn field(&mut self, field: &Field) -> Result<String> {
        if !field.fields.is_empty() {
            return Ok(format!("{} {};", self.unnamed_struct(&field.fields)?, field.name));
        }
        let spelling = field.r#type.as_str();
        let real = owner(spelling).map(|library| (library, spelling));
        let declaration = self.declare_either(real, &self.abi.resolve(spelling)?, &field.name)?;
        Ok(match field.bits {
            Some(bits) => format!("{declaration} : {bits};"),
            None => format!("{declaration};"),
        })
    }

    fn declare(&mut self, ty: &Type, name: &str) -> Result<String> {
        self.define_parts(ty)?;
        Ok(declare(ty, name))
    }

    /// `real` is the library that has the real type, and its spelling there.
    fn declare_either(
        &mut self,
        real: Option<(&str, &str)>,
        stand_in: &Type,
        name: &str,
    ) -> Result<String> {
        match real {
            // A stand-in struct is itself the real one where it can be.
            Some((library, real)) if !matches!(stand_in, Type::Named(name) if owner(name).is_some()) => {
                Ok(format!("ROCTAP_{library}({real}, {}) {name}", self.declare(stand_in, "")?))
            }
            _ => self.declare(stand_in, name),
        }
    }

    fn define_parts(&mut self, ty: &Type) -> Result<()> {
        match ty {
            // A tag first met in a parameter list would be private to that list.
            Type::Tag(tag) if self.defined.insert(format!("struct {tag}")) => {
                Ok(writeln!(self.out, "\nstruct {tag};")?)
            }
            Type::Scalar(..) | Type::Tag(_) => Ok(()),
            Type::Named(name) => self.define(name),
            Type::Const(inner) | Type::Pointer(inner) | Type::Array(inner, _) => {
                self.define_parts(inner)
            }
            Type::Callback(result, parameters) => {
                parameters.iter().chain([&**result]).try_for_each(|ty| self.define_parts(ty))
            }
        }
    }
}

/// The library whose headers define a type that a struct of the data uses.
fn owner(name: &str) -> Option<&'static str> {
    // HSA's tables are C++ alone, so they keep their stand-ins.
    let owners =
        [("hip", "HIP"), ("hsa_", "HSA"), ("HSA_", "KMT"), ("HsaCache", "KMT"), ("nccl", "RCCL")];
    owners.into_iter().find(|(prefix, _)| name.starts_with(prefix)).map(|(_, library)| library)
}

/// The type of an operation's argument or result: its own if known, else one of the same class.
pub fn value(abi: &Abi, value: &Value) -> Result<Type> {
    if value.class == Class::Struct {
        return abi.resolve_struct(&value.r#type);
    }
    let spelling = value.r#type.as_str();
    let bits = value.size * 8;
    match (abi.resolve(spelling), value.class) {
        // A `const` member would make the whole union unassignable.
        (Ok(Type::Const(ty)), _) => Ok(*ty),
        (Ok(ty), _) => Ok(ty),
        (_, Class::Pointer) if spelling.starts_with("const ") && spelling.ends_with(" *") => {
            abi.resolve("const void *")
        }
        (_, Class::Pointer) => Ok(Type::Pointer(Box::new(VOID))),
        (_, Class::Signed) => abi.resolve(&format!("int{bits}_t")),
        (_, Class::Enum | Class::Unsigned) => abi.resolve(&format!("uint{bits}_t")),
        (unknown, _) => unknown,
    }
}

/// Declares `declarator` to have the type. An empty one gives the type's name.
pub fn declare(ty: &Type, declarator: &str) -> String {
    let with = |base: &str| format!("{base} {declarator}").trim_end().to_owned();
    match ty {
        Type::Scalar(c, _) => with(c),
        Type::Named(name) => with(&c_name(name)),
        Type::Tag(tag) => with(&format!("struct {tag}")),
        Type::Const(inner) if matches!(**inner, Type::Pointer(_)) => declare(inner, &with("const")),
        Type::Const(inner) => format!("const {}", declare(inner, declarator)),
        Type::Pointer(to) => declare(to, &format!("*{declarator}")),
        Type::Array(element, length) => declare(element, &format!("{declarator}[{length}]")),
        Type::Callback(result, parameters) => {
            let parameters: Vec<_> = parameters.iter().map(|ty| declare(ty, "")).collect();
            declare(result, &format!("(*{declarator})({})", parameters.join(", ")))
        }
    }
}

/// What the headers call a type of the data.
pub fn c_name(name: &str) -> String {
    match name {
        "dim3" => "rocprofiler_dim3_t".into(),
        _ if name.starts_with("rocprofiler_") => name.into(),
        _ => format!("roctap_abi_{name}"),
    }
}
