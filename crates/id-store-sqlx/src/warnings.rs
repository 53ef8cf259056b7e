//! Seeing PostgreSQL's warnings through sqlx, which passes them on only as tracing events.

use std::cell::Cell;
use std::sync::LazyLock;

use tracing::instrument::WithSubscriber;
use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Event, Level, Metadata, Subscriber, span};

tokio::task_local! {
    static WAS_WARNED: Cell<bool>;
}

/// Two, because while a process has only one subscriber, tracing asks the *current thread's* whether
/// an event is wanted, and caches a no for every thread.
static LISTENERS: LazyLock<[Dispatch; 2]> =
    LazyLock::new(|| [Listener, Listener].map(Dispatch::new));

/// Runs `work`, in which [`take_warning`] can be called.
pub(crate) async fn listening<T>(work: impl Future<Output = T>) -> T {
    let work = work.with_subscriber(LISTENERS[0].clone());
    WAS_WARNED.scope(Cell::new(false), work).await
}

/// Whether a warning has come since the last call.
pub(crate) fn take_warning() -> bool {
    WAS_WARNED.with(Cell::take)
}

struct Listener;

impl Subscriber for Listener {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "sqlx::postgres::notice" && *metadata.level() == Level::WARN
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::WARN)
    }

    fn event(&self, _: &Event<'_>) {
        let _ = WAS_WARNED.try_with(|was_warned| was_warned.set(true));
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
