use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Each form that a name takes as its room shrinks to `least`.
fn forms(name: &str, least: usize) -> Vec<String> {
    let mut forms = Vec::from_iter((least..=width(name)).rev().map(|it| shorten(name, it)));
    forms.dedup();
    forms.split_off(1)
}

fn together(names: &[impl AsRef<str>], columns: usize) -> Vec<String> {
    shorten_all(names.iter().map(|name| (name.as_ref(), columns)))
}

#[test]
fn a_name_loses_its_least_useful_parts_first() {
    let name =
        "void la::gpu::sweep<4, la::Sum<la::Pair<float, int> > >(la::Grid<float> const&, int)";
    let expected = [
        "la::gpu::sweep<4, la::Sum<la::Pair<float, int> > >(la::Grid<float> const&, int)",
        "la::gpu::sweep<4, la::Sum<la::Pair<float, int> > >",
        "la::gpu::sweep<4, la::Sum<la::Pair<…> > >",
        "la::gpu::sweep<4, la::Sum<…> >",
        "la::gpu::sweep<4, Sum<…> >",
        "la::gpu::sweep<…>",
        "gpu::sweep<…>",
        "sweep<…>",
    ];
    assert_eq!(forms(name, 8), expected);
}

#[test]
fn operators_labels_and_prose_are_not_taken_for_brackets_or_types() {
    for (name, columns, expected) in [
        ("la::Grid::operator<<(std::ostream&, int)", 19, "Grid::operator<<"),
        ("la::Grid::operator()(int, int) const", 22, "Grid::operator() const"),
        ("(anonymous namespace)::sweep(int)", 12, "sweep"),
        ("40% unsigned long const* peek<int>(int) (folded)", 24, "40% peek<int> (folded)"),
        ("load the data (the third epoch)", 16, "load the d…poch)"),
        ("/opt/a/long/way/down/libsolver.so", 19, "/opt/a…libsolver.so"),
        ("while a < b and then while c > d", 16, "while a < …c > d"),
    ] {
        assert_eq!(shorten(name, columns), expected);
    }
}

#[test]
fn wide_characters_count_twice_and_accents_stay_with_their_letters() {
    assert_eq!(shorten("行列の積を計算する", 9), "行列の…る");
    assert_eq!(shorten(&"e\u{301}".repeat(9), 4), "e\u{301}e\u{301}…e\u{301}");
    assert_eq!([0, 1, 2].map(|columns| shorten("行列", columns)), ["", "…", "…"]);
}

#[test]
fn instances_of_one_template_keep_the_argument_that_differs() {
    let names =
        ["FillFunctor<float>", "FillFunctor<double>", "(anonymous namespace)::Clamp<float>"];
    let names = names.map(|it| {
        format!(
            "void at::native::elementwise<4, at::native::{it}, at::detail::Array<char*, 3> >(int)"
        )
    });
    let expected = [
        "elementwise<…FillFunctor…float…>",
        "elementwise<…FillFunctor…double…>",
        "at::native::elementwise<…Clamp…>",
    ];
    assert_eq!(together(&names, 33), expected);
}

#[test]
fn overloads_and_namesakes_keep_what_differs() {
    let names = ["scale(float*, int, int)", "scale(double*, int, int)", "scale"];
    assert_eq!(together(&names, 15), ["scale(float…)", "scale(double…)", "scale"]);
    let names = ["library::dense::kernels::solve", "library::sparse::kernels::solve"];
    assert_eq!(together(&names, 16), ["dense::solve", "sparse::solve"]);
}

#[test]
fn generated_names_keep_the_field_that_differs() {
    let name =
        |it| format!("Cijk_Ailk_Bjlk_SB_MT64x16x16_AFC1_CLR1_{it}_NTA0_PGR2_SVW1_WS64_WG64_4_1");
    let short = together(&["LRVW1", "LRVW4", "LRVW1"].map(name), 28);
    let expected = ["LRVW1", "LRVW4", "LRVW1"].map(|it| format!("Cijk_Ailk_Bjlk…{it}…G64_4_1"));
    assert_eq!(short, expected);
}

#[test]
fn names_are_numbered_where_their_difference_has_no_room() {
    let names = ["run<quite_a_long_argument>", "run<quite_another_argument>"];
    assert_eq!(together(&names, 9), ["run<…> #1", "run<…> #2"]);
}

#[test]
fn a_huge_nest_is_shortened_without_recursion() {
    let name = format!("f{}{}", "<a::b".repeat(20_000), ">".repeat(20_000));
    assert_eq!(shorten(&name, 8), "f<b<…>>");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(10), ..Default::default() })]

    #[test]
    fn names_fit_and_stay_apart(
        start in name(),
        middles in prop::collection::vec(name(), 1..8),
        end in name(),
        columns in 0..40usize,
    ) {
        let names = Vec::from_iter(middles.iter().map(|it| format!("{start}{it}{end}")));
        let short = together(&names, columns);
        for (name, text) in names.iter().zip(&short) {
            prop_assert!(width(text) <= columns);
            prop_assert!(width(name) > columns || text == name);
            for (other, other_text) in names.iter().zip(&short).filter(|_| columns >= 4) {
                prop_assert_eq!(name == other, text == other_text);
            }
        }
    }
}

fn name() -> impl Strategy<Value = String> {
    let parts = "void |a|b_|::|<|>|(|)|, | |operator|(anonymous namespace)::|列|\u{301}|é|…|#1|{";
    prop::collection::vec(prop::sample::select(Vec::from_iter(parts.split('|'))), 0..14)
        .prop_map(|parts| parts.concat())
}
