//! The lock-free draw: one atomic add takes a ticket, and a published window turns it into a value.
//!
//! Tickets never repeat, and each window covers tickets above those of the one before. So a ticket
//! belongs to at most one window, and a value to at most one ticket.
//!
//! The loom models compile this file too, which is why its atomics come from `super`.

use super::atomic::AtomicU64;
use super::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::model::Run;

/// Tickets left unused before each window. Draws that fail while it is being published land here
/// and waste no value.
const SLACK: u64 = 1 << 10;

/// No window opens above this ticket, so the counter is centuries from wrapping. Every draw then
/// takes the slow path.
const LAST_START: u64 = 1 << 62;

/// Any thread may draw. `open` and `close` alternate, under the owner's lock.
#[derive(Debug, Default)]
pub(crate) struct Window {
    tickets: Tickets,
    start: AtomicU64,
    end: AtomicU64,
    /// A ticket's value is `base + ticket * step`, wrapping.
    base: AtomicU64,
    step: AtomicU64,
}

/// On its own cache line, so that drawing does not evict the fields that are only read.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Tickets(AtomicU64);

/// A ticket that the first look found no value for. It can be used only once.
pub(crate) struct MissedTicket(u64);

impl MissedTicket {
    /// For a draw that may not use the window. No window covers this ticket.
    pub const NONE: Self = Self(0);
}

/// One reading of the window, which may mix the fields of several.
struct View {
    start: u64,
    end: u64,
    base: u64,
    step: u64,
}

impl View {
    #[inline]
    fn value(&self, ticket: u64) -> Option<i64> {
        (self.start <= ticket && ticket < self.end)
            .then(|| self.base.wrapping_add(ticket.wrapping_mul(self.step)) as i64)
    }
}

impl Window {
    /// Takes the next value.
    #[inline]
    pub fn draw(&self) -> Option<i64> {
        let drawn = self.first_look::<true>();
        drawn.map_or_else(|ticket| self.look_again(ticket), Some)
    }

    /// The first half of [`draw`](Self::draw). `STEPPED` may be false if every run has step 1.
    #[inline(always)]
    pub fn first_look<const STEPPED: bool>(&self) -> Result<i64, MissedTicket> {
        let view = self.view::<STEPPED>();
        let ticket = self.tickets.0.fetch_add(1, Acquire);
        view.value(ticket).ok_or(MissedTicket(ticket))
    }

    /// The ticket may belong to a window that opened after the first look.
    #[cold]
    pub fn look_again(&self, ticket: MissedTicket) -> Option<i64> {
        self.view::<true>().value(ticket.0)
    }

    /// Reads in the opposite order to `open`. A mixed reading then pairs an older `end` with a
    /// newer `start`, and no ticket lies between those.
    #[inline]
    fn view<const STEPPED: bool>(&self) -> View {
        let end = self.end.load(Acquire);
        let base = self.base.load(Acquire);
        let step = if STEPPED { self.step.load(Acquire) } else { 1 };
        let start = self.start.load(Acquire);
        View {
            start,
            end,
            base,
            step,
        }
    }

    /// Offers `run` to drawers. Returns the tickets that `close` takes.
    pub fn open(&self, run: Run) -> Option<TicketRange> {
        let start = self.tickets.0.load(Relaxed) + SLACK;
        if run.len == 0 || start > LAST_START {
            return None;
        }
        let step = run.step as u64;
        let end = start + run.len;
        let base = (run.first as u64).wrapping_sub(start.wrapping_mul(step));
        self.start.store(start, Release);
        self.step.store(step, Release);
        self.base.store(base, Release);
        self.end.store(end, Release);
        self.tickets.0.fetch_max(start, AcqRel);
        Some(TicketRange { start, end })
    }

    /// Burns the window's remaining tickets. Returns how many of its values were drawn.
    pub fn close(&self, offered: TicketRange) -> u64 {
        offered.drawn(self.tickets.0.fetch_max(offered.end, AcqRel))
    }

    /// How many of the window's values have been drawn so far.
    pub fn drawn(&self, offered: &TicketRange) -> u64 {
        offered.drawn(self.tickets.0.load(Relaxed))
    }
}

/// The tickets of the open window.
#[derive(Debug)]
pub(crate) struct TicketRange {
    start: u64,
    end: u64,
}

impl TicketRange {
    fn drawn(&self, next_ticket: u64) -> u64 {
        next_ticket.clamp(self.start, self.end) - self.start
    }
}
