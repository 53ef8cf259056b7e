//! Describing, advancing, recovering and dropping many counters.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::advance::{Advance, IfMissing};
use super::description::Description;
use super::records::{delete, describe_with_slots, names, read};
use super::sweep::{Outcome, sweep};
use crate::config::BaseConfig;
use crate::counter::recovery::{self, Past};
use crate::counter::{Counter, Snapshot};
use crate::retry::{DEFAULT_TIMEOUT, once};
use crate::store::GROUP_SEPARATOR;
use crate::{Error, ErrorKind, HiSource, Result};

/// How many bad rows an error names.
const MAX_SHOWN: usize = 10;

/// Works on many counters at once, such as one for each tenant.
///
/// A counter that is damaged, locked or cannot be changed gets its own error, and the rest go on. If
/// the store becomes unavailable, or 256 counters in a row are, the whole call fails and says how far
/// it got. It is safe to repeat.
///
/// ```
/// use id_core::admin::Bulk;
/// use id_core::{MemoryStore, Sequence};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> id_core::Result<()> {
/// let store = MemoryStore::new();
/// for name in ["tenant/1/orders", "tenant/10/orders"] {
///     Sequence::create(store.clone(), name).await?;
/// }
/// let bulk = Bulk::new(store);
/// assert_eq!(bulk.drop("tenant/1/").await?.len(), 1);
/// assert_eq!(bulk.describe("").await?[0].name, "tenant/10/orders");
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Bulk {
    store: Arc<dyn HiSource>,
    dry_run: bool,
    on_progress: Arc<dyn Fn(usize, usize) + Send + Sync>,
    on_outcome: Observer,
}

type Observer = Arc<dyn Fn(&Outcome<()>) + Send + Sync>;

impl Bulk {
    /// Works on the counters of `store`.
    pub fn new(store: impl HiSource + 'static) -> Self {
        Self {
            store: Arc::new(store),
            dry_run: false,
            on_progress: Arc::new(|_, _| {}),
            on_outcome: Arc::new(|_| {}),
        }
    }

    /// Changes nothing, and reports what would be done.
    #[must_use]
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.dry_run = dry_run;
        self
    }

    /// Calls `report` with how many counters are done, and how many there are. A call that reads
    /// first and then writes counts through them twice.
    #[must_use]
    pub fn on_progress(mut self, report: impl Fn(usize, usize) + Send + Sync + 'static) -> Self {
        self.on_progress = Arc::new(report);
        self
    }

    /// Calls `report` with each outcome of an advance, a recovery or a drop as soon as it is known,
    /// so that a call which fails or is cancelled loses none.
    #[must_use]
    pub fn on_outcome(mut self, report: impl Fn(&Outcome<()>) + Send + Sync + 'static) -> Self {
        self.on_outcome = Arc::new(report);
        self
    }

    /// [Describes](super::describe) the counters that start with `prefix`, sorted by name.
    ///
    /// # Errors
    /// The store's error.
    pub async fn describe(&self, prefix: &str) -> Result<Vec<Outcome<Description>>> {
        let groups = self.groups(prefix).await?;
        let describe = |name: String, slots: Vec<String>| async move {
            unless_dropped(describe_with_slots(&self.counter(&name)?, Some(slots)).await)
        };
        self.read_each(groups, describe).await
    }

    /// Makes each named counter skip every value up to its own, and lists those that had not got that
    /// far. It never moves one back, and ends no doubt but that of a creation which was cut off.
    ///
    /// ```
    /// use id_core::admin::{Bulk, IfMissing};
    /// use id_core::{MemoryStore, Sequence};
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> id_core::Result<()> {
    /// let store = MemoryStore::new();
    /// let rows = vec![("order-no/acme".into(), 122)];
    /// for outcome in Bulk::new(store.clone()).advance(rows, IfMissing::CreateSequence).await? {
    ///     outcome.result?;
    /// }
    /// assert_eq!(Sequence::open(store, "order-no/acme").await?.next_value().await?, 123);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// `InvalidInput` if any row cannot be applied. All are checked first, so nothing has then been
    /// changed. Or the store's error.
    pub async fn advance(
        &self,
        rows: Vec<(String, i64)>,
        if_missing: IfMissing,
    ) -> Result<Vec<Outcome<()>>> {
        let store = Arc::clone(&self.store);
        let advance = &Advance { store, if_missing };
        let plan = |name: String, past: i64| async move {
            let step = advance.plan(&self.counter(&name)?, past).await?;
            Ok(step.map(|step| (past, step)))
        };
        let apply = |name: String, (past, step)| async move {
            if !self.dry_run {
                advance.apply(&self.counter(&name)?, past, step).await?;
            }
            Ok(Some(()))
        };
        self.change_each(self.check_rows(rows, plan).await?, apply)
            .await
    }

    /// Ends the doubt of each counter that starts with `prefix` at its stored position, and lists
    /// those counters. **If the store did lose a write, IDs will repeat.**
    ///
    /// It is for an operator who knows that nothing was lost, as after a clean restart. A counter
    /// whose record shows a loss is refused. Counters that recover by themselves are left to do so.
    ///
    /// # Errors
    /// The store's error.
    pub async fn recover_with_nothing_lost(&self, prefix: &str) -> Result<Vec<Outcome<()>>> {
        let recover = |name: String, _slots| async move {
            let counter = self.counter(&name)?;
            let Some(snapshot) = unless_dropped(read(&counter).await)? else {
                return Ok(None);
            };
            if !snapshot.in_doubt() || snapshot.definition.recovers_alone() {
                return Ok(None);
            }
            let recovered = self.recover_one(&counter, snapshot, Past::StoredPosition);
            recovered.await.map(Some)
        };
        self.change_each(self.groups(prefix).await?, recover).await
    }

    /// [Recovers](super::recover) each named counter past its value, and lists those that were in
    /// doubt. One that is not in doubt, and is past its value already, needs nothing.
    ///
    /// # Errors
    /// `InvalidInput` if any row cannot be applied. All are checked first, so nothing has then been
    /// changed. Or the store's error.
    pub async fn recover(&self, rows: Vec<(String, i64)>) -> Result<Vec<Outcome<()>>> {
        let check = |name: String, past: i64| async move {
            let snapshot = read(&self.counter(&name)?).await?;
            if !snapshot.in_doubt() {
                return recovery::check_is_past(&snapshot, past).map(|()| None);
            }
            recovery::check_recovery(&snapshot, Past::Value(past))?;
            Ok(Some((snapshot, past)))
        };
        let recover = |name: String, (snapshot, past): (Snapshot, i64)| async move {
            let counter = self.counter(&name)?;
            let recovered = self.recover_one(&counter, snapshot, Past::Value(past));
            recovered.await.map(Some)
        };
        self.change_each(self.check_rows(rows, check).await?, recover)
            .await
    }

    /// [Drops](super::drop) the counters that start with `prefix`, and lists them.
    ///
    /// # Errors
    /// `InvalidInput` unless the prefix ends in `/`, which keeps `tenant/1` from taking `tenant/10`
    /// with it. Or the store's error.
    pub async fn drop(&self, prefix: &str) -> Result<Vec<Outcome<()>>> {
        if !prefix.ends_with('/') {
            let problem =
                format!("the prefix {prefix:?} must end in /, or it takes longer names too");
            return Err(Error::invalid(problem));
        }
        let drop = |name: String, slots: Vec<String>| async move {
            if self.dry_run {
                return Ok(Some(()));
            }
            // The name first: without it, running generators create no more slots.
            for record in [name].iter().chain(&slots) {
                delete(&*self.store, record).await?;
            }
            Ok(Some(()))
        };
        self.change_each(self.groups(prefix).await?, drop).await
    }

    fn counter(&self, name: &str) -> Result<Counter> {
        Counter::new(Arc::clone(&self.store), &BaseConfig::new(name))
    }

    async fn recover_one(&self, counter: &Counter, snapshot: Snapshot, past: Past) -> Result<()> {
        if self.dry_run {
            return recovery::check_recovery(&snapshot, past);
        }
        once(DEFAULT_TIMEOUT, recovery::recover(counter, snapshot, past)).await
    }

    /// Each counter's name with the names of its worker slots, from a single listing.
    async fn groups(&self, prefix: &str) -> Result<BTreeMap<String, Vec<String>>> {
        let mut groups = BTreeMap::<String, Vec<String>>::new();
        let listed = if prefix.contains(char::is_control) {
            BTreeSet::new()
        } else {
            names(&*self.store, prefix).await?
        };
        for name in listed {
            match name.split_once(GROUP_SEPARATOR) {
                Some((owner, _)) => groups.entry(owner.into()).or_default().push(name),
                None => drop(groups.entry(name).or_default()),
            }
        }
        Ok(groups)
    }

    /// The plan for each row that needs a change, unless any row is bad.
    async fn check_rows<P: Send, F: Future<Output = Result<Option<P>>> + Send>(
        &self,
        rows: Vec<(String, i64)>,
        plan: impl Fn(String, i64) -> F + Sync,
    ) -> Result<BTreeMap<String, P>> {
        let mut by_name = BTreeMap::new();
        for (name, past) in rows {
            if let Some(other) = by_name.insert(name.clone(), past)
                && other != past
            {
                let problem = format!("it is given twice, with {other} and with {past}");
                return Err(Error::invalid(problem).about(&name));
            }
        }
        let unchanged = |error: Error| error.with_context("nothing was changed");
        let mut plans = BTreeMap::new();
        let mut bad_rows = Vec::new();
        for Outcome { name, result } in self.read_each(by_name, plan).await.map_err(unchanged)? {
            match result {
                Ok(plan) => drop(plans.insert(name, plan)),
                Err(error) if error.is_retryable() => return Err(unchanged(error)),
                Err(error) => bad_rows.push(error),
            }
        }
        if !bad_rows.is_empty() {
            return Err(bad_rows_error(&bad_rows));
        }
        Ok(plans)
    }

    async fn read_each<I: Send, T: Send, F: Future<Output = Result<Option<T>>> + Send>(
        &self,
        inputs: BTreeMap<String, I>,
        work: impl Fn(String, I) -> F + Sync,
    ) -> Result<Vec<Outcome<T>>> {
        sweep(&*self.store, inputs, work, &|_| {}, &*self.on_progress).await
    }

    async fn change_each<I: Send, F: Future<Output = Result<Option<()>>> + Send>(
        &self,
        inputs: BTreeMap<String, I>,
        work: impl Fn(String, I) -> F + Sync,
    ) -> Result<Vec<Outcome<()>>> {
        sweep(
            &*self.store,
            inputs,
            work,
            &*self.on_outcome,
            &*self.on_progress,
        )
        .await
    }
}

/// `None` for a counter that was dropped after it was listed.
fn unless_dropped<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn bad_rows_error(errors: &[Error]) -> Error {
    let shown = errors
        .iter()
        .take(MAX_SHOWN)
        .map(|error| format!("\n  {error}"));
    Error::invalid(format!(
        "nothing was changed, because {} of the rows cannot be applied:{}",
        errors.len(),
        String::from_iter(shown)
    ))
}

impl fmt::Debug for Bulk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Bulk").field("dry_run", &self.dry_run)).finish_non_exhaustive()
    }
}
