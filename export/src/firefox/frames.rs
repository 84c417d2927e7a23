//! Puts our stacks into a thread's tables, each frame with its library and its state's colour.

use std::collections::HashMap;
use std::sync::Arc;

use fxprof_processed_profile::debugid::DebugId;
use fxprof_processed_profile::{
    CategoryColor, CategoryHandle, Frame, FrameFlags, FrameHandle, FrameInfo, LibraryHandle,
    LibraryInfo, Profile, StackHandle, Symbol, SymbolTable, ThreadHandle,
};
use roctap_analysis::samples::{Sample, Site, StackId, Stacks, State};
use roctap_analysis::symbols::Module;

pub(super) struct Frames {
    by_line: bool,
    running: CategoryHandle,
    kernel: CategoryHandle,
    blocked: CategoryHandle,
    /// The crate has no inlined frames, and names a library's frame only by its address. So each
    /// site is given a number for an address.
    addresses: HashMap<Site, u32>,
    /// The stacks of the thread that was last asked about, by the category of their last frame.
    known: HashMap<(StackId, CategoryHandle), StackHandle>,
    thread: Option<ThreadHandle>,
}

impl Frames {
    pub fn new(profile: &mut Profile, by_line: bool) -> Self {
        Self {
            by_line,
            running: profile.add_category("Running", CategoryColor::Yellow),
            kernel: profile.add_category("Kernel", CategoryColor::Orange),
            blocked: profile.add_category("Blocked", CategoryColor::LightBlue),
            addresses: HashMap::new(),
            known: HashMap::new(),
            thread: None,
        }
    }

    pub fn stack(
        &mut self,
        profile: &mut Profile,
        thread: ThreadHandle,
        sample: &Sample,
        stacks: &Stacks,
    ) -> Option<StackHandle> {
        if self.thread.replace(thread) != Some(thread) {
            self.known = HashMap::new();
        }
        let leaf = match sample.state {
            State::Running => self.running,
            State::SystemCall | State::Kernel => self.kernel,
            State::Blocked => self.blocked,
        };
        let running = self.running;
        let key = |stack| (stack, if stack == sample.stack { leaf } else { running });
        let (mut new, mut callers) = (Vec::new(), None);
        for key in stacks.ancestry(sample.stack).map(key) {
            callers = self.known.get(&key).copied();
            if callers.is_some() {
                break;
            }
            new.push(key);
        }
        for (stack, category) in new.into_iter().rev() {
            let site = stacks.site(stacks.leaf(stack), self.by_line);
            let frame = self.frame(profile, thread, stacks, site, category);
            let handle = profile.intern_stack(thread, callers, frame);
            self.known.insert((stack, category), handle);
            callers = Some(handle);
        }
        callers
    }

    fn frame(
        &mut self,
        profile: &mut Profile,
        thread: ThreadHandle,
        stacks: &Stacks,
        site: Site,
        category: CategoryHandle,
    ) -> FrameHandle {
        let name = stacks.label(&site);
        let frame = match &stacks[site.function].module {
            None => Frame::Label(profile.intern_string(&name)),
            Some(module) => {
                let (library, next) = (library(profile, module), self.addresses.len() as u32);
                let address = *self.addresses.entry(site).or_insert(next);
                // The table is consulted only now, so it needs no other symbol.
                let table = SymbolTable::new(vec![Symbol { address, size: Some(1), name }]);
                profile.set_lib_symbol_table(library, Arc::new(table));
                Frame::RelativeAddressFromInstructionPointer(library, address)
            }
        };
        let info = FrameInfo { frame, category_pair: category.into(), flags: FrameFlags::empty() };
        profile.intern_frame(thread, info)
    }
}

/// It has no id, so that no symbol server is asked about addresses that are not real.
fn library(profile: &mut Profile, module: &Module) -> LibraryHandle {
    let (name, path) = (module.file_name(), module.path.to_string_lossy().into_owned());
    profile.add_lib(LibraryInfo {
        debug_name: name.clone(),
        debug_path: path.clone(),
        name,
        path,
        debug_id: DebugId::nil(),
        code_id: None,
        arch: None,
        symbol_table: None,
    })
}
