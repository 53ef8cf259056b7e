//! The recent answer to a question that many callers have at once.

use std::time::{Duration, Instant};

use id_core::Result;
use id_core::internal::SystemMoment;
use tokio::sync::Mutex;

/// How long an answer about who is the primary holds. What a replaced one grants meanwhile must stay
/// within the second that recovery adds as its margin.
pub(crate) const HOLDS_FOR: Duration = Duration::from_millis(250);

/// Lets one caller ask at a time, and shares the outcome with those for whom it is new enough.
pub(crate) struct Recent<T>(Mutex<Option<LastAnswer<T>>>);

struct LastAnswer<T> {
    result: Result<T>,
    asked: SystemMoment,
    answered: Instant,
}

impl<T: Clone> Recent<T> {
    pub fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// An answer that was asked for less than `max_age` before this call, or during it.
    pub async fn get<F>(&self, max_age: Duration, ask: impl FnOnce() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (called, called_instant) = (SystemMoment::now(), Instant::now());
        let mut last = self.0.lock().await;
        if let Some(outcome) = &*last {
            let is_new_enough = match outcome.result {
                // The age counts from the question, because the answer may have been long on its way.
                Ok(_) => called
                    .since(outcome.asked)
                    .is_some_and(|age| age.is_zero() || age < max_age),
                // All who waited for it share a failure, so that they do not each ask in turn.
                Err(_) => called_instant < outcome.answered,
            };
            if is_new_enough {
                return outcome.result.clone();
            }
        }
        let asked = SystemMoment::now();
        // Boxed, because asking is rare and its future is large.
        let result = Box::pin(ask()).await;
        *last = Some(LastAnswer {
            result: result.clone(),
            asked,
            answered: Instant::now(),
        });
        result
    }
}
