//! Noticing that a file was deleted or replaced.

use std::io;
use std::path::PathBuf;

#[cfg(not(target_os = "linux"))]
use file_id::{FileId, get_file_id};

use crate::failure::Failure;

/// A path, and the file that it led to. Never opened: closing it would drop SQLite's locks.
pub(crate) struct FileIdentity {
    pub path: PathBuf,
    id: FileId,
}

impl FileIdentity {
    pub fn of(path: PathBuf) -> io::Result<Self> {
        get_file_id(&path).map(|id| Self { path, id })
    }

    pub fn check_unchanged(&self) -> Result<(), Failure> {
        match get_file_id(&self.path) {
            Ok(id) if id == self.id => Ok(()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
            _ => Err(Failure::Replaced),
        }
    }
}

#[cfg(target_os = "linux")]
type FileId = (u32, u32, u64);

/// Asks for the inode alone. Once a file's times have been read, Linux updates them at its next
/// write, and the commit's fsync takes half as long again.
#[cfg(target_os = "linux")]
fn get_file_id(path: &std::path::Path) -> io::Result<FileId> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
    let found = statx(CWD, path, AtFlags::empty(), StatxFlags::INO)?;
    Ok((found.stx_dev_major, found.stx_dev_minor, found.stx_ino))
}
