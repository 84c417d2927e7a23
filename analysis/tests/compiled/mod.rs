//! Builds small programs with the system's compilers, and says where their functions are.

// Each test program uses a part of this.
#![allow(dead_code)]

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use object::{Object, ObjectSegment, ObjectSymbol};
use roctap_analysis::symbols::Module;
use roctap_recording::tree;

/// Runs a shell command in `directory`, and returns what it printed.
pub fn shell(directory: &Path, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The file as the tracer would describe it now.
pub fn module(path: &Path) -> Module {
    let (bytes, metadata) = (fs::read(path).unwrap(), fs::metadata(path).unwrap());
    let build_id = object::File::parse(&*bytes).unwrap().build_id().unwrap().unwrap_or_default();
    Module {
        path: path.into(),
        build_id: build_id.into(),
        bytes: metadata.len(),
        modified_ns: (metadata.mtime() * 1_000_000_000 + metadata.mtime_nsec()) as u64,
    }
}

/// The tracer's record of a file, without its id.
pub fn recorded(module: &Module) -> tree::Module<'_> {
    let (build_id, path) = (&module.build_id, module.path.as_os_str().as_bytes());
    tree::Module {
        id: 0,
        file_bytes: module.bytes,
        modified_ns: module.modified_ns,
        build_id,
        path,
    }
}

/// The file offset of each symbol of this name that has an address.
pub fn offsets(path: &Path, symbol: &str) -> Vec<u64> {
    let bytes = fs::read(path).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let offset = |address: u64| {
        file.segments().find_map(|segment| {
            let (start, length) = segment.file_range();
            address.checked_sub(segment.address()).filter(|&at| at < length).map(|at| start + at)
        })
    };
    let symbols = file.symbols().filter(|found| found.name() == Ok(symbol) && found.address() != 0);
    symbols.filter_map(|found| offset(found.address())).collect()
}
