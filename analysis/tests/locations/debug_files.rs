//! Debug information that is not in the module, and modules that are not what they were.

use roctap_analysis::symbols::{Symbols, Trouble};

use crate::{INLINED, Site, clang};

const BUILD: &str = "-g -O2 -Wl,--build-id=0x0123456789abcdef inlined.c -o app";
const BY_ID: &str = "debug/.build-id/01/23456789abcdef.debug";

#[test]
fn a_debug_file_is_found_in_each_of_its_places() {
    let site = Site::new(&format!("gcc {BUILD}; objcopy --only-keep-debug app kept"));
    let (probe, outer) = (site.offset("probe"), site.offset("outer"));
    site.run("objcopy --strip-debug --add-gnu-debuglink=kept app; mv kept away");
    assert_eq!(site.frames(&site.app(), probe), ["outer"]);
    let below = format!("debug{}/kept", site.0.path().canonicalize().unwrap().display());
    for strip in ["", "strip app"] {
        site.run(strip);
        let others = ["debug/0123456789abcdef/debuginfo", "debug/app.debug", "debug/app"];
        for place in [BY_ID, "kept", ".debug/kept", &below].into_iter().chain(others) {
            site.run(&format!("mkdir -p $(dirname {place}); mv away {place}"));
            assert_eq!(site.frames(&site.app(), probe), INLINED, "{place}");
            site.run(&format!("mv {place} away; mkfifo {place}"));
            assert_eq!(site.look_up(&site.app(), probe).0.len(), 1);
            site.run(&format!("rm {place}"));
        }
    }
    site.run(&format!("gcc -g -O2 -Wl,--build-id inlined.c -o kept; cp kept {BY_ID}"));
    let unnamed = (vec![format!("app+{outer:#x}")], Some(Trouble::Stripped));
    assert_eq!(site.look_up(&site.app(), probe), unnamed);
}

#[test]
fn without_a_build_id_the_checksum_decides() {
    let site = Site::new("gcc -g -O2 -Wl,--build-id=none inlined.c -o app");
    site.run("objcopy --only-keep-debug app kept; objcopy -g --add-gnu-debuglink=kept app");
    assert_eq!(site.at("probe"), INLINED);
    site.run("echo >>kept");
    assert_eq!(site.at("probe"), ["outer"]);
}

#[test]
fn a_module_that_has_changed_is_reported_unless_its_debug_file_is_left() {
    let (site, clang) = (Site::new("mkdir -p debug/.build-id/01"), clang());
    for (compile, keep) in [
        ("gcc -pie -fPIE", "objcopy --only-keep-debug"),
        ("gcc -no-pie", "objcopy --only-keep-debug"),
        ("gcc -Wl,-z,noseparate-code", "objcopy --only-keep-debug"),
        (&format!("{clang} -pie"), "objcopy --only-keep-debug"),
        (&format!("{clang} -no-pie"), "objcopy --only-keep-debug"),
        (&clang, "cp"),
    ] {
        site.run(&format!("rm -f {BY_ID}; {compile} {BUILD}; {keep} app kept"));
        let (module, probe) = (site.app(), site.offset("probe"));
        site.run("gcc -g -O2 -Douter=other inlined.c -o app");
        let changed = (vec![format!("app+{probe:#x}")], Some(Trouble::Changed));
        assert_eq!(site.look_up(&module, probe), changed);
        for script in [&format!("mv kept {BY_ID}"), "rm app"] {
            site.run(script);
            assert_eq!(site.frames(&module, probe), INLINED, "{compile}");
        }
    }
}

#[test]
fn a_module_that_is_replaced_between_two_lookups_is_not_misread() {
    let site = Site::new(&format!("gcc {BUILD}"));
    let (module, probe, mut symbols) = (site.app(), site.offset("probe"), Symbols::new(Vec::new()));
    assert_eq!(symbols.find(&module, probe).name, "outer");
    site.run(&format!("gcc -Dinner=other {BUILD}.new; mv app.new app"));
    assert_eq!(
        Vec::from_iter(symbols.locate(&module, probe).iter().map(crate::describe)),
        ["outer"]
    );
}

#[test]
fn mini_debug_info_names_what_is_not_exported() {
    let site = Site::new("gcc -O2 -fPIC -shared inlined.c -o app");
    let (probe, main) = (site.offset("probe"), site.offset("main"));
    site.run(
        "objcopy --only-keep-debug app mini; objcopy --strip-all --keep-symbol=outer mini; xz mini
        objcopy --strip-all --add-section .gnu_debugdata=mini.xz app",
    );
    assert_eq!(site.frames(&site.app(), probe), ["outer"]);
    assert_eq!(site.frames(&site.app(), main + 1), ["main"]);
}

#[test]
fn what_dwz_has_moved_to_a_shared_file_is_found() {
    let site =
        Site::new(&format!("gcc {BUILD}; gcc -g -O2 inlined.c -o twin; mkdir -p debug/.dwz"));
    let dwz = xtask::setup::dwz().unwrap();
    let shared = "-m debug/.dwz/shared -M /usr/lib/debug/.dwz/shared";
    site.run(&format!("'{}' {shared} app twin", dwz.display()));
    assert_eq!(site.at("probe"), INLINED);
    site.run("cp twin debug/.dwz/shared");
    assert_ne!(site.at("probe"), INLINED);
}
