//! Clang's offload bundle, the form in which a HIP program embeds its device code.
//!
//! conda-forge's clang comes without `clang-offload-bundler`.

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// The runtime expects a code object to start on a page.
const CODE_OFFSET: usize = 4096;

/// Wraps one code object that was compiled for the GPU architecture `arch`.
pub fn wrap(arch: &str, code_object: &[u8]) -> Vec<u8> {
    let id = format!("hipv4-amdgcn-amd-amdhsa--{arch}");
    let entries = 1;
    let mut bundle = MAGIC.to_vec();
    for field in [entries, CODE_OFFSET, code_object.len(), id.len()] {
        bundle.extend((field as u64).to_le_bytes());
    }
    bundle.extend(id.as_bytes());
    bundle.resize(CODE_OFFSET, 0);
    bundle.extend(code_object);
    bundle
}
