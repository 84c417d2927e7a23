//! Names from real files, as compilers, linkers and `strip` leave them.

mod compiled;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use compiled::{module, offsets, shell};
use roctap_analysis::symbols::{GccName, Module, Symbols, Trouble};
use tempfile::{TempDir, tempdir};

const SOURCE: &str = "static int hidden(void) { return 0; } int main(void) { return hidden(); }";

/// Builds `app`, and gives the offset of its static function.
fn app(flags: &str) -> (TempDir, u64) {
    let directory = tempdir().unwrap();
    fs::write(directory.path().join("app.c"), SOURCE).unwrap();
    shell(directory.path(), &format!("gcc -g {flags} app.c -o app"));
    let offset = offsets(&directory.path().join("app"), "hidden")[0];
    (directory, offset)
}

fn look_up(mut symbols: Symbols, module: &Module, offset: u64) -> Result<String, Trouble> {
    let name = symbols.find(module, offset).name;
    let Some((path, trouble)) = symbols.troubles().next() else { return Ok(name) };
    assert_eq!((path, name), (&*module.path, format!("app+{offset:#x}")));
    Err(trouble.clone())
}

fn name(module: &Module, offset: u64) -> Result<String, Trouble> {
    look_up(Symbols::default(), module, offset)
}

#[test]
fn a_static_function_is_named_from_anywhere_inside_it() {
    for flags in ["-fPIE -pie", "-fno-PIE -no-pie", "-fPIC -shared", "-Wl,--build-id=none"] {
        let (directory, offset) = app(flags);
        let found = Symbols::default().find(&module(&directory.path().join("app")), offset + 1);
        assert_eq!((&*found.name, found.offset), ("hidden", offset), "{flags}");
    }
}

#[test]
fn a_plt_entry_has_the_name_of_the_function_that_it_stands_for() {
    let directory = tempdir().unwrap();
    let source =
        "int shared(void); int main(void) { int (*volatile f)(void) = shared; return f(); }";
    fs::write(directory.path().join("app.c"), source).unwrap();
    let script = "echo 'int shared(void) { return 0; }' | gcc -xc -shared -fPIC - -o libshared.so
        gcc -fno-PIE -no-pie app.c -L. -lshared -o app";
    shell(directory.path(), script);
    let path = directory.path().join("app");
    let offset = offsets(&path, "shared")[0];
    shell(directory.path(), "strip app");
    assert_eq!(name(&module(&path), offset), Ok("shared".into()));
}

#[test]
fn a_stripped_file_is_named_only_from_its_own_debug_file() {
    for flags in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let (directory, offset) = app(flags);
        let run = |script| shell(directory.path(), script);
        run("objcopy --only-keep-debug --compress-debug-sections app app.debug
            objcopy --strip-all --add-gnu-debuglink=app.debug app");
        let module = module(&directory.path().join("app"));
        assert_eq!(name(&module, offset), Ok("hidden".into()));
        run("mkdir .debug; mv app.debug .debug; mkfifo app.debug");
        assert_eq!(name(&module, offset), Ok("hidden".into()));
        run(
            "sed -i s/hidden/others/g app.c; echo 'int more;' >>app.c; gcc app.c -o .debug/app.debug",
        );
        assert_eq!(name(&module, offset), Err(Trouble::Stripped));
    }
}

#[test]
fn a_debug_file_is_found_by_build_id() {
    let (directory, offset) = app("-Wl,--build-id=0x0123456789abcdef");
    let script = "mkdir -p debug/.build-id/01
        objcopy --only-keep-debug app debug/.build-id/01/23456789abcdef.debug; strip app";
    shell(directory.path(), script);
    let module = module(&directory.path().join("app"));
    assert_eq!(name(&module, offset), Err(Trouble::Stripped));
    let symbols = Symbols::new(vec![directory.path().join("debug")]);
    assert_eq!(look_up(symbols, &module, offset), Ok("hidden".into()));
}

#[test]
fn another_file_in_its_place_is_never_read() {
    let is_unreadable = |found| matches!(found, Err(Trouble::Unreadable(_)));
    for (flags, touched) in
        [("-Wl,--build-id", Ok("hidden".into())), ("-Wl,--build-id=none", Err(Trouble::Changed))]
    {
        let (directory, offset) = app(flags);
        let module = module(&directory.path().join("app"));
        let after = |script: &str| {
            shell(directory.path(), script);
            name(&module, offset)
        };
        assert_eq!(after("touch -d 2001-01-01 app"), touched);
        assert_eq!(
            after(&format!("gcc -Dhidden=other {flags} app.c -o app")),
            Err(Trouble::Changed)
        );
        assert_eq!(after("echo text >app"), Err(Trouble::Changed));
        assert!(is_unreadable(after("rm app")));
        assert!(is_unreadable(after("mkfifo app")));
        assert!(is_unreadable(after("rm app; mkdir app")));
    }
}

/// The symbols of the functions that call the entry hook.
fn instrumented(directory: &Path, compile: &str, list: &str) -> BTreeSet<String> {
    let flag = format!("-finstrument-functions-exclude-function-list={list}");
    fs::write(directory.join("flag"), if list.is_empty() { "" } else { &flag }).unwrap();
    let script = format!("set -f; {compile} -finstrument-functions $(cat flag) -S -o -");
    let (mut current, mut found) = ("", BTreeSet::new());
    let assembly = shell(directory, &script);
    for line in assembly.lines() {
        if let Some(label) = line.strip_suffix(':').filter(|label| !label.starts_with('.')) {
            current = label;
        } else if line.contains("__cyg_profile_func_enter") {
            found.insert(current.to_owned());
        }
    }
    found
}

#[test]
fn gcc_leaves_out_each_function_by_its_entry() {
    let directory = tempdir().unwrap();
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs");
    let gfortran = format!("'{}'", xtask::setup::gfortran().unwrap().display());
    for (compiler, source, least, kept) in [
        ("g++", "names.cpp", 100, &["_ZN2ns5Plain4keptEv", "main"][..]),
        (&gfortran, "names.f90", 5, &["MAIN__", "__grid_MOD_kept", "main"]),
    ] {
        fs::copy(programs.join(source), directory.path().join(source)).unwrap();
        let compile = format!("{compiler} {source}");
        let all = instrumented(directory.path(), &compile, "");
        assert!(all.len() >= least, "{all:?}");
        let unwanted = all.iter().filter(|symbol| !kept.contains(&symbol.as_str()));
        let names = unwanted.map(|symbol| GccName::of(symbol).expect(symbol));
        let entries: Vec<_> = names.map(|name| name.entry.replace(',', r"\,")).collect();
        let left = instrumented(directory.path(), &compile, &entries.join(","));
        assert_eq!(Vec::from_iter(left), kept, "{entries:?}");
    }
}

#[test]
fn an_entry_is_as_narrow_as_the_symbol_allows() {
    for (symbol, entry) in [
        ("_ZNK2ns1V3getEv", "ns::V::get"),
        ("_ZN2ns1VD2Ev", "ns::V::~V"),
        ("_ZN2ns1VltERKS0_", "ns::V::operator<"),
        ("_ZN2ns1VcvmEv", "ns::V::operator"),
        ("_ZnwmPv", "new"),
        ("_ZN2ns5twiceIlEET_S1_", "ns::twice<"),
        ("_ZNKSt6vectorIiSaIiEE4sizeEv", ">::size"),
        ("_ZN12_GLOBAL__N_14anonEi", "{anonymous}::anon"),
        ("_Z6taggedB5cxx11v", "tagged"),
        ("_ZZ4mainENKUliE_clEi", ">::operator()"),
        ("__grid_MOD_step", "step"),
        ("dgemm_", "dgemm"),
    ] {
        let name = GccName::of(symbol).unwrap();
        assert_eq!(name.entry, entry);
        assert!(name.whole.contains(entry), "{name:?}");
    }
}
