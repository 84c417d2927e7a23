//! Inlined frames, files and lines, however DWARF is written.

use std::collections::BTreeSet;
use std::fs;

use roctap_analysis::symbols::Symbols;

use crate::{INLINED, Site, clang};

#[test]
fn every_compiler_version_layout_and_compression_gives_the_same_frames() {
    let (site, clang) = (Site::new(""), clang());
    for compile in [
        "gcc -gdwarf-4 -fPIE -pie",
        "gcc -gdwarf-5 -fno-PIE -no-pie",
        "gcc -g -fPIC -shared",
        "gcc -g -static",
        "gcc -g -flto",
        "gcc -g -gdwarf64",
        "gcc -g -gz=zlib",
        "gcc -g -Wl,--compress-debug-sections=zlib-gnu",
        "gcc -gdwarf-4 -gsplit-dwarf",
        "gcc -gdwarf-5 -gsplit-dwarf",
        &format!("{clang} -gdwarf-4 -no-pie"),
        &format!("{clang} -gdwarf-5 -pie"),
        &format!("{clang} -gline-tables-only"),
        &format!("{clang} -g -Wl,--compress-debug-sections=zstd"),
        &format!("{clang} -g -gsplit-dwarf"),
    ] {
        site.run(&format!("{compile} -O2 inlined.c -o app"));
        assert_eq!(site.at("probe"), INLINED, "{compile}");
    }
}

#[test]
fn cpp_functions_keep_their_scopes() {
    let site = Site::new("g++ -g -O2 inlined.cpp -o app");
    let (step, touch) =
        ("grid::step(int) inlined.cpp:16", "+void grid::touch<int>(int) inlined.cpp:5");
    let update = "+grid::(anonymous namespace)::Cell::update";
    let by_gcc = [" inlined.cpp:11", "::{lambda}::operator() inlined.cpp:10"]
        .map(|it| [update, it].concat());
    assert_eq!(site.at("probe"), [step, &by_gcc[0], &by_gcc[1], touch]);

    site.run(&format!("{} -g -O2 inlined.cpp -o app", clang()));
    let by_clang =
        ["(int) inlined.cpp:11", "(int)::{lambda()#1}::operator()() const inlined.cpp:10"];
    let by_clang = by_clang.map(|it| [update, it].concat());
    assert_eq!(site.at("probe"), [step, &by_clang[0], &by_clang[1], touch]);
}

#[test]
fn rust_functions_have_their_paths() {
    let site = Site::new("");
    let source = "mod grid {
        #[inline(always)] pub fn touch() { unsafe { core::arch::asm!(\"nop\", \"probe: nop\") } }
        #[inline(never)] pub fn step() { touch() }
    }
    fn main() { grid::step() }";
    fs::write(site.path("app.rs"), source).unwrap();
    for flags in ["", "-Csymbol-mangling-version=v0"] {
        site.run(&format!("rustc -g -O -Anamed_asm_labels -Cprefer-dynamic {flags} app.rs"));
        assert_eq!(site.at("probe"), ["app::grid::step app.rs:3", "+app::grid::touch app.rs:2"]);
    }
}

#[test]
fn fortran_procedures_have_their_modules() {
    let site = Site::new("");
    let source = "module grid
        integer, volatile :: cell
        contains
        subroutine touch; cell = 1; end
        subroutine step; call touch; end
        end";
    fs::write(site.path("app.f90"), source).unwrap();
    let gfortran = xtask::setup::gfortran().unwrap();
    site.run(&format!(
        "'{}' -g -O2 -fno-ipa-icf -fcf-protection=none -c app.f90
        gcc -shared app.o -Wl,-Bsymbolic -o app",
        gfortran.display()
    ));
    assert_eq!(site.at("__grid_MOD_step"), ["grid::step app.f90:5", "+grid::touch app.f90:4"]);
}

/// The distinct names of the frames at every byte of a function.
fn stacks_in(site: &Site, symbol: &str) -> Vec<String> {
    let size = site.run(&format!("nm -S app | awk '$4 == \"{symbol}\" {{ print $2 }}'"));
    let (start, size) = (site.offset(symbol), u64::from_str_radix(size.trim(), 16).unwrap());
    let (module, mut symbols) = (site.app(), Symbols::new(Vec::new()));
    let stack =
        |at| Vec::from_iter(symbols.locate(&module, at).iter().map(|it| &*it.name)).join(";");
    BTreeSet::from_iter((start..start + size).map(stack)).into_iter().collect()
}

#[test]
fn a_function_that_gcc_splits_is_still_one_frame_and_a_recursive_one_is_not() {
    let site = Site::new("");
    let source = "void work(int); extern volatile int cell;
        #define MUCH work(1); work(2); work(3); work(4); work(5); work(6); work(7); work(8);
        void rejoined(int x) { if (x) return; MUCH MUCH }
        static void split(int x) { if (__builtin_expect(x, 1)) return; MUCH MUCH }
        void caller(void) { split(cell); split(cell); split(cell); cell = 0; }
        static inline int again(int x) { return x < 2 ? cell : again(x - 1) + again(x - 2); }
        int (*keep)(int) = again;";
    fs::write(site.path("app.c"), source).unwrap();
    site.run("gcc -g -O2 -fno-ipa-icf -fno-semantic-interposition -shared -fPIC app.c -o app");
    assert_eq!(stacks_in(&site, "rejoined"), ["rejoined"]);
    assert_eq!(stacks_in(&site, "again")[..2], ["again", "again;again"]);
    assert_eq!(stacks_in(&site, "split.part.0"), ["split"]);
    let after_call = "objdump -d app | grep -A1 'call.*<split.part.0>' | sed -n '2s/:.*//p'";
    let address = u64::from_str_radix(site.run(after_call).trim(), 16).unwrap();
    assert_eq!(site.frames(&site.app(), address - 1), ["caller app.c:5"]);
}

#[test]
fn a_split_unit_may_be_moved_or_packed_but_not_replaced() {
    let site = Site::new("gcc -gdwarf-4 -gsplit-dwarf -O2 -c inlined.c; gcc inlined.o -o app");
    site.run("dwp -e app -o packed; mkdir debug; mv inlined.dwo debug; mkfifo inlined.dwo");
    assert_eq!(site.at("probe"), INLINED);
    site.run("rm inlined.dwo debug/*; gcc -gdwarf-4 -gsplit-dwarf -O2 -Dinner=other -c inlined.c");
    assert_eq!(site.at("probe"), ["outer inlined.c:3"]);
    site.run("mv packed app.dwp");
    assert_eq!(site.at("probe"), INLINED);
}

#[test]
fn a_function_that_the_linker_dropped_lends_nothing_to_others() {
    let site = Site::new(
        r#"echo 'void dropped(void) { __asm__(".fill 100000, 1, 0x90"); }' >dropped.c
        gcc -g -O2 -ffunction-sections -Wl,--gc-sections dropped.c inlined.c -o app"#,
    );
    assert_eq!(site.at("probe"), INLINED);
    assert_eq!(site.at("_start"), ["_start"]);
}

#[test]
fn damage_anywhere_in_the_file_still_gives_a_frame() {
    let site =
        Site::new("g++ -g -O2 -Wl,--build-id,-z,noseparate-code,-z,norelro inlined.cpp -o app");
    let (module, probe) = (site.app(), site.offset("probe"));
    let whole = fs::read(&module.path).unwrap();
    let expected = Symbols::new(Vec::new()).locate(&module, probe);
    let mut changed = 0;
    for (at, byte) in (0..whole.len()).step_by(3).zip([0xff, 0, 0x80, 1].into_iter().cycle()) {
        let mut damaged = whole.clone();
        damaged[at] = byte;
        fs::write(&module.path, damaged).unwrap();
        let mut symbols = Symbols::new(Vec::new());
        for offset in [0, probe - 0x80, probe - 0x100, u64::MAX] {
            assert!(!symbols.locate(&module, offset)[0].is_inlined);
        }
        changed += usize::from(symbols.locate(&module, probe) != expected);
    }
    assert!(changed > 50, "{changed}");
}
