//! Writes the headers that declare functions and their tables, and those that only lead to them.

use super::c_types::{declare, enumeration, id_enum};
use super::data::{Abi, Operation, Table};
use super::join;
use anyhow::Result;
use std::fmt::Write;

/// Include paths under `rocprofiler-sdk/` that tools use, and that all mean `rocprofiler.h` here.
const FORWARDERS: &str = "\
    agent.h buffer.h buffer_tracing.h callback_tracing.h context.h counter_config.h counters.h \
    deprecated/counters.h deprecated/profile_config.h device_counting_service.h \
    dispatch_counting_service.h experimental/counters.h experimental/thread-trace/agent.h \
    experimental/thread-trace/core.h experimental/thread-trace/dispatch.h \
    experimental/thread-trace/trace_decoder.h experimental/thread-trace/trace_decoder_types.h \
    experimental/thread_trace.h external_correlation.h hip.h hip/api_args.h hip/api_id.h \
    hip/compiler_api_id.h hip/runtime_api_id.h hip/table_id.h hsa.h hsa/amd_ext_api_id.h \
    hsa/api_args.h hsa/api_id.h hsa/core_api_id.h hsa/finalize_ext_api_id.h \
    hsa/image_ext_api_id.h hsa/scratch_memory_args.h hsa/scratch_memory_id.h hsa/table_id.h \
    intercept_table.h internal_threading.h kfd/kfd_id.h marker.h marker/api_args.h \
    marker/api_id.h marker/table_id.h ompt.h ompt/api_id.h pc_sampling.h rccl.h rccl/api_args.h \
    rccl/api_id.h rccl/table_id.h registration.h rocdecode.h rocdecode/api_id.h rocjpeg.h \
    rocjpeg/api_id.h";

/// Each one's path and text.
pub fn forwarders() -> impl Iterator<Item = (&'static str, String)> {
    FORWARDERS.split(' ').map(|path| {
        (path, format!("#include \"{}rocprofiler.h\"\n", "../".repeat(path.matches('/').count())))
    })
}

pub fn rocprofiler(abi: &Abi) -> Result<String> {
    let mut out = String::from(
        "// The whole tool ABI. A tool defines rocprofiler_configure; the host defines the rest.\n\n\
         #pragma once\n\n#include \"fwd.h\"\n\nROCPROFILER_EXTERN_C_INIT\n\n",
    );
    for function in abi.functions() {
        let parameters = join(&function.parameters, |(name, ty)| Ok(declare(ty, name)))?;
        let declaration = declare(&function.result, &format!("{}({parameters})", function.name));
        writeln!(out, "{declaration} ROCPROFILER_API;")?;
    }
    Ok(out + "\nROCPROFILER_EXTERN_C_FINI\n\n#include \"detail/old_names.h\"\n")
}

pub fn roctx(abi: &Abi) -> Result<String> {
    let mut out = String::from(
        "// ROCTx: marks, ranges and names that a program adds to its own trace.\n\n\
         #pragma once\n\n#include \"types.h\"\n#include \"version.h\"\n\nROCTX_EXTERN_C_INIT\n\n",
    );
    let mut macros = String::new();
    for operation in family(abi, "marker").flat_map(|table| &table.operations) {
        let name = &operation.name;
        writeln!(out, "{} ROCTX_API;", prototype(operation, name)?)?;
        if let Some(short) = name.strip_suffix('A') {
            writeln!(macros, "#ifndef {short}\n#define {short}(message) {name}(message)\n#endif")?;
        }
    }
    Ok(format!("{out}\n{macros}\nROCTX_EXTERN_C_FINI\n"))
}

pub fn roctx_tables(abi: &Abi) -> Result<String> {
    let mut out = String::from(
        "// ROCTx's dispatch tables, as the intercept-table service hands them out.\n\n\
         #pragma once\n\n#include \"types.h\"\n#include \"version.h\"\n\n",
    );
    for table in ["", "CORE_", "CONTROL_", "RESOURCE_"] {
        for part in ["MAJOR", "STEP"] {
            writeln!(out, "#define ROCTX_{table}API_TABLE_VERSION_{part} 0")?;
        }
    }
    Ok(out + &tables(abi, "marker")?)
}

pub fn rccl_table(abi: &Abi) -> Result<String> {
    let start = "// RCCL's dispatch table, as the intercept-table service hands it out.\n\n\
                 #pragma once\n\n#include <stddef.h>\n#include <stdint.h>\n\n\
                 #include \"../../defines.h\"\n#include \"rccl.h\"\n\n\
                 #define RCCL_API_TRACE_VERSION_MAJOR 0\n#define RCCL_API_TRACE_VERSION_PATCH 0\n\n\
                 struct ihipStream_t;\n";
    Ok(start.to_owned() + &tables(abi, "rccl")?.replace("hipStream_t ", "struct ihipStream_t *"))
}

fn family<'a>(abi: &'a Abi, name: &'a str) -> impl Iterator<Item = &'a Table> {
    abi.tables.iter().filter(move |table| table.family() == name)
}

/// A type for each function of a family, and a struct for each of its tables.
fn tables(abi: &Abi, name: &str) -> Result<String> {
    let mut out = String::from("\nROCPROFILER_EXTERN_C_INIT\n");
    for table in family(abi, name) {
        let mut slots: Vec<_> = table.operations.iter().collect();
        slots.sort_by_key(|operation| operation.table_offset);
        let mut members = String::from("    uint64_t size;\n");
        out += "\n";
        for operation in slots {
            let name = &operation.name;
            writeln!(out, "typedef {};", prototype(operation, &format!("(*{name}_fn_t)"))?)?;
            writeln!(members, "    {name}_fn_t {name}_fn;")?;
        }
        writeln!(out, "\ntypedef struct {0} {{\n{members}}} {0};", table.r#struct)?;
    }
    Ok(out + "\nROCPROFILER_EXTERN_C_FINI\n")
}

/// Declares a function with the runtime's own type names.
fn prototype(operation: &Operation, declarator: &str) -> Result<String> {
    let parameters = match &operation.args[..] {
        [] => "void".into(),
        args => {
            join(args, |arg| Ok(format!("{} {}", arg.value.r#type.replace("[]", " *"), arg.name)))?
        }
    };
    Ok(format!("{} {declarator}({parameters})", operation.returns.r#type).replace("* ", "*"))
}

/// RCCL's enums, for where its own header is not installed.
pub fn rccl_enums(abi: &Abi) -> String {
    let enums = abi.runtime.enums.iter().filter(|(name, _)| name.starts_with("nccl"));
    let enums = enums.map(|(name, values)| enumeration(name, &values.0));
    format!("#pragma once\n{}", enums.collect::<String>())
}

/// `get_enum_label` for every enum of the tool ABI.
pub fn enum_labels(abi: &Abi) -> Result<String> {
    let mut out = String::from(
        "// The name of an enum's constant.\n\n#pragma once\n\n#include <string_view>\n\n\
         #include \"../fwd.h\"\n\n#define ROCTAP_LABEL(constant) if (value == constant) return #constant;\n\n\
         namespace rocprofiler::sdk {\n",
    );
    let enums = abi.tool.enums.iter().map(|(name, values)| (name.clone(), values.0.clone()));
    for (name, values) in enums.chain(abi.tables.iter().map(id_enum)) {
        let labels = values.iter().map(|(constant, _)| format!("ROCTAP_LABEL({constant})"));
        let labels: Vec<_> = labels.filter(|label| !label.ends_with("_LAST)")).collect();
        writeln!(out, "\nconstexpr std::string_view get_enum_label({name} value) {{")?;
        for line in labels.chunks(2) {
            writeln!(out, "    {}", line.join(" "))?;
        }
        writeln!(out, "    return \"unsupported_{name}\";\n}}")?;
    }
    Ok(out + "\n} // namespace rocprofiler::sdk\n\n#undef ROCTAP_LABEL\n")
}
