//! Which of the waiting requests go next. Pure.
//!
//! Normally the oldest do. But when more callers wait than can be served in their time, the oldest
//! are those about to give up, and serving them serves nobody. So for each caller that has given up,
//! one request is taken from the newest end. That needs to know nobody's timeout, and ends at the
//! latest when nothing waits.

use std::collections::VecDeque;

/// The requests that wait for a store.
#[derive(Debug)]
pub struct Backlog<T> {
    waiting: VecDeque<T>,
    owed_to_newest: usize,
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self {
            waiting: VecDeque::new(),
            owed_to_newest: 0,
        }
    }
}

impl<T> Backlog<T> {
    /// Whether none waits.
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// How many wait.
    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    /// Adds the newest.
    pub fn push(&mut self, request: T) {
        self.waiting.push_back(request);
    }

    /// Notes callers who gave up after their requests were taken.
    pub fn answered_too_late(&mut self, callers: usize) {
        self.owed_to_newest = (self.owed_to_newest + callers).min(self.len());
    }

    /// Takes up to `most`, and drops on the way those whose callers have given up.
    pub fn take(&mut self, most: usize, is_given_up: impl Fn(&T) -> bool) -> Vec<T> {
        let mut taken = Vec::with_capacity(most.min(self.len()));
        while taken.len() < most
            && let Some(oldest) = self.waiting.front()
        {
            if is_given_up(oldest) {
                self.waiting.pop_front();
                self.owed_to_newest += 1;
            } else if self.owed_to_newest > 0 {
                self.owed_to_newest -= 1;
                taken.extend(
                    self.waiting
                        .pop_back()
                        .filter(|newest| !is_given_up(newest)),
                );
            } else {
                taken.extend(self.waiting.pop_front());
            }
        }
        self.owed_to_newest = self.owed_to_newest.min(self.len());
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each request is the tick at which it came, and its caller waits for 20 ticks. Ten are taken in
    /// a tick, and answered two ticks later. Gives how long each answered caller had waited.
    fn waits_of_those_served(callers: usize) -> Vec<usize> {
        let mut backlog = Backlog::default();
        let mut ends: Vec<usize> = (0..callers).map(|caller| caller % 20).collect();
        let mut waits = Vec::new();
        for now in 0..400 {
            for (caller, end) in ends.iter_mut().enumerate().filter(|(_, end)| **end == now) {
                backlog.push((caller, now));
                *end = now + 20;
            }
            for (caller, came) in backlog.take(10, |&(_, came)| came + 20 <= now) {
                if now + 2 < came + 20 {
                    ends[caller] = now + 2;
                    waits.extend((now >= 200).then_some(now + 2 - came));
                } else {
                    backlog.answered_too_late(1);
                }
            }
        }
        waits
    }

    #[test]
    fn it_keeps_its_pace_however_many_callers_wait() {
        for callers in [100, 170, 190, 200, 220, 400, 1600] {
            let served = waits_of_those_served(callers).len();
            assert!(served >= 1600, "{callers} callers: {served} of 2000");
        }
    }

    #[test]
    fn callers_that_fit_are_served_in_turn() {
        assert_eq!(waits_of_those_served(150), [15; 2000]);
    }
}
