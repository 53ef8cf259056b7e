//! How many values are worth holding, when those that are not drawn soon expire. Pure.
//!
//! It is what was drawn in the last 250 ms, less the largest single call, which shows no pace. So a
//! quiet handle holds nothing. Time in which callers wait does not count, or a slow store would hide
//! a busy caller.

use std::collections::VecDeque;

const REMEMBERED_US: i64 = 250_000;
const SLICE_US: i64 = 10_000;

#[derive(Debug, Default)]
pub(crate) struct RecentDemand {
    /// A clock that stands still while callers wait, and the monotonic time when it was last set.
    now_us: i64,
    set_at_us: i64,
    /// How many values the handle had handed out by then.
    issued: u64,
    /// The slices of time in which there was a call, oldest first.
    slices: VecDeque<Slice>,
}

#[derive(Debug)]
struct Slice {
    began_us: i64,
    issued_before: u64,
    largest_call: u64,
    /// However many calls missed, they count as one, since a loop may be polling for a single ID.
    has_miss: bool,
}

impl RecentDemand {
    /// `were_waiting` says whether callers have been waiting since this was last called.
    pub fn advance(&mut self, monotonic_us: i64, were_waiting: bool, issued: u64) {
        if !were_waiting {
            self.now_us += monotonic_us - self.set_at_us;
        }
        (self.set_at_us, self.issued) = (monotonic_us, issued);
        let oldest_us = self.now_us - REMEMBERED_US;
        while (self.slices.front()).is_some_and(|slice| slice.began_us < oldest_us) {
            self.slices.pop_front();
        }
    }

    /// Notes a call for `count` values, before it takes them. Lock-free draws that follow it count
    /// towards its slice.
    pub fn note_call(&mut self, count: u64) {
        match self.slices.back_mut() {
            Some(last) if self.now_us - last.began_us < SLICE_US => {
                last.largest_call = last.largest_call.max(count);
            }
            _ => self.slices.push_back(Slice {
                began_us: self.now_us,
                issued_before: self.issued,
                largest_call: count,
                has_miss: false,
            }),
        }
    }

    /// Says whether the last call went away with nothing.
    pub fn set_missed(&mut self, has_miss: bool) {
        if let Some(last) = self.slices.back_mut() {
            last.has_miss = has_miss;
        }
    }

    pub fn forget(&mut self) {
        self.slices.clear();
    }

    pub fn worth_holding(&self) -> u64 {
        let slices = || self.slices.iter();
        let first = self.slices.front();
        let drawn = first.map_or(0, |slice| self.issued.saturating_sub(slice.issued_before));
        let missed = slices().filter(|slice| slice.has_miss).count() as u64;
        let largest_call = slices().map(|slice| slice.largest_call).max();
        (drawn + missed).saturating_sub(largest_call.unwrap_or(0))
    }
}
