//! Noticing that a file was deleted or replaced.

use std::io;
use std::path::PathBuf;

#[cfg(not(target_os = "linux"))]
use file_id::{FileId, get_file_id};

use crate::failure::Failure;

/// A path, and which file it led to. The file is never opened here, because closing it would drop
/// SQLite's locks.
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

/// The device and the inode.
#[cfg(target_os = "linux")]
type FileId = (u64, u64);

/// Asks for the inode alone. Once a file's times have been read, Linux updates them at its next
/// write, and the commit's fsync takes half as long again.
#[cfg(target_os = "linux")]
fn get_file_id(path: &std::path::Path) -> io::Result<FileId> {
    use std::os::unix::fs::MetadataExt;

    use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};

    match statx(CWD, path, AtFlags::empty(), StatxFlags::INO) {
        Ok(file) => Ok((
            makedev(file.stx_dev_major, file.stx_dev_minor),
            file.stx_ino,
        )),
        // Linux before 4.11 has no statx, and some sandboxes block it.
        Err(rustix::io::Errno::NOSYS) => path.metadata().map(|file| (file.dev(), file.ino())),
        Err(error) => Err(error.into()),
    }
}
