//! The future of a single draw.
//!
//! Written by hand because the compiler inlines neither an `async fn`'s state machine nor a
//! `poll_fn` that has several callers, and that call costs half as much again as the atomic add.

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;

use crate::Result;

/// Tries `fast` when it is first polled. If that misses, it awaits what `slow` makes of the miss.
///
/// All that is rare must be in `slow`. A rare branch that rejoins the fast path makes the caller
/// test the outcome again.
#[inline(always)]
pub(crate) fn fast_or<'a, G: Sync, Miss>(
    generator: &'a G,
    fast: impl Fn(&G) -> Result<i64, Miss> + Send + Unpin,
    slow: impl Fn(&'a G, Miss) -> BoxFuture<'a, Result<i64>> + Send + Unpin,
) -> impl Future<Output = Result<i64>> + Send + Unpin {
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

impl<'a, G, Miss, Fast, Slow> Future for FastOr<'a, G, Fast, Slow>
where
    Fast: Fn(&G) -> Result<i64, Miss> + Unpin,
    Slow: Fn(&'a G, Miss) -> BoxFuture<'a, Result<i64>> + Unpin,
{
    type Output = Result<i64>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<i64>> {
        let this = self.get_mut();
        let waiting = match &mut this.waiting {
            Some(waiting) => waiting,
            None => match (this.fast)(this.generator) {
                Ok(value) => return Poll::Ready(Ok(value)),
                Err(miss) => this.waiting.insert((this.slow)(this.generator, miss)),
            },
        };
        poll_cold(waiting, context)
    }
}

#[cold]
#[inline(never)]
pub(crate) fn poll_cold<T>(future: &mut BoxFuture<'_, T>, context: &mut Context<'_>) -> Poll<T> {
    future.as_mut().poll(context)
}

/// A draw whose ID is given as an `I`. A combinator's `poll` is not inlined, which doubles the cost.
pub(crate) struct Converted<F, I>(F, PhantomData<fn() -> I>);

impl<F, I> Converted<F, I> {
    #[inline(always)]
    pub fn new(draw: F) -> Self {
        Self(draw, PhantomData)
    }
}

impl<F: Future<Output = Result<i64>> + Unpin, I: From<i64>> Future for Converted<F, I> {
    type Output = Result<I>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<I>> {
        Pin::new(&mut self.0).poll(context).map_ok(I::from)
    }
}
