//! The future of a single draw.
//!
//! Written by hand because the compiler does not inline an `async fn`'s state machine into its
//! caller, and that call costs half as much again as the atomic add.

use std::future::poll_fn;
use std::task::Poll;

use futures_util::future::BoxFuture;

use crate::Result;

/// Tries `fast` when it is first polled, and otherwise awaits `slow`.
#[inline(always)]
pub(crate) fn fast_or<'a, G: Sync>(
    generator: &'a G,
    fast: impl Fn(&G) -> Option<i64> + Send,
    slow: impl Fn(&'a G) -> BoxFuture<'a, Result<i64>> + Send,
) -> impl Future<Output = Result<i64>> + Send {
    let mut waiting: Option<BoxFuture<'a, Result<i64>>> = None;
    poll_fn(
        #[inline(always)]
        move |context| {
            if waiting.is_none()
                && let Some(value) = fast(generator)
            {
                return Poll::Ready(Ok(value));
            }
            let waiting = waiting.get_or_insert_with(|| slow(generator));
            waiting.as_mut().poll(context)
        },
    )
}
