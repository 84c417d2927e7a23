//! Inlined frames, files and lines, however DWARF is written.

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
