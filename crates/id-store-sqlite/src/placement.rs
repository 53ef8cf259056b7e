//! Asking the operating system where a file is. `audit.rs` judges the answers. Everything here
//! blocks.

use std::path::Path;

/// An answer, or why the system gave none.
pub(crate) type Answer<T> = Result<T, String>;

pub(crate) struct Placement {
    /// Whether the file itself, and not a folder above it, is a mount point.
    pub mounted_alone: Answer<bool>,
    /// How many names the file has. Symbolic links do not count.
    pub hard_links: Answer<u64>,
    /// The number by which Linux's `statfs` names the kind of file system.
    pub file_system: Answer<u32>,
}

impl Placement {
    /// Follows symbolic links, as SQLite does before it names the log.
    pub fn of(path: &Path) -> Self {
        if path.is_file() {
            return Self {
                mounted_alone: is_mount_point(path),
                hard_links: count_hard_links(path),
                file_system: file_system(path),
            };
        }
        // A file that is yet to be created gets one name, on its folder's file system.
        Self {
            mounted_alone: Ok(false),
            hard_links: Ok(1),
            file_system: file_system(path.parent().unwrap_or(path)),
        }
    }
}

#[cfg(target_os = "linux")]
fn is_mount_point(path: &Path) -> Answer<bool> {
    use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};

    let mount_root = StatxAttributes::MOUNT_ROOT;
    match statx(CWD, path, AtFlags::empty(), StatxFlags::empty()) {
        Ok(found) if found.stx_attributes_mask.contains(mount_root) => {
            Ok(found.stx_attributes.contains(mount_root))
        }
        Ok(_) => Err("this kernel does not tell, as Linux does from 5.8".into()),
        Err(rustix::io::Errno::NOSYS) => Err("statx is missing or blocked".into()),
        Err(error) => Err(format!("statx failed: {error}")),
    }
}

#[cfg(target_os = "linux")]
fn file_system(path: &Path) -> Answer<u32> {
    let found = rustix::fs::statfs(path).map_err(|error| format!("statfs failed: {error}"))?;
    // The field's width and sign differ between processors. The number is its low 32 bits.
    Ok(found.f_type as u32)
}

#[cfg(unix)]
fn count_hard_links(path: &Path) -> Answer<u64> {
    let found = path
        .metadata()
        .map_err(|error| format!("stat failed: {error}"))?;
    Ok(std::os::unix::fs::MetadataExt::nlink(&found))
}

#[cfg(not(target_os = "linux"))]
fn is_mount_point(_: &Path) -> Answer<bool> {
    Err("that check needs Linux".into())
}

#[cfg(not(target_os = "linux"))]
fn file_system(_: &Path) -> Answer<u32> {
    Err("that check needs Linux".into())
}

#[cfg(not(unix))]
fn count_hard_links(_: &Path) -> Answer<u64> {
    Err("that check needs Unix".into())
}
