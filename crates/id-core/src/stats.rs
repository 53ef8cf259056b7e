//! What a handle has done so far.

use std::time::Duration;

/// The figures of one handle and its clones, for metrics. Taking them does not call the store, and
/// keeping them costs a draw nothing.
///
/// ```
/// use id_core::{HiLo, HiLoConfig, MemoryStore, Refill};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> id_core::Result<()> {
/// let config = HiLoConfig::new("orders").max(1000).refill(Refill::fixed(10));
/// let orders = HiLo::create(MemoryStore::new(), config).await?;
/// orders.next_range(3).await?;
/// let stats = orders.stats();
/// assert_eq!((stats.issued, stats.held), (3, 7));
/// assert_eq!((stats.headroom, stats.span), (990, 1000));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Stats {
    /// IDs that can be drawn without the store. For a Snowflake: the most that its lease allows.
    pub held: u64,
    /// IDs that were handed out. What a [local view](crate::LocalHiLo) has taken counts in full.
    pub issued: u64,
    /// Reservations that were granted. For a Snowflake: claims and renewals.
    pub refills: u64,
    /// Draws that had to wait.
    pub waits: u64,
    /// How long those draws waited, in all.
    pub waited: Duration,
    /// Attempts to reserve that failed. Most are retried, and reach no caller.
    pub failures: u64,
    /// Draws that ended in an error.
    pub errors: u64,
    /// Times that this handle moved the counter past a possible loss in the store, or followed a
    /// colocated server through a restart or a failover.
    pub recoveries: u64,
    /// IDs that nobody had reserved when the store was last asked. For a Snowflake: the most that
    /// one worker can issue before the layout ends.
    pub headroom: u64,
    /// IDs that the counter has in all, so `headroom / span` is the share that is left. For a
    /// sequence that cycles: one lap, and the headroom is then larger.
    pub span: u64,
}

#[cfg(feature = "metrics")]
impl Stats {
    /// Copies the figures to the recorder of the [`metrics`] crate, with the one label `counter`. Call
    /// it before each scrape, or on a timer. Give each generator or [`Keyed`](crate::Keyed) a label
    /// of its own.
    ///
    /// The counters are `ids_issued_total`, `ids_refills_total`, `ids_waits_total`,
    /// `ids_failures_total`, `ids_errors_total` and `ids_recoveries_total`. The gauges are `ids_held`,
    /// `ids_headroom`, `ids_span` and `ids_waited_seconds`. The last only rises, but that crate's
    /// counters hold no fractions.
    ///
    /// It takes `metrics` 0.24 or 0.25, and **records nothing unless your exporter uses the same one**.
    /// If Cargo.lock has both, run `cargo update metrics@0.25 --precise 0.24.6`.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> id_core::Result<()> {
    /// # let orders = id_core::HiLo::create(id_core::MemoryStore::new(), "orders").await?;
    /// orders.stats().record_metrics("orders");
    /// # Ok(())
    /// # }
    /// ```
    pub fn record_metrics(&self, counter: &str) {
        let labels = [("counter", counter.to_owned())];
        let total = |name: &'static str, value: u64, help: &'static str| {
            metrics::describe_counter!(name, help);
            metrics::counter!(name, &labels).increment(rise(name, counter, value));
        };
        total("ids_issued_total", self.issued, "IDs handed out");
        total("ids_refills_total", self.refills, "Reservations granted");
        total("ids_waits_total", self.waits, "Draws that had to wait");
        total("ids_failures_total", self.failures, "Failed store calls");
        total("ids_errors_total", self.errors, "Draws that got no ID");
        total("ids_recoveries_total", self.recoveries, "Losses overcome");

        let gauge = |name: &'static str, value: f64, help: &'static str| {
            metrics::describe_gauge!(name, help);
            metrics::gauge!(name, &labels).set(value);
        };
        gauge("ids_held", self.held as f64, "IDs in memory");
        gauge("ids_headroom", self.headroom as f64, "IDs not yet reserved");
        gauge("ids_span", self.span as f64, "IDs of the counter in all");
        let waited = self.waited.as_secs_f64();
        gauge("ids_waited_seconds", waited, "Time that draws have waited");
    }
}

/// How much a total has risen since the current recorder was last told of it. StatsD has only
/// increments, so its exporter drops an absolute value.
#[cfg(feature = "metrics")]
fn rise(metric: &'static str, label: &str, total: u64) -> u64 {
    use std::collections::BTreeMap;
    use std::sync::Mutex;

    static RECORDED: Mutex<BTreeMap<(usize, &str, String), u64>> = Mutex::new(BTreeMap::new());
    let recorder = metrics::with_recorder(|recorder| std::ptr::from_ref(recorder).addr());
    let mut recorded = crate::lock::lock(&RECORDED);
    let before = recorded
        .entry((recorder, metric, label.into()))
        .or_default();
    // Figures that were taken at the same time can be recorded out of order.
    let rise = total.saturating_sub(*before);
    *before += rise;
    rise
}
