//! Writes the headers that declare functions, and those that only lead to them.

use super::c_types::declare;
use super::data::Abi;
use super::join;
use anyhow::Result;
use std::fmt::Write;

/// Include paths under `rocprofiler-sdk/` that tools use, and that all mean `rocprofiler.h` here.
pub const FORWARDERS: [&str; 19] = [
    "agent.h",
    "buffer.h",
    "buffer_tracing.h",
    "callback_tracing.h",
    "context.h",
    "counter_config.h",
    "counters.h",
    "device_counting_service.h",
    "dispatch_counting_service.h",
    "external_correlation.h",
    "hip.h",
    "hip/api_id.h",
    "hsa.h",
    "intercept_table.h",
    "internal_threading.h",
    "marker.h",
    "marker/api_id.h",
    "rccl.h",
    "registration.h",
];

pub fn forwarder(path: &str) -> String {
    format!("#include \"{}rocprofiler.h\"\n", "../".repeat(path.matches('/').count()))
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
    Ok(out + "\nROCPROFILER_EXTERN_C_FINI\n")
}

pub fn roctx(abi: &Abi) -> Result<String> {
    let mut out = String::from(
        "// ROCTx: marks, ranges and names that a program adds to its own trace.\n\n\
         #pragma once\n\n#include <stdint.h>\n\n#include \"../rocprofiler-sdk/defines.h\"\n\n\
         ROCPROFILER_EXTERN_C_INIT\n\n\
         typedef uint64_t roctx_range_id_t;\ntypedef uint64_t roctx_thread_id_t;\n\
         struct hsa_agent_s;\nstruct ihipStream_t;\n\n",
    );
    let mut macros = String::new();
    let markers = abi.tables.iter().filter(|table| table.family() == "marker");
    for operation in markers.flat_map(|table| &table.operations) {
        let (name, result) = (&operation.name, &operation.returns.r#type);
        let parameters = match &operation.args[..] {
            [] => "void".into(),
            args => join(args, |arg| Ok(format!("{} {}", arg.value.r#type, arg.name)))?,
        };
        writeln!(out, "{result} {name}({}) ROCPROFILER_API;", parameters.replace("* ", "*"))?;
        if let Some(short) = name.strip_suffix('A') {
            writeln!(macros, "#ifndef {short}\n#define {short}(message) {name}(message)\n#endif")?;
        }
    }
    Ok(format!("{out}\n{macros}\nROCPROFILER_EXTERN_C_FINI\n"))
}
