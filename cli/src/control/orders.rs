//! Gives an order, if the recording is the user's own.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use roctap_recording::read::process_files_below;
use roctap_recording::window::{CONTROL_FILE, Order};
use roctap_support::private;

use crate::launch::directory::is_ours;
use crate::launch::removal::holds_order;

/// A recording that the user may steer.
pub struct Target {
    root: PathBuf,
    /// There are several if each rank has its own.
    directories: BTreeSet<PathBuf>,
    user: u32,
}

impl Target {
    pub fn find(root: &Path) -> Result<Self> {
        let shown = root.display();
        private::check_path(root).with_context(|| format!("cannot control {shown}"))?;
        let found = fs::metadata(root)
            .with_context(|| format!("cannot read {shown} (has `roctap record` started yet?)"))?;
        ensure!(
            found.is_dir(),
            "{shown} is not a directory; give the one that `roctap record` writes to"
        );
        #[allow(unsafe_code)]
        // SAFETY: takes no argument.
        let user = unsafe { libc::geteuid() };
        let refusal = |owner| {
            format!(
                "{shown} is user {owner}'s recording, and only its owner may control it; run this as that user"
            )
        };
        // In a directory that several users may write to, the files say whose recording it is.
        ensure!(found.uid() == user || found.mode() & 0o022 != 0, refusal(found.uid()));
        let files = process_files_below(root).with_context(|| format!("cannot list {shown}"))?;
        let owners = BTreeSet::from_iter(
            files.iter().filter_map(|it| Some(fs::symlink_metadata(it).ok()?.uid())),
        );
        let owner =
            if owners.contains(&user) { user } else { *owners.first().unwrap_or(&found.uid()) };
        ensure!(owner == user, refusal(owner));
        ensure!(
            !files.is_empty()
                || fs::read_dir(root)?.flatten().all(|entry| is_ours(&entry.file_name())),
            "{shown} holds no recording; give the directory that `roctap record` writes to"
        );
        let mut directories =
            BTreeSet::from_iter(files.iter().filter_map(|it| Some(it.parent()?.into())));
        if directories.is_empty() {
            directories.insert(root.into());
        }
        Ok(Self { root: root.into(), directories, user })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Its process files, as they are now.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        process_files_below(&self.root)
            .with_context(|| format!("cannot list {}", self.root.display()))
    }

    pub fn give(&self, starts: bool) -> Result<()> {
        self.directories.iter().try_for_each(|directory| {
            let path = directory.join(CONTROL_FILE);
            self.give_at(&path, starts)
                .with_context(|| format!("cannot give the order in {}", path.display()))
        })
    }

    fn give_at(&self, path: &Path, starts: bool) -> Result<()> {
        let mut options = File::options();
        options
            .read(true)
            .write(true)
            .create(true)
            .mode(0o600)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let file = options.open(path)?;
        let found = file.metadata()?;
        ensure!(
            found.is_file() && found.uid() == self.user && found.nlink() == 1,
            "it is not a plain file of yours; remove it"
        );
        ensure!(holds_order(&file), "it holds something other than an order; move it away");
        if found.mode() & 0o077 != 0 {
            file.set_permissions(Permissions::from_mode(0o600))?;
        }
        // Some file systems have no locks. Of two orders at once, one then wins, as it would anyway.
        let _ = file.lock();
        file.set_len(Order(file.metadata()?.len()).next(starts).0)?;
        Ok(())
    }
}

/// The order that stands in a directory.
pub fn standing(directory: &Path) -> Order {
    Order(fs::symlink_metadata(directory.join(CONTROL_FILE)).map_or(0, |found| found.len()))
}
