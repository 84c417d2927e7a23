//! Gives the library its name, so that a program which links it by path can be moved.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libroctap_regions.so");
}
