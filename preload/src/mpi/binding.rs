//! Decides, at an export's first call, where it leads and whether it is traced.

use std::ffi::CString;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use roctap_plugin_api::mpi::FUNCTIONS;
use roctap_plugin_api::mpi::private::{Host, Interest};
use roctap_support::{guard, link_map, say_once};

use super::exports::{Entry, SLOTS, TARGETS, traced, unbound};
use super::library::Library;
use super::lookups::Definition;
use super::role::{Kind, Role};
use super::weak;
use crate::process;

/// What a traced call needs.
pub struct Route {
    pub role: Role,
    pub host: &'static Host,
    pub library: &'static Library,
}

static ROUTES: [OnceLock<Route>; FUNCTIONS.len()] = [const { OnceLock::new() }; _];

/// By slot, the next definition, or zero.
static NEXT: [AtomicUsize; SLOTS] = [const { AtomicUsize::new(0) }; _];

/// The next definition and the route of a slot that has led to [`traced`].
#[inline(always)]
pub fn route(slot: usize) -> Option<(usize, &'static Route)> {
    Some((NEXT.get(slot)?.load(Acquire), ROUTES.get(slot / 2)?.get()?))
}

/// The code that a call is to continue in.
///
/// # Safety
/// `entry` is that of an export's call.
pub unsafe extern "C" fn resolve(entry: *const Entry) -> usize {
    /// `MPI_ERR_OTHER` in two of the three ABIs, and an error in all.
    extern "C" fn fail() -> i32 {
        16
    }
    // SAFETY: every entry has these two.
    let (slot, caller) = unsafe { ((*entry).slot, (*entry).caller) };
    guard(|| bind(slot, caller)).flatten().unwrap_or(fail as *const () as usize)
}

fn bind(slot: usize, caller: usize) -> Option<usize> {
    process::start_early();
    let function = FUNCTIONS[slot / 2].to_str().ok()?;
    let (role, name) = (Role::of(function)?, format!("{}{function}", ["", "P"][slot % 2]));
    let Some(next) = Definition::of(&CString::new(&*name).ok()?, caller) else {
        say_once!("the program called {name}, which no loaded library defines; the call fails");
        return None;
    };
    // The start of a second library is the only sign that the first may not be everyone's.
    let starts = role.kind == Kind::Init;
    if starts {
        weak::withdraw_from_all();
        if !next.is_everyones {
            TARGETS.iter().for_each(|target| target.store(unbound as *mut (), Release));
        }
    }
    let route = new_route(role, caller)
        .filter(|route| next.is_everyones || route.library.code.contains(&next.address));
    if route.is_some() || next.is_everyones {
        NEXT[slot].store(next.address, Release);
    }
    let target = route.map_or(next.address, |route| {
        ROUTES[slot / 2].get_or_init(|| route);
        traced as *const () as usize
    });
    if next.is_everyones && !starts {
        TARGETS[slot].store(target as *mut (), Release);
    }
    Some(target)
}

fn new_route(role: Role, caller: usize) -> Option<Route> {
    // It is asked once, since a tool that joined later would know of no communicator.
    static HOST: OnceLock<Option<(&Host, Interest)>> = OnceLock::new();
    let find = || {
        // SAFETY: the host's symbol has this type, and the host is never unloaded.
        let host = unsafe { &*(link_map::find(c"roctap_private_mpi")? as *const Host) };
        Some((host, (host.interest)()))
    };
    let (host, interest) = (*HOST.get_or_init(find))?;
    match (interest, role.kind) {
        (Interest::Everything, _) | (Interest::Start, Kind::Init) => {
            Some(Route { role, host, library: Library::get(caller)? })
        }
        _ => None,
    }
}

/// Keeps the libraries that the exports lead to from being unloaded.
pub fn pin() {
    let next = || NEXT.iter().map(|next| next.load(Relaxed)).filter(|&next| next != 0);
    let known: Vec<_> = next().chain(Library::address()).collect();
    let mut paths = Vec::new();
    if !known.is_empty() {
        link_map::for_each(|object| {
            let span = object.span();
            paths.extend(known.iter().any(|it| span.contains(it)).then(|| object.path.to_owned()));
        });
    }
    paths.iter().for_each(|path| link_map::pin(path));
}
