//! Noticing `fork`, after which a child has a copy of all that its parent's handles hold.

use crate::{Error, ErrorKind, Result};

/// The process that opened a handle.
#[derive(Clone, Debug, Default)]
pub(crate) struct Process(forkguard::Guard);

impl Process {
    /// It costs one load. A guard reports a fork only once, so this asks a copy.
    #[inline(always)]
    pub fn has_forked(&self) -> bool {
        self.0.clone().detected_fork()
    }

    /// Call it before taking a lock, which one of the parent's threads may have held.
    pub fn check(&self) -> Result<()> {
        if !self.has_forked() {
            return Ok(());
        }
        let problem = "this handle was opened before a fork, so its IDs are also the parent's";
        Err(Error::new(ErrorKind::Refused, problem)
            .with_remedy("connect the store and open the counters after the fork"))
    }
}
