//! Finds the path that a call is counted on.

use roctap_plugin_common::pause;
use roctap_recording::tree::Role;

use super::{Tracker, limits_of};
use crate::event::Callee;
use crate::tree::{Path, Site};

/// Beyond this depth, and this many paths, only a call's direct caller is kept. So a tree's size
/// has a bound that the program's code sets, however it recurses.
pub const MAX_EXACT_DEPTH: u32 = 256;
pub const MAX_EXACT_PATHS: usize = 1 << 18;

impl Tracker {
    /// The path for a call from the top frame, which is hidden if the call is not to be recorded.
    /// `None` if the disk or the memory is full.
    pub(super) fn path_for(&mut self, callee: Callee) -> Option<&'static Path> {
        let scope = self.frames.top().path.scope();
        let is_exact = scope.role == Role::Exact;
        let depth = if is_exact { scope.depth as usize } else { self.frames.len() - 1 };
        if pause::is_paused() || self.plan.max_depth.is_some_and(|max| depth >= max) {
            return self.hidden_path();
        }
        let site = self.site_for(callee)?;
        self.path_to(site)
    }

    pub(super) fn site_for(&mut self, callee: Callee) -> Option<&'static Site> {
        let (tree, plan) = (&mut self.tree, self.plan);
        let prepare = |site: &Site| site.throttle.restart(limits_of(plan, site));
        tree.find_site(callee).or_else(|| {
            self.careful.attempt(|| {
                // A thread's first hook comes before it can name itself.
                tree.table.follow_thread_name();
                tree.add_site(callee, prepare)
            })
        })
    }

    /// Stands for the top frame's callees that are not recorded. Their own callees may be.
    pub(super) fn hidden_path(&mut self) -> Option<&'static Path> {
        let (scope, tree) = (self.frames.top().path.scope(), &mut self.tree);
        scope.find_hidden_child().or_else(|| self.careful.attempt(|| tree.add_hidden_child(scope)))
    }

    pub(super) fn path_to(&mut self, site: &'static Site) -> Option<&'static Path> {
        let scope = self.frames.top().path.scope();
        let parent = self.tree.position(scope);
        let may_be_exact = scope.role == Role::Exact && scope.depth < MAX_EXACT_DEPTH;
        if may_be_exact && let Some(path) = self.tree.find_path(parent, site, Role::Exact) {
            return Some(path);
        }
        let role = match may_be_exact && self.tree.path_count() < MAX_EXACT_PATHS {
            true => Role::Exact,
            false if self.is_open(site, scope) => Role::FoldedRecursive,
            false => Role::Folded,
        };
        let tree = &mut self.tree;
        let known = tree.find_path(parent, site, role);
        known.or_else(|| {
            self.careful.attempt(|| tree.add_path(parent, site, (role, scope.depth + 1)))
        })
    }

    /// The quick path keeps no count of a site's open frames, so the exact ones are marked here, once
    /// for each path that calls are folded under.
    fn is_open(&mut self, site: &Site, scope: &Path) -> bool {
        if scope.role == Role::Exact && self.folded_under != Some(scope.id) {
            self.frames.iter().for_each(|frame| frame.path.site.leads_to.set(Some(scope.id)));
            self.folded_under = Some(scope.id);
        }
        site.open_folded.get() > 0 || site.leads_to.get() == self.folded_under
    }
}
