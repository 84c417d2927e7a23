//! Turns the addresses of one image's samples into stacks of named frames.
//!
//! Hiding roctap's frames leaves what they called on the program's behalf, such as HIP or a thread's
//! start routine. Where a stack ends in them, or in the C library below the host or a plugin, that
//! end becomes one [`PROFILER`] frame, so that no function of the program is charged for it.
//! The virtual GPU is hidden likewise, under [`VIRTUAL_GPU`].
//!
//! An API function of a runtime only jumps to its implementation, which seldom has a symbol. So a
//! frame with its name stands in for it, if the host's wrapper or the caller's code tells the name.

use std::collections::HashMap;
use std::sync::Arc;

use roctap_recording::samples::{CodeFrame, Sample};

use super::{
    Cut, Frame, FrameId, KERNEL, PROFILER, StackId, Stacks, State, TRUNCATED, UNKNOWN, VIRTUAL_GPU,
};
use crate::symbols::{Location, Module, keep_suffix, strip_suffix};
use crate::{Image, Recording};

const SYSTEM: [&str; 6] = ["libc.so", "libc-", "libpthread", "libgcc_s", "ld-", "[vdso]"];
const RUNTIMES: [&str; 5] =
    ["libamdhip64", "libhsa-runtime", "librccl", "libroctx", "librocprofiler-sdk-roctx"];
const PRELOAD: &str = "libroctap_preload";
const DEVICE: &str = "libroctap_virtual_gpu";

/// Whose code a module holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Party {
    Program,
    /// The C library and its like.
    System,
    /// A library with API functions.
    Runtime,
    /// Hidden. It passes the program's calls on to the C library.
    Preload,
    /// Hidden. It calls the C library only for itself.
    Profiler,
    /// The virtual GPU, hidden. It passes a call that is not for it on from its first frame.
    Device,
}

/// What one address adds to a stack.
enum Code {
    Shown(Vec<FrameId>),
    /// With the API function that it serves.
    Hidden(Option<FrameId>),
}

/// A stack so far.
#[derive(Clone, Copy, Default)]
struct Path {
    stack: Option<StackId>,
    ends_in_stand_in: bool,
}

pub(crate) struct Naming<'a> {
    pub stacks: &'a mut Stacks,
    recording: &'a Recording,
    image: &'a Image,
    /// By the ids that frames have.
    modules: &'a HashMap<u32, Arc<Module>>,
    parties: HashMap<u32, Party>,
    code: HashMap<CodeFrame, Arc<Code>>,
    api_calls: HashMap<CodeFrame, Option<FrameId>>,
    /// The last stack, most of which the next one shares, and whether it was cut.
    last: Vec<(CodeFrame, Path)>,
    last_is_cut: bool,
}

impl<'a> Naming<'a> {
    pub fn new(
        recording: &'a Recording,
        image: &'a Image,
        modules: &'a HashMap<u32, Arc<Module>>,
        shows_own: bool,
        stacks: &'a mut Stacks,
    ) -> Self {
        let parties =
            modules.iter().map(|(&id, module)| (id, Party::of(module, shows_own))).collect();
        let (code, api_calls, last, last_is_cut) = Default::default();
        Self { stacks, recording, image, modules, parties, code, api_calls, last, last_is_cut }
    }

    pub fn stack(&mut self, frames: &[CodeFrame], sample: &Sample) -> StackId {
        let is_cut = sample.cut != Cut::Whole;
        let own_work = self.own_work(frames);
        let outer = &frames[..own_work.map_or(frames.len(), |(depth, _)| depth)];
        let shared = self.last.iter().zip(outer).take_while(|((old, _), new)| old == *new).count();
        self.last.truncate(if is_cut == self.last_is_cut { shared } else { 0 });
        self.last_is_cut = is_cut;

        let mut path = match self.last.last() {
            Some(&(_, path)) => path,
            None => Path { stack: is_cut.then(|| self.mark(None, TRUNCATED)), ..Path::default() },
        };
        for (depth, &frame) in frames.iter().enumerate().skip(self.last.len()) {
            let caller = depth.checked_sub(1).map(|depth| frames[depth]);
            if depth < outer.len() {
                path = self.descend(path, caller, frame);
                self.last.push((frame, path));
            } else if self.party(frame) != Party::System {
                path = self.descend(path, caller, frame);
            }
        }
        let mut stack = path.stack;
        if let Some((_, name)) = own_work {
            stack = Some(self.mark(stack, name));
        }
        match sample.state {
            State::SystemCall | State::Kernel => self.mark(stack, KERNEL),
            State::Running | State::Blocked => stack.unwrap_or_else(|| self.mark(None, UNKNOWN)),
        }
    }

    /// The depth from which a stack is roctap's own work, and the frame that stands for that.
    fn own_work(&self, frames: &[CodeFrame]) -> Option<(usize, &'static str)> {
        let party = |depth: usize| self.party(frames[depth]);
        let is_real_work = |&depth: &usize| matches!(party(depth), Party::Program | Party::Runtime);
        let end = (0..frames.len()).rfind(is_real_work).map_or(0, |it| it + 1)..frames.len();
        let count = |wanted| end.clone().filter(|&depth| party(depth) == wanted).count();
        let innermost = party(end.clone().next_back()?);
        let name = if count(Party::Profiler) > 0 || innermost == Party::Preload {
            PROFILER
        } else if count(Party::Device) > 1 || innermost == Party::Device {
            VIRTUAL_GPU
        } else {
            return None;
        };
        Some((end.clone().find(|&depth| party(depth) != Party::System)?, name))
    }

    fn descend(&mut self, mut path: Path, caller: Option<CodeFrame>, frame: CodeFrame) -> Path {
        let may_serve_api = !matches!(self.party(frame), Party::Program | Party::System);
        if let Some(caller) = caller.filter(|it| may_serve_api && it.module != frame.module) {
            let api = self.api_call(caller);
            path = self.stand_in(path, api);
        }
        match &*self.code(frame) {
            Code::Hidden(api) => self.stand_in(path, *api),
            Code::Shown(frames) => {
                let function = |frame: FrameId| self.stacks[frame].function;
                let is_replaced = |&stack: &StackId| {
                    let stands_for = Some(function(self.stacks.leaf(stack)));
                    path.ends_in_stand_in && stands_for == frames.first().copied().map(function)
                };
                let replaced = path.stack.filter(is_replaced);
                let callers = replaced.map_or(path.stack, |stack| self.stacks.callers(stack));
                let push = |stack, &frame| Some(self.stacks.push(stack, frame));
                Path { stack: frames.iter().fold(callers, push), ends_in_stand_in: false }
            }
        }
    }

    fn stand_in(&mut self, path: Path, api: Option<FrameId>) -> Path {
        let is_new = |&api: &FrameId| {
            let last = path.stack.map(|stack| self.stacks[self.stacks.leaf(stack)].function);
            !path.ends_in_stand_in && last != Some(self.stacks[api].function)
        };
        api.filter(is_new).map_or(path, |api| Path {
            stack: Some(self.stacks.push(path.stack, api)),
            ends_in_stand_in: true,
        })
    }

    fn mark(&mut self, callers: Option<StackId>, name: &str) -> StackId {
        let frame = self.stacks.named(name);
        self.stacks.push(callers, frame)
    }

    fn party(&self, frame: CodeFrame) -> Party {
        self.parties.get(&frame.module).copied().unwrap_or(Party::Program)
    }

    /// The API function that a frame of the program or of a runtime was calling.
    fn api_call(&mut self, caller: CodeFrame) -> Option<FrameId> {
        let calls_api = matches!(self.party(caller), Party::Program | Party::Runtime);
        let module = self.modules.get(&caller.module).filter(|_| calls_api)?;
        *self.api_calls.entry(caller).or_insert_with(|| {
            let name = self.recording.symbols().import_called_at(module, caller.offset)?;
            is_api(&name).then(|| self.stacks.named(&name))
        })
    }

    fn code(&mut self, frame: CodeFrame) -> Arc<Code> {
        if let Some(code) = self.code.get(&frame) {
            return code.clone();
        }
        let (image, offset, party) = (self.image, frame.offset, self.party(frame));
        let module = self.modules.get(&frame.module);
        let locations = match module {
            Some(module) => self.recording.symbols().locate(module, offset),
            None if frame.module == 0 => {
                let mut symbols = self.recording.symbols();
                symbols.locate_generated(&image.process, image.path(), image.end_ns, offset)
            }
            None => return Arc::new(Code::Shown(vec![self.stacks.named(UNKNOWN)])),
        };
        let code = if matches!(party, Party::Preload | Party::Profiler | Party::Device) {
            let mut words = locations.iter().flat_map(|location| location.name.split("::"));
            Code::Hidden(words.find(|word| is_api(word)).map(|name| self.stacks.named(name)))
        } else {
            Code::Shown(locations.iter().map(|it| self.shown(it, module, offset, party)).collect())
        };
        self.code.entry(frame).or_insert(Arc::new(code)).clone()
    }

    fn shown(
        &mut self,
        location: &Location,
        module: Option<&Arc<Module>>,
        offset: u64,
        party: Party,
    ) -> FrameId {
        let Location { ref name, ref file, line, is_inlined, .. } = *location;
        let keeps_suffix = self.image.sampler.as_ref().is_some_and(|it| it.settings.keeps_suffixes);
        let name = if keeps_suffix { keep_suffix(name) } else { strip_suffix(name) };
        let name = Arc::<str>::from(name);
        // An API function is the same function as its stand-in.
        let home = module.filter(|_| party != Party::Runtime || !is_api(&name));
        let function = self.stacks.function(name, home.cloned());
        let (module, file) = (module.cloned(), file.clone());
        self.stacks.frame(Frame { function, module, offset, file, line, is_inlined })
    }
}

impl Party {
    fn of(module: &Module, shows_own: bool) -> Self {
        let name = module.path.file_name().unwrap_or_default().to_string_lossy();
        let is_among = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        match module.is_own() {
            true if shows_own => Self::Runtime,
            true if is_among(&[PRELOAD]) => Self::Preload,
            true => Self::Profiler,
            false if !shows_own && is_among(&[DEVICE]) => Self::Device,
            false if is_among(&RUNTIMES) => Self::Runtime,
            false if is_among(&SYSTEM) => Self::System,
            false => Self::Program,
        }
    }
}

/// Whether a module is a runtime, the C library or its like, or one of ours.
pub(crate) fn is_system(module: &Module) -> bool {
    Party::of(module, false) != Party::Program
}

/// Whether a name is of the form of HIP's, HSA's, ROCTx's or RCCL's functions.
fn is_api(name: &str) -> bool {
    let is_capital = |rest: &str| rest.starts_with(|c: char| c.is_ascii_uppercase());
    let mut rests = ["hip", "__hip", "nccl", "roctx"].into_iter().map(|it| name.strip_prefix(it));
    (name.starts_with("hsa_") || rests.any(|rest| rest.is_some_and(is_capital)))
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
