//! What we keep of the behaviour of AMD's rocprofiler-sdk 1.0, and its faults, which we lack.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use crate::framework::{FIRST, SECOND, lines};
use crate::named_tools::{bad_entries, open, plain_story, story, tool, user};
use roctap_tests::{Place, counts, release, run};

use crate::framework;

mod kept {
    use super::*;

    /// What `configure` was passed in each of two listed tools, with the handle apart.
    fn identities(steps: &[&str]) -> Vec<(String, u32)> {
        let tools = ["a", "b"].map(|name| tool(name, &["-DPRINT_ID"]));
        let story = story(&mut user(&Place::new(), steps, &[&tools[0], &tools[1]]));
        let lines = story.split("; ").filter_map(|line| line.split_once(" handle "));
        lines.map(|(rest, handle)| (rest.into(), handle.parse().unwrap())).collect()
    }

    #[test]
    fn configure_gets_the_version_its_priority_and_an_id() {
        let lines: Vec<_> = identities(&["table"]).into_iter().map(|line| line.0).collect();
        assert_eq!(
            lines,
            ["a: 10000 1.0.0 priority 0 size 24", "b: 10000 1.0.0 priority 1 size 24"]
        );
    }

    #[test]
    fn a_null_result_from_configure_declines() {
        let [no, yes] = [tool("no", &["-DDECLINE"]), tool("yes", &[])];
        assert_eq!(
            story(&mut user(&Place::new(), &["table", "call"], &[&no, &yes])),
            format!(
                "no configure 0; {}",
                plain_story(&["yes"]).replace("configure 0", "configure 1")
            )
        );
    }

    #[test]
    fn what_initialize_returns_is_ignored() {
        assert_eq!(lines("negative"), [FIRST, SECOND, "finalized"]);
    }

    #[test]
    fn enter_exit_and_finalize_run_in_priority_order() {
        let [a, b, c] = ["a", "b", "c"].map(|name| tool(name, &[]));
        assert_eq!(
            story(&mut user(&Place::new(), &["table", "call"], &[&c, &a, &b])),
            plain_story(&["c", "a", "b"])
        );
    }

    #[test]
    fn a_library_listed_twice_loads_once_and_a_copy_again() {
        let (place, library) = (Place::new(), tool("a", &[]));
        fs::copy(&library, place.path("libcopy.so")).unwrap();
        let mut command =
            user(&place, &["table", "call"], &[&library, &library, Path::new("libcopy.so")]);
        command.env("LD_PRELOAD", &library).env("LD_LIBRARY_PATH", place.root());
        assert_eq!(story(&mut command), plain_story(&["a", "a"]));
    }

    #[test]
    fn a_forced_tool_gets_priority_zero_and_handles_start_anywhere() {
        let runs: Vec<_> = (0..5).map(|_| identities(&["force"])).collect();
        for run in &runs {
            assert!(run[0].0.contains("priority 1") && run[1].0.contains("priority 2"), "{run:?}");
            assert_ne!(run[0].1, run[1].1);
        }
        assert!(BTreeSet::from_iter(runs.iter().map(|run| run[0].1)).len() > 1, "{runs:?}");
        assert!(story(&mut user(&Place::new(), &["force"], &[])).starts_with("own configure 0;"));
    }

    #[test]
    fn the_two_statuses_go_from_zero_through_minus_one_to_one() {
        assert_eq!(
            story(&mut user(&Place::new(), &["status_at_exit", "status", "force", "status"], &[])),
            "own status 0 0; own configure 0; own initialize -1 0; forced 0; own status 1 0; \
             own finalize 1 -1; own status 1 1"
        );
    }
}

/// Each test is named for the fault that it shows to be absent.
mod lacked {
    use super::*;

    #[test]
    fn a_list_drops_its_second_entry_or_all_after_an_empty_one() {
        let (place, [a, b]) = (Place::new(), ["a", "b"].map(|name| tool(name, &[])));
        let steps = ["table", "call"];
        assert_eq!(story(&mut user(&place, &steps, &[&a, &b])), plain_story(&["a", "b"]));
        assert_eq!(story(&mut user(&place, &steps, &["".as_ref(), &a])), plain_story(&["a"]));
    }

    #[test]
    fn a_missing_or_non_elf_entry_aborts_the_program() {
        let (place, good) = (Place::new(), tool("good", &[]));
        let cases = bad_entries(&place);
        let entries = format!(":{}::{}:", cases.map(|case| case.0).join(":"), good.display());
        // With the preload, the list is read in both phases.
        for preload in [PathBuf::new(), release().join("libroctap_preload.so")] {
            let mut command = user(&place, &["table", "call"], &[]);
            let finished =
                run(command.env("ROCP_TOOL_LIBRARIES", &entries).env("LD_PRELOAD", preload))
                    .success();
            assert_eq!(finished.stdout.trim_end().replace('\n', "; "), plain_story(&["good"]));
            assert_eq!(finished.stderr.lines().count(), cases.len(), "{}", finished.stderr);
            for (line, (entry, cause)) in finished.stderr.lines().zip(cases) {
                let start = format!("roctap: skipping {entry} in ROCP_TOOL_LIBRARIES: ");
                assert!(line.starts_with(&start) && line.contains(cause), "{line}");
            }
        }
    }

    #[test]
    fn finalizing_inside_initialize_hangs() {
        let [soon, stays] = [tool("soon", &["-DQUIT_IN_INITIALIZE"]), tool("stays", &[])];
        assert_eq!(
            story(&mut user(&Place::new(), &["table", "call"], &[&soon, &stays])),
            "soon configure 0; stays configure 1; soon initialize -1 0; soon finalize -1 0; \
             stays initialize -1 0; stays enter; runtime; stays exit; stays finalize 1 -1"
        );
    }

    #[test]
    fn a_forked_child_has_its_parents_thread_id_and_records() {
        let place = Place::new();
        assert_eq!(
            run(&mut framework::command(&place, "calls", "worker")).success().stdout,
            "hipMalloc on this process's thread\nfinalized\n\
             hipGetErrorName on this process's thread\nfinalized\n"
        );
        framework::assert_recorded(&place);
    }

    #[test]
    fn an_unflushed_buffer_is_never_delivered() {
        assert_eq!(lines("calls"), ["hipMalloc on this process's thread", "finalized"]);
    }

    /// No finalizer can run then, so this holds for the recording, and not for a tool's buffers.
    #[test]
    fn immediate_exit_and_sigterm_lose_the_trace() {
        for (ending, signal) in [("_exit", None), ("SIGTERM", Some(libc::SIGTERM))] {
            let place = Place::new();
            let status = run(&mut framework::command(&place, "kernels", ending)).status;
            assert_eq!((status.signal(), status.success()), (signal, signal.is_none()));
            framework::assert_recorded(&place);
            let report = place.report();
            assert!(counts(&report, "api").contains(&("hipDeviceSynchronize", 2)));
            assert_eq!(report["processes"][0]["complete"], signal.is_none());
        }
    }

    #[test]
    fn a_late_tool_is_locked_out_unasked() {
        let (place, opened) = (Place::new(), tool("opened", &[]));
        let mut command =
            user(&place, &["table", "call", "force", &open(&opened), "search", "call"], &[]);
        assert_eq!(
            story(&mut command),
            "runtime; own configure 0; own initialize 1 0; forced 0; \
             opened configure 1; opened initialize 1 0; searched 0; \
             own enter; opened enter; runtime; own exit; opened exit; \
             own finalize 1 -1; opened finalize 1 -1"
        );
        assert_eq!(
            story(command.env("ROCTAP_HOST_LATE_TOOLS", "off")),
            "runtime; forced 16; searched 16; runtime"
        );
    }
}
