//! The pkg-config and CMake files, and the crate as it would be published.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use roctap_tests::{Place, release, run};
use xtask::setup;
use xtask::workspace::cargo;

const PROGRAM: &str = "#include <rocprofiler-sdk/rocprofiler.h>\n\
    int main(void) { uint32_t major, minor, patch;\n\
    return rocprofiler_get_version(&major, &minor, &patch) || major != 1; }\n";

/// Configures `source` in `build`, with warnings as errors.
pub fn cmake(place: &Place, source: &Path, prefix: &Path) -> Command {
    let flags = ["-B", "build", "-Werror=dev", "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror"];
    let mut command = place.command(setup::cmake().unwrap(), &flags);
    command.arg("-S").arg(source).env("CMAKE_PREFIX_PATH", prefix);
    command.arg(format!("-DCMAKE_MAKE_PROGRAM={}", setup::make().unwrap().display()));
    command
}

/// Copies the host and the package files to `lib` under a new prefix, and returns that `lib`.
fn moved(place: &Place, prefix: &str) -> PathBuf {
    let libdir = run(&mut place.roctap(&["libdir"])).success().stdout;
    assert_eq!(Path::new(libdir.trim_end()), release());
    let lib = place.path(prefix).join("lib");
    fs::create_dir_all(&lib).unwrap();
    let parts =
        ["librocprofiler-sdk.so", "librocprofiler-sdk.so.1", "pkgconfig", "rocprofiler-sdk"];
    run(place.command("cp", &["-RL"]).args(parts.map(|part| release().join(part))).arg(&lib))
        .success();
    fs::write(place.path("main.c"), PROGRAM).unwrap();
    lib
}

/// Runs the program, and returns where it finds the host.
fn host_of(place: &Place, program: &str) -> PathBuf {
    run(&mut place.command(place.path(program), &[])).success();
    let libraries = run(&mut place.command("ldd", &[program])).success().stdout;
    let path = libraries.split_once("librocprofiler-sdk.so.1 => ").unwrap().1;
    Path::new(path.split_once(" (0x").unwrap().0).parent().unwrap().canonicalize().unwrap()
}

#[test]
fn pkg_config_builds_a_program_in_place_and_after_a_move() {
    let place = Place::new();
    for lib in [release(), moved(&place, "moved")] {
        let script = "\"$0\" --exact-version=1.0.0 rocprofiler-sdk && \
                      cc main.c $(\"$0\" --cflags --libs rocprofiler-sdk) -o main";
        let mut build = place.command("sh", &["-c", script]);
        build.arg(setup::pkg_config().unwrap()).env("PKG_CONFIG_PATH", lib.join("pkgconfig"));
        run(&mut build).success();
        assert_eq!(host_of(&place, "./main"), lib);
    }
}

#[test]
fn cmake_finds_a_moved_package_of_the_right_version() {
    let place = Place::new();
    let lib = moved(&place, "moved here");
    let project = r#"
        cmake_minimum_required(VERSION 3.19)
        project(user C)
        foreach(version 0.6 1 1.0.0 1.1 2 0.6...1.0 0.6...<1.0 0.6...<2 1.1...2)
          find_package(rocprofiler-sdk ${version} QUIET)
          if(rocprofiler-sdk_FOUND)
            list(APPEND accepted ${version})
          endif()
        endforeach()
        message(STATUS "accepted ${accepted}")
        find_package(rocprofiler-sdk REQUIRED)
        add_executable(main main.c)
        target_link_libraries(main rocprofiler-sdk::rocprofiler-sdk)
    "#;
    fs::write(place.path("CMakeLists.txt"), project).unwrap();
    let configure = || run(&mut cmake(&place, &place.root(), &place.path("moved here")));
    let stdout = configure().success().stdout;
    assert!(stdout.contains("-- accepted 1;1.0.0;0.6...1.0;0.6...<2\n"), "{stdout}");
    run(&mut place.command(setup::cmake().unwrap(), &["--build", "build"])).success();
    assert_eq!(host_of(&place, "build/main"), lib);

    fs::remove_file(lib.join("librocprofiler-sdk.so.1")).unwrap();
    let stderr = configure().stderr.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(stderr.contains("lacks librocprofiler-sdk.so.1: run `cargo build"), "{stderr}");
}

#[test]
fn the_crate_can_be_packaged_and_its_docs_give_no_warning() {
    // A directory of its own, so that other tests' builds need not wait.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("published");
    let cargo_on_crate = |args: &[&str]| {
        let mut command = cargo();
        command.args(args).args(["--offline", "-p", "roctap-plugin-api", "--target-dir"]);
        run(command.arg(&target).env("RUSTDOCFLAGS", "-D warnings")).success()
    };
    cargo_on_crate(&["doc"]);
    cargo_on_crate(&["package", "--allow-dirty"]);
    let files = cargo_on_crate(&["package", "--allow-dirty", "--list"]).stdout;
    for file in ["LICENSE-APACHE", "LICENSE-MIT", "README.md", "include/roctap/extension.h"] {
        assert!(files.lines().any(|line| line == file), "{file} is not in\n{files}");
    }
}
