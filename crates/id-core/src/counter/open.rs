//! Finding or creating a generator's record: what `open` and `create` have in common.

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

/// A generator that lives in a record.
pub(crate) trait Open: Sized {
    type Config: Config;

    /// Opens it through [`find`], to which it passes `creation`.
    fn start(
        counter: Counter,
        config: Self::Config,
        creation: Creation,
    ) -> impl Future<Output = Result<Self>> + Send;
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

async fn start<G: Open>(
    store: impl HiSource + 'static,
    config: G::Config,
    creation: Creation,
) -> Result<G> {
    let counter = Counter::new(store, config.base())?;
    let name = counter.name().to_owned();
    let started = G::start(counter, config, creation).await;
    started.map_err(|error| error.about(&name))
}

/// The record as found, which may be in doubt or of another kind. `blueprint` gives the definition
/// and mark of a new one.
pub(crate) async fn find(
    counter: &Counter,
    creation: Creation,
    blueprint: impl Fn() -> Result<(Definition, i64)> + Sync,
) -> Result<Snapshot> {
    let timeout = counter.timeout();
    if creation == Creation::Always {
        // Sent once: after a lost reply, a second attempt would take our own record for another's.
        let created = retry(timeout, || counter.read()).await?.is_none() && {
            let (definition, mark) = blueprint()?;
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
            let (definition, mark) = blueprint()?;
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
