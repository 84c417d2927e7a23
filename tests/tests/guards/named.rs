//! One run in which everything has an awkward name, and the environment has secrets.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{fs, io};

use roctap_tests::{Place, Running, program, release, run};

use crate::readers::FORMATS;

/// The same as in `named.hip`.
const AWKWARD: &[u8] = b"=<b>&\"',;$(x)\\\x1b[2J\x07\xc2\x9b\xe2\x80\xae\xe2\x80\x8f\x7f\xff\r\n_";
/// A thread's name has at most 15 bytes.
const THREAD: &[u8] = b"@\"\x1b[2J\xc2\x9b\xe2\x80\xae\xff";

pub const SECRET: &str = "hunter2-do-not-record";
/// The value of a variable that is recorded.
pub const LISTED: &str = "0,GPU-listed-value";

/// The name of a `kind` of thing, such as `kernel`. Each starts as a spreadsheet's formula may.
pub fn name(kind: &str) -> OsString {
    let mut name =
        if kind == "thread" { THREAD.into() } else { [AWKWARD, kind.as_bytes()].concat() };
    match kind {
        "range" => name[0] = b'+',
        "mark" => name[0] = b'-',
        "function" => name.extend(b" 12"),
        // HIP would not find its own kernels.
        "program" => name.retain(|byte| !byte.is_ascii_whitespace()),
        _ => {}
    }
    OsString::from_vec(name)
}

/// It is kept under `target/`, since a static is never dropped.
pub struct Named {
    /// It has the program, the recording, and each export under the name of its format.
    pub directory: PathBuf,
    /// What `record` said, and `ctl` while the program ran, as text and as JSON.
    pub said: [String; 3],
}

pub static NAMED: LazyLock<Named> = LazyLock::new(Named::record);

impl Named {
    /// `roctap` with these words, in which `RUN` stands for the recording and `APP` for the program.
    pub fn command(&self, words: &str) -> Command {
        let word = |word| match word {
            "RUN" => name("recording"),
            "APP" => self.directory.join(name("program")).into(),
            _ => word.into(),
        };
        let mut command = Place::new().command(release().join("roctap"), &[]);
        command.current_dir(&self.directory).args(words.split(' ').map(word));
        command.env("API_TOKEN", SECRET);
        command
    }

    fn record() -> Self {
        let directory = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("named");
        let _ = fs::remove_dir_all(&directory);
        fs::create_dir_all(&directory).unwrap();
        let app = directory.join(name("program"));
        let build = program("guards/named.hip").flags(["-Xarch_host", "-finstrument-functions"]);
        fs::copy(build.compile().unwrap(), &app).unwrap();

        let mut this = Self { directory, said: Default::default() };
        let mut record = this.command("record --virtual-gpu --profile full -o RUN APP");
        record.args(["thread", "range", "mark", "region"].map(name)).arg(SECRET);
        for variable in ["AWS_SECRET_ACCESS_KEY", "ROCTAP_LICENCE", "HSA_SECRET", "PMI_JOBID"] {
            record.env(variable, SECRET);
        }
        record.env("PMI_RANK", "0").env("PMI_SIZE", "2").env("CUDA_VISIBLE_DEVICES", LISTED);
        let mut running = Running::start(on_named_host(&mut record).stdin(Stdio::piped()));
        running.wait_for_stdout("ready");
        let status = |words| run(&mut this.command(words)).success().stdout;
        let (text, json) = (status("ctl RUN status"), status("ctl RUN status --json"));
        this.said = [running.wait().success().stderr, text, json];
        for format in FORMATS {
            run(&mut this.command(&format!("export RUN --format {format} -o {format}"))).success();
        }
        this
    }
}

fn on_named_host(command: &mut Command) -> &mut Command {
    let host = name("host").into_vec();
    let enter = move || {
        // SAFETY: the pointer and the length describe the name.
        let has_failed = unsafe {
            libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWUTS) != 0
                || libc::sethostname(host.as_ptr().cast(), host.len()) != 0
        };
        if has_failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    };
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(enter) }
}
