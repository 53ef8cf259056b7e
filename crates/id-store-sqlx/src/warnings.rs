//! Seeing PostgreSQL's warnings through sqlx, which passes them on only as tracing events.
//!
//! That takes a scoped subscriber, and once a process has had one, tracing no longer forwards any
//! event to `log`. So it is used only where a warning matters: with a synchronous standby.

use std::cell::Cell;
use std::sync::{LazyLock, Once};

use id_core::Result;
use id_core::store::Finding;
use id_core::store::kit::StoreOptions;
use tracing::instrument::WithSubscriber;
use tracing::level_filters::{LevelFilter, STATIC_MAX_LEVEL};
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Event, Level, Metadata, Subscriber, span};

tokio::task_local! {
    static WAS_WARNED: Cell<bool>;
}

/// The subscriber, and a spare that is never used. While a process has only one subscriber, tracing
/// asks the *current thread's* whether an event is wanted, and caches a no for every thread.
static LISTENERS: LazyLock<[Dispatch; 2]> =
    LazyLock::new(|| [Listener, Listener].map(Dispatch::new));

/// Call this before [`listening`]. Returns false if nothing could be heard, and that is accepted.
pub(crate) fn prepare_to_listen(options: &StoreOptions) -> Result<bool> {
    if STATIC_MAX_LEVEL < LevelFilter::WARN {
        let risk = Finding::new(
            "the server has a synchronous standby, and a `max_level` feature of tracing has compiled \
             out the warning by which sqlx shows that a commit's wait for it was cancelled",
            "allow tracing's level `warn`, or use id-store-postgres, or leave the durability at its \
             default if the rows are in this database",
        );
        return options.refuse_unless_accepted(&risk).map(|()| false);
    }
    static ANNOUNCEMENT: Once = Once::new();
    ANNOUNCEMENT.call_once(|| {
        if tracing::dispatcher::get_default(|current| current.is::<NoSubscriber>()) {
            tracing::warn!(
                "the server has a synchronous standby, so the ID store must listen for its warnings \
                 with a tracing subscriber. From now on, tracing forwards no events to `log` in \
                 this process, unless its feature `log-always` is on"
            );
        }
    });
    Ok(true)
}

/// Runs `work`, in which [`take_warning`] can be called.
pub(crate) async fn listening<T>(work: impl Future<Output = T>) -> T {
    let work = work.with_subscriber(LISTENERS[0].clone());
    WAS_WARNED.scope(Cell::new(false), work).await
}

/// Whether a warning has come since the last call. Outside [`listening`], none ever has.
pub(crate) fn take_warning() -> bool {
    WAS_WARNED.try_with(Cell::take).unwrap_or(false)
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
