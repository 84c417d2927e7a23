//! Writes the Rust side: `plugin-api/src/generated/`, the host's wrappers and the preload's exports.
//!
//! Most of the output is macro invocations. Each macro is defined beside the code that includes it.

use super::data::{Abi, Class, Operation, Struct, Value};
use super::types::{Type, VOID};
use super::{join, overlap};
use anyhow::{Context, Result};
use std::fmt::Write;

pub fn abi(abi: &Abi) -> Result<String> {
    let mut out = String::new();
    for (name, values) in &abi.tool.enums {
        let signed = values.0.iter().any(|(_, value)| *value < 0);
        writeln!(out, "enumeration! {{ {name}: {};", if signed { "i32" } else { "u32" })?;
        for (constant, value) in &values.0 {
            writeln!(out, "    {constant} = {value};")?;
        }
        out += "}\n";
    }
    out += "\n";
    for (name, target) in abi.aliases() {
        writeln!(out, "pub type {name} = {};", spell(&target))?;
    }
    out += "\n";
    for (name, layout) in &abi.tool.structs {
        out += &structure(abi, name, layout)?;
    }
    for (list, source, prefix) in [
        ("STATUS_NAMES", "status", ""),
        ("CALLBACK_TRACING_KIND_NAMES", "callback_tracing_kind", "ROCPROFILER_CALLBACK_TRACING_"),
        ("BUFFER_TRACING_KIND_NAMES", "buffer_tracing_kind", "ROCPROFILER_BUFFER_TRACING_"),
        (
            "EXTERNAL_CORRELATION_REQUEST_KIND_NAMES",
            "external_correlation_id_request_kind",
            "ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_",
        ),
    ] {
        let source = format!("rocprofiler_{source}_t");
        let values = abi.tool.enums.get(&source).with_context(|| format!("{source} is missing"))?;
        writeln!(out, "\n/// The name of each [`{source}`], indexed by value.")?;
        writeln!(out, "pub const {list}: &[&CStr] = &[")?;
        for (name, _) in values.0.iter().filter(|(name, _)| !name.ends_with("_LAST")) {
            writeln!(out, "    c\"{}\",", name.trim_start_matches(prefix))?;
        }
        out += "];\n";
    }
    Ok(out)
}

pub fn functions(abi: &Abi) -> Result<String> {
    let mut out = String::new();
    for function in abi.functions() {
        let parameters =
            function.parameters.iter().map(|(name, ty)| format!("{}: {}", ident(name), spell(ty)));
        writeln!(out, "pub type {} = {};", function.name, callable(parameters, &function.result))?;
    }
    Ok(out)
}

pub fn operations(abi: &Abi) -> Result<String> {
    let mut out = String::from("tables! {\n");
    for table in &abi.tables {
        let upper = table.upper();
        writeln!(
            out,
            "    {upper} \"{}\" size {} first {} count {} \
             ROCPROFILER_CALLBACK_TRACING_{upper}_API ROCPROFILER_BUFFER_TRACING_{upper}_API;",
            table.name,
            table.size,
            table.first,
            table.operations.len(),
        )?;
    }
    out += "}\n\noperations! {\n";
    for (index, operation) in abi.operations().enumerate() {
        let Operation { name, table_offset, .. } = operation;
        writeln!(
            out,
            "    {index} {table_offset} {name} c\"{name}\" c\"{}\";",
            operation.symbol()
        )?;
    }
    Ok(out + "}\n")
}

pub fn args(abi: &Abi) -> Result<String> {
    let mut out = String::new();
    for (name, layout) in &abi.by_value {
        out += &structure(abi, name, layout)?;
    }
    for table in &abi.tables {
        writeln!(out, "\narguments! {{ {};", table.payload_union)?;
        for operation in &table.operations {
            let fields = join(&operation.args, |arg| {
                let ty = value(abi, &arg.value, "")?;
                Ok(format!("{} {}: {ty}", arg.payload_offset, ident(&arg.name)))
            })?;
            writeln!(out, "    {}({fields});", operation.name)?;
        }
        out += "}\n";
    }
    Ok(out)
}

pub fn wrappers(abi: &Abi) -> Result<String> {
    let mut blocks = Vec::new();
    for table in &abi.tables {
        let mut out = format!("wrappers! {{ {}, {};\n", table.upper(), table.payload());
        for operation in &table.operations {
            let parameters = join(&operation.args, |arg| {
                Ok(format!("{}: {}", ident(&arg.name), value(abi, &arg.value, "args::")?))
            })?;
            // No struct that is passed by value holds a float, so only these take xmm registers.
            let floats = operation.args.iter().filter(|arg| arg.value.class == Class::Float);
            writeln!(
                out,
                "    {} {} \"xmm{}\" ({parameters}) -> {};",
                table.first + operation.id,
                operation.name,
                floats.count(),
                value(abi, &operation.returns, "args::")?,
            )?;
        }
        blocks.push(out + "}\n");
    }
    Ok(blocks.join("\n"))
}

pub fn exports(abi: &Abi) -> Result<String> {
    let mut blocks = Vec::new();
    // HSA hands its tables to tools by itself, so its symbols are not interposed.
    for (position, table) in abi.tables.iter().enumerate().filter(|(_, t)| t.family() != "hsa") {
        let mut out = format!("exports! {{ {position};\n");
        for operation in &table.operations {
            let index = table.first + operation.id;
            writeln!(out, "    {index} {} {};", operation.table_offset, operation.symbol())?;
        }
        blocks.push(out + "}\n");
    }
    Ok(blocks.join("\n"))
}

fn structure(abi: &Abi, name: &str, layout: &Struct) -> Result<String> {
    let Struct { size, align, fields } = layout;
    let mut out = format!("structure! {{ {name}, size {size}, align {align};\n");
    let opaque = fields.is_empty()
        || name.ends_with("_api_retval_t")
        || fields.iter().any(|field| !field.fields.is_empty());
    if opaque {
        return Ok(out + &format!("    0 words: [u64; {}];\n}}\n", size / 8));
    }
    for group in overlap::groups(fields) {
        // The first of the widest readings stands for the union.
        let run = group.iter().rev().max_by_key(|run| overlap::end(run)).context("empty union")?;
        for field in run.iter().filter(|field| field.bit_offset == 0) {
            let ty = abi.resolve(&field.r#type).with_context(|| format!("in {name}"))?;
            let name = if field.bits.is_some() { "bits" } else { &field.name };
            writeln!(out, "    {} {}: {};", field.offset, ident(name), spell(&ty))?;
        }
    }
    Ok(out + "}\n")
}

/// The Rust type of an operation's argument or result. `module` qualifies struct names.
fn value(abi: &Abi, value: &Value, module: &str) -> Result<String> {
    let bits = value.size * 8;
    Ok(match value.class {
        Class::Void => "()".into(),
        Class::Pointer if value.r#type == "const char *" => "*const c_char".into(),
        Class::Pointer => "*mut c_void".into(),
        Class::Enum | Class::Unsigned => format!("u{bits}"),
        Class::Signed => format!("i{bits}"),
        Class::Float => format!("f{bits}"),
        Class::Struct => format!("{module}{}", spell(&abi.resolve_struct(&value.r#type)?)),
    })
}

fn spell(ty: &Type) -> String {
    match ty {
        Type::Scalar(_, rust) => rust.to_string(),
        Type::Named(name) => name.clone(),
        Type::Tag(_) => "c_void".into(),
        Type::Const(inner) => spell(inner),
        Type::Pointer(to) if matches!(**to, Type::Const(_)) => format!("*const {}", spell(to)),
        Type::Pointer(to) => format!("*mut {}", spell(to)),
        Type::Array(element, length) => format!("[{}; {length}]", spell(element)),
        Type::Callback(result, parameters) => {
            format!("Option<{}>", callable(parameters.iter().map(spell), result))
        }
    }
}

fn callable(parameters: impl Iterator<Item = String>, result: &Type) -> String {
    let result = if *result == VOID { String::new() } else { format!(" -> {}", spell(result)) };
    format!("unsafe extern \"C\" fn({}){result}", parameters.collect::<Vec<_>>().join(", "))
}

pub fn ident(name: &str) -> String {
    match name {
        "fn" | "gen" | "impl" | "in" | "loop" | "match" | "mod" | "move" | "ref" | "type"
        | "use" | "where" => format!("r#{name}"),
        _ => name.into(),
    }
}
