//! Which `perf-PID.map` is believed, and how it is read.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use roctap_analysis::Process;
use roctap_analysis::symbols::{Symbols, Trouble};

use crate::Site;

const SECOND_NS: u64 = 1_000_000_000;

/// A process that began a minute ago, 100 s after this host started, and ran for a second.
struct Run {
    site: Site,
    process: Process,
}

impl Run {
    /// Each test gives its own `number`. No real process has so high an id.
    fn new(number: u32) -> Self {
        let kernel =
            |name| fs::read_to_string(format!("/proc/sys/kernel/{name}")).unwrap().trim().into();
        let process = Process {
            host: kernel("hostname"),
            boot_id: kernel("random/boot_id"),
            pid: number << 22 | std::process::id(),
            start_ticks: 10_000,
            start_ns: 100 * SECOND_NS,
            start_unix_ns: ago(60).duration_since(UNIX_EPOCH).unwrap().as_nanos() as u64,
            ..Process::default()
        };
        Self { site: Site::new("touch process"), process }
    }

    fn map(&self, directory: &Path) -> PathBuf {
        directory.join(format!("perf-{}.map", self.process.pid))
    }

    fn shared(&self) -> PathBuf {
        self.map("/tmp".as_ref())
    }

    fn copy(&self) -> PathBuf {
        self.map(self.site.0.path())
    }

    /// The name, or why the map was refused.
    fn name(&self, address: u64) -> Result<String, String> {
        let (mut symbols, end_ns) = (Symbols::new(Vec::new()), Some(101 * SECOND_NS));
        let found =
            symbols.locate_generated(&self.process, &self.site.path("process"), end_ns, address);
        match symbols.troubles().next() {
            Some((_, Trouble::Refused(why))) if &*found[0].name == "[unknown]" => Err(why.clone()),
            None => Ok(found[0].name.to_string()),
            other => panic!("{other:?}"),
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.shared());
    }
}

fn ago(seconds: u64) -> SystemTime {
    SystemTime::now() - Duration::from_secs(seconds)
}

fn write(path: &Path, text: &[u8], seconds_ago: u64) {
    fs::write(path, text).unwrap();
    File::open(path).unwrap().set_modified(ago(seconds_ago)).unwrap();
}

#[test]
fn later_lines_win_and_odd_ones_are_skipped() {
    let run = Run::new(1);
    let text = b"\xef\xbb\xbf100 30 old one\r\n\nwords\n110 zz bad\n110 10\n110 0 empty\n\
        ffffffffffffffff 2 wraps\n0x110\t0x10  JS:*new /a b.js:1:2\n200 1 caf\xe9";
    write(&run.copy(), text, 0);
    let names = [0xff, 0x100, 0x110, 0x120, 0x130, 0x200].map(|at| run.name(at).unwrap());
    let new = "JS:*new /a b.js:1:2";
    assert_eq!(names, ["[unknown]", "old one", new, "old one", "[unknown]", "caf\u{fffd}"]);
}

#[test]
fn the_recordings_copy_comes_first_and_serves_on_any_host() {
    let mut run = Run::new(2);
    assert_eq!(run.name(1), Ok("[unknown]".into()));
    write(&run.shared(), b"1 1 shared\n", 59);
    assert_eq!(run.name(1), Ok("shared".into()));
    run.process.host.push('2');
    assert!(run.name(1).unwrap_err().contains("another host"));
    write(&run.copy(), b"1 1 copy\n", 0);
    assert_eq!(run.name(1), Ok("copy".into()));
}

#[test]
fn the_map_of_another_process_with_the_same_id_is_refused() {
    let mut run = Run::new(3);
    write(&run.shared(), b"1 1 earlier\n", 70);
    assert_eq!(run.name(1), Err("it is older than the process".into()));
    write(&run.shared(), b"1 1 later\n", 30);
    assert_eq!(run.name(1), Err("it was written after the process had ended".into()));
    write(&run.shared(), b"1 1 other boot\n", 59);
    run.process.boot_id.push('0');
    assert!(run.name(1).unwrap_err().contains("restarted"));
}

#[test]
fn the_map_of_another_user_is_refused() {
    use std::os::unix::fs::{chown, symlink};
    let run = Run::new(4);
    write(&run.shared(), b"1 1 theirs\n", 59);
    // Only root can give a file away. For anyone else, a file of root's stands for the recording.
    if chown(run.shared(), Some(54321), None).is_err() {
        fs::remove_file(run.site.path("process")).unwrap();
        symlink("/etc/passwd", run.site.path("process")).unwrap();
    }
    assert_eq!(run.name(1), Err("it belongs to another user".into()));
}

#[test]
fn only_a_regular_file_of_a_sane_size_is_read() {
    let run = Run::new(5);
    write(&run.site.path("linked"), b"1 1 linked\n", 59);
    std::os::unix::fs::symlink(run.site.path("linked"), run.shared()).unwrap();
    assert_eq!(run.name(1), Err("it is a symbolic link".into()));
    run.site.run(&format!("mkfifo {}", run.copy().display()));
    assert_eq!(run.name(1), Err("it is not a regular file".into()));
    run.site.run(&format!("rm {0}; truncate -s 257M {0}", run.copy().display()));
    assert_eq!(run.name(1), Err("it is larger than 256 MiB".into()));
}
