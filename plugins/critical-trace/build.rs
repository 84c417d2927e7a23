//! Names the library, and keeps it mapped for the callbacks and threads that point into it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libroctap_critical_trace.so,-z,nodelete");
}
