//! Runs the scripts of `tests/browser`, which open HTML reports in Chromium.

use std::process::Command;

use anyhow::Result;

use crate::compile::Build;
use crate::process::run_echoed;
use crate::setup;
use crate::workspace::{release_dir, root};

/// The command for one of them, without its arguments.
pub fn script(name: &str) -> Result<Command> {
    let mut node = Command::new(setup::node()?);
    node.env("CHROMIUM", setup::chromium()?).env("PLAYWRIGHT", setup::playwright()?);
    node.arg(root().join("tests/browser").join(name));
    Ok(node)
}

/// `cargo xtask screenshot`.
pub fn replace_screenshot() -> Result<()> {
    let (home, program) = (tempfile::tempdir()?, release_dir()?.join("roctap"));
    let roctap =
        |args: &str| run_echoed(Command::new(&program).current_dir(&home).args(args.split(' ')));
    Build::new("tests/programs/training.hip").compile_to(home.path().join("train"))?;
    roctap("record --virtual-gpu --profile=critical-path -o run -- ./train")?;
    roctap("report run --html")?;
    let (page, picture) = (home.path().join("run.html"), root().join("docs/report.png"));
    run_echoed(script("screenshot.cjs")?.arg(page).arg(picture).arg("step 5"))
}
