//! The blocks that a handle holds, and the switch from one to the next. No I/O.

use std::collections::VecDeque;

use crate::draw::{TicketRange, Window};
use crate::model::Run;

/// The most values offered at once. The slow path, where prefetch starts, runs at least this often.
const MAX_WINDOW: u64 = 1 << 14;

/// What the positions of a block stand for.
pub(crate) trait Scale: Copy + PartialEq {
    /// False if every run of values has step 1, which saves each draw a multiplication.
    const IS_STEPPED: bool = true;

    /// The values from `position` on, as far as they are evenly spaced.
    fn run(&self, position: i64) -> Run;
}

/// Positions that are the values themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity;

impl Scale for Identity {
    const IS_STEPPED: bool = false;

    fn run(&self, first: i64) -> Run {
        Run {
            first,
            step: 1,
            len: u64::MAX,
        }
    }
}

/// The positions `(from, to]`, where `0 <= from <= to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Block<S> {
    pub from: i64,
    pub to: i64,
    pub scale: S,
}

impl<S: Scale> Block<S> {
    pub fn len(&self) -> u64 {
        self.to.abs_diff(self.from)
    }

    /// The part above `floor`, if there is any.
    pub fn above(mut self, floor: i64) -> Option<Self> {
        self.from = self.from.max(floor);
        (self.from < self.to).then_some(self)
    }

    /// The first value. The block must not be empty.
    pub fn first(&self) -> i64 {
        debug_assert!(self.from < self.to);
        self.scale.run(self.from + 1).first
    }
}

/// Non-empty blocks in the order granted. The start of the first may be offered through a window.
#[derive(Debug)]
pub(crate) struct HeldBlocks<S> {
    blocks: VecDeque<Block<S>>,
    /// The open window's tickets. What is drawn with them stays in `blocks` until it is closed.
    offered: Option<TicketRange>,
    /// The sum of the blocks' lengths. There can be thousands of blocks.
    total: u64,
    /// How many values were taken out of `blocks` for callers.
    issued: u64,
}

impl<S: Scale> HeldBlocks<S> {
    pub fn new() -> Self {
        Self {
            // Room for four would be the least that a push makes, and most handles hold one.
            blocks: VecDeque::with_capacity(1),
            offered: None,
            total: 0,
            issued: 0,
        }
    }

    /// How many values are held.
    pub fn count(&self, window: &Window) -> u64 {
        self.total - self.drawn_from(window)
    }

    /// How many values were handed out.
    pub fn issued(&self, window: &Window) -> u64 {
        self.issued.wrapping_add(self.drawn_from(window))
    }

    /// Takes back the count for blocks that were taken, but reached no caller.
    pub fn count_as_gap(&mut self, blocks: &[Block<S>]) {
        self.issued = self
            .issued
            .wrapping_sub(blocks.iter().map(Block::len).sum());
    }

    /// What is left of the first block.
    pub fn first(&mut self, window: &Window) -> Option<Block<S>> {
        self.close_window(window);
        self.blocks.front().copied()
    }

    /// What is left of the last block.
    pub fn last(&self, window: &Window) -> Option<Block<S>> {
        let last = self.blocks.back()?;
        last.above(last.to.saturating_sub_unsigned(self.count(window)))
    }

    pub fn push(&mut self, block: Block<S>) {
        self.total += block.len();
        match self.blocks.back_mut() {
            Some(last) if last.to == block.from && last.scale == block.scale => last.to = block.to,
            _ if block.len() == 0 => {}
            _ => self.blocks.push_back(block),
        }
    }

    /// Takes `least` to `most` consecutive positions, where `0 < least <= most`. Blocks too small
    /// for that are skipped only if a later one serves, so that values never go down.
    pub fn take(&mut self, window: &Window, least: u64, most: u64) -> Option<Block<S>> {
        debug_assert!(0 < least && least <= most);
        self.close_window(window);
        let skipped = self.blocks.iter().position(|block| block.len() >= least)?;
        self.total -= self
            .blocks
            .drain(..skipped)
            .map(|block| block.len())
            .sum::<u64>();
        self.split_front(most)
    }

    /// Takes `most` positions, or all that are held if that is fewer.
    pub fn take_scattered(&mut self, window: &Window, mut most: u64) -> Vec<Block<S>> {
        self.close_window(window);
        let mut taken = Vec::new();
        while most > 0
            && let Some(block) = self.split_front(most)
        {
            most -= block.len();
            taken.push(block);
        }
        taken
    }

    /// Takes one value, and offers what follows through the window. `window_len` says how many
    /// values to offer at most, given how many are held.
    pub fn next(&mut self, window: &Window, window_len: impl FnOnce(u64) -> u64) -> Option<i64> {
        // Another caller may have opened a window while this one waited for the lock.
        if let Some(value) = window.draw() {
            return Some(value);
        }
        let value = self.take(window, 1, 1)?.first();
        if let Some(block) = self.blocks.front() {
            let run = block.scale.run(block.from + 1);
            let most = window_len(self.total).min(MAX_WINDOW);
            let len = run.len.min(block.len()).min(most);
            self.offered = window.open(Run { len, ..run });
        }
        Some(value)
    }

    /// Keeps only what `still_valid` leaves of each block.
    pub fn discard_stale(
        &mut self,
        window: &Window,
        still_valid: impl Fn(Block<S>) -> Option<Block<S>>,
    ) {
        self.close_window(window);
        self.blocks = self.blocks.drain(..).filter_map(still_valid).collect();
        self.total = self.blocks.iter().map(Block::len).sum();
    }

    /// Closes the window, and drops the last values so that at most `most` are held.
    pub fn truncate(&mut self, window: &Window, most: u64) {
        self.close_window(window);
        while self.total > most
            && let Some(last) = self.blocks.pop_back()
        {
            self.total -= last.len();
            let to = last
                .from
                .saturating_add_unsigned(most.saturating_sub(self.total));
            self.push(Block { to, ..last });
        }
    }

    /// Drops the first values, so that at most `most` are held.
    pub fn keep_last(&mut self, window: &Window, most: u64) {
        if self.count(window) > most {
            self.close_window(window);
            let dropped = self.take_scattered(window, self.total.saturating_sub(most));
            self.count_as_gap(&dropped);
        }
    }

    fn drawn_from(&self, window: &Window) -> u64 {
        self.offered
            .as_ref()
            .map_or(0, |tickets| window.drawn(tickets))
    }

    fn close_window(&mut self, window: &Window) {
        if let Some(offered) = self.offered.take() {
            self.split_front(window.close(offered));
        }
    }

    fn split_front(&mut self, most: u64) -> Option<Block<S>> {
        let front = self.blocks.front_mut()?;
        let to = front.from.saturating_add_unsigned(most).min(front.to);
        let taken = Block { to, ..*front };
        front.from = to;
        if front.len() == 0 {
            self.blocks.pop_front();
        }
        self.total -= taken.len();
        self.issued = self.issued.wrapping_add(taken.len());
        Some(taken)
    }
}
