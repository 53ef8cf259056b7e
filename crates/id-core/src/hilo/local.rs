//! Drawing without an atomic.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;

use super::record::HiLoRecord;
use crate::Result;
use crate::counter::RecordBlocks;
use crate::draw::{MissedTicket, poll_cold};
use crate::fork::Process;
use crate::refill::Engine;

type Parent = Engine<RecordBlocks<HiLoRecord>>;

const FIRST_CHUNK: u64 = 16;
const MAX_CHUNK: u64 = 1 << 18;

/// One owner's view of a [`HiLo`](crate::HiLo), from its `local`. A draw is a plain increment.
///
/// It takes chunks from its parent's block, small at first. Its IDs increase, but are in no order
/// with those of its parent. What it holds when it is dropped becomes a gap.
///
/// On a [colocated](crate::Durability::Colocated) store every draw must check the clock, so it holds
/// nothing and draws as its parent does.
pub struct LocalHiLo {
    parent: Arc<Parent>,
    /// A copy of the parent's, which saves each draw a load.
    process: Process,
    /// It holds `(last, end]`.
    last: i64,
    end: i64,
    chunk: u64,
}

impl LocalHiLo {
    pub(super) fn new(parent: Arc<Parent>) -> Self {
        Self {
            process: parent.process.clone(),
            parent,
            last: 0,
            end: 0,
            chunk: FIRST_CHUNK,
        }
    }

    /// Draws one ID.
    ///
    /// # Errors
    /// As for [`HiLo::next_id`](crate::HiLo::next_id).
    ///
    /// # Cancel safety
    /// Dropping the future costs at most a gap.
    #[inline]
    pub fn next_id(&mut self) -> impl Future<Output = Result<i64>> + Send {
        LocalDraw {
            local: self,
            chunk: None,
        }
    }

    /// Draws one ID if this view or its parent holds any, as
    /// [`HiLo::try_next_id`](crate::HiLo::try_next_id) does.
    #[inline]
    pub fn try_next_id(&mut self) -> Option<i64> {
        if self.process.has_forked() {
            return None;
        }
        if self.last == self.end {
            self.try_take_chunk();
        }
        (self.last != self.end).then(|| {
            self.last += 1;
            self.last
        })
    }

    /// All of it is in one cold call, so that the compiler lays it out away from the caller's loop.
    #[cold]
    #[inline(never)]
    fn try_take_chunk(&mut self) {
        if self.parent.is_colocated {
            if let Some(id) = self.parent.try_next_id() {
                (self.last, self.end) = (id - 1, id);
            }
        } else if let Some(block) = self.parent.try_take(self.chunk) {
            (self.last, self.end) = (block.from, block.to);
            self.chunk = (self.chunk * 2).min(MAX_CHUNK);
        }
    }
}

impl fmt::Debug for LocalHiLo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LocalHiLo")
            .field(&self.parent.name())
            .finish()
    }
}

/// Written by hand, because the compiler does not reliably inline an `async fn`.
struct LocalDraw<'a> {
    local: &'a mut LocalHiLo,
    chunk: Option<BoxFuture<'static, Result<(i64, i64)>>>,
}

impl Future for LocalDraw<'_> {
    type Output = Result<i64>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<i64>> {
        let Self { local, chunk } = self.get_mut();
        if local.last == local.end || local.process.has_forked() {
            if chunk.is_none()
                && let Some(id) = draw_if_colocated(&local.parent)
            {
                return Poll::Ready(Ok(id));
            }
            let chunk = chunk.get_or_insert_with(|| take_chunk(local.parent.clone(), local.chunk));
            (local.last, local.end) = ready!(poll_cold(chunk, context))?;
            local.chunk = (local.chunk * 2).min(MAX_CHUNK);
        }
        local.last += 1;
        Poll::Ready(Ok(local.last))
    }
}

#[cold]
#[inline(never)]
fn draw_if_colocated(engine: &Parent) -> Option<i64> {
    if !engine.is_colocated {
        return None;
    }
    // A missed ticket may have belonged to a window that has just opened, which costs a gap of one.
    engine.first_look().ok()
}

/// Borrows nothing from the local, so that the compiler can keep the local in registers.
#[cold]
#[inline(never)]
fn take_chunk(parent: Arc<Parent>, most: u64) -> BoxFuture<'static, Result<(i64, i64)>> {
    Box::pin(async move {
        if parent.is_colocated {
            return parent.next(MissedTicket::NONE).await.map(|id| (id - 1, id));
        }
        let block = parent.take(1, most).await?;
        Ok((block.from, block.to))
    })
}
