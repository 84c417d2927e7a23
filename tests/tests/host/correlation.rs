//! External correlation ids and retirement, on a stand-in table and on the real runtime.

use roctap_tests::{Place, Scenarios, program, run};

const CORRELATION: Scenarios = Scenarios("correlation.c");

#[test]
fn each_context_has_its_own_stack() {
    CORRELATION.check(
        "stacked",
        &[
            "context 1 enter 1: 0",
            "context 2 enter 1: 8",
            "context 2 enter 2: 7",
            "context 2 enter 3: 0",
        ],
    );
}

#[test]
fn a_thread_has_the_main_threads_id_until_one_is_pushed_for_it() {
    CORRELATION.check(
        "per_thread",
        &[
            "context 1 enter 1: 5",
            "context 1 enter 2: 0",
            "context 1 enter 3: 6",
            "context 1 enter 4096: 5",
        ],
    );
}

#[test]
fn a_forked_child_keeps_its_ids_and_a_thread_that_ends_takes_its_own_along() {
    CORRELATION.check("inherited", &["context 1 enter 1: 4", "0 left"]);
}

#[test]
fn an_id_pushed_at_entry_tags_the_exit_and_the_record_even_the_first_time() {
    let calls = [
        "context 1 enter 1: 0",
        "context 1 exit 1: 101",
        "context 1 enter 2: 0",
        "context 1 exit 2: 102",
    ];
    CORRELATION.check("in_callback", &calls);
    let with_records = [&calls[..], &["record 1: 101", "record 2: 102"]].concat();
    CORRELATION.check_with("in_callback", &[("WITH_RECORDS", "1")], &with_records);
}

#[test]
fn a_tool_is_asked_once_a_call_and_the_pushed_id_serves_if_it_declines() {
    CORRELATION.check(
        "requested",
        &[
            "asked for 1 of HIP_RUNTIME_API",
            "context 1 enter 1: 0",
            "context 2 enter 1: 10",
            "context 2 exit 1: 10",
            "asked for 2 of HIP_RUNTIME_API",
            "context 1 enter 2: 0",
            "context 2 enter 2: 3",
            "context 2 exit 2: 3",
            "record 1: 10",
            "record 2: 3",
        ],
    );
}

#[test]
fn an_id_retires_after_its_record() {
    CORRELATION.check(
        "retired",
        &["record 2: 0", "retired 2", "record 1: 0", "retired 1", "record 3: 0", "retired 3"],
    );
}

#[test]
fn gpu_work_has_its_calls_external_id_and_comes_before_its_retirement() {
    let tool = program("correlating_tool.c").shared().compile().unwrap();
    // Eight threads on a small queue have their packets submitted by one another.
    let cases = [
        ("workload.hip", "20 kernels, 6 copies", &["push", "request"][..]),
        (
            "launches.hip",
            "12000 kernels, 0 copies",
            &["push", "request", "decline", "own", "record"],
        ),
    ];
    for (file, work, mode) in cases
        .iter()
        .flat_map(|&(file, work, modes)| modes.iter().map(move |mode| (file, work, *mode)))
    {
        let (place, built) = (Place::new(), program(file).compile().unwrap());
        let options = ["--virtual-gpu", "--tool", tool.to_str().unwrap()];
        let mut command = place.record(&options, &built, &["shared_queues"]);
        command.envs([("MODE", mode), ("GPU_MAX_HW_QUEUES", "1"), ("ROC_AQL_QUEUE_SIZE", "64")]);
        let stderr = run(&mut command).success().stderr;
        assert_eq!(stderr.lines().next(), Some(&*format!("{work}, 0 calls not retired")), "{mode}");
    }
}
