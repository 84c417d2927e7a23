//! The text, and every refusal.

use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};

use roctap_recording::Process;

use crate::running::Run;
use crate::scenario::{HOSTILE, Script, add_loader, hostile, long, training};
use crate::synthetic::process;
use crate::{ask, text};

/// The lines of the paragraph that starts with `title`.
#[track_caller]
fn part<'a>(text: &'a str, title: &str) -> Vec<&'a str> {
    let found = text.split("\n\n").find(|it| it.starts_with(title));
    found.unwrap_or_else(|| panic!("no `{title}` in:\n{text}")).lines().collect()
}

#[test]
fn the_whole_text_is_as_worked_out_by_hand() {
    let run = training(true);
    add_loader(&run, 101, true);
    let options = ["--range", "step", "--what-if", "consume=0.25", "--events"];
    assert_eq!(text(&run, &options), include_str!("../expected/critical_path.txt"));
}

#[test]
fn a_prediction_says_which_way_it_goes() {
    let run = training(true);
    let predicted = |what_if| text(&run, &["--range", "step#0", "--what-if", what_if]);
    let (unchanged, slower) = (predicted("side=0.5"), predicted("side=2"));
    assert_eq!(part(&unchanged, "Predicted")[0], "Predicted: 33.55 ms, which is no change");
    assert!(!unchanged.contains("How the path would change"), "{unchanged}");
    assert_eq!(part(&slower, "Predicted")[0], "Predicted: 35.40 ms, which is 1.85 ms (5.5%) more");
    assert_eq!(part(&slower, "  Process")[1], "  Window   the range `step 0` (#0)");
}

#[test]
fn a_long_path_is_condensed_unless_all_is_asked_for() {
    let run = long(100);
    let expected = [
        "The path, condensed from 102 steps (a row of several names the largest; --all lists them)",
        "          At     Length          Where    Kind  Name",
        "    0.000 ms   20.10 ms  GPU 0 queue 1  kernel  [21 steps] 49.8% odd",
        "   20.100 ms   20.00 ms  GPU 0 queue 1  kernel  [20 steps] 50.0% odd",
        "   40.100 ms   10.00 ms  GPU 0 queue 1  kernel  [10 steps] 50.0% odd",
        "   50.100 ms   99.00 ms  GPU 0 queue 1  kernel  large",
        "  149.100 ms   20.00 ms  GPU 0 queue 1  kernel  [20 steps] 50.0% odd",
        "  169.100 ms   20.00 ms  GPU 0 queue 1  kernel  [20 steps] 50.0% odd",
        "  189.100 ms    9.05 ms  GPU 0 queue 1  kernel  [10 steps] 55.2% odd",
    ];
    let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let short = text(&run, &["--events"]);
    let rows: Vec<_> = part(&short, "The path").into_iter().map(squeeze).collect();
    assert_eq!(rows, expected.map(squeeze));
    let events = part(&short, "The 30 longest of 200 events (--all or --json lists them)");
    assert_eq!((events.len(), events.iter().filter(|it| it.ends_with("large")).count()), (32, 1));

    let all = text(&run, &["--events", "--all"]);
    assert_eq!([part(&all, "The path\n").len(), part(&all, "Events\n").len()], [104, 202]);
}

#[test]
fn all_lists_the_instances() {
    let all = text(&training(true), &["--range", "step", "--what-if", "produce=0.5", "--all"]);
    let expected = [
        "Each of them",
        "  Number    Length  Predicted  Name",
        "      #0  33.55 ms   28.55 ms  step 0",
        "      #1  43.55 ms   38.55 ms  step 1",
        "      #2  37.55 ms   32.55 ms  step 2",
    ];
    assert_eq!(part(&all, "Each of them"), expected);
}

#[test]
fn names_cannot_reach_the_terminal_or_fill_it() {
    let run = hostile();
    let what_if = format!("{HOSTILE}=0.5");
    let options = ["--range", HOSTILE, "--what-if", &what_if, "--events"];
    let (short, all) = (text(&run, &options), text(&run, &[&options[..], &["--all"]].concat()));
    for text in [&short, &all] {
        assert!(!text.contains(|c: char| c != '\n' && c.is_control() || c == '\u{202e}'), "{text}");
        let escaped = r#"it's "é"\n\u{1b}[2J\u{202e}$(x)"#;
        assert_eq!(part(text, "  Process")[0], format!("  Process  100 ({escaped})"));
        let quoted = r#"it'\''s "é"\n'"$(printf '\033')"'[2J'"$(printf '\342\200\256')"'$(x)"#;
        assert!(
            text.ends_with(&format!("Next: --range '{quoted}#0' shows the fastest instance\n"))
        );
    }
    assert!(short.contains(&"é".repeat(1000)) && all.contains(&"é".repeat(1000)));
    let narrow = run.command(&["critical-path", "run"]).env("COLUMNS", "80").output().unwrap();
    let narrow = String::from_utf8(narrow.stdout).unwrap();
    let rows = part(&narrow, "On the path");
    assert!(rows.iter().any(|row| row.contains("é…é")), "{narrow}");
    assert!(rows.iter().all(|row| row.chars().count() <= 80), "{narrow}");
}

#[test]
fn a_partial_or_simulated_answer_says_so_at_the_top() {
    let run = Run::new();
    let process = Process { simulated: true, rank: Some(3), ..process(100) };
    let mut script = Script::new(process, "main", true);
    script.launch("decode", 1, 1100, 4900);
    script.kill(&run);
    let text = text(&run, &[]);
    assert!(text.starts_with("*** simulated: this ran on the virtual GPU"), "{text}");
    let expected = [
        "  Process  100 (app, rank 3)",
        "  Window   the whole run",
        "  Path     5.00 ms, 98.0% kernels, 2.0% CPU",
        "  Partial  some of the run is missing; see the notes below",
    ];
    assert_eq!(part(&text, "  Process"), expected);
    assert!(part(&text, "Note")[0].starts_with("Note: the process was killed"), "{text}");
}

#[test]
fn other_processes_are_listed_and_can_be_chosen() {
    let run = training(true);
    (101..=112).for_each(|pid| add_loader(&run, pid, true));
    let expected = [
        "Next: --pid shows 12 other processes: 101, 102, 103, 104, 105, 106, 107, 108, 109, 110 \
         and more",
        "Next: --what-if NAME=0.5 predicts what halving NAME would buy",
    ];
    assert_eq!(part(&text(&run, &[]), "Next"), expected);
    assert_eq!(part(&text(&run, &["--pid", "112"]), "  Process")[0], "  Process  112 (app)");
}

#[test]
fn a_path_led_by_unnamed_work_suggests_samples() {
    let (run, mut script) = (Run::new(), Script::new(process(100), "main", true));
    script.launch("decode", 1, 1100, 100);
    script.now += 5000;
    script.finish(&run);
    let expected = "Next: record with `--profile full`, whose samples name what a thread runs";
    assert_eq!(part(&text(&run, &[]), "Next")[0], expected);
}

#[test]
fn an_importers_note_is_said_once() {
    let run = Run::new();
    fs::write(run.path("cut.json"), crate::json::CUT_OFF_TRACE).unwrap();
    let (text, said) = ask(&run, "cut.json", &[]);
    assert_eq!((text.matches("Note: cut.json").count(), &*said), (1, ""), "{text}");
}

#[test]
fn each_refusal_names_its_cure() {
    let run = training(true);
    fs::create_dir(run.path("empty")).unwrap();
    let refusals: [(&[&str], _, _); 11] = [
        (&["absent"], 1, "cannot read absent: No such file or directory"),
        (&["empty"], 1, "so there is no path; `--profile full` records any program"),
        (&["run", "--range", "stop"], 1, "starts with `stop`; the nearest are `step 0`"),
        (&["run", "--range", "step#3"], 1, "#N counts from 0, and the last is `step#2`"),
        (&["run", "--pid", "7"], 1, "no process 7 has any event; choose from 100"),
        (&["run", "--what-if", "consumer=0"], 1, "in its name; the nearest is `consume`"),
        (&["run", "--what-if", "consume"], 2, "there is no factor; write NAME=FACTOR"),
        (&["run", "--what-if", "=0.5"], 2, "there is no name; write NAME=FACTOR"),
        (&["run", "--what-if", "side=-1"], 2, "`-1` is not a number from 0 to 1000000"),
        (&["run", "--what-if", "side=NaN"], 2, "`NaN` is not a number from 0 to 1000000"),
        (&["run", "--range", "\x1b[2J"], 1, r"starts with `\u{1b}[2J`"),
    ];
    for (args, status, reason) in refusals {
        let output = run.roctap(&[&["critical-path", "--json"], args].concat());
        assert!(String::from_utf8_lossy(&output.stderr).contains(reason), "{output:?}");
        assert_eq!((output.status.code(), &*output.stdout), (Some(status), &[][..]));
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is_one() {
    // Far more than a pipe and the command's buffer hold.
    let run = long(10_000);
    for format in ["--json", "--all"] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_roctap"));
        command.args(["critical-path", format]).arg(run.input()).stderr(Stdio::piped());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &[][..]), "{output:?}");

        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        let output = command.stdout(full).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(said.starts_with("roctap: cannot write the critical path: No space"), "{said}");
        assert_eq!(output.status.code(), Some(1));
    }
}
