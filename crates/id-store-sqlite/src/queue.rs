//! The requests that wait for the store's thread, and which of them go next.
//!
//! They are served in turn, unless callers give up before theirs comes. The ones next in line are then
//! about to give up too, and would miss their commit. So each caller that gives up passes a turn
//! to the newest request, which keeps the store at its pace under overload.

use std::collections::VecDeque;

use tokio::sync::mpsc::UnboundedReceiver;

use crate::request::Request;

pub(crate) struct Queue {
    arrivals: UnboundedReceiver<Box<dyn Request>>,
    line: VecDeque<Box<dyn Request>>,
    passed_turns: usize,
}

impl Queue {
    pub fn new(arrivals: UnboundedReceiver<Box<dyn Request>>) -> Self {
        Self {
            arrivals,
            line: VecDeque::new(),
            passed_turns: 0,
        }
    }

    /// Blocks until a request waits. Returns false if none ever will.
    pub fn wait(&mut self) -> bool {
        if self.line.is_empty() {
            self.line.extend(self.arrivals.blocking_recv());
        }
        !self.line.is_empty()
    }

    /// Notes the callers who gave up while their batch was served.
    pub fn note_served(&mut self, batch: &[Box<dyn Request>]) {
        self.passed_turns += batch.iter().filter(|request| request.is_given_up()).count();
    }

    /// Adds to `batch` until it has `most`. It takes only what waits now, so that a steady stream
    /// cannot keep a batch from its commit.
    pub fn fill(&mut self, batch: &mut Vec<Box<dyn Request>>, most: usize) {
        let arrived = (0..self.arrivals.len()).map_while(|_| self.arrivals.try_recv().ok());
        self.line.extend(arrived);
        while batch.len() < most {
            while self.line.front().is_some_and(|first| first.is_given_up()) {
                self.line.pop_front();
                self.passed_turns += 1;
            }
            self.passed_turns = self.passed_turns.min(self.line.len());
            let next = if self.passed_turns > 0 {
                self.passed_turns -= 1;
                self.line.pop_back()
            } else {
                self.line.pop_front()
            };
            let Some(next) = next else { break };
            batch.push(next);
        }
    }
}
