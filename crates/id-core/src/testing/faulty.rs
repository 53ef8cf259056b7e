//! A wrapper that makes any store slow and unreliable.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::lock::lock;
use crate::store::{Finding, Get, List, Page, Record, Reply, Reserve, Reserved, Swap, async_trait};
use crate::{Durability, Error, ErrorKind, ExternalSource, HiSource, Result};

/// What goes wrong in a [`FaultyStore`]. The default is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Faults {
    delay: Duration,
    jitter: Duration,
    fail_before_commit: f64,
    lose_reply: f64,
    hang: f64,
}

impl Faults {
    /// No faults.
    pub fn none() -> Self {
        Self::default()
    }

    /// Holds up every call this long.
    #[must_use]
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Holds up every call by a random time of up to this much more.
    #[must_use]
    pub fn jitter(self, jitter: Duration) -> Self {
        Self { jitter, ..self }
    }

    /// Fails this share of calls, from 0 to 1, before they take effect.
    #[must_use]
    pub fn fail_before_commit(mut self, share: f64) -> Self {
        self.fail_before_commit = share;
        self
    }

    /// Fails this share of calls after they took effect.
    #[must_use]
    pub fn lose_reply(mut self, share: f64) -> Self {
        self.lose_reply = share;
        self
    }

    /// Never answers this share of calls.
    #[must_use]
    pub fn hang(mut self, share: f64) -> Self {
        self.hang = share;
        self
    }
}

/// What a [`FaultyStore`] has been asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Calls {
    /// Calls of every kind.
    pub total: u64,
    /// Calls of `reserve`.
    pub reservations: u64,
    /// Calls that were made to fail or hang.
    pub faults: u64,
    /// The most calls that were ever under way at once.
    pub most_at_once: u64,
}

/// Wraps a store, counts its calls, and injects seeded [`Faults`]. Clones share both.
///
/// Draws from a table's own sequence go past it, with no faults.
#[derive(Clone, Debug)]
pub struct FaultyStore {
    inner: Arc<dyn HiSource>,
    state: Arc<Mutex<State>>,
}

#[derive(Debug)]
struct State {
    rng: fastrand::Rng,
    faults: Faults,
    calls: Calls,
    under_way: u64,
}

#[derive(PartialEq)]
enum Fault {
    Hang,
    FailBeforeCommit,
    LoseReply,
}

struct UnderWay<'a>(&'a Mutex<State>);

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        lock(self.0).under_way -= 1;
    }
}

impl FaultyStore {
    /// Wraps `inner`, with no faults yet. One seed gives one series of faults.
    pub fn new(inner: impl HiSource + 'static, seed: u64) -> Self {
        let state = State {
            rng: fastrand::Rng::with_seed(seed),
            faults: Faults::none(),
            calls: Calls::default(),
            under_way: 0,
        };
        Self {
            inner: Arc::new(inner),
            state: Arc::new(Mutex::new(state)),
        }
    }

    /// Sets the faults of calls that begin from now on.
    pub fn set_faults(&self, faults: Faults) {
        lock(&self.state).faults = faults;
    }

    /// The counts so far.
    pub fn calls(&self) -> Calls {
        lock(&self.state).calls
    }

    fn begin(&self) -> (Duration, Option<Fault>, UnderWay<'_>) {
        let mut state = lock(&self.state);
        let faults = state.faults;
        let delay = faults
            .delay
            .saturating_add(faults.jitter.mul_f64(state.rng.f64()));
        let shares = [
            (Fault::Hang, faults.hang),
            (Fault::FailBeforeCommit, faults.fail_before_commit),
            (Fault::LoseReply, faults.lose_reply),
        ];
        let fault = shares
            .into_iter()
            .find(|&(_, share)| state.rng.f64() < share);
        state.under_way += 1;
        state.calls.total += 1;
        state.calls.faults += u64::from(fault.is_some());
        state.calls.most_at_once = state.calls.most_at_once.max(state.under_way);
        (delay, fault.map(|(fault, _)| fault), UnderWay(&self.state))
    }

    async fn call<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let (delay, fault, _under_way) = self.begin();
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        let injected = |what| {
            Err(Error::new(
                ErrorKind::Unavailable,
                format!("injected fault: {what}"),
            ))
        };
        match fault {
            None => call.await,
            Some(Fault::Hang) => std::future::pending().await,
            Some(Fault::FailBeforeCommit) => injected("the call failed before its commit"),
            Some(Fault::LoseReply) => call.await.and(injected("the reply was lost")),
        }
    }
}

#[async_trait]
impl HiSource for FaultyStore {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.call(self.inner.get(request)).await
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        self.call(self.inner.swap(request)).await
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.call(self.inner.list(request)).await
    }

    fn durability(&self) -> Durability {
        self.inner.durability()
    }

    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        lock(&self.state).calls.reservations += 1;
        self.call(self.inner.reserve(request)).await
    }

    async fn audit(&self) -> Result<Vec<Finding>> {
        self.call(self.inner.audit()).await
    }

    async fn check_creation(&self) -> Result<()> {
        self.call(self.inner.check_creation()).await
    }

    fn column_source(&self, table: &str, column: &str) -> Result<Arc<dyn ExternalSource>> {
        self.inner.column_source(table, column)
    }
}
