//! Doing the same to many counters with the round trips overlapped, and telling one counter's
//! trouble from the store's.

use std::collections::BTreeMap;

use futures_util::stream::{self, StreamExt};

use crate::retry::{DEFAULT_TIMEOUT, once};
use crate::store::Get;
use crate::{HiSource, Result};

/// How many counters are worked on at once.
const AT_ONCE: usize = 256;

/// What became of one counter.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// The counter's name.
    pub name: String,
    /// Its own result.
    pub result: Result<T>,
}

/// Runs `work` on each input, and returns the outcomes, sorted by name. `Ok(None)` is a counter that
/// needed nothing, and has no outcome. `observe` gets each outcome as it comes.
///
/// A locked row and a store that is down give the same error. It is the store's if every place in
/// the window fails in a row, or if at the end it cannot even read, which no row lock prevents.
pub(super) async fn sweep<I: Send, T: Send, F: Future<Output = Result<Option<T>>> + Send>(
    store: &dyn HiSource,
    inputs: BTreeMap<String, I>,
    work: impl Fn(String, I) -> F + Sync,
    observe: &(dyn Fn(&Outcome<T>) + Sync),
    on_progress: &(dyn Fn(usize, usize) + Sync),
) -> Result<Vec<Outcome<T>>> {
    let total = inputs.len();
    let work = &work;
    let named = move |(name, input): (String, I)| async move {
        let result = work(name.clone(), input).await.transpose()?;
        let result = result.map_err(|error| error.about(&name));
        Some(Outcome { name, result })
    };
    let mut running = stream::iter(inputs)
        .map(named)
        .buffer_unordered(AT_ONCE)
        .boxed();
    let mut outcomes = Vec::new();
    let (mut done, mut answered) = (0, 0);
    let mut unavailable_in_a_row = 0;
    let mut last_unavailable = None;
    while let Some(outcome) = running.next().await {
        done += 1;
        match outcome.as_ref().map(|outcome| &outcome.result) {
            Some(Err(error)) if error.is_retryable() => {
                unavailable_in_a_row += 1;
                last_unavailable = Some(error.clone());
            }
            _ => {
                answered += 1;
                unavailable_in_a_row = 0;
            }
        }
        outcomes.extend(outcome.inspect(observe));
        on_progress(done, total);
        if unavailable_in_a_row == AT_ONCE {
            break;
        }
    }
    drop(running);
    if let Some(error) = last_unavailable {
        let read = store.get(Get::new(error.counter().unwrap_or_default()));
        if unavailable_in_a_row == AT_ONCE || once(DEFAULT_TIMEOUT, read).await.is_err() {
            return Err(error.with_context(format!("stopped after {answered} of {total} counters")));
        }
    }
    outcomes.sort_unstable_by(|left, right| left.name.cmp(&right.name));
    Ok(outcomes)
}
