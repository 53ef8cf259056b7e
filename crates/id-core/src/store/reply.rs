//! What a store keeps, and what it answers.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::SystemTime;

use tokio::time::Instant;

use super::Confirmation;

/// A random token, new whenever a record's definition changes or its mark is lowered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Revision(i64);

impl Revision {
    /// The revision that was stored as `token`.
    pub fn new(token: i64) -> Self {
        Self(token)
    }

    /// The number to store. Any `i64` can occur.
    pub fn get(self) -> i64 {
        self.0
    }
}

/// What a store keeps under one name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// How much has been handed out: `0..=i64::MAX`.
    pub mark: i64,
    /// Versioned text that only this crate reads.
    pub definition: String,
    /// Tells this definition from every other.
    pub revision: Revision,
}

impl Record {
    /// A record with these contents.
    pub fn new(mark: i64, definition: impl Into<String>, revision: Revision) -> Self {
        Self {
            mark,
            definition: definition.into(),
            revision,
        }
    }
}

/// Which server answered, and when.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Witness {
    /// Changes whenever the server may have lost a committed write, and never comes back to an
    /// earlier value. A store that cannot lose one may give a constant.
    pub incarnation: String,
    /// An incarnation that notices more losses than `incarnation` does, and that changes whenever
    /// that one does. It is for a store whose records were stamped with `incarnation` alone.
    #[doc(hidden)]
    pub long_incarnation: Option<String>,
    /// The server's clock.
    pub time: SystemTime,
}

impl Witness {
    /// A witness with these contents.
    pub fn new(incarnation: impl Into<String>, time: SystemTime) -> Self {
        Self {
            incarnation: incarnation.into(),
            long_incarnation: None,
            time,
        }
    }

    /// Adds a [long incarnation](Self::long_incarnation).
    #[must_use]
    #[doc(hidden)]
    pub fn with_long_incarnation(mut self, long_incarnation: impl Into<String>) -> Self {
        self.long_incarnation = Some(long_incarnation.into());
        self
    }
}

/// One server, from one start to the next. A [colocated](super::Durability::Colocated) store names
/// it in each reply.
///
/// It must differ after every start of the server, and between any two servers. It must be read on
/// the connection, and in the transaction, that did the work. **Only a writable server may name
/// it**: on one that is read-only, the call must fail as `Unavailable`.
#[derive(Clone, Copy, Debug, Eq)]
pub struct ServerRun {
    digest: u64,
    has_asynchronous_standby: bool,
    sent_at: Option<Instant>,
}

impl ServerRun {
    /// The run that this text stands for. Runs are equal if their texts are.
    pub fn new(text: &str) -> Self {
        Self {
            digest: digest(text),
            has_asynchronous_standby: false,
            sent_at: None,
        }
    }

    /// Says when the request left the store's queues, which must be before the run was read. The
    /// reply then confirms the run as of that moment, and not as of the call.
    #[must_use]
    #[doc(hidden)]
    pub fn with_sent_at(self, sent_at: Instant) -> Self {
        let sent_at = Some(sent_at);
        Self { sent_at, ..self }
    }

    pub(super) fn sent_at(self) -> Option<Instant> {
        self.sent_at
    }

    /// Another run for each `count`, so that a shared counter's set-back counts as a restart does.
    pub(crate) fn after_losses(self, count: u64) -> Self {
        let digest = digest((self.digest, count));
        Self { digest, ..self }
    }

    /// Says whether a standby that lacks some commits could replace this server. A counter that
    /// is shared with writers who hold blocks then warns when it is opened.
    #[must_use]
    #[doc(hidden)]
    pub fn with_asynchronous_standby(self, has_asynchronous_standby: bool) -> Self {
        Self {
            has_asynchronous_standby,
            ..self
        }
    }

    pub(crate) fn has_asynchronous_standby(self) -> bool {
        self.has_asynchronous_standby
    }
}

fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl PartialEq for ServerRun {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

/// The outcome of a call, with a witness if the request asked for one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply<T> {
    /// The outcome.
    pub value: T,
    /// Read atomically with the operation.
    pub witness: Option<Witness>,
    /// The run of the server that answered, if the store is colocated.
    pub run: Option<ServerRun>,
    pub(crate) confirmation: Option<Confirmation>,
}

impl<T> Reply<T> {
    /// A reply with these contents.
    pub fn new(value: T, witness: Option<Witness>) -> Self {
        Self {
            value,
            witness,
            run: None,
            confirmation: None,
        }
    }

    /// Sets the [run](Self::run).
    #[must_use]
    pub fn with_run(self, run: Option<ServerRun>) -> Self {
        Self { run, ..self }
    }

    /// Lets this reply confirm its run for all the counters of the store that owns `confirmation`.
    #[must_use]
    #[doc(hidden)]
    pub fn with_confirmation(mut self, confirmation: Confirmation) -> Self {
        self.confirmation = Some(confirmation);
        self
    }
}

/// The outcome of a reservation. Only `Granted` changed anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reserved {
    /// The caller owns `(from, to]`.
    #[non_exhaustive]
    Granted {
        /// The mark before the call.
        found: i64,
        /// The higher of `found` and the request's floor.
        from: i64,
        /// The mark after the call.
        to: i64,
    },
    /// Less than `least` is left below the limit.
    #[non_exhaustive]
    Short {
        /// The mark.
        found: i64,
    },
    /// The record is at another revision.
    #[non_exhaustive]
    Stale {
        /// The mark.
        found: i64,
    },
    /// There is no such record.
    Missing,
}

impl Reserved {
    /// [`Granted`](Self::Granted), with these contents.
    pub fn granted(found: i64, from: i64, to: i64) -> Self {
        Self::Granted { found, from, to }
    }

    /// [`Short`](Self::Short), with this mark.
    pub fn short(found: i64) -> Self {
        Self::Short { found }
    }

    /// [`Stale`](Self::Stale), with this mark.
    pub fn stale(found: i64) -> Self {
        Self::Stale { found }
    }
}

/// One page of names.
///
/// Over all pages, each record that existed throughout appears at least once, in any order. A page
/// may be empty and not be the last.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// The names on this page.
    pub names: Vec<String>,
    /// The cursor of the next page, in any form the store likes. `None` on the last.
    pub next: Option<String>,
}

impl Page {
    /// A page with these contents.
    pub fn new(names: Vec<String>, next: Option<String>) -> Self {
        Self { names, next }
    }

    /// A page of a store that lists in order, `limit` names at a time. The cursor is the last name.
    pub fn ordered(names: Vec<String>, limit: usize) -> Self {
        let next = names.last().filter(|_| names.len() >= limit).cloned();
        Self { names, next }
    }
}

/// A setting of a store that puts the promise at risk.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What is wrong.
    pub problem: String,
    /// What to do about it.
    pub fix: String,
}

impl Finding {
    /// A finding with these contents.
    pub fn new(problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            problem: problem.into(),
            fix: fix.into(),
        }
    }
}
