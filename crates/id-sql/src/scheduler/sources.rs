//! What the last attempt on each of another application's counters has shown. Pure.

use std::collections::HashSet;

#[derive(Default)]
pub(super) struct SourceHistory {
    locked: HashSet<String>,
    /// Only the latest is kept, since a source that wants two turns at once is the busiest.
    quick: Option<String>,
}

impl SourceHistory {
    pub fn note_end(&mut self, source: &str, was_quick: bool) {
        self.locked.remove(source);
        if was_quick {
            self.quick = Some(source.into());
        } else {
            self.quick.take_if(|quick| quick == source);
        }
    }

    pub fn note_lock(&mut self, source: &str) {
        self.locked.insert(source.into());
    }

    pub fn was_locked(&self, source: &str) -> bool {
        self.locked.contains(source)
    }

    pub fn was_quick(&self, source: &str) -> bool {
        self.quick.as_deref() == Some(source)
    }
}
