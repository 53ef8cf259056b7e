//! What the policy is told, and what it asks for. Pure.

use id_core::store::Reply;
use id_core::{Error, Result};

use super::job::{Job, Refusal, Work};
use crate::batch::{Answer, Committed};
use crate::fault::Fault;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    Main,
    Creation,
    Alone,
    Retry,
    Waiting,
}

/// The right to use a connection once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Turn {
    pub id: u64,
    pub lane: Lane,
}

pub(super) enum Event<C> {
    Asked(Job<C>),
    /// A turn has ended. `given_up` connections may still be running on the server.
    Ended {
        turn: Turn,
        outcome: Outcome<C>,
        given_up: usize,
    },
    Tick,
    /// The task of this turn, or the timer's, has ended with its runtime.
    TaskLost(Option<Turn>),
}

pub(super) enum Outcome<C> {
    Batch(Vec<Job<C>>, Result<Committed, Fault>),
    /// A caller that worked alone got the server's answer, or was cut off before it.
    Alone {
        was_answered: bool,
    },
    ConnectFailed(Error),
    NothingSent,
}

pub(super) enum Action<C> {
    Answer(C, Result<Reply<Answer>>),
    Refuse(C, Refusal),
    /// Get a connection, call `Policy::take_batch`, and commit that.
    StartBatch(Turn),
    /// Let this caller run its statements.
    Admit(C, Turn),
    /// Have this caller ask again, which starts what is needed on its own runtime.
    HandBack(C, Work),
    /// Send [`Event::Tick`] after one tick.
    SetTimer,
}
