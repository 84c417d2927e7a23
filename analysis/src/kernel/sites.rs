//! The lines of the program that launched each kernel.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::Share;
use super::stacks::{self, Found};
use crate::Recording;
use crate::statistics::grow;
use crate::symbols::Trouble;

/// What clang calls the host's function that launches a kernel.
const STUB: &str = "__device_stub__";

/// Some of HIP's launching functions are inline.
const HEADERS: &str = "/include/hip/";

/// They launch kernels for the program, as the runtime does.
const LIBRARIES: [&str; 12] = [
    "libMIOpen",
    "libhipblas",
    "libhipfft",
    "libhiprand",
    "libhipsolver",
    "libhipsparse",
    "libhiptensor",
    "librocblas",
    "librocfft",
    "librocrand",
    "librocsolver",
    "librocsparse",
];

/// What `api_trace.launch_stacks` recorded, with names.
#[derive(Debug, Default)]
pub struct LaunchSites {
    /// By the kernel's name, each with the most time first. HIP's copies and memsets are left out.
    pub by_kernel: BTreeMap<String, Vec<LaunchSite>>,
    /// The files in which a site has no name, and why.
    pub troubles: Vec<(PathBuf, Trouble)>,
}

/// One line that launches a kernel or, without debug information, one function.
#[derive(Clone, Debug)]
pub struct LaunchSite {
    /// The innermost frame of the program's own, unless its stacks have none.
    pub frame: Option<StackFrame>,
    /// Those of all its stacks.
    pub launches: Launches,
    /// The ways in which it was reached, with the most time first. Frames are outermost first.
    pub stacks: Vec<(Vec<Arc<StackFrame>>, Launches)>,
}

/// A function of a stack, which may have been inlined.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StackFrame {
    /// Demangled, or `file+0xOFFSET`.
    pub function: Arc<str>,
    /// The source file of `line`.
    pub file: Option<Arc<str>>,
    /// Where the function was at.
    pub line: Option<u32>,
    /// The executable or library.
    pub module: Option<PathBuf>,
    /// Whether it was inlined into its caller.
    pub is_inlined: bool,
    /// Whether it is a runtime's or the C library's, or only stands for something.
    pub(super) is_system: bool,
}

/// The launches from one place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launches {
    /// Those that finished.
    pub finished: Share,
    /// How many never did.
    pub open: u64,
}

impl LaunchSites {
    /// Reads every image again, and the debug information of its files.
    pub fn of(recording: &Recording) -> Self {
        let mut all = Found::new();
        recording.map_each(stacks::read, |found| {
            found.into_iter().for_each(|(key, more)| all.entry(key).or_default().add(more));
        });
        let mut sites = BTreeMap::<_, LaunchSite>::new();
        for ((kernel, frames), launches) in all {
            let frame =
                frames.iter().rfind(|frame| frame.is_the_programs()).map(|it| (**it).clone());
            // One line may be inlined in some callers and not in others.
            let key = (kernel, frame.clone().map(|it| StackFrame { is_inlined: false, ..it }));
            let new = LaunchSite { frame, launches: Launches::default(), stacks: Vec::new() };
            let site = sites.entry(key).or_insert(new);
            site.launches.add(launches);
            site.stacks.push((frames, launches));
        }

        let mut by_kernel = BTreeMap::<_, Vec<_>>::new();
        for ((kernel, _), mut site) in sites {
            site.stacks.sort_by_key(|(_, launches)| launches.order());
            by_kernel.entry(kernel).or_default().push(site);
        }
        by_kernel.values_mut().for_each(|sites| sites.sort_by_key(|site| site.launches.order()));
        let frames = || by_kernel.values().flatten().filter_map(|site| site.frame.as_ref());
        let mut troubles = recording.symbol_troubles();
        troubles.retain(|(path, _)| frames().any(|frame| frame.module.as_ref() == Some(path)));
        Self { by_kernel, troubles }
    }
}

impl StackFrame {
    fn is_the_programs(&self) -> bool {
        let library = self.module.as_ref().and_then(|path| path.file_name()?.to_str());
        !(self.is_system
            || self.function.contains(STUB)
            || self.file.as_ref().is_some_and(|file| file.contains(HEADERS))
            || library.is_some_and(|name| LIBRARIES.iter().any(|it| name.starts_with(it))))
    }
}

impl Launches {
    pub(super) fn add(&mut self, more: Self) {
        self.finished.add(more.finished);
        grow(&mut self.open, more.open);
    }

    fn order(&self) -> impl Ord + use<> {
        Reverse((self.finished.total_ns, self.open))
    }
}
