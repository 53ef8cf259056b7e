//! The requests that wait for the store's thread. The `Backlog` picks which of them go next.

use id_core::internal::Backlog;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::request::Request;

pub(crate) struct Queue {
    arrivals: UnboundedReceiver<Box<dyn Request>>,
    backlog: Backlog<Box<dyn Request>>,
}

impl Queue {
    pub fn new(arrivals: UnboundedReceiver<Box<dyn Request>>) -> Self {
        let backlog = Backlog::default();
        Self { arrivals, backlog }
    }

    /// Blocks until a request waits. Returns false if none ever will.
    pub fn wait(&mut self) -> bool {
        if self.backlog.is_empty()
            && let Some(request) = self.arrivals.blocking_recv()
        {
            self.backlog.push(request);
        }
        !self.backlog.is_empty()
    }

    /// Notes the callers who gave up while their batch was served.
    pub fn note_served(&mut self, batch: &[Box<dyn Request>]) {
        self.receive();
        let given_up = batch.iter().filter(|request| request.is_given_up());
        self.backlog.answered_too_late(given_up.count());
    }

    /// Adds to `batch` until it has `most`.
    pub fn fill(&mut self, batch: &mut Vec<Box<dyn Request>>, most: usize) {
        self.receive();
        let room = most - batch.len();
        batch.extend(self.backlog.take(room, |request| request.is_given_up()));
    }

    /// Takes only what waits now, so that a steady stream cannot keep a batch from its commit.
    fn receive(&mut self) {
        let arrived = (0..self.arrivals.len()).map_while(|_| self.arrivals.try_recv().ok());
        arrived.for_each(|request| self.backlog.push(request));
    }
}
