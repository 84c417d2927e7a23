//! Writes the C test programs, by filling a list into each template beside this file.

use super::c_types::{self, c_name, declare};
use super::data::{Abi, Class, Field, Operation};
use anyhow::Result;
use std::fmt::Write;

/// Checks the headers' layouts against the data.
pub fn layout(abi: &Abi) -> Result<String> {
    let mut out = String::new();
    for (name, layout) in abi.tool.structs.iter().chain(&abi.by_value) {
        let name = c_name(name);
        writeln!(out, "    TYPE({name}, {}, {});", layout.size, layout.align)?;
        fields(&mut out, &name, "", &layout.fields)?;
    }
    for table in &abi.tables {
        for operation in &table.operations {
            let (upper, Operation { name, id, .. }) = (table.upper(), operation);
            write!(out, "    ID({upper}, {name}, {id});")?;
            for arg in &operation.args {
                let (family, offset, size) = (table.family(), arg.payload_offset, arg.value.size);
                let (member, typeid) = (&arg.name, &abi.argument_type(&arg.value)?.typeid);
                write!(out, " ARG({family}, {name}.{member}, {offset}, {size}, \"{typeid}\");")?;
            }
            if matches!(table.family(), "marker" | "rccl") {
                write!(
                    out,
                    " FIELD({}, {name}_fn, {}, 8);",
                    table.r#struct, operation.table_offset
                )?;
            }
            out += "\n";
        }
    }
    Ok(include_str!("layout.c.in").replace("@CHECKS@\n", &out))
}

fn fields(out: &mut String, owner: &str, prefix: &str, list: &[Field]) -> Result<()> {
    for field in list {
        let Field { name, offset, size, .. } = field;
        let path = format!("{prefix}{name}");
        if let Some(bits) = field.bits {
            writeln!(out, "    BITS({owner}, {path}, {}, {bits});", offset * 8 + field.bit_offset)?;
        } else {
            writeln!(out, "    FIELD({owner}, {path}, {offset}, {size});")?;
        }
        fields(out, owner, &(path + "."), &field.fields)?;
    }
    Ok(())
}

/// Calls every operation through the host's wrappers.
pub fn all_operations(abi: &Abi) -> Result<String> {
    let mut out = String::from("#define TABLES(X) \\\n");
    for table in &abi.tables {
        writeln!(out, "    X({}, {}, {}) \\", table.upper(), table.family(), table.size)?;
    }
    out += "\n#define OPERATIONS(X) \\\n";
    for table in &abi.tables {
        for Operation { name, table_offset, returns, args, .. } in &table.operations {
            let result = match returns.class {
                Class::Void => "VOID, char".into(),
                _ => format!("VALUE, {}", declare(&c_types::value(abi, returns)?, "")),
            };
            let (upper, family, count) = (table.upper(), table.family(), args.len());
            write!(out, "    X({upper}, {family}, {name}, {table_offset}, {result}, {count},")?;
            for arg in args {
                write!(out, " {}, {},", arg.name, arg.payload_offset)?;
            }
            out += " _) \\\n";
        }
    }
    out += "\n#define EACH_0(F, op, ...) F##_NONE\n";
    out += "#define EACH_1(F, op, name, offset, ...) F(op, name, offset)\n";
    for count in 2..=abi.operations().map(|operation| operation.args.len()).max().unwrap_or(0) {
        let rest = format!("EACH_{}(F, op, __VA_ARGS__)", count - 1);
        writeln!(
            out,
            "#define EACH_{count}(F, op, name, offset, ...) F(op, name, offset), {rest}"
        )?;
    }
    Ok(include_str!("all_operations.c.in").replace("@LISTS@\n", &out))
}
