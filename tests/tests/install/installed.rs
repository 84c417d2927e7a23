//! What every installation must be able to do.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use roctap_tests::{Place, counts, program, run};
use serde_json::Value;
use xtask::dist::glibc;
use xtask::{Build, setup};

const LIBRARIES: &str = "librocprofiler-sdk.so librocprofiler-sdk.so.1 libroctap_api_trace.so \
    libroctap_critical_trace.so libroctap_preload.so libroctap_regions.so libroctap_sampler.so \
    libroctap_tracer.so libroctap_virtual_gpu.so pkgconfig rocprofiler-sdk";

/// An installation, and a user whose home is `home` in the place.
pub struct Installed<'a> {
    pub place: &'a Place,
    /// What starts `roctap`.
    pub words: Vec<OsString>,
}

/// Starts building a file of `tests/programs` that runs on any glibc that roctap does.
pub fn portable(file: &str) -> Build {
    program(file).flags(glibc::compiler_flags().unwrap())
}

pub fn names_in(directory: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
    let mut names = Vec::from_iter(directory.read_dir().unwrap().flat_map(name));
    names.sort();
    names
}

impl<'a> Installed<'a> {
    pub fn at(place: &'a Place, prefix: &str) -> Self {
        Self { place, words: vec![place.path(prefix).join("bin/roctap").into()] }
    }

    /// The arguments are split at spaces.
    pub fn roctap(&self, arguments: &str) -> Command {
        let mut command = self.place.command(&self.words[0], &[]);
        command.args(&self.words[1..]).args(arguments.split(' '));
        command.env("HOME", self.place.path("home")).env_remove("XDG_CACHE_HOME");
        command.env("TMPDIR", self.place.root()).env("ROCM_PATH", xtask::rocm_prefix().unwrap());
        command
    }

    #[track_caller]
    pub fn stdout(&self, arguments: &str) -> String {
        run(&mut self.roctap(arguments)).success().stdout
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.stdout(&format!("{arguments} --json"))).unwrap()
    }

    #[track_caller]
    pub fn libdir(&self) -> PathBuf {
        let libdir = PathBuf::from(self.stdout("libdir").trim_end());
        let mut names = names_in(&libdir);
        names.retain(|name| ![".lock", "cmake"].contains(&&**name));
        assert_eq!(names.join(" "), LIBRARIES);
        libdir
    }

    /// Records `./steps` with these options, and returns the report.
    #[track_caller]
    fn record(&self, options: &str) -> Value {
        self.stdout(&format!("record --force -o run --virtual-gpu{options} -- ./steps"));
        let report = self.json("report run");
        assert_eq!(counts(&report, "kernels"), [("timed_backward", 6), ("timed_forward", 3)]);
        assert!(counts(&report, "api").contains(&("hipLaunchKernel", 9)));
        let process = &report["processes"][0];
        assert!(process["complete"] == true && process["lost_events"] == 0, "{process}");
        report
    }

    /// Records a HIP program with the API tracer and then with all four plugins, and reads that.
    pub fn assert_profiles(&self) {
        let steps = portable("functions/steps.hip");
        let steps = steps.flags(["-Xarch_host", "-finstrument-functions"]).compile().unwrap();
        fs::copy(steps, self.place.path("steps")).unwrap();
        self.record("");
        assert!(self.stdout("report run").contains("timed_backward"));
        self.stdout("export run --format perfetto -o run.pftrace");
        let trace = fs::read(self.place.path("run.pftrace")).unwrap();
        assert!(String::from_utf8_lossy(&trace).contains("timed_backward"));

        let report = self.record(" --profile full --set sampler.frequency_hz=1000");
        assert!(counts(&report, "functions").contains(&("launch", 9)));
        self.stdout("export run --format folded -o run.folded");
        let stacks = fs::read_to_string(self.place.path("run.folded")).unwrap();
        assert!(stacks.contains(";main;train;hip"), "{stacks}");
        // Which kernels are on the path depends on how busy the machine is.
        let path = self.json("critical-path run");
        let steps = path["path"].as_array().unwrap();
        assert!(steps.iter().any(|step| step["kind"] == "cpu"), "{path}");
        assert!(self.stdout("critical-path run --what-if timed_=0.5").contains("timed_"));
        self.stdout("doctor --virtual-gpu --profile full -- ./steps");
    }

    /// Builds a new project with pkg-config and an example with CMake, and loads both plugins.
    pub fn assert_builds_plugins(&self, cmake_prefix: &Path) {
        let (place, libdir) = (self.place, self.libdir());
        self.stdout("new-plugin sizes --lang c");
        let script = r#"flags=$("$0" --cflags --libs rocprofiler-sdk) &&
            eval "cc -shared -fPIC -Wl,-z,defs sizes/plugin.c $flags -pthread -ldl -o libsizes.so""#;
        let (pkg_config, mut search) = (setup::pkg_config().unwrap(), libdir.join("pkgconfig"));
        // Unlike pkgconf, the old program does not escape a space in its own variables.
        if run(&mut place.command(&pkg_config, &["--version"])).stdout.starts_with("0.") {
            symlink(&libdir, place.path("lib")).unwrap();
            search = place.path("lib/pkgconfig");
        }
        let mut cc = place.command("sh", &["-c", script]);
        run(cc.arg(pkg_config).env("PKG_CONFIG_PATH", search)).success();

        let cmake = |args: &[&str]| place.command(setup::cmake().unwrap(), args);
        let make = format!("-DCMAKE_MAKE_PROGRAM={}", setup::make().unwrap().display());
        let mut configure = cmake(&[&make, "-B", "build", "-S"]);
        configure.arg(xtask::root().join("examples/slow-kernels"));
        run(configure.env("CMAKE_PREFIX_PATH", cmake_prefix)).success();
        run(&mut cmake(&["--build", "build"])).success();

        let record = "record --force -o run --virtual-gpu --tool ./libsizes.so --tool \
                      build/libslow_kernels.so --set slow_kernels.threshold=1500us -- ./steps";
        let stderr = run(&mut self.roctap(record)).success().stderr;
        let said = ["sizes: 4194304 bytes\n", " took 2.000 ms\n"];
        assert_eq!(said.map(|line| stderr.matches(line).count()), [1, 6], "{stderr}");
    }
}
