//! Writes the tables from which the host describes arguments.
//!
//! Rows refer to each other, and to one pool of names, by index. So the tables need no relocation,
//! and cost a process nothing until a tool reads them. `host/src/arguments/tables.rs` has their types.

use super::data::Abi;
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::fmt::Write;

pub fn tables(abi: &Abi) -> Result<String> {
    let mut tables = Tables::new(abi);
    let (mut arguments, mut starts, mut count) = (String::new(), vec![0], 0);
    for operation in abi.operations() {
        arguments += "   ";
        for arg in &operation.args {
            let ty = abi.argument_type(&arg.value)?;
            let (name, typeid) = (tables.name(&arg.name), tables.name(&ty.typeid));
            let (index, size) = tables.ty(&ty.plain)?;
            ensure!(size == arg.value.size, "`{}` is not {} bytes", ty.plain, arg.value.size);
            write!(arguments, " Argument({name}, {}, {index}, {typeid}),", arg.payload_offset)?;
        }
        writeln!(arguments, " // {}", operation.name)?;
        count += operation.args.len();
        starts.push(count);
    }
    let starts: Vec<_> = starts.iter().map(|start| format!("{start},")).collect();
    let starts: Vec<_> = starts.chunks(20).map(|line| line.join(" ")).collect();
    let largest = abi.runtime.structs.values().map(|contents| contents.size).max().unwrap_or(0);

    let mut out = format!("pub const LARGEST_TYPE: usize = {largest};\n\n");
    writeln!(out, "static ARGUMENTS: [Argument; {count}] = [\n{arguments}];")?;
    out += &array("STARTS: [u16; COUNT + 1]", &starts);
    for (name, ty, rows) in [
        ("TYPES", "Type", &tables.types),
        ("FIELDS", "Field", &tables.fields),
        ("CONSTANTS", "Constant", &tables.constants),
    ] {
        out += &array(&format!("{name}: [{ty}; {}]", rows.len()), rows);
    }
    let names: Vec<_> =
        tables.pool.chunks(6).map(|line| line.join("\\x00") + "\\x00\\\n").collect();
    Ok(out + &format!("\nconst NAMES: &[u8] = b\"\\\n{}\";\n", names.concat()))
}

fn array(declaration: &str, lines: &[String]) -> String {
    format!("\nstatic {declaration} = [\n    {}\n];\n", lines.join("\n    "))
}

struct Tables<'a> {
    abi: &'a Abi,
    types: Vec<String>,
    fields: Vec<String>,
    constants: Vec<String>,
    pool: Vec<&'a str>,
    pool_bytes: usize,
    name_offsets: BTreeMap<&'a str, usize>,
    /// The index and size of each plain type.
    known: BTreeMap<String, (usize, usize)>,
}

impl<'a> Tables<'a> {
    fn new(abi: &'a Abi) -> Self {
        let (types, fields, constants, pool, pool_bytes, name_offsets, known) = Default::default();
        Self { abi, types, fields, constants, pool, pool_bytes, name_offsets, known }
    }

    fn name(&mut self, name: &'a str) -> usize {
        *self.name_offsets.entry(name).or_insert_with(|| {
            let offset = self.pool_bytes;
            self.pool.push(name);
            self.pool_bytes += name.len() + 1;
            offset
        })
    }

    /// The index and size of a plain type.
    fn ty(&mut self, plain: &str) -> Result<(usize, usize)> {
        if let Some(known) = self.known.get(plain) {
            return Ok(*known);
        }
        let (row, size) = self.row(plain)?;
        self.known.insert(plain.into(), (self.types.len(), size));
        self.types.push(format!("Type::{row}, // {plain}"));
        Ok((self.types.len() - 1, size))
    }

    fn row(&mut self, plain: &str) -> Result<(String, usize)> {
        let runtime = &self.abi.runtime;
        let fixed = |row: &str, size| Ok((row.to_owned(), size));
        if let Some(size) = integer_size(plain, "int") {
            return Ok((format!("Signed({size})"), size));
        } else if let Some(size) = integer_size(plain, "uint") {
            return Ok((format!("Unsigned({size})"), size));
        }
        match plain {
            "void" => return fixed("Void", 0),
            "opaque" => return fixed("Opaque", 0),
            "bool" => return fixed("Bool", 1),
            "char" => return fixed("Signed(1)", 1),
            "float" => return fixed("Float", 4),
            "const char *" => return fixed("String", 8),
            "char *" => return fixed("Buffer", 8),
            _ => {}
        }
        if let Some(target) = plain.strip_suffix('*') {
            Ok((format!("Pointer({})", self.ty(target.trim_end())?.0), 8))
        } else if let Some((element, bound)) = plain.split_once('[') {
            let length: usize = bound.trim_end_matches(']').parse()?;
            if element == "char" {
                return Ok((format!("Characters({length})"), length));
            }
            let (index, size) = self.ty(element)?;
            Ok((format!("Array {{ element: {index}, length: {length} }}"), size * length))
        } else if let Some(values) = runtime.enums.get(plain) {
            let first = self.constants.len();
            for (name, value) in &values.0 {
                let row = format!("Constant({}, {}), // {name}", self.name(name), *value as u32);
                self.constants.push(row);
            }
            Ok((format!("Enum(Rows({first}, {}))", self.constants.len()), 4))
        } else {
            let contents = (runtime.structs.get(plain))
                .with_context(|| format!("runtime-types.json uses `{plain}` but lacks it"))?;
            let mut rows = Vec::new();
            for (name, ty, offset) in &contents.fields {
                let (index, size) = self.ty(ty)?;
                ensure!(offset + size <= contents.size, "{name} lies outside {plain}");
                rows.push(format!("Field({}, {offset}, {index}), // {name}", self.name(name)));
            }
            let (first, size, bare) = (self.fields.len(), contents.size, contents.bare);
            self.fields.extend(rows);
            let fields = format!("Rows({first}, {})", self.fields.len());
            Ok((format!("Struct {{ fields: {fields}, size: {size}, bare: {bare} }}"), size))
        }
    }
}

/// 4 for `int32_t` with the prefix `int`.
fn integer_size(plain: &str, prefix: &str) -> Option<usize> {
    Some(plain.strip_prefix(prefix)?.strip_suffix("_t")?.parse::<usize>().ok()? / 8)
}
