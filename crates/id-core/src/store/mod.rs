//! What a store must do, for people who write one.
//!
//! Implement [`HiSource`], then run the conformance suite of the `testing` feature on it.

pub mod kit;

pub(crate) mod backlog;
pub(crate) mod confirmation;
pub(crate) mod external_source;
mod memory;
pub(crate) mod memory_source;
mod reply;
mod request;
pub(crate) mod wrapper;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

/// The attribute that an implementation of [`HiSource`] needs.
pub use async_trait::async_trait;

pub(crate) use self::confirmation::{Confirmation, Freshness, Moment};
use self::external_source::ExternalSource;
pub use self::memory::MemoryStore;
pub use self::reply::{Finding, Page, Record, Reply, Reserved, Revision, ServerRun, Witness};
pub use self::request::{Get, List, Reserve, Swap};
use crate::retry::{ROUNDS, contended};
use crate::setting::keyword;
use crate::{Error, ErrorKind, Result};

/// Ends the first part of a record's name. Users' names never hold it.
///
/// Records whose names have the same first part form a group. A store that spreads records over
/// several servers keeps each group on one.
pub const GROUP_SEPARATOR: char = '\u{1f}';

/// A store of named, durable counters: the one primitive under every generator.
///
/// # Contract
///
/// - **Atomic.** Each call acts on one [`Record`] at one moment, in one order for all clients.
/// - **Durable.** A change is committed before it is reported. A store that may still lose it
///   says so in [`durability`](Self::durability).
/// - **At most once.** A call that fails, times out or is dropped may have taken effect. The store
///   does not send it again: the generators retry, and lose only a gap.
/// - **Exact.** Marks are exact over `0..=i64::MAX`.
/// - **Opaque.** A name is 1 to 300 bytes of case-sensitive text without NUL. Names and
///   definitions are data, and come back byte for byte.
/// - **Witnessed.** If a request's `witness` is set, the reply carries a [`Witness`] that was read
///   atomically with the operation, even if the record is absent.
/// - **Located.** A [colocated](Durability::Colocated) store names the [`ServerRun`] in every reply.
/// - **Honest errors.** What may pass by itself is [`Unavailable`](crate::ErrorKind::Unavailable),
///   and is retried. No message holds a password.
#[async_trait]
pub trait HiSource: Send + Sync {
    /// Reads one record.
    ///
    /// # Errors
    /// The store's own. An absent record is `None`, not an error.
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>>;

    /// Creates, replaces or deletes a record if it is as expected, and says whether it was.
    /// [`Swap::matches`] and [`Swap::result`] state the rule.
    ///
    /// # Errors
    /// The store's own. A record that is not as expected is `false`, not an error.
    async fn swap(&self, request: Swap) -> Result<Reply<bool>>;

    /// Lists one page of the names that start with a prefix. For operators: no generator calls it.
    ///
    /// # Errors
    /// The store's own.
    async fn list(&self, request: List) -> Result<Page>;

    /// Whether a committed write can be lost.
    fn durability(&self) -> Durability;

    /// Raises a mark and grants the span, by the rule of [`Reserve::decide`]. It never creates a
    /// record.
    ///
    /// The default reads, then swaps the mark. Override it to take one round trip.
    ///
    /// # Errors
    /// The store's own. A refusal is a [`Reserved`], not an error.
    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        for _ in 0..ROUNDS {
            let read = Get::new(&request.name).witness(request.witness);
            let read = self.get(read).await?;
            let outcome = request.decide(read.value.as_ref());
            let (Reserved::Granted { found, to, .. }, Some(record)) = (outcome, read.value) else {
                return Ok(Reply::new(outcome, read.witness).with_run(read.run));
            };
            let raised = Record { mark: to, ..record };
            let swap = Swap::replace(&request.name, request.revision, raised)
                .if_mark(found)
                .witness(request.witness);
            let swapped = self.swap(swap).await?;
            if swapped.value {
                // The swap's witness, because the server may have changed since the read.
                return Ok(Reply::new(outcome, swapped.witness).with_run(swapped.run));
            }
        }
        Err(contended())
    }

    /// Names the store's settings that put the promise at risk. The default knows of none.
    ///
    /// # Errors
    /// The store's own.
    async fn audit(&self) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }

    /// Fails if creating a record and reserving from it would, as for a missing privilege. It
    /// creates no record, but may create the table that holds them.
    ///
    /// The default only reads, so it shows no more than that the store answers.
    ///
    /// # Errors
    /// The store's own.
    async fn check_creation(&self) -> Result<()> {
        self.get(Get::new(GROUP_SEPARATOR)).await.map(drop)
    }

    /// The sequence that fills a table's column, for
    /// [`ExternalIds::column`](crate::ExternalIds::column). It does not ask the server yet.
    ///
    /// # Errors
    /// `InvalidInput` if the store's database has no such sequences, which is the default.
    fn column_source(&self, table: &str, column: &str) -> Result<Arc<dyn ExternalSource>> {
        let problem =
            format!("this store has no sequence behind the column {column:?} of {table:?}");
        Err(Error::new(ErrorKind::InvalidInput, problem).with_remedy(
            "use the PostgreSQL that has the table, or `memory:` in a test. On any store, a HiLo can \
             fill a column that nothing else numbers",
        ))
    }
}

impl fmt::Debug for dyn HiSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HiSource")
            .field("durability", &self.durability())
            .finish_non_exhaustive()
    }
}

/// Whether a store can lose a committed write. A counter records this when it is created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Durability {
    /// It never does. Nothing that a handle holds expires, and a loss stops the handles that see it.
    Trusted,
    /// It may, but then its [incarnation](Witness::incarnation) changes, or the whole
    /// [group](GROUP_SEPARATOR) of records vanishes.
    Guarded,
    /// It may, but only together with the rows that the IDs go into, which are on the same server.
    /// Each reply names the server's [run](ServerRun). This is the default on PostgreSQL and MySQL.
    ///
    /// **No ID repeats while the database loses nothing. If it loses commits, no two rows that it
    /// keeps share an ID.** As with `nextval`, draw an ID after its transaction has begun, and use
    /// it only in that one. Counters are stored as trusted ones.
    Colocated,
}

impl FromStr for Durability {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        keyword("durability", text)
    }
}
