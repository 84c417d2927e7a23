//! The settings in force, which the program may change as it runs.
//!
//! A value comes from the user's settings, or else from timemory's variable, or else from the
//! program, or else is the default. Each change publishes a new plan, and none is freed.

use std::env;
use std::ffi::OsString;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use roctap_config::measure::{self, Measurement};
use roctap_config::schema::{
    Key, LOG, MAX_DEPTH, MEASURE, MIN_DURATION, OUTPUT, SUMMARY_ONLY, THROTTLE_COUNT, THROTTLE_NS,
    TRACER_EXCLUDE, TRACER_INCLUDE,
};
use roctap_config::{Raw, Value};
use roctap_plugin_common::{Host, output, settings};
use roctap_recording::Record;
use roctap_recording::tree::{Tracing, TracingText};
use roctap_recording::write::Table;
use roctap_support::say;

use crate::generation;
use crate::throttle::Limits;

const KEYS: [&Key; 10] = [
    &THROTTLE_COUNT,
    &THROTTLE_NS,
    &MEASURE,
    &SUMMARY_ONLY,
    &TRACER_INCLUDE,
    &TRACER_EXCLUDE,
    &MAX_DEPTH,
    &MIN_DURATION,
    &OUTPUT,
    &LOG,
];

const TIMEMORY_VARIABLES: [(&Key, &str); 3] = [
    (&THROTTLE_COUNT, "TIMEMORY_THROTTLE_COUNT"),
    (&THROTTLE_NS, "TIMEMORY_THROTTLE_VALUE"),
    (&MEASURE, "TIMEMORY_TRACE_COMPONENTS"),
];
const TIMEMORY_MODE: &str = "TIMEMORY_INSTRUMENTATION_MODE";
const MAX_LABEL_BYTES: usize = 1024;

/// Values by the names of their keys. The last for a key holds.
type Layer = Vec<(&'static str, Value)>;

#[derive(Clone, Default, PartialEq)]
pub struct Plan {
    pub revision: u64,
    pub limits: Limits,
    pub throttles_regions: bool,
    pub measurements: Vec<Measurement>,
    pub is_summary_only: bool,
    pub max_depth: Option<usize>,
    pub min_duration_ns: u64,
    pub owns_api: bool,
    pub is_logging: bool,
    texts: Vec<(TracingText, String)>,
    sources: Sources,
}

#[derive(Clone, Default, PartialEq)]
struct Sources {
    users: Layer,
    /// Kept as text too, so that a bad value is complained of once.
    variables: [Option<OsString>; TIMEMORY_VARIABLES.len()],
    mode: OsString,
    timemorys: Layer,
    programs: Layer,
    label: Option<String>,
}

static CURRENT: AtomicPtr<Plan> = AtomicPtr::new(std::ptr::null_mut());

/// Whether anything has been recorded. After that, a recording cannot gain or lose its timelines.
static HAS_BEGUN: AtomicBool = AtomicBool::new(false);

/// The process and the revision whose settings were last written, as one word.
static WRITTEN: AtomicU64 = AtomicU64::new(0);

pub fn current() -> &'static Plan {
    static NONE: OnceLock<Plan> = OnceLock::new();
    // SAFETY: the pointer is null or leaked.
    unsafe { CURRENT.load(Acquire).as_ref() }.unwrap_or_else(|| NONE.get_or_init(Plan::default))
}

/// The plan, for something that is about to be recorded by it.
pub fn begin() -> &'static Plan {
    if !HAS_BEGUN.load(Relaxed) {
        HAS_BEGUN.store(true, Relaxed);
    }
    current()
}

pub fn prepare(host: &Host, owns_api: bool) {
    let users = KEYS.iter().filter_map(|key| Some((key.name, settings::given(host, key)?)));
    let sources = Sources { users: users.collect(), ..Sources::default() };
    let plan = Plan { owns_api, sources, ..Plan::default() }.resolved();
    CURRENT.store(Box::into_raw(Box::new(plan)), Release);
}

/// Reads timemory's variables again.
pub fn review() {
    change(|_| ());
}

/// Takes the arguments of the region API's init.
pub fn init(components: &str, label: &str) {
    let measurements = (!components.trim().is_empty()).then(|| from_components(components));
    if !label.is_empty() && current().may_choose_output() {
        output::redirect(output::usual_directory(label.as_ref()));
    }
    let label = &label[..label.floor_char_boundary(MAX_LABEL_BYTES)];
    change(|sources| {
        measurements.iter().for_each(|value| put(&mut sources.programs, &MEASURE, value.clone()));
        sources.label = sources.label.take().or((!label.is_empty()).then(|| label.into()));
    });
}

/// Takes a setting from the program. Gives `false` if it will have no effect.
pub fn set(name: &str, text: &str) -> bool {
    let Some(key) = KEYS.into_iter().find(|key| key.name == name) else { return false };
    let complain = |why: &String| say!("a setting of the program's is ignored: {why}");
    let Ok(value) = read(key, text.into()).inspect_err(complain) else { return false };
    match &value {
        Value::Text(path) => return current().may_choose_output() && output::redirect(path.into()),
        _ if key.name == SUMMARY_ONLY.name && HAS_BEGUN.load(Relaxed) => return false,
        _ => change(|sources| put(&mut sources.programs, key, value.clone())),
    }
    current().sources.value(key) == Some(value)
}

fn change(edit: impl Fn(&mut Sources)) {
    loop {
        let (old, mut new) = (current(), current().clone());
        edit(&mut new.sources);
        let new = new.resolved();
        if new == *old {
            return;
        }
        let new = Box::into_raw(Box::new(Plan { revision: old.revision + 1, ..new }));
        let old = std::ptr::from_ref(old).cast_mut();
        if CURRENT.compare_exchange(old, new, AcqRel, Acquire).is_ok() {
            return generation::advance();
        }
    }
}

fn put(layer: &mut Layer, key: &Key, value: Value) {
    match layer.iter_mut().find(|(name, _)| *name == key.name) {
        Some(entry) => entry.1 = value,
        None => layer.push((key.name, value)),
    }
}

fn read(key: &Key, text: OsString) -> Result<Value, String> {
    let value = Raw::One(text.clone()).read(key.name, key.kind)?;
    (key.check)(&value.texts()).map(|()| value).map_err(|why| format!("in `{}`, {why}", key.name))
}

fn from_components(components: &str) -> Value {
    let (known, unknown) = measure::from_timemory(components);
    if !unknown.is_empty() {
        say!("timemory's {} cannot be measured; see `tracer.measure`", unknown.join(", "));
    }
    Value::List(known.into_iter().map(|measurement| measurement.name().into()).collect())
}

impl Sources {
    fn value(&self, key: &Key) -> Option<Value> {
        let mut given = [&self.users, &self.timemorys, &self.programs].into_iter().flatten();
        let found = given.find(|(name, _)| *name == key.name).map(|(_, value)| value.clone());
        found.or_else(|| read(key, key.default?.into()).ok())
    }

    fn read_variables(&mut self) {
        let mode = env::var_os(TIMEMORY_MODE).unwrap_or_default();
        let is_known = ["", "trace", "region"].iter().any(|known| mode.eq_ignore_ascii_case(known));
        if !is_known && mode != self.mode {
            say!(
                "{TIMEMORY_MODE} is ignored: `{}` is neither `trace` nor `region`",
                mode.display()
            );
        }
        self.mode = mode;
        for ((key, name), seen) in TIMEMORY_VARIABLES.into_iter().zip(&mut self.variables) {
            let Some(text) = env::var_os(name).filter(|text| !text.is_empty()) else { continue };
            if seen.replace(text.clone()).as_ref() == Some(&text) {
                continue;
            }
            let value = match key.name == MEASURE.name {
                true => Ok(from_components(&text.to_string_lossy())),
                false => read(key, text),
            };
            match value {
                Ok(value) => put(&mut self.timemorys, key, value),
                Err(why) => say!("{name} is ignored: {why}"),
            }
        }
    }
}

impl Plan {
    fn resolved(mut self) -> Self {
        self.sources.read_variables();
        let sources = &self.sources;
        let number = |key| match sources.value(key) {
            Some(Value::Integer(number)) => number.try_into().unwrap_or(0),
            Some(Value::Nanoseconds(ns)) => ns,
            Some(Value::Switch(is_on)) => is_on.into(),
            _ => 0,
        };
        let list = |key| sources.value(key).map(|list| list.texts()).unwrap_or_default();
        let texts = [
            (TracingText::Include, list(&TRACER_INCLUDE)),
            (TracingText::Exclude, list(&TRACER_EXCLUDE)),
            (TracingText::Label, Vec::from_iter(sources.label.clone())),
        ];
        let each = |(what, all): (_, Vec<_>)| all.into_iter().map(move |text| (what, text));
        Self {
            limits: Limits { count: number(&THROTTLE_COUNT), mean_ns: number(&THROTTLE_NS) },
            throttles_regions: !sources.mode.eq_ignore_ascii_case("region"),
            measurements: measure::parse_all(&list(&MEASURE)).unwrap_or_default(),
            is_summary_only: number(&SUMMARY_ONLY) != 0,
            max_depth: Some(number(&MAX_DEPTH) as usize).filter(|&depth| depth > 0),
            min_duration_ns: number(&MIN_DURATION),
            is_logging: number(&LOG) != 0,
            texts: texts.into_iter().flat_map(each).collect(),
            ..self
        }
    }

    /// The API tracer, if it is loaded, would not follow.
    fn may_choose_output(&self) -> bool {
        self.owns_api && self.sources.value(&OUTPUT).is_none()
    }

    /// Puts these settings in the file, unless another thread has.
    pub fn write_once(&self, table: &mut Table) {
        let word = u64::from(std::process::id()) << 32 | self.revision;
        if WRITTEN.swap(word, Relaxed) != word {
            self.write(table);
        }
    }

    pub fn write(&self, table: &mut Table) {
        let Self { revision, limits, owns_api, is_summary_only, .. } = *self;
        let (throttle_count, throttle_ns) = (limits.count, limits.mean_ns);
        let tracing = Tracing { revision, throttle_count, throttle_ns, owns_api, is_summary_only };
        table.write(&Record::Tracing(tracing));
        for (what, text) in &self.texts {
            table.write(&Record::TracingText(*what, text.as_bytes()));
        }
    }
}
