//! Finding or creating a generator's record: what `open` and `create` have in common.

use crate::counter::{Counter, Snapshot, not_found, recovery};
use crate::model::Definition;
use crate::retry::{ROUNDS, contended, once, retry};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Creation {
    Never,
    IfMissing,
    Always,
}

impl Creation {
    pub fn if_missing(create: bool) -> Self {
        if create { Self::IfMissing } else { Self::Never }
    }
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
            let message = "it exists already; open it, or pick another name";
            return Err(Error::new(ErrorKind::AlreadyExists, message));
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
