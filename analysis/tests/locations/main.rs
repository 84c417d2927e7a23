//! The frames of sampled addresses, in real files as compilers, linkers and packagers leave them.

#[path = "../compiled/mod.rs"]
mod compiled;
mod debug_files;
mod generated;
mod inlining;
mod naming;

use std::fs;
use std::path::{Path, PathBuf};

use compiled::{module, offsets, shell};
use roctap_analysis::symbols::{Location, Module, Symbols, Trouble};
use tempfile::{TempDir, tempdir};

/// The frames at the label `probe` of `inlined.c`.
const INLINED: [&str; 3] = ["outer inlined.c:9", "+middle inlined.c:6", "+inner inlined.c:3"];

/// A directory with the programs' sources, in which scripts make a file `app`.
struct Site(TempDir);

impl Site {
    fn new(script: &str) -> Self {
        let site = Self(tempdir().unwrap());
        for name in ["inlined.c", "inlined.cpp"] {
            let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs");
            fs::copy(programs.join(name), site.path(name)).unwrap();
        }
        site.run(script);
        site
    }

    fn run(&self, script: &str) -> String {
        shell(self.0.path(), script)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn app(&self) -> Module {
        module(&self.path("app"))
    }

    fn offset(&self, symbol: &str) -> u64 {
        *offsets(&self.path("app"), symbol).first().expect(symbol)
    }

    /// The frames, with `debug` as the debug directory, and what was reported.
    fn look_up(&self, module: &Module, offset: u64) -> (Vec<String>, Option<Trouble>) {
        let mut symbols = Symbols::new(vec![self.path("debug")]);
        let frames = symbols.locate(module, offset).iter().map(describe).collect();
        (frames, symbols.troubles().next().map(|(_, trouble)| trouble.clone()))
    }

    /// Frames of which nothing is reported.
    fn frames(&self, module: &Module, offset: u64) -> Vec<String> {
        let (frames, trouble) = self.look_up(module, offset);
        assert_eq!(trouble, None, "{frames:?}");
        frames
    }

    fn at(&self, symbol: &str) -> Vec<String> {
        self.frames(&self.app(), self.offset(symbol))
    }
}

/// `name file:line`, after a `+` if it is inlined.
fn describe(Location { name, file, line, is_inlined }: &Location) -> String {
    let place = file.as_ref().zip(*line).map(|(file, line)| {
        format!(" {}:{line}", Path::new(&**file).file_name().unwrap().display())
    });
    format!("{}{name}{}", if *is_inlined { "+" } else { "" }, place.unwrap_or_default())
}

/// The start of a command that compiles with clang and links with lld.
fn clang() -> String {
    let bin = xtask::setup::rocm_prefix().unwrap().join("bin");
    let bin = bin.display();
    format!(
        "'{bin}/clang-19' --no-default-config --sysroot=/ --gcc-toolchain=/usr --ld-path='{bin}/ld.lld'"
    )
}
