//! Symbolic links in a directory that others can write.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::PathBuf;
use std::process::Command;

use roctap_recording::read::process_files;
use roctap_tests::{Place, list, program, release, run};

use crate::{as_rank, assert_refused, put, roctap, tree};

const PLANTED: &str = "symbolic link in a shared directory; if you mean";
const NOT_FOLLOWED: &str = "is a symbolic link, which is not followed";

/// A recording `run`, a directory `shared`, and a directory `home` that must stay as it is.
struct Site {
    place: Place,
    home: Vec<(PathBuf, Option<Vec<u8>>)>,
    /// What makes the user's files look like a stranger's, if there is no other way.
    disguise: PathBuf,
}

impl Site {
    fn new() -> Self {
        let place = Place::new();
        for name in ["home/notes", "home/choice", "home/launch-plan/notes", "home/rank=-1/notes"] {
            put(&place, name, "mine");
        }
        fs::create_dir(place.path("shared")).unwrap();
        fs::set_permissions(place.path("shared"), Permissions::from_mode(0o777)).unwrap();
        run(&mut roctap(&place, "record -o run --profile sampling true")).success();
        Self { home: Self::home(&place), place, disguise: PathBuf::new() }
    }

    fn home(place: &Place) -> Vec<(PathBuf, Option<Vec<u8>>)> {
        tree(&place.path("home")).into_iter().map(|it| (it.clone(), fs::read(it).ok())).collect()
    }

    fn link(&self, name: &str, target: &str) {
        fs::create_dir_all(self.place.path(name).parent().unwrap()).unwrap();
        symlink(self.place.path(target), self.place.path(name)).unwrap();
    }

    /// Only root can give a link away.
    fn plant(&mut self, name: &str, target: &str) {
        self.link(name, target);
        if lchown(self.place.path(name), Some(4242), None).is_err() {
            self.disguise = program("guards/other_user.c").shared().compile().unwrap();
        }
    }

    fn roctap(&self, words: &str) -> Command {
        let mut command = roctap(&self.place, words);
        command.env("LD_PRELOAD", &self.disguise);
        command
    }

    /// A shell that opens the virtual GPU, with one of our libraries.
    fn shell(&self, library: &str) -> Command {
        let mut command = self.place.command("sh", &["-c", "true 3</dev/kfd; echo ran"]);
        command.env("LD_PRELOAD", list(&[&self.disguise, &release().join(library)]));
        command
    }

    #[track_caller]
    fn assert_home_is_untouched(&self) {
        assert_eq!(Self::home(&self.place), self.home);
    }
}

#[test]
fn a_strangers_link_is_refused_by_every_command_that_writes() {
    let mut site = Site::new();
    site.plant("shared/directory", "home");
    site.plant("shared/file", "home/notes");
    site.plant("shared/dangling", "home/new");
    site.link("mine", "shared/directory");
    for output in ["shared/directory", "shared/directory/new", "shared/dangling", "mine/"] {
        for words in [
            "record --force -o OUT true",
            "env -o OUT",
            "merge run -o OUT",
            "ctl OUT stop",
            "export run --format csv -o OUT",
            "export run --format parquet -o OUT",
        ] {
            assert_refused(site.roctap(&words.replace("OUT", output)), PLANTED);
        }
    }
    for format in ["perfetto", "folded", "pprof", "firefox", "call-chain"] {
        for output in ["shared/file", "shared/directory/notes", "shared/dangling"] {
            assert_refused(
                site.roctap(&format!("export run --format {format} -o {output}")),
                PLANTED,
            );
        }
    }
    assert_refused(site.roctap("new-plugin shared/directory/plug"), PLANTED);
    assert!(run(&mut site.roctap("doctor -o shared/directory")).stdout.contains(PLANTED));
    site.assert_home_is_untouched();
}

#[test]
fn the_libraries_refuse_it_too_and_the_program_runs() {
    let mut site = Site::new();
    site.plant("shared/directory", "home");
    site.plant("shared/file", "home/notes");
    let (output, root) = (site.place.path("shared/directory"), site.place.path("gpu"));
    for (library, variables) in [
        ("libroctap_preload.so", [("ROCTAP_OUTPUT", &*output), ("ROCTAP_CONFIG", "full".as_ref())]),
        ("libroctap_virtual_gpu.so", [("VKFD_ROOT", &output), ("VKFD_LOG", "log".as_ref())]),
        ("libroctap_virtual_gpu.so", [("VKFD_ROOT", &root), ("VKFD_LOG", "shared/file".as_ref())]),
    ] {
        let finished = run(site.shell(library).envs(variables)).success();
        assert!(finished.stdout == "ran\n" && finished.stderr.contains(PLANTED), "{finished:?}");
    }
    site.assert_home_is_untouched();
}

#[test]
fn the_users_own_link_is_followed() {
    let site = Site::new();
    site.link("shared/mine", "home");
    site.link("shared/trace", "home/notes");
    for words in [
        "record -o shared/mine true",
        "record -o shared/mine --force true",
        "merge run -o shared/mine",
        "ctl shared/mine status",
        "export run --format csv -o shared/mine",
        "export run --format call-chain -o shared/trace",
    ] {
        run(&mut site.roctap(words)).success();
    }
    assert_eq!(process_files(&site.place.path("home")).unwrap().len(), 2);
    assert!(site.place.path("home/kernel_trace.csv").is_file());
    assert!(fs::read(site.place.path("home/notes")).unwrap().starts_with(b"{\"omnitrace\""));
}

#[test]
fn no_link_is_followed_at_a_name_that_roctap_chose() {
    let site = Site::new();
    site.link("shared/a/.roctap-job", "home");
    assert_refused(site.roctap("record -o shared/a --set ranks=0 true"), NOT_FOLLOWED);
    assert_refused(as_rank(site.roctap("record -o shared/a --force true")), NOT_FOLLOWED);
    site.link("shared/b/virtual-gpu", "home");
    assert_refused(site.roctap("record -o shared/b --virtual-gpu true"), NOT_FOLLOWED);
    site.link("shared/c/processes", "home");
    assert_refused(site.roctap("export run --format parquet -o shared/c"), NOT_FOLLOWED);
    site.link("shared/d/processes/rank=-1", "home");
    assert_refused(site.roctap("export run --format parquet -o shared/d"), NOT_FOLLOWED);

    site.link("shared/e/usage", "home");
    let mut shell = site.shell("libroctap_virtual_gpu.so");
    let said = run(shell.env("VKFD_ROOT", site.place.path("shared/e"))).success().stderr;
    assert!(said.contains(NOT_FOLLOWED), "{said}");

    site.link("shared/f/kernel_trace.csv", "home/notes");
    run(&mut site.roctap("export run --format csv -o shared/f")).success();
    assert!(!site.place.path("shared/f/kernel_trace.csv").is_symlink());
    site.assert_home_is_untouched();
}

#[test]
fn ranks_pass_over_a_link_that_has_their_directorys_name() {
    let site = Site::new();
    let record = || run(as_rank(site.roctap("record true")).current_dir(site.place.path("shared")));
    record().success();
    let usual = tree(&site.place.path("shared")).remove(0);
    fs::remove_dir_all(&usual).unwrap();
    symlink("../home", usual).unwrap();
    record().success();
    site.assert_home_is_untouched();
}

#[test]
fn merge_takes_no_link_for_a_copy_and_copies_no_strangers_link() {
    let mut site = Site::new();
    let source = process_files(&site.place.path("run")).unwrap().remove(0);
    let name = source.file_name().unwrap().to_str().unwrap();
    put(&site.place, "run/perf-1.map", "1 1 f\n");
    site.link(&format!("shared/all/{name}"), &format!("run/{name}"));
    site.link("shared/all/perf-1.map", "home/notes");
    run(&mut site.roctap("merge run -o shared/all")).success();
    let copies = tree(&site.place.path("shared/all")).into_iter().filter(|it| !it.is_symlink());
    let copies = Vec::from_iter(copies.map(|it| fs::read(it).unwrap()));
    assert!(copies.len() == 2 && copies.contains(&fs::read(&source).unwrap()));

    site.plant("shared/linked.roctap", &format!("run/{name}"));
    site.plant("shared/perf-2.map", "home/notes");
    assert_refused(site.roctap("merge shared -o other"), "2 files were not merged");
    assert_eq!(tree(&site.place.path("other")), [""; 0].map(PathBuf::from));
    site.assert_home_is_untouched();
}

#[test]
fn an_export_goes_where_ones_own_link_leads_and_is_added_to_a_descriptors_file() {
    let site = Site::new();
    site.link("dangling", "new");
    run(&mut site.roctap("export run --format call-chain -o dangling")).success();
    let chain = fs::read_to_string(site.place.path("new")).unwrap();

    let script = "for to in /dev/fd/3 /proc/self/fd/3; do \
                  \"$0\" export run --format call-chain -o $to 3>>home/notes || exit; done";
    run(site.place.command("sh", &["-c", script]).arg(release().join("roctap"))).success();
    assert_eq!(
        fs::read_to_string(site.place.path("home/notes")).unwrap(),
        format!("mine{chain}{chain}")
    );
}
