//! Moving a column's own sequence past the keys that it would otherwise give again.

use tokio::time::timeout;

use super::Take;
use super::blocks::ExternalBlocks;
use super::key_check::how_to_raise;
use super::reach::Reach;
use crate::lock::lock;
use crate::retry::timed_out;
use crate::{Error, ErrorKind, Result};

/// A search for keys that is due.
#[derive(Clone, Copy)]
pub(super) struct Search {
    /// The handle's highest grant, if a new run may have lost it.
    pub lost_grant: Option<i64>,
    /// A running handle never refuses, since the column's default would go on.
    pub may_refuse: bool,
    /// Whether it is made once more, if it fails in a way that may pass.
    pub may_repeat: bool,
}

impl Search {
    pub const AT_OPEN: Self = Self {
        lost_grant: None,
        may_refuse: true,
        may_repeat: false,
    };

    pub fn after_loss(lost_grant: Option<i64>) -> Self {
        Self {
            lost_grant,
            may_refuse: false,
            may_repeat: true,
        }
    }
}

#[derive(Default)]
struct KeysAhead {
    /// The largest key within reach, unless the keys run on from there.
    near: Option<i64>,
    /// The largest key, if it is beyond reach.
    far: Option<i64>,
    runs_on: bool,
}

impl ExternalBlocks {
    /// Makes the search that is due, and draws up to the floor. `drawn` is the first of the IDs that
    /// were just drawn, which must be checked too.
    pub(super) async fn mend(&self, drawn: Option<i64>) -> Result<()> {
        // Only a reading after a draw shows where a new or restarted sequence stands.
        let mut count = 0;
        while lock(&self.known).last.is_none() {
            self.exchange(|_| Take::new(count, 0, i64::MAX)).await?;
            count = 1 - count;
        }
        self.raise_floor(drawn).await?;
        while lock(&self.known).is_below_floor() {
            let drawn = self.exchange(|known| Take::new(u64::MAX, 0, known.floor));
            if !drawn.await?.took_values {
                break;
            }
        }
        Ok(())
    }

    async fn raise_floor(&self, drawn: Option<i64>) -> Result<()> {
        let before = lock(&self.known).clone();
        let (Some(search), Some(last)) = (before.search, before.last) else {
            return Ok(());
        };
        let step = before.sharing.increment();
        let reach = Reach::new(last, step, before.room.left);
        let limit = self.config.base.timeout / 2;
        let keys = self.find_keys(reach, reach.start(drawn), before.highest_id, step);
        let keys = timeout(limit, keys).await;
        let keys = match keys.unwrap_or_else(|_| Err(timed_out(limit))) {
            Ok(keys) => keys,
            Err(error) if error.is_retryable() && search.may_repeat => {
                if let Some(search) = &mut lock(&self.known).search {
                    search.may_repeat = false;
                }
                return Err(error);
            }
            Err(error) => {
                self.warn_of_unread_keys(error.problem());
                KeysAhead::default()
            }
        };
        if let Some(key) = keys.far {
            let problem = format!(
                "the largest key is {key}, too far ahead of the sequence, at {last}, to draw past"
            );
            if keys.runs_on && search.may_refuse {
                return Err(
                    Error::new(ErrorKind::Mismatch, problem).with_remedy(format!(
                        "rows were probably imported with their own keys, so {}",
                        how_to_raise(&*self.source, self.config.scheme)
                    )),
                );
            }
            let counter = self.source.name();
            tracing::warn!(
                counter,
                "{problem}. An insert fails if it meets such a key, so {}",
                how_to_raise(&*self.source, self.config.scheme)
            );
        }
        let lost_grant = search.lost_grant.filter(|&grant| grant <= reach.end());
        let mut known = lock(&self.known);
        if known.losses == before.losses {
            known.floor = keys.near.max(lost_grant).unwrap_or(0);
            known.search = None;
        }
        Ok(())
    }

    async fn find_keys(&self, reach: Reach, first: i64, last: i64, step: i64) -> Result<KeysAhead> {
        let largest_key = |values| self.source.largest_key(values, step);
        let largest = largest_key(first..=last).await?;
        if largest <= Some(reach.end()) {
            let near = largest;
            return Ok(KeysAhead {
                near,
                ..KeysAhead::default()
            });
        }
        let near = largest_key(first..=reach.end()).await?;
        let continuation = reach.continuation(near);
        let runs_on = !continuation.is_empty() && largest_key(continuation).await?.is_some();
        Ok(KeysAhead {
            near: near.filter(|_| !runs_on),
            far: largest,
            runs_on,
        })
    }

    pub(super) fn warn_of_unread_keys(&self, cause: &str) {
        tracing::warn!(
            counter = self.source.name(),
            "could not check for keys ahead of the sequence ({cause}). An insert fails if it meets \
             such a key, so {}",
            how_to_raise(&*self.source, self.config.scheme)
        );
    }
}
