//! Finding or creating a generator's record: what `open` and `create` have in common.

use futures_util::TryFutureExt;

use crate::config::Config;
use crate::counter::{Counter, Snapshot, not_found, recovery};
use crate::model::Definition;
use crate::retry::{ROUNDS, contended, once, retry};
use crate::{Error, ErrorKind, HiSource, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Creation {
    Never,
    IfMissing,
    Always,
}

/// The config of a generator that lives in a record.
pub(crate) trait Blueprint: Config {
    /// Refuses settings that cannot work, before the store is asked.
    fn prepare(&self, _: &Counter, _: Creation) -> Result<()> {
        Ok(())
    }

    /// The definition and the mark of a new record. The store has answered by then.
    fn new_record(&self, counter: &Counter) -> Result<(Definition, i64)>;
}

/// A generator that lives in a record.
pub(crate) trait Open: Sized {
    type Config: Blueprint;

    /// `found` is its record, which may be in doubt or of another kind.
    fn start(
        counter: Counter,
        config: Self::Config,
        found: Snapshot,
    ) -> impl Future<Output = Result<Self>> + Send;
}

/// A generator that a `Keyed` can hold.
pub(crate) trait Cached: Open {
    /// Whether another clone, a local view or a refill task uses this handle's blocks.
    fn is_held_elsewhere(&self) -> bool;

    /// Whether the last look for the record ended in `NotFound`.
    fn has_lost_its_counter(&self) -> bool;
}

pub(crate) async fn open<G: Open>(store: impl HiSource + 'static, config: G::Config) -> Result<G> {
    let creation = if config.base().create_if_missing {
        Creation::IfMissing
    } else {
        Creation::Never
    };
    start(store, config, creation).await
}

pub(crate) async fn create<G: Open>(
    store: impl HiSource + 'static,
    config: G::Config,
) -> Result<G> {
    start(store, config, Creation::Always).await
}

/// Fails as `open` with `create_if_missing`, or else `create`, would if the record were missing. It
/// writes no record.
pub(crate) async fn check_creation(
    store: impl HiSource + 'static,
    config: &impl Blueprint,
) -> Result<()> {
    let counter = Counter::new(store, config.base())?;
    config.prepare(&counter, Creation::Always)?;
    // No counter has this name, so no record can be in the way.
    let absent = counter.member("");
    let check = || async {
        let (definition, _) = config.new_record(&counter)?;
        if config.base().create_if_missing {
            recovery::check_implicit_creation(&definition)?;
        }
        counter.store().check_creation().await
    };
    if config.base().create_if_missing {
        retry(counter.timeout(), || absent.read().and_then(|_| check())).await
    } else {
        retry(counter.timeout(), || absent.read()).await?;
        once(counter.timeout(), check()).await
    }
}

async fn start<G: Open>(
    store: impl HiSource + 'static,
    config: G::Config,
    creation: Creation,
) -> Result<G> {
    let counter = Counter::new(store, config.base())?;
    let name = counter.name().to_owned();
    let started = async {
        let found = find(&counter, &config, creation).await?;
        G::start(counter, config, found).await
    };
    started.await.map_err(|error| error.about(&name))
}

async fn find(counter: &Counter, config: &impl Blueprint, creation: Creation) -> Result<Snapshot> {
    config.prepare(counter, creation)?;
    let timeout = counter.timeout();
    if creation == Creation::Always {
        // Sent once: after a lost reply, a second attempt would take our own record for another's.
        let created = retry(timeout, || counter.read()).await?.is_none() && {
            let (definition, mark) = config.new_record(counter)?;
            once(timeout, recovery::create(counter, &definition, mark)).await?
        };
        if !created {
            let error = Error::new(ErrorKind::AlreadyExists, "it exists already");
            return Err(error.with_remedy("open it, or pick another name"));
        }
    }
    let attempt = || async {
        for _ in 0..ROUNDS {
            if let Some(snapshot) = counter.read().await? {
                return Ok(snapshot);
            }
            if creation != Creation::IfMissing {
                return Err(not_found());
            }
            let (definition, mark) = config.new_record(counter)?;
            recovery::check_implicit_creation(&definition)?;
            recovery::create(counter, &definition, mark).await?;
        }
        Err(contended())
    };
    let snapshot = retry(timeout, attempt).await?;
    if counter.store_is_guarded() && !snapshot.definition.guarded {
        tracing::warn!(
            counter = counter.name(),
            "this counter was created as trusted, so it is not protected if the store loses data; \
             to protect it, create it anew through a guarded store"
        );
    }
    Ok(snapshot)
}
