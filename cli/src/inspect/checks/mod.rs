//! The checks of `roctap doctor`, one module to a topic. Each topic that applies gives a finding.

mod functions;
mod gpu;
mod links;
mod output;
mod runtime;
mod sampler;
mod sdk;
mod self_test;
mod settings;
mod tools;
mod variables;

use std::path::{Path, PathBuf};

use roctap_config::schema::{OUTPUT, PERF_EVENTS};
use roctap_config::{Kind, Settings, Value, plugin, template};
use serde::Serialize;

use super::elf::Image;
use super::program::Program;
use super::{Fault, Inspection, Subject, probe};
use crate::launch::libraries::{self, API_TRACE, CURE, HOST, PRELOAD, VIRTUAL_GPU};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    Note,
    /// Part of the trace may be missing.
    Warning,
    /// The run would fail, lose a runtime's calls, or lack a tool that was asked for.
    Error,
}

#[derive(Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub message: String,
    pub cure: Option<String>,
}

#[derive(Default)]
struct Findings {
    all: Vec<Finding>,
    check: &'static str,
}

impl Findings {
    /// Names the check that the next findings belong to.
    fn of(&mut self, check: &'static str) -> &mut Self {
        self.check = check;
        self
    }

    fn add(&mut self, level: Level, message: impl Into<String>, cure: Option<String>) {
        self.all.push(Finding { check: self.check, level, message: message.into(), cure });
    }

    fn ok(&mut self, message: impl Into<String>) {
        self.add(Level::Ok, message, None);
    }

    fn ok_unless_said(&mut self, message: impl Into<String>) {
        if self.all.iter().all(|finding| finding.check != self.check) {
            self.ok(message);
        }
    }

    fn note(&mut self, message: impl Into<String>) {
        self.add(Level::Note, message, None);
    }

    fn warning(&mut self, message: impl Into<String>, cure: impl Into<String>) {
        self.add(Level::Warning, message, Some(cure.into()));
    }

    fn error(&mut self, message: impl Into<String>, cure: impl Into<String>) {
        self.add(Level::Error, message, Some(cure.into()));
    }

    fn problem(&mut self, is_certain: bool, message: impl Into<String>, cure: impl Into<String>) {
        self.add(
            if is_certain { Level::Error } else { Level::Warning },
            message,
            Some(cure.into()),
        );
    }

    fn unless_fault<T>(&mut self, result: Result<T, Fault>) -> Option<T> {
        result.map_err(|fault| self.error(fault.cause, fault.cure)).ok()
    }
}

pub fn run(subject: &Subject) -> Vec<Finding> {
    let mut found = Findings::default();
    if run_while_possible(&mut found, subject).is_none() {
        found.note("the other checks can run only once this is mended");
    }
    found.all
}

fn run_while_possible(found: &mut Findings, subject: &Subject) -> Option<()> {
    let libdir = found.of("libraries").unless_fault(our_libraries(subject))?;
    found.ok(format!("roctap's libraries are in {}", libdir.display()));

    let plan = settings::check(found.of("settings"), subject, &libdir)?;
    let directory = found.unless_fault(output_directory(&plan.settings, subject))?;
    let (filter, uses_perf) = (plan.settings.filter().ok(), plan.settings.is_on(&PERF_EVENTS));
    found.ok_unless_said("the profile and the ROCTAP_* variables are valid");

    // What does not depend on the program is still worth knowing if that is at fault.
    let program = found.of("program").unless_fault(subject.program()).flatten();
    let program =
        program.filter(|it| found.unless_fault(it.barrier().map_or(Ok(()), Err)).is_some());
    let inspection = &found.unless_fault(Inspection::new(&libdir, plan, program))?;
    check_program(found, inspection);

    let runtimes = runtime::find(inspection);
    let links_runtime = runtimes.iter().any(|runtime| runtime.is_linked);
    let has_links = links::check(found.of("links"), inspection);
    let has_functions =
        functions::check(found.of("functions"), inspection, links_runtime || has_links);
    let is_sampled = sampler::check(found.of("sampler"), inspection, uses_perf);
    let has_own_events = has_functions || is_sampled || has_links;
    runtime::check(found.of("runtime"), inspection, &runtimes, has_own_events);
    if let Some(filter) = filter.as_ref().filter(|_| !has_own_events) {
        settings::check_domains(found.of("settings"), filter, inspection, &runtimes);
    }
    sdk::check(found.of("sdk"), inspection, &runtimes);
    variables::check(found.of("variables"), inspection, &runtimes);
    tools::check(found.of("tools"), inspection);
    tools::check_profilers(found.of("profilers"), inspection);
    let force = (directory.is_some() && !subject.no_record).then_some(subject.force);
    output::check(found.of("output"), directory.as_deref().unwrap_or(".".as_ref()), force);

    let hip = runtimes.iter().find(|runtime| runtime.is_hip()).map(|runtime| &*runtime.path);
    match probe::run(inspection, hip) {
        Ok(outcome) => {
            if has_functions && !links_runtime {
                found.of("gpu").note("functions and regions are traced with or without one");
            } else if is_sampled && !links_runtime {
                found.of("gpu").note("stacks are sampled with or without one");
            } else if let Some(seen) = &outcome.seen {
                gpu::check(found.of("gpu"), seen, &inspection.environment);
            }
            self_test::check(found.of("self_test"), &outcome);
        }
        Err(error) => found.of("self_test").warning(format!("{error:#}"), "check TMPDIR"),
    }
    Some(())
}

/// A HIP runtime that has a GPU.
pub struct Hip {
    pub path: PathBuf,
    /// Whether it was built with rocprofiler-register.
    pub registers: bool,
    pub is_on_virtual_gpu: bool,
}

/// The runtime for `--self-test`, or why there is nothing to test.
pub fn usable_hip(subject: &Subject) -> anyhow::Result<Hip> {
    let libdir = our_libraries(subject)?;
    let inspection = &Inspection::new(&libdir, subject.plan(&libdir)?, subject.program()?)?;
    let hip = runtime::find(inspection).into_iter().find(|runtime| runtime.is_hip());
    let hip = hip.ok_or_else(|| {
        let cure = "set ROCM_PATH, or add `-- CMD` for a program or a Python that has its own";
        Fault::new("no HIP runtime is in the usual places", cure)
    })?;
    let mut found = Findings::default();
    // If the probe crashes or hangs, so will the workload, and that is for the block to show.
    if let Some(seen) = probe::run(inspection, Some(&hip.path))?.seen {
        gpu::check(&mut found, &seen, &inspection.environment);
        if let Some(Err(error)) = seen.hip_devices {
            found
                .warning(format!("the HIP runtime cannot be loaded: {error}"), "check it with ldd");
        }
    }
    if let Some((cure, cause)) = found.all.into_iter().find_map(|it| Some((it.cure?, it.message))) {
        return Err(Fault::new(cause, cure).into());
    }
    let is_on_virtual_gpu = subject.loading.virtual_gpu;
    Ok(Hip { path: hip.path, registers: hip.registers, is_on_virtual_gpu })
}

fn our_libraries(subject: &Subject) -> Result<PathBuf, Fault> {
    let libdir = libraries::directory().map_err(|error| {
        let message = error.to_string();
        let (cause, cure) = message.rsplit_once("; ").unwrap_or((&message, CURE));
        Fault::new(cause, cure)
    })?;
    let optional = subject.loading.virtual_gpu.then_some(VIRTUAL_GPU);
    let plugins = subject.settings().0.plugins();
    let bundled: Vec<_> = plugins.iter().filter_map(|item| plugin::bundled_file(item)).collect();
    let names = [HOST, PRELOAD, API_TRACE].into_iter().chain(optional);
    for file in names.chain(bundled.iter().map(String::as_str)).map(|it| libdir.join(it)) {
        let cause = |cause| Fault::new(format!("{}: {cause}", file.display()), CURE);
        Image::read(&file).map_err(|flaw| cause(flaw.cause()))?;
    }
    Ok(libdir)
}

/// Gives `None` if a new one would be made in the current directory.
fn output_directory(settings: &Settings, subject: &Subject) -> Result<Option<PathBuf>, Fault> {
    let program = subject.command.first().map_or("roctap".as_ref(), Path::new);
    match settings.get(OUTPUT.name, Kind::Path, &template::Process::of(program)) {
        Ok(Some(Value::Text(path))) => Ok(Some(path.into())),
        Ok(_) => Ok(None),
        Err(problem) => Err(Fault::new(problem.to_string(), "mend that path")),
    }
}

fn check_program(found: &mut Findings, inspection: &Inspection) {
    let Some(Program { path, scripts, .. }) = &inspection.program else {
        if found.all.iter().all(|finding| finding.check != found.check) {
            found.note("none was named; add `-- CMD` to check one");
        }
        return;
    };
    let path = path.display();
    for why in &inspection.process.unmet {
        found.error(
            format!("{path} would not start: {why}"),
            "check it with ldd, and check LD_LIBRARY_PATH",
        );
    }
    let runs = scripts.first().map(|script| format!(", which runs {},", script.display()));
    found.ok_unless_said(format!("{path}{} can load roctap's libraries", runs.unwrap_or_default()));
}
