//! The future of a single draw.
//!
//! Written by hand because the compiler inlines neither an `async fn`'s state machine nor a
//! `poll_fn` that has several callers, and that call costs half as much again as the atomic add.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;

use crate::Result;

/// Tries `fast` when it is first polled, and otherwise awaits `slow`.
#[inline(always)]
pub(crate) fn fast_or<'a, G: Sync>(
    generator: &'a G,
    fast: impl Fn(&G) -> Option<i64> + Send + Unpin,
    slow: impl Fn(&'a G) -> BoxFuture<'a, Result<i64>> + Send + Unpin,
) -> impl Future<Output = Result<i64>> + Send {
    FastOr {
        generator,
        fast,
        slow,
        waiting: None,
    }
}

struct FastOr<'a, G, Fast, Slow> {
    generator: &'a G,
    fast: Fast,
    slow: Slow,
    waiting: Option<BoxFuture<'a, Result<i64>>>,
}

impl<'a, G, Fast, Slow> Future for FastOr<'a, G, Fast, Slow>
where
    Fast: Fn(&G) -> Option<i64> + Unpin,
    Slow: Fn(&'a G) -> BoxFuture<'a, Result<i64>> + Unpin,
{
    type Output = Result<i64>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<i64>> {
        let this = self.get_mut();
        if this.waiting.is_none()
            && let Some(value) = (this.fast)(this.generator)
        {
            return Poll::Ready(Ok(value));
        }
        let slow = || (this.slow)(this.generator);
        this.waiting.get_or_insert_with(slow).as_mut().poll(context)
    }
}
