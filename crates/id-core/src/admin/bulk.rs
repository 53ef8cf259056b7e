//! Describing, recovering and dropping many counters, with the round trips overlapped.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use futures_util::stream::{self, StreamExt};

use super::records::{delete, names, read};
use super::{Description, describe_with_slots};
use crate::config::BaseConfig;
use crate::counter::recovery::{self, Past};
use crate::counter::{Counter, Snapshot};
use crate::retry::{DEFAULT_TIMEOUT, once};
use crate::store::GROUP_SEPARATOR;
use crate::{Error, ErrorKind, HiSource, Result};

/// How many counters are worked on at once.
const AT_ONCE: usize = 256;
/// How many bad rows an error names.
const MAX_SHOWN: usize = 10;

/// Works on many counters at once, such as one for each tenant.
///
/// A counter that is damaged or cannot be changed gets its own error, and the rest go on. If the
/// store becomes unavailable, the whole call fails. It is safe to repeat.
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
}

/// What became of one counter.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// The counter's name.
    pub name: String,
    /// Its own result.
    pub result: Result<T>,
}

impl Bulk {
    /// Works on the counters of `store`.
    pub fn new(store: impl HiSource + 'static) -> Self {
        Self {
            store: Arc::new(store),
            dry_run: false,
            on_progress: Arc::new(|_, _| {}),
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

    /// [Describes](super::describe) the counters that start with `prefix`, sorted by name.
    ///
    /// # Errors
    /// The store's error.
    pub async fn describe(&self, prefix: &str) -> Result<Vec<Outcome<Description>>> {
        let groups = self.groups(prefix).await?;
        let describe = |name: String, slots: Vec<String>| async move {
            describe_with_slots(&self.counter(&name)?, Some(slots)).await
        };
        Ok(still_there(self.for_each(groups, describe).await?))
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
            let snapshot = read(&counter).await?;
            if !snapshot.in_doubt() || snapshot.definition.recovers_alone() {
                return Ok(None);
            }
            let recovered = self.recover_one(&counter, snapshot, Past::StoredPosition);
            recovered.await.map(Some)
        };
        let outcomes = self.for_each(self.groups(prefix).await?, recover).await?;
        Ok(with_work(still_there(outcomes)))
    }

    /// [Recovers](super::recover) each named counter past its value, and lists those that were in
    /// doubt. One that is not in doubt, and is past its value already, needs nothing.
    ///
    /// # Errors
    /// `InvalidInput` if any row cannot be applied. All are checked first, so nothing has then been
    /// changed. Or the store's error.
    pub async fn recover(&self, rows: Vec<(String, i64)>) -> Result<Vec<Outcome<()>>> {
        let mut by_name = BTreeMap::new();
        for (name, past) in rows {
            if let Some(other) = by_name.insert(name.clone(), past).filter(|&it| it != past) {
                let problem = format!("it is given twice, with {other} and with {past}");
                return Err(Error::invalid(problem).about(&name));
            }
        }
        let check = |name: String, past: i64| async move {
            let snapshot = read(&self.counter(&name)?).await?;
            if !snapshot.in_doubt() {
                return recovery::check_is_past(&snapshot, past).map(|()| None);
            }
            recovery::check_recovery(&snapshot, Past::Value(past))?;
            Ok(Some((snapshot, past)))
        };
        let checked = with_work(self.for_each(by_name, check).await?);
        let bad_rows = Vec::from_iter(checked.iter().filter_map(|it| it.result.as_ref().err()));
        if !bad_rows.is_empty() {
            return Err(bad_rows_error(&bad_rows));
        }
        let recover = |name: String, (snapshot, past): (Snapshot, i64)| async move {
            let counter = self.counter(&name)?;
            self.recover_one(&counter, snapshot, Past::Value(past))
                .await
        };
        let plans = checked
            .into_iter()
            .filter_map(|it| Some((it.name, it.result.ok()?)));
        self.for_each(plans.collect(), recover).await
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
                return Ok(());
            }
            // The name first: without it, running generators create no more slots.
            for record in [name].iter().chain(&slots) {
                delete(&*self.store, record).await?;
            }
            Ok(())
        };
        self.for_each(self.groups(prefix).await?, drop).await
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

    async fn for_each<I: Send, T: Send, F: Future<Output = Result<T>> + Send>(
        &self,
        inputs: BTreeMap<String, I>,
        work: impl Fn(String, I) -> F + Sync,
    ) -> Result<Vec<Outcome<T>>> {
        let (total, work) = (inputs.len(), &work);
        let named = move |(name, input): (String, I)| async move {
            let result = work(name.clone(), input).await;
            let result = result.map_err(|error| error.about(&name));
            Outcome { name, result }
        };
        let mut running = stream::iter(inputs).map(named).buffered(AT_ONCE).boxed();
        let mut outcomes = Vec::with_capacity(total);
        while let Some(outcome) = running.next().await {
            if let Some(error) = outcome.result.as_ref().err().filter(|it| it.is_retryable()) {
                return Err(error.clone());
            }
            outcomes.push(outcome);
            (self.on_progress)(outcomes.len(), total);
        }
        Ok(outcomes)
    }
}

/// Leaves out the counters that were dropped after they were listed.
fn still_there<T>(mut outcomes: Vec<Outcome<T>>) -> Vec<Outcome<T>> {
    outcomes.retain(|it| !matches!(&it.result, Err(error) if error.kind() == ErrorKind::NotFound));
    outcomes
}

/// Leaves out the counters that needed nothing.
fn with_work<T>(outcomes: Vec<Outcome<Option<T>>>) -> Vec<Outcome<T>> {
    let had_work = |Outcome { name, result }: Outcome<Option<T>>| {
        result.transpose().map(|result| Outcome { name, result })
    };
    outcomes.into_iter().filter_map(had_work).collect()
}

fn bad_rows_error(errors: &[&Error]) -> Error {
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
