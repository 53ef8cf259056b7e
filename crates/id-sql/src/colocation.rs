//! Whether a store is colocated after all, and what it says of a standby that lags. No I/O.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use id_core::Durability;
use id_core::store::kit::StoreOptions;
use id_core::store::{Finding, ServerRun};

pub(crate) struct Colocation {
    options: StoreOptions,
    /// Whether the server has a run. The first connection decides, since handles cannot switch.
    has_run: OnceLock<bool>,
    /// What the last audit found.
    has_asynchronous_standby: AtomicBool,
}

impl Colocation {
    pub fn new(options: StoreOptions) -> Self {
        Self {
            options,
            has_run: OnceLock::new(),
            has_asynchronous_standby: AtomicBool::new(false),
        }
    }

    /// On a server with no run, a store that would be colocated is trusted.
    pub fn durability(&self) -> Durability {
        if self.lacks_run() {
            return Durability::Trusted;
        }
        self.options.durability
    }

    /// Only a store that would be colocated finds that out.
    pub fn lacks_run(&self) -> bool {
        self.has_run.get() == Some(&false)
    }

    pub fn is_on(&self) -> bool {
        self.durability() == Durability::Colocated
    }

    pub fn is_undecided(&self) -> bool {
        self.is_on() && self.has_run.get().is_none()
    }

    pub fn decide(&self, has_run: bool) {
        self.has_run.get_or_init(|| has_run);
    }

    pub fn note_standby(&self, is_asynchronous: bool) {
        self.has_asynchronous_standby
            .store(is_asynchronous, Relaxed);
    }

    pub fn run(&self, text: &str) -> ServerRun {
        ServerRun::new(text).with_asynchronous_standby(self.has_asynchronous_standby.load(Relaxed))
    }

    /// What to tell a user who keeps counters of ours here, and has not said where their rows are.
    pub fn standby_finding(&self) -> Option<Finding> {
        let has_standby = self.has_asynchronous_standby.load(Relaxed);
        (has_standby && !self.options.is_durability_chosen).then(|| {
            Finding::new(
                "it may have an asynchronous standby, whose promotion can lose commits. That \
                 matters only if the rows that get IDs from its counters are elsewhere",
                "if they are in this database, set the durability to colocated, which silences this. \
                 If not, replicate synchronously, or on PostgreSQL create the counters as guarded",
            )
        })
    }
}
