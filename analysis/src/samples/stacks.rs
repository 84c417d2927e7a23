//! Functions, frames and stacks, each held once for the whole recording.
//!
//! Ids count from 0 in the order of first use, so a table beside them can be a vector.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Index;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::symbols::Module;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            /// From 0.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// Stands for a [`Function`].
    FunctionId;
    /// Stands for a [`Frame`].
    FrameId;
    /// Stands for a frame and all its callers. It is greater than that of its callers.
    StackId;
}

/// All that has one name in one build of a file, whether it was inlined or not.
#[derive(Clone, Debug)]
pub struct Function {
    /// Demangled.
    pub name: Arc<str>,
    /// The file. Generated code, an API function and the frames in brackets have none.
    pub module: Option<Arc<Module>>,
}

/// A function at one address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// Which one.
    pub function: FunctionId,
    /// The file that holds the address.
    pub module: Option<Arc<Module>>,
    /// The offset in that file, the address of generated code, or else 0.
    pub offset: u64,
    /// The source file of `line`.
    pub file: Option<Arc<str>>,
    /// Where the function was at.
    pub line: Option<u32>,
    /// Whether it was inlined into its caller.
    pub is_inlined: bool,
}

/// What a report tells apart: a function or, if lines are wanted, one of its lines.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Site {
    pub function: FunctionId,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
}

/// A file is known by its build id wherever it lies, or else by its path.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Build {
    Id(Vec<u8>),
    Path(PathBuf),
}

/// The tables. Index them with a [`FunctionId`] or a [`FrameId`].
#[derive(Debug, Default)]
pub struct Stacks {
    functions: Vec<Function>,
    function_ids: HashMap<(Arc<str>, Option<Build>), u32>,
    frames: Interned<Frame>,
    stacks: Interned<(Option<StackId>, FrameId)>,
}

impl Stacks {
    /// The innermost frame.
    pub fn leaf(&self, stack: StackId) -> FrameId {
        self.stacks.items[stack.index()].1
    }

    /// The stack without that frame, unless it is the only one.
    pub fn callers(&self, stack: StackId) -> Option<StackId> {
        self.stacks.items[stack.index()].0
    }

    /// The stack, the stack of its callers, and so on to the root.
    pub fn ancestry(&self, stack: StackId) -> impl Iterator<Item = StackId> {
        std::iter::successors(Some(stack), |&stack| self.callers(stack))
    }

    /// The frames, root first.
    pub fn frames(&self, stack: StackId) -> Vec<FrameId> {
        let mut frames: Vec<_> = self.ancestry(stack).map(|stack| self.leaf(stack)).collect();
        frames.reverse();
        frames
    }

    /// The name of a frame's function.
    pub fn name(&self, frame: FrameId) -> &Arc<str> {
        &self[self[frame].function].name
    }

    /// The row to which a frame belongs.
    pub fn site(&self, frame: FrameId, by_line: bool) -> Site {
        let Frame { function, ref file, line, .. } = self[frame];
        Site { function, file: file.clone().filter(|_| by_line), line: line.filter(|_| by_line) }
    }

    /// Such as `solve` or `solve (grid.c:12)`.
    pub fn label(&self, site: &Site) -> String {
        let name = &self[site.function].name;
        let file = site.file.as_deref().and_then(|file| Path::new(file).file_name());
        match (file.map(|file| file.display()), site.line) {
            (Some(file), Some(line)) => format!("{name} ({file}:{line})"),
            (Some(file), None) => format!("{name} ({file})"),
            (None, _) => name.to_string(),
        }
    }

    /// What breaks ties between rows.
    pub(super) fn order(&self, site: &Site) -> impl Ord + use<> {
        (self[site.function].name.clone(), site.file.clone(), site.line, site.function)
    }

    pub(super) fn function(&mut self, name: Arc<str>, module: Option<Arc<Module>>) -> FunctionId {
        let build = module.as_ref().map(|module| match module.build_id.is_empty() {
            true => Build::Path(module.path.clone()),
            false => Build::Id(module.build_id.clone()),
        });
        FunctionId(*self.function_ids.entry((name.clone(), build)).or_insert_with(|| {
            self.functions.push(Function { name, module });
            self.functions.len() as u32 - 1
        }))
    }

    pub(super) fn frame(&mut self, frame: Frame) -> FrameId {
        FrameId(self.frames.id(frame))
    }

    /// A frame with no address.
    pub(super) fn named(&mut self, name: &str) -> FrameId {
        let function = self.function(name.into(), None);
        let (module, file, line) = (None, None, None);
        self.frame(Frame { function, module, offset: 0, file, line, is_inlined: false })
    }

    pub(super) fn push(&mut self, callers: Option<StackId>, frame: FrameId) -> StackId {
        StackId(self.stacks.id((callers, frame)))
    }

    /// Adds what `other` has, in its order. Gives the id here of each of its frames and stacks.
    pub(super) fn adopt(&mut self, other: Self) -> (Vec<FrameId>, Vec<StackId>) {
        let functions = other.functions.into_iter().map(|it| self.function(it.name, it.module));
        let functions = Vec::from_iter(functions);
        let frame =
            |it: Frame| self.frame(Frame { function: functions[it.function.index()], ..it });
        let frames = Vec::from_iter(other.frames.items.into_iter().map(frame));
        let mut stacks = Vec::<StackId>::new();
        for (callers, leaf) in other.stacks.items {
            stacks.push(self.push(callers.map(|it| stacks[it.index()]), frames[leaf.index()]));
        }
        (frames, stacks)
    }
}

impl Index<FunctionId> for Stacks {
    type Output = Function;

    fn index(&self, id: FunctionId) -> &Function {
        &self.functions[id.index()]
    }
}

impl Index<FrameId> for Stacks {
    type Output = Frame;

    fn index(&self, id: FrameId) -> &Frame {
        &self.frames.items[id.index()]
    }
}

/// Gives equal items one number.
#[derive(Debug)]
pub(super) struct Interned<T> {
    pub items: Vec<T>,
    ids: HashMap<T, u32>,
}

impl<T> Default for Interned<T> {
    fn default() -> Self {
        Self { items: Vec::new(), ids: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> Interned<T> {
    pub fn id(&mut self, item: T) -> u32 {
        *self.ids.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u32 - 1
        })
    }
}
