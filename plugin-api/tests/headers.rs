//! Builds C and C++ programs against `include/`. Needs `cc`, `c++` and `nm`.

use std::path::{Path, PathBuf};
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const LANGUAGES: [[&str; 3]; 2] = [["cc", "-xc", "-std=c11"], ["c++", "-xc++", "-std=c++17"]];

fn compiler([program, language, standard]: [&str; 3]) -> Command {
    let mut command = Command::new(program);
    command.current_dir(ROOT).args([language, standard]);
    command.args(["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Iinclude"]);
    // The same test on every machine, whether or not it has ROCm.
    command.arg("-DROCTAP_NO_ROCM_HEADERS");
    command
}

fn scratch(name: &str, [program, ..]: [&str; 3]) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("headers-{name}-{program}"))
}

fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn layouts_match_the_data() {
    for language in LANGUAGES {
        let program = scratch("layout", language);
        stdout_of(compiler(language).args(["tests/layout.c", "-o"]).arg(&program));
        stdout_of(&mut Command::new(program));
    }
}

#[test]
fn each_header_stands_alone() {
    let headers = files_under(&Path::new(ROOT).join("include"));
    assert!(headers.iter().any(|path| path.ends_with("rocprofiler-sdk/registration.h")));
    for language in LANGUAGES {
        let source = scratch("alone", language);
        let is_cpp = |header: &Path| header.extension().is_some_and(|extension| extension == "hpp");
        for header in headers.iter().filter(|header| language[0] == "c++" || !is_cpp(header)) {
            let line = format!("#include \"{}\"\n", header.display());
            std::fs::write(&source, line.repeat(2) + "extern int not_empty;\n").unwrap();
            stdout_of(compiler(language).arg("-fsyntax-only").arg(&source));
        }
    }
}

#[test]
fn a_tool_exports_its_entry_point_and_calls_unmangled_names() {
    for language in LANGUAGES {
        let library = scratch("tool", language);
        let flags = ["-shared", "-fPIC", "-fvisibility=hidden", "tests/tool.c", "-o"];
        stdout_of(compiler(language).args(flags).arg(&library));
        let listing = stdout_of(Command::new("nm").env("LC_ALL", "C").arg("-DP").arg(&library));
        let symbols: Vec<_> = (listing.lines().filter(|line| line.contains("roc")))
            .map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" "))
            .collect();
        let expected = [
            "rocprofiler_configure T",
            "roctxMarkA U",
            "roctxRangePushA U",
            "roctxRangeStartA U",
            "roctxRangeStop U",
        ];
        assert_eq!(symbols, expected);
    }
}
