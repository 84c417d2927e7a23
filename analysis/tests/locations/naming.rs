//! Which name an address gets from symbol tables, and when it gets none.

use std::collections::BTreeSet;
use std::fs;
use std::io::{Read, Seek, SeekFrom};

use object::{Object, ObjectSection};
use roctap_analysis::symbols::{Module, Symbols, Trouble, keep_suffix, strip_suffix};

use crate::compiled::module;
use crate::{Site, clang};

fn built(source: &str, compile: &str) -> Site {
    let site = Site::new("");
    fs::write(site.path("app.c"), source).unwrap();
    site.run(&format!("{compile} app.c -o app"));
    site
}

/// The outermost names at every byte of the sections that `is_wanted`.
fn names_in(module: &Module, image: &[u8], is_wanted: fn(&str) -> bool) -> BTreeSet<String> {
    let (file, mut symbols) = (object::File::parse(image).unwrap(), Symbols::new(Vec::new()));
    let sections = file.sections().filter(|section| is_wanted(section.name().unwrap()));
    let offsets = sections.flat_map(|it| it.file_range()).flat_map(|(at, bytes)| at..at + bytes);
    offsets.map(|offset| symbols.locate(module, offset)[0].name.to_string()).collect()
}

#[test]
fn a_stripped_function_is_one_frame_and_takes_no_other_name() {
    let source = r#"void sized(void) {}
        static void first(void) { __asm__("nop"); }
        __asm__(".globl bare; .type bare, @function; bare: .cfi_startproc; nop; ret; .cfi_endproc");
        static void second(void) { __asm__("nop"); }
        int main(void) { first(); second(); }"#;
    for flags in ["-shared -fPIC", "-shared -fPIC -Wl,--no-eh-frame-hdr"] {
        let site = built(source, &format!("gcc -fno-toplevel-reorder {flags}"));
        let [bare, first, second] = ["bare", "first", "second"].map(|name| site.offset(name));
        for strip in ["strip --discard-all app", "strip app"] {
            site.run(strip);
            assert_eq!(site.frames(&site.app(), bare + 1), ["bare"]);
            for start in [first, second] {
                let unnamed = (vec![format!("app+{start:#x}")], Some(Trouble::Stripped));
                for within in [0, 1, 5] {
                    assert_eq!(site.look_up(&site.app(), start + within), unnamed, "{flags}");
                }
            }
        }
    }
}

#[test]
fn start_up_code_with_no_size_or_unwinding_table_is_named() {
    let site = Site::new("gcc inlined.c -o app");
    for name in ["_init", "frame_dummy"] {
        assert_eq!(site.frames(&site.app(), site.offset(name) + 1), [name]);
    }
}

#[test]
fn the_stubs_of_each_linker_are_named() {
    let source = "int first(void), second(void), taken(void);
        static int chosen(void) { return 0; }
        static void *choose(void) { return chosen; }
        static int picked(void) __attribute__((ifunc(\"choose\")));
        int (*run(void))(void) { first(); second(); taken(); picked(); return taken; }";
    for compile in ["gcc", "gcc -fcf-protection -Wl,-z,ibtplt", "gcc -Wl,-z,now", &clang()] {
        let site = built(source, &format!("{compile} -shared -fPIC -nostdlib"));
        let image = fs::read(site.path("app")).unwrap();
        let mut names = names_in(&site.app(), &image, |name| {
            name.contains("plt") && !name.contains(".rela") && name != ".got.plt"
        });
        // The part that binds a stub at its first call is shared.
        assert!(names.remove("app@plt"));
        let expected = ["first@plt", "picked@plt", "second@plt", "taken@plt"];
        assert_eq!(Vec::from_iter(names), expected, "{compile}");
    }
}

#[test]
fn a_call_tells_which_import_it_goes_to() {
    let source = r#"void wait_for(void); static void own(void) {}
        void run(void (*pointer)(void)) {
            wait_for(); __asm__("imported:"); own(); __asm__("direct:"); pointer(); __asm__("indirect:");
        }"#;
    for compile in ["gcc", "gcc -fno-plt", "gcc -fcf-protection -Wl,-z,ibtplt", &clang()] {
        let site = built(source, &format!("{compile} -shared -fPIC"));
        let called = ["imported", "direct", "indirect"]
            .map(|label| Symbols::default().import_called_at(&site.app(), site.offset(label) - 1));
        assert_eq!(called, [Some("wait_for".into()), None, None], "{compile}");
    }
}

#[test]
fn of_several_names_the_known_one_is_taken() {
    let source = r#"int __libc_fetch(void) { return 1; }
        int __fetch(void) __attribute__((alias("__libc_fetch")));
        int fetch(void) __attribute__((weak, alias("__libc_fetch")));
        int fetch64(void) __attribute__((alias("__libc_fetch")));
        static int f(void) __attribute__((used, alias("__libc_fetch")));
        int main(void) { return 0; }
        int go(void) __attribute__((alias("main")));"#;
    let site = built(source, "gcc");
    assert_eq!([site.at("__fetch"), site.at("go")], [["fetch"], ["main"]]);
}

#[test]
fn the_c_library_has_its_everyday_names() {
    let path = Site::new("").run("gcc -print-file-name=libc.so.6");
    let libc = module(path.trim().as_ref());
    let names = names_in_exports(&libc);
    for name in ["read", "nanosleep", "malloc", "free", "poll", "pthread_mutex_lock"] {
        assert!(names.iter().any(|(symbol, found)| symbol == name && found == name), "{name}");
    }
}

/// Some exported functions, each with the name that its address gets.
fn names_in_exports(module: &Module) -> Vec<(String, String)> {
    use object::ObjectSymbol;
    let (image, mut symbols) = (fs::read(&module.path).unwrap(), Symbols::default());
    let file = object::File::parse(&*image).unwrap();
    let text = file.section_by_name(".text").unwrap();
    let shift = text.address() - text.file_range().unwrap().0;
    let exports =
        file.dynamic_symbols().filter(|symbol| symbol.section_index() == Some(text.index()));
    let named = exports.map(|symbol| {
        let found = symbols.locate(module, symbol.address() - shift + 1);
        (symbol.name().unwrap().into(), found[0].name.to_string())
    });
    named.collect()
}

#[test]
fn the_pieces_and_copies_of_a_function_have_its_name() {
    let source = r#"void report(int) __attribute__((cold));
        static __attribute__((noinline)) int scale(int x, int by) { return x * by; }
        int work(int x) { if (x > 9) { report(x); report(x); } return scale(x, 3) + 1; }"#;
    let site = built(source, "gcc -O2 -shared -fPIC");
    assert_eq!([site.at("work.cold"), site.at("scale.constprop.0")], [["work"], ["scale"]]);
}

#[test]
fn the_vdso_is_named_only_if_it_is_this_kernels() {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let line = maps.lines().find(|line| line.ends_with("[vdso]")).unwrap();
    let mut ends = line.split(['-', ' ']).map(|hex| u64::from_str_radix(hex, 16).unwrap());
    let (start, end) = (ends.next().unwrap(), ends.next().unwrap());
    let (mut memory, mut image) = (fs::File::open("/proc/self/mem").unwrap(), Vec::new());
    memory.seek(SeekFrom::Start(start)).unwrap();
    memory.take(end - start).read_to_end(&mut image).unwrap();

    let build_id = object::File::parse(&*image).unwrap().build_id().unwrap().unwrap().into();
    let mut vdso = Module { path: "[vdso]".into(), build_id, ..Module::default() };
    let names = names_in(&vdso, &image, |name| name == ".text");
    assert!(
        names.contains("__vdso_clock_gettime") && !names.contains("clock_gettime"),
        "{names:?}"
    );
    vdso.build_id[0] ^= 1;
    assert_eq!(Vec::from_iter(names_in(&vdso, &image, |name| name == ".text")), ["[vdso]"]);
}

#[test]
fn only_an_instrumenters_suffix_is_stripped() {
    for (name, stripped) in [
        ("main_dyninst", "main"),
        ("_ZN2ns3addEii_dyninst", "ns::add(int, int)"),
        ("step.cold_dyninst", "step"),
        ("load_dyninst_config", "load_dyninst_config"),
        ("_dyninst", "_dyninst"),
    ] {
        assert_eq!(strip_suffix(name), stripped);
    }
}

#[test]
fn only_the_profilers_libraries_are_its_own() {
    for (path, is_own) in [
        ("/opt/libroctap_sampler.so", true),
        ("/opt/librocprofiler-sdk.so.1", true),
        ("/target/librocprofiler_sdk.so", true),
        ("/opt/librocprofiler-sdk-roctx.so.1", false),
        ("/opt/libroctap_virtual_gpu.so", false),
        ("/libroctap_preload.so.d/app", false),
    ] {
        assert_eq!(Module { path: path.into(), ..Module::default() }.is_own(), is_own, "{path}");
    }
}

#[test]
fn a_kept_suffix_follows_the_demangled_name() {
    let kept = ["_ZN1n3fooEl_dyninst", "step_dyninst", "step"].map(keep_suffix);
    assert_eq!(kept, ["n::foo(long)_dyninst", "step_dyninst", "step"]);
}
