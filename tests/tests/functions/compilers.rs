//! Calls that return, from each compiler and language, in programs and in libraries.

use std::path::PathBuf;

use crate::traced::{GCC, TOOLCHAINS, Toolchain, check_everywhere, trace};

const NESTED: &str = "
    nested
      inlined x3
        inner_inlined x6
          leaf x6
      ends_in_a_call x3
        roomy x3
      grows_its_frame x3
        inlined x3
          inner_inlined x6
            leaf x6
      fibonacci
        fibonacci x2
          fibonacci x4
            fibonacci x2
      compare";

const WITHOUT_PIE: [&str; 2] = ["-fno-pic", "-no-pie"];

#[test]
fn c_has_its_inlined_and_recursive_calls() {
    check_everywhere("plain.c", &["nested"], NESTED);
}

#[test]
fn the_timeline_and_the_flat_table_agree_with_the_tree() {
    let traced =
        trace(&[], &GCC.build("plain.c").flags(WITHOUT_PIE).compile().unwrap(), &["nested"]);
    assert_eq!(traced.assert_trees(NESTED).finished.stdout, "1 3\n");
    assert_eq!(
        traced.timeline("true"),
        [
            ">nested x1",
            "ends_in_a_call>roomy x3",
            "fibonacci>fibonacci x8",
            "grows_its_frame>inlined x3",
            "inlined>inner_inlined x12",
            "inner_inlined>leaf x12",
            "nested>compare x1",
            "nested>ends_in_a_call x3",
            "nested>fibonacci x1",
            "nested>grows_its_frame x3",
            "nested>inlined x3",
        ]
    );
    // Recursion counts its time once.
    assert_eq!(traced.get("fibonacci", "total_ns"), traced.get("fibonacci", "max_ns"));
    assert_eq!(traced.get("fibonacci", "self_ns"), traced.get("fibonacci", "max_ns"));
}

#[test]
fn cpp_names_are_demangled() {
    let expected = "
        names()
          shapes::Box<int>::Box(int)
          shapes::Box<int>::area() const
          shapes::scale(int) x2
          shapes::scale(double)
          shapes::Box<int>::~Box()
            leaf()";
    check_everywhere("objects.cpp", &["names"], expected);
}

#[test]
fn fortran_has_its_modules_and_contained_procedures() {
    for toolchain in TOOLCHAINS.into_iter().filter(|toolchain| !toolchain.is_clang) {
        let traced = trace(&[], &toolchain.compile("solver.f90"), &[]);
        traced.assert_trees(
            "
            main
              MAIN__
                iterate
                  grid::sweep x4
                    grid::relax x20
                grid::factorial
                  grid::factorial
                    grid::factorial
                show_",
        );
        assert_eq!(traced.finished.stdout, "11\n");
    }
}

fn library(toolchain: Toolchain, name: &str) -> PathBuf {
    toolchain.build("library.c").shared().flags([format!("-DNAME={name}")]).compile().unwrap()
}

#[test]
fn a_linked_library_is_traced_from_its_constructor_to_its_destructor() {
    for (toolchain, flags) in TOOLCHAINS.into_iter().zip([&WITHOUT_PIE[..], &[], &[], &WITHOUT_PIE])
    {
        println!("{toolchain:?} {flags:?}");
        let library = library(toolchain, "base");
        let program = toolchain.build("linked.c").flags(flags).flags([&library]).compile().unwrap();
        let traced = trace(&[], &program, &[]);
        traced.assert_trees(
            "
            base_load
              base_helper
            before_main
              leaf
            main
              base_work x2
                base_helper x2
            after_main
              leaf
            base_unload
              base_helper",
        );
        for (name, file) in [("base_helper", library), ("leaf", program)] {
            assert_eq!(
                traced.function(name)["module"],
                file.canonicalize().unwrap().to_str().unwrap()
            );
        }
    }
}

#[test]
fn two_libraries_opened_in_turn_at_one_address_keep_their_names() {
    for toolchain in TOOLCHAINS {
        let [one, two] = ["one", "two"].map(|name| library(toolchain, name));
        let [one, two] = [one.to_str().unwrap(), two.to_str().unwrap()];
        let pairs = [one, "one_work", two, "two_work"].repeat(2);
        let traced = trace(&[], &toolchain.compile("loader.c"), &pairs);
        traced.assert_trees(
            "
            main
              use x4
                one_load x2
                  one_helper x2
                one_work x10
                  one_helper x10
                one_unload x2
                  one_helper x2
                two_load x2
                  two_helper x2
                two_work x10
                  two_helper x10
                two_unload x2
                  two_helper x2",
        );
        let addresses: Vec<_> = traced.finished.stdout.lines().collect();
        assert!(addresses.windows(2).any(|pair| pair[0] == pair[1]), "none reused: {addresses:?}");
    }
}

#[test]
fn a_program_that_is_not_instrumented_may_open_a_library_that_is() {
    let loader = roctap_tests::program("functions/loader.c").compile().unwrap();
    trace(&[], &loader, &[library(GCC, "one").to_str().unwrap(), "one_work"]).assert_trees(
        "
        one_load
          one_helper
        one_work x5
          one_helper x5
        one_unload
          one_helper",
    );
}
