//! Named regions for a Rust program, which needs no link flag for them and no profiler.
//!
//! The functions of `roctap/regions.h` are looked up once. If they are absent, a region does nothing.

use std::ffi::{CString, c_char};
use std::marker::PhantomData;
use std::sync::OnceLock;

use crate::runtime::sys::{Library, unnoticed};

type ByName = unsafe extern "C" fn(*const u8, usize);
type ById = extern "C" fn(u64);

struct Functions {
    push: ByName,
    pop: ByName,
    push_id: ById,
    pop_id: ById,
    register: unsafe extern "C" fn(u64, *const c_char),
}

fn functions() -> Option<&'static Functions> {
    static FUNCTIONS: OnceLock<Option<Functions>> = OnceLock::new();
    // SAFETY: the header gives each function the type that it is stored as.
    let find = || unsafe {
        Some(Functions {
            push: Library::GLOBAL.function(c"roctap_region_push_n")?,
            pop: Library::GLOBAL.function(c"roctap_region_pop_n")?,
            push_id: Library::GLOBAL.function(c"roctap_region_push_id")?,
            pop_id: Library::GLOBAL.function(c"roctap_region_pop_id")?,
            register: Library::GLOBAL.function(c"roctap_region_register")?,
        })
    };
    // The lookup is outside the cell's lock, as it takes the loader's, which a caller may hold.
    let found = FUNCTIONS.get().unwrap_or_else(|| {
        let found = unnoticed(find);
        FUNCTIONS.get_or_init(|| found)
    });
    found.as_ref()
}

/// A part of the program that `roctap record --profile functions` counts and times. It ends when
/// this is dropped.
///
/// ```
/// use roctap_plugin_api::Region;
///
/// let _solving = Region::new("solve");
/// for _ in 0..10 {
///     let _step = Region::new("step");
/// }
/// ```
///
/// It belongs to its thread, so it cannot be held across an `await` in a task that may move.
#[derive(Debug)]
#[must_use = "the region ends when this is dropped, so bind it to a variable such as `_region`"]
pub struct Region<'a> {
    key: Key<'a>,
    on_this_thread: PhantomData<*const ()>,
}

#[derive(Debug)]
enum Key<'a> {
    Name(&'a str),
    Id(u64),
}

impl<'a> Region<'a> {
    /// Begins a region. A NUL ends its name.
    pub fn new(name: &'a str) -> Self {
        // SAFETY: the pointer and length describe `name`.
        functions().inspect(|it| unsafe { (it.push)(name.as_ptr(), name.len()) });
        Self { key: Key::Name(name), on_this_thread: PhantomData }
    }

    /// Begins the region that `id` was [registered](Self::register) for. Any other id is ignored.
    pub fn with_id(id: u64) -> Self {
        functions().inspect(|it| (it.push_id)(id));
        Self { key: Key::Id(id), on_this_thread: PhantomData }
    }

    /// Makes any number stand for a name, in all threads. An id keeps its first name.
    pub fn register(id: u64, name: &str) {
        if let Some(functions) = functions()
            && let Ok(name) = CString::new(name.split('\0').next().unwrap_or_default())
        {
            // SAFETY: the name is a C string.
            unsafe { (functions.register)(id, name.as_ptr()) };
        }
    }
}

impl Drop for Region<'_> {
    fn drop(&mut self) {
        functions().inspect(|it| match self.key {
            // SAFETY: the pointer and length describe `name`.
            Key::Name(name) => unsafe { (it.pop)(name.as_ptr(), name.len()) },
            Key::Id(id) => (it.pop_id)(id),
        });
    }
}
