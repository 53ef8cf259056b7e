//! Shares the store's three connections among its callers.
//!
//! | File | Says | Does I/O |
//! |---|---|---|
//! | `policy` | what is sent when | |
//! | `queue` | which requests share a batch, and which are too late to send | |
//! | `pace` | how long a commit takes | |
//! | `resend` | what becomes of a request once its batch has ended | |
//! | `runner` | how tasks, timers and channels carry that out | yes |

mod events;
mod job;
mod pace;
mod policy;
mod queue;
mod resend;
mod runner;
#[cfg(test)]
mod simulation;
mod sources;

pub(crate) use self::runner::Scheduler;
