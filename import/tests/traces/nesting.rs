//! Calls and ranges that do not nest.

use crate::seen::{events, notes};
use crate::torch::Torch;

#[test]
fn of_two_calls_that_overlap_the_one_that_loses_less_is_shortened() {
    let mut torch = Torch::new();
    torch.call(1, "a", [0, 10]).call(2, "next", [9, 20]);
    torch.call(3, "b", [30, 40]).call(4, "inner", [32, 41]);
    let recording = torch.open();
    let times: Vec<_> =
        events(&recording).iter().map(|it| it[..it.find(' ').unwrap()].to_owned()).collect();
    assert_eq!(times, ["0..9", "9..20", "30..40", "32..40"]);
    assert_eq!(
        notes(&recording),
        [
            "mended_overlaps: calls that overlap another of their thread are shortened, so that they nest: 2 in all"
        ]
    );
}

#[test]
fn ranges_keep_their_times_and_need_not_nest_in_calls() {
    let mut torch = Torch::new();
    torch.op("a", [0, 10]).op("across", [5, 20]).op("none", [10, 10]).op("b", [10, 15]);
    let recording = torch.call(1, "f", [8, 12]).open();
    assert_eq!(
        events(&recording),
        [
            "0..10 t40 Pushed a",
            "5..20 t40 Started across",
            "8..12 t40 CUDA_RUNTIME_API:f #1",
            "10..10 t40 Pushed none",
            "10..15 t40 Pushed b",
        ]
    );
    assert_eq!(notes(&recording), [""; 0]);
}
