//! Runs other programs. A failure is an error that quotes the command.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, iter};

use anyhow::{Context, Result, ensure};

/// Prints a line to the real stderr, which the test harness does not capture.
pub fn progress(message: &str) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Runs a command with our own stdout and stderr.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| cannot_start(command))?;
    ensure!(status.success(), "`{}` failed ({status})", shell_line(command));
    Ok(())
}

/// Like [`run`], after showing the command.
pub fn run_echoed(command: &mut Command) -> Result<()> {
    progress(&format!("\n$ {}", shell_line(command)));
    run(command)
}

/// Runs a command quietly and returns its stdout. The error holds all that it printed.
pub fn capture(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| cannot_start(command))?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    ensure!(
        output.status.success(),
        "`{}` failed ({}):\n{stdout}{}",
        shell_line(command),
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(stdout.into_owned())
}

/// Finds an executable file on `PATH`.
pub fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(name)).find(|file| {
        file.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
    })
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}; check that it is installed", command.get_program().display())
}

/// The command as one would type it in the directory where it runs.
fn shell_line(command: &Command) -> String {
    let shorten = |word| match command.get_current_dir().map(|d| Path::new(word).strip_prefix(d)) {
        Some(Ok(relative)) if relative.components().count() > 1 => relative.as_os_str(),
        _ => word,
    };
    let words = iter::once(command.get_program()).chain(command.get_args());
    words.map(shorten).map(quote).collect::<Vec<_>>().join(" ")
}

/// One word for a POSIX shell.
pub(crate) fn quote(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_=+./:,@".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word.into_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shown_command_can_be_pasted_into_a_shell() {
        let mut command = Command::new("/top/bin/tool");
        command.current_dir("/top").args(["-o", "/top/out/it's here", "", "/else/$x"]);
        assert_eq!(shell_line(&command), r"bin/tool -o 'out/it'\''s here' '' '/else/$x'");
    }

    #[test]
    fn a_failure_carries_the_output() {
        let error = capture(Command::new("sh").args(["-c", "echo why >&2; exit 3"])).unwrap_err();
        assert_eq!(
            error.to_string(),
            "`sh -c 'echo why >&2; exit 3'` failed (exit status: 3):\nwhy\n"
        );
    }
}
