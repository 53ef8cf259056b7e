//! Opening a new key up to its first write, to learn whether that would work.
//!
//! The generator's own `open` runs, so every check of the config, and of what the store's durability
//! allows, is the real one.

use std::sync::Arc;

use super::handle::{Handle, Store};
use crate::store::{Get, List, Page, Record, Reply, Swap, async_trait};
use crate::{Durability, Error, ErrorKind, HiSource, Result};

/// Ends a rehearsal that went well. It is not retried, and no store gives it.
const ENDED: ErrorKind = ErrorKind::Closed;

/// Fails if the counter that `config` names could not be created, supposing that it is missing.
pub(super) async fn rehearse<G: Handle>(store: &Store, config: G::Config) -> Result<()> {
    let store = Arc::new(Rehearsal(Arc::clone(store)));
    let opened = if G::creates_if_missing(&config) {
        G::open_in(store, config).await
    } else {
        G::create_in(store, config).await
    };
    match opened {
        Err(error) if error.kind() == ErrorKind::Refused => Err(with_the_migration(error)),
        Err(error) if error.kind() != ENDED => Err(error),
        _ => Ok(()),
    }
}

fn with_the_migration(error: Error) -> Error {
    let page = "docs/many-counters.md has a SQL store's table and grants, as a migration to copy";
    let remedy = match error.remedy() {
        Some(remedy) => format!("{remedy}. {page}"),
        None => page.into(),
    };
    error.with_remedy(remedy)
}

/// A store in which every record seems to be missing, and nothing is written.
struct Rehearsal(Store);

#[async_trait]
impl HiSource for Rehearsal {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        let mut reply = self.0.get(request).await?;
        reply.value = None;
        Ok(reply)
    }

    async fn swap(&self, _: Swap) -> Result<Reply<bool>> {
        self.0.check_creation().await?;
        Err(Error::new(ENDED, "the rehearsal has ended"))
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.0.list(request).await
    }

    fn durability(&self) -> Durability {
        self.0.durability()
    }
}
